/* retention.h: drops the segments that topics need keep no longer. */
#pragma once

#include "log/parts.h"

/* Sets `due` to when the mere passing of time will give it more to do. */
bool retention_apply(Log *log, Timestamp now, Timestamp *due, Error *err);
/* How many of the first `count` segments may be dropped or compacted, given what log_spare asks for. */
size_t count_unspared(const Partition *partition, size_t count);
