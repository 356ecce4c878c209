/* address.h: where a PostgreSQL server is and how to log in, from a table's 'url', 'username' and 'password'.
 * No message shows a part of the URL that could belong to a password. */
#pragma once

#include "base/buf.h"
#include "base/option.h"

typedef struct {
    Buf keywords, values;    /* of const char *, for libpq, each ending with NULL. The last of a keyword counts */
    const char *search_path; /* or NULL */
    int64_t connect_micros, answer_micros; /* how long the server may be silent */
} PostgresAddress;

extern const Option postgres_address_options[];

bool postgres_address_read(Arena *arena, const Settings *settings, PostgresAddress *out, Error *err);
