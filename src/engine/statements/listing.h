/* listing.h: makes a Listing a value at a time, row by row. */
#pragma once

#include "engine/parts.h"

typedef struct {
    Arena *arena;
    Listing listing;
    size_t column;
} Lister;

Lister lister_new(Arena *arena, const Type *row);
const Type *row_of_columns(Arena *arena, const char *columns); /* "name STRING, size BIGINT" */

void list_text(Lister *lister, Str text);         /* copied */
void list_text_or_null(Lister *lister, Str text); /* NULL if it is empty */
void list_number(Lister *lister, int64_t number); /* of any type that is held as one */
void list_count(Lister *lister, int64_t number);  /* NULL if it is negative */
void list_time(Lister *lister, Timestamp time);   /* NULL if it is no date, as before the first watermark */
void list_flag(Lister *lister, bool flag);
void list_null(Lister *lister);
