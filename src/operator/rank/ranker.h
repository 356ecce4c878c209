/* ranker.h: what the rank operator shares with the three ways in which it holds a key's rows.
 *
 * A row travels as an entry, whose bytes sort as the rows rank:
 *
 *     sort keys | RowOrder, if it breaks ties | the columns that leave, but for the partition's | where those begin
 *
 * The last part is one byte, or four and then LONG_HEAD. Equal rows of an updating input make equal entries. */
#pragma once

#include "operator/keyed.h"
#include "plan/rank/rank.h"

typedef struct Ranker Ranker;

/* One occasion on which a key's rows are brought up to date. */
typedef struct {
    Slot *slot;
    RowOrder order;
    bool restate; /* rows that have not changed are given again too */
} Showing;

/* All zero is a key without rows. */
typedef struct {
    size_t (*state_size)(const Ranker *self);
    bool (*apply)(const Ranker *self, Slot *slot, const Record *record); /* whether there may be something to show */
    void (*show)(const Ranker *self, const Showing *showing);            /* emits the changes since it last did */
    void (*release)(const Ranker *self, Slot *slot);
} Standings;

enum { SHORT_LIST_ROWS = 32 };

extern const Standings best_row;        /* ROW_NUMBER = 1 on appending input */
extern const Standings short_list;      /* ROW_NUMBER up to SHORT_LIST_ROWS on appending input */
extern const Standings ladder_of_tiers; /* anything */

struct Ranker {
    Keyed keyed;
    const Rank *rank;
    const Standings *standings;
    const Type *carried; /* the input's row, of which only the entry's columns are used */
    size_t *columns;     /* the numbers of those */
    size_t column_count;
    size_t *unused; /* the columns of keyed.row that have no values */
    size_t unused_count;
    bool *is_integer; /* for each of its columns */
    size_t standings_size;
    bool numbered; /* something reads the number */
    bool at_once;  /* best_row emits each change as it is applied */
};

enum { LONG_HEAD = 255 };

typedef struct {
    Str head, row;
} EntryParts;

static inline EntryParts entry_parts(Str entry) {
    size_t end = entry.len - 1;
    uint32_t head = (uint8_t)entry.data[end];
    if (UNLIKELY(head == LONG_HEAD)) memcpy(&head, entry.data + (end -= sizeof head), sizeof head);
    return (EntryParts){{entry.data, head}, {entry.data + head, end - head}};
}

/* rank_entries.c */
Str *entries_encode(const Ranker *self, Arena *arena, Arena *scratch, const Batch *rows);
void ranker_emit_at(const Ranker *self, Slot *slot, RowOrder order, Str row, int64_t number, int weight);
void ranker_emit(const Ranker *self, const Showing *showing, Str row, int64_t number, int weight);

/* rank_sieve.c. Leaves out rows that rank->last others of their key in the same batch are ahead of. */
enum { SIEVE_ROWS = 128 };
Batch rank_sieve(Arena *arena, const Rank *rank, const Batch *rows);

/* The watermark at which the partition with this value in its closer is through. */
Timestamp rank_closing_time(const Rank *rank, Timestamp value);
