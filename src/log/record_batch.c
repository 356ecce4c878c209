/* record_batch.c: writes and reads batches. Fixed numbers are big-endian, and the others are zigzag varints.
 *
 *     batch    start:i64  length:i32  leader_epoch:i32  version:i8  crc:u32  checked    length and crc are of the rest
 *     checked  attributes:u16  last_delta:i32  first_time:i64  latest_time:i64
 *              producer:i64  epoch:i16  sequence:i32  count:i32  record...
 *     record   length  0:i8  time_delta  offset_delta  key  value  header_count  (name value)...
 *     key      length  bytes                                                       -1 for null; so is a value
 *
 * The records are compressed as one run, if the attributes name a codec. */
#include "log/record_batch.h"

#include <inttypes.h>

#include "base/bytes.h"

enum { LENGTH_AT = 8, EPOCH_AT = 12, VERSION_AT = 16, CRC_AT = 17, ATTRIBUTES_AT = 21, LATEST_TIME_AT = 35 };
enum { VERSION = 2 };

static void set_big(char *at, uint64_t value, size_t width) {
    for (size_t i = width; i--; value >>= 8) at[i] = (char)value;
}

static void put_big(Buf *out, int64_t value, size_t width) {
    set_big(buf_reserve(out, width), (uint64_t)value, width);
    out->len += width;
}

static uint64_t read_big(ByteReader *in, size_t width) {
    uint64_t value = 0;
    while (width--) value = value << 8 | read_u8(in);
    return value;
}

