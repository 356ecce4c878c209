/* result.h: turns the rows that libpq gives, as text, back into columns, and prints those. */
#pragma once

#include "cli/printer.h"
#include "connector/postgres/libpq.h"
#include "protocol/postgres/value/value.h"

/* Zeroed but for the first two, it is ready for a result. */
typedef struct {
    ResultFormat format;
    bool is_live;
    Arena arena, batch_arena;
    Printer printer;
    PgStyle style;
    const Type *row;
    PgReader *readers;
    Batch batch;
} ResultRows;

bool result_describe(ResultRows *rows, const PGconn *connection, const PGresult *result,
                     Error *err);                                      /* unless it has been */
bool result_add(ResultRows *rows, const PGresult *result, Error *err); /* its one row */
bool result_flush(ResultRows *rows, Error *err);
void result_close(ResultRows *rows);
