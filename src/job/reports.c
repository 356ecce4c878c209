/* reports.c: lanes note late and rejected rows apart; after each round their notes are joined in lane order. */
#include "job/reports.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/utf8.h"
#include "column/value_json.h"
#include "job/following.h"
#include "job/list_sink.h"
#include "job/memory.h"

enum { LISTED_BYTES = 1 << 20 }; /* of a topic's record, which has the rest */

bool error_locate(Error *err, const Provenance *place) {
    if (place->stamp)
        return error_prefix(err, "%s, partition %zu, offset %" PRId64 ": ", place->file, place->partition,
                            place->stamp->offset);
    return place->file ? error_prefix(err, "%s, line %" PRIu64 ": ", place->file, place->line) : false;
}

/* Bytes that are not UTF-8 go in base 64, under a name that says so. */
static void write_text(const char *name, Str text, Buf *out) {
    bool valid = utf8_valid(text);
    buf_printf(out, "\"%s%s\":", name, valid ? "" : "_base64");
    write_json_value(&(Column){valid ? &type_string : &type_bytes, 1, .data = &text}, 0, &(JsonStyle){0}, out);
}

static void write_offset(size_t partition, int64_t offset, Buf *out) {
    buf_printf(out, "\"source_partition\":%zu,\"source_offset\":%" PRId64 ",", partition, offset);
}

static void write_place(const RowList *list, const Provenance *place, Buf *out) {
    buf_putc(out, '{');
    if (list->sink) {
        write_text("job", list->job, out);
        buf_putc(out, ',');
    }
    if (place->reader) {
        write_text(list->sink ? "source" : "table", place->reader->plan->table->name, out);
        buf_putc(out, ',');
    }
    if (place->stamp) {
        write_offset(place->partition, place->stamp->offset, out);
    } else if (place->file) {
        write_text("file", str_of(place->file), out);
        buf_printf(out, ",\"line\":%" PRIu64 ",", place->line);
    }
}

/* What a server's lists have beyond their columns: the operator's id in weir.operators, and the input that brought the
 * row. Neither is there for a row that never left its scan. A row that was held since an earlier step has no stamp. */
static void write_route(const Reports *reports, const Lane *lane, const Provenance *place, const Op *op,
                        const Batch *rows, size_t row, Buf *out) {
    if (!reports->config->late->sink || !op || !op->input_count || !place->reader) return;
    const PlanTable *table = place->reader->plan->table;
    RowOrder order = batch_order(rows, row);
    if (!place->stamp && table->home && !table->view) write_offset((uint32_t)order.origin, order.offset, out);
    buf_printf(out, "\"operator\":%" PRIu64 ",\"input\":%zu,", (op->origin >> 32) - reports->intake->reader_count + 1,
               op->input_count > 1 ? lane->input : 0);
}

static void write_values(const Reports *reports, const Lane *lane, const Op *op, const Batch *rows, size_t row,
                         Buf *out) {
    const Type *names = op->input_count ? op->inputs[op->input_count > 1 ? lane->input : 0]->node->row : NULL;
    if (names && names->field_count != rows->column_count) names = NULL;
    size_t written = 0;
    buf_putc(out, '{');
    for (size_t i = 0; names && i < rows->column_count; i++) {
        if (names->fields[i].type->kind == TYPE_UNUSED || rows->columns[i].type->kind == TYPE_UNUSED) continue;
        if (written++) buf_putc(out, ',');
        write_json_string(names->fields[i].name, out);
        buf_putc(out, ':');
        write_json_value(&rows->columns[i], row, &(JsonStyle){reports->zone, 'T'}, out);
    }
    buf_putc(out, '}');
}

static void write_record(const Reports *reports, const Lane *lane, const Provenance *place, const Op *op,
                         const Batch *rows, size_t row, Buf *out) {
    if (place->stamp && !place->record.data) {
        buf_puts(out, "\"record\":null");
    } else if (place->stamp) {
        write_text("record", str_slice(place->record, 0, MIN(place->record.len, LISTED_BYTES)), out);
    } else if (place->file) {
        write_text("record", place->record, out);
    } else if (reports->config->late->sink) {
        Buf values = {.arena = lane->eval.arena};
        write_values(reports, lane, op, rows, row, &values);
        write_text("record", buf_str(&values), out);
    } else {
        buf_puts(out, "\"row\":");
        write_values(reports, lane, op, rows, row, out);
    }
    buf_puts(out, "}\n");
}

static void write_brief(const Reports *reports, const Lane *lane, const Provenance *place, const Op *op,
                        const Batch *rows, size_t row, Buf *out) {
    if (place->reader) buf_printf(out, "%.*s: ", STR_ARG(place->reader->plan->table->name));
    if (place->file)
        buf_put(out, place->record);
    else
        write_values(reports, lane, op, rows, row, out);
}