/* Times and offsets that come from outside may be anything, so sums of them wrap. */
static int64_t plus(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
static int64_t minus(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }

static int64_t nullable_length(Str bytes) { return bytes.data ? (int64_t)bytes.len : -1; }

static void put_record(Buf *out, const LogRecord *record, int64_t first_time, int64_t offset_delta) {
    Str headers = record->headers.len ? record->headers : STR("\0");
    int64_t time_delta = minus(record->time, first_time);
    int64_t key = nullable_length(record->key), value = nullable_length(record->value);
    size_t length = 1 + signed_size(time_delta) + signed_size(offset_delta) + signed_size(key) + record->key.len +
                    signed_size(value) + record->value.len + headers.len;
    put_signed(out, (int64_t)length);
    put_u8(out, 0);
    put_signed(out, time_delta);
    put_signed(out, offset_delta);
    put_signed(out, key);
    buf_put(out, record->key);
    put_signed(out, value);
    buf_put(out, record->value);
    buf_put(out, headers);
}

static uint32_t crc_of(Str batch) { return crc32c(0, str_from(batch, ATTRIBUTES_AT)); }

static void put_batch(Buf *out, const RecordBatch *header, const LogRecord records[], size_t count, bool numbered) {
    int64_t latest_time = records[0].time;
    for (size_t i = 1; i < count; i++) latest_time = MAX(latest_time, records[i].time);
    size_t at = out->len;
    put_big(out, header->start, 8);
    buf_fill(out, 0, VERSION_AT - LENGTH_AT);
    put_u8(out, VERSION);
    buf_fill(out, 0, ATTRIBUTES_AT - CRC_AT);
    put_big(out, header->attributes, 2);
    put_big(out, header->end - header->start - 1, 4);
    put_big(out, records[0].time, 8);
    put_big(out, latest_time, 8);
    put_big(out, header->producer.id, 8);
    put_big(out, header->producer.epoch, 2);
    put_big(out, header->producer.sequence, 4);
    put_big(out, (int64_t)count, 4);
    Codec codec = header->attributes & BATCH_CODEC;
    Buf plain = {0};
    for (size_t i = 0; i < count; i++)
        put_record(codec ? &plain : out, &records[i], records[0].time,
                   numbered ? records[i].offset - header->start : (int64_t)i);
    if (codec) codec_pack(codec, buf_str(&plain), out);
    buf_free(&plain);
    set_big(out->data + at + LENGTH_AT, out->len - at - EPOCH_AT, 4);
    set_big(out->data + at + CRC_AT, crc_of(str_from(buf_str(out), at)), 4);
}

void put_record_batch(Buf *out, Producer producer, uint16_t attributes, const LogRecord records[], size_t count) {
    RecordBatch header = {.end = (int64_t)count, .attributes = attributes, .producer = producer};
    put_batch(out, &header, records, count, false);
}

void put_batch_subset(Buf *out, const RecordBatch *original, const LogRecord records[], size_t count) {
    put_batch(out, original, records, count, true);
}

/* The key is version:i16 and type:i16, and the value is version:i16 and the coordinator's epoch:i32. */
void put_transaction_marker(Buf *out, Producer producer, bool committed, int64_t time) {
    LogRecord marker = {.time = time, .key = committed ? STR("\0\0\0\1") : STR("\0\0\0\0"), STR("\0\0\0\0\0\0")};
    producer.sequence = -1;
    put_record_batch(out, producer, BATCH_TRANSACTIONAL | BATCH_CONTROL, &marker, 1);
}

void record_batch_set_start(char *batch, int64_t start) {
    set_big(batch, (uint64_t)start, 8);
    set_big(batch + EPOCH_AT, 0, 4);
}

RecordBatch record_batch_header(Str batch) {
    RecordBatch header = {.start = (int64_t)read_big(&(ByteReader){batch}, 8)};
    ByteReader in = {str_from(batch, ATTRIBUTES_AT)};
    header.attributes = (uint16_t)read_big(&in, 2);
    header.end = plus(header.start, (int64_t)read_big(&in, 4) + 1);
    header.first_time = (int64_t)read_big(&in, 8);
    header.latest_time = (int64_t)read_big(&in, 8);
    header.producer.id = (int64_t)read_big(&in, 8);
    header.producer.epoch = (int16_t)read_big(&in, 2);
    header.producer.sequence = (int32_t)read_big(&in, 4);
    header.count = (uint32_t)read_big(&in, 4);
    header.records = in.rest;
    return header;
}

static Str read_nullable(ByteReader *in) {
    int64_t length = read_signed(in);
    return length == -1 ? (Str){0} : read_bytes(in, (uint64_t)length);
}

bool record_headers_are_sound(Str headers) {
    ByteReader in = {headers};
    for (uint64_t count = (uint64_t)read_signed(&in); count && !in.failed; count--) {
        if (!read_nullable(&in).data) return false;
        read_nullable(&in);
    }
    return read_all(&in);
}

static bool read_record(RecordBatch *batch, LogRecord *record) {
    ByteReader all = {batch->records};
    ByteReader in = {read_nullable(&all)};
    batch->records = all.rest;
    read_u8(&in);
    record->time = plus(batch->first_time, read_signed(&in));
    record->offset = plus(batch->start, read_signed(&in));
    record->key = read_nullable(&in);
    record->value = read_nullable(&in);
    bool has_headers = !str_equal(in.rest, STR("\0"));
    record->headers = has_headers ? in.rest : (Str){0};
    return !in.failed && (!has_headers || record_headers_are_sound(in.rest));
}

LogRecord record_batch_next(RecordBatch *batch) {
    LogRecord record;
    read_record(batch, &record);
    return record;
}

static bool is_of_another_version(Str batch) { return batch.len > VERSION_AT && batch.data[VERSION_AT] != VERSION; }

static size_t stated_length(Str batch) { return EPOCH_AT + read_big(&(ByteReader){str_from(batch, LENGTH_AT)}, 4); }

const char *record_batch_fault(Str batch) {
    if (is_of_another_version(batch)) return "a batch is not of version 2";
    if (batch.len < BATCH_HEADER_BYTES) return "a batch is too short";
    if (stated_length(batch) != batch.len) return "a batch's length is wrong";
    return read_big(&(ByteReader){str_from(batch, CRC_AT)}, 4) == crc_of(batch) ? NULL : "a batch's checksum is wrong";
}

static bool unpack(RecordBatch *batch, size_t *room, Arena *arena, Error *err) {
    Codec codec = batch->attributes & BATCH_CODEC;
    uint16_t kind = batch->attributes & ~BATCH_CODEC;
    if (codec > CODEC_ZSTD || (kind && (kind & ~BATCH_CONTROL) != BATCH_TRANSACTIONAL))
        return error_set(err, ERR_DATA, "a batch has attributes that are not supported");
    if (!codec) return true;
    Buf plain = {.arena = arena};
    size_t most = MIN(*room, MAX_UNPACKED_BYTES);
    bool ok = codec_unpack(codec, batch->records, most, &plain, err);
    *room -= MIN(*room, plain.len);
    batch->records = buf_str(&plain);
    if (!ok && err->code == ERR_LIMIT)
        return error_set(err, ERR_LIMIT, "a compressed batch expands to more than %zu bytes", most);
    return ok || error_prefix(err, "a batch cannot be unpacked: ");
}

typedef struct {
    int64_t latest_time, keyless;
} Survey;

static bool survey_records(RecordBatch batch, Survey *survey, Error *err) {
    int64_t span = minus(batch.end, batch.start), next = 0;
    *survey = (Survey){INT64_MIN, -1};
    for (uint32_t i = 0; i < batch.count; i++) {
        LogRecord record;
        if (!read_record(&batch, &record)) return error_set(err, ERR_DATA, "a record is malformed");
        int64_t delta = minus(record.offset, batch.start);
        if (delta < next || delta >= span) return error_set(err, ERR_DATA, "a record's offset is out of order");
        next = delta + 1;
        survey->latest_time = MAX(survey->latest_time, record.time);
        if (!record.key.data && survey->keyless < 0) survey->keyless = i;
    }
    return (batch.count && !batch.records.len) || error_set(err, ERR_DATA, "a batch's count of records is wrong");
}

bool record_batch_open(Str batch, Arena *arena, RecordBatch *out, Error *err) {
    *out = batch.len ? record_batch_header(batch) : (RecordBatch){0};
    Survey survey;
    if (!batch.len || (unpack(out, &(size_t){SIZE_MAX}, arena, err) && survey_records(*out, &survey, err))) return true;
    err->code = ERR_DAMAGED;
    return error_prefix(err, "the records from offset %" PRId64 " are damaged: ", out->start);
}

static Str with_latest_time(Str batch, int64_t time, Arena *arena) {
    char *copy = arena_copy(arena, batch.data, batch.len);
    set_big(copy + LATEST_TIME_AT, (uint64_t)time, 8);
    set_big(copy + CRC_AT, crc_of((Str){copy, batch.len}), 4);
    return (Str){copy, batch.len};
}

bool new_batch_check(Str batch, size_t *room, Arena *arena, NewBatch *out, Error *err) {
    if (!batch.len || (batch.len >= BATCH_HEADER_BYTES && stated_length(batch) + BATCH_HEADER_BYTES <= batch.len &&
                       !record_batch_fault(str_slice(batch, 0, stated_length(batch)))))
        return error_set(err, ERR_DATA, "a partition's records must be exactly one batch");
    const char *fault = record_batch_fault(batch);
    if (fault) return error_set(err, is_of_another_version(batch) ? ERR_DATA : ERR_DAMAGED, "%s", fault);
    RecordBatch header = record_batch_header(batch);
    ArenaMark mark = arena_mark(arena);
    Survey survey;
    bool ok = unpack(&header, room, arena, err) && survey_records(header, &survey, err);
    arena_rewind(arena, mark);
    if (!ok) return false;
    if (minus(header.end, header.start) != header.count) return error_set(err, ERR_DATA, "a batch skips offsets");
    if (header.latest_time != survey.latest_time) batch = with_latest_time(batch, survey.latest_time, arena);
    *out = (NewBatch){batch, record_batch_header(batch), survey.keyless};
    return true;
}
