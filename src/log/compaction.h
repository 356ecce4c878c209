/* compaction.h: rewrites a partition's full segments with only the latest record of each key. Offsets stay as they
 * were. It runs as an errand, for one partition at a time, and takes effect by a commit. */
#pragma once

#include "log/parts.h"

Compactor *compactor_new(Log *log);
void compactor_free(Compactor *self);
/* Starts on a partition, if it is idle and one has as many new bytes as compacted ones. */
void compactor_look(Compactor *self, Timestamp now);
Timestamp compactor_due(const Compactor *self, Timestamp now); /* when a segment next outgrows its topic's lag */
/* Commits what is ready. It fails once for a damaged partition, which is then left alone. */
bool compactor_tend(Compactor *self, Error *err);
