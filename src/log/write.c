/* write.c: a commit in the making. What it appends gathers in memory and goes into the journal's entry. Bulk goes to
 * the segment's file instead, past the size that the log knows, and is synced before the entry is whole. */
#include "log/ledger.h"
#include "log/topic_edits.h"

enum { SEGMENT_BYTES = 64 << 20, SEGMENTS_PER_RETENTION = 4, DEFERRED_BULK_SHARE = 8 };
enum { CLAIM_CHANGE_BYTES = 128 }; /* about what a claim adds to the changes, besides its tail */

typedef struct {
    DiskFile *file; /* NULL once it is closed */
    bool unsynced;
} BulkFile;

/* What a write does to one partition. */
struct Claim {
    LogWrite *write;
    Partition *partition;
    Extent extent;
    SegmentInfo info;       /* of the segment that it appends to; zeros before the first append */
    Buf tail;               /* the last bytes of that, which are not in its file */
    Frame last;             /* the last frame, if `tail` has one */
    size_t last_at;         /* where it has it */
    uint64_t last_position; /* and where the segment will */
    Segment *spoiled;       /* that segment, once it has bulk */
    BulkFile *bulk;         /* its file */
};

struct LogWrite {
    Log *log;
    Arena arena;
    Buf claims; /* Claim * */
    Buf changes;
    Buf spoiled; /* Segment *, as they were before it wrote bulk to them */
    Buf files;   /* BulkFile *, those that are open */
    TopicEdits *edits;
    uint64_t bulk_bytes; /* how much it has written */
    bool appends, drops, made_file, defers_bulk;
    Error failure;
};

uint64_t topic_segment_bytes(const Topic *topic) {
    const TopicConfig *config = &topic->config;
    if (config->segment_bytes) return config->segment_bytes;
    return config->retention_bytes ? MIN(SEGMENT_BYTES, config->retention_bytes / SEGMENTS_PER_RETENTION + 1)
                                   : SEGMENT_BYTES;
}

uint64_t log_commit_changes(Log *log, Str changes, bool frees_room, Error *err) {
    if (!journal_append(&log->journal, changes, frees_room, err)) return 0;
    bool applied = changes_apply(log, arena_str(&log->held, changes), log->journal.committed);
    assert(applied);
    log->untidy = true;
    log->used_at = log_now(log);
    return log->journal.committed;
}

LogWrite *log_begin(Log *log) {
    LogWrite *write = mem_zalloc(sizeof *write);
    write->log = log;
    BUF_PUSH(&log->writes, LogWrite *, write);
    return write;
}

static Claim *claim_on(LogWrite *write, Topic *topic, uint32_t number) {
    Partition *partition = partition_of(topic, number);
    if (!partition->claim) {
        partition->claim = ARENA_NEW(&write->arena, Claim);
        *partition->claim = (Claim){write, partition, partition->extent};
        topic->claims++;
        BUF_PUSH(&write->claims, Claim *, partition->claim);
    }
    assert(partition->claim->write == write);
    return partition->claim;
}

static void note_spoiled(LogWrite *write, Claim *claim) {
    Segment *known = last_segment(claim->partition);
    if (known && known->info.number == claim->info.number) {
        known->may_have_file = true;
        claim->spoiled = segment_copy(known);
    } else {
        claim->spoiled = partition_new_segment(claim->partition, (SegmentInfo){claim->info.number});
    }
    BUF_PUSH(&write->spoiled, Segment *, claim->spoiled);
    write->made_file |= !segment_has_file(claim->spoiled);
}

static void close_bulk(LogWrite *write) {
    BUF_EACH(BulkFile *, bulk, &write->files) {
        disk_close((*bulk)->file);
        (*bulk)->file = NULL;
        write->log->bulk_files--;
    }
    write->files.len = 0;
}

/* Before they are closed, since a failure may be told only to those who have the file open. */
static bool sync_files(LogWrite *write, Error *err) {
    BUF_EACH(BulkFile *, bulk, &write->files) {
        if ((*bulk)->unsynced && !disk_sync((*bulk)->file, err)) return false;
        (*bulk)->unsynced = false;
    }
    return true;
}

