/* type_bytes.h: a type as bytes that every later version must read. A fault in them fails the reader.
 *
 *     type   kind:u8  precision:u8  scale:u8  [length  padded:u8]  count  (name:sized  type)...
 *
 * Only a declared type has the part in brackets, since an inferred one has no length. */
#pragma once

#include "base/bytes.h"
#include "column/type.h"

void put_inferred_type(Buf *out, const Type *type);
void put_declared_type(Buf *out, const Type *type);
const Type *read_inferred_type(Arena *arena, ByteReader *in);
const Type *read_declared_type(Arena *arena, ByteReader *in);
const Type *type_copy(Arena *arena, const Type *type); /* at every depth, with its names */
