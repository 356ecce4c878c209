/* stream_filter.c: streams that pass the one below through an unpacker or iconv. */
#include "connector/stream.h"

#include <errno.h>
#include <iconv.h>

#include "base/compression.h"

enum {
    INPUT_BYTES = 30 << 10,
    LIBRARY_BYTES = 40 << 10, /* about what iconv holds for one stream */
};

typedef struct Filter Filter;
struct Filter {
    Stream stream;
    const char *kind; /* the kind of archive, or the encoding */
    bool (*convert)(Filter *filter, Transfer *transfer, Error *err);
    uint64_t used;
    union {
        Unpacker *unpacker;
        iconv_t converter;
    };
};

static bool filter_read(Stream *stream, char *into, size_t room, ReadMode mode, size_t *got, Error *err) {
    Filter *self = (Filter *)stream;
    Stream *below = stream->below;
    for (;;) { /* convert before reading, since a library may hold output back for want of room */
        Transfer transfer = {.in = stream_ahead(below), .room = room};
        transfer.out = into;
        if (!self->convert(self, &transfer, err)) return false;
        stream_drop(below, transfer.used);
        self->used += transfer.used;
        *got = transfer.made;
        if (transfer.made) return true;
        if (transfer.used) continue;
        if (below->exhausted) break;
        if (!stream_look(below, INPUT_BYTES, mode.first_ms, err)) return false;
        if (stream_ahead(below).len == transfer.in.len && !below->exhausted) return true;
    }
    stream->exhausted = true;
    if (self->stream.may_end && stream_ended(below)) return true;
    error_set(err, ERR_DATA, "%s is truncated: its %s data stops partway", stream->name, self->kind);
    return error_hint(err, "It may still be being written, or a copy of it was interrupted.");
}

static Filter *filter_take(const StreamType *type, Stream *below, const char *kind) {
    Filter *self = mem_zalloc(sizeof *self);
    self->stream =
        (Stream){.type = type, .name = below->name, .below = below, .left = UINT64_MAX, .memory = LIBRARY_BYTES};
    self->kind = kind;
    return self;
}

static bool archive_convert(Filter *self, Transfer *transfer, Error *err) {
    const char *fault = unpacker_step(self->unpacker, transfer);
    if (fault) return error_set(err, ERR_DATA, "%s is a corrupt %s archive: %s", self->stream.name, self->kind, fault);
    self->stream.may_end = unpacker_may_end(self->unpacker);
    self->stream.memory = unpacker_memory(self->unpacker);
    return true;
}

static void archive_close(Stream *stream) { unpacker_free(((Filter *)stream)->unpacker); }

static Stream *archive_take(Stream *below, Codec codec, const char *kind) {
    static const StreamType type = {.read = filter_read, .close = archive_close, .unpacks = true};
    Filter *self = filter_take(&type, below, kind);
    self->convert = archive_convert;
    self->unpacker = unpacker_new(codec);
    return &self->stream;
}

Stream *gzip_stream_take(Stream *below) { return archive_take(below, CODEC_GZIP, "gzip"); }
Stream *zstd_stream_take(Stream *below) { return archive_take(below, CODEC_ZSTD, "zstd"); }

static bool iconv_convert(Filter *self, Transfer *transfer, Error *err) {
    bool at_end = stream_ended(self->stream.below); /* NULL input then gets a letter that awaited an accent */
    if (!transfer->in.len && !at_end) return true;
    char *in = (char *)transfer->in.data, *out = transfer->out;
    size_t in_left = transfer->in.len, out_left = transfer->room;
    bool invalid =
        iconv(self->converter, at_end ? NULL : &in, &in_left, &out, &out_left) == (size_t)-1 && errno == EILSEQ;
    transfer->used = transfer->in.len - in_left;
    transfer->made = transfer->room - out_left;
    if (!invalid) return true;
    error_set(err, ERR_DATA, "%s is not %s text: byte %llu begins no character", self->stream.name, self->kind,
              (unsigned long long)self->used + transfer->used + 1);
    return error_hint(err, "Check the table's 'encoding' option.");
}

static void converter_close(Stream *stream) { iconv_close(((Filter *)stream)->converter); }

/* iconv would take an empty name for the locale's, and a suffix such as //IGNORE as leave to lose data. */
static bool converter_open(const char *encoding, iconv_t *out, Error *err) {
    if (*encoding && !strchr(encoding, '/')) {
        *out = iconv_open("UTF-8", encoding);
        if ((intptr_t)*out != -1) return true;
    }
    error_set(err, ERR_USAGE, "unknown encoding '%s'", excerpt(str_of(encoding)).text);
    return error_hint(err, "Common ones are 'windows-1252', 'ISO-8859-1' and 'UTF-16'; `iconv -l` lists them all.");
}

bool encoding_check(const char *encoding, Error *err) {
    iconv_t converter = NULL;
    if (!converter_open(encoding, &converter, err)) return false;
    iconv_close(converter);
    return true;
}

Stream *iconv_stream_take(Stream *below, const char *encoding, Error *err) {
    static const StreamType type = {.read = filter_read, .close = converter_close};
    iconv_t converter = NULL;
    if (!converter_open(encoding, &converter, err)) {
        stream_close(below);
        return NULL;
    }
    Filter *self = filter_take(&type, below, encoding);
    self->convert = iconv_convert;
    self->converter = converter;
    self->stream.may_end = true;
    return &self->stream;
}