/* It reads nothing of the log that ever changes. */
bool log_sync_bulk(LogWrite *write, Error *err) {
    const Log *log = write->log;
    bool ok = !write->failure.code && sync_files(write, &write->failure) &&
              (!write->made_file || disk_sync_folder(log->config.disk, log->segments_folder, &write->failure));
    write->made_file = false;
    if (!ok) *err = write->failure;
    return ok;
}

void log_defer_bulk(LogWrite *write) { write->defers_bulk = true; }

static void hand_over_bulk(LogWrite *write) {
    Log *log = write->log;
    BUF_EACH(BulkFile *, bulk, &write->files) {
        journal_follow_take(&log->journal, (*bulk)->file, write->made_file ? log->segments_folder : NULL,
                            write->bulk_bytes);
        write->bulk_bytes = 0;
        (*bulk)->file = NULL;
    }
    close_bulk(write);
}

static bool is_bulk(const LogWrite *write, size_t len) {
    return len >= write->log->config.bulk_bytes / (write->defers_bulk ? DEFERRED_BULK_SHARE : 1);
}

/* Writes the tail, and then `rest`. */
static bool spill(LogWrite *write, Claim *claim, Str rest, Error *err) {
    if (!claim->spoiled) note_spoiled(write, claim);
    if (!claim->bulk) claim->bulk = ARENA_NEW(&write->arena, BulkFile);
    BulkFile *bulk = claim->bulk;
    if (!bulk->file) {
        if (!(bulk->file = segment_open_to_write(claim->spoiled, err))) return false;
        BUF_PUSH(&write->files, BulkFile *, bulk);
        write->log->bulk_files++;
    }
    Str parts[] = {buf_str(&claim->tail), rest};
    size_t len = claim->tail.len + rest.len;
    claim->tail.len = 0;
    bulk->unsynced = true;
    write->bulk_bytes += len;
    if (!bulk->file->disk->write(bulk->file, claim->info.size - len, parts, COUNT_OF(parts), err)) return false;
    if (write->log->bulk_files <= OPEN_BULK_FILES) return true;
    bool ok = sync_files(write, err);
    close_bulk(write);
    return ok;
}

static void leave_segment(LogWrite *write, Claim *claim) {
    put_segment_change(&write->changes, claim->partition, &claim->info, buf_str(&claim->tail));
    claim->tail.len = 0;
    claim->spoiled = NULL;
    claim->bulk = NULL;
}

/* Retention drops whole segments, so one must not span much of its period. */
static bool is_full(const Topic *topic, const SegmentInfo *info, Timestamp now) {
    int64_t age = topic->config.retention_age;
    return info->size >= topic_segment_bytes(topic) ||
           (topic->config.segment_age && now - info->first_arrival > topic->config.segment_age) ||
           (age && now - info->first_arrival > age / SEGMENTS_PER_RETENTION);
}

/* Leaves room for a frame's header at the end of the tail. Its batch is then put there, and `end_frame` called. */
static void begin_frame(LogWrite *write, Claim *claim) {
    const Partition *partition = claim->partition;
    Timestamp now = MAX(log_now(write->log), 0);
    bool has_appended = claim->info.number;
    if (!has_appended && last_segment(partition)) claim->info = last_segment(partition)->info;
    if (!claim->info.number || is_full(partition->topic, &claim->info, now)) {
        if (has_appended) leave_segment(write, claim);
        segment_begin(&claim->info, ++write->log->last_segment, claim->extent.end, &claim->tail);
    }
    write->appends = true;
    claim->last = (Frame){.end = claim->extent.end, .arrival = now, .watermark = partition->extent.watermark};
    claim->last_at = claim->tail.len;
    claim->last_position = claim->info.size;
    buf_fill(&claim->tail, 0, FRAME_HEADER_BYTES);
}

static void write_last_header(Claim *claim) {
    frame_write_header(claim->tail.data + claim->last_at, &claim->last, claim->info.number, claim->last_position);
}

