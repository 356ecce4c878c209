/* datum.c: a value is a constructor and then its bytes. The upper half of the constructor's code says how many. */
#include "protocol/amqp1/datum.h"

#include <endian.h>

#include "broker/router/headers.h"

enum { DESCRIBED = 0x00, MOST_DESCRIPTORS = 4, CODE_TRUE = 0x41, WIDE = 0x10 };

/* Each is one more than the type, so that 0 is a code that does not exist. */
#define OF(type) (DATUM_##type + 1)
static const uint8_t types[256] = {
    [0x40] = OF(NULL),    [0x41] = OF(BOOL),   [0x42] = OF(BOOL),   [0x43] = OF(UINT),   [0x44] = OF(ULONG),
    [0x45] = OF(LIST),    [0x50] = OF(UBYTE),  [0x51] = OF(BYTE),   [0x52] = OF(UINT),   [0x53] = OF(ULONG),
    [0x54] = OF(INT),     [0x55] = OF(LONG),   [0x56] = OF(BOOL),   [0x60] = OF(USHORT), [0x61] = OF(SHORT),
    [0x70] = OF(UINT),    [0x71] = OF(INT),    [0x72] = OF(FLOAT),  [0x73] = OF(CHAR),   [0x74] = OF(DECIMAL),
    [0x80] = OF(ULONG),   [0x81] = OF(LONG),   [0x82] = OF(DOUBLE), [0x83] = OF(TIME),   [0x84] = OF(DECIMAL),
    [0x94] = OF(DECIMAL), [0x98] = OF(UUID),   [0xa0] = OF(BINARY), [0xa1] = OF(STRING), [0xa3] = OF(SYMBOL),
    [0xb0] = OF(BINARY),  [0xb1] = OF(STRING), [0xb3] = OF(SYMBOL), [0xc0] = OF(LIST),   [0xc1] = OF(MAP),
    [0xd0] = OF(LIST),    [0xd1] = OF(MAP),    [0xe0] = OF(ARRAY),  [0xf0] = OF(ARRAY),
};

/* What is written. Those of varying size are the narrow ones. */
static const uint8_t codes[] = {
    [DATUM_NULL] = 0x40,   [DATUM_BOOL] = 0x42,   [DATUM_UBYTE] = 0x50,  [DATUM_USHORT] = 0x60, [DATUM_UINT] = 0x70,
    [DATUM_ULONG] = 0x80,  [DATUM_BYTE] = 0x51,   [DATUM_SHORT] = 0x61,  [DATUM_INT] = 0x71,    [DATUM_LONG] = 0x81,
    [DATUM_TIME] = 0x83,   [DATUM_FLOAT] = 0x72,  [DATUM_DOUBLE] = 0x82, [DATUM_CHAR] = 0x73,   [DATUM_UUID] = 0x98,
    [DATUM_BINARY] = 0xa0, [DATUM_STRING] = 0xa1, [DATUM_SYMBOL] = 0xa3, [DATUM_LIST] = 0xc0,   [DATUM_MAP] = 0xc1,
    [DATUM_ARRAY] = 0xe0,
};

static const struct {
    const char *symbol;
    uint64_t code;
} descriptors[] = {
    {"amqp:header:list", IS_HEADER},
    {"amqp:delivery-annotations:map", IS_DELIVERY_ANNOTATIONS},
    {"amqp:message-annotations:map", IS_MESSAGE_ANNOTATIONS},
    {"amqp:properties:list", IS_PROPERTIES},
    {"amqp:application-properties:map", IS_APPLICATION_PROPERTIES},
    {"amqp:data:binary", IS_DATA},
    {"amqp:amqp-sequence:list", IS_SEQUENCE},
    {"amqp:amqp-value:*", IS_VALUE},
    {"amqp:footer:map", IS_FOOTER},
    {"amqp:accepted:list", IS_ACCEPTED},
    {"amqp:rejected:list", IS_REJECTED},
    {"amqp:released:list", IS_RELEASED},
    {"amqp:modified:list", IS_MODIFIED},
    {"amqp:delete-on-close:list", IS_DELETE_ON_CLOSE},
    {"amqp:declare:list", IS_DECLARE},
    {"amqp:discharge:list", IS_DISCHARGE},
    {"amqp:transactional-state:list", IS_TRANSACTIONAL_STATE},
    {"apache.org:no-local-filter:list", IS_NO_LOCAL},
    {"apache.org:selector-filter:string", IS_SELECTOR},
};

