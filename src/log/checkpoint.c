/* checkpoint.c: the order that a crash depends on.
 *
 *     1. Sync the journal and start its next file. The checkpoint is of the log as it then is.
 *     2. Write the pieces to their segments, and sync those and their folder.
 *     3. Replace the checkpoint's file.
 *     4. Remove the earlier journal files. If the last of them filled up, retire it, for step 1 to reuse.
 *
 *     file   header  journal  committed  last_segment  change...  crc:u32          magic "weirCHKP" */
#include "log/checkpoint.h"

#include "log/ledger.h"

enum { RETRY_MICROS = MICROS_PER_SECOND, WANTED_MICROS = 10 * MICROS_PER_SECOND };
enum { HELD_BYTES = 1 << 20, HELD_MICROS = 60 * MICROS_PER_SECOND };
enum { LEISURE_MICROS = MICROS_PER_SECOND }; /* checkpoints that are further apart have time to be gentle */
enum { SYNCS_PER_JOURNAL = 256, LEAD_SEGMENTS = 6 * SYNCS_PER_JOURNAL, REUSED_LIMITS = 3 };

static const FileKind checkpoint_kind = {"weirCHKP", 1, "a checkpoint"};

struct Checkpointer {
    Log *log;
    const char *path;
    Timestamp began_at;
    size_t last_size;
    bool running, owed;

    /* The errand's, while it runs. The lists are of Segment *. */
    Errand errand;
    Pace pace;
    Buf to_remove, to_write, to_index;
    Buf body;
    uint64_t journal; /* as in CheckpointInfo; 0 if it only removes */
    bool retires, removes_retired;
    Error failure;
};

static const char *checkpoint_path(Log *log) {
    return arena_printf(&log->arena, "%s/checkpoint", log->config.folder).data;
}

bool checkpoint_load(Log *log, CheckpointInfo *info, Error *err) {
    const char *path = checkpoint_path(log);
    ByteReader in = {0};
    *info = (CheckpointInfo){.journal = 1};
    if (!small_file_load(log->config.disk, &log->held, path, &checkpoint_kind, &in.rest, err)) return false;
    if (!in.rest.data) return true;
    info->bytes = FILE_HEADER_BYTES + in.rest.len + sizeof(uint32_t);
    info->journal = read_varint(&in);
    info->committed = read_varint(&in);
    log->last_segment = read_varint(&in);
    return (!in.failed && info->journal && changes_apply(log, in.rest, info->committed)) ||
           error_damaged(err, path, FILE_HEADER_BYTES, "what it says makes no sense");
}

static bool write_segment(const Segment *segment, Pace *pace, Error *err) {
    DiskFile *file = segment_open_to_write(segment, err);
    bool ok = file && segment_write_pieces(segment, file, pace, err) && disk_sync(file, err);
    disk_close(file);
    return ok;
}

/* Damage is left for a reader to report. */
static bool write_indexes(const Checkpointer *self, Error *err) {
    BUF_EACH(Segment *, segment, &self->to_index) {
        bool ok = index_store(*segment, err);
        disk_close((*segment)->file);
        (*segment)->file = NULL;
        if (!ok && err->code == ERR_IO) return false;
    }
    return true;
}

static bool do_chores(Checkpointer *self, Error *err) {
    const Log *log = self->log;
    Disk *disk = log->config.disk;
    BUF_EACH(Segment *, segment, &self->to_remove)
        if (!segment_remove_files(*segment, err)) return false;
    if (self->removes_retired && !journal_remove_before(disk, log->journal.folder, 0, &self->pace, err)) return false;
    if (!self->journal) return true;
    BUF_EACH(Segment *, segment, &self->to_write)
        if (!write_segment(*segment, &self->pace, err)) return false;
    return disk_sync_folder(disk, log->segments_folder, err) &&
           small_file_replace(disk, self->path, &checkpoint_kind, buf_str(&self->body), err) &&
           journal_remove_before(disk, log->journal.folder, self->journal - self->retires, &self->pace, err) &&
           (!self->retires || journal_retire(disk, log->journal.folder, self->journal - 1, err)) &&
           write_indexes(self, err);
}

