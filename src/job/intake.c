/* intake.c: three rounds over the step's chunks. Between them one thread carries each partition's offset, line number
 * and watermark from chunk to chunk, so that a file read by many threads behaves as if one had read it. */
#include "job/intake.h"

#include "base/list.h"
#include "job/arrival.h"
#include "job/reports.h"

enum { LOADS_PER_STEP = 16, FEW_BYTES = 32 << 10 };

bool intake_open(Intake *intake, const Plan *plan, const JobConfig *config, Error *err) {
    Arena *arena = intake->runtime->arena;
    intake->runtime->arrivals = arrival_of_rows;
    intake->runtime->intake = intake;
    intake->step_rows = config->step_rows;
    intake->clock = config->clock;
    intake->holds_time = config->holds_time;
    intake->observer = &config->observer;
    intake->control = config->control;
    intake->records = config->store != NULL;
    intake->arenas = ARENA_ARRAY(arena, Arena, pool_size(config->pool));
    intake->readers = ARENA_ARRAY(arena, Reader, plan->source_count);
    while (intake->reader_count < plan->source_count) {
        Reader *reader = &intake->readers[intake->reader_count];
        if (!reader_open(reader, arena, plan, intake->reader_count++, config, err)) return false;
    }
    intake->runtime->now = intake->runtime->alarm = TIME_BEGINNING; /* the first step waits for nothing */
    return true;
}

void intake_add_pieces(Intake *intake, Reader *reader, size_t partition, const Chunk chunks[], size_t count) {
    assert(intake->piece_count + count <= LANE_COUNT);
    if (!intake->pieces) intake->pieces = mem_alloc(LANE_COUNT * sizeof(Piece));
    for (size_t i = 0; i < count; i++) intake->pieces[intake->piece_count++] = (Piece){reader, partition, chunks[i]};
}

static bool decode_piece(void *context, Lane *lane) {
    Intake *intake = context;
    Piece *piece = &intake->pieces[lane->index];
    const Decoder *decoder = piece->reader->source->decoder;
    decoder->type->decode(decoder, piece->chunk.layout, &intake->arenas[lane->worker], piece->chunk.data,
                          piece->chunk.last, piece->reader->policy.on_error == ON_ERROR_FAIL, &piece->decoded);
    arrival_add_folders(piece, &intake->arenas[lane->worker]);
    return true;
}

static Provenance place_in(const Piece *piece, RecordPlace place) {
    const Source *source = piece->reader->source;
    const RecordStamp *stamp = piece->chunk.stamps ? &piece->chunk.stamps[place.line] : NULL;
    return (Provenance){piece->reader,
                        source->type->partition_name(source, piece->partition),
                        piece->first_line + place.line,
                        stamp ? stamp->value : str_slice(piece->chunk.data, place.start, place.start + place.len),
                        stamp,
                        piece->partition};
}

static int64_t offset_of(const Piece *piece, size_t row) {
    const RecordStamp *stamps = piece->chunk.stamps;
    return stamps ? stamps[piece->decoded.places[row].line].offset : piece->first_offset + (int64_t)row;
}

Provenance intake_locate(const Intake *intake, RowOrder row) {
    if (row.origin >> 32 >= intake->reader_count) return (Provenance){0};
    for (const Piece *piece = intake->pieces; piece < intake->pieces + intake->piece_count; piece++) {
        if (piece->reader->origin + piece->partition != row.origin || !piece->decoded.places) continue;
        size_t index;
        BISECT(index, piece->decoded.rows.len, offset_of(piece, index) >= row.offset);
        if (index < piece->decoded.rows.len && offset_of(piece, index) == row.offset)
            return place_in(piece, piece->decoded.places[index]);
    }
    return (Provenance){.reader = &intake->readers[row.origin >> 32]};
}

static void describe(const BadRecord *bad, Error *err) {
    error_set(err, bad->code, "%.*s", STR_ARG(bad->message));
    error_hint(err, "%.*s", STR_ARG(bad->hint));
}

