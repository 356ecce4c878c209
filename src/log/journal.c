/* journal.c: entries, and how a torn tail is told from damage.
 *
 *     file    header  number:u64  first_commit:u64  salt:u64  crc:u32  0:u32  entry...  zeros      magic "weirJRNL"
 *     entry   header_crc:u32  crc:u32  length:u64  commit:u64  synced:u64  changes[length]  zeros to a multiple of 8
 *
 * `synced` is the last commit that was synced when the entry was written. So a bad entry is damage if a later one says
 * that it was synced, and otherwise the start of a torn tail. The header's checksum covers the salt and the entry's
 * position, so that nothing in a user's record passes for an entry.
 *
 * Zeros are written ahead of the entries. A sync then has no size to change, which more than halves its time, and a
 * full disk is met before any of an entry is written. A busy log writes over a retired file instead, which saves
 * the zeros, the cache's new pages, and the removal. Its old entries have another salt and earlier commits.
 *
 * An entry that tells of bytes in other files, which are not yet synced, keeps zeros for a header until they are.
 * Before that it is the start of a torn tail. */
#include "log/journal.h"

#include <inttypes.h>

#include "base/stored.h"

enum {
    ALIGNMENT = 8,
    FIRST_ENTRY = FILE_HEADER_BYTES + 32,
    ZEROS_AHEAD = 256 << 10,
    SPARE_BYTES = 16 << 10,
    UNSYNCED_BYTES = 1 << 20, /* a sync starts unasked after so many, so that none has much to do */
    CONGESTED_FILES = 64,
    CONGESTED_BYTES = 16 << 20,
};

static const FileKind journal_kind = {"weirJRNL", 1, "a journal"};
static const char retired_name[] = "retired.new";
static char zeros[64 << 10]; /* never written; not const, so that it takes no room in the program */

typedef struct {
    uint32_t header_crc, crc;
    uint64_t length, commit, synced;
} EntryHeader;
_Static_assert(sizeof(EntryHeader) == 32, "it is stored as it is");

typedef struct {
    uint64_t position;
    EntryHeader header;
} Withheld;

