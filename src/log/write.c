/* write.c: a commit in the making. What it appends gathers in memory and goes into the journal's entry. Bulk goes to
 * the segment's file instead, past the size that the log knows, and is synced before the entry is written. */
#include "log/change.h"

enum { SEGMENT_BYTES = 64 << 20, SEGMENTS_PER_RETENTION = 4 };

/* What a write does to one partition. */
struct Claim {
    LogWrite *write;
    Partition *partition;
    Extent extent;
    SegmentInfo info; /* of the segment that it appends to; zeros before the first append */
    Buf tail;         /* the last bytes of that, which are not in its file */
    Frame last;       /* the last frame, if `tail` has one */
    size_t last_at;   /* where it has it */
    Segment *spoiled; /* that segment, once it has bulk */
    DiskFile *bulk;   /* its file, while some of that is not synced */
};

struct LogWrite {
    Log *log;
    Arena arena;
    Buf claims; /* Claim * */
    Buf changes;
    Buf spoiled; /* Segment *, as they were before it wrote bulk to them */
    bool appends, trims, made_file;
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
    return log->journal.committed;
}

Topic *log_create_topic(Log *log, Str name, const TopicConfig *config, Error *err) {
    assert(config->retention_age >= 0);
    if (log_topic(log, name)) {
        error_set(err, ERR_EXISTS, "the topic \"%s\" exists already", excerpt(name).text);
        return NULL;
    }
    if (!config->partitions || config->partitions > MAX_PARTITIONS) {
        error_set(err, ERR_LIMIT, "a topic has from 1 to %d partitions", MAX_PARTITIONS);
        return NULL;
    }
    Buf change = {0};
    put_topic_change(&change, name, config);
    log_commit_changes(log, buf_str(&change), false, err);
    buf_free(&change);
    return log_topic(log, name);
}

LogWrite *log_begin(Log *log) {
    LogWrite *write = mem_zalloc(sizeof *write);
    write->log = log;
    BUF_PUSH(&log->writes, LogWrite *, write);
    return write;
}

