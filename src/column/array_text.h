/* array_text.h: an array as PostgreSQL writes it: {1,"a b",NULL}. */
#pragma once

#include "column/column.h"

typedef enum {
    ARRAY_TEXT_OK,
    ARRAY_TEXT_MALFORMED,
    ARRAY_TEXT_DIMENSIONS, /* it has several, or bounds of its own */
} ArrayTextStatus;

/* Appends the elements to a column of STRING. After a failure, some may have been. */
ArrayTextStatus array_text_split(Arena *arena, Str text, Column *elements);
