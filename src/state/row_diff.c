/* row_diff.c: row_table_diff. Each row of `after` is first paired with one of `before`, if any has its identity. The
 * rows of `before` that are left over go first, and then come the changes and additions. */
#include "base/hash.h"
#include "column/row.h"
#include "state/row_table.h"
#include "state/table.h"

typedef struct {
    const RowTable *before, *after;
    const RowShape *shape; /* of `after` */
    bool (*take)(void *context, const Batch *changes);
    void *context;
    size_t *partners; /* for each row of `after`, a row of `before` plus one, or 0 */
    bool *paired;     /* for each row of `before` */

    Arena arena; /* of one group */
    Batch out;
    int8_t *weights;
    Timestamp *watermarks;
} Diff;

static size_t group_count(const RowTable *table) { return (row_table_count(table) + ROW_GROUP - 1) / ROW_GROUP; }

static Batch read_group(Diff *self, const RowTable *table, size_t group) {
    arena_reset(&self->arena);
    size_t first = group * ROW_GROUP;
    return row_table_read(table, &self->arena, self->shape->row, first, MIN(row_table_count(table) - first, ROW_GROUP));
}

/* For tables without a key: the rows of `before` that are alike, as lists, earliest first. */
typedef struct {
    Heap heap;
    Table firsts; /* to a row plus one */
    size_t *next; /* likewise */
} Likes;

static void list_likes(Diff *self, Likes *likes) {
    likes->next = mem_alloc(row_table_count(self->before) * sizeof(size_t));
    for (size_t group = group_count(self->before); group-- > 0;) {
        Batch rows = read_group(self, self->before, group);
        const Str *identities = row_table_identities(self->shape, &self->arena, &rows);
        for (size_t i = rows.len; i-- > 0;) {
            Ref entry =
                table_insert(&likes->heap, &likes->firsts, hash_bytes(identities[i]), identities[i], sizeof(size_t));
            size_t *first = heap_write(&likes->heap, entry);
            likes->next[group * ROW_GROUP + i] = *first;
            *first = group * ROW_GROUP + i + 1;
        }
    }
}

static size_t find_partner(const Diff *self, Likes *likes, Str identity) {
    size_t partner;
    if (!likes->next) return row_table_find(self->before, identity, &partner) ? partner + 1 : 0;
    Ref entry = table_find(&likes->heap, &likes->firsts, hash_bytes(identity), identity);
    if (!entry) return 0;
    size_t *first = heap_write(&likes->heap, entry);
    partner = *first;
    if (partner) *first = likes->next[partner - 1];
    return partner;
}

static void pair_rows(Diff *self) {
    Likes likes = {0};
    if (!self->shape->keyed) list_likes(self, &likes);
    for (size_t group = 0; group < group_count(self->after); group++) {
        Batch rows = read_group(self, self->after, group);
        const Str *identities = row_table_identities(self->shape, &self->arena, &rows);
        for (size_t i = 0; i < rows.len; i++) {
            size_t partner = self->partners[group * ROW_GROUP + i] = find_partner(self, &likes, identities[i]);
            if (partner) self->paired[partner - 1] = true;
        }
    }
    heap_free(&likes.heap);
    free(likes.next);
}

static void begin_batch(Diff *self, size_t most) {
    const Type *row = self->shape->row;
    self->weights = ARENA_RAW(&self->arena, int8_t, most);
    self->watermarks = ARENA_RAW(&self->arena, Timestamp, most);
    self->out = (Batch){.columns = columns_empty(&self->arena, row, most),
                        .column_count = row->field_count,
                        .watermarks = self->shape->timed ? self->watermarks : NULL,
                        .weights = self->weights};
}

static void put_row(Diff *self, const Batch *rows, size_t row, int weight, Timestamp watermark) {
    for (size_t i = 0; i < self->out.column_count; i++)
        column_append_from(&self->arena, &self->out.columns[i], &rows->columns[i], row);
    self->watermarks[self->out.len] = watermark;
    self->weights[self->out.len++] = (int8_t)weight;
}

static Timestamp watermark_of(const Batch *rows, size_t row) {
    return rows->watermarks ? rows->watermarks[row] : TIME_BEGINNING;
}

static bool end_batch(const Diff *self) { return !self->out.len || self->take(self->context, &self->out); }

static bool give_removals(Diff *self, size_t group) {
    Batch rows = read_group(self, self->before, group);
    begin_batch(self, rows.len);
    for (size_t i = 0; i < rows.len; i++)
        if (!self->paired[group * ROW_GROUP + i]) put_row(self, &rows, i, -1, watermark_of(&rows, i));
    return end_batch(self);
}

static bool is_same(const Batch *old, const Batch *rows, size_t row) {
    for (size_t i = 0; i < rows->column_count; i++)
        if (key_compare(&old->columns[i], 0, &rows->columns[i], row) != 0) return false;
    return true;
}

static bool give_additions(Diff *self, size_t group) {
    Batch rows = read_group(self, self->after, group);
    begin_batch(self, 2 * rows.len);
    for (size_t i = 0; i < rows.len; i++) {
        size_t partner = self->partners[group * ROW_GROUP + i];
        if (partner && !self->shape->keyed) continue;
        if (partner) {
            Batch old = row_table_read(self->before, &self->arena, self->shape->row, partner - 1, 1);
            if (is_same(&old, &rows, i)) continue;
            put_row(self, &old, 0, -1, watermark_of(&rows, i));
        }
        put_row(self, &rows, i, 1, watermark_of(&rows, i));
    }
    return end_batch(self);
}

bool row_table_diff(const RowTable *before, const RowTable *after, bool (*take)(void *context, const Batch *changes),
                    void *context) {
    Diff diff = {before,
                 after,
                 row_table_shape(after),
                 take,
                 context,
                 mem_alloc(row_table_count(after) * sizeof(size_t)),
                 mem_zalloc(row_table_count(before))};
    pair_rows(&diff);
    bool ok = true;
    for (size_t group = 0; ok && group < group_count(before); group++) ok = give_removals(&diff, group);
    for (size_t group = 0; ok && group < group_count(after); group++) ok = give_additions(&diff, group);
    free(diff.partners);
    free(diff.paired);
    arena_free(&diff.arena);
    return ok;
}