static void run_errand(void *context) {
    Checkpointer *self = context;
    if (do_chores(self, &self->failure)) self->failure.code = ERR_NONE;
}

Checkpointer *checkpointer_new(Log *log) {
    Checkpointer *self = ARENA_NEW(&log->arena, Checkpointer);
    *self = (Checkpointer){log, checkpoint_path(log), log_now(log),
                           .errand = {log->config.scheduler, run_errand, self, .urgent = true}};
    return self;
}

static void clear(Checkpointer *self) {
    segments_free(&self->to_remove);
    segments_free(&self->to_write);
    segments_free(&self->to_index);
    buf_free(&self->body);
    self->journal = 0;
    self->running = false;
}

void checkpointer_free(Checkpointer *self) {
    if (!self) return;
    errand_free(&self->errand);
    clear(self);
}

static bool take_in(Checkpointer *self, Error *err) {
    Log *log = self->log;
    if (self->journal && !self->failure.code) {
        EACH_PARTITION(partition, log)
            BUF_EACH(Segment *, segment, &partition->segments) segment_forget_pieces(*segment, self->journal);
        BUF_EACH(Arena, held, &log->held_before) arena_free(held);
        log->held_before.len = 0;
        log->journal.has_retired = self->retires;
        self->owed = false;
        log->untidy = true;
    }
    bool is_quiet = self->journal && self->began_at - log->used_at >= QUIET_MICROS;
    clear(self);
    if (is_quiet && !log->unsynced.len) buf_free(&log->unsynced);
    if (is_quiet) mem_trim();
    if (self->failure.code) journal_note_failure(&log->journal, &self->failure);
    return journal_is_writable(&log->journal, err);
}

static void list_segments(Checkpointer *self, const Partition *partition) {
    BUF_EACH(Segment *, each, &partition->segments) {
        Segment *segment = *each;
        segment->may_have_file = true;
        if (segment->held) BUF_PUSH(&self->to_write, Segment *, segment_copy(segment));
        if (!lacks_index_file(partition, segment)) continue;
        segment->has_index_file = true;
        BUF_PUSH(&self->to_index, Segment *, segment_copy(segment));
    }
}

/* Only a busy log reuses files. Any other checkpoint gives their room back, and leaves zeros after the entries. */
static bool plan_checkpoint(Checkpointer *self, bool is_busy, Timestamp now, Error *err) {
    Log *log = self->log;
    Journal *journal = &log->journal;
    self->pace.gentle = now - self->began_at >= LEISURE_MICROS;
    self->began_at = now;
    self->owed = true;
    self->retires = is_busy;
    bool rolls = journal_has_entries(journal) || journal->is_reused;
    if (rolls && !journal_roll(journal, is_busy, err)) return err->code == ERR_FULL;
    if (arena_size(&log->held)) BUF_PUSH(&log->held_before, Arena, log->held);
    log->held = (Arena){0};
    self->journal = journal->number;
    put_varint(&self->body, journal->number);
    put_varint(&self->body, journal->committed);
    put_varint(&self->body, log->last_segment);
    EACH_PARTITION(partition, log) ledger_expire(partition, now);
    put_whole_log(&self->body, log);
    self->last_size = self->body.len;
    EACH_PARTITION(partition, log) list_segments(self, partition);
    log->wants_checkpoint = false;
    return true;
}

static void plan_removals(Checkpointer *self) {
    Buf *dropped = &self->log->dropped;
    size_t count = 0;
    BUF_EACH(Dropped, each, dropped) {
        if (each->commit > self->log->journal.synced) break;
        count++;
        if (each->segment->may_have_file || segment_has_file(each->segment))
            BUF_PUSH(&self->to_remove, Segment *, each->segment);
        else
            segment_free(each->segment);
    }
    buf_cut(dropped, 0, count * sizeof(Dropped));
}

