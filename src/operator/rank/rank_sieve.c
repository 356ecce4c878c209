/* rank_sieve.c: drops rows that cannot be among their key's first, before they are encoded and exchanged. This is what
 * makes a hot key cheap. Rows that tie with the last of the first are kept, so the sieve never breaks a tie. */
#include "column/key.h"
#include "operator/aggregate/groups.h"
#include "operator/rank/ranker.h"

typedef struct {
    const Rank *rank;
    const Batch *rows;
    const int64_t *leading; /* the first sort key, if it is a number without NULLs */
    int64_t flip;
} Sieve;

static int compare_fully(const Sieve *sieve, size_t a, size_t b) {
    for (const SortKey *key = sieve->rank->keys; key < sieve->rank->keys + sieve->rank->key_count; key++) {
        const Column *column = &sieve->rows->columns[key->column];
        int nulls = column_is_null(column, b) - column_is_null(column, a);
        if (nulls) return key->nulls_first ? nulls : -nulls;
        int order = key->descending ? key_compare(column, b, column, a) : key_compare(column, a, column, b);
        if (order) return order;
    }
    return 0;
}

static inline bool is_ahead(const Sieve *sieve, size_t a, size_t b) {
    if (sieve->leading && sieve->leading[a] != sieve->leading[b])
        return (sieve->leading[a] ^ sieve->flip) < (sieve->leading[b] ^ sieve->flip);
    return compare_fully(sieve, a, b) < 0;
}

/* The first rows so far of a key that has more than the limit. */
typedef struct {
    uint32_t *rows;
    uint32_t count, total;
} Leaders;

/* Returns false if the row is out of the running. */
static inline bool offer(const Sieve *sieve, Leaders *leaders, uint32_t row) {
    uint32_t limit = (uint32_t)sieve->rank->last, at = leaders->count;
    if (at < limit)
        leaders->count++;
    else if (is_ahead(sieve, leaders->rows[--at], row))
        return false;
    for (; at && is_ahead(sieve, row, leaders->rows[at - 1]); at--) leaders->rows[at] = leaders->rows[at - 1];
    leaders->rows[at] = row;
    return true;
}

Batch rank_sieve(Arena *arena, const Rank *rank, const Batch *rows) {
    size_t limit = (size_t)rank->last, count = 0, left = 0;
    if (rows->len <= 2 * limit) return *rows;
    const Column *first = &rows->columns[rank->keys[0].column];
    Sieve sieve = {rank, rows, type_layout(first->type) == LAYOUT_I64 && !first->nulls ? first->data : NULL,
                   -(int64_t)rank->keys[0].descending};
    Groups groups = groups_make(arena, rows, rank->partition, rank->partition_count, NULL, 0);
    Leaders *leaders = ARENA_ARRAY(arena, Leaders, groups.count);
    for (size_t row = 0; row < rows->len; row++) {
        Leaders *key = &leaders[groups.of_row[row]];
        if (++key->total == 2 * limit) key->rows = ARENA_RAW(arena, uint32_t, limit);
    }

    uint32_t *kept = ARENA_RAW(arena, uint32_t, rows->len);
    for (uint32_t row = 0; row < rows->len; row++) {
        Leaders *key = &leaders[groups.of_row[row]];
        kept[count] = row;
        count += !key->rows || offer(&sieve, key, row);
    }
    for (size_t i = 0; i < count; i++) {
        const Leaders *key = &leaders[groups.of_row[kept[i]]];
        kept[left] = kept[i];
        left += !key->rows || !is_ahead(&sieve, key->rows[limit - 1], kept[i]);
    }
    return left == rows->len ? *rows : batch_gather(arena, rows, kept, left);
}
