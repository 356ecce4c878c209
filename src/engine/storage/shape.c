/* shape.c: a shape as the catalog stores it.
 *
 *     shape    type  updates:u8  lateness  keyed:u8  count  column...  trait for each column
 *     trait    role:u8, and for a window's column: kind:u8  size  slide  offset:signed  on_watermark:u8  zone:sized */
#include "engine/storage/shape.h"

#include "base/bytes.h"
#include "column/row.h"
#include "column/type_bytes.h"
#include "plan/changes/changelog.h"
#include "plan/node.h"

enum { MARK = 4 };
_Static_assert(OP_DELETE == 3 && ROLE_WINDOW_TIME == 5 && WINDOW_ATTACHED == 5, "these are stored by number");

static bool is_of_window(TimeRole role) { return role >= ROLE_WINDOW_START; }

/* A processing time is, once it is stored, a time like any other. */
static void put_trait(Buf *out, ColumnTrait trait) {
    put_u8(out, trait.role == ROLE_PROCESSING_TIME ? ROLE_NONE : trait.role);
    if (!is_of_window(trait.role)) return;
    put_u8(out, trait.window->kind);
    put_varint(out, (uint64_t)trait.window->size);
    put_varint(out, (uint64_t)trait.window->slide);
    put_signed(out, trait.window->offset);
    put_u8(out, trait.window->on_watermark);
    put_sized(out, trait.window->zone ? str_of(zone_name(trait.window->zone)) : (Str){0});
}

Str shape_encode(Arena *arena, const Plan *plan) {
    const PlanTable *sink = plan->sink;
    Buf out = {.arena = arena};
    put_declared_type(&out, sink->stored);
    put_u8(&out, plan->changelog->mode == CHANGELOG_RETRACT);
    put_varint(&out, (uint64_t)sink->view->lateness);
    put_u8(&out, sink->view->keyed);
    put_varint(&out, sink->view->key_count);
    for (size_t i = 0; i < sink->view->key_count; i++) put_varint(&out, sink->view->key[i]);
    for (size_t i = 0; i < sink->stored->field_count; i++) put_trait(&out, sink->view->traits[i]);
    return buf_str(&out);
}

static bool windows_agree(const Window *a, const Window *b) {
    return a->kind == b->kind && a->size == b->size && a->slide == b->slide && a->offset == b->offset &&
           a->zone == b->zone && a->on_watermark == b->on_watermark;
}

/* The columns of one window share one Window, as they do in a plan. */
static ColumnTrait read_trait(Arena *arena, ByteReader *in, const ColumnTrait earlier[], size_t count) {
    TimeRole role = read_u8(in);
    in->failed |= role > ROLE_WINDOW_TIME;
    if (in->failed || !is_of_window(role)) return (ColumnTrait){role};
    Window window = {.kind = read_u8(in)};
    window.size = (int64_t)read_varint(in);
    window.slide = (int64_t)read_varint(in);
    window.offset = read_signed(in);
    window.on_watermark = read_u8(in);
    Str zone = read_sized(in);
    window.zone = zone.len ? zone_find(zone, &(Error){0}) : NULL;
    in->failed |= zone.len && !window.zone;
    for (size_t i = 0; i < count; i++)
        if (earlier[i].window && windows_agree(earlier[i].window, &window))
            return (ColumnTrait){role, earlier[i].window};
    return (ColumnTrait){role, arena_copy(arena, &window, sizeof window)};
}

Shape *shape_new(Str stored) {
    Shape *shape = mem_zalloc(sizeof *shape);
    Arena *arena = &shape->arena;
    shape->holders = 1;
    arena->snug = true;
    ByteReader in = {shape->stored = arena_str(arena, stored)};
    RowShape *rows = &shape->rows;
    rows->row = read_declared_type(arena, &in);
    rows->updates = read_u8(&in);
    int64_t lateness = (int64_t)read_varint(&in);
    rows->keyed = read_u8(&in);
    rows->key_count = read_item_count(&in);
    size_t width = rows->row->field_count, *key = ARENA_ARRAY(arena, size_t, rows->key_count);
    for (size_t i = 0; i < rows->key_count; i++) in.failed |= (key[i] = read_varint(&in)) >= width;
    rows->key = key;
    ColumnTrait *traits = ARENA_ARRAY(arena, ColumnTrait, width);
    for (size_t i = 0; i < width && !in.failed; i++) {
        traits[i] = read_trait(arena, &in, traits, i);
        rows->timed |= trait_follows_watermark(traits[i]);
    }
    shape->view = (PlanView){traits, lateness, rows->keyed, key, rows->key_count};
    if (read_all(&in)) return shape;
    shape_release(shape);
    return NULL;
}

Shape *shape_hold(Shape *shape) {
    shape->holders++;
    return shape;
}

void shape_release(Shape *shape) {
    if (!shape || --shape->holders) return;
    arena_free(&shape->arena);
    free(shape);
}

bool rows_match(const Type *a, const Type *b) {
    if (!type_equal(a, b)) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!str_equal(a->fields[i].name, b->fields[i].name) || !rows_match(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

bool shapes_share_rows(const Shape *a, const Shape *b) {
    const RowShape *x = &a->rows, *y = &b->rows;
    return rows_match(x->row, y->row) && x->timed == y->timed && x->keyed == y->keyed && x->key_count == y->key_count &&
           memcmp(x->key, y->key, x->key_count * sizeof(size_t)) == 0;
}

void change_put(Buf *out, const Shape *shape, ChangeOp op, Timestamp watermark, Str row) {
    put_u8(out, op);
    if (shape->rows.timed) put_signed(out, watermark);
    buf_put(out, row);
}

void mark_put(Buf *out, Timestamp watermark) {
    put_u8(out, MARK);
    put_signed(out, watermark);
}

bool mark_read(Str value, Timestamp *watermark) {
    if (value.data[0] != MARK) return false;
    *watermark = read_signed(&(ByteReader){str_from(value, 1)});
    return true;
}

Changes changes_decode(Arena *arena, const Shape *shape, const LogRecord records[], size_t count) {
    const Type *row = shape->rows.row;
    Column *columns = columns_empty(arena, row, count);
    ChangeOp *ops = ARENA_RAW(arena, ChangeOp, count);
    int64_t *offsets = ARENA_RAW(arena, int64_t, count);
    int8_t *weights = ARENA_RAW(arena, int8_t, count);
    Timestamp *watermarks = shape->rows.timed ? ARENA_RAW(arena, Timestamp, count) : NULL;
    size_t len = 0;
    bool retracts = false;
    for (const LogRecord *record = records; record < records + count; record++) {
        if (record->value.data[0] == MARK) continue;
        ByteReader in = {record->value};
        ChangeOp op = ops[len] = read_u8(&in);
        if (watermarks) watermarks[len] = read_signed(&in);
        row_decode(arena, &in.rest, columns, row->field_count);
        offsets[len] = record->offset - (op == OP_UPDATE_AFTER); /* an update's two halves have one cause */
        weights[len] = op == OP_INSERT || op == OP_UPDATE_AFTER ? 1 : -1;
        retracts |= weights[len++] < 0;
    }
    return (Changes){{len, columns, row->field_count, watermarks, offsets, .weights = retracts ? weights : NULL}, ops};
}
