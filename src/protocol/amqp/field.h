/* field.h: the typed fields of methods and of properties, each tied to a member of a struct. */
#pragma once

#include "base/error.h"
#include "protocol/amqp/wire.h"

typedef enum {
    FIELD_END,
    FIELD_OCTET = 1, /* a uint64_t, of this many bytes on the wire */
    FIELD_SHORT = 2,
    FIELD_LONG = 4,
    FIELD_LONG_LONG = 8,
    FIELD_BIT,        /* a bool. Neighbours share an octet */
    FIELD_SHORT_TEXT, /* the rest are a Str */
    FIELD_LONG_TEXT,
    FIELD_TABLE, /* as headers */
} AmqpFieldType;

typedef struct {
    AmqpFieldType type;
    size_t offset;
} AmqpField;

/* Neither takes a bit. Reading fails only on a table; a short read is left in `in`. */
bool amqp_field_read(ByteReader *in, AmqpField field, void *object, Arena *arena, Error *err);
void amqp_field_put(Buf *out, AmqpField field, const void *object);

/* These take a list, up to FIELD_END. ERR_DATA means that the bytes are malformed. */
bool amqp_fields_read(Str bytes, const AmqpField fields[], void *object, Arena *arena, Error *err);
void amqp_fields_put(Buf *out, const AmqpField fields[], const void *object);
bool amqp_fields_end(const ByteReader *in, Error *err);
