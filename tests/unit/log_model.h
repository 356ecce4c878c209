/* log_model.h: what a log should hold, in the simplest form, and the checks of a real one against that. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/list.h"
#include "log/log.h"
#include "unit.h"

enum { NAMES = 4 }; /* a topic takes the name of the one so many before it, which has then been dropped */
enum { TOPICS = 8, PARTITIONS = 3, STREAMS = TOPICS * PARTITIONS, VALUES = 3, KEYS = 6, LONGEST = 3000 };

enum { PRODUCERS = 3 }; /* the first is only idempotent, and the others write transactions */

typedef enum { PLAIN, IN_TRANSACTION, MARKER } RecordKind;

/* Its key, value and headers follow from `filling`. */
typedef struct {
    uint64_t filling, commit;
    RecordKind kind;
    int64_t time;
    Timestamp arrival;
    uint64_t weight; /* its stream's, after its batch */
    Producer producer;
    uint32_t batch_count; /* in the first of a batch; 0 in the others */
} ModelRecord;

typedef struct {
    int64_t start, end;
    Timestamp watermark;
    uint64_t weight; /* no less than the bytes that the log has ever stored for it */
} StreamState;

/* The log as of one commit. Partition p of topic t is stream t * PARTITIONS + p. */
typedef struct {
    uint64_t serial; /* the value that each write puts, so that a recovered log says which state it is in */
    uint64_t commit; /* UINT64_MAX if it is not known */
    size_t topics;   /* so many have been added */
    bool dropped[TOPICS];
    TopicConfig configs[TOPICS];
    uint64_t values[VALUES]; /* fillings; 0 for none */
    StreamState streams[STREAMS];
} State;

typedef struct {
    bool was_compacted[TOPICS];
    int64_t spared[STREAMS];
    Buf records[STREAMS]; /* ModelRecord, by offset */
    State state;
    Timestamp now;
    Arena scratch;
    uint64_t compacted, expired; /* how often a check has seen these happen */
    char fault[700];             /* the first */
} Model;

PRINTF_LIKE(3, 4) static bool expect(Model *model, bool holds, const char *format, ...) {
    if (holds || *model->fault) return holds;
    va_list args;
    va_start(args, format);
    vsnprintf(model->fault, sizeof model->fault, format, args);
    va_end(args);
    return false;
}

static Str name_of(size_t number) { return (Str){&"abcdefgh"[number], 1}; }
static Topic *topic_of(const Log *log, size_t stream) { return log_topic(log, name_of(stream / PARTITIONS % NAMES)); }
static bool is_live(const State *state, size_t topic) { return topic < state->topics && !state->dropped[topic]; }
static Extent extent_of(const Log *log, size_t stream) {
    return topic_extent(topic_of(log, stream), stream % PARTITIONS);
}
static ModelRecord *record_at(const Model *model, size_t stream, int64_t offset) {
    return &BUF_ITEMS(&model->records[stream], ModelRecord)[offset];
}

static Str bytes_of(uint64_t filling) {
    static uint64_t noise[1024];
    if (!noise[0])
        for (size_t i = 0; i < COUNT_OF(noise); i++) noise[i] = hash_mix(i + 1);
    if (filling % 8 == 0) return (Str){0};
    return (Str){(const char *)noise + (filling >> 8) % 4096, (filling >> 24) % (filling % 31 ? 60 : LONGEST)};
}

static LogRecord log_record_of(const ModelRecord *record) {
    size_t key = (record->filling >> 44) % (KEYS + 1);
    return (LogRecord){.time = record->time,
                       .key = key < KEYS ? name_of(key) : (Str){0},
                       .value = bytes_of(record->filling),
                       .headers = record->filling % 5 ? (Str){0} : STR("\2\2h\2v")};
}

static bool same_bytes(Str a, Str b) { return !a.data == !b.data && str_equal(a, b); }

/* The offset of the marker that ends a record's transaction, or INT64_MAX. */
static int64_t marker_after(const Model *model, size_t stream, int64_t offset) {
    int64_t producer = record_at(model, stream, offset)->producer.id;
    while (++offset < model->state.streams[stream].end) {
        const ModelRecord *later = record_at(model, stream, offset);
        if (later->kind == MARKER && later->producer.id == producer) return offset;
    }
    return INT64_MAX;
}

static bool is_aborted(const Model *model, size_t stream, int64_t offset) {
    if (record_at(model, stream, offset)->kind != IN_TRANSACTION) return false;
    int64_t marker = marker_after(model, stream, offset);
    return marker != INT64_MAX && record_at(model, stream, marker)->time % 2 == 0;
}

