/* folder.c: tells weir's folders from others and from each other. */
#include "engine/folder.h"

#include <sys/random.h>

enum { IDENTITY_RANDOM_BITS = 12 };

const FolderKind state_folder_kind = {"state folder", "--state", "jobs"};
const FolderKind data_folder_kind = {"server's data folder", "--data", "snapshots"};

bool file_names_hold(const FileNames *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0) return true;
    return false;
}

/* The log would make itself at home in any folder, and would begin afresh in one that has lost all of its files. */
bool folder_may_be_used(Arena *arena, Disk *disk, const char *path, const FolderKind *kind, Error *err) {
    EntryKind found;
    FileNames names = {0};
    if (!disk->look(disk, path, &found, err)) return false;
    if (found == ENTRY_NONE) return true;
    if (found != ENTRY_FOLDER) return error_set(err, ERR_IO, "%s is not a folder", path);
    if (!disk->list(disk, arena, path, &names, err)) return false;
    const FolderKind *other = kind == &state_folder_kind ? &data_folder_kind : &state_folder_kind;
    if (file_names_hold(&names, other->jobs) && file_names_hold(&names, "lock")) {
        error_set(err, ERR_IO, "%s is a %s, not a %s", path, other->name, kind->name);
        return error_hint(err, "Give %s a folder of its own, which need not exist yet.", kind->flag);
    }
    if (file_names_hold(&names, "checkpoint") ||
        (file_names_hold(&names, "journal") && file_names_hold(&names, kind->jobs)))
        return true;
    if (file_names_hold(&names, kind->jobs) && file_names_hold(&names, "lock"))
        return error_missing(err, arena_printf(arena, "%s/checkpoint", path).data);
    FileNames allowed = {(const char *[]){"journal", "lock", "lost+found", "segments"}, 4};
    for (size_t i = 0; i < names.count; i++) {
        if (file_names_hold(&allowed, names.items[i])) continue;
        error_set(err, ERR_IO, "%s is not a %s, and is not empty: it holds %s", path, kind->name,
                  excerpt(str_of(names.items[i])).text);
        return error_hint(err, "Give %s a folder of its own, which need not exist yet.", kind->flag);
    }
    return true;
}

bool folder_new_identity(Clock *clock, uint64_t *identity, Error *err) {
    uint16_t random;
    if (getentropy(&random, sizeof random) != 0) return error_system(err, "cannot name the job");
    *identity = (uint64_t)clock->now(clock) << IDENTITY_RANDOM_BITS | random >> (16 - IDENTITY_RANDOM_BITS);
    return true;
}
