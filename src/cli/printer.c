/* printer.c: drives a result sink without a job. */
#include "cli/printer.h"

bool printer_open(Printer *printer, const Type *row, const Zone *zone, ResultFormat format, bool live, Error *err) {
    printer->sink = result_sink_open(&printer->arena, &(TableSpec){.row = row, .zone = zone}, format, live, err);
    return printer->sink != NULL;
}

bool printer_write(Printer *printer, const Batch *rows, Error *err) {
    Sink *sink = printer->sink;
    Arena scratch = {0};
    Buf encoded = {.arena = &scratch};
    bool ok = sink->type->encode(sink, rows, &scratch, &encoded, err) &&
              sink->type->write(sink, buf_str(&encoded), err) && sink->type->flush(sink, err);
    arena_free(&scratch);
    return ok;
}

bool printer_finish(Printer *printer, Error *err) {
    return !printer->sink || printer->sink->type->finish(printer->sink, err);
}

void printer_close(Printer *printer) {
    if (printer->sink) printer->sink->type->close(printer->sink);
    printer->sink = NULL;
    arena_free(&printer->arena);
}