/* Ends the step just before the piece's first bad record. */
static void stop_at_bad_record(Intake *intake, Piece *piece) {
    Decoded *decoded = &piece->decoded;
    Provenance place = place_in(piece, decoded->bad->place);
    describe(decoded->bad, &intake->failure);
    error_locate(&intake->failure, &place);
    size_t len = 0;
    while (len < decoded->rows.len && decoded->places[len].start < decoded->bad->place.start) len++;
    decoded->rows = batch_slice(&intake->arenas[0], &decoded->rows, 0, len);
    decoded->bad_count = 0;
    piece->chunk.last = false;
}

static void number_rows(Intake *intake) {
    for (size_t i = 0; i < intake->piece_count; i++) {
        Piece *piece = &intake->pieces[i];
        Partition *partition = &piece->reader->partitions[piece->partition];
        piece->first_offset = partition->rows;
        piece->first_line = piece->chunk.first_line;
        if (!piece->first_line) piece->first_line = partition->lines + piece->chunk.lines_before + 1;
        if (intake->failure.code) {
            *piece = (Piece){piece->reader, piece->partition};
        } else if (piece->decoded.bad_count && piece->reader->policy.on_error == ON_ERROR_FAIL) {
            stop_at_bad_record(intake, piece);
        }
        if (piece->decoded.rows.len) piece->reader->record_bytes = piece->chunk.data.len / piece->decoded.rows.len;
        partition->rows += (int64_t)piece->decoded.rows.len;
        partition->lines += piece->chunk.lines_before + piece->decoded.lines;
        intake->rows_read += piece->decoded.rows.len + piece->decoded.bad_count;
    }
}

static void note_values(const Reader *reader, const Batch *rows) {
    for (size_t i = 0; i < reader->plan->table->stored->field_count; i++) {
        const uint8_t *nulls = rows->columns[i].nulls;
        if (!reader->has_value[i] && (!nulls || memchr(nulls, 0, rows->len))) reader->has_value[i] = true;
    }
}

static const int64_t *number_piece(const Piece *piece, Arena *arena) {
    const Decoded *decoded = &piece->decoded;
    if (decoded->rows.offsets) return decoded->rows.offsets;
    int64_t *offsets = ARENA_RAW(arena, int64_t, decoded->rows.len);
    int64_t first = piece->first_offset, count = (int64_t)decoded->rows.len;
    if (piece->chunk.stamps)
        for (int64_t i = 0; i < count; i++) offsets[i] = offset_of(piece, (size_t)i);
    else
        for (int64_t i = 0; i < count; i++) offsets[i] = first + i;
    for (size_t i = 1; decoded->rows.weights && i < decoded->rows.len; i++) /* an update's two halves are one record */
        if (decoded->places[i].start == decoded->places[i - 1].start) offsets[i] = offsets[i - 1];
    return offsets;
}

bool piece_compute(Piece *piece, Lane *lane) {
    const PlanSource *plan = piece->reader->plan;
    Arena *arena = lane->eval.arena;
    piece->watermark = piece->chunk.has_watermark ? piece->chunk.watermark : TIME_BEGINNING;
    Batch rows = piece->decoded.rows;
    if (!rows.len) return true;
    note_values(piece->reader, &rows);

    rows.offsets = number_piece(piece, arena);
    if (!rows.watermarks) rows.watermarks = rows.offsets; /* they are not known yet, and nothing reads them */
    rows.origin = piece->reader->origin + piece->partition;
    size_t count = plan->row->field_count;
    Expr **exprs = memcpy(ARENA_RAW(arena, Expr *, count + 1), plan->columns, count * sizeof(Expr *));
    exprs[count] = plan->table->view ? NULL : plan->watermark;
    Column *columns = ARENA_RAW(arena, Column, count + 1);
    const Op *scan = piece->reader->scans[0];
    if (!op_enforce_not_null(scan, lane, plan->table, &rows) || !arrival_add_metadata(piece, lane, &rows)) return false;
    if (!arrival_check_times(piece, lane, &rows) || !op_evaluate(scan, lane, exprs, count + 1, &rows, columns))
        return false;
    rows.columns = columns;
    rows.column_count = count;
    piece->rows = rows;
    piece->proposals = columns[count];
    if (!exprs[count]) return true;

    const Timestamp *proposed = column_i64(&piece->proposals);
    Timestamp greatest = piece->watermark;
    for (size_t i = 0; i < rows.len; i++)
        if (column_valid(&piece->proposals, i)) greatest = MAX(greatest, proposed[i]);
    piece->watermark = greatest;
    return true;
}

