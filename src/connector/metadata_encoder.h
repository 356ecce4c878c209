/* metadata_encoder.h: the metadata columns of rows that are written, as their records' keys, headers and times. */
#pragma once

#include "connector/connector.h"
#include "log/record_batch.h"

#define TIME_OF_COMMIT INT64_MIN /* as a record's time */

typedef struct {
    size_t first, count; /* of those columns */
    const MetadataKind *kinds;
    Expr **values; /* each as the type that a record holds */
} MetadataEncoder;

/* `rest` is the table's row without them. */
bool metadata_encoder_init(MetadataEncoder *self, Arena *arena, const TableSpec *table, const Type **rest, Error *err);
/* Takes those columns out of the rows. It gives a record without a value for each row, or NULL. */
LogRecord *metadata_encode(const MetadataEncoder *self, Batch *rows, Arena *scratch, Error *err);

Str nullable_bytes(const Column *column, size_t row); /* .data is NULL only for a NULL */
