/* str.c: comparing and cutting borrowed text. */
#include "base/str.h"

#include <unicode/uchar.h>

#include "base/utf8.h"

static uint32_t next_folded(Str text, size_t *pos) {
    unsigned char c = (unsigned char)text.data[*pos];
    if (c >= 0x80) return (uint32_t)u_foldCase((UChar32)utf8_next(text, pos), U_FOLD_CASE_DEFAULT);
    ++*pos;
    return c >= 'A' && c <= 'Z' ? c | 0x20U : c;
}

bool str_equal_nocase(Str a, Str b) {
    size_t i = 0, j = 0;
    while (i < a.len && j < b.len)
        if (next_folded(a, &i) != next_folded(b, &j)) return false;
    return i == a.len && j == b.len;
}

uint64_t str_hash_nocase(Str s) {
    uint64_t hash = 0;
    for (size_t i = 0; i < s.len;) hash = (hash ^ next_folded(s, &i)) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

bool str_matches_nocase(Str pattern, Str text) {
    size_t p = 0, t = 0, after_star = 0, star_end = 0; /* on a mismatch the last star takes one character more */
    while (t < text.len) {
        if (p < pattern.len && pattern.data[p] == '*') {
            after_star = ++p;
            star_end = t;
        } else if (p == pattern.len || next_folded(pattern, &p) != next_folded(text, &t)) {
            if (!after_star) return false;
            next_folded(text, &star_end);
            p = after_star;
            t = star_end;
        }
    }
    while (p < pattern.len && pattern.data[p] == '*') p++;
    return p == pattern.len;
}

Str str_trim(Str s) {
    size_t from = 0, to = s.len;
    while (from < to && is_space(s.data[from])) from++;
    while (from < to && is_space(s.data[to - 1])) to--;
    return str_slice(s, from, to);
}

bool str_next_part(Str *rest, char separator, Str *part) {
    if (!rest->len) return false;
    const char *found = memchr(rest->data, separator, rest->len);
    *part = str_slice(*rest, 0, found ? (size_t)(found - rest->data) : rest->len);
    *rest = str_from(*rest, part->len + (found != NULL));
    return true;
}

int choices_find(const char *choices, Str word) {
    Str rest = str_of(choices), choice;
    for (int i = 0; str_next_part(&rest, '|', &choice); i++)
        if (str_equal_nocase(choice, word)) return i;
    return -1;
}

uint32_t str_count_lines(Str text) {
    uint32_t lines = text.len && (text.data[0] == '\r' || text.data[0] == '\n');
    for (size_t i = 1; i < text.len; i++) /* without a branch, so that the compiler can use vectors */
        lines += (text.data[i] == '\r') | ((text.data[i] == '\n') & (text.data[i - 1] != '\r'));
    return lines;
}