static bool is_committed(const Model *model, size_t stream, int64_t offset) {
    RecordKind kind = record_at(model, stream, offset)->kind;
    if (kind != IN_TRANSACTION) return kind == PLAIN;
    return marker_after(model, stream, offset) != INT64_MAX && !is_aborted(model, stream, offset);
}

static bool may_be_compacted(const Model *model, size_t stream, int64_t offset) {
    const ModelRecord *record = record_at(model, stream, offset);
    LogRecord own = log_record_of(record);
    if (!model->was_compacted[stream / PARTITIONS] || !own.key.data || !is_committed(model, stream, offset))
        return false;
    if (!own.value.data && model->now - record->arrival >= MICROS_PER_DAY) return true;
    while (++offset < model->state.streams[stream].end) {
        const ModelRecord *later = record_at(model, stream, offset);
        if (same_bytes(log_record_of(later).key, own.key) && is_committed(model, stream, offset)) return true;
    }
    return false;
}

/* Takes in a start that has moved of its own accord, which only retention may cause. */
static void check_extent(Model *model, const Log *log, size_t stream) {
    StreamState *state = &model->state.streams[stream];
    Extent extent = extent_of(log, stream);
    if (!expect(model,
                extent.end == state->end && extent.watermark == state->watermark && state->start <= extent.start &&
                    extent.start <= extent.synced && extent.synced <= extent.end,
                "stream %zu spans %" PRId64 " to %" PRId64 ", not %" PRId64 " to %" PRId64
                ", or its watermark is wrong",
                stream, extent.start, extent.end, state->start, state->end) ||
        extent.start == state->start)
        return;
    const TopicConfig *config = &model->state.configs[stream / PARTITIONS];
    const ModelRecord *last = record_at(model, stream, extent.start - 1);
    expect(model,
           (config->retention_age && model->now - last->arrival >= config->retention_age) ||
               (config->retention_bytes && state->weight - last->weight >= config->retention_bytes),
           "stream %zu dropped offset %" PRId64 " too soon", stream, extent.start - 1);
    expect(model, extent.start <= model->spared[stream], "stream %zu dropped what was spared", stream);
    state->start = extent.start;
    model->expired++;
}

static bool same_config(const TopicConfig *a, const TopicConfig *b) {
    return a->partitions == b->partitions && a->retention_age == b->retention_age &&
           a->retention_bytes == b->retention_bytes && a->segment_bytes == b->segment_bytes &&
           a->compacted == b->compacted;
}

static bool check_topics(Model *model, const Log *log) {
    size_t live = 0, listed = 0;
    for (size_t i = 0; i < TOPICS; i++) {
        if (!is_live(&model->state, i)) continue;
        const Topic *topic = topic_of(log, i * PARTITIONS);
        expect(model, topic && same_config(topic_config(topic), &model->state.configs[i]), "topic %zu is wrong", i);
        live++;
    }
    for (Topic *topic = log_topic_after(log, STR("")); topic; topic = log_topic_after(log, topic_name(topic))) listed++;
    return expect(model, listed == live, "there are %zu topics, not %zu", listed, live) && !*model->fault;
}

static void check_state(Model *model, const Log *log) {
    if (!check_topics(model, log)) return;
    for (size_t stream = 0; stream < STREAMS; stream++)
        if (is_live(&model->state, stream / PARTITIONS)) check_extent(model, log, stream);
    for (size_t i = 0; i < VALUES; i++)
        expect(model, same_bytes(log_get(log, name_of(i)), bytes_of(model->state.values[i])), "value %zu is wrong", i);
}

typedef struct {
    size_t stream;
    int64_t next;
    bool has_key[KEYS]; /* it has given a record that a later tombstone must hide */
} Reading;

static void check_gap(Model *model, Reading *reading, int64_t until) {
    for (; reading->next < until; reading->next++) {
        const ModelRecord *record = record_at(model, reading->stream, reading->next);
        if (record->kind == MARKER || is_aborted(model, reading->stream, reading->next)) continue;
        model->compacted++;
        expect(model,
               may_be_compacted(model, reading->stream, reading->next) &&
                   !reading->has_key[*log_record_of(record).key.data - 'a'],
               "stream %zu lacks offset %" PRId64, reading->stream, reading->next);
    }
}

