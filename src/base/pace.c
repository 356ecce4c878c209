/* pace.c: syncs and rests. */
#include "base/pace.h"

#include <unistd.h>

#include "base/clock.h"

enum { LONGEST_REST_MICROS = 2000, FREED_BYTES = 1 << 20 };

static bool is_gentle(const Pace *pace) { return pace && pace->gentle; }

static void rest(Pace *pace) {
    int64_t worked = clock_elapsed() - pace->rested_at;
    usleep((useconds_t)MIN(worked, LONGEST_REST_MICROS));
    pace->rested_at = clock_elapsed();
}

bool pace_note_write(Pace *pace, DiskFile *file, size_t bytes, Error *err) {
    if (!is_gentle(pace)) return true;
    pace->unsynced += bytes;
    if (pace->unsynced < PACE_BYTES) return true;
    pace->unsynced = 0;
    if (!disk_sync(file, err)) return false;
    rest(pace);
    return true;
}

/* If a step fails, the removal still frees the rest. */
static void shrink(Pace *pace, DiskFile *file) {
    Error ignored;
    uint64_t size = 0;
    for (bool ok = disk_size(file, &size, &ignored); ok && size > FREED_BYTES && is_gentle(pace); rest(pace)) {
        size -= FREED_BYTES;
        ok = disk_truncate(file, size, &ignored) && disk_sync(file, &ignored);
    }
}

bool pace_remove(Pace *pace, Disk *disk, const char *path, Error *err) {
    DiskFile *file = is_gentle(pace) ? disk->open(disk, path, DISK_UPDATE, &(Error){0}) : NULL;
    if (file) shrink(pace, file);
    disk_close(file);
    return disk->remove(disk, path, err);
}