static uint64_t padded(uint64_t length) { return (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

static uint32_t header_crc(const Journal *journal, uint64_t position, const EntryHeader *header) {
    uint64_t covered[] = {journal->salt, position, header->crc, header->length, header->commit, header->synced};
    return crc32c(0, (Str){(const char *)covered, sizeof covered});
}

static const char *path_in(Arena *arena, const char *folder, uint64_t number) {
    return arena_printf(arena, "%s/%012" PRIu64 ".journal", folder, number).data;
}

static const char *retired_path(Arena *arena, const char *folder) {
    return arena_printf(arena, "%s/%s", folder, retired_name).data;
}

const char *journal_path(const Journal *journal, Arena *arena, uint64_t number) {
    return path_in(arena, journal->folder, number);
}

static uint64_t number_of(const char *name) { /* 0 if it is no journal file's */
    char *rest;
    uint64_t number = strtoull(name, &rest, 10);
    return strcmp(rest, ".journal") == 0 ? number : 0;
}

bool journal_remove_before(Disk *disk, const char *folder, uint64_t number, Pace *pace, Error *err) {
    Arena arena = {0};
    FileNames names = {0};
    bool ok = disk->list(disk, &arena, folder, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        uint64_t found = number_of(names.items[i]);
        if (found && found < number) ok = pace_remove(pace, disk, path_in(&arena, folder, found), err);
        if (strcmp(names.items[i], retired_name) == 0) ok = pace_remove(pace, disk, retired_path(&arena, folder), err);
    }
    arena_free(&arena);
    return ok;
}

/* The sync keeps a power cut from leaving it with both its old number and its next. */
bool journal_retire(Disk *disk, const char *folder, uint64_t number, Error *err) {
    Arena arena = {0};
    bool ok = disk->rename(disk, path_in(&arena, folder, number), retired_path(&arena, folder), true, err) &&
              disk_sync_folder(disk, folder, err);
    arena_free(&arena);
    return ok;
}

/* Reading */

typedef struct {
    const char *path;
    Str content;
    uint64_t first_commit, salt;
} JournalFile;

static bool load(const Journal *journal, Arena *arena, uint64_t number, JournalFile *file, Error *err) {
    file->path = journal_path(journal, arena, number);
    if (!read_whole_file(journal->config->disk, arena, file->path, &file->content, err) ||
        !file_header_check(file->content, &journal_kind, file->path, err))
        return false;
    ByteReader in = {str_from(file->content, FILE_HEADER_BYTES)};
    ByteReader fields = {read_bytes(&in, 3 * sizeof(uint64_t))};
    if (read_u64(&in) != crc32c(0, fields.rest) || in.failed)
        return error_damaged(err, file->path, FILE_HEADER_BYTES, "the checksum of what follows is wrong");
    bool named_rightly = read_u64(&fields) == number;
    file->first_commit = read_u64(&fields);
    file->salt = read_u64(&fields);
    return named_rightly || error_damaged(err, file->path, FILE_HEADER_BYTES, "it was written under another name");
}

/* Of a commit that is yet to be read. The checksum alone would pass one in four billion places, and a reused file has
 * millions, so the commit must also be one that the entries between could lead to. */
static bool header_at(const Journal *journal, Str content, uint64_t position, EntryHeader *header) {
    if (content.len < position + sizeof *header) return false;
    memcpy(header, content.data + position, sizeof *header);
    uint64_t between = header->commit - (journal->committed + 1);
    return between <= (position - journal->end) / sizeof *header &&
           header->header_crc == header_crc(journal, position, header);
}

static bool next_entry(const Journal *journal, Str content, EntryHeader *header, Str *changes) {
    if (!header_at(journal, content, journal->end, header)) return false;
    Str rest = str_from(content, journal->end + sizeof *header);
    if (header->length > rest.len || padded(header->length) > rest.len) return false;
    *changes = str_slice(rest, 0, header->length);
    return header->crc == crc32c(0, str_slice(rest, 0, padded(header->length)));
}

static bool replay_file(Journal *journal, const JournalFile *file, Replay *replay, Error *err) {
    journal->salt = file->salt;
    journal->end = journal->proven_end = FIRST_ENTRY;
    journal->size = file->content.len;
    journal->synced = journal->committed;
    EntryHeader header, proven;
    for (Str changes; next_entry(journal, file->content, &header, &changes);) {
        if (header.synced >= header.commit || !replay->apply(replay->context, changes))
            return error_damaged(err, file->path, journal->end, "a commit does not fit those before it");
        for (; journal->synced < header.synced; journal->synced++) {
            memcpy(&proven, file->content.data + journal->proven_end, sizeof proven);
            journal->proven_end += sizeof proven + padded(proven.length);
        }
        journal->committed++;
        journal->end += sizeof header + padded(header.length);
    }
    replay->files++;
    replay->bytes += file->content.len;
    return true;
}

static bool refuse_lost_commit(const Journal *journal, const char *path, Error *err) {
    return error_damaged(err, path, journal->end, "commit %" PRIu64 " was synced, and cannot be read",
                         journal->committed + 1);
}

static bool judge_tail(const Journal *journal, const JournalFile *file, Replay *replay, Error *err) {
    for (uint64_t at = journal->end; at < file->content.len; at++) replay->torn |= file->content.data[at] != 0;
    EntryHeader header;
    for (uint64_t at = journal->end; replay->torn && at < file->content.len; at += ALIGNMENT)
        if (header_at(journal, file->content, at, &header) && header.synced > journal->committed)
            return refuse_lost_commit(journal, file->path, err);
    return true;
}

static bool find_last(const Journal *journal, Arena *arena, uint64_t first, uint64_t *last, Error *err) {
    Disk *disk = journal->config->disk;
    FileNames names;
    if (!disk->list(disk, arena, journal->folder, &names, err)) return false;
    uint64_t next = first;
    bool has_gap = false;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t number = number_of(names.items[i]);
        has_gap |= number > next;
        next += number == next;
    }
    *last = next - 1;
    return (next > first && !has_gap) || error_missing(err, journal_path(journal, arena, next));
}

bool journal_replay(Journal *journal, uint64_t number, uint64_t committed, Replay *replay, Error *err) {
    Arena arena = {0};
    uint64_t last = 0;
    journal->committed = committed;
    bool ok = find_last(journal, &arena, number, &last, err);
    for (uint64_t next = number; ok && next <= last; next++, arena_reset(&arena)) {
        JournalFile file;
        ok = load(journal, &arena, next, &file, err);
        if (ok && file.first_commit != journal->committed + 1)
            ok = next > number ? refuse_lost_commit(journal, journal_path(journal, &arena, next - 1), err)
                               : error_damaged(err, file.path, FILE_HEADER_BYTES, "it does not follow the checkpoint");
        journal->number = next;
        ok = ok && replay_file(journal, &file, replay, err) && (next < last || judge_tail(journal, &file, replay, err));
    }
    arena_free(&arena);
    return ok;
}

/* Writing */

bool journal_is_writable(const Journal *journal, Error *err) {
    if (journal->failure.code) *err = journal->failure;
    return !journal->failure.code;
}

static bool stop(Journal *journal, const Error *err) {
    if (journal->failure.code) return false;
    journal->failure = *err;
    journal->failure.code = ERR_IO;
    return error_hint(&journal->failure, "Nothing more is written, since the system may have dropped what it could not "
                                         "store. See to the disk and start again; all that was synced is safe.");
}

bool journal_note_failure(Journal *journal, const Error *err) { return err->code != ERR_FULL && stop(journal, err); }

static bool fail(Journal *journal, Error *err) {
    journal_note_failure(journal, err);
    journal_is_writable(journal, err);
    return false;
}

static bool write_zeros(DiskFile *file, uint64_t from, uint64_t until, Error *err) {
    for (; from < until; from += sizeof zeros)
        if (!disk_write(file, from, (Str){zeros, MIN(sizeof zeros, until - from)}, err)) return false;
    return true;
}

void journal_follow_take(Journal *journal, DiskFile *file, const char *folder, uint64_t bytes) {
    Prerequisites *gathered = &journal->gathered;
    journal->next_follows = true;
    gathered->bytes += bytes;
    if (folder) gathered->folder = folder;
    BUF_EACH(DiskFile *, earlier, &gathered->files) {
        if (strcmp((*earlier)->path, file->path) != 0) continue;
        disk_close(file); /* the earlier one is told of every failure that this would be */
        return;
    }
    BUF_PUSH(&gathered->files, DiskFile *, file);
}

bool journal_is_congested(const Journal *journal) {
    return BUF_COUNT(&journal->gathered.files, DiskFile *) >= CONGESTED_FILES ||
           journal->gathered.bytes >= CONGESTED_BYTES;
}

static void prerequisites_free(Prerequisites *self) {
    BUF_EACH(DiskFile *, file, &self->files) disk_close(*file);
    buf_free(&self->files);
    buf_free(&self->headers);
    *self = (Prerequisites){0};
}

static bool meet(const Prerequisites *self, DiskFile *journal_file, Error *err) {
    BUF_EACH(DiskFile *, file, &self->files)
        if (!disk_sync(*file, err)) return false;
    if (self->folder && !disk_sync_folder(journal_file->disk, self->folder, err)) return false;
    BUF_EACH(Withheld, each, &self->headers)
        if (!disk_write(journal_file, each->position, (Str){(const char *)&each->header, sizeof each->header}, err))
            return false;
    return true;
}

static void sync_file(void *context) {
    Journal *journal = context;
    if (meet(&journal->taken, journal->file, &journal->sync_failure)) disk_sync(journal->file, &journal->sync_failure);
    prerequisites_free(&journal->taken);
}

static bool open_last(Journal *journal, Error *err) {
    Arena scratch = {0};
    Disk *disk = journal->config->disk;
    disk_close(journal->file);
    journal->file = disk->open(disk, journal_path(journal, &scratch, journal->number), DISK_UPDATE, err);
    arena_free(&scratch);
    if (!journal->errand.scheduler)
        journal->errand = (Errand){journal->config->scheduler, sync_file, journal, .urgent = true};
    return journal->file != NULL;
}

/* After a failed sync the cache may show bytes that the disk lacks, so all that is not proven is written again. */
bool journal_resume(Journal *journal, Error *err) {
    size_t len = journal->end - journal->proven_end;
    char *tail = mem_alloc(len + 1);
    bool ok = open_last(journal, err) && (!len || disk_read(journal->file, journal->proven_end, tail, len, err)) &&
              disk_write(journal->file, journal->proven_end, (Str){tail, len}, err) &&
              write_zeros(journal->file, journal->end, journal->size, err) && disk_sync(journal->file, err) &&
              disk_sync_folder(journal->config->disk, journal->folder, err);
    free(tail);
    journal->synced = journal->committed;
    journal->synced_end = journal->end;
    return ok;
}

static uint64_t spare_bytes(const Journal *journal) { return MIN(SPARE_BYTES, journal->config->journal_bytes / 4); }

static bool make_room(Journal *journal, uint64_t len, bool frees_room, Error *err) {
    uint64_t quarter = journal->config->journal_bytes / 4;
    uint64_t needed = journal->end + len, wanted = needed + spare_bytes(journal);
    if (wanted <= journal->size) return true;
    uint64_t size = wanted + MIN(MIN(ZEROS_AHEAD, quarter), needed);
    if (write_zeros(journal->file, journal->size, size, err)) {
        journal->size = size;
        return true;
    }
    if (err->code != ERR_FULL || !disk_size(journal->file, &journal->size, err)) return false;
    return journal->size >= (frees_room ? needed : wanted);
}

/* As file_replace, but over the start of the retired file. */
static bool reuse_retired(const Journal *journal, Arena *arena, const char *path, Str start, uint64_t *size,
                          Error *err) {
    Disk *disk = journal->config->disk;
    const char *retired = retired_path(arena, journal->folder);
    DiskFile *file = disk->open(disk, retired, DISK_UPDATE, err);
    bool ok = file && disk_write(file, 0, start, err) && disk_size(file, size, err) && disk_sync(file, err);
    disk_close(file);
    return ok && disk->rename(disk, retired, path, true, err) && disk_sync_folder(disk, journal->folder, err);
}

/* The file comes with its spare room or not at all. Without that, nothing could ever be dropped from a full disk. */
bool journal_roll(Journal *journal, bool reuses, Error *err) {
    if (journal->file && !journal_sync(journal, journal->committed, true, err)) return false;
    Arena scratch = {0};
    Clock *clock = journal->config->clock;
    uint64_t number = journal->number + 1, salt = (uint64_t)clock->now(clock);
    Buf start = {.arena = &scratch};
    put_file_header(&start, &journal_kind);
    put_u64(&start, number);
    put_u64(&start, journal->committed + 1);
    put_u64(&start, salt);
    put_u64(&start, crc32c(0, str_from(buf_str(&start), FILE_HEADER_BYTES)));
    buf_fill(&start, 0, spare_bytes(journal));
    const char *path = journal_path(journal, &scratch, number);
    Str content = buf_str(&start);
    uint64_t size = content.len;
    reuses &= journal->has_retired;
    bool ok = reuses ? reuse_retired(journal, &scratch, path, content, &size, err)
                     : file_replace(journal->config->disk, path, &content, 1, err);
    arena_free(&scratch);
    if (!ok) return fail(journal, err);
    journal->number = number;
    journal->salt = salt;
    journal->end = journal->synced_end = FIRST_ENTRY;
    journal->size = size;
    journal->is_reused = reuses;
    journal->has_retired &= !reuses;
    return open_last(journal, err) || stop(journal, err);
}

bool journal_has_entries(const Journal *journal) { return journal->end > FIRST_ENTRY; }

void journal_close(Journal *journal) {
    errand_free(&journal->errand);
    prerequisites_free(&journal->gathered);
    disk_close(journal->file);
}

/* A file system that never writes in place can run out of room in the midst of an entry. A failed sync is told only
 * once, so the errand's must end before this one starts. */
static bool take_back(Journal *journal, Error *err) {
    if (err->code != ERR_FULL) return fail(journal, err);
    if (!journal_sync(journal, journal->committed, true, err)) return false;
    if (!disk_truncate(journal->file, journal->end, err) || !disk_sync(journal->file, err)) stop(journal, err);
    journal->size = journal->end;
    return fail(journal, err);
}

static bool append(Journal *journal, Str changes, bool frees_room, bool follows, Error *err) {
    if (!journal_is_writable(journal, err)) return false;
    Str padding = {zeros, padded(changes.len) - changes.len};
    EntryHeader header = {0, crc32c(crc32c(0, changes), padding), changes.len, journal->committed + 1, journal->synced};
    header.header_crc = header_crc(journal, journal->end, &header);
    Str parts[] = {{follows ? zeros : (const char *)&header, sizeof header}, changes, padding};
    uint64_t len = sizeof header + padded(changes.len);
    if (!make_room(journal, len, frees_room, err)) return fail(journal, err);
    if (!journal->file->disk->write(journal->file, journal->end, parts, COUNT_OF(parts), err))
        return take_back(journal, err);
    if (follows) BUF_PUSH(&journal->gathered.headers, Withheld, {journal->end, header});
    journal->committed++;
    journal->end += len;
    return true;
}

bool journal_append(Journal *journal, Str changes, bool frees_room, Error *err) {
    bool ok = append(journal, changes, frees_room, journal->next_follows, err);
    if (journal->next_follows && !journal->gathered.headers.len) prerequisites_free(&journal->gathered);
    journal->next_follows = false;
    return ok;
}

static void take_in_sync(Journal *journal) {
    if (journal->sync_failure.code) {
        stop(journal, &journal->sync_failure);
    } else {
        journal->synced = journal->syncing;
        journal->synced_end = journal->syncing_end;
    }
    journal->syncing = 0;
}

bool journal_sync(Journal *journal, uint64_t wanted, bool wait, Error *err) {
    assert(wanted <= journal->committed);
    if (journal->syncing && wait && wanted > journal->synced) errand_await(&journal->errand);
    if (journal->syncing && errand_is_done(&journal->errand)) take_in_sync(journal);
    bool due = wanted > journal->synced || journal->end - journal->synced_end >= UNSYNCED_BYTES ||
               journal->gathered.headers.len;
    if (due && !journal->syncing && !journal->failure.code) {
        journal->syncing = journal->committed;
        journal->syncing_end = journal->end;
        journal->taken = journal->gathered;
        journal->gathered = (Prerequisites){0};
        if (wait && wanted > journal->synced) { /* a hand-off would only add to the wait */
            sync_file(journal);
            take_in_sync(journal);
        } else {
            errand_start(&journal->errand);
        }
    }
    return journal_is_writable(journal, err);
}
