/* message.c: numbers are big-endian. A length is an int16 for a string and an int32 for the rest, and -1 for null; in a
 * flexible version it is a varint of one more. */
#include "protocol/kafka/message.h"

#include <endian.h>

enum { MOST_ITEMS = 250000 }; /* in all of a message's lists, since one byte can stand for a whole struct */

typedef struct {
    void *items;
    size_t count;
    bool is_null;
} AnyList;

static bool version_has(MessageVersion version, const Member *member) {
    return version.number >= member->since && (!member->before || version.number < member->before);
}

static size_t length_width(Kind kind) { return kind == KIND_STRING ? sizeof(int16_t) : sizeof(int32_t); }

typedef struct {
    ByteReader *in;
    MessageVersion version;
    Arena *arena;
    size_t items_left;
} Reading;

static int64_t read_integer(ByteReader *in, size_t width) {
    Str bytes = read_bytes(in, width);
    uint64_t big = 0;
    if (bytes.len) memcpy(&big, bytes.data, width);
    return (int64_t)be64toh(big) >> (64 - 8 * width);
}

/* False for null. Whatever it counts takes at least a byte each. */
static bool read_length(Reading *self, Kind kind, bool nullable, size_t *out) {
    ByteReader *in = self->in;
    uint64_t len = self->version.flexible ? read_varint(in) - 1 : (uint64_t)read_integer(in, length_width(kind));
    bool is_null = len == UINT64_MAX;
    in->failed |= is_null ? !nullable : len > in->rest.len || (kind == KIND_STRING && len > INT16_MAX);
    *out = is_null || in->failed ? 0 : len;
    return !is_null;
}

void tags_skip(ByteReader *in) {
    for (size_t count = read_item_count(in); count && !in->failed; count--) {
        read_varint(in);
        read_sized(in);
    }
}

static void read_value(Reading *self, const Member *member, void *out);

static void read_list(Reading *self, const Member *member, AnyList *list) {
    const Member *item = member->type()->members;
    size_t size = item->type()->size;
    list->is_null = !read_length(self, KIND_LIST, member->nullable, &list->count);
    self->in->failed |= list->count > self->items_left || (member->most && list->count > member->most);
    if (self->in->failed) list->count = 0;
    self->items_left -= list->count;
    list->items = arena_zalloc(self->arena, list->count * size);
    for (size_t i = 0; i < list->count && !self->in->failed; i++)
        read_value(self, item, (char *)list->items + i * size);
}

static void read_struct(Reading *self, const WireType *type, char *out) {
    for (const Member *member = type->members; member < type->members + type->member_count; member++) {
        if (version_has(self->version, member))
            read_value(self, member, out + member->offset);
        else if (member->fallback)
            memcpy(out + member->offset, &member->fallback, member->type()->size);
    }
    if (self->version.flexible) tags_skip(self->in);
}

static void read_value(Reading *self, const Member *member, void *out) {
    const WireType *type = member->type();
    size_t len;
    switch (type->kind) {
    case KIND_INTEGER: memcpy(out, &(int64_t){read_integer(self->in, type->size)}, type->size); break;
    case KIND_FLAG: *(Bool *)out = read_u8(self->in); break;
    case KIND_UUID:
        ((Uuid *)out)->high = be64toh(read_u64(self->in));
        ((Uuid *)out)->low = be64toh(read_u64(self->in));
        break;
    case KIND_STRING:
    case KIND_BYTES:
        if (read_length(self, type->kind, member->nullable, &len)) *(Str *)out = read_bytes(self->in, len);
        break;
    case KIND_PIECES: assert(!"pieces are never read"); break;
    case KIND_LIST: read_list(self, member, out); break;
    case KIND_STRUCT: read_struct(self, type, out); break;
    }
}

void message_read(ByteReader *in, const WireType *type, MessageVersion version, Arena *arena, void *out) {
    read_struct(&(Reading){in, version, arena, MOST_ITEMS}, type, out);
}

static void write_integer(Buf *out, uint64_t value, size_t width) {
    buf_append(out, &(uint64_t){htobe64(value << (64 - 8 * width))}, width);
}

/* SIZE_MAX is null. */
static void write_length(Buf *out, Kind kind, MessageVersion version, size_t len) {
    if (version.flexible)
        put_varint(out, len + 1);
    else
        write_integer(out, len, length_width(kind));
}

static void write_pieces(Buf *out, MessageVersion version, const Pieces *pieces) {
    size_t len = 0;
    EACH_ITEM(piece, *pieces) len += piece->len;
    write_length(out, KIND_PIECES, version, len);
    buf_reserve(out, len);
    EACH_ITEM(piece, *pieces) buf_put(out, *piece);
}

static void write_value(Buf *out, const WireType *type, MessageVersion version, bool nullable, const void *value) {
    uint64_t bits = 0;
    const Str *text = value;
    const AnyList *list = value;
    switch (type->kind) {
    case KIND_INTEGER:
    case KIND_FLAG:
        memcpy(&bits, value, type->size);
        write_integer(out, bits, type->size);
        break;
    case KIND_UUID:
        put_u64(out, htobe64(((const Uuid *)value)->high));
        put_u64(out, htobe64(((const Uuid *)value)->low));
        break;
    case KIND_STRING:
    case KIND_BYTES:
        assert(type->kind == KIND_BYTES || text->len <= INT16_MAX);
        write_length(out, type->kind, version, nullable && !text->data ? SIZE_MAX : text->len);
        buf_put(out, *text);
        break;
    case KIND_PIECES: write_pieces(out, version, value); break;
    case KIND_LIST:
        type = type->members->type();
        write_length(out, KIND_LIST, version, nullable && list->is_null ? SIZE_MAX : list->count);
        for (size_t i = 0; i < list->count; i++)
            write_value(out, type, version, false, (const char *)list->items + i * type->size);
        break;
    case KIND_STRUCT: message_write(out, type, version, value); break;
    }
}

void message_write(Buf *out, const WireType *type, MessageVersion version, const void *message) {
    for (const Member *member = type->members; member < type->members + type->member_count; member++)
        if (version_has(version, member))
            write_value(out, member->type(), version, member->nullable && version.number >= member->nullable_since,
                        (const char *)message + member->offset);
    if (version.flexible) put_varint(out, 0);
}