static LaneReports *notes_of(Reports *reports, const Lane *lane) {
    LaneReports **notes = &reports->lanes[lane->index];
    if (!*notes) *notes = mem_zalloc(sizeof **notes + reports->stats->table_count * sizeof(TableStats));
    return *notes;
}

static void report_late(void *context, Lane *lane, const Op *op, const Batch *rows, size_t row, int64_t delay,
                        bool used) {
    Reports *reports = context;
    LaneReports *notes = notes_of(reports, lane);
    RowOrder order = batch_order(rows, row);
    size_t table = MIN(order.origin >> 32, reports->intake->reader_count);
    TableStats *late = &notes->late[table];
    late->rows += !used;
    late->used += used;
    late->missed_by = MAX(late->missed_by, delay);
    notes->any = true;
    if (!reports->late) return;

    Provenance place = intake_locate(reports->intake, order);
    if (place.reader && place.reader->policy.late_rows == LATE_ROWS_DROP) return;
    Buf *out = &notes->late_lines;
    if (reports->config->late->brief) {
        write_brief(reports, lane, &place, op, rows, row, out);
        buf_puts(out, used ? " (for some of its windows)\n" : "\n");
        return;
    }
    write_place(reports->config->late, &place, out);
    write_route(reports, lane, &place, op, rows, row, out);
    buf_printf(out, "\"missed_by_ms\":%" PRId64 ",\"used\":%s,", -floor_div(-delay, MICROS_PER_MILLI),
               used ? "true" : "false");
    write_record(reports, lane, &place, op, rows, row, out);
}

void reports_divert(Reports *reports, Lane *lane, const Provenance *place, const Op *op, const Batch *rows,
                    size_t row) {
    LaneReports *notes = notes_of(reports, lane);
    notes->any = true;
    if (!notes->rejected++) {
        notes->first_rejection = lane->error;
        error_locate(&notes->first_rejection, place);
    }
    if (!reports->rejected) return;
    Buf *out = &notes->rejected_lines;
    if (reports->config->rejected->brief) {
        write_brief(reports, lane, place, op, rows, row, out);
        buf_printf(out, " (%s)\n", lane->error.message);
        return;
    }
    write_place(reports->config->rejected, place, out);
    write_route(reports, lane, place, op, rows, row, out);
    write_text("error", str_of(lane->error.message), out);
    buf_putc(out, ',');
    write_record(reports, lane, place, op, rows, row, out);
}

/* It is no part of a step, so it is counted apart from the rows that a replay counts again. */
bool reports_list_undelivered(Reports *reports, Str table, Str row, Str why, Error *err) {
    JobStats *stats = reports->stats;
    stats->undelivered++;
    if (!stats->first_undelivered.code)
        error_set(&stats->first_undelivered, ERR_DATA, "table \"%s\": %.*s", excerpt(table).text, STR_ARG(why));
    if (!reports->rejected) return true;
    const RowList *list = reports->config->rejected;
    Buf line = {0};
    write_place(list, &(Provenance){0}, &line);
    write_text(list->sink ? "source" : "table", table, &line);
    buf_putc(&line, ',');
    write_text("error", str_slice(why, 0, utf8_valid_prefix(why)), &line);
    buf_putc(&line, ',');
    write_text("record", str_slice(row, 0, MIN(row.len, LISTED_BYTES)), &line);
    buf_puts(&line, "}\n");
    bool ok = outlet_write_between_steps(reports->rejected, buf_str(&line), err);
    buf_free(&line);
    return ok;
}

/* A row that an operator made may stem from any table, so it is diverted only if they all say so. */
static bool diverts(const Intake *intake, const Reader *reader) {
    if (reader) return reader->policy.on_error == ON_ERROR_DIVERT;
    for (size_t i = 0; i < intake->reader_count; i++)
        if (intake->readers[i].policy.on_error != ON_ERROR_DIVERT) return false;
    return intake->reader_count > 0;
}

static bool report_rejected(void *context, Lane *lane, const Op *op, const Batch *rows, size_t row) {
    Reports *reports = context;
    Provenance place = intake_locate(reports->intake, batch_order(rows, row));
    if ((reports->config->strict && op->input_count && !lane->lacks_time) || !diverts(reports->intake, place.reader))
        return error_locate(&lane->error, &place);
    reports_divert(reports, lane, &place, op, rows, row);
    return true;
}

static bool write_lines(Outlet *list, Buf *lines, Error *err) {
    Str text = buf_str(lines);
    lines->len = 0;
    return !text.len || outlet_write(list, text, err);
}

