/* record_batch.h: Kafka's record batch, version 2, which is how topics hold records. */
#pragma once

#include "base/compression.h"

enum { BATCH_HEADER_BYTES = 61, MAX_BATCH_BYTES = 1 << 30, MAX_UNPACKED_BYTES = 64 << 20 };
enum {
    BATCH_CODEC = 7,
    BATCH_APPEND_TIME = 1 << 3,
    BATCH_TRANSACTIONAL = 1 << 4,
    BATCH_CONTROL = 1 << 5
}; /* attributes */

typedef struct {
    int64_t offset; /* given when it is read */
    int64_t time;   /* in milliseconds, as Kafka has it */
    Str key, value; /* .data is NULL for a null one */
    Str headers;    /* as Kafka encodes them, with their count; empty for none */
} LogRecord;

typedef struct {
    int64_t id; /* -1 for none, as for the others */
    int16_t epoch;
    int32_t sequence;
} Producer;
#define NO_PRODUCER ((Producer){-1, -1, -1})

typedef struct {
    int64_t start, end; /* offsets. Compaction keeps them, whichever records it takes out */
    int64_t first_time, latest_time;
    uint16_t attributes;
    Producer producer;
    uint32_t count;
    Str records; /* those that record_batch_next has yet to give */
} RecordBatch;

/* The records are given offsets from 0. There must be at least one. */
void put_record_batch(Buf *out, Producer producer, uint16_t attributes, const LogRecord records[], size_t count);
/* Some of the records of `original`, with the offsets that they had, and compressed as it was. */
void put_batch_subset(Buf *out, const RecordBatch *original, const LogRecord records[], size_t count);
void put_transaction_marker(Buf *out, Producer producer, bool committed, int64_t time);
void record_batch_set_start(char *batch, int64_t start); /* and the leader's epoch, 0: the checksum leaves both out */

RecordBatch record_batch_header(Str batch); /* of at least BATCH_HEADER_BYTES; it checks nothing */
/* NULL if its length, version and checksum are right, and otherwise what is wrong. It does not look at the records. */
const char *record_batch_fault(Str batch);
/* The one way to a stored batch's records: it unpacks them into the arena if need be, and checks them. That takes time
 * and needs no lock. Empty bytes are a batch of no records. It fails with ERR_DAMAGED. */
bool record_batch_open(Str batch, Arena *arena, RecordBatch *out, Error *err);
LogRecord record_batch_next(RecordBatch *batch); /* `count` times, after record_batch_open */
bool record_headers_are_sound(Str headers);

/* A batch from outside that is fit to be stored. */
typedef struct {
    Str bytes;
    RecordBatch header;
    int64_t keyless; /* the place of the first record that has no key, or -1 */
} NewBatch;

/* It takes what it unpacks off `*room`. If the header has the latest time wrong, `out` is a mended copy in the arena.
 * ERR_DAMAGED for bytes that were cut or changed on their way, ERR_LIMIT, or ERR_DATA. */
bool new_batch_check(Str batch, size_t *room, Arena *arena, NewBatch *out, Error *err);
