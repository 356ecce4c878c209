/* ledger.h: how the rest of the log keeps up producers.h and holds.h. */
#pragma once

#include "log/change.h"

/* Kinds of change. Their forms are at the top of producers.c and holds.c. */
enum { CHANGE_BATCH = 20, CHANGE_PRODUCER, CHANGE_ABORTED, CHANGE_HOLD, CHANGE_TIE, CHANGE_RELEASE };

static inline void buf_insert(Buf *buf, size_t at, const void *data, size_t len) {
    buf_reserve(buf, len);
    memmove(buf->data + at + len, buf->data + at, buf->len - at);
    memcpy(buf->data + at, data, len);
    buf->len += len;
}
#define BUF_INSERT(buf, T, index, ...) buf_insert(buf, (index) * sizeof(T), (const void *)(T[]){__VA_ARGS__}, sizeof(T))

/* It puts nothing for a batch that has no producer. */
void put_batch_change(Buf *out, const Partition *partition, Str batch, int64_t start, Timestamp arrival);
void put_ledger(Buf *out, const Partition *partition);
bool apply_batch(Partition *partition, ByteReader *in);
bool apply_producer(Partition *partition, ByteReader *in);
bool apply_aborted(Partition *partition, ByteReader *in);
void ledger_forget_aborted(Partition *partition, int64_t before); /* those whose markers are */
void ledger_expire(Partition *partition, Timestamp now);
void ledger_free(Partition *partition);

void holds_note_batch(Partition *partition, int64_t producer, int64_t start, int64_t end, Timestamp arrival);
void holds_note_marker(Log *log, int64_t producer);
void put_holds(Buf *out, const Log *log);
bool apply_hold(Log *log, ByteReader *in);
bool apply_tie(Log *log, ByteReader *in);
bool apply_release(Log *log, ByteReader *in);
void holds_forget_topic(Topic *topic);
void holds_free(Log *log);
