/* str.h: a borrowed run of bytes, text or not. It has no terminator, and `data` may be NULL when it is empty. */
#pragma once

#include "base/core.h"

typedef struct {
    const char *data;
    size_t len;
} Str;

#define STR(literal) ((Str){"" literal, sizeof(literal) - 1})
#define STR_ARG(s) (int)(s).len, ((s).len ? (s).data : "") /* for "%.*s" */

static inline Str str_of(const char *text) { return (Str){text, strlen(text)}; }
static inline Str str_slice(Str s, size_t from, size_t to) { return (Str){from ? s.data + from : s.data, to - from}; }
static inline Str str_from(Str s, size_t from) { return str_slice(s, from, s.len); }
static inline bool str_equal(Str a, Str b) { return a.len == b.len && (!a.len || memcmp(a.data, b.data, a.len) == 0); }
static inline bool str_starts_with(Str s, Str prefix) {
    return s.len >= prefix.len && str_equal(str_slice(s, 0, prefix.len), prefix);
}
static inline bool str_ends_with(Str s, Str suffix) {
    return s.len >= suffix.len && str_equal(str_from(s, s.len - suffix.len), suffix);
}
/* Byte order, which for UTF-8 is code point order. */
static inline int str_compare(Str a, Str b) {
    int order = a.len && b.len ? memcmp(a.data, b.data, MIN(a.len, b.len)) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}
static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

bool str_equal_nocase(Str a, Str b);            /* how names match: UTF-8, in any letter case */
uint64_t str_hash_nocase(Str s);                /* the same for any two that are equal in that way */
Str str_trim(Str s);                            /* without ASCII white space at either end */
bool str_matches_nocase(Str pattern, Str text); /* in `pattern`, * stands for any text */
/* Takes the text up to the next `separator` off `rest`; false once `rest` is used up. For lists like "a|b|c". */
bool str_next_part(Str *rest, char separator, Str *part);
int choices_find(const char *choices, Str word); /* its place in such a list, in any letter case; or -1 */
static inline bool choices_include(const char *choices, Str word) { return choices_find(choices, word) >= 0; }
uint32_t str_count_lines(Str text); /* how many line ends it has: LF, CRLF or CR */
