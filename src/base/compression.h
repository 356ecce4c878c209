/* compression.h: gzip, Snappy, LZ4 and zstd, each through its library. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

typedef enum { CODEC_NONE, CODEC_GZIP, CODEC_SNAPPY, CODEC_LZ4, CODEC_ZSTD } Codec; /* Kafka's numbers */

/* Both append to `out`. ERR_LIMIT as soon as it is known that there are more than `most` bytes, or ERR_DATA. */
bool codec_unpack(Codec codec, Str packed, size_t most, Buf *out, Error *err);
void codec_pack(Codec codec, Str bytes, Buf *out);

/* One step of a conversion. The first three are given, and the others start as 0. */
typedef struct {
    Str in;
    char *out;
    size_t room;
    size_t used, made;
} Transfer;

/* For input that comes in pieces, in any codec but Snappy. Archives may follow one another. */
typedef struct Unpacker Unpacker;
Unpacker *unpacker_new(Codec codec);
void unpacker_free(Unpacker *self);
const char *unpacker_step(Unpacker *self, Transfer *transfer); /* NULL, or what is wrong with the input */
bool unpacker_may_end(const Unpacker *self);                   /* an archive has just ended */
size_t unpacker_memory(const Unpacker *self);
