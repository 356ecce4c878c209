/* template.c: the limits are such that no subject is longer than MQTT allows. */
#include "engine/messaging/template.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "broker/router/subject.h"
#include "column/value_text.h"

enum { MOST_TEMPLATE_BYTES = 1024, MOST_LEVELS = 32, MOST_VALUE_BYTES = 1024 };

static size_t find_any(Str text, const char *marks) {
    size_t at = 0;
    while (at < text.len && !(text.data[at] && strchr(marks, text.data[at]))) at++;
    return at;
}

static bool has_any(Str text, const char *marks) { return find_any(text, marks) < text.len; }

/* NULL if it is fit, and otherwise a hint. */
static const char *parse_level(Str text, TemplateLevel *out) {
    size_t open = find_any(text, "{"), close = find_any(text, "}");
    *out = (TemplateLevel){text};
    if (open < close && close < text.len)
        *out = (TemplateLevel){str_slice(text, 0, open), str_trim(str_slice(text, open + 1, close)),
                               str_from(text, close + 1)};
    if (has_any(out->before, "+#") || has_any(out->after, "+#"))
        return "A subject has no wildcards. Name a column instead, as in 'alerts/{room}'.";
    if (has_any(out->before, "{}") || has_any(out->after, "{}") || (out->column.data && !out->column.len))
        return "A level may name one column, in braces, as in 'alerts/floor-{floor}/{room}'.";
    return NULL;
}

bool template_parse(Arena *arena, const Setting *setting, Template *out, Error *err) {
    Str text = setting->value;
    const char *hint = NULL;
    *out = (Template){text};
    if (!text.len || memchr(text.data, 0, text.len) || !utf8_valid(text))
        hint = "Write a subject, such as 'alerts/{room}'.";
    else if (text.data[0] == '$')
        hint = "Subjects that begin with $ are the server's own.";
    Levels levels = levels_of(text, '/');
    for (Str level; !hint && levels_next(&levels, &level);) {
        if (out->count == MOST_LEVELS || text.len > MOST_TEMPLATE_BYTES)
            return error_at(err, ERR_LIMIT, setting->value_position, "'publish' has at most %d levels and %d bytes",
                            MOST_LEVELS, MOST_TEMPLATE_BYTES);
        TemplateLevel parsed;
        hint = parse_level(level, &parsed);
        ARENA_PUSH(arena, out->levels, out->count, parsed);
    }
    if (!hint) return true;
    error_at(err, ERR_USAGE, setting->value_position, "cannot publish to '%s'", excerpt(text).text);
    return error_hint(err, "%s", hint);
}

Str template_as_filter(Arena *arena, const Template *self) {
    Buf filter = {.arena = arena};
    for (size_t i = 0; i < self->count; i++) {
        const TemplateLevel *level = &self->levels[i];
        buf_printf(&filter, "%s%.*s%s%.*s", i ? "/" : "", STR_ARG(level->before), level->column.data ? "+" : "",
                   STR_ARG(level->after));
    }
    return buf_str(&filter);
}

static bool level_may_be(const TemplateLevel *level, Str text) {
    if (!level->column.data) return str_equal(text, level->before);
    return text.len > level->before.len + level->after.len && str_starts_with(text, level->before) &&
           str_ends_with(text, level->after);
}

bool template_may_match(const Template *self, Str filter) {
    if (!self->count || filter.data[0] == '$') return false;
    Levels levels = levels_of(filter, '/');
    size_t i = 0;
    for (Str wanted; levels_next(&levels, &wanted); i++) {
        if (str_equal(wanted, STR("#"))) return true;
        if (i == self->count || !(str_equal(wanted, STR("+")) || level_may_be(&self->levels[i], wanted))) return false;
    }
    return i == self->count;
}

const size_t *template_find_columns(Arena *arena, const Template *self, const Type *row) {
    size_t *columns = ARENA_ARRAY(arena, size_t, self->count);
    for (size_t i = 0; i < self->count; i++) {
        if (self->levels[i].column.data) columns[i] = (size_t)type_find_field(row, self->levels[i].column);
        assert(columns[i] < row->field_count);
    }
    return columns;
}

/* U+FFFD is also what bytes that are not UTF-8 are read as. */
static bool needs_escape(uint32_t c, bool is_first) {
    return c == 0xfffd || c == '%' || c == '/' || c == '+' || c == '#' || (c == '$' && is_first);
}

/* The hash keeps values apart that differ only in what is cut off. */
static void put_escaped(Buf *out, Str value) {
    for (size_t at = 0, next = 0, most = out->len + MOST_VALUE_BYTES; at < value.len; at = next) {
        size_t before = out->len;
        if (needs_escape(utf8_next(value, &next), at == 0) || !safe_text_prefix(str_slice(value, at, next)))
            for (size_t i = at; i < next; i++) buf_printf(out, "%%%02X", (uint8_t)value.data[i]);
        else
            buf_put(out, str_slice(value, at, next));
        if (out->len <= most) continue;
        out->len = before;
        buf_printf(out, "%%~%016" PRIx64, hash_bytes(value));
        return;
    }
}

static void put_value(Buf *out, const Column *column, size_t row) {
    if (column_is_null(column, row)) {
        buf_puts(out, "%null");
        return;
    }
    Buf text = {.arena = out->arena};
    bool is_text = type_layout(column->type) == LAYOUT_STR;
    if (!is_text) write_value(column, row, zone_utc(), &text);
    Str value = is_text ? column_str(column)[row] : buf_str(&text);
    if (!value.len) buf_puts(out, "%empty");
    put_escaped(out, value);
}

Str template_fill(Arena *arena, const Template *self, const size_t columns[], const Batch *rows, size_t row) {
    Buf subject = {.arena = arena}, key = {.arena = arena};
    for (size_t i = 0; i < self->count; i++) {
        const TemplateLevel *level = &self->levels[i];
        if (i) buf_putc(&subject, '/');
        buf_put(&subject, level->before);
        if (level->column.data) put_value(&subject, &rows->columns[columns[i]], row);
        buf_put(&subject, level->after);
    }
    subject_put_swapped(&key, buf_str(&subject));
    return buf_str(&key);
}
