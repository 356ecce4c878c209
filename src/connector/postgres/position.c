/* position.c: the row is made by the first delivery, so a job that writes nothing leaves nothing. */
#include "connector/postgres/position.h"

#define COLUMNS "sink text PRIMARY KEY, target text NOT NULL, run bigint NOT NULL, position bigint NOT NULL"

static const char *number(Arena *arena, int64_t value) { return arena_printf(arena, "%lld", (long long)value).data; }

static int64_t number_in(const PGresult *result, int column) {
    return strtoll(pq.getvalue(result, 0, column), NULL, 10);
}

/* IF NOT EXISTS needs the right to create even if the table exists, and fails if another session is making it. */
static bool make_table(const Position *position, Dialog *dialog, Arena *arena, Error *err) {
    size_t found = DIALOG_QUEUE(dialog, "SELECT WHERE to_regclass($1) IS NOT NULL", position->table);
    if (!dialog_run(dialog, err)) return false;
    if (pq.ntuples(dialog->results[found])) return table_is_logged(dialog, position->table, err);
    dialog_queue(dialog, "SELECT pg_advisory_xact_lock(x'77656972'::int, 1)");
    dialog_queue(dialog, arena_printf(arena, "CREATE TABLE IF NOT EXISTS %s (" COLUMNS ")", position->table).data);
    if (dialog_run(dialog, err)) return true;
    if (dialog_failed_with(dialog, "23505|42P07|42710")) err->code = ERR_IO;
    return false;
}

/* Rights that only a later statement needs are tried too, so that their lack shows at once. */
static bool lock_row(const Position *position, Dialog *dialog, Arena *arena, const PGresult **row, Error *err) {
    const char *table = position->table;
    dialog_queue(dialog, arena_printf(arena, "EXPLAIN INSERT INTO %s DEFAULT VALUES", table).data);
    Str sql = arena_printf(arena,
                           "UPDATE %s SET run = CASE $2::bigint WHEN 0 THEN run + 1 ELSE greatest(run, $2) END"
                           " WHERE sink = $1 RETURNING run, position",
                           table);
    size_t index = DIALOG_QUEUE(dialog, sql.data, position->sink, number(arena, position->run));
    if (!dialog_run(dialog, err)) return false;
    *row = dialog->results[index];
    return true;
}

static bool explain_refusal(const Position *position, Error *err) {
    if (err->code == ERR_IO || err->code == ERR_CANCELLED) return false;
    error_prefix(err, "cannot keep its position in %s: ", excerpt(str_of(position->table)).text);
    if (err->code != ERR_DENIED) return false;
    return error_hint(err, "Grant CREATE on the schema; or make the table with (" COLUMNS
                           "), and grant SELECT, INSERT, UPDATE and DELETE on it.");
}

bool position_claim(Position *position, Dialog *dialog, Arena *arena, const Target *target, int64_t *at, Error *err) {
    position->table = arena_printf(arena, "%s.weir_positions", target->schema).data;
    const PGresult *row;
    if (!make_table(position, dialog, arena, err) || !lock_row(position, dialog, arena, &row, err))
        return explain_refusal(position, err);
    if (!pq.ntuples(row)) {
        if (!position->has_row && !dialog->trip->stored) return true;
        error_set(err, ERR_CHANGED, "its row in %s is gone, so what the target holds is not known",
                  excerpt(str_of(position->table)).text);
        return error_hint(err,
                          "Restore the target, or begin again with a new job. To go on regardless, add a row for the "
                          "sink '%s' with run 1 and position %lld.",
                          position->sink, (long long)dialog->trip->stored);
    }
    if (position->run && number_in(row, 0) != position->run) {
        error_set(err, ERR_BUSY, "a later run of this job has taken over the writing");
        return error_hint(err, "Run only one copy of a state or data folder.");
    }
    position->run = number_in(row, 0);
    position->has_row = true;
    *at = number_in(row, 1);
    return true;
}

size_t position_queue_move(const Position *position, Dialog *dialog, Arena *scratch, const Target *target, int64_t from,
                           int64_t to) {
    const char *end = number(scratch, to), *table = position->table;
    if (position->has_row) {
        Str sql = arena_printf(
            scratch, "UPDATE %s SET position = $2 WHERE sink = $1 AND run = $3 AND position = $4 RETURNING 1", table);
        return DIALOG_QUEUE(dialog, sql.data, position->sink, end, number(scratch, position->run),
                            number(scratch, from));
    }
    Str sql = arena_printf(
        scratch,
        "INSERT INTO %s (sink, target, run, position) VALUES ($1, $2, 1, $3) ON CONFLICT DO NOTHING RETURNING 1",
        table);
    return DIALOG_QUEUE(dialog, sql.data, position->sink, target->name, end);
}

void position_note_commit(Position *position) {
    if (!position->has_row) position->run = 1;
    position->has_row = true;
}

void position_queue_forget(const Position *position, Dialog *dialog, Arena *scratch) {
    Str sql = arena_printf(scratch, "DELETE FROM %s WHERE sink = $1 AND run = $2", position->table);
    DIALOG_QUEUE(dialog, sql.data, position->sink, number(scratch, position->run));
}
