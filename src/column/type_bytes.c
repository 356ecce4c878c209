/* type_bytes.c: both forms, by one walk. */
#include "column/type_bytes.h"

_Static_assert(TYPE_STRING == 10 && TYPE_MAP == 20, "the kinds of type are stored by number");

static void put_type(Buf *out, const Type *type, bool declared) {
    put_u8(out, type->kind);
    put_u8(out, (uint8_t)type->precision);
    put_u8(out, (uint8_t)type->scale);
    if (declared) {
        put_varint(out, (uint64_t)type->length);
        put_u8(out, type->padded);
    }
    put_varint(out, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        put_sized(out, type->fields[i].name);
        put_type(out, type->fields[i].type, declared);
    }
}

static const Type *read_type(Arena *arena, ByteReader *in, bool declared, size_t depth) {
    Type *type = ARENA_NEW(arena, Type);
    type->kind = read_u8(in);
    type->precision = read_u8(in);
    type->scale = read_u8(in);
    if (declared) {
        type->length = (int)read_varint(in);
        type->padded = read_u8(in);
    }
    in->failed |= type->kind > TYPE_MAP || depth > TYPE_MAX_DEPTH + 1;
    type->field_count = read_item_count(in);
    Field *fields = ARENA_ARRAY(arena, Field, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        fields[i].name = arena_str(arena, read_sized(in));
        fields[i].type = read_type(arena, in, declared, depth + 1);
    }
    type->fields = fields;
    return type;
}

void put_inferred_type(Buf *out, const Type *type) { put_type(out, type, false); }
void put_declared_type(Buf *out, const Type *type) { put_type(out, type, true); }
const Type *read_inferred_type(Arena *arena, ByteReader *in) { return read_type(arena, in, false, 0); }
const Type *read_declared_type(Arena *arena, ByteReader *in) { return read_type(arena, in, true, 0); }

const Type *type_copy(Arena *arena, const Type *type) {
    Type *copy = arena_copy(arena, type, sizeof *type);
    Field *fields = ARENA_RAW(arena, Field, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = (Field){arena_str(arena, type->fields[i].name), type_copy(arena, type->fields[i].type)};
    copy->fields = fields;
    return copy;
}
