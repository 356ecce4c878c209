/* arrival.c: metadata columns and 'max-future'. A topic knows when each of its records arrived. Any other
 * row arrives at the clock reading of the step that reads it. */
#include "job/arrival.h"

#include "base/list.h"
#include "column/time_text.h"
#include "connector/partitioning.h"
#include "job/stamps.h"

void arrival_add_folders(Piece *piece, Arena *arena) {
    const Source *source = piece->reader->source;
    if (!source->partitioning) return;
    const char *path = source->type->partition_name(source, piece->partition);
    partitioning_put_back(source->partitioning, arena, path, &piece->decoded);
}

static const RecordStamp *stamp_of(const Piece *piece, int64_t offset) {
    size_t line;
    BISECT(line, piece->chunk.stamp_count, piece->chunk.stamps[line].offset >= offset);
    return &piece->chunk.stamps[line];
}

static Column metadata_column(const Piece *piece, Lane *lane, MetadataKind kind, const Type *type, const Batch *rows) {
    if (type->kind == TYPE_UNUSED) return (Column){.type = type, .len = rows->len};
    if (kind == METADATA_OFFSET) return (Column){type, rows->len, .data = (void *)rows->offsets};
    Arena *arena = lane->eval.arena;
    if (piece->chunk.stamps && stamps_give(kind))
        return stamps_column(arena, stamps_of(arena, &piece->chunk, rows->offsets, rows->len), rows->len, kind, type);
    if (kind == METADATA_LEADER_EPOCH) return column_new(arena, type, rows->len);
    const Source *source = piece->reader->source;
    const char *path = source->type->partition_name(source, piece->partition), *slash = strrchr(path, '/');
    Str text = str_of(kind == METADATA_FILE_NAME && slash ? slash + 1 : path);
    int64_t number = kind == METADATA_PARTITION ? (int64_t)piece->partition : time_truncate(lane->eval.now, 3);
    Column one = {type, 1, .data = type->kind == TYPE_STRING ? (void *)&text : &number};
    return column_repeat(arena, &one, 0, rows->len);
}

static bool reject_unfit(const Piece *piece, Lane *lane, MetadataKind kind, const Type *type, Batch *rows) {
    if (type->kind == TYPE_UNUSED || (kind != METADATA_KEY && kind != METADATA_HEADERS)) return true;
    const RecordStamp **stamps = stamps_of(lane->eval.arena, &piece->chunk, rows->offsets, rows->len);
    uint32_t *kept = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
    size_t count = 0;
    for (size_t row = 0; row < rows->len; row++) {
        if (stamp_fits(stamps[row], kind, type, &lane->error))
            kept[count++] = (uint32_t)row;
        else if (!op_reject(piece->reader->scans[0], lane, rows, row))
            return false;
    }
    if (count < rows->len) *rows = batch_gather(lane->eval.arena, rows, kept, count);
    return true;
}

bool arrival_add_metadata(const Piece *piece, Lane *lane, Batch *rows) {
    const PlanSource *plan = piece->reader->plan;
    if (!plan->metadata_count) return true;
    size_t width = plan->read->field_count, stored = width - plan->metadata_count;
    for (size_t i = stored; i < width; i++)
        if (!reject_unfit(piece, lane, plan->metadata[i - stored], plan->read->fields[i].type, rows)) return false;
    Column *columns = memcpy(ARENA_RAW(lane->eval.arena, Column, width), rows->columns, stored * sizeof(Column));
    for (size_t i = stored; i < width; i++)
        columns[i] = metadata_column(piece, lane, plan->metadata[i - stored], plan->read->fields[i].type, rows);
    rows->columns = columns;
    rows->column_count = width;
    return true;
}

/* A lane pushes the rows of the piece that has its number. */
const Timestamp *arrival_of_rows(const void *intake, const Lane *lane, const Batch *rows) {
    const Piece *piece = &((const Intake *)intake)->pieces[lane->index];
    if (!piece->chunk.stamps || piece->reader->partition_count == 1) return NULL;
    const RecordStamp **stamps = stamps_of(lane->eval.arena, &piece->chunk, rows->offsets, rows->len);
    Timestamp *arrivals = ARENA_RAW(lane->eval.arena, Timestamp, rows->len);
    for (size_t row = 0; row < rows->len; row++) arrivals[row] = stamps[row]->arrival;
    return arrivals;
}

static void describe_future(const Reader *reader, Lane *lane, Timestamp time, Timestamp arrival) {
    Buf dated = {.arena = lane->eval.arena}, arrived = {.arena = lane->eval.arena};
    bool instant = reader->plan->event_time->type->kind == TYPE_TIMESTAMP_LTZ;
    write_timestamp(instant ? zone_to_local(reader->zone, time) : time, ' ', 3, &dated);
    write_timestamp(zone_to_local(reader->zone, arrival), ' ', 3, &arrived);
    error_set(&lane->error, ERR_DATA, "the event time %s is too far in the future for a row that arrived at %s",
              buf_cstr(&dated), buf_cstr(&arrived));
    error_hint(&lane->error, "Check the sender's clock, give the table a longer 'max-future', or set 'on-error' = "
                             "'divert'.");
}

bool arrival_check_times(const Piece *piece, Lane *lane, Batch *rows) {
    const Reader *reader = piece->reader;
    if (reader->policy.max_future < 0) return true;
    Column times;
    if (!op_evaluate(reader->scans[0], lane, &reader->plan->event_time, 1, rows, &times)) return false;
    /* The usual limit for a time without a zone allows for any zone. One that was asked for goes by the job's. */
    bool local = times.type->kind == TYPE_TIMESTAMP && settings_find(&reader->plan->table->settings, "max-future");
    int64_t allowed = reader->policy.max_future;
    if (local) allowed += zone_to_local(reader->zone, lane->eval.now) - lane->eval.now;
    Timestamp earliest = piece->chunk.stamps ? piece->chunk.stamps[0].arrival : lane->eval.now;
    uint32_t *kept = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
    size_t count = 0;
    for (size_t row = 0; row < rows->len; row++) {
        Timestamp time = column_i64(&times)[row], arrival = earliest;
        if (time > arrival + allowed && piece->chunk.stamps) arrival = stamp_of(piece, rows->offsets[row])->arrival;
        if (time <= arrival + allowed || column_is_null(&times, row)) {
            kept[count++] = (uint32_t)row;
            continue;
        }
        describe_future(reader, lane, time, arrival);
        if (!op_reject(reader->scans[0], lane, rows, row)) return false;
    }
    if (count < rows->len) *rows = batch_gather(lane->eval.arena, rows, kept, count);
    return true;
}
