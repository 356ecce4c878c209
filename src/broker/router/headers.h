/* headers.h: named, typed values, as a message's headers and a queue's arguments are. They are a run of these, in which
 * names may repeat and order is kept:
 *
 *     header   name:sized  type:u8  value
 *     value    nothing | integer:signed | real:u64 | integer:signed scale:u8 | bytes:sized      as its type says */
#pragma once

#include "base/bytes.h"

enum { MOST_HEADER_DEPTH = 32 }; /* of lists and tables. Whoever takes them from outside keeps to it */

/* These numbers are stored. */
typedef enum {
    HEADER_NULL,
    HEADER_BOOL, /* from here on they have an `integer` */
    HEADER_I8,
    HEADER_U8,
    HEADER_I16,
    HEADER_U16,
    HEADER_I32,
    HEADER_U32,
    HEADER_I64,
    HEADER_TIME,    /* in milliseconds since 1970 */
    HEADER_DECIMAL, /* and a `scale` */
    HEADER_F32,     /* these two have a `real` */
    HEADER_F64,
    HEADER_TEXT, /* the rest have `bytes`. A client may send text that is not UTF-8 */
    HEADER_BYTES,
    HEADER_LIST, /* headers without names */
    HEADER_TABLE,
} HeaderType;

typedef struct {
    Str name;
    HeaderType type;
    Str bytes;
    int64_t integer;
    double real;
    uint8_t scale;
} Header;

static inline Header text_header(Str name, Str text) { return (Header){name, HEADER_TEXT, text}; }
static inline Header integer_header(Str name, int64_t value) { return (Header){name, HEADER_I64, .integer = value}; }
static inline bool header_is_integer(const Header *self) { return self->type >= HEADER_I8 && self->type <= HEADER_I64; }

void header_put(Buf *headers, Header header);
bool header_next(Str *rest, Header *out);                   /* false at the end */
bool header_find(Str headers, Str name, Header *out);       /* the first of that name */
Str header_text(Str headers, Str name);                     /* .data is NULL unless there is one, and it is text */
bool header_values_equal(const Header *a, const Header *b); /* 1 is 1.0, of any width, and text is its bytes */
Str headers_sorted(Arena *arena, Str headers);              /* by name */

/* For a protocol whose headers have no types: text and bytes as they are, and anything else as JSON. */
void header_write_plain(const Header *header, Buf *out);
void headers_write_json(Str headers, Buf *out); /* an object. What is not UTF-8 is in base64 */
