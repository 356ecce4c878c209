/* cli.h: what the subcommands share. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { EXIT_JOB_FAILED = 1, EXIT_WRONG_USE = 2 };
enum { USUAL_PG_PORT = 7432 };
#define USUAL_DATA_FOLDER "weir-data"

int command_run(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_sql(int argc, char **argv);
int command_user(int argc, char **argv);
int command_test(int argc, char **argv);
int command_check(int argc, char **argv);

/* An error as the user sees it. Its line of `sql` is given the number `line`, unless that is 0. */
void write_error(const Error *err, Str sql, size_t line, Buf *out);
/* Prints an error on standard error, with the line of `sql` that it points at, and returns `status`. */
int report_error(const Error *err, Str sql, int status);
int status_of(const Error *err); /* for a command that reads no input rows: whose fault it was */