static bool join_notes(Reports *reports, size_t lane_count, Error *err) {
    JobStats *stats = reports->stats;
    for (size_t lane = 0; lane < lane_count; lane++) {
        LaneReports *notes = reports->lanes[lane];
        if (!notes || !notes->any) continue;
        for (size_t i = 0; i < stats->table_count; i++) {
            stats->late += notes->late[i].rows;
            stats->tables[i].rows += notes->late[i].rows;
            stats->tables[i].used += notes->late[i].used;
            stats->tables[i].missed_by = MAX(stats->tables[i].missed_by, notes->late[i].missed_by);
            notes->late[i] = (TableStats){0};
        }
        if (notes->rejected && !stats->rejected) stats->first_rejection = notes->first_rejection;
        stats->rejected += notes->rejected;
        notes->rejected = 0;
        notes->any = false;
        if (!write_lines(reports->late, &notes->late_lines, err) ||
            !write_lines(reports->rejected, &notes->rejected_lines, err))
            return false;
    }
    return true;
}

static bool round_over(void *context, size_t lane_count, Error *err) {
    Reports *reports = context;
    const JobConfig *config = reports->config;
    if (config->control && config->control->cancelled) return error_set(err, ERR_CANCELLED, "the job was cancelled");
    return join_notes(reports, lane_count, err) &&
           memory_check(reports->holders, reports->holder_count, config->memory,
                        config->memory_name ? config->memory_name : "--memory", err);
}

static void rest(void *reports) { reports_free(reports); }

RowReports reports_interface(Reports *reports) {
    return (RowReports){reports, report_late, report_rejected, round_over, rest};
}

void reports_watch_state(Reports *reports, const Op *op) {
    if (reports->config->memory && op->type->state_bytes)
        ARENA_PUSH(op->runtime->arena, reports->holders, reports->holder_count, op);
}

static bool is_file(const struct stat *file, const struct stat *other) {
    return S_ISREG(file->st_mode) && file->st_dev == other->st_dev && file->st_ino == other->st_ino;
}

static bool is_read(const Intake *intake, const char *path) {
    struct stat list, input;
    if (following_covers(intake, path)) return true;
    if (stat(path, &list) != 0) return false;
    if (fstat(fileno(stdin), &input) == 0 && is_file(&list, &input)) return true;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        for (size_t i = 0; i < reader->source->partition_count; i++)
            if (stat(reader->source->type->partition_name(reader->source, i), &input) == 0 && is_file(&list, &input))
                return true;
    return false;
}

static bool open_list(Reports *reports, Arena *arena, Outlets *outlets, size_t stream, Error *err) {
    const JobConfig *config = reports->config;
    RowList *list = stream == STREAM_LATE ? config->late : config->rejected;
    if (!list->path && !list->sink) return true;
    if (!list->sink && !list->file && is_read(reports->intake, list->path))
        return error_set(err, ERR_USAGE, "%s is an input of this job, so rows cannot be listed in it", list->path);
    Sink *sink = list->sink ? list->sink : list_sink_open(arena, list, config->store, err);
    if (!sink) return false;
    *(stream == STREAM_LATE ? &reports->late : &reports->rejected) =
        outlets_add(outlets, arena, config, stream, sink, AT_LEAST_ONCE);
    return true;
}

static bool spares_state(const Reports *reports, Arena *arena, Error *err) {
    const JobStore *store = reports->config->store;
    if (!store || reports->config->hosted ||
        !is_read(reports->intake, arena_printf(arena, "%s/lock", store->folder).data))
        return true;
    error_set(err, ERR_USAGE, "the state folder %s lies among the files that this job reads", store->folder);
    return error_hint(err, "Move it elsewhere, or begin its name with a dot.");
}

bool reports_open(Reports *reports, Arena *arena, Outlets *outlets, Error *err) {
    if (!spares_state(reports, arena, err)) return false;
    const Intake *intake = reports->intake;
    JobStats *stats = reports->stats;
    stats->table_count = intake->reader_count + 1;
    stats->tables = ARENA_ARRAY(arena, TableStats, stats->table_count);
    for (size_t i = 0; i < intake->reader_count; i++)
        stats->tables[i] = (TableStats){intake->readers[i].plan->table->name,
                                        .declared_delay = reader_declared_delay(&intake->readers[i])};
    stats->tables[intake->reader_count].declared_delay = -1;
    return open_list(reports, arena, outlets, STREAM_LATE, err) &&
           open_list(reports, arena, outlets, STREAM_REJECTED, err);
}

void reports_free(Reports *reports) {
    for (size_t i = 0; i < LANE_COUNT; i++) {
        if (!reports->lanes[i]) continue;
        buf_free(&reports->lanes[i]->late_lines);
        buf_free(&reports->lanes[i]->rejected_lines);
        free(reports->lanes[i]);
        reports->lanes[i] = NULL;
    }
}
