/* read.c: COPY FROM, from the bytes as they come to batches for a Loader. */
#include "base/list.h"
#include "protocol/postgres/copy/reader.h"

enum { MOST_BATCH_BYTES = 4 << 20, MOST_RECORD_MIB = RECORD_MAX_BYTES >> 20 };

static Excerpt table_of(const PgCopyIn *reader) {
    return excerpt(reader->copy->table.items[reader->copy->table.count - 1].text);
}

bool pg_copy_place(PgCopyIn *reader) {
    return pg_fail_context(reader->failure, "COPY %s, line %llu", table_of(reader).text,
                           (unsigned long long)reader->line);
}

static void start_batch(PgCopyIn *reader) {
    arena_reset(&reader->batch_arena);
    reader->batch.len = 0;
    for (size_t i = 0; i < reader->row->field_count; i++)
        reader->batch.columns[i] = column_empty(&reader->batch_arena, reader->row->fields[i].type, 64);
}

PgCopyIn *pg_copy_in_open(Session *session, const PgCopy *copy, const PgStyle *style, Buf *out, PgFailure *failure) {
    Loader *loader = loader_open(session, &copy->table, &copy->columns, &failure->error);
    if (!loader) return NULL;
    PgCopyIn *reader = mem_alloc(sizeof *reader);
    *reader = (PgCopyIn){copy, failure, loader, loader->row, .line = 1, .awaits_header = copy->header};
    Arena *arena = &reader->arena;
    reader->never_null = pg_copy_flags(arena, &copy->force_not_null, reader->row, failure);
    reader->quoted_null = pg_copy_flags(arena, &copy->force_null, reader->row, failure);
    if (!reader->never_null || !reader->quoted_null) {
        pg_copy_in_close(reader);
        return NULL;
    }
    size_t count = reader->row->field_count;
    reader->fields = ARENA_ARRAY(arena, PgField, count + 1);
    reader->readers = ARENA_RAW(arena, PgReader, count);
    for (size_t i = 0; i < count; i++) {
        const Type *type = reader->row->fields[i].type;
        reader->readers[i] = pg_reader(arena, pg_shape_of(type), type, style);
    }
    reader->batch = (Batch){.columns = ARENA_RAW(arena, Column, count), .column_count = count};
    start_batch(reader);
    pg_copy_respond('G', copy, reader->row, out);
    return reader;
}

void pg_copy_in_close(PgCopyIn *reader) {
    if (!reader) return;
    loader_close(reader->loader);
    arena_free(&reader->arena);
    arena_free(&reader->batch_arena);
    buf_free(&reader->unfinished);
    free(reader);
}

static bool load_batch(PgCopyIn *reader, uint64_t last_line) {
    if (reader->batch.len && !loader_add(reader->loader, &reader->batch, &reader->failure->error))
        return pg_fail_context(reader->failure, "COPY %s, in lines %llu to %llu", table_of(reader).text,
                               (unsigned long long)reader->batch_line, (unsigned long long)last_line);
    start_batch(reader);
    return true;
}

static bool fail_in_column(PgCopyIn *reader, size_t column) {
    Str name = reader->row->fields[column].name;
    if (!reader->rows && str_equal_nocase(reader->fields[column].text, name))
        error_hint(&reader->failure->error, reader->copy->header
                                                ? "If this line names the columns, remove the lines above it."
                                                : "If the first line names the columns, add the option HEADER.");
    return pg_fail_context(reader->failure, "COPY %s, line %llu, column %s", table_of(reader).text,
                           (unsigned long long)reader->line, excerpt(name).text);
}

static bool add_field(PgCopyIn *reader, size_t index) {
    Arena *arena = &reader->batch_arena;
    Column *column = &reader->batch.columns[index];
    PgField field = reader->fields[index];
    if (!field.is_null) {
        bool binary = reader->copy->format == COPY_BINARY;
        return (binary ? pg_read_binary : pg_read_text)(&reader->readers[index], arena, field.text, column,
                                                        reader->failure);
    }
    column_append_null(arena, column);
    return !reader->loader->not_null[index] || pg_fail(reader->failure, "23502", "a NOT NULL column has no value");
}

bool pg_copy_add_row(PgCopyIn *reader) {
    for (size_t i = 0; i < reader->batch.column_count; i++)
        if (!add_field(reader, i)) return fail_in_column(reader, i);
    if (!reader->batch.len++) reader->batch_line = reader->line;
    reader->rows++;
    return (reader->batch.len < BATCH_ROWS && arena_size(&reader->batch_arena) < MOST_BATCH_BYTES) ||
           load_batch(reader, reader->line);
}

static bool read_records(PgCopyIn *reader, Str data, bool last) {
    Buf *unfinished = &reader->unfinished;
    bool joined = unfinished->len;
    if (joined) buf_put(unfinished, data);
    Str rest = joined ? buf_str(unfinished) : data;
    if (!(reader->copy->format == COPY_BINARY ? pg_copy_read_tuples : pg_copy_read_lines)(reader, &rest, last))
        return false;
    if (rest.len > RECORD_MAX_BYTES) {
        pg_fail(reader->failure, "54000", "a row of COPY is longer than the limit of %d MiB", MOST_RECORD_MIB);
        if (reader->in_quotes) error_hint(&reader->failure->error, "A quote in it is not closed.");
        return pg_copy_place(reader);
    }
    if (joined)
        buf_cut(unfinished, 0, unfinished->len - rest.len);
    else
        buf_put(unfinished, rest);
    return true;
}

bool pg_copy_in_feed(PgCopyIn *reader, Str data) { return read_records(reader, data, false); }

bool pg_copy_in_finish(PgCopyIn *reader, uint64_t *rows) {
    if (!read_records(reader, (Str){0}, true) || !load_batch(reader, reader->line - 1)) return false;
    *rows = reader->rows;
    return true;
}
