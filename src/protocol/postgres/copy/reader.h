/* reader.h: what the files of COPY FROM share. read.c keeps the bytes of an unfinished record and the batch; a format
 * finds the records and their fields, and remembers how far it has looked, so that it never starts a record over. */
#pragma once

#include "protocol/postgres/copy/copy.h"

typedef struct {
    Str text;
    bool is_null;
} PgField;

struct PgCopyIn {
    const PgCopy *copy;
    PgFailure *failure;
    Loader *loader;
    const Type *row;
    Arena arena, batch_arena;
    PgReader *readers;
    const bool *never_null, *quoted_null; /* FORCE_NOT_NULL and FORCE_NULL */
    PgField *fields;                      /* room for one more than there are columns */

    Batch batch;
    uint64_t batch_line; /* of its first row */
    uint64_t rows, line; /* in the binary format, each row is a line */
    Buf unfinished;

    bool begun, ended;  /* past the byte-order mark or the signature; past the mark of the end */
    size_t scanned;     /* bytes of the unfinished record */
    size_t fields_seen; /* binary: in those bytes */
    bool in_quotes, has_line_end, ends_lines_with_cr, awaits_header;
    uint64_t inner_lines; /* line ends in those bytes */
    bool stops[256];      /* the bytes that matter in finding a line's end */
};

/* These take the whole records at the start of `*data` off it. With `last`, no more is to come. */
bool pg_copy_read_lines(PgCopyIn *reader, Str *data, bool last);
bool pg_copy_read_tuples(PgCopyIn *reader, Str *data, bool last);

bool pg_copy_add_row(PgCopyIn *reader); /* of `fields`, whose text is in the batch's arena */
bool pg_copy_place(PgCopyIn *reader);   /* adds the line to a failure; returns false */
