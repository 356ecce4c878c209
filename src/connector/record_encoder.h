/* record_encoder.h: rows as Kafka's records, for a server's own topics and for those of another cluster. Any threads
 * may encode at once. */
#pragma once

#include "connector/metadata_encoder.h"

/* Makes a key or a value of some of a row's columns. A zeroed one makes nulls. */
typedef struct {
    const Encoder *encoder; /* NULL for the format 'raw' */
    const size_t *columns;  /* NULL for the first `count` */
    size_t count;
    bool is_used;
} FieldsEncoder;

const Type *row_of_fields(Arena *arena, const Type *row, const size_t columns[], size_t count);
const Str *fields_encode(const FieldsEncoder *self, const Batch *rows, Arena *scratch, Error *err); /* one a row */

typedef struct {
    MetadataEncoder metadata;
    FieldsEncoder key, value; /* of the row without its metadata */
    bool has_tombstones;      /* the row ends in `_op`, and a delete has a null value */
} RecordEncoder;

const LogRecord *records_encode(const RecordEncoder *self, const Batch *rows, Arena *scratch, Error *err);

/* As a varint, the length plus one, and then the bytes; or 0 for null. */
static inline void put_nullable(Buf *out, Str bytes) {
    put_varint(out, bytes.data ? bytes.len + 1 : 0);
    buf_put(out, bytes);
}

static inline Str read_nullable(ByteReader *in) {
    uint64_t len = read_varint(in);
    return len ? read_bytes(in, len - 1) : (Str){0};
}
