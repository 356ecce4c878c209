/* row_table.h: the rows that stand in a result, by column, in one Heap. A scan borrows the columns where it can, and a
 * pinned version stays as it is while the table goes on. One thread writes at a time; any may read a pinned version.
 * Rows are numbered from 0 without gaps, in the order in which they were added, until one is removed. */
#pragma once

#include "column/batch.h"
#include "state/image.h"

/* It is borrowed, and must outlive the table and its versions. */
typedef struct {
    const Type *row;
    bool updates; /* rows may be removed */
    bool keyed;   /* no two rows agree in the key, which may have no columns */
    const size_t *key;
    size_t key_count;
    bool timed; /* each row keeps the watermark that it came with */
} RowShape;

typedef struct RowTable RowTable;

RowTable *row_table_new(const RowShape *shape); /* it holds no page until it has a row */
RowTable *row_table_pin(RowTable *table);       /* a pinned version may be pinned again, by any thread */
void row_table_free(RowTable *table);
/* As heap_rest. A version that was pinned before it keeps the whole page, so pin afterwards. */
void row_table_rest(RowTable *table);
void row_table_save(RowTable *table, Image *image);
void row_table_restore(RowTable *table, ImageReader *reader); /* on a new one */

const RowShape *row_table_shape(const RowTable *table);
size_t row_table_count(const RowTable *table);
size_t row_table_bytes(const RowTable *table);

/* Applies a batch in order; it reads the columns, `weights`, and `watermarks` if the shape is timed. Under a key, a row
 * replaces that of its key, and only the key of a removal counts. Removing a row that is not there does nothing. */
void row_table_apply(RowTable *table, Arena *scratch, const Batch *changes);

/* For each row, in key.h's encoding: its key, or all of it if the shape has none. */
Str *row_table_identities(const RowShape *shape, Arena *arena, const Batch *rows);
/* `key` is the key's columns in key.h's encoding. False if no row has it. */
bool row_table_find(const RowTable *table, Str key, size_t *row);

enum { ROW_GROUP = 2048 }; /* rows are stored in groups of so many */

/* Rows that lie in one group. `wanted` is the shape's row with any parts marked unused. The batch has only columns, and
 * `watermarks` if the shape is timed. It borrows from the table, so is good until that changes or is freed. */
Batch row_table_read(const RowTable *table, Arena *arena, const Type *wanted, size_t first, size_t count);
/* False only if no row of the group has a value from `least` to `most` in this column of LAYOUT_I64. */
bool row_table_may_hold(const RowTable *table, size_t group, size_t column, int64_t least, int64_t most);

/* Calls `take` with batches that turn `before` into `after`, two tables of the same columns and key, until it returns
 * false. They have `weights`, `watermarks` if `after` is timed, and no change for a row that is in both. Under a key, a
 * changed row's removal comes directly before its addition, in one batch. Additions keep the order of `after`.
 * Both halves of a change have the new row's watermark, and other removals their own. */
bool row_table_diff(const RowTable *before, const RowTable *after, bool (*take)(void *context, const Batch *changes),
                    void *context);
