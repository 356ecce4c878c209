/* checkpoint.h: gives all that the journal says a lasting home, so that its older files can go, and removes the files
 * of dropped segments. Both happen in one errand. */
#pragma once

#include "log/parts.h"

typedef struct {
    uint64_t journal, committed; /* the first file that it does not cover, and the last commit that it does */
    uint64_t bytes;              /* of its file; 0 if there is none */
} CheckpointInfo;

bool checkpoint_load(Log *log, CheckpointInfo *info, Error *err);

Checkpointer *checkpointer_new(Log *log);
void checkpointer_free(Checkpointer *self);
/* A full disk is no failure: the journal stays, and it is tried again later. */
bool checkpointer_tend(Checkpointer *self, Timestamp now, Error *err);
bool checkpointer_is_behind(const Checkpointer *self);
Timestamp checkpointer_due(const Checkpointer *self);     /* when tending will start something */
bool checkpointer_finish(Checkpointer *self, Error *err); /* does all that there is to do, and waits */
