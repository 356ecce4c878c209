/* row_groups.h: numbered rows, stored by column in groups of ROW_GROUP. It knows no keys.
 * A row has a cell for each of the ROW type's fields, and after those some words for its owner's use. */
#pragma once

#include "state/row_table.h"

/* Start with the first two, and zeros. Pinning the heap and copying the rest makes a version. */
typedef struct {
    const Type *row;
    size_t word_count;
    Heap heap;
    Ref directory; /* of a Ref for each group */
    size_t count;  /* of rows */
    size_t capacity, directory_capacity;
} RowGroups;

/* Columns as they are stored: those of a nested type have become BYTES, in key.h's encoding. */
const Column *row_groups_flatten(Arena *arena, const Batch *rows);

typedef struct {
    size_t from, to; /* a row of a batch, and the one here that gets its values */
} RowMove;

size_t row_groups_add(RowGroups *self); /* the caller then sets its cells and words */
void row_groups_set(RowGroups *self, const Column *flat, const RowMove *moves, size_t count); /* in order */
void row_groups_remove(RowGroups *self, size_t row); /* the last row takes its number */
void row_groups_tidy(RowGroups *self);               /* after changes. Without rows, it frees the whole heap */

const uint64_t *row_groups_words(const RowGroups *self, size_t word, size_t first); /* to the end of that group */
void row_groups_set_word(RowGroups *self, size_t word, size_t row, uint64_t value);

Column row_groups_read(const RowGroups *self, Arena *arena, size_t column, size_t first, size_t count);
bool row_groups_may_hold(const RowGroups *self, size_t group, size_t column, int64_t least, int64_t most);

void row_groups_save(RowGroups *self, Image *image);
void row_groups_restore(RowGroups *self, ImageReader *reader);
