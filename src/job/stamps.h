/* stamps.h: what a topic knows of each record, as metadata columns. */
#pragma once

#include "connector/connector.h"

/* The stamps of those offsets, which must be the chunk's and in order. */
const RecordStamp **stamps_of(Arena *arena, const Chunk *chunk, const int64_t offsets[], size_t count);

bool stamps_give(MetadataKind kind);
/* Whether the stamp has a value for a column of the type, which may leave parts unused. */
bool stamp_fits(const RecordStamp *stamp, MetadataKind kind, const Type *type, Error *err);
Column stamps_column(Arena *arena, const RecordStamp *const stamps[], size_t count, MetadataKind kind,
                     const Type *type);