static bool compute_piece(void *context, Lane *lane) {
    Intake *intake = context;
    Piece *piece = &intake->pieces[lane->index];
    lane->eval.arena = &intake->arenas[lane->worker]; /* the results outlast this round */
    for (const BadRecord *bad = piece->decoded.bad; bad < piece->decoded.bad + piece->decoded.bad_count; bad++) {
        Provenance place = place_in(piece, bad->place);
        describe(bad, &lane->error);
        reports_divert(intake->reports, lane, &place, NULL, NULL, 0);
    }
    return piece_compute(piece, lane);
}

static void carry_watermarks(Intake *intake) {
    for (Piece *piece = intake->pieces, *end = piece + intake->piece_count; piece < end; piece++) {
        Partition *partition = &piece->reader->partitions[piece->partition];
        Timestamp before = partition->watermark;
        partition->watermark = MAX(before, piece->watermark);
        if (partition->watermark > before) partition->moved_at = intake->runtime->now;
        for (size_t i = 0; i < piece->reader->scan_count; i++)
            piece->reader->scans[i]->reached = MAX(piece->reader->scans[i]->reached, partition->watermark);
        piece->watermark = before;
        bool is_first = piece->reader->lead == TIME_BEGINNING;
        piece->reader->lead = MAX(piece->reader->lead, partition->watermark);
        if (reader_is_live(piece->reader)) {
            Timestamp heard = piece->chunk.arrival ? piece->chunk.arrival : intake->runtime->now;
            partition->heard = piece->chunk.data.len ? heard : piece->reader->heard;
            piece->reader->heard = is_first ? partition->heard : MAX(piece->reader->heard, partition->heard);
            partition->turn = intake->steps;
            partition->idle = false;
        }
        bool more = piece + 1 < end && piece[1].reader == piece->reader && piece[1].partition == piece->partition;
        partition->ended = piece->chunk.last;
        if (!more && !partition->ended && !intake->replaying) reader_put_back(piece->reader, piece->partition);
    }
}

static const Timestamp *row_watermarks(const Intake *intake, const Piece *piece, Arena *arena) {
    if (piece->decoded.rows.watermarks && !intake->holds_time) return piece->rows.watermarks;
    bool unjudged = intake->holds_time || piece->reader->plan->table->view;
    const Timestamp *proposed = unjudged ? NULL : piece->proposals.data;
    Timestamp *watermarks = ARENA_RAW(arena, Timestamp, piece->rows.len);
    Timestamp watermark = unjudged ? TIME_BEGINNING : piece->watermark;
    for (size_t i = 0, count = piece->rows.len; i < count; i++) {
        watermarks[i] = watermark;
        if (proposed && column_valid(&piece->proposals, i)) watermark = MAX(watermark, proposed[i]);
    }
    return watermarks;
}

static bool push_piece(void *context, Lane *lane) {
    Intake *intake = context;
    Piece *piece = &intake->pieces[lane->index];
    Arena *arena = lane->eval.arena;
    piece->rows.watermarks = row_watermarks(intake, piece, arena);

    for (size_t start = 0, len; start < piece->rows.len; start += len) {
        len = piece->rows.len - start < 2 * BATCH_ROWS ? piece->rows.len - start : BATCH_ROWS;
        for (size_t i = 0; i < piece->reader->scan_count; i++) {
            ArenaMark mark = arena_mark(arena);
            Batch rows = batch_slice(arena, &piece->rows, start, len);
            if (!op_emit(piece->reader->scans[i], lane, &rows)) return false;
            arena_rewind(arena, mark);
        }
    }
    return true;
}

