/* corrections.c: labels a table's differences, and encodes them as a job's own changes would be. */
#include "engine/jobs/corrections.h"

#include "column/key.h"

typedef struct {
    Feed *view;
    Staged *into;
    Corrections *counts;
    Error *err;
    unsigned topics;
    const RowShape *shape;
    const ViewEncoder *encoder;
    bool failed;
} Staging;

static bool is_replaced(const RowShape *shape, const Batch *rows, size_t row) {
    if (!shape->keyed || row + 1 == rows->len || batch_weight(rows, row + 1) < 0) return false;
    for (size_t i = 0; i < shape->key_count; i++)
        if (key_compare(&rows->columns[shape->key[i]], row, &rows->columns[shape->key[i]], row + 1)) return false;
    return true;
}

static bool take(void *context, const Batch *rows) {
    Staging *self = context;
    Arena scratch = {0};
    ChangeOp *ops = ARENA_RAW(&scratch, ChangeOp, rows->len);
    for (size_t row = 0; row < rows->len; row++) {
        bool adds = batch_weight(rows, row) > 0, replaces = row && ops[row - 1] == OP_UPDATE_BEFORE;
        ops[row] = replaces                              ? OP_UPDATE_AFTER
                   : adds                                ? OP_INSERT
                   : is_replaced(self->shape, rows, row) ? OP_UPDATE_BEFORE
                                                         : OP_DELETE;
        self->counts->added += ops[row] == OP_INSERT;
        self->counts->removed += ops[row] == OP_DELETE;
        self->counts->changed += ops[row] == OP_UPDATE_AFTER;
    }
    self->counts->records += self->topics & VIEW_CHANGES ? (int64_t)rows->len : 0;
    Buf entries = {.arena = &scratch};
    view_encode(self->encoder, self->topics, rows, ops, &scratch, &entries);
    self->failed = !staged_add(self->into, self->view, buf_str(&entries), self->err);
    arena_free(&scratch);
    return !self->failed;
}

/* `before` or `after` is NULL for no rows. */
static bool stage_difference(Staging *self, const Shape *shape, const RowTable *before, const RowTable *after) {
    Arena arena = {0};
    RowTable *empty = row_table_new(&shape->rows);
    self->shape = &shape->rows;
    self->encoder = view_encoder_new(&arena, shape);
    row_table_diff(before ? before : empty, after ? after : empty, take, self);
    row_table_free(empty);
    arena_free(&arena);
    return !self->failed;
}

bool corrections_stage(const Contents *old, const Contents *new, unsigned topics, Feed *view, Staged *into,
                       Corrections *counts, Error *err) {
    *counts = (Corrections){.records = 1};
    Staging staging = {view, into, counts, err, topics};
    bool follows = old->table && shapes_share_rows(old->shape, new->shape);
    if (!follows && old->table && !stage_difference(&staging, old->shape, old->table, NULL)) return false;
    return stage_difference(&staging, new->shape, follows ? old->table : NULL, new->table) &&
           mark_stage(into, view, new->watermark, err);
}
