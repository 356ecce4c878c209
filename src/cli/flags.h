/* flags.h: a subcommand's options, declared once for both parsing and --help. */
#pragma once

#include "connector/connector.h"

/* A table of these ends with a zeroed entry. */
typedef struct {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what its value is called in the help; NULL if it takes none */
    bool (*take)(void *target, const char *value, Error *err);
    const char *help; /* NULL to leave it out */
} Flag;

/* Returns the index of the first argument that is not an option, having moved those to the end, or -1 on failure.
 * --help prints `usage` and the table, and ends the process. */
int flags_parse(int argc, char **argv, const char *usage, const Flag *flags, void *target, Error *err);
bool flag_count(const char *name, const char *value, size_t most, size_t *out, Error *err); /* from 1 to `most` */

/* Options that several subcommands have, and their defaults. */
bool flag_threads(const char *value, size_t *out, Error *err);
size_t usual_threads(void);
bool flag_format(const char *value, ResultFormat *out, Error *err);
ResultFormat usual_format(void);
bool flag_port(const char *name, const char *value, uint16_t *out, Error *err); /* 0 too */
bool flag_path(const char *name, const char *value, const char **out, Error *err);