static Claim *claim_on(LogWrite *write, const Topic *topic, uint32_t number) {
    Partition *partition = partition_of(topic, number);
    if (!partition->claim) {
        partition->claim = ARENA_NEW(&write->arena, Claim);
        *partition->claim = (Claim){write, partition, partition->extent};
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

static void close_bulk(Claim *claim) {
    claim->write->log->bulk_files -= claim->bulk != NULL;
    disk_close(claim->bulk);
    claim->bulk = NULL;
}

/* Before it is closed, since a failure may be told only to those who have the file open. */
static bool sync_bulk(Claim *claim, Error *err) {
    bool ok = !claim->bulk || disk_sync(claim->bulk, err);
    close_bulk(claim);
    return ok;
}

static bool spill(LogWrite *write, Claim *claim, Error *err) {
    if (!claim->spoiled) note_spoiled(write, claim);
    if (!claim->bulk) {
        if (!(claim->bulk = segment_open_to_write(claim->spoiled, err))) return false;
        write->log->bulk_files++;
    }
    Str bytes = buf_str(&claim->tail);
    claim->tail.len = 0;
    return disk_write(claim->bulk, claim->info.size - bytes.len, bytes, err) &&
           (write->log->bulk_files <= OPEN_BULK_FILES || sync_bulk(claim, err));
}

static bool leave_segment(LogWrite *write, Claim *claim, Error *err) {
    put_segment_change(&write->changes, claim->partition, &claim->info, buf_str(&claim->tail));
    claim->tail.len = 0;
    claim->spoiled = NULL;
    return sync_bulk(claim, err);
}

/* Retention drops whole segments, so one must not span much of its period. */
static bool is_full(const Topic *topic, const SegmentInfo *info, Timestamp now) {
    int64_t age = topic->config.retention_age;
    return info->size >= topic_segment_bytes(topic) ||
           (age && now - info->first_arrival > age / SEGMENTS_PER_RETENTION);
}

/* Leaves room for a frame's header at the end of the tail. Its batch is then put there, and `end_frame` called. */
static bool begin_frame(LogWrite *write, Claim *claim, Error *err) {
    const Partition *partition = claim->partition;
    Timestamp now = MAX(log_now(write->log), 0);
    bool has_appended = claim->info.number;
    if (!has_appended && last_segment(partition)) claim->info = last_segment(partition)->info;
    if (!claim->info.number || is_full(partition->topic, &claim->info, now)) {
        if (has_appended && !leave_segment(write, claim, err)) return false;
        segment_begin(&claim->info, ++write->log->last_segment, claim->extent.end, &claim->tail);
    }
    write->appends = true;
    claim->last = (Frame){.end = claim->extent.end, .arrival = now, .watermark = partition->extent.watermark};
    claim->last_at = claim->tail.len;
    buf_fill(&claim->tail, 0, FRAME_HEADER_BYTES);
    return true;
}

static void write_last_header(Claim *claim) {
    uint64_t position = claim->info.size - (claim->tail.len - claim->last_at);
    frame_write_header(claim->tail.data + claim->last_at, &claim->last, claim->info.number, position);
}

static bool end_frame(LogWrite *write, Claim *claim, Error *err) {
    Frame *frame = &claim->last;
    frame->batch = str_from(buf_str(&claim->tail), claim->last_at + FRAME_HEADER_BYTES);
    if (frame->batch.len > MAX_BATCH_BYTES)
        return error_set(err, ERR_LIMIT, "a batch of records takes more than %d MB", MAX_BATCH_BYTES >> 20);
    record_batch_set_start(claim->tail.data + claim->last_at + FRAME_HEADER_BYTES, claim->extent.end);
    frame->end = claim->extent.end = record_batch_header(frame->batch).end;
    segment_count_frame(&claim->info, frame);
    write_last_header(claim);
    return claim->tail.len < write->log->config.bulk_bytes || spill(write, claim, err);
}

static bool may_go_on(const LogWrite *write, Error *err) {
    if (write->failure.code) *err = write->failure;
    return !write->failure.code && journal_is_writable(&write->log->journal, err);
}

static bool spoil(LogWrite *write, const Error *err) {
    write->failure = *err;
    return err->code >= ERR_IO && journal_note_failure(&write->log->journal, err);
}

bool log_append(LogWrite *write, Topic *topic, uint32_t partition, const LogRecord records[], size_t count,
                Error *err) {
    if (!may_go_on(write, err)) return false;
    if (!count) return true;
    for (size_t i = 0; i < count; i++)
        if (records[i].headers.len && !record_headers_are_sound(records[i].headers))
            return error_set(err, ERR_DATA, "a record's headers are malformed") || spoil(write, err);
    Claim *claim = claim_on(write, topic, partition);
    if (!begin_frame(write, claim, err)) return spoil(write, err);
    put_record_batch(&claim->tail, NO_PRODUCER, 0, records, count);
    return end_frame(write, claim, err) || spoil(write, err);
}

bool log_append_batch(LogWrite *write, Topic *topic, uint32_t partition, Str batch, Error *err) {
    if (!may_go_on(write, err)) return false;
    const char *fault = new_batch_fault(batch);
    if (fault) return error_set(err, ERR_DATA, "%s", fault) || spoil(write, err);
    Claim *claim = claim_on(write, topic, partition);
    if (!begin_frame(write, claim, err)) return spoil(write, err);
    buf_put(&claim->tail, batch);
    return end_frame(write, claim, err) || spoil(write, err);
}

void log_set_watermark(LogWrite *write, Topic *topic, uint32_t partition, Timestamp watermark) {
    claim_on(write, topic, partition)->extent.watermark = watermark;
}

void log_put(LogWrite *write, Str name, Str value) { put_value_change(&write->changes, name, value); }

void log_trim(LogWrite *write, Topic *topic, uint32_t partition, int64_t start) {
    Extent *extent = &claim_on(write, topic, partition)->extent;
    assert(start <= extent->end);
    extent->start = MAX(extent->start, start);
}

/* The commit's number and watermark go in its last frame. Bulk was written before they were known, so it is followed by
 * an empty one. */
static bool end_appends(LogWrite *write, Claim *claim, Error *err) {
    if (!claim->tail.len) {
        if (!begin_frame(write, claim, err)) return false;
        segment_count_frame(&claim->info, &claim->last);
    }
    claim->last.commit = write->log->journal.committed + 1;
    claim->last.watermark = claim->extent.watermark;
    write_last_header(claim);
    return leave_segment(write, claim, err);
}

static bool end_claim(LogWrite *write, Claim *claim, Error *err) {
    const Extent *before = &claim->partition->extent, *after = &claim->extent;
    bool moves_watermark = after->watermark != before->watermark;
    if ((claim->info.number || moves_watermark) && !end_appends(write, claim, err)) return false;
    write->trims |= after->start != before->start;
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
    BUF_EACH(Claim *, claim, &write->claims) {
        (*claim)->partition->claim = NULL;
        close_bulk(*claim);
        buf_free(&(*claim)->tail);
    }
    Buf *writes = &write->log->writes;
    BUF_EACH(LogWrite *, other, writes)
        if (*other == write) *other = *BUF_LAST(writes, LogWrite *);
    writes->len -= sizeof(LogWrite *);
    segments_free(&write->spoiled);
    buf_free(&write->claims);
    buf_free(&write->changes);
    arena_free(&write->arena);
    free(write);
}

/* After a failure other than a full disk, the entry may be there after all. */
void log_abort(LogWrite *write) {
    if (!write->log->journal.failure.code)
        BUF_EACH(Segment *, before, &write->spoiled) take_back_bulk(*before);
    log_write_free(write);
}

static bool prepare(LogWrite *write, Error *err) {
    if (!may_go_on(write, err)) return false;
    BUF_EACH(Claim *, claim, &write->claims)
        if (!end_claim(write, *claim, err)) return spoil(write, err);
    const Log *log = write->log;
    return !write->made_file || disk_sync_folder(log->config.disk, log->segments_folder, err) || spoil(write, err);
}

uint64_t log_commit(LogWrite *write, Error *err) {
    uint64_t number = 0;
    if (prepare(write, err))
        number = log_commit_changes(write->log, buf_str(&write->changes), write->trims && !write->appends, err);
    if (number)
        log_write_free(write);
    else
        log_abort(write);
    return number;
}
