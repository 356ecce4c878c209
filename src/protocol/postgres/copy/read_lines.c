/* read_lines.c: the text and CSV formats of COPY FROM. Beyond what PostgreSQL takes, it passes over a byte-order mark
 * and, where a row has several columns, blank lines; and LF and CRLF may be mixed. */
#include <openssl/crypto.h>

#include "protocol/postgres/copy/reader.h"

typedef enum { LINE_UNFINISHED, LINE_FOUND, LINE_BAD } LineStatus;

static bool fail_format(PgCopyIn *reader, const char *message, const char *hint) {
    pg_fail(reader->failure, "22P04", "%s", message);
    if (hint) error_hint(&reader->failure->error, "%s", hint);
    return pg_copy_place(reader);
}

/* The first line's end says whether a carriage return alone is one. */
static LineStatus end_line(PgCopyIn *reader, Str data, size_t at, size_t *end_len) {
    bool is_cr = data.data[at] == '\r';
    *end_len = 1 + (is_cr && at + 1 < data.len && data.data[at + 1] == '\n');
    bool alone = is_cr && *end_len == 1;
    if (!reader->has_line_end) reader->ends_lines_with_cr = alone;
    reader->has_line_end = true;
    if (!alone || reader->ends_lines_with_cr || at + 1 == data.len) return LINE_FOUND;
    bool csv = reader->copy->format == COPY_CSV;
    fail_format(reader, csv ? "unquoted carriage return found in data" : "literal carriage return found in data",
                csv ? "Put the field in quotes." : "Write it as \\r.");
    return LINE_BAD;
}

/* Leaves the line's length in `scanned`. */
static LineStatus find_line(PgCopyIn *reader, Str data, bool last, size_t *end_len) {
    const PgCopy *copy = reader->copy;
    bool csv = copy->format == COPY_CSV;
    for (size_t at = reader->scanned;; at++) {
        while (at < data.len && !reader->stops[(uint8_t)data.data[at]]) at++;
        reader->scanned = at;
        if (at == data.len) break;
        char c = data.data[at];
        bool has_next = at + 1 < data.len;
        if (!has_next && !last && c != '\n') return LINE_UNFINISHED; /* what it means may hang on the next */
        char next = (char)(has_next ? data.data[at + 1] : 0);
        if (csv ? reader->in_quotes && c == copy->escape && (next == copy->quote || next == copy->escape) : c == '\\') {
            reader->inner_lines += next == '\n';
            at += has_next;
        } else if (csv && c == copy->quote) {
            reader->in_quotes = !reader->in_quotes;
        } else if (reader->in_quotes) {
            reader->inner_lines += c == '\n' || (c == '\r' && next != '\n');
        } else if (c == '\n' || c == '\r') {
            return end_line(reader, data, at, end_len);
        }
    }
    *end_len = 0;
    if (!last) return LINE_UNFINISHED;
    if (!reader->in_quotes) return LINE_FOUND;
    fail_format(reader, "unterminated CSV quoted field", NULL);
    return LINE_BAD;
}

/* What follows a backslash, which is not the line's last byte. */
static char take_escape(const char **at, const char *end) {
    static const char letters[] = "bfnrtv", meanings[] = "\b\f\n\r\t\v";
    char first = *(*at)++;
    const char *letter = memchr(letters, first, sizeof letters - 1);
    if (letter) return meanings[letter - letters];
    bool octal = first >= '0' && first <= '7';
    if (!octal && first != 'x') return first;
    int base = octal ? 8 : 16, value = octal ? first - '0' : 0, count = 0;
    for (; count < 2 && *at < end; count++, ++*at) {
        int digit = OPENSSL_hexchar2int((uint8_t)(*at)[0]);
        if (digit < 0 || digit >= base) break;
        value = value * base + digit;
    }
    return (char)(octal || count ? value : first);
}

/* These read the field at `*at` into `to`, and stop at its delimiter. */
static PgField take_text_field(const PgCopy *copy, const char **at, const char *end, char *to) {
    const char *from = *at, *start = from;
    size_t len = 0;
    while (from < end && *from != copy->delimiter) {
        char c = *from++;
        if (LIKELY(c != '\\'))
            to[len++] = c;
        else if (from < end)
            to[len++] = take_escape(&from, end);
    }
    *at = from;
    return (PgField){{to, len}, str_equal((Str){start, (size_t)(from - start)}, copy->null)};
}

static PgField take_csv_field(const PgCopy *copy, const char **at, const char *end, char *to) {
    const char *from = *at;
    size_t len = 0;
    bool had_quotes = false;
    for (; from < end && *from != copy->delimiter; from++) {
        if (LIKELY(*from != copy->quote)) {
            to[len++] = *from;
            continue;
        }
        had_quotes = true;
        for (from++;; from++) { /* find_line has seen the closing quote */
            if (*from == copy->escape && from + 1 < end && (from[1] == copy->quote || from[1] == copy->escape))
                from++;
            else if (*from == copy->quote)
                break;
            to[len++] = *from;
        }
    }
    *at = from;
    return (PgField){{to, len}, !had_quotes && str_equal((Str){to, len}, copy->null)};
}

