/* datum.h: the types of AMQP 1.0 (part 1 of the standard), read in place and written. Proton's own decoder copies,
 * holds at most 65,535 values, recurses without limit and does not say where a value lay. */
#pragma once

#include "base/bytes.h"

/* The standard's descriptors, and those of the two filters that JMS uses. */
enum {
    IS_OPEN = 0x10,
    IS_BEGIN,
    IS_ATTACH,
    IS_FLOW,
    IS_TRANSFER,
    IS_DISPOSITION,
    IS_DETACH,
    IS_END,
    IS_CLOSE,
    IS_ERROR = 0x1d,
    IS_RECEIVED = 0x23,
    IS_ACCEPTED,
    IS_REJECTED,
    IS_RELEASED,
    IS_MODIFIED,
    IS_SOURCE,
    IS_TARGET,
    IS_DELETE_ON_CLOSE = 0x2b,
    IS_COORDINATOR = 0x30,
    IS_DECLARE,
    IS_DISCHARGE,
    IS_DECLARED,
    IS_TRANSACTIONAL_STATE,
    IS_SASL_MECHANISMS = 0x40,
    IS_SASL_INIT,
    IS_SASL_CHALLENGE,
    IS_SASL_RESPONSE,
    IS_SASL_OUTCOME,
    IS_HEADER = 0x70,
    IS_DELIVERY_ANNOTATIONS,
    IS_MESSAGE_ANNOTATIONS,
    IS_PROPERTIES,
    IS_APPLICATION_PROPERTIES,
    IS_DATA,
    IS_SEQUENCE,
    IS_VALUE,
    IS_FOOTER,
};
#define IS_NO_LOCAL UINT64_C(0x0000468C00000003)
#define IS_SELECTOR UINT64_C(0x0000468C00000004)
#define IS_UNKNOWN UINT64_MAX

enum { UUID_BYTES = 16 };

typedef enum {
    DATUM_NULL,
    DATUM_BOOL,
    DATUM_UBYTE,
    DATUM_USHORT,
    DATUM_UINT,
    DATUM_ULONG,
    DATUM_BYTE,
    DATUM_SHORT,
    DATUM_INT,
    DATUM_LONG,
    DATUM_TIME,
    DATUM_FLOAT,
    DATUM_DOUBLE,
    DATUM_CHAR,
    DATUM_DECIMAL,
    DATUM_UUID,
    DATUM_BINARY,
    DATUM_STRING,
    DATUM_SYMBOL,
    DATUM_LIST,
    DATUM_MAP,
    DATUM_ARRAY,
} DatumType;

/* A zeroed one is null. */
typedef struct {
    DatumType type;
    uint64_t descriptor; /* 0 if it has none */
    uint64_t bits;       /* of a number, with its sign extended; or how many items it has */
    Str bytes;           /* its content */
    Str encoded;         /* all of it, unless it is in an array */
} Datum;

typedef struct {
    ByteReader in;
    uint64_t left, descriptor;
    uint8_t code; /* an array's */
} DatumItems;

Datum datum_read(ByteReader *in);           /* it does not look at a list's items */
Datum datum_undescribed(const Datum *self); /* without its outermost descriptor, for it may have another */
/* Whether it is whole at every depth, nested no deeper than headers may be, and has no more than `*budget` values. */
bool datum_is_sound(const Datum *self, size_t *budget);

DatumItems datum_items(const Datum *self); /* none, unless it is a list, map or array */
bool datum_next(DatumItems *items, Datum *out);
void datum_fields(const Datum *list, Datum fields[], size_t count); /* those that it lacks are null */
Datum datum_field(const Datum *list, size_t index);
Datum datum_find(const Datum *map, Str key);
bool datum_has_symbol(const Datum *one_or_many, Str symbol);

/* .data is NULL unless it is a string or a symbol. */
static inline Str datum_text(const Datum *self) {
    return self->type == DATUM_STRING || self->type == DATUM_SYMBOL ? self->bytes : (Str){0};
}
static inline bool datum_is_true(const Datum *self) { return self->type == DATUM_BOOL && self->bits; }
static inline bool datum_is_integer(const Datum *self) { return self->type >= DATUM_UBYTE && self->type <= DATUM_TIME; }

/* A list or map that is being written. What is put in it is counted. */
typedef struct {
    Buf *out;
    size_t start;
    uint32_t count;
} Compound;

Compound compound_begin(Buf *out, uint64_t descriptor, DatumType type);
void compound_end(const Compound *self);
static inline Buf *next_in(Compound *self) {
    self->count++;
    return self->out;
}

void datum_put_descriptor(Buf *out, uint64_t descriptor);
void datum_put_number(Buf *out, DatumType type, uint64_t bits); /* of any type up to DATUM_CHAR */
void datum_put_bytes(Buf *out, DatumType type, Str bytes);      /* null if .data is NULL */
void datum_put_copy(Buf *out, const Datum *field);
static inline void datum_put_null(Buf *out) { datum_put_number(out, DATUM_NULL, 0); }
