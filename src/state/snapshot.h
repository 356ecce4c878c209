/* snapshot.h: a folder that holds a job's latest image. Storing one writes only the pages that have changed since the
 * last, and a crash at any point leaves the old image or the new. One thread at a time uses it. */
#pragma once

#include "base/disk.h"
#include "base/pace.h"
#include "base/pool.h"
#include "state/image.h"

typedef struct Snapshots Snapshots;

/* Makes the folder if need be, and gives its image, which is empty if none was stored. That is safe on disk. */
Snapshots *snapshots_open(Disk *disk, const char *folder, Pool *pool, Image *latest, Error *err);
/* Consumes the image, letting go of each page as soon as it can. After a failure the folder still holds a whole image,
 * and the caller stores no more, unless it was ERR_FULL: then it may try again with a later image. */
bool snapshots_store_take(Snapshots *snapshots, Image *image, Error *err);
Pace *snapshots_pace(Snapshots *snapshots); /* of storing; at first it is not gentle */
void snapshots_close(Snapshots *snapshots);
/* Reads only the index, and gives the image's own bytes without its pages; none if no image is stored. */
bool snapshots_peek(Disk *disk, const char *folder, Arena *arena, Str *bytes, Error *err);

/* Reads all of the image and changes nothing. Adds the number of files and bytes that it read. */
bool snapshots_check(Disk *disk, const char *folder, uint64_t *files, uint64_t *bytes, Error *err);
