/* groups.c: hashes a column at a time, then probes a table that is small enough to stay in the cache. */
#include "operator/aggregate/groups.h"

#include "base/hash.h"
#include "column/key.h"

/* The key, split into the parts that are plain words or texts, and the rest. */
typedef struct {
    const int64_t **words;
    size_t word_count;
    const Str **texts;
    size_t text_count;
    const Column **others;
    size_t other_count;
} Parts;

static uint64_t stir(uint64_t hash, uint64_t word) {
    UInt128 product = (UInt128)(hash ^ word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static void hash_column(Arena *arena, const Column *column, size_t len, uint64_t *hashes) {
    Layout layout = type_layout(column->type);
    Buf encoded = {.arena = arena};
    for (size_t i = 0; i < len; i++) {
        if (column_is_null(column, i)) {
            hashes[i] = stir(hashes[i], 1);
        } else if (layout == LAYOUT_STR) {
            hashes[i] = stir(hashes[i], hash_bytes(((const Str *)column->data)[i]));
        } else {
            encoded.len = 0;
            key_encode(column, i, &encoded);
            hashes[i] = stir(hashes[i], hash_bytes(buf_str(&encoded)));
        }
    }
}

/* Of a text of up to 16 bytes: two words that, with its length, tell it from any other. The loads may overlap. */
static inline void text_words(Str text, uint64_t words[2]) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint32_t halves[2];
    if (text.len >= sizeof *words) {
        memcpy(&words[0], bytes, sizeof *words);
        memcpy(&words[1], bytes + text.len - sizeof *words, sizeof *words);
    } else if (text.len >= sizeof *halves) {
        memcpy(&halves[0], bytes, sizeof *halves);
        memcpy(&halves[1], bytes + text.len - sizeof *halves, sizeof *halves);
        words[0] = halves[0];
        words[1] = halves[1];
    } else {
        words[0] = text.len ? (uint64_t)bytes[0] << 8 | bytes[text.len / 2] : 0;
        words[1] = text.len ? bytes[text.len - 1] : 0;
    }
}

static inline uint64_t stir_text(uint64_t hash, Str text) {
    uint64_t words[2];
    if (text.len > sizeof words) return stir(hash, hash_bytes(text));
    text_words(text, words);
    return stir(stir(hash + text.len, words[0]), words[1]);
}

static inline bool same_text(Str a, Str b) {
    uint64_t x[2], y[2];
    if (a.len != b.len || a.len > sizeof x) return str_equal(a, b);
    text_words(a, x);
    text_words(b, y);
    return x[0] == y[0] && x[1] == y[1];
}

static inline bool same_key(const Parts *parts, size_t a, size_t b) {
    for (size_t i = 0; i < parts->word_count; i++)
        if (parts->words[i][a] != parts->words[i][b]) return false;
    for (size_t i = 0; i < parts->text_count; i++)
        if (!same_text(parts->texts[i][a], parts->texts[i][b])) return false;
    for (size_t i = 0; i < parts->other_count; i++)
        if (key_compare(parts->others[i], a, parts->others[i], b) != 0) return false;
    return true;
}

/* Numbers that lie close together are their own places in the table. False if these do not. */
static bool find_close_numbers(Arena *arena, const int64_t *numbers, size_t len, Groups *groups) {
    enum { GLANCE = 16 };
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t first = 0, end = MIN(len, GLANCE); first < len; first = end, end = len) {
        for (size_t i = first; i < end; i++) {
            least = MIN(least, numbers[i]);
            most = MAX(most, numbers[i]);
        }
        if ((uint64_t)most - (uint64_t)least >= 4 * len) return false;
    }
    uint32_t *table = ARENA_ARRAY(arena, uint32_t, (size_t)(most - least) + 1); /* a group's number + 1 */
    uint32_t count = 0;
    for (size_t i = 0; i < len; i++) {
        uint32_t *group = &table[numbers[i] - least];
        if (!*group) {
            groups->first_row[count] = (uint32_t)i;
            *group = ++count;
        }
        groups->of_row[i] = *group - 1;
    }
    groups->count = count;
    return true;
}

Groups groups_make(Arena *arena, const Batch *rows, const size_t *keys, size_t key_count, const int64_t *const labels[],
                   size_t label_count) {
    size_t len = rows->len;
    Parts parts = {.words = ARENA_RAW(arena, const int64_t *, key_count + label_count),
                   .texts = ARENA_RAW(arena, const Str *, key_count),
                   .others = ARENA_RAW(arena, const Column *, key_count)};
    for (size_t i = 0; i < key_count; i++) {
        const Column *column = &rows->columns[keys[i]];
        if (type_layout(column->type) == LAYOUT_I64 && !column->nulls)
            parts.words[parts.word_count++] = column->data;
        else if (type_layout(column->type) == LAYOUT_STR && !column->nulls)
            parts.texts[parts.text_count++] = column->data;
        else
            parts.others[parts.other_count++] = column;
    }
    for (size_t i = 0; i < label_count; i++) parts.words[parts.word_count++] = labels[i];
    Groups groups = {.of_row = ARENA_RAW(arena, uint32_t, len), .first_row = ARENA_RAW(arena, uint32_t, len)};
    if (len && key_count + label_count == 1 && parts.word_count &&
        find_close_numbers(arena, parts.words[0], len, &groups))
        return groups;

    uint64_t *hashes = ARENA_ARRAY(arena, uint64_t, len);
    for (size_t part = 0; part < parts.word_count; part++)
        for (size_t i = 0; i < len; i++) hashes[i] = stir(hashes[i], (uint64_t)parts.words[part][i]);
    for (size_t part = 0; part < parts.text_count; part++)
        for (size_t i = 0; i < len; i++) hashes[i] = stir_text(hashes[i], parts.texts[part][i]);
    for (size_t part = 0; part < parts.other_count; part++) hash_column(arena, parts.others[part], len, hashes);

    size_t mask = UINT64_MAX >> __builtin_clzll(4 * len + 1);
    uint32_t *table = ARENA_ARRAY(arena, uint32_t, mask + 1); /* a group's first row + 1 */
    for (size_t i = 0; i < len; i++) {
        size_t at = hashes[i] & mask;
        while (table[at] && !(hashes[table[at] - 1] == hashes[i] && same_key(&parts, table[at] - 1, i)))
            at = (at + 1) & mask;
        if (table[at]) {
            groups.of_row[i] = groups.of_row[table[at] - 1];
        } else {
            table[at] = (uint32_t)i + 1;
            groups.first_row[groups.count] = (uint32_t)i;
            groups.of_row[i] = (uint32_t)groups.count++;
        }
    }
    return groups;
}
