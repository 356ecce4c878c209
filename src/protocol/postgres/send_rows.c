/* send_rows.c: a result's columns, and then its rows, as fast as they come and the client takes them. */
#include "protocol/postgres/connection.h"

enum { MOST_ROW_MIB = 1024 }; /* PostgreSQL's limit, and far from what a length can count */

void pg_put_description(PgConnection *c, const Type *row, PgFormats formats) {
    Buf *out = c->out;
    if (!row) {
        pg_put_empty(out, 'n');
        return;
    }
    size_t at = pg_begin(out, 'T');
    pg_put16(out, (uint16_t)row->field_count);
    for (size_t i = 0; i < row->field_count; i++) {
        PgShape shape = pg_shape_of(row->fields[i].type);
        pg_put_string(out, row->fields[i].name);
        pg_put32(out, 0); /* no table, */
        pg_put16(out, 0); /* and so no column of one */
        pg_put32(out, shape.oid);
        pg_put16(out, (uint16_t)shape.size);
        pg_put32(out, (uint32_t)shape.typmod);
        pg_put16(out, pg_is_binary(formats, i));
    }
    pg_end(out, at);
}

static void put_row(const PgConnection *c, const Batch *rows, size_t row, PgFormats formats) {
    Buf *out = c->out;
    size_t at = pg_begin(out, 'D');
    pg_put16(out, (uint16_t)rows->column_count);
    for (size_t i = 0; i < rows->column_count; i++)
        pg_write_field(&rows->columns[i], row, pg_is_binary(formats, i), &c->behaviour->style, out);
    pg_end(out, at);
}

/* Sends some of the rows at hand, and at least one. */
static bool put_rows(PgConnection *c) {
    PgExecution *execution = &c->execution;
    size_t first = execution->next_row, enough = c->out->len + PEER_FULL_BYTES / 4;
    if (execution->portal->statement->command.kind == PG_MOVE) execution->next_row = execution->rows.len;
    while (execution->next_row < execution->rows.len && c->out->len < enough) {
        size_t start = c->out->len, row = execution->next_row++;
        if (execution->copy_out)
            pg_copy_out_row(execution->copy_out, &execution->rows, row, c->out);
        else
            put_row(c, &execution->rows, row, execution->portal->formats);
        if (UNLIKELY(c->out->len - start > (size_t)MOST_ROW_MIB << 20)) {
            c->out->len = start;
            return pg_fail(&c->failure, "54000", "a row is longer than the limit of %d MiB", MOST_ROW_MIB);
        }
    }
    execution->sent += execution->next_row - first;
    return true;
}

static RunState next_rows(PgConnection *c, PgPortal *source, size_t most, Batch *rows) {
    if (source->run) return run_next(source->run, most, rows, &c->failure.error);
    if (!source->listed.len) return RUN_DONE;
    size_t len = MIN(most, source->listed.len);
    *rows = batch_slice(&source->arena, &source->listed, 0, len);
    source->listed = batch_slice(&source->arena, &source->listed, len, source->listed.len - len);
    return RUN_ROWS;
}

PgProgress pg_send_rows(PgConnection *c) {
    PgExecution *execution = &c->execution;
    PgPortal *source = execution->source;
    for (;;) {
        while (execution->next_row < execution->rows.len) {
            if (pg_must_pause(c)) return PG_WAITING;
            if (!put_rows(c)) return PG_FAILED;
        }
        execution->suspended = execution->sent == execution->limit;
        if (execution->suspended) return PG_DONE;
        Batch rows;
        switch (next_rows(c, source, MIN(execution->limit - execution->sent, BATCH_ROWS), &rows)) {
        case RUN_ROWS:
            execution->rows = rows;
            execution->next_row = 0;
            break;
        case RUN_WAITING:
            /* Whoever asks for a part of an endless result is not kept waiting for the rest of it. */
            execution->suspended = execution->sent && source->statement->prepared->endless &&
                                   (execution->limit != PG_ALL_ROWS || source != execution->portal);
            return execution->suspended ? PG_DONE : PG_WAITING;
        case RUN_DONE: return PG_DONE;
        case RUN_FAILED: return PG_FAILED;
        }
    }
}
