/* time_index.c: two values for each partition, so that a few new records rewrite only a short one.
 *
 *     times/TABLE/PARTITION       version = 1  time:u64  watermark:u64  start  removed:i64  span...
 *     times/TABLE/PARTITION/old   span...                                 these come first
 *     span                        records  bytes  least:i64  greatest:i64  watermark:i64  witness  flawed:u8 */
#include "engine/times/time_index.h"

#include <inttypes.h>

#include "base/bytes.h"

enum {
    VERSION = 1,
    TABLE_SPANS = 32768, /* shared among its partitions, within the next two */
    FEWEST_SPANS = 8,
    MOST_SPANS = 1024,
    RECENT_SPANS = 64,
    FLAW_PENALTY = 64,
};

TimeSpan span_empty(int64_t start, int64_t end) {
    return (TimeSpan){start, end, 0, TIME_END, TIME_BEGINNING, TIME_BEGINNING, start};
}

void span_join(TimeSpan *span, const TimeSpan *next) {
    span->end = next->end;
    span->bytes += next->bytes;
    span->least = MIN(span->least, next->least);
    span->greatest = MAX(span->greatest, next->greatest);
    if (next->watermark >= span->watermark) span->witness = next->witness;
    span->watermark = MAX(span->watermark, next->watermark);
    span->flawed |= next->flawed;
}

Timestamp time_index_latest_before(const TimeIndex *index, int64_t offset) {
    if (time_index_end(index) < offset) return TIME_END;
    Timestamp latest = index->removed;
    BUF_EACH(TimeSpan, span, &index->spans)
        if (span->start < offset) latest = MAX(latest, MAX(span->greatest, span->watermark));
    return latest;
}

void time_index_restart(TimeIndex *index, int64_t start, Timestamp removed) {
    *index = (TimeIndex){index->meaning, start, removed, {.arena = index->spans.arena}, .old_changed = true};
}

/* The pair that is smallest beside all that is newer, so that a span is about a fixed share of its age. A flaw would
 * keep queries from passing over the other span too. */
static size_t cheapest_pair(const TimeSpan spans[], size_t count) {
    size_t best = 0;
    double least = 0, newer = 1;
    for (size_t i = count - 1; i--;) {
        double bytes = (double)(spans[i].bytes + spans[i + 1].bytes);
        double cost = bytes / newer * (spans[i].flawed == spans[i + 1].flawed ? 1 : FLAW_PENALTY);
        if (i == count - 2 || cost <= least) {
            least = cost;
            best = i;
        }
        newer += (double)spans[i + 1].bytes;
    }
    return best;
}

void time_index_tidy(TimeIndex *index, int64_t retained, uint32_t partition_count) {
    size_t most = MIN(MAX(TABLE_SPANS / partition_count, FEWEST_SPANS), MOST_SPANS);
    size_t count = BUF_COUNT(&index->spans, TimeSpan), gone;
    if (count - index->old_count <= MIN(most, RECENT_SPANS)) return;
    TimeSpan *spans = BUF_ITEMS(&index->spans, TimeSpan);
    BISECT(gone, count - 1, spans[gone].end > retained);
    index->removed = time_index_latest_before(index, spans[gone].start);
    index->start = spans[gone].start;
    buf_cut(&index->spans, 0, gone * sizeof(TimeSpan));
    for (count -= gone; count > most; count--) {
        size_t at = cheapest_pair(spans, count);
        span_join(&spans[at], &spans[at + 1]);
        buf_cut(&index->spans, (at + 1) * sizeof(TimeSpan), sizeof(TimeSpan));
    }
    index->old_count = count - 1; /* the last may yet grow */
    index->old_changed = true;
}

static Str value_name(Arena *arena, uint64_t table, uint32_t partition, bool old) {
    return arena_printf(arena, "times/%" PRIu64 "/%" PRIu32 "%s", table, partition, old ? "/old" : "");
}

static void put_spans(Buf *out, const TimeIndex *index, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        const TimeSpan *span = &BUF_ITEMS(&index->spans, TimeSpan)[i];
        put_varint(out, (uint64_t)(span->end - span->start));
        put_varint(out, span->bytes);
        put_i64(out, span->least);
        put_i64(out, span->greatest);
        put_i64(out, span->watermark);
        put_varint(out, (uint64_t)(span->witness - span->start));
        put_u8(out, span->flawed);
    }
}

void time_index_encode(const TimeIndex *index, uint64_t table, uint32_t partition, Buf *values) {
    Arena *arena = index->spans.arena;
    Buf recent = {.arena = arena}, old = {.arena = arena};
    put_varint(&recent, VERSION);
    put_u64(&recent, index->meaning.time);
    put_u64(&recent, index->meaning.watermark);
    put_varint(&recent, (uint64_t)index->start);
    put_i64(&recent, index->removed);
    put_spans(&recent, index, index->old_count, BUF_COUNT(&index->spans, TimeSpan));
    BUF_PUSH(values, StoredValue, {value_name(arena, table, partition, false), buf_str(&recent)});
    if (!index->old_changed) return;
    put_spans(&old, index, 0, index->old_count);
    BUF_PUSH(values, StoredValue, {value_name(arena, table, partition, true), buf_str(&old)});
}

static bool read_spans(ByteReader *in, TimeIndex *index) {
    while (in->rest.len && !in->failed) {
        TimeSpan span = {time_index_end(index)};
        span.end = span.start + (int64_t)read_varint(in);
        span.bytes = read_varint(in);
        span.least = read_i64(in);
        span.greatest = read_i64(in);
        span.watermark = read_i64(in);
        span.witness = span.start + (int64_t)read_varint(in);
        span.flawed = read_u8(in);
        BUF_PUSH(&index->spans, TimeSpan, span);
    }
    return !in->failed;
}

TimeIndex time_index_load(Arena *arena, const Log *log, uint64_t table, uint32_t partition) {
    const TimeIndex empty = {.removed = TIME_BEGINNING, .spans = {.arena = arena}};
    TimeIndex index = empty;
    ByteReader recent = {log_get(log, value_name(arena, table, partition, false))};
    ByteReader old = {log_get(log, value_name(arena, table, partition, true))};
    if (read_varint(&recent) != VERSION) return empty;
    index.meaning.time = read_u64(&recent);
    index.meaning.watermark = read_u64(&recent);
    index.start = (int64_t)read_varint(&recent);
    index.removed = read_i64(&recent);
    if (!read_spans(&old, &index)) return empty;
    index.old_count = BUF_COUNT(&index.spans, TimeSpan);
    return read_spans(&recent, &index) ? index : empty;
}

bool time_index_erase(const Log *log, LogWrite *write, uint64_t table) {
    Arena scratch = {0};
    bool found = false;
    Str prefix = arena_printf(&scratch, "times/%" PRIu64 "/", table), name = prefix, value;
    for (; log_value_after(log, name, &name, &value) && str_starts_with(name, prefix); found = true)
        log_put(write, name, (Str){0});
    arena_free(&scratch);
    return found;
}
