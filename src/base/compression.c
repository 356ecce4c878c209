/* compression.c: LZ4 is its frame format. Snappy is one raw block, or the blocks of the Java library, xerial's:
 *
 *     82 "SNAPPY" 00  version:i32  oldest_version:i32  (length:i32  block)...           big-endian */
#include "base/compression.h"

#include <endian.h>
#include <limits.h>
#include <lz4frame.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/bytes.h"

enum {
    ZLIB_BYTES = 40 << 10, /* about what it holds for one stream */
    GZIP_WINDOW = 16 + MAX_WBITS,
    GZIP_MEMORY_LEVEL = 8,
    ZSTD_WINDOW_LOG = 31, /* zstd --long at its longest */
    USUAL_RATIO = 4,
};

static const char *const names[] = {"plain", "gzip", "Snappy", "LZ4", "zstd"};

struct Unpacker {
    Codec codec;
    bool may_end, may_hold_output;
    union {
        z_stream gzip;
        LZ4F_dctx *lz4;
        ZSTD_DStream *zstd;
    };
};

Unpacker *unpacker_new(Codec codec) {
    Unpacker *self = mem_zalloc(sizeof *self);
    self->codec = codec;
    bool made = false;
    if (codec == CODEC_GZIP) made = inflateInit2(&self->gzip, GZIP_WINDOW) == Z_OK;
    if (codec == CODEC_LZ4) made = !LZ4F_isError(LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION));
    if (codec == CODEC_ZSTD && (self->zstd = ZSTD_createDStream()))
        made = !ZSTD_isError(ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG));
    assert(made);
    return self;
}

void unpacker_free(Unpacker *self) {
    if (!self) return;
    if (self->codec == CODEC_GZIP) inflateEnd(&self->gzip);
    if (self->codec == CODEC_LZ4) LZ4F_freeDecompressionContext(self->lz4);
    if (self->codec == CODEC_ZSTD) ZSTD_freeDStream(self->zstd);
    free(self);
}