/* A backlog is read a cache-sized load at a time, but its updates are merged over several. */
bool intake_backlog_goes_on(Intake *intake) {
    if (intake->piece_count < 2 || intake->step_rows || intake->failure.code) return false;
    const Piece *last = &intake->pieces[intake->piece_count - 1];
    return last->reader->plan->table->bounded && !last->chunk.last && ++intake->loads % LOADS_PER_STEP != 0;
}

bool intake_is_mid_commit(const Intake *intake) {
    for (size_t i = 0; i < intake->reader_count; i++)
        if (intake->readers[i].source->mid_commit) return true;
    return false;
}

static bool share_pieces(Intake *intake, LaneTask task, Error *err) {
    size_t bytes = 0;
    for (size_t i = 0; i < intake->piece_count; i++) bytes += intake->pieces[i].chunk.data.len;
    return runtime_round(intake->runtime, intake->piece_count, bytes > FEW_BYTES, task, intake, err);
}

bool intake_decode(Intake *intake, Error *err) {
    intake->runtime->alarm = TIME_NEVER;
    intake->steps++;
    if (!share_pieces(intake, decode_piece, err)) return false;
    number_rows(intake);
    if (!share_pieces(intake, compute_piece, err)) return false;
    carry_watermarks(intake);
    return true;
}

bool intake_push(Intake *intake, Error *err) {
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        for (size_t i = 0; i < reader->scan_count; i++) {
            reader->scans[i]->promised = reader->promised;
            reader->scans[i]->on_clock = reader->on_clock;
        }
    return share_pieces(intake, push_piece, err);
}

void intake_release(Intake *intake) {
    for (size_t i = 0; i < intake->reader_count; i++)
        intake->readers[i].source->type->release(intake->readers[i].source);
    for (size_t i = 0; i < pool_size(intake->runtime->pool); i++) arena_reset(&intake->arenas[i]);
    intake->piece_count = 0;
}

void intake_take_stock(const Intake *intake, JobStats *stats) {
    bool known = true;
    stats->read = intake->rows_read;
    stats->bytes_read = stats->bytes_total = 0;
    stats->watermark = TIME_END;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++) {
        stats->bytes_read += reader->source->bytes_read;
        stats->bytes_total += reader->source->bytes_total;
        stats->watermark = MIN(stats->watermark, reader->promised);
        known &= reader->source->bytes_total || reader->promised == TIME_END;
    }
    if (!known) stats->bytes_total = 0;
}

void intake_find_empty_columns(const Intake *intake, JobStats *stats) {
    for (size_t table = 0; table < intake->reader_count; table++) {
        const Reader *reader = &intake->readers[table];
        const Type *stored = reader->plan->table->stored;
        TableStats *own = &stats->tables[table];
        bool any_rows = false;
        for (size_t i = 0; i < reader->partition_count; i++) any_rows |= reader->partitions[i].rows > 0;
        for (size_t i = 0; any_rows && !reader->plan->table->inferred && i < stored->field_count; i++)
            if (!reader->has_value[i] && !own->empty_count++) own->empty_column = stored->fields[i].name;
    }
}

void intake_rest(Intake *intake) {
    for (size_t i = 0; i < pool_size(intake->runtime->pool); i++) arena_free(&intake->arenas[i]);
    free(intake->pieces);
    intake->pieces = NULL;
}

void intake_free(Intake *intake) {
    for (size_t i = 0; i < intake->reader_count; i++) reader_close(&intake->readers[i]);
    intake_rest(intake);
    buf_free(&intake->watched);
    buf_free(&intake->record);
}
