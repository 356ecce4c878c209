/* text.c: finds a needle of several bytes. memmem first builds a table, which costs more than searching a short text,
 * so this tries the places where the first and last bytes agree, and turns to memmem only if those keep failing. */
#include "function/text.h"

enum { BLOCK = 16, MAX_MISSES = 8 };

typedef char Block __attribute__((vector_size(BLOCK)));

/* A byte of ones for each of the next BLOCK places where the needle's ends agree; the first place is lowest. */
static UInt128 likely_places(const char *text, Str needle) {
    Block firsts, lasts;
    memcpy(&firsts, text, BLOCK);
    memcpy(&lasts, text + needle.len - 1, BLOCK);
    return (UInt128)((firsts == needle.data[0]) & (lasts == needle.data[needle.len - 1]));
}

static size_t lowest_place(UInt128 places) {
    return (size_t)((uint64_t)places ? __builtin_ctzll((uint64_t)places) : 64 + __builtin_ctzll(places >> 64)) / 8;
}

const char *text_search(Str text, Str needle) {
    size_t count = text.len - needle.len + 1, done = 0;
    if (count < BLOCK) {
        for (size_t i = 0; i < count; i++)
            if (text.data[i] == needle.data[0] && memcmp(text.data + i, needle.data, needle.len) == 0)
                return text.data + i;
        return NULL;
    }
    for (int misses = 0; misses < MAX_MISSES && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;) {
        size_t start = MIN(done, count - BLOCK); /* the last block overlaps the one before it */
        for (UInt128 places = likely_places(text.data + start, needle); places; misses++) {
            size_t place = lowest_place(places);
            if (memcmp(text.data + start + place, needle.data, needle.len) == 0) return text.data + start + place;
            places &= ~((UInt128)0xff << place * 8);
        }
        done = start + BLOCK;
        if (done == count) return NULL;
    }
    return memmem(text.data + done, text.len - done, needle.data, needle.len);
}

Str percent_decoded(Arena *arena, Str text, char plus) {
    char *bytes = arena_alloc(arena, text.len + 1);
    Str decoded = {bytes, 0};
    for (size_t i = 0; i < text.len; i++) {
        char c = (char)(text.data[i] == '+' ? plus : text.data[i]);
        if (c == '%') {
            if (text.len - i < 3 || hex_value(text.data[i + 1]) < 0 || hex_value(text.data[i + 2]) < 0) return (Str){0};
            c = (char)(hex_value(text.data[i + 1]) * 16 + hex_value(text.data[i + 2]));
            i += 2;
        }
        bytes[decoded.len++] = c;
    }
    return decoded;
}
