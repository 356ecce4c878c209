/* pace.h: lets work in the background write so that the journal's syncs never wait behind much of it. While a pace is
 * gentle, what is written is synced in small parts, and the thread rests after each for as long as it has worked. */
#pragma once

#include <stdatomic.h>

#include "base/disk.h"

enum { PACE_BYTES = 256 << 10 }; /* a disk takes about as long for these as for a sync */

typedef struct {
    atomic_bool gentle; /* any thread may change it; the rest is the writer's */
    size_t unsynced;
    int64_t rested_at;
} Pace;

/* To both, a NULL pace is one that is not gentle. */
bool pace_note_write(Pace *pace, DiskFile *file, size_t bytes, Error *err);
/* A crash may leave a part of the file. Until it has freed a file's blocks, a disk may do nothing else. */
bool pace_remove(Pace *pace, Disk *disk, const char *path, Error *err);
