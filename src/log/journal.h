/* journal.h: numbered commits in a row of files, and the syncs that make them safe. It does not know what they say.
 * Invariants: synced <= committed; every file but the last is wholly synced; after a failed sync nothing is written. */
#pragma once

#include "base/list.h"
#include "base/pace.h"
#include "log/log.h"

/* Files that entries tell of, and the headers of those entries, which are written once the files are synced. */
typedef struct {
    Buf files;          /* DiskFile * */
    const char *folder; /* if it has a new one */
    uint64_t bytes;
    Buf headers;
} Prerequisites;

/* Start with the first two, and zeros. */
typedef struct {
    const LogConfig *config;
    const char *folder;
    uint64_t committed, synced;
    Error failure; /* if it has a code, writing has stopped for good */

    DiskFile *file;
    uint64_t number, salt;
    uint64_t end, size;  /* zeros lie between them */
    uint64_t proven_end; /* after a replay: the entries before it are known to have been synced */
    uint64_t synced_end;
    bool is_reused;   /* so what lies past `end` is its earlier content, and not zeros */
    bool has_retired; /* a file that the next roll may reuse */

    Prerequisites gathered, taken; /* for the next sync, and the errand's */
    bool next_follows;

    Errand errand;
    uint64_t syncing, syncing_end; /* what the errand will have covered; 0 if it has been taken in */
    Error sync_failure;
} Journal;

typedef struct {
    void *context;
    bool (*apply)(void *context, Str changes); /* false if they make no sense */
    uint64_t files, bytes;
    bool torn; /* something other than zeros follows the last whole entry */
} Replay;

/* Reads the files from `number` on, whose first commit follows `committed`, and changes nothing. */
bool journal_replay(Journal *journal, uint64_t number, uint64_t committed, Replay *replay, Error *err);
bool journal_resume(Journal *journal, Error *err); /* after that: cuts a torn tail, and makes the rest safe */
/* Syncs, and starts the next file or the first. If it `reuses`, that is the retired one, where there is one. */
bool journal_roll(Journal *journal, bool reuses, Error *err);
void journal_close(Journal *journal);
bool journal_has_entries(const Journal *journal); /* in its last file */
const char *journal_path(const Journal *journal, Arena *arena, uint64_t number);
/* Any thread may do these two, to files that a checkpoint covers. The first removes the retired file too. */
bool journal_remove_before(Disk *disk, const char *folder, uint64_t number, Pace *pace, Error *err);
bool journal_retire(Disk *disk, const char *folder, uint64_t number, Error *err);

/* A full disk leaves a little room, which only a commit that `frees_room` may take. */
bool journal_append(Journal *journal, Str changes, bool frees_room, Error *err);
/* The next entry will count only once `file` is synced, and `folder` unless that is NULL. The next sync does that. */
void journal_follow_take(Journal *journal, DiskFile *file, const char *folder, uint64_t bytes);
bool journal_is_congested(const Journal *journal);
bool journal_sync(Journal *journal, uint64_t wanted, bool wait, Error *err); /* as log_sync */

bool journal_is_writable(const Journal *journal, Error *err);
/* For a write that failed with `err`: stops writing unless the disk was only full. It returns false. */
bool journal_note_failure(Journal *journal, const Error *err);
