/* gauge.c: a job's reader, with no operator after it. */
#include "engine/times/gauge.h"

static bool note_rejection(void *context, Lane *lane UNUSED, const Op *op UNUSED, const Batch *rows UNUSED,
                           size_t row UNUSED) {
    ((Gauge *)context)->rejected = true;
    return true;
}

bool gauge_open(Gauge *gauge, const PlanSource *source, const Zone *zone, size_t column, Error *err) {
    Feed *feed = reference_of(source->table)->feed;
    *gauge = (Gauge){.tap = {.plan = source, .feed = feed, .partition_count = feed->partition_count},
                     .host = host_new((Taps){&gauge->tap, 1}),
                     .runtime = {.reports = {gauge, .reject = note_rejection}},
                     .scan = {.runtime = &gauge->runtime},
                     .column = column};
    gauge->tap.next = ARENA_ARRAY(&gauge->arena, int64_t, gauge->tap.partition_count);
    Plan plan = {.sources = (PlanSource **)&source, .source_count = 1, .zone = zone};
    JobConfig config = {.clock = clock_system(), .stand_ins = &gauge->host.stand_ins};
    if (!reader_open(&gauge->reader, &gauge->arena, &plan, 0, &config, err)) return false;
    ARENA_PUSH(&gauge->arena, gauge->reader.scans, gauge->reader.scan_count, &gauge->scan);
    return true;
}

void gauge_close(Gauge *gauge) {
    reader_close(&gauge->reader);
    arena_free(&gauge->scratch);
    arena_free(&gauge->arena);
}

static void take_times(const Piece *piece, const Column *times, TimeSpan *span) {
    for (size_t row = 0; row < piece->rows.len; row++) {
        if (column_is_null(times, row)) {
            span->flawed = true;
        } else {
            span->least = MIN(span->least, column_i64(times)[row]);
            span->greatest = MAX(span->greatest, column_i64(times)[row]);
        }
        if (column_is_null(&piece->proposals, row) || column_i64(&piece->proposals)[row] < span->watermark) continue;
        span->watermark = column_i64(&piece->proposals)[row];
        span->witness = piece->rows.offsets[row];
    }
}

bool gauge_read(Gauge *gauge, uint32_t partition, int64_t from, int64_t until, size_t bytes, Piece *piece, Error *err) {
    Source *source = gauge->reader.source;
    *piece = (Piece){&gauge->reader, partition};
    Lane lane = {&gauge->runtime, .eval = {&gauge->scratch, clock_now()}};
    source->type->release(source);
    arena_reset(&gauge->scratch);
    gauge->tap.next[partition] = from;
    if (!topic_tap_fetch(&gauge->tap, partition, until, bytes, &piece->chunk, err)) return false;
    source->decoder->type->decode(source->decoder, piece->chunk.layout, &gauge->scratch, piece->chunk.data, false,
                                  false, &piece->decoded);
    gauge->rejected = piece->decoded.bad_count > 0;
    if (piece_compute(piece, &lane)) return true;
    *err = lane.error;
    return false;
}

bool gauge_measure(Gauge *gauge, uint32_t partition, int64_t from, int64_t until, size_t bytes, TimeSpan *out,
                   Error *err) {
    Piece piece;
    if (!gauge_read(gauge, partition, from, until, bytes, &piece, err)) return false;
    *out = span_empty(from, gauge->tap.next[partition]);
    out->bytes = piece.chunk.data.len;
    out->flawed = gauge->rejected;
    if (piece.rows.len) take_times(&piece, &piece.rows.columns[gauge->column], out);
    return true;
}
