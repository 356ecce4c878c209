/* text.h: small steps over UTF-8 that the string functions share. */
#pragma once

#include "base/buf.h"
#include "base/utf8.h"

#define TEXT_NOT_FOUND SIZE_MAX

const char *text_search(Str text, Str needle); /* for text_find; the needle is neither empty nor the longer one */

/* The byte position of the first `needle` at or after `from`, found in linear time. */
static inline size_t text_find(Str text, size_t from, Str needle) {
    if (needle.len > text.len - from) return TEXT_NOT_FOUND;
    if (!needle.len) return from;
    const char *at = needle.len == 1 ? memchr(text.data + from, needle.data[0], text.len - from)
                                     : text_search(str_from(text, from), needle);
    return at ? (size_t)(at - text.data) : TEXT_NOT_FOUND;
}

static inline bool text_continues(char c) { return (c & 0xc0) == 0x80; }
/* The position after the character at `pos`; one past the end if there is none. */
static inline size_t text_after(Str text, size_t pos) {
    do pos++;
    while (pos < text.len && text_continues(text.data[pos]));
    return pos;
}
/* The position of the character that ends at `pos`, which is not 0. */
static inline size_t text_before(Str text, size_t pos) {
    do pos--;
    while (pos && text_continues(text.data[pos]));
    return pos;
}

static inline char *text_copy(char *to, Str text) { return text.len ? mempcpy(to, text.data, text.len) : to; }
static inline void text_put_code_point(Buf *out, uint32_t code_point) {
    char bytes[4];
    buf_append(out, bytes, utf8_encode(code_point, bytes));
}
/* Appends bytes as text, with U+FFFD for whatever is not UTF-8. */
static inline void text_put_lossy(Buf *out, Str bytes) {
    for (size_t pos = 0; pos < bytes.len;) text_put_code_point(out, utf8_next(bytes, &pos));
}

static inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
static inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
static inline bool is_letter(char c) { return is_upper(c) || is_lower(c); }
static inline bool is_one_of(char c, const char *set) { return c && strchr(set, c); }
static inline char ascii_upper(char c) { return (char)(is_lower(c) ? c - 32 : c); }
static inline char ascii_lower(char c) { return (char)(is_upper(c) ? c + 32 : c); }
static inline int hex_value(char c) { /* -1 when it is no such digit */
    if (is_digit(c)) return c - '0';
    return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'f' ? ascii_lower(c) - 'a' + 10 : -1;
}

/* A + becomes `plus`. The bytes may be no UTF-8. Their data is NULL if a % lacks its two digits. */
Str percent_decoded(Arena *arena, Str text, char plus);
