/* endpoint.h: what the options of an http table say. It never changes once it is read. */
#pragma once

#include "connector/http/libcurl.h"
#include "connector/http/url.h"

#define CA_FILE_OPTION "http.security.cert.server"

typedef struct {
    Url url;
    struct curl_slist *headers; /* in the arena */
    Str *secrets;               /* text that no message may hold */
    size_t secret_count;
    Str ca_file; /* a C string, or .data is NULL */
    int64_t timeout, most_under_way;
    bool fails; /* rather than divert a row */
} Endpoint;

extern const Option endpoint_options[];

bool endpoint_read(Arena *arena, const TableSpec *table, Endpoint *out, Error *err); /* and loads libcurl */
