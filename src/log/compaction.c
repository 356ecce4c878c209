/* compaction.c: one pass over the new segments finds each key's latest offset, and one over all of them copies.
 * It stops short of open transactions, so every batch that it meets is either aborted or as good as any other. */
#include "log/compaction.h"

#include "log/change.h"
#include "log/holds.h"
#include "log/producers.h"
#include "log/retention.h"

enum { KEY_BYTES = 128 << 20, WRITE_BYTES = 1 << 20 };
static const int64_t tombstone_micros = MICROS_PER_DAY; /* for readers to see that a key was deleted, as in Kafka */

struct Compactor {
    Log *log;
    Partition *partition; /* NULL when it is idle */
    size_t turn;          /* of the partition that was last compacted, among all of them */
    _Atomic bool stopping;

    /* The errand's, while it runs. */
    Errand errand;
    Buf inputs, outputs; /* Segment *. There is an output ready for each input, with a size of 0 until it is used */
    size_t replaced, used;
    int64_t start, stable_end;
    Arena arena;
    AbortedList aborted;
    uint64_t segment_bytes;
    Timestamp tombstones_since; /* the older ones may go */
    Error failure;
    bool unreadable; /* it was an input that failed, perhaps because it has been dropped */
};

typedef struct {
    Compactor *compactor;
    Arena arena;
    Heap heap;
    Tree latest; /* from a key to its int64_t offset */
    size_t key_bytes;
    bool in_commit;
    Buf kept, batch, unwritten;
    Segment *output;
    DiskFile *file;
} Pass;

typedef bool Visit(Pass *pass, Frame *frame, RecordBatch batch, Error *err);

static bool visit_frames(Pass *pass, Segment *segment, Visit *visit, Error *err) {
    FrameCursor cursor = {segment, 0, &pass->arena};
    bool read = frames_skip_file_header(&cursor, err), ok = read;
    for (Frame frame; ok && frames_remain(&cursor);) {
        RecordBatch batch;
        read = frame_open(&cursor, &frame, &batch, err);
        ok = read && (frame.end <= pass->compactor->start || visit(pass, &frame, batch, err));
    }
    pass->compactor->unreadable = !read;
    disk_close(segment->file);
    segment->file = NULL;
    return ok && (!pass->compactor->stopping || error_set(err, ERR_BUSY, "the log is closing"));
}

static bool note_keys(Pass *pass, Frame *frame UNUSED, RecordBatch batch, Error *err UNUSED) {
    if (batch.attributes & BATCH_CONTROL || aborted_has(pass->compactor->aborted, &batch)) return true;
    for (uint32_t i = 0; i < batch.count; i++) {
        LogRecord record = record_batch_next(&batch);
        if (!record.key.data) continue;
        bool added;
        Ref entry = tree_insert(&pass->heap, &pass->latest, record.key, sizeof(int64_t), &added);
        *(int64_t *)tree_value_mut(&pass->heap, entry) = record.offset;
        if (added) pass->key_bytes += sizeof(TreeNode) + sizeof(int64_t) + record.key.len;
    }
    return true;
}

static bool is_needed(const Pass *pass, const LogRecord *record, Timestamp arrival) {
    if (!record->key.data) return true;
    Ref entry = tree_find(&pass->heap, pass->latest, record->key);
    if (entry && *(const int64_t *)tree_value(&pass->heap, entry) > record->offset) return false;
    return record->value.data || arrival > pass->compactor->tombstones_since;
}

/* A consumer reaches the end only by a batch that ends there. Nor does it stop passing over a producer's records, once
 * it is told of an aborted transaction, before it meets the marker. */
static Str needed_part(Pass *pass, const Frame *frame, RecordBatch batch) {
    if (frame->end >= pass->compactor->stable_end) return frame->batch;
    if (batch.attributes & BATCH_CONTROL) return marker_commits(batch) ? (Str){0} : frame->batch;
    if (aborted_has(pass->compactor->aborted, &batch)) return (Str){0};
    pass->kept.len = pass->batch.len = 0;
    for (uint32_t i = 0; i < batch.count; i++) {
        LogRecord record = record_batch_next(&batch);
        if (is_needed(pass, &record, frame->arrival)) BUF_PUSH(&pass->kept, LogRecord, record);
    }
    size_t count = BUF_COUNT(&pass->kept, LogRecord);
    if (count == batch.count) return frame->batch;
    if (count) put_batch_subset(&pass->batch, &batch, BUF_ITEMS(&pass->kept, LogRecord), count);
    return buf_str(&pass->batch);
}