static void check_record(Model *model, Reading *reading, const LogRecord *got, int64_t until) {
    if (!expect(model, reading->next <= got->offset && got->offset < until, "a read gave an offset out of turn"))
        return;
    check_gap(model, reading, got->offset);
    const ModelRecord *record = record_at(model, reading->stream, reading->next++);
    LogRecord own = log_record_of(record);
    expect(model,
           record->kind != MARKER && got->time == own.time && same_bytes(got->key, own.key) &&
               same_bytes(got->value, own.value) && str_equal(got->headers, own.headers),
           "stream %zu has a wrong record at offset %" PRId64, reading->stream, got->offset);
    expect(model, !is_aborted(model, reading->stream, got->offset), "a read gave an aborted record");
    if (own.key.data) reading->has_key[*own.key.data - 'a'] = true;
}

static void check_records(Model *model, const Log *log, size_t stream, int64_t from, int64_t until, size_t most_bytes) {
    Reading reading = {stream, MAX(from, model->state.streams[stream].start)};
    for (LogRecords got = {.count = 1}; got.count && !*model->fault; from = reading.next) {
        Error err;
        arena_reset(&model->scratch);
        bool ok =
            log_read(topic_of(log, stream), stream % PARTITIONS, from, until, most_bytes, &model->scratch, &got, &err);
        if (!expect(model, ok, "a read failed: %s", err.message)) return;
        for (size_t i = 0; i < got.count; i++) check_record(model, &reading, &got.items[i], until);
    }
    check_gap(model, &reading, until);
}

static bool must_stay(const Model *model, size_t stream, int64_t offset) { /* of markers */
    const ModelRecord *record = record_at(model, stream, offset);
    bool is_last = offset + 1 == model->state.streams[stream].end;
    return record->kind == MARKER && (is_last || record->time % 2 == 0 || !model->was_compacted[stream / PARTITIONS]);
}

/* What records do not show: markers, arrivals, and where commits end. */
static void check_frames(Model *model, const Log *log, size_t stream) {
    const StreamState *state = &model->state.streams[stream];
    Frames frames;
    Error err;
    bool ok = log_read_frames(topic_of(log, stream), stream % PARTITIONS, 0, state->end, SIZE_MAX, &model->scratch,
                              &frames, &err);
    if (!expect(model, ok, "a read failed: %s", err.message)) return;
    uint64_t open_commit = 0;
    int64_t markers = 0;
    for (const Frame *frame = frames.items; frames.count--; frame++) {
        if (frame->batch.len) {
            const ModelRecord *last = record_at(model, stream, frame->end - 1);
            bool is_marker = record_batch_header(frame->batch).attributes & BATCH_CONTROL;
            ok = ok && frame->arrival == last->arrival && is_marker == (last->kind == MARKER) &&
                 (!open_commit || open_commit == last->commit);
            open_commit = last->commit;
            markers += must_stay(model, stream, frame->end - 1);
        }
        ok = ok && (!frame->commit || !open_commit || frame->commit == open_commit) &&
             (frames.count || (frame->commit && frame->watermark == state->watermark));
        if (frame->commit) open_commit = 0;
    }
    for (int64_t at = state->start; at < state->end; at++) markers -= must_stay(model, stream, at);
    expect(model, ok && !markers, "stream %zu has wrong frames", stream);
}

static void check_time(Model *model, const Log *log, size_t stream, int64_t time) {
    const StreamState *state = &model->state.streams[stream];
    int64_t found;
    Error err;
    bool ok = log_find_time(topic_of(log, stream), stream % PARTITIONS, time, &found, &err);
    if (!expect(model, ok, "a search failed: %s", err.message)) return;
    ok = state->start <= found && found <= state->end;
    for (int64_t at = state->start; ok && at <= found && at < state->end; at++) {
        const ModelRecord *record = record_at(model, stream, at);
        bool fits = record->kind != MARKER && record->time >= time;
        ok = at == found ? fits
                         : !fits || may_be_compacted(model, stream, at) ||
                               (model->was_compacted[stream / PARTITIONS] && is_aborted(model, stream, at));
    }
    expect(model, ok, "stream %zu gave offset %" PRId64 " for time %" PRId64, stream, found, time);
}

static void check_everything(Model *model, const Log *log) {
    check_state(model, log);
    for (size_t stream = 0; stream < STREAMS && !*model->fault; stream++) {
        if (!is_live(&model->state, stream / PARTITIONS)) continue;
        check_records(model, log, stream, 0, model->state.streams[stream].end, SIZE_MAX);
        check_frames(model, log, stream);
    }
}