static bool has_fixed_size(uint8_t code) { return code < 0xa0; }

/* Of the value if that is fixed, and otherwise of its size and its count. */
static size_t width_of(uint8_t code) {
    if (has_fixed_size(code)) return code < 0x50 ? 0 : (size_t)1 << ((code >> 4) - 5);
    return code & WIDE ? sizeof(uint32_t) : 1;
}

static uint64_t number_of(Str bytes) {
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.len; i++) bits = bits << 8 | (uint8_t)bytes.data[i];
    return bits;
}

static Datum read_content(ByteReader *in, uint8_t code) {
    in->failed |= !types[code];
    if (in->failed) return (Datum){0};
    size_t width = width_of(code);
    Datum self = {(DatumType)(types[code] - 1)};
    self.bytes = read_bytes(in, has_fixed_size(code) ? width : number_of(read_bytes(in, width)));
    if (in->failed) return (Datum){0};
    if (self.type <= DATUM_CHAR) self.bits = number_of(self.bytes);
    if (self.type == DATUM_BOOL) self.bits = code == CODE_TRUE || self.bits;
    if (self.type >= DATUM_BYTE && self.type <= DATUM_LONG && width < sizeof self.bits && self.bytes.data[0] & 0x80)
        self.bits |= UINT64_MAX << 8 * width;
    if (self.type >= DATUM_LIST && !has_fixed_size(code)) {
        ByteReader content = {self.bytes};
        self.bits = number_of(read_bytes(&content, width));
        self.bytes = content.rest;
        in->failed = content.failed;
    }
    return self;
}

static uint64_t read_descriptor(ByteReader *in) {
    Datum given = read_content(in, read_u8(in));
    if (given.type == DATUM_ULONG) return given.bits ? given.bits : IS_UNKNOWN;
    in->failed |= given.type != DATUM_SYMBOL && given.type != DATUM_STRING;
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (str_equal(given.bytes, str_of(descriptors[i].symbol))) return descriptors[i].code;
    return IS_UNKNOWN;
}

static uint8_t read_constructor(ByteReader *in, uint64_t *outermost) {
    uint8_t code = read_u8(in);
    *outermost = 0;
    for (size_t i = 0; code == DESCRIBED && i < MOST_DESCRIPTORS; i++) {
        uint64_t descriptor = read_descriptor(in);
        if (!i) *outermost = descriptor;
        code = read_u8(in);
    }
    in->failed |= !types[code];
    return code;
}

Datum datum_read(ByteReader *in) {
    Str start = in->rest;
    uint64_t descriptor;
    Datum self = read_content(in, read_constructor(in, &descriptor));
    self.descriptor = descriptor;
    self.encoded = str_slice(start, 0, start.len - in->rest.len);
    return in->failed ? (Datum){0} : self;
}

Datum datum_undescribed(const Datum *self) {
    ByteReader in = {self->encoded};
    if (read_u8(&in) != DESCRIBED) return *self;
    read_descriptor(&in);
    return datum_read(&in);
}

DatumItems datum_items(const Datum *self) {
    if (self->type < DATUM_LIST) return (DatumItems){0};
    DatumItems items = {{self->bytes}, self->bits};
    if (self->type == DATUM_ARRAY) items.code = read_constructor(&items.in, &items.descriptor);
    return items;
}

