/* stamps.c: as in Flink, a header whose name is repeated has its last value. */
#include "job/stamps.h"

#include "base/list.h"
#include "base/names.h"
#include "base/utf8.h"
#include "log/record_headers.h"

enum { NO_TIMESTAMP = -1 };

const RecordStamp **stamps_of(Arena *arena, const Chunk *chunk, const int64_t offsets[], size_t count) {
    const RecordStamp **found = ARENA_RAW(arena, const RecordStamp *, count);
    size_t at = 0;
    if (count) BISECT(at, chunk->stamp_count, chunk->stamps[at].offset >= offsets[0]);
    for (size_t i = 0; i < count; i++) {
        while (chunk->stamps[at].offset < offsets[i]) at++;
        found[i] = &chunk->stamps[at];
    }
    return found;
}

bool stamps_give(MetadataKind kind) {
    return kind == METADATA_ARRIVAL || kind == METADATA_TIMESTAMP || kind == METADATA_KEY || kind == METADATA_HEADERS ||
           kind == METADATA_TIMESTAMP_TYPE;
}

static bool headers_fit(Str headers, const Type *map, Error *err) {
    ByteReader in = {headers};
    for (int64_t left = read_signed(&in); left; left--) {
        NamedBytes header = read_record_header(&in);
        if (!utf8_valid(header.name)) return error_set(err, ERR_DATA, "the name of a header is not UTF-8");
        if (map->fields[1].type->kind != TYPE_STRING || utf8_valid(header.value)) continue;
        error_set(err, ERR_DATA, "the header \"%s\" is not UTF-8", excerpt(header.name).text);
        return error_hint(err, "Declare the column as MAP<STRING, BYTES>.");
    }
    return true;
}

bool stamp_fits(const RecordStamp *stamp, MetadataKind kind, const Type *type, Error *err) {
    if (kind == METADATA_HEADERS && type->kind == TYPE_MAP) return headers_fit(stamp->headers, type, err);
    if (kind != METADATA_KEY || type->kind != TYPE_STRING || utf8_valid(stamp->key)) return true;
    error_set(err, ERR_DATA, "the record's key is not UTF-8");
    return error_hint(err, "Declare the column as BYTES.");
}

static void append_bytes(Arena *arena, Column *column, Str bytes) {
    if (bytes.data && column->type->kind != TYPE_UNUSED)
        *(Str *)column_append(arena, column) = bytes;
    else
        column_append_null(arena, column);
}

static void append_headers(Arena *arena, Column *map, Str headers) {
    Arena scratch = {0};
    NameIndex names = {.arena = &scratch};
    NamedBytes *distinct = NULL;
    size_t count = 0, start = map->children[0].len;
    ByteReader in = {headers};
    for (int64_t left = read_signed(&in); left; left--) {
        NamedBytes header = read_record_header(&in);
        NameMatch match = name_index_find(&names, header.name);
        if (match.fit == NAME_EXACT) {
            distinct[match.number] = header;
        } else {
            name_index_add(&names, header.name);
            ARENA_PUSH(&scratch, distinct, count, header);
        }
    }
    for (size_t i = 0; i < count; i++) {
        append_bytes(arena, &map->children[0], distinct[i].name);
        append_bytes(arena, &map->children[1], distinct[i].value);
    }
    column_append_list(arena, map, start);
    arena_free(&scratch);
}

static void append_millis(Arena *arena, Column *column, int64_t millis) {
    Timestamp time;
    if (millis == NO_TIMESTAMP || __builtin_mul_overflow(millis, MICROS_PER_MILLI, &time) || !timestamp_in_range(time))
        column_append_null(arena, column);
    else
        *(Timestamp *)column_append(arena, column) = time;
}

static Str timestamp_type(const RecordStamp *stamp) {
    return stamp->has_append_time ? STR("LogAppendTime") : STR("CreateTime");
}

Column stamps_column(Arena *arena, const RecordStamp *const stamps[], size_t count, MetadataKind kind,
                     const Type *type) {
    Column column = column_empty(arena, type, count);
    for (size_t row = 0; row < count; row++) {
        const RecordStamp *stamp = stamps[row];
        switch (kind) {
        case METADATA_ARRIVAL: append_millis(arena, &column, stamp->arrival / MICROS_PER_MILLI); break;
        case METADATA_TIMESTAMP: append_millis(arena, &column, stamp->millis); break;
        case METADATA_KEY: append_bytes(arena, &column, stamp->key); break;
        case METADATA_HEADERS: append_headers(arena, &column, stamp->headers); break;
        default: append_bytes(arena, &column, timestamp_type(stamp));
        }
    }
    return column;
}
