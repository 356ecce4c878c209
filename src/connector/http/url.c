/* url.c: finds the columns in a URL, and puts values in their places. RFC 3986 has the grammar. */
#include "connector/http/url.h"

#include <ctype.h>

#include "connector/http/libcurl.h"

enum { MOST_VALUE_BYTES = 2048 };

static bool refuse(const Setting *setting, const char *problem, Error *err) {
    return error_at(err, ERR_USAGE, setting->value_position, "option 'url' %s", problem);
}

/* The place of the first of `stops`, or the length. */
static size_t find_any(Str text, const char *stops) {
    size_t at = 0;
    while (at < text.len && !strchr(stops, text.data[at])) at++;
    return at;
}

static bool check_characters(const Setting *setting, Error *err) {
    Str text = setting->value;
    for (size_t at = 0; at < text.len; at++) {
        unsigned char c = (unsigned char)text.data[at];
        if (c <= ' ' || c == 0x7f || c == '\\' || c == '#')
            return refuse(setting, "has a space, a control character, \\ or # that is not percent-encoded", err);
        if (c == '%' && !(at + 2 < text.len && isxdigit((unsigned char)text.data[at + 1]) &&
                          isxdigit((unsigned char)text.data[at + 2])))
            return refuse(setting, "has a % without two hex digits after it", err);
    }
    return true;
}

static bool check_origin(const Setting *setting, Error *err) {
    Str text = setting->value;
    size_t colon = find_any(text, ":");
    Str scheme = str_slice(text, 0, colon);
    if (!(str_equal_nocase(scheme, STR("http")) || str_equal_nocase(scheme, STR("https"))) ||
        !str_starts_with(str_from(text, colon), STR("://")))
        return refuse(setting, "must begin with http:// or https://", err);
    Str rest = str_from(text, colon + STR("://").len);
    size_t end = find_any(rest, "/?");
    if (find_any(rest, "{}") < end) return refuse(setting, "may name a column only in its path or its query", err);
    return end || refuse(setting, "has no host", err);
}

/* Whether what follows `start` would be the name of a parameter. */
static bool ends_in_a_name(Str start) {
    bool in_name = true;
    size_t query = find_any(start, "?");
    for (size_t at = query; at < start.len; at++)
        if (start.data[at] == '&' || start.data[at] == '=') in_name = start.data[at] == '&';
    return query < start.len && in_name;
}

static bool find_key(const Setting *setting, const TableSpec *table, Str name, size_t *out, Error *err) {
    const PlanTable *declared = table->declared;
    ptrdiff_t column = type_find_field(declared->stored, name);
    for (*out = 0; *out < declared->key_count && (ptrdiff_t)declared->key[*out] != column;) ++*out;
    if (*out == declared->key_count) {
        error_at(err, ERR_USAGE, setting->value_position,
                 "option 'url' has {%s}, which is no column of the PRIMARY KEY", excerpt(name).text);
        return error_hint(err, "A row must keep its URL when it is updated or deleted, so only its key may be there.");
    }
    return !type_is_nested(declared->stored->fields[column].type) ||
           error_at(err, ERR_UNSUPPORTED, setting->value_position,
                    "the column \"%s\" is not supported in a URL, since it has a nested type", excerpt(name).text);
}

static bool split(Arena *arena, const Setting *setting, const TableSpec *table, Url *out, Error *err) {
    Str rest = setting->value;
    for (size_t open; (open = find_any(rest, "{}")) < rest.len;) {
        Str name = str_from(rest, open + 1);
        size_t close = find_any(name, "{}");
        if (rest.data[open] != '{' || close == name.len || name.data[close] != '}')
            return refuse(setting, "has a { or } that encloses no column", err);
        if (ends_in_a_name(str_slice(setting->value, 0, setting->value.len - rest.len + open)))
            return refuse(setting, "may name a column in its query only as a value, after =", err);
        UrlPart part = {str_slice(rest, 0, open)};
        if (!find_key(setting, table, str_slice(name, 0, close), &part.key, err)) return false;
        ARENA_PUSH(arena, out->parts, out->count, part);
        rest = str_from(name, close + 1);
    }
    out->end = rest;
    return true;
}

static bool check_whole_key(const Setting *setting, const PlanTable *table, const Url *url, Error *err) {
    for (size_t key = 0; url->count && key < table->key_count; key++) {
        bool is_named = false;
        for (size_t i = 0; i < url->count; i++) is_named |= url->parts[i].key == key;
        if (is_named) continue;
        error_at(err, ERR_USAGE, setting->value_position, "option 'url' lacks {%s}, which is part of the PRIMARY KEY",
                 excerpt(table->stored->fields[table->key[key]].name).text);
        return error_hint(err, "Without it, rows of different keys would replace and delete one another.");
    }
    return true;
}

/* All that is left to go wrong lies before the first column. */
static bool check_with_libcurl(Arena *arena, const Setting *setting, Url *url, Error *err) {
    if (!libcurl_load(err)) return false;
    CURLU *parsed = curl.url();
    char *password = NULL;
    Str start = arena_str(arena, url->count ? url->parts[0].before : url->end);
    CURLUcode code = curl.url_set(parsed, CURLUPART_URL, start.data, 0);
    if (!code && !curl.url_get(parsed, CURLUPART_PASSWORD, &password, CURLU_URLDECODE))
        url->password = arena_str(arena, str_of(password));
    curl.free(password);
    curl.url_cleanup(parsed);
    return !code || refuse(setting, arena_printf(arena, "is no URL: %s", curl.url_strerror(code)).data, err);
}

bool url_parse(Arena *arena, const Setting *setting, const TableSpec *table, Url *out, Error *err) {
    *out = (Url){0};
    return check_origin(setting, err) && check_characters(setting, err) && split(arena, setting, table, out, err) &&
           check_whole_key(setting, table->declared, out, err) && check_with_libcurl(arena, setting, out, err);
}

static void put_encoded(Str value, Buf *out) {
    for (size_t i = 0; i < value.len; i++) {
        char c = value.data[i];
        if (is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c && strchr("-._~", c)))
            buf_putc(out, c);
        else
            buf_printf(out, "%%%02X", (unsigned char)c);
    }
}

/* Servers take %2E for a dot too, so encoding does not make those two safe. */
const char *url_fill(const Url *url, Str key, Buf *out) {
    for (const UrlPart *part = url->parts; part && part < url->parts + url->count; part++) {
        ByteReader in = {key};
        Str value = read_sized(&in);
        for (size_t i = 0; i < part->key; i++) value = read_sized(&in);
        if (!value.len || str_equal(value, STR(".")) || str_equal(value, STR("..")))
            return "a key that is empty, \".\" or \"..\" cannot stand in a URL";
        if (value.len > MOST_VALUE_BYTES) return "a key of more than 2048 bytes cannot stand in a URL";
        buf_put(out, part->before);
        put_encoded(value, out);
    }
    buf_put(out, url->end);
    return NULL;
}
