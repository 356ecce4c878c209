/* simple.c: the simple flow. The statements of a Query run in turn, in one transaction unless they say otherwise. */
#include "base/utf8.h"
#include "protocol/postgres/connection.h"

static PgPortal *open_portal(PgConnection *c, PgStatement *statement) {
    if (statement->parameter_count) {
        pg_fail(&c->failure, "42P02", "there is no value for parameter $1");
        return NULL;
    }
    PgPortal *portal = pg_portal_new(c, STR(""), statement);
    if (!portal || statement->command.kind != PG_FETCH) return portal;
    const PgPortal *cursor = pg_registry_find(&c->portals, statement->command.name);
    if (cursor && cursor->is_cursor) portal->formats = cursor->formats;
    return portal;
}

static bool start_piece(PgConnection *c, Str sql) {
    PgStatement *statement = pg_statement_new(c, STR(""), sql, NULL, 0);
    PgPortal *portal = statement ? open_portal(c, statement) : NULL;
    pg_statement_release(c, statement);
    if (!portal) return false;
    const Type *row = pg_portal_row(c, portal);
    if (row) pg_put_description(c, row, portal->formats);
    pg_execution_start(c, portal, PG_ALL_ROWS);
    return true;
}

static PgProgress run_piece(PgConnection *c, PgQuery *query) {
    if (query->stage == PIECE_NEW) {
        if (query->next && pg_must_pause(c)) return PG_WAITING;
        if (!start_piece(c, query->pieces.items[query->next])) return PG_FAILED;
        query->stage = PIECE_RUNNING;
    }
    PgProgress progress = query->stage == PIECE_RUNNING ? pg_execute(c) : PG_DONE;
    if (progress != PG_DONE) return progress;
    query->stage = PIECE_RAN;
    if (query->next + 1 == query->pieces.count && c->status == 'I' && (progress = pg_commit(c)) != PG_DONE)
        return progress;
    pg_put_outcome(c);
    query->stage = PIECE_NEW;
    return PG_DONE;
}

static PgProgress finish(PgConnection *c) {
    pg_portal_close(c, pg_registry_find(&c->portals, STR("")));
    pg_arena_recycle(&c->query.arena);
    c->query.pieces.count = 0;
    pg_put_ready(c);
    return PG_DONE;
}

static PgProgress run_query(PgConnection *c) {
    PgQuery *query = &c->query;
    for (; query->next < query->pieces.count; query->next++) {
        PgProgress progress = run_piece(c, query);
        if (progress == PG_WAITING) return progress;
        if (progress == PG_DONE) continue;
        size_t before = (size_t)(query->pieces.items[query->next].data - query->text.data);
        if (c->failure.character) c->failure.character += utf8_length(str_slice(query->text, 0, before));
        pg_abort(c);
        break;
    }
    return finish(c);
}

void pg_on_query(PgConnection *c, ByteReader in) {
    Str text = pg_get_string(&in);
    if (!pg_check_message(c, &in)) return;
    pg_statement_close(c, STR(""));
    if (!pg_check_text(text, &c->failure)) {
        pg_abort(c);
        finish(c);
        return;
    }
    PgQuery *query = &c->query;
    *query = (PgQuery){.arena = query->arena};
    query->text = arena_str(&query->arena, text);
    query->pieces = pg_split(&query->arena, query->text);
    c->task = run_query;
}
