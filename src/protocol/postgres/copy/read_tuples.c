/* read_tuples.c: the binary format of COPY FROM.
 *
 *     signature | flags, 32 bits | length of an extension, 32 | the extension | rows | -1 in 16 bits
 *     row: count of fields, 16 bits | for each its length in 32 bits, or -1 for NULL, and its bytes
 */
#include "protocol/postgres/copy/reader.h"
#include "protocol/postgres/wire.h"

static bool fail_format(PgCopyIn *reader, const char *message) {
    pg_fail(reader->failure, "22P04", "%s", message);
    return pg_copy_place(reader);
}

static bool read_header(PgCopyIn *reader, Str *data, bool last) {
    ByteReader in = {*data};
    Str signature = read_bytes(&in, PG_COPY_SIGNATURE.len);
    if (in.failed ? last : !str_equal(signature, PG_COPY_SIGNATURE))
        return fail_format(reader, "COPY file signature not recognized");
    if (pg_get32(&in) >> 16) return fail_format(reader, "unrecognized critical flags in COPY file header");
    read_bytes(&in, pg_get32(&in));
    if (in.failed) return true;
    reader->begun = true;
    *data = in.rest;
    return true;
}

/* Whether all of the row at the start of `data` is there. Its length is then `scanned`. */
static bool scan_row(PgCopyIn *reader, Str data) {
    reader->scanned = MAX(reader->scanned, sizeof(uint16_t));
    ByteReader in = {str_from(data, reader->scanned)};
    for (Str ignored; reader->fields_seen < reader->row->field_count; reader->fields_seen++) {
        pg_get_value(&in, &ignored);
        if (in.failed) return false;
        reader->scanned = data.len - in.rest.len;
    }
    return true;
}

static bool read_row(PgCopyIn *reader, Str row) {
    ByteReader in = {{arena_copy(&reader->batch_arena, row.data, row.len), row.len}};
    pg_get16(&in);
    for (size_t i = 0; i < reader->row->field_count; i++)
        reader->fields[i].is_null = !pg_get_value(&in, &reader->fields[i].text);
    return pg_copy_add_row(reader);
}

bool pg_copy_read_tuples(PgCopyIn *reader, Str *data, bool last) {
    if (!reader->begun && !read_header(reader, data, last)) return false;
    while (reader->begun && !reader->ended && data->len >= sizeof(uint16_t)) {
        size_t count = pg_get16(&(ByteReader){*data});
        if (count == UINT16_MAX) {
            reader->ended = true;
            *data = str_from(*data, sizeof(uint16_t));
            break;
        }
        if (count != reader->row->field_count) {
            pg_fail(reader->failure, "22P04", "row field count is %zu, expected %zu", count, reader->row->field_count);
            return pg_copy_place(reader);
        }
        if (!scan_row(reader, *data)) break;
        if (!read_row(reader, str_slice(*data, 0, reader->scanned))) return false;
        *data = str_from(*data, reader->scanned);
        reader->scanned = reader->fields_seen = 0;
        reader->line++;
    }
    if (data->len && reader->ended) return fail_format(reader, "received copy data after EOF marker");
    return !data->len || !last || fail_format(reader, "unexpected EOF in COPY data");
}