bool datum_next(DatumItems *items, Datum *out) {
    *out = (Datum){0};
    if (!items->left) return false;
    items->left--;
    *out = items->code ? read_content(&items->in, items->code) : datum_read(&items->in);
    if (items->code) out->descriptor = items->descriptor;
    return !items->in.failed;
}

static bool is_sound_within(const Datum *self, size_t depth, size_t *budget) {
    if (self->type < DATUM_LIST) return true;
    if (depth == MOST_HEADER_DEPTH || self->bits > *budget || (self->type == DATUM_MAP && self->bits % 2)) return false;
    *budget -= self->bits;
    DatumItems items = datum_items(self);
    for (Datum item; datum_next(&items, &item);)
        if (!is_sound_within(&item, depth + 1, budget)) return false;
    return read_all(&items.in);
}

bool datum_is_sound(const Datum *self, size_t *budget) { return is_sound_within(self, 0, budget); }

void datum_fields(const Datum *list, Datum fields[], size_t count) {
    DatumItems items = list->type == DATUM_LIST ? datum_items(list) : (DatumItems){0};
    for (size_t i = 0; i < count; i++) datum_next(&items, &fields[i]);
}

Datum datum_field(const Datum *list, size_t index) {
    DatumItems items = list->type == DATUM_LIST ? datum_items(list) : (DatumItems){0};
    Datum field;
    for (size_t i = 0; i <= index; i++) datum_next(&items, &field);
    return field;
}

Datum datum_find(const Datum *map, Str key) {
    DatumItems items = map->type == DATUM_MAP ? datum_items(map) : (DatumItems){0};
    for (Datum name, value; datum_next(&items, &name) && datum_next(&items, &value);)
        if (str_equal(datum_text(&name), key)) return value;
    return (Datum){0};
}

bool datum_has_symbol(const Datum *one_or_many, Str symbol) {
    DatumItems items = datum_items(one_or_many);
    for (Datum each; datum_next(&items, &each);)
        if (str_equal(datum_text(&each), symbol)) return true;
    return str_equal(datum_text(one_or_many), symbol);
}

static void put_big_endian(Buf *out, uint64_t bits, size_t width) {
    bits = htobe64(bits);
    buf_append(out, (const char *)&bits + sizeof bits - width, width);
}

void datum_put_descriptor(Buf *out, uint64_t descriptor) {
    enum { SMALL_ULONG = 0x53 };
    if (!descriptor) return;
    put_u8(out, DESCRIBED);
    if (descriptor > UINT8_MAX) {
        datum_put_number(out, DATUM_ULONG, descriptor);
        return;
    }
    put_u8(out, SMALL_ULONG);
    put_u8(out, (uint8_t)descriptor);
}

void datum_put_number(Buf *out, DatumType type, uint64_t bits) {
    assert(type <= DATUM_CHAR);
    put_u8(out, type == DATUM_BOOL && bits ? CODE_TRUE : codes[type]);
    put_big_endian(out, bits, width_of(codes[type]));
}

void datum_put_bytes(Buf *out, DatumType type, Str bytes) {
    uint8_t code = bytes.data ? codes[type] | (bytes.len > UINT8_MAX ? WIDE : 0) : codes[DATUM_NULL];
    put_u8(out, code);
    if (!has_fixed_size(code)) put_big_endian(out, bytes.len, width_of(code));
    buf_put(out, bytes);
}

void datum_put_copy(Buf *out, const Datum *field) {
    if (field->encoded.len)
        buf_put(out, field->encoded);
    else
        datum_put_null(out);
}

Compound compound_begin(Buf *out, uint64_t descriptor, DatumType type) {
    datum_put_descriptor(out, descriptor);
    put_u8(out, codes[type] | WIDE);
    Compound self = {out, out->len};
    put_u64(out, 0);
    return self;
}

void compound_end(const Compound *self) {
    uint32_t size = (uint32_t)(self->out->len - self->start - sizeof size);
    memcpy(self->out->data + self->start, (uint32_t[]){htobe32(size), htobe32(self->count)}, 2 * sizeof size);
}
