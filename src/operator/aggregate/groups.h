/* groups.h: finds the rows of one batch that have equal keys. */
#pragma once

#include "column/batch.h"

typedef struct {
    size_t count;
    uint32_t *of_row;    /* each row's group; groups are numbered as they first appear */
    uint32_t *first_row; /* of each group */
} Groups;

/* Rows are together when they agree in the `keys` columns and in each array of `labels`. */
Groups groups_make(Arena *arena, const Batch *rows, const size_t *keys, size_t key_count, const int64_t *const labels[],
                   size_t label_count);
