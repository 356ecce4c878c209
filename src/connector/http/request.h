/* request.h: a row as the request that it will become. A job stores these, so every later version must read them. A
 * record is one or more of
 *
 *     request   version:u8 = 1  method:u8  key:sized  body:sized
 *     method    0 POST, 1 PUT, 2 DELETE
 *     key       value:sized for each column of the PRIMARY KEY, as text that is not yet percent-encoded
 *     body      the row as JSON. That of a DELETE is not sent, but is listed if the row is diverted */
#pragma once

#include "connector/connector.h"

typedef enum { METHOD_POST, METHOD_PUT, METHOD_DELETE } Method;

typedef struct {
    Method method;
    Str key, body;
} Request;

typedef struct {
    const Encoder *json;
    const size_t *key;
    size_t key_count;
    bool has_op, is_addressed; /* each key has a URL of its own */
} RequestEncoder;

bool requests_encode(const RequestEncoder *encoder, const Batch *rows, Arena *scratch, Buf *out, Error *err);
bool request_read(Str *record, Request *out, Error *err); /* takes the first off it */
