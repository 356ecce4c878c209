/* format.h: bytes to columns and back, behind one interface. A format knows nothing of files or sockets.
 *
 * Reading one stream of bytes: `begin` looks at its start, once; `cut` finds where records end, in order; and `decode`
 * turns runs of whole records into columns, on many threads at once. The connector has already taken off any
 * byte-order mark and compression. */
#pragma once

#include "base/bytes.h"
#include "base/json.h"
#include "base/option.h"
#include "base/zone.h"
#include "column/batch.h"

enum {
    FORMAT_PADDING = 64,         /* readable bytes, of any value, that follow all input given to a format */
    RECORD_MAX_BYTES = 64 << 20, /* the connector refuses a longer record */
};

typedef struct FormatType FormatType;

typedef struct {
    const Type *row; /* a ROW; fields at any depth that are TYPE_UNUSED are passed over */
    const Settings *settings;
    const Zone *zone;
    bool inferred;     /* the type came from `infer`, so a field that it lacks is an error rather than unwanted */
    const size_t *key; /* the fields of the table's PRIMARY KEY */
    size_t key_count;
} FormatSpec;

/* A format set up for one table. Each format's own struct begins with this; it never changes once made. */
typedef struct {
    const FormatType *type;
    bool skip_bad_records; /* Flink's ignore-parse-errors: the table diverts them */
} Decoder;

/* What `begin` learnt about one stream, such as its separator and the order of its header. Each format defines it. */
typedef void StreamLayout;

typedef struct {
    const StreamLayout *layout; /* NULL when `begin` must see more bytes first */
    size_t skip;                /* bytes before the first record: a header, a '[' */
    bool announced;             /* those could hardly be anything but the start of a stream */
} StreamStart;

/* Where a record lies in the bytes that were decoded. */
typedef struct {
    uint32_t start, len; /* without its line end */
    uint32_t line;       /* how many line ends come before it */
} RecordPlace;

typedef struct {
    RecordPlace place;
    ErrorCode code;
    Str message, hint; /* the message names the field and the cause, but no file or line */
} BadRecord;

typedef struct {
    /* A column for each field of the row type; strings may borrow from the input. Rows that a server has kept as rows
     * have no places, and may have offsets and watermarks of their own. */
    Batch rows;
    RecordPlace *places; /* one for each row */
    BadRecord *bad;      /* in order; these have no row */
    size_t bad_count;
    uint32_t lines; /* line ends in all of the input */
} Decoded;

/* Encoding keeps no state, so any threads may encode at once and the pieces are joined in order. */
typedef struct {
    const FormatType *type;
} Encoder;

struct FormatType {
    const char *name;
    const char *extensions; /* "jsonl|ndjson|json"; the first is given to files that weir writes */
    const Option *options;  /* with their prefix: "csv.header" */
    bool holds_changes;     /* it decodes weights, and encodes an `_op` column (change.h), in a way of its own */
    bool self_closing;      /* a record that ends in a bracket, and reads well, is whole without a line end */

    /* Works out a row type from the first bytes of one or more streams. A sample may stop inside a record unless its
     * `whole` is set. */
    const Type *(*infer)(Arena *arena, const Settings *settings, const Str samples[], const bool whole[], size_t count,
                         Error *err);

    const Decoder *(*decoder_new)(Arena *arena, const FormatSpec *spec, Error *err);
    /* `head` is all that has arrived, and `ended` says that no more will. On a live stream it must answer as soon as
     * the first record is there, or hold up results. With `ended` it always gives a layout or an error. */
    bool (*begin)(const Decoder *decoder, Arena *arena, Str head, bool ended, StreamStart *out, Error *err);
    /* A layout as bytes that every later version must read. A fault in them fails `in`. */
    void (*save_layout)(const Decoder *decoder, const StreamLayout *layout, Buf *out);
    const StreamLayout *(*restore_layout)(const Decoder *decoder, Arena *arena, ByteReader *in);
    /* `data` starts at a record. Returns the end of the first whole record that ends at or after `wanted` (>= 1);
     * failing that, of the last whole one; 0 when there is none. What is left at the end of a stream is decoded as
     * it stands. */
    size_t (*cut)(const StreamLayout *layout, Str data, size_t wanted);
    /* `last` says that `data`, which may then be empty, ends the stream. With `stop_at_bad` it may stop after the
     * first bad record. */
    void (*decode)(const Decoder *decoder, const StreamLayout *layout, Arena *arena, Str data, bool last,
                   bool stop_at_bad, Decoded *out);

    const Encoder *(*encoder_new)(Arena *arena, const FormatSpec *spec, Error *err);
    void (*header)(const Encoder *encoder, Buf *out); /* what a stream starts with; NULL for nothing */
    bool (*encode)(const Encoder *encoder, const Batch *rows, Buf *out, Error *err);
    /* The length of the first of the records that `encode` gave, one for each row. NULL if each is one line. */
    size_t (*record_bytes)(const Encoder *encoder, Str records);
};

extern const FormatType format_json, format_csv, format_debezium;