/* Each write is synced, so that the journal's syncs never wait behind much. */
static bool write_out(Pass *pass, Error *err) {
    Str bytes = buf_str(&pass->unwritten);
    pass->unwritten.len = 0;
    return !bytes.len ||
           (disk_write(pass->file, pass->output->info.size - bytes.len, bytes, err) && disk_sync(pass->file, err));
}

static bool end_output(Pass *pass, Error *err) {
    bool ok = write_out(pass, err);
    disk_close(pass->file);
    pass->file = NULL;
    return ok;
}

static bool copy_frame(Pass *pass, Frame *frame, RecordBatch batch, Error *err) {
    Compactor *self = pass->compactor;
    if (frame->batch.len) frame->batch = needed_part(pass, frame, batch);
    if (!frame->batch.len && !(pass->in_commit && frame->commit)) return true;
    pass->in_commit = !frame->commit;
    if (!pass->file) {
        pass->output = BUF_ITEMS(&self->outputs, Segment *)[self->used++];
        if (!(pass->file = segment_open_to_write(pass->output, err))) return false;
        segment_begin(&pass->output->info, pass->output->info.number, frame->end, &pass->unwritten);
        pass->output->info.compacted = true;
    }
    segment_add_frame(&pass->output->info, frame, &pass->unwritten);
    return pass->unwritten.len < WRITE_BYTES || write_out(pass, err);
}

static bool compact(Compactor *self, Pass *pass, Error *err) {
    Segment **inputs = BUF_ITEMS(&self->inputs, Segment *);
    for (; self->replaced < BUF_COUNT(&self->inputs, Segment *) && pass->key_bytes < KEY_BYTES; self->replaced++)
        if (!inputs[self->replaced]->info.compacted && !visit_frames(pass, inputs[self->replaced], note_keys, err))
            return false;
    for (size_t i = 0; i < self->replaced; i++) {
        bool is_full = pass->file && pass->output->info.size >= self->segment_bytes / 2;
        if ((is_full && !end_output(pass, err)) || !visit_frames(pass, inputs[i], copy_frame, err)) return false;
    }
    return end_output(pass, err) && disk_sync_folder(self->log->config.disk, self->log->segments_folder, err);
}

static void remove_outputs(const Compactor *self) {
    for (size_t i = 0; i < self->used; i++) segment_remove_files(BUF_ITEMS(&self->outputs, Segment *)[i], &(Error){0});
}

static void run_errand(void *context) {
    Compactor *self = context;
    Pass pass = {self};
    if (!self->stopping && compact(self, &pass, &self->failure)) self->failure.code = ERR_NONE;
    disk_close(pass.file);
    buf_free(&pass.kept);
    buf_free(&pass.batch);
    buf_free(&pass.unwritten);
    heap_free(&pass.heap);
    arena_free(&pass.arena);
}

Compactor *compactor_new(Log *log) {
    Compactor *self = ARENA_NEW(&log->arena, Compactor);
    self->log = log;
    self->errand = (Errand){log->config.scheduler, run_errand, self};
    return self;
}

static void clear(Compactor *self) {
    segments_free(&self->inputs);
    segments_free(&self->outputs);
    arena_free(&self->arena);
    self->partition = NULL;
    self->replaced = self->used = 0;
}

void compactor_free(Compactor *self) {
    if (!self) return;
    self->stopping = true;
    errand_free(&self->errand);
    clear(self);
}

/* How many segments are full, stable, old enough and wholly in their files. */
static size_t count_settled(const Partition *partition) {
    int64_t stable_end = topic_stable_end(partition->topic, partition->number);
    stable_end = MIN(stable_end, topic_whole_end(partition->topic, partition->number)); /* or SQL would lose a key */
    int64_t lag = partition->topic->config.compaction_lag;
    size_t count = 0;
    for (; count + 1 < segment_count(partition); count++) {
        const Segment *segment = segment_of(partition, count);
        if (segment->held || segment->info.end > stable_end) break;
        if (lag && log_now(partition->topic->log) - segment->info.last_arrival < lag) break;
    }
    return count;
}