/* The tail has at least the batch's header, and `rest` is what it lacks. Bulk is written from where it lies. */
static bool end_frame(LogWrite *write, Claim *claim, Str rest, Error *err) {
    Frame *frame = &claim->last;
    frame->batch = str_from(buf_str(&claim->tail), claim->last_at + FRAME_HEADER_BYTES);
    frame->batch.len += rest.len;
    if (frame->batch.len > MAX_BATCH_BYTES)
        return error_set(err, ERR_LIMIT, "a batch of records takes more than %d MB", MAX_BATCH_BYTES >> 20);
    record_batch_set_start(claim->tail.data + claim->last_at + FRAME_HEADER_BYTES, claim->extent.end);
    frame->end = claim->extent.end = record_batch_header(frame->batch).end;
    segment_count_frame(&claim->info, frame);
    write_last_header(claim);
    if (is_bulk(write, claim->tail.len + rest.len)) return spill(write, claim, rest, err);
    buf_put(&claim->tail, rest);
    frame->batch.data = claim->tail.data + claim->last_at + FRAME_HEADER_BYTES;
    return true;
}

static bool may_go_on(const LogWrite *write, Error *err) {
    if (write->failure.code) *err = write->failure;
    return !write->failure.code && journal_is_writable(&write->log->journal, err);
}

static bool spoil(LogWrite *write, const Error *err) {
    if (err != &write->failure) write->failure = *err;
    return err->code >= ERR_IO && journal_note_failure(&write->log->journal, err);
}

bool log_append(LogWrite *write, Topic *topic, uint32_t partition, const LogRecord records[], size_t count,
                Error *err) {
    if (!may_go_on(write, err)) return false;
    if (!count) return true;
    for (size_t i = 0; i < count; i++)
        if (records[i].headers.len && !record_headers_are_sound(records[i].headers))
            return error_set(err, ERR_DATA, "a record's headers are malformed") || spoil(write, err);
    if (!topic_is_there(topic, err)) return spoil(write, err);
    Claim *claim = claim_on(write, topic, partition);
    begin_frame(write, claim);
    put_record_batch(&claim->tail, NO_PRODUCER, 0, records, count);
    return end_frame(write, claim, (Str){0}, err) || spoil(write, err);
}

bool log_append_checked(LogWrite *write, Topic *topic, uint32_t partition, const NewBatch *batch, Error *err) {
    if (!may_go_on(write, err)) return false;
    if (!topic_is_there(topic, err)) return spoil(write, err);
    Claim *claim = claim_on(write, topic, partition);
    begin_frame(write, claim);
    put_batch_change(&write->changes, claim->partition, batch->bytes, claim->extent.end, claim->last.arrival);
    buf_put(&claim->tail, str_slice(batch->bytes, 0, BATCH_HEADER_BYTES));
    return end_frame(write, claim, str_from(batch->bytes, BATCH_HEADER_BYTES), err) || spoil(write, err);
}

bool log_append_batch(LogWrite *write, Topic *topic, uint32_t partition, Str bytes, Error *err) {
    NewBatch batch;
    if (!may_go_on(write, err)) return false;
    if (new_batch_check(bytes, &(size_t){SIZE_MAX}, &write->arena, &batch, err))
        return log_append_checked(write, topic, partition, &batch, err);
    if (err->code == ERR_DAMAGED) err->code = ERR_DATA; /* the disk is not at fault */
    return spoil(write, err);
}

void log_set_watermark(LogWrite *write, Topic *topic, uint32_t partition, Timestamp watermark) {
    claim_on(write, topic, partition)->extent.watermark = watermark;
}

Buf *log_write_changes(LogWrite *write) { return &write->changes; }

void log_put(LogWrite *write, Str name, Str value) { put_value_change(&write->changes, name, value); }

void log_trim(LogWrite *write, Topic *topic, uint32_t partition, int64_t start) {
    Extent *extent = &claim_on(write, topic, partition)->extent;
    assert(start <= extent->end);
    extent->start = MAX(extent->start, start);
}

static TopicEdits *edits_of(LogWrite *write) {
    if (!write->edits) write->edits = topic_edits_new(write->log);
    return write->edits;
}

bool log_add_topic(LogWrite *write, Str name, const TopicConfig *config, Error *err) {
    return topic_edits_add(edits_of(write), name, config, err);
}

void log_drop_topic(LogWrite *write, Topic *topic) {
    write->drops = true;
    topic_edits_drop(edits_of(write), topic);
}

void log_configure_topic(LogWrite *write, Topic *topic, const TopicConfig *config) {
    topic_edits_configure(edits_of(write), topic, config);
}

