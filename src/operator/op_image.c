/* op_image.c: what every operator puts in an image.
 *
 *     signature:sized  watermark:i64  promised:i64  reached:i64  on_clock:u8  then whatever its `save` puts
 *     signature        kind:u8  inputs:varint  and, if it has a `save`, its node's row and each of that node's inputs'
 *     row              columns:varint  and for each the bytes of a value:u8, plus one, or 0 if it is unused */
#include "operator/op.h"

STORED_LAYOUT(RowOrder, 24); /* many operators keep one with each row */

/* These numbers are stored, so none may change or be used again. */
static uint8_t stored_kind(PlanKind kind) {
    switch (kind) {
    case PLAN_SCAN: return 1;
    case PLAN_VALUES: return 2;
    case PLAN_FILTER: return 3;
    case PLAN_PROJECT: return 4;
    case PLAN_UNION: return 5;
    case PLAN_SET_OPERATION: return 6;
    case PLAN_UNNEST: return 7;
    case PLAN_WINDOW: return 8;
    case PLAN_AGGREGATE: return 9;
    case PLAN_SORT: return 10;
    case PLAN_JOIN: return 11;
    case PLAN_UPSERT: return 12;
    case PLAN_CHANGELOG: return 13;
    case PLAN_FINAL: return 14;
    case PLAN_OVER: return 15;
    case PLAN_RANK: return 16;
    case PLAN_DEDUPLICATE: return 17;
    case PLAN_MATCH: return 18;
    case PLAN_FILL: return 19;
    case PLAN_STAMP: return 20;
    case PLAN_TRIGGER: break; /* no operator runs it */
    }
    return 0;
}

static Buf signature_of(const Op *op) {
    Buf out = {0};
    put_u8(&out, stored_kind(op->node->kind));
    put_varint(&out, op->input_count);
    if (!op->type->save) return out;
    put_row_shape(&out, op->node->row);
    for (size_t i = 0; i < op->node->input_count; i++) put_row_shape(&out, op->node->inputs[i]->row);
    return out;
}

void op_save(Op *op, Image *image) {
    Buf signature = signature_of(op);
    put_sized(&image->bytes, buf_str(&signature));
    buf_free(&signature);
    put_i64(&image->bytes, op->watermark);
    put_i64(&image->bytes, op->promised);
    put_i64(&image->bytes, op->reached);
    put_u8(&image->bytes, op->on_clock);
    if (op->type->save) op->type->save(op, image);
}

void op_restore(Op *op, ImageReader *reader) {
    Buf signature = signature_of(op);
    if (!str_equal(read_sized(&reader->in), buf_str(&signature))) reader->in.failed = true;
    buf_free(&signature);
    op->watermark = read_i64(&reader->in);
    op->promised = read_i64(&reader->in);
    op->reached = read_i64(&reader->in);
    op->on_clock = read_u8(&reader->in);
    if (op->type->restore && !reader->in.failed) op->type->restore(op, reader);
}
