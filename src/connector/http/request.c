/* request.c: rows to stored requests, and back. */
#include "connector/http/request.h"

#include "column/value_json.h"
#include "format/change.h"

enum { REQUEST_VERSION = 1 };

/* Text and bytes as they are, NULL as nothing, and the rest as JSON has it, without quotes. */
static Str key_text(const Column *column, size_t row, Buf *room) {
    if (column->type->kind == TYPE_NULL || column_is_null(column, row)) return (Str){0};
    if (column->type->kind == TYPE_STRING || column->type->kind == TYPE_BYTES) return column_str(column)[row];
    room->len = 0;
    write_json_value(column, row, &(JsonStyle){.time_separator = 'T'}, room);
    return room->data[0] == '"' ? str_slice(buf_str(room), 1, room->len - 1) : buf_str(room);
}

static Method method_of(const RequestEncoder *encoder, const Batch *rows, size_t row) {
    if (!encoder->is_addressed) return METHOD_POST;
    const Column *ops = &rows->columns[rows->column_count - 1];
    bool deletes =
        encoder->has_op && !column_is_null(ops, row) && str_equal(column_str(ops)[row], change_op_names[OP_DELETE]);
    return deletes ? METHOD_DELETE : METHOD_PUT;
}

bool requests_encode(const RequestEncoder *encoder, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    Buf lines = {.arena = scratch}, key = {.arena = scratch}, value = {.arena = scratch};
    if (!encoder->json->type->encode(encoder->json, rows, &lines, err)) return false;
    Str rest = buf_str(&lines), body;
    for (size_t row = 0; row < rows->len && str_next_part(&rest, '\n', &body); row++) {
        key.len = 0;
        for (size_t i = 0; i < encoder->key_count; i++)
            put_sized(&key, key_text(&rows->columns[encoder->key[i]], row, &value));
        put_u8(out, REQUEST_VERSION);
        put_u8(out, (uint8_t)method_of(encoder, rows, row));
        put_sized(out, buf_str(&key));
        put_sized(out, body);
    }
    return true;
}

bool request_read(Str *record, Request *out, Error *err) {
    ByteReader in = {*record};
    if (read_u8(&in) != REQUEST_VERSION) {
        error_set(err, ERR_CHANGED, "its waiting rows were stored by a later weir");
        return error_hint(err, "Use the weir that wrote them, or a later one.");
    }
    uint8_t method = read_u8(&in);
    out->method = (Method)method;
    out->key = read_sized(&in);
    out->body = read_sized(&in);
    *record = in.rest;
    return (!in.failed && method <= METHOD_DELETE) || error_set(err, ERR_DAMAGED, "a stored request makes no sense");
}
