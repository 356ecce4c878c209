/* dialog.h: a connection to PostgreSQL that waits only in trip_wait. A failure that may pass by itself is ERR_IO. */
#pragma once

#include "connector/postgres/address.h"
#include "connector/postgres/libpq.h"
#include "connector/remote.h"

enum { DIALOG_MAX_QUEUED = 8 };

typedef struct {
    PostgresAddress address;
    const Trip *trip;
    PGconn *connection;
    size_t queued;
    bool is_broken; /* something could not be queued */
    PGresult *results[DIALOG_MAX_QUEUED];
    char state[6]; /* the SQLSTATE of the latest failure; empty if it was not the server that refused */
} Dialog;

bool dialog_open(Dialog *dialog, const Trip *trip, Error *err); /* closes any earlier connection */
void dialog_close(Dialog *dialog);

/* These queue a statement, and give the index that its result will have. Both copy their arguments. */
size_t dialog_queue_binary(Dialog *dialog, const char *sql, size_t count, const char *const values[],
                           const int lengths[]);
size_t dialog_queue_text(Dialog *dialog, const char *sql, size_t count, const char *const values[]);
static inline size_t dialog_queue(Dialog *dialog, const char *sql) { return dialog_queue_text(dialog, sql, 0, NULL); }
#define DIALOG_QUEUE(dialog, sql, ...)                                                                                 \
    dialog_queue_text(dialog, sql, COUNT_OF(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__})

/* Runs what is queued in one round trip, up to the first failure. The results last until the next run. */
bool dialog_run(Dialog *dialog, Error *err);
bool dialog_failed_with(const Dialog *dialog, const char *states); /* "22|42P10": classes or whole SQLSTATEs */
