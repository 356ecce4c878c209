/* subject.c: subjects, filters and keys. */
#include "broker/router/subject.h"

#include "base/utf8.h"

static char swapped(char c) { return c == '/' ? '.' : c == '.' ? '/' : c; }
static bool is_reserved(char c) { return c == '+' || c == '#' || !c; }

void subject_put_swapped(Buf *out, Str text) {
    char *at = buf_reserve(out, text.len);
    for (size_t i = 0; i < text.len; i++) at[i] = swapped(text.data[i]);
    out->len += text.len;
}

static bool is_safe(uint32_t c) { return c > 0x9f && (c < 0xfdd0 || c > 0xfdef) && (c & 0xfffe) != 0xfffe; }

size_t safe_text_prefix(Str text) {
    size_t at = 0;
    for (size_t next = 0; at < text.len; at = next) {
        if (text.data[at] >= ' ' && text.data[at] <= '~')
            next++;
        else if (!is_safe(utf8_next(text, &next)) || !utf8_valid(str_slice(text, at, next)))
            break;
    }
    return at;
}

void subject_put_of_key(Buf *out, Str key) {
    for (size_t i = 0, text_end = 0; i < key.len; i++) {
        if (i >= text_end) text_end = i + safe_text_prefix(str_from(key, i));
        if (i == text_end || is_reserved(key.data[i]))
            buf_printf(out, "%%%02X", (uint8_t)key.data[i]);
        else
            buf_putc(out, swapped(key.data[i]));
    }
}

static bool has_reserved(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (is_reserved(text.data[i])) return true;
    return false;
}

static bool is_fit_text(Str text) { return text.len && text.len <= MOST_SUBJECT_BYTES && utf8_valid(text); }

bool subject_is_valid(Str subject) { return is_fit_text(subject) && !has_reserved(subject); }

bool filter_is_valid(Str filter) {
    Levels levels = levels_of(filter, '/');
    size_t count = 0;
    for (Str level; levels_next(&levels, &level); count++)
        if (has_reserved(level) && !str_equal(level, STR("+")) && (!str_equal(level, STR("#")) || levels.has_more))
            return false;
    return count <= MOST_FILTER_LEVELS && is_fit_text(filter);
}

bool filter_passes_over(Str filter, Str key) { return !key.len || (key.data[0] == '$' && is_reserved(filter.data[0])); }

static bool is_same_level(Str of_filter, Str of_key) {
    if (of_filter.len != of_key.len) return false;
    for (size_t i = 0; i < of_key.len; i++)
        if (swapped(of_filter.data[i]) != of_key.data[i]) return false;
    return true;
}

bool filter_matches_key(Str filter, Str key) {
    if (filter_passes_over(filter, key)) return false;
    Levels wanted = levels_of(filter, '/'), given = levels_of(key, '.');
    for (Str level, word; levels_next(&wanted, &level);) {
        if (str_equal(level, STR("#"))) return true;
        if (!levels_next(&given, &word) || !(str_equal(level, STR("+")) || is_same_level(level, word))) return false;
    }
    return !given.has_more;
}
