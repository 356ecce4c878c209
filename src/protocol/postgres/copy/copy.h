/* copy.h: the data of COPY, in the text, CSV and binary formats (PostgreSQL's manual, COPY, "File Formats"). */
#pragma once

#include "engine/session.h"
#include "protocol/postgres/value/value.h"

#define PG_COPY_SIGNATURE STR("PGCOPY\n\377\r\n\0")

typedef enum { COPY_TEXT, COPY_CSV, COPY_BINARY } PgCopyFormat;
typedef enum { HEADER_NONE, HEADER_PRESENT, HEADER_MATCH } PgCopyHeader;

/* What a COPY statement says. */
typedef struct {
    AstNames table, columns;
    PgCopyFormat format;
    PgCopyHeader header;
    char delimiter, quote, escape;
    Str null;
    bool force_quote_all;
    AstNames force_quote, force_not_null, force_null;
} PgCopy;

/* A flag for each field of `row`, set for those that an option names. NULL if one is not there. */
const bool *pg_copy_flags(Arena *arena, const AstNames *names, const Type *row, PgFailure *failure);
void pg_copy_respond(char letter, const PgCopy *copy, const Type *row, Buf *out); /* CopyInResponse, CopyOutResponse */

/* COPY TO. Each of these appends whole messages. */
typedef struct PgCopyOut PgCopyOut;

PgCopyOut *pg_copy_out_begin(Arena *arena, const PgCopy *copy, const Type *row, const PgStyle *style, Buf *out,
                             PgFailure *failure);
void pg_copy_out_row(PgCopyOut *writer, const Batch *rows, size_t row, Buf *out);
void pg_copy_out_end(PgCopyOut *writer, Buf *out);

/* COPY FROM. The data may be cut anywhere. After a failure it can only be closed. */
typedef struct PgCopyIn PgCopyIn;

PgCopyIn *pg_copy_in_open(Session *session, const PgCopy *copy, const PgStyle *style, Buf *out, PgFailure *failure);
bool pg_copy_in_feed(PgCopyIn *reader, Str data);
bool pg_copy_in_finish(PgCopyIn *reader, uint64_t *rows);
void pg_copy_in_close(PgCopyIn *reader);