/* Returns how many fields there are, counting at most one too many. */
static size_t split_line(PgCopyIn *reader, Str line) {
    const PgCopy *copy = reader->copy;
    const char *at = line.data, *end = line.data + line.len;
    char *to = arena_alloc(&reader->batch_arena, line.len);
    size_t count = 0;
    do {
        PgField field =
            copy->format == COPY_CSV ? take_csv_field(copy, &at, end, to) : take_text_field(copy, &at, end, to);
        to += field.text.len;
        reader->fields[count++] = field;
    } while (at++ < end && count <= reader->row->field_count);
    return count;
}

static void hint_delimiter(const PgCopy *copy, Str line, Error *err) {
    for (const char *other = "\t;|,"; *other; other++) {
        if (*other == copy->delimiter || !memchr(line.data, *other, line.len)) continue;
        if (*other == '\t')
            error_hint(err, "If the fields have tabs between them, add the option DELIMITER E'\\t'.");
        else if (*other == ',' && copy->format == COPY_TEXT)
            error_hint(err, "If this is CSV, add the option FORMAT csv.");
        else
            error_hint(err, "If the fields have \"%c\" between them, add the option DELIMITER '%c'.", *other, *other);
        return;
    }
}

static bool fail_count(PgCopyIn *reader, Str line, size_t count) {
    PgFailure *failure = reader->failure;
    if (count > reader->row->field_count) {
        pg_fail(failure, "22P04", "extra data after last expected column");
    } else {
        pg_fail(failure, "22P04", "missing data for column \"%s\"", excerpt(reader->row->fields[count].name).text);
        hint_delimiter(reader->copy, line, &failure->error);
    }
    return pg_copy_place(reader);
}

/* Without MATCH any header will do, unless it shows that values would go to the wrong columns. */
static bool check_header(PgCopyIn *reader, Str line, size_t count) {
    const Type *row = reader->row;
    bool exact = reader->copy->header == HEADER_MATCH;
    if (exact && count != row->field_count) return fail_count(reader, line, count);
    for (size_t i = 0; i < MIN(count, row->field_count); i++) {
        Str name = exact ? reader->fields[i].text : str_trim(reader->fields[i].text);
        if (str_equal_nocase(name, row->fields[i].name) || (!exact && type_find_field(row, name) < 0)) continue;
        pg_fail(reader->failure, "22P04", "column name mismatch in header line field %zu: got \"%s\", expected \"%s\"",
                i + 1, excerpt(name).text, excerpt(row->fields[i].name).text);
        error_hint(&reader->failure->error, "List the columns in the file's order after the table's name.");
        return pg_copy_place(reader);
    }
    return true;
}

static bool read_line(PgCopyIn *reader, Str line) {
    reader->ended = str_equal(line, STR("\\."));
    bool is_blank = !str_trim(line).len && !memchr(line.data, reader->copy->delimiter, line.len);
    if (reader->ended || (is_blank && reader->row->field_count > 1)) return true;
    size_t count = split_line(reader, line);
    if (UNLIKELY(reader->awaits_header)) {
        reader->awaits_header = false;
        return check_header(reader, line, count);
    }
    if (count != reader->row->field_count) return fail_count(reader, line, count);
    for (size_t i = 0; (reader->copy->force_null.count || reader->copy->force_not_null.count) && i < count; i++) {
        PgField *field = &reader->fields[i];
        field->is_null = field->is_null ? !reader->never_null[i]
                                        : reader->quoted_null[i] && str_equal(field->text, reader->copy->null);
    }
    return pg_copy_add_row(reader);
}

static bool begin(PgCopyIn *reader, Str *data) {
    const PgCopy *copy = reader->copy;
    reader->begun = reader->stops['\n'] = reader->stops['\r'] = true;
    if (copy->format == COPY_CSV)
        reader->stops[(uint8_t)copy->quote] = reader->stops[(uint8_t)copy->escape] = true;
    else
        reader->stops['\\'] = true;
    if (str_starts_with(*data, STR("\xff\xfe")) || str_starts_with(*data, STR("\xfe\xff")))
        return fail_format(reader, "the data is UTF-16", "Save the file as UTF-8.");
    if (str_starts_with(*data, STR("\uFEFF"))) *data = str_from(*data, 3);
    return true;
}

bool pg_copy_read_lines(PgCopyIn *reader, Str *data, bool last) {
    if (!reader->begun && data->len < 3 && !last) return true;
    if (!reader->begun && !begin(reader, data)) return false;
    while (data->len && !reader->ended) {
        size_t end_len = 0;
        LineStatus status = find_line(reader, *data, last, &end_len);
        if (status != LINE_FOUND) return status == LINE_UNFINISHED;
        if (!read_line(reader, str_slice(*data, 0, reader->scanned))) return false;
        *data = str_from(*data, reader->scanned + end_len);
        reader->line += 1 + reader->inner_lines;
        reader->scanned = reader->inner_lines = 0;
    }
    /* PostgreSQL drops what follows the mark, without a word. */
    if (str_trim(*data).len) return fail_format(reader, "there is data after \\., which marks the end", NULL);
    data->len = 0;
    return true;
}