/* How many to compact. */
static size_t count_due(const Partition *partition) {
    if (!partition->topic->config.compacted || partition->damaged) return 0;
    uint64_t bytes[2] = {0};
    size_t count = count_unspared(partition, count_settled(partition));
    for (size_t i = 0; i < count; i++)
        bytes[segment_of(partition, i)->info.compacted] += segment_of(partition, i)->info.size;
    return bytes[false] >= bytes[true] ? count : 0;
}

Timestamp compactor_due(const Compactor *self, Timestamp now) {
    Timestamp due = TIME_NEVER;
    EACH_PARTITION(partition, self->log) {
        int64_t lag = partition->topic->config.compacted ? partition->topic->config.compaction_lag : 0;
        size_t next = lag ? count_settled(partition) : 0;
        if (!lag || next + 1 >= segment_count(partition)) continue;
        Timestamp arrival = segment_of(partition, next)->info.last_arrival;
        if (now - arrival < lag) due = MIN(due, arrival + MIN(lag, TIME_NEVER - arrival));
    }
    return due;
}

void compactor_look(Compactor *self, Timestamp now) {
    if (self->partition) return;
    size_t turn = 0, chosen = 0;
    EACH_PARTITION(partition, self->log) { /* the next after the last, so that a busy one starves no other */
        turn++;
        if ((self->partition && (chosen > self->turn || turn <= self->turn)) || !count_due(partition)) continue;
        self->partition = partition;
        chosen = turn;
    }
    if (!self->partition) return;
    self->turn = chosen;
    for (size_t i = 0, count = count_due(self->partition); i < count; i++) {
        BUF_PUSH(&self->inputs, Segment *, segment_copy(segment_of(self->partition, i)));
        BUF_PUSH(&self->outputs, Segment *,
                 partition_new_segment(self->partition, (SegmentInfo){++self->log->last_segment}));
    }
    const Topic *topic = self->partition->topic;
    self->start = self->partition->extent.start;
    self->stable_end = topic_stable_end(topic, self->partition->number);
    self->aborted = topic_aborted(topic, self->partition->number, self->start, self->stable_end, &self->arena);
    self->segment_bytes = topic_segment_bytes(self->partition->topic);
    int64_t tombstone_age = self->partition->topic->config.tombstone_age;
    self->tombstones_since = now - (tombstone_age ? tombstone_age : tombstone_micros);
    errand_start(&self->errand);
}

static bool commit(Compactor *self, Error *err) {
    Buf change = {0}, used = {self->outputs.data, self->used * sizeof(Segment *)};
    put_compaction_change(&change, self->partition, self->replaced, &used);
    bool ok = log_commit_changes(self->log, buf_str(&change), true, err) != 0;
    buf_free(&change);
    return ok;
}

/* A trim may meanwhile have dropped what it read, or left some of what it wrote wholly before the start. The topic may
 * be gone, or no longer be compacted, or a reader may have come to need the records. */
static bool is_overtaken(const Compactor *self) {
    const Partition *partition = self->partition;
    const Segment *first = *BUF_ITEMS(&self->inputs, Segment *), *output = *BUF_ITEMS(&self->outputs, Segment *);
    return !partition->topic->config.compacted || !segment_count(partition) ||
           segment_of(partition, 0)->info.number != first->info.number ||
           (self->used && output->info.end <= partition->extent.start) ||
           count_unspared(partition, count_settled(partition)) < self->replaced;
}

bool compactor_tend(Compactor *self, Error *err) {
    if (!self->partition || !errand_is_done(&self->errand)) return true;
    Journal *journal = &self->log->journal;
    Error *failure = &self->failure;
    bool overtaken = is_overtaken(self);
    bool committed = !overtaken && !failure->code && commit(self, failure);
    if (!committed) {
        if (failure->code && !self->unreadable) journal_note_failure(journal, failure);
        if (!journal->failure.code) remove_outputs(self);
    }
    bool damaged = self->partition->damaged = self->unreadable && !overtaken;
    self->log->untidy = true;
    clear(self);
    if (committed) compactor_look(self, log_now(self->log)); /* or it would do one partition a second */
    if (damaged) *err = *failure;
    return journal_is_writable(journal, err) && !damaged;
}