static const char *gzip_step(Unpacker *self, Transfer *transfer) {
    Str in = transfer->in;
    if (self->may_end) { /* between members, where gzip itself allows padding with zeros */
        while (transfer->used < in.len && !in.data[transfer->used]) transfer->used++;
        if (transfer->used) return NULL;
        inflateReset(&self->gzip);
    }
    z_stream *gzip = &self->gzip;
    uInt room = (uInt)MIN(transfer->room, UINT_MAX);
    gzip->next_in = (const Bytef *)in.data;
    gzip->avail_in = (uInt)in.len;
    gzip->next_out = (Bytef *)transfer->out;
    gzip->avail_out = room;
    int status = inflate(gzip, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return gzip->msg ? gzip->msg : zError(status);
    self->may_end = status == Z_STREAM_END;
    transfer->used = in.len - gzip->avail_in;
    transfer->made = room - gzip->avail_out;
    return NULL;
}

static const char *lz4_step(Unpacker *self, Transfer *transfer) {
    transfer->used = transfer->in.len;
    transfer->made = transfer->room;
    size_t status =
        LZ4F_decompress(self->lz4, transfer->out, &transfer->made, transfer->in.data, &transfer->used, NULL);
    self->may_end = status == 0;
    return LZ4F_isError(status) ? LZ4F_getErrorName(status) : NULL;
}

static const char *zstd_step(Unpacker *self, Transfer *transfer) {
    ZSTD_inBuffer in = {.src = transfer->in.data, .size = transfer->in.len};
    ZSTD_outBuffer out = {.dst = transfer->out, .size = transfer->room};
    size_t status = ZSTD_decompressStream(self->zstd, &out, &in);
    self->may_end = status == 0;
    transfer->used = in.pos;
    transfer->made = out.pos;
    return ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL;
}

const char *unpacker_step(Unpacker *self, Transfer *transfer) {
    /* libzstd fails after a few calls in a row that get nowhere, which a quiet pipe must not cause. */
    if (!transfer->in.len && (self->may_end || !self->may_hold_output)) return NULL;
    const char *fault = self->codec == CODEC_GZIP  ? gzip_step(self, transfer)
                        : self->codec == CODEC_LZ4 ? lz4_step(self, transfer)
                                                   : zstd_step(self, transfer);
    self->may_hold_output = transfer->made > 0;
    return fault;
}

bool unpacker_may_end(const Unpacker *self) { return self->may_end; }

size_t unpacker_memory(const Unpacker *self) {
    return self->codec == CODEC_ZSTD ? ZSTD_sizeof_DStream(self->zstd) : ZLIB_BYTES;
}

static bool refuse_corrupt(Codec codec, const char *fault, Error *err) {
    return error_set(err, ERR_DATA, "its %s data is corrupt: %s", names[codec], fault);
}

static bool refuse_size(Codec codec, Error *err) {
    return error_set(err, ERR_LIMIT, "its %s data expands past the limit", names[codec]);
}

static bool unpack_steps(Unpacker *self, Str in, size_t end, Buf *out, Error *err) {
    buf_reserve(out, MIN(in.len * USUAL_RATIO, end - out->len));
    for (;;) {
        Transfer transfer = {in, buf_reserve(out, 1)};
        transfer.room = MIN(out->capacity - 1, end + 1) - out->len;
        const char *fault = unpacker_step(self, &transfer);
        if (fault) return refuse_corrupt(self->codec, fault, err);
        in = str_from(in, transfer.used);
        out->len += transfer.made;
        if (out->len > end) return refuse_size(self->codec, err);
        if (!transfer.used && !transfer.made)
            return (self->may_end && !in.len) || refuse_corrupt(self->codec, "it stops partway", err);
    }
}

static bool unpack_snappy_block(Str block, size_t end, Buf *out, Error *err) {
    size_t len;
    if (snappy_uncompressed_length(block.data, block.len, &len) != SNAPPY_OK)
        return refuse_corrupt(CODEC_SNAPPY, "a block has no length", err);
    if (len > end - out->len) return refuse_size(CODEC_SNAPPY, err);
    if (snappy_uncompress(block.data, block.len, buf_reserve(out, len), &len) != SNAPPY_OK)
        return refuse_corrupt(CODEC_SNAPPY, "a block is malformed", err);
    out->len += len;
    return true;
}

static bool unpack_snappy(Str packed, size_t end, Buf *out, Error *err) {
    ByteReader in = {packed};
    if (!str_equal(read_bytes(&in, 8), STR("\x82SNAPPY\0"))) return unpack_snappy_block(packed, end, out, err);
    read_bytes(&in, 2 * sizeof(int32_t));
    do {
        if (!unpack_snappy_block(read_bytes(&in, be32toh(read_u32(&in))), end, out, err)) return false;
    } while (in.rest.len);
    return true;
}

bool codec_unpack(Codec codec, Str packed, size_t most, Buf *out, Error *err) {
    if (codec == CODEC_SNAPPY) return unpack_snappy(packed, out->len + most, out, err);
    Unpacker *unpacker = unpacker_new(codec);
    bool ok = unpack_steps(unpacker, packed, out->len + most, out, err);
    unpacker_free(unpacker);
    return ok;
}

static size_t pack_gzip(Str bytes, Buf *out) {
    z_stream gzip = {.next_in = (const Bytef *)bytes.data, .avail_in = (uInt)bytes.len};
    int status =
        deflateInit2(&gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    assert(status == Z_OK);
    gzip.avail_out = (uInt)deflateBound(&gzip, bytes.len);
    gzip.next_out = (Bytef *)buf_reserve(out, gzip.avail_out);
    status = deflate(&gzip, Z_FINISH);
    assert(status == Z_STREAM_END);
    deflateEnd(&gzip);
    return gzip.total_out;
}

static size_t pack_snappy(Str bytes, Buf *out) {
    size_t len = snappy_max_compressed_length(bytes.len);
    snappy_status status = snappy_compress(bytes.data, bytes.len, buf_reserve(out, len), &len);
    assert(status == SNAPPY_OK);
    return len;
}

static size_t pack_lz4(Str bytes, Buf *out) {
    LZ4F_preferences_t choices = {.frameInfo.blockMode =
                                      LZ4F_blockIndependent}; /* Kafka's Java client takes no other */
    size_t room = LZ4F_compressFrameBound(bytes.len, &choices);
    size_t len = LZ4F_compressFrame(buf_reserve(out, room), room, bytes.data, bytes.len, &choices);
    assert(!LZ4F_isError(len));
    return len;
}

static size_t pack_zstd(Str bytes, Buf *out) {
    size_t room = ZSTD_compressBound(bytes.len);
    size_t len = ZSTD_compress(buf_reserve(out, room), room, bytes.data, bytes.len, ZSTD_CLEVEL_DEFAULT);
    assert(!ZSTD_isError(len));
    return len;
}

void codec_pack(Codec codec, Str bytes, Buf *out) {
    static size_t (*const packers[])(Str bytes, Buf * out) = {NULL, pack_gzip, pack_snappy, pack_lz4, pack_zstd};
    assert(codec != CODEC_NONE);
    size_t len = packers[codec](bytes, out);
    out->len += len;
}
