/* loader.c: rows that come as columns, and go into a table's topic without a plan. */
#include "engine/statements/session_parts.h"
#include "engine/storage/records.h"
#include "plan/bind.h"
#include "plan/metadata.h"

typedef struct {
    Loader loader;
    Session *session;
    Binding *binding;
    const PlanTable *table;
    const TableEncoder *encoder;
    size_t *columns; /* the stored one that each of the loader's is */
    Arena scratch;
} TableLoader;

static bool choose_columns(TableLoader *self, const AstNames *names, const size_t usual[], Error *err) {
    Arena *arena = &self->binding->arena;
    const Type *stored = self->table->stored;
    size_t count = names && names->count ? names->count : stored->field_count;
    Field *fields = ARENA_RAW(arena, Field, count);
    bool *named = ARENA_ARRAY(arena, bool, stored->field_count);
    bool *not_null = ARENA_RAW(arena, bool, count);
    self->columns = ARENA_RAW(arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        ptrdiff_t column = names && names->count ? type_find_field(stored, names->items[i].text) : (ptrdiff_t)usual[i];
        if (column < 0) return error_no_column(err, names->items[i], stored, "the table");
        if (named[column])
            return error_at(err, ERR_NAME, names->items[i].position, "column \"%s\" is listed twice",
                            excerpt(names->items[i].text).text);
        named[column] = true;
        self->columns[i] = (size_t)column;
        fields[i] = stored->fields[column];
        not_null[i] = self->table->not_null[column];
    }
    self->loader = (Loader){type_row(arena, fields, count), not_null};
    return true;
}

static bool open_table(TableLoader *self, const AstNames *path, const AstNames *columns, Error *err) {
    const Reference *reference = binding_refer(self->binding, path, RIGHT_WRITE, err);
    if (!reference) return false;
    const PlanTable *table = reference->entry->table;
    if (!table->home) return error_unsupported(err, path->position, "COPY into a table that has a connector");
    if (table->changelog > CHANGELOG_UPSERT)
        return error_unsupported(err, path->position, "COPY into a table with this 'changelog'");
    size_t *usual;
    table = self->table = metadata_make_sink(&self->binding->arena, &reference->entry->definition, table, &usual, err);
    if (!table) return false;
    TableSpec spec = {table->name, table->stored, &table->settings, self->session->settings.zone, .declared = table};
    self->encoder = table_encoder_new(&self->binding->arena, &spec, err);
    return self->encoder && choose_columns(self, columns, usual, err);
}

Loader *loader_open(Session *session, const AstNames *table, const AstNames *columns, Error *err) {
    TableLoader *self = mem_zalloc(sizeof *self);
    self->session = session;
    self->binding = binding_new(session->database, &session->settings.given);
    self->binding->who = &session->who;
    if (open_table(self, table, columns, err)) return &self->loader;
    loader_close(&self->loader);
    return NULL;
}

static bool check_not_null(const PlanTable *table, const Batch *rows, Error *err) {
    for (size_t i = 0; i < rows->column_count; i++)
        if (table->not_null[i] && rows->columns[i].nulls && memchr(rows->columns[i].nulls, 1, rows->len))
            return error_set(err, ERR_DATA, "column \"%s\" is NULL or missing, but table \"%s\" declares it NOT NULL",
                             excerpt(table->stored->fields[i].name).text, excerpt(table->name).text);
    return true;
}

bool loader_add(Loader *loader, const Batch *rows, Error *err) {
    TableLoader *self = (TableLoader *)loader;
    Arena *scratch = &self->scratch;
    const Type *stored = self->table->stored;
    arena_reset(scratch);
    Batch whole = {rows->len, ARENA_ARRAY(scratch, Column, stored->field_count), stored->field_count};
    for (size_t i = 0; i < loader->row->field_count; i++) whole.columns[self->columns[i]] = rows->columns[i];
    for (size_t i = 0; i < stored->field_count; i++)
        if (!whole.columns[i].type) whole.columns[i] = column_of_nulls(scratch, stored->fields[i].type, rows->len);
    Buf entries = {.arena = scratch};
    return check_not_null(self->table, &whole, err) && table_encode(self->encoder, &whole, scratch, &entries, err) &&
           staged_add(&self->session->held, reference_of(self->table)->feed, buf_str(&entries), err);
}

void loader_close(Loader *loader) {
    TableLoader *self = (TableLoader *)loader;
    if (!self) return;
    binding_free(self->binding);
    arena_free(&self->scratch);
    free(self);
}
