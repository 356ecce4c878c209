/* printer.h: a statement's rows on standard output, as `weir run` prints them. */
#pragma once

#include "connector/connector.h"

/* A zeroed one is closed. */
typedef struct {
    Arena arena;
    Sink *sink;
} Printer;

/* `row` must last until it is closed. A live table shows its rows at each flush. */
bool printer_open(Printer *printer, const Type *row, const Zone *zone, ResultFormat format, bool live, Error *err);
bool printer_write(Printer *printer, const Batch *rows, Error *err); /* and flushes */
bool printer_finish(Printer *printer, Error *err);
void printer_close(Printer *printer);
