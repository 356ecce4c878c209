/* client.h: a connection to a server, on which statements are run one at a time. A process has one. */
#pragma once

#include "connector/connector.h"
#include "connector/postgres/libpq.h"

typedef struct {
    const char *host, *port, *user; /* NULL leaves it to libpq's environment */
    ResultFormat format;
    bool shows_tags;     /* such as INSERT 0 3, on standard error */
    bool may_read_input; /* COPY FROM STDIN: the SQL is not read from there */
    PGconn *connection;
} Client;

bool client_connect(Client *client, Error *err); /* from then on, SIGINT cancels a statement or interrupts a read */
void client_close(Client *client);
bool client_take_interrupt(void); /* whether there was a SIGINT since the last call */

typedef enum {
    OUTCOME_DONE,
    OUTCOME_STOPPED, /* SUBSCRIBE was interrupted, or nobody reads the output any more */
    OUTCOME_WRONG,   /* the fault of the SQL */
    OUTCOME_FAILED,
} Outcome;

/* An error's position is in `sql`. */
Outcome client_run(Client *client, Str sql, bool is_endless, Error *err);