Topic *log_create_topic(Log *log, Str name, const TopicConfig *config, Error *err) {
    LogWrite *write = log_begin(log);
    if (log_add_topic(write, name, config, err)) return log_commit(write, err) ? log_topic(log, name) : NULL;
    log_abort(write);
    return NULL;
}

/* The commit's number and watermark go in its last frame. Bulk was written before they were known, so it is followed by
 * an empty one. */
static void end_appends(LogWrite *write, Claim *claim) {
    if (!claim->tail.len) {
        begin_frame(write, claim);
        segment_count_frame(&claim->info, &claim->last);
    }
    claim->last.commit = write->log->journal.committed + 1;
    claim->last.watermark = claim->extent.watermark;
    write_last_header(claim);
    leave_segment(write, claim);
}

static bool end_claim(LogWrite *write, Claim *claim, Error *err) {
    if (claim->partition->topic->dropped) return !claim->info.number || topic_is_there(claim->partition->topic, err);
    const Extent *before = &claim->partition->extent, *after = &claim->extent;
    bool moves_watermark = after->watermark != before->watermark;
    if (claim->info.number || moves_watermark) end_appends(write, claim);
    write->drops |= after->start != before->start;
    if (moves_watermark || after->start != before->start)
        put_bounds_change(&write->changes, claim->partition, after->start, after->watermark);
    return true;
}

/* Only to give back the room: nothing reads past a segment's size, and opening the log does the same. */
static void take_back_bulk(const Segment *before) {
    Error ignored;
    Disk *disk = before->disk;
    DiskFile *file = before->info.size ? disk->open(disk, before->path, DISK_UPDATE, &ignored) : NULL;
    if (file) disk_truncate(file, before->info.size, &ignored);
    disk_close(file);
    if (!before->info.size) segment_remove_files(before, &ignored);
}

void log_write_free(LogWrite *write) {
    close_bulk(write);
    BUF_EACH(Claim *, claim, &write->claims) {
        (*claim)->partition->claim = NULL;
        buf_free(&(*claim)->tail);
        Topic *topic = (*claim)->partition->topic;
        if (--topic->claims || !topic->is_awaited) continue;
        topic->is_awaited = false;
        topic_tell_news(topic);
    }
    Buf *writes = &write->log->writes;
    BUF_EACH(LogWrite *, other, writes)
        if (*other == write) *other = *BUF_LAST(writes, LogWrite *);
    writes->len -= sizeof(LogWrite *);
    segments_free(&write->spoiled);
    topic_edits_free(write->edits);
    buf_free(&write->files);
    buf_free(&write->claims);
    buf_free(&write->changes);
    arena_free(&write->arena);
    free(write);
}

/* After a failure other than a full disk, the entry may be there after all. */
void log_abort(LogWrite *write) {
    if (write->failure.code) spoil(write, &write->failure); /* log_sync_bulk could not tell the journal */
    write->log->untidy |= write->claims.len > 0;
    if (!write->log->journal.failure.code)
        BUF_EACH(Segment *, before, &write->spoiled) take_back_bulk(*before);
    log_write_free(write);
}

/* So that the changes are not moved as each tail is added. */
static void reserve_for_tails(LogWrite *write) {
    size_t bytes = 0;
    BUF_EACH(Claim *, claim, &write->claims) bytes += (*claim)->tail.len + CLAIM_CHANGE_BYTES;
    buf_reserve(&write->changes, bytes);
}

static bool prepare(LogWrite *write, Error *err) {
    if (!may_go_on(write, err)) return false;
    reserve_for_tails(write);
    BUF_EACH(Claim *, claim, &write->claims)
        if (!end_claim(write, *claim, err)) return spoil(write, err);
    if (write->edits && !topic_edits_put(write->edits, &write->changes, err)) return false;
    if (!write->defers_bulk || !write->files.len) return log_sync_bulk(write, err);
    hand_over_bulk(write);
    return true;
}

uint64_t log_commit(LogWrite *write, Error *err) {
    uint64_t number = 0;
    if (prepare(write, err))
        number = log_commit_changes(write->log, buf_str(&write->changes), write->drops && !write->appends, err);
    if (number)
        log_write_free(write);
    else
        log_abort(write);
    return number;
}
