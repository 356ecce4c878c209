/* changes.h: the PostgreSQL sink's rows, as a job stores them and as they are sent. */
#pragma once

#include "base/error.h"
#include "base/zone.h"
#include "column/batch.h"

/* The columns that are written. */
typedef struct {
    const Field *fields;
    size_t width;
    const size_t *key; /* only if rows replace and delete others */
    size_t key_count;
    bool has_deletes; /* a batch has a further column, `_op`, which says so */
} ChangeShape;

typedef struct {
    const Str *values; /* `data` is NULL for NULL */
    bool deletes;
} Change;

typedef struct {
    const Change *items;
    size_t count;
} Changes;

void changes_store(const ChangeShape *shape, const Batch *rows, const Zone *zone, Arena *scratch, Buf *out);
bool changes_load(const ChangeShape *shape, Arena *arena, const Str records[], size_t count, Changes *out, Error *err);
/* The last change of each key, in their order. Without a key, all are `writes`. */
void changes_settle(const ChangeShape *shape, Arena *arena, Changes all, Changes *deletes, Changes *writes);
Str changes_array(Arena *arena, Changes changes, size_t column); /* a text[] in PostgreSQL's binary form */
const char *change_describe(const ChangeShape *shape, Arena *arena, const Change *change); /* for a message */
