/* position.h: a sink's row in weir_positions, beside its target. It is read and moved within the caller's transactions,
 * under its row lock, so a transaction that an earlier connection left undecided is waited for. */
#pragma once

#include "connector/postgres/target.h"

typedef struct {
    const char *sink;  /* the row's key */
    const char *table; /* quoted, with its schema */
    int64_t run;       /* each start of the job takes a higher one, which shuts out the rest; 0 until it has */
    bool has_row;
} Position;

/* Makes the table if need be. `at` is left alone if the sink has no row. */
bool position_claim(Position *position, Dialog *dialog, Arena *arena, const Target *target, int64_t *at, Error *err);
/* The statement gives no row unless the position was `from`, and this run's. */
size_t position_queue_move(const Position *position, Dialog *dialog, Arena *scratch, const Target *target, int64_t from,
                           int64_t to);
void position_note_commit(Position *position); /* of a move */
void position_queue_forget(const Position *position, Dialog *dialog, Arena *scratch);
