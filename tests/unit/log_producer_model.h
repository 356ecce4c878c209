/* log_producer_model.h: what a partition should know of its producers, worked out from all the records that it has had.
 */
#pragma once

#include "log/producers.h"
#include "log_model.h"

/* Whether the record at `offset` is the first of a transaction. */
static bool begins_transaction(const Model *model, size_t stream, int64_t offset) {
    const ModelRecord *record = record_at(model, stream, offset);
    while (record->kind == IN_TRANSACTION && offset--) {
        const ModelRecord *earlier = record_at(model, stream, offset);
        if (earlier->producer.id == record->producer.id) return earlier->kind == MARKER;
    }
    return record->kind == IN_TRANSACTION;
}

static void check_transactions(Model *model, const Log *log, size_t stream, int64_t from, int64_t until) {
    Extent extent = extent_of(log, stream);
    const Topic *topic = topic_of(log, stream);
    AbortedList listed = topic_aborted(topic, stream % PARTITIONS, from, until, &model->scratch);
    int64_t stable = extent.synced;
    size_t wanted = 0, found = 0;
    for (int64_t first = 0; first < extent.end; first++) {
        if (!begins_transaction(model, stream, first)) continue;
        Aborted range = {record_at(model, stream, first)->producer.id, first, marker_after(model, stream, first)};
        if (range.marker >= extent.synced) stable = MIN(stable, first);
        if (!is_aborted(model, stream, first) || range.marker < MAX(from, extent.start) || MAX(first, from) >= until)
            continue;
        wanted++;
        for (size_t i = 0; i < listed.count; i++) found += !memcmp(&listed.items[i], &range, sizeof range);
    }
    expect(model, topic_stable_end(topic, stream % PARTITIONS) == MAX(stable, extent.start),
           "stream %zu is not stable up to %" PRId64, stream, stable);
    expect(model, found == wanted && listed.count == wanted, "stream %zu lists the wrong aborted transactions", stream);
}

/* Walks back through the producer's batches for as long as they must be remembered. */
static void check_producer(Model *model, const Log *log, size_t stream, int64_t id) {
    static const ProducerState forgotten = {.open_from = -1};
    const ProducerState *state = topic_producer_after(topic_of(log, stream), stream % PARTITIONS, id - 1);
    if (!state || state->id != id) state = &forgotten;
    size_t seen = 0;
    int16_t epoch = -1;
    for (int64_t at = model->state.streams[stream].end; at-- && seen < REMEMBERED_BATCHES;) {
        const ModelRecord *record = record_at(model, stream, at);
        if (record->producer.id != id || !record->batch_count) continue;
        if (epoch < 0) {
            bool is_open = record->kind == IN_TRANSACTION;
            expect(model, is_open == (state->open_from >= 0), "stream %zu is wrong about an open transaction", stream);
            epoch = record->producer.epoch;
        }
        if (record->producer.epoch != epoch ||
            (seen == state->count && model->now - record->arrival >= PRODUCER_IDLE_MICROS))
            break;
        if (record->kind == MARKER) continue;
        RecordBatch again = {.producer = record->producer, .count = record->batch_count};
        int64_t offset = -1;
        SequenceVerdict verdict = topic_judge_batch(topic_of(log, stream), stream % PARTITIONS, &again, &offset);
        expect(model, verdict == SEQUENCE_REPEATED && offset == at, "stream %zu forgot the batch at %" PRId64, stream,
               at);
        seen++;
    }
    expect(model, seen == state->count, "stream %zu remembers batches that it does not have", stream);
}

static void check_producers(Model *model, const Log *log, size_t stream, int64_t from, int64_t until) {
    check_transactions(model, log, stream, from, until);
    for (int64_t id = 0; id < PRODUCERS; id++) check_producer(model, log, stream, id);
}
