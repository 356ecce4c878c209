/* url.h: the 'url' of an http table, such as https://host/docs/{id}. Whatever a value holds, it stays within its own
 * segment of the path or parameter of the query. No message shows the URL, which may be a secret. */
#pragma once

#include "connector/connector.h"

typedef struct {
    Str before;
    size_t key; /* which column of the PRIMARY KEY follows that */
} UrlPart;

typedef struct {
    UrlPart *parts;
    size_t count; /* 0, or else they name all of the key */
    Str end;
    Str password; /* decoded; may be empty */
} Url;

bool url_parse(Arena *arena, const Setting *setting, const TableSpec *table, Url *out, Error *err);
/* `key` is value:sized for each column. Gives NULL, or why those cannot stand in a URL. */
const char *url_fill(const Url *url, Str key, Buf *out);