static bool start(Checkpointer *self, bool checkpoints, bool is_busy, Timestamp now, Error *err) {
    Journal *journal = &self->log->journal;
    if (checkpoints && !plan_checkpoint(self, is_busy, now, err)) return false;
    plan_removals(self);
    self->removes_retired = checkpoints && journal->has_retired; /* first, since the disk may be full */
    journal->has_retired &= !checkpoints;
    self->running = self->journal || self->to_remove.len || self->removes_retired;
    if (self->running) errand_start(&self->errand);
    return true;
}

/* At least a checkpoint's own size, so that writing them never costs more than the journal does. */
static uint64_t journal_limit(const Checkpointer *self) {
    return MAX(self->log->config.journal_bytes, self->last_size);
}

/* Its file has filled up, and not by one huge commit. */
static bool is_worth_reusing(const Checkpointer *self) {
    const Journal *journal = &self->log->journal;
    return journal->end >= journal_limit(self) && journal->size <= REUSED_LIMITS * journal_limit(self);
}

static bool keeps_files_for_reuse(const Log *log) { return log->journal.is_reused || log->journal.has_retired; }

/* How far writers may get ahead of a running checkpoint, which bounds memory. It has a sync to make for each segment.
 */
static uint64_t journal_lead(const Checkpointer *self) {
    uint64_t limit = journal_limit(self), segments = MIN(BUF_COUNT(&self->to_write, Segment *), LEAD_SEGMENTS);
    return 2 * limit + segments * (self->log->config.journal_bytes / SYNCS_PER_JOURNAL);
}

bool checkpointer_is_behind(const Checkpointer *self) {
    return self->running && self->journal && self->log->journal.end >= journal_limit(self) / 4;
}

/* A full segment is indexed and compacted only after a checkpoint, and bulk hardly fills the journal. Nor does a log
 * with little or nothing to do, which should not hold much memory either. */
static Timestamp checkpoint_due(const Checkpointer *self) {
    const Log *log = self->log;
    if (self->owed) return self->began_at + RETRY_MICROS;
    if (log->journal.end >= journal_limit(self)) return self->began_at;
    Timestamp due = log->wants_checkpoint ? self->began_at + WANTED_MICROS : TIME_NEVER;
    if (arena_size(&log->held) <= HELD_BYTES + self->last_size && !keeps_files_for_reuse(log)) return due;
    return MIN(due, MIN(log->used_at + QUIET_MICROS, self->began_at + HELD_MICROS));
}

Timestamp checkpointer_due(const Checkpointer *self) {
    const Buf *dropped = &self->log->dropped;
    if (self->running) return TIME_NEVER;
    bool removes = dropped->len && BUF_ITEMS(dropped, Dropped)->commit <= self->log->journal.synced;
    return removes ? self->began_at : checkpoint_due(self);
}

bool checkpointer_tend(Checkpointer *self, Timestamp now, Error *err) {
    if (self->running) {
        if (self->log->journal.end >= journal_limit(self) / 8) self->pace.gentle = false; /* before writers are held */
        if (self->log->journal.end >= journal_lead(self)) errand_await(&self->errand);
        if (!errand_is_done(&self->errand)) return true;
        if (!take_in(self, err)) return false;
    }
    self->began_at = MIN(self->began_at, now); /* the clock may have been set back */
    return start(self, now >= checkpoint_due(self), is_worth_reusing(self), now, err);
}

static bool await(Checkpointer *self, Error *err) {
    self->pace.gentle = false;
    errand_await(&self->errand);
    return !self->running || take_in(self, err);
}

bool checkpointer_finish(Checkpointer *self, Error *err) {
    const Log *log = self->log;
    if (!await(self, err)) return false;
    bool checkpoints =
        self->owed || log->wants_checkpoint || journal_has_entries(&log->journal) || keeps_files_for_reuse(log);
    return start(self, checkpoints, false, log_now(log), err) && await(self, err);
}
