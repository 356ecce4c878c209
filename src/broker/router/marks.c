/* marks.c: a stored page says only which positions are unsettled, since a restart makes the held ones ready.
 *
 *     page   which  word:u64...        `which` has a bit for each word that is not zero */
#include "broker/router/marks.h"

#include "base/list.h"

enum { WORDS = MARKS_PER_PAGE / 64 };

typedef struct {
    int64_t first;
    uint32_t count; /* of those that are unsettled */
    bool is_noted;
    uint64_t unsettled[WORDS], ready[WORDS];
} MarkPage;

static size_t page_count(const Marks *marks) { return BUF_COUNT(&marks->pages, MarkPage *); }
static MarkPage **pages_of(const Marks *marks) { return BUF_ITEMS(&marks->pages, MarkPage *); }
static int64_t page_start(int64_t position) { return position - position % MARKS_PER_PAGE; }
static size_t word_of(int64_t position) { return (size_t)position % MARKS_PER_PAGE / 64; }
static uint64_t bit_of(int64_t position) { return UINT64_C(1) << position % 64; }

/* Of the page that has the position, or else the next. */
static size_t page_index(const Marks *marks, int64_t position) {
    size_t at;
    BISECT(at, page_count(marks), pages_of(marks)[at]->first + MARKS_PER_PAGE > position);
    return at;
}

static MarkPage *find_page(const Marks *marks, int64_t position) {
    size_t at = page_index(marks, position);
    return at < page_count(marks) && pages_of(marks)[at]->first <= position ? pages_of(marks)[at] : NULL;
}

static void note_change(Marks *marks, MarkPage *page) {
    if (page->is_noted || !marks->notes_changes) return;
    page->is_noted = true;
    if (!marks->changed.len || *BUF_LAST(&marks->changed, int64_t) != page->first)
        BUF_PUSH(&marks->changed, int64_t, page->first);
}

/* The first bit at or after `from`, or -1. */
static int64_t next_bit(const MarkPage *page, const uint64_t words[], int64_t from) {
    from = MAX(from, page->first);
    uint64_t mask = ~(bit_of(from) - 1);
    for (size_t i = word_of(from); i < WORDS; i++, mask = UINT64_MAX)
        if (words[i] & mask) return page->first + (int64_t)i * 64 + __builtin_ctzll(words[i] & mask);
    return -1;
}

int64_t marks_next_ready(const Marks *marks, int64_t from) {
    for (size_t i = marks->ready ? page_index(marks, from) : SIZE_MAX; i < page_count(marks); i++) {
        int64_t found = next_bit(pages_of(marks)[i], pages_of(marks)[i]->ready, from);
        if (found >= 0) return found;
    }
    return MAX(from, marks->seen);
}

int64_t marks_first_unsettled(const Marks *marks) {
    return page_count(marks) ? next_bit(*pages_of(marks), (*pages_of(marks))->unsettled, 0) : marks->seen;
}

/* It is after all the others. */
static MarkPage *add_ready(Marks *marks, int64_t position) {
    if (!page_count(marks) || (*BUF_LAST(&marks->pages, MarkPage *))->first != page_start(position)) {
        MarkPage *added = mem_alloc(sizeof *added);
        *added = (MarkPage){page_start(position)};
        BUF_PUSH(&marks->pages, MarkPage *, added);
    }
    MarkPage *page = *BUF_LAST(&marks->pages, MarkPage *);
    page->unsettled[word_of(position)] |= bit_of(position);
    page->ready[word_of(position)] |= bit_of(position);
    page->count++;
    marks->ready++;
    return page;
}

void marks_hold(Marks *marks, int64_t position) {
    while (marks->seen <= position) note_change(marks, add_ready(marks, marks->seen++));
    uint64_t *ready = &find_page(marks, position)->ready[word_of(position)];
    assert(*ready & bit_of(position));
    *ready &= ~bit_of(position);
    marks->ready--;
    marks->held++;
}

static MarkPage *end_hold(Marks *marks, int64_t position) {
    MarkPage *page = find_page(marks, position);
    assert(page && page->unsettled[word_of(position)] & ~page->ready[word_of(position)] & bit_of(position));
    marks->held--;
    return page;
}

void marks_release(Marks *marks, int64_t position) {
    end_hold(marks, position)->ready[word_of(position)] |= bit_of(position);
    marks->ready++;
}

void marks_settle(Marks *marks, int64_t position) {
    MarkPage *page = end_hold(marks, position);
    page->unsettled[word_of(position)] &= ~bit_of(position);
    note_change(marks, page);
    if (--page->count) return;
    buf_cut(&marks->pages, page_index(marks, position) * sizeof(MarkPage *), sizeof(MarkPage *));
    free(page);
}

void marks_purge(Marks *marks, int64_t end, bool held_too) {
    size_t kept = 0;
    BUF_EACH(MarkPage *, each, &marks->pages) {
        MarkPage *page = *each;
        note_change(marks, page);
        page->count = 0;
        for (size_t i = 0; i < WORDS; i++) {
            page->unsettled[i] &= held_too ? 0 : ~page->ready[i];
            page->ready[i] = 0;
            page->count += (uint32_t)__builtin_popcountll(page->unsettled[i]);
        }
        if (page->count)
            pages_of(marks)[kept++] = page;
        else
            free(page);
    }
    marks->pages.len = kept * sizeof(MarkPage *);
    marks->seen = end;
    marks->ready = 0;
    if (held_too) marks->held = 0;
}

void marks_free(Marks *marks) {
    BUF_EACH(MarkPage *, page, &marks->pages) free(*page);
    buf_free(&marks->pages);
    buf_free(&marks->changed);
}

bool marks_put_page(const Marks *marks, int64_t first, Buf *out) {
    const MarkPage *page = find_page(marks, first);
    if (!page) return false;
    uint64_t which = 0;
    for (size_t i = 0; i < WORDS; i++) which |= (uint64_t)(page->unsettled[i] != 0) << i;
    put_varint(out, which);
    for (size_t i = 0; i < WORDS; i++)
        if (page->unsettled[i]) put_u64(out, page->unsettled[i]);
    return true;
}

void marks_forget_changes(Marks *marks) {
    BUF_EACH(int64_t, first, &marks->changed) {
        MarkPage *page = find_page(marks, *first);
        if (page) page->is_noted = false;
    }
    marks->changed.len = 0;
}

bool marks_read_page(Marks *marks, int64_t first, Str stored, int64_t start) {
    if (first < 0 || first > marks->seen || first != page_start(first)) return false;
    ByteReader in = {stored};
    uint64_t which = read_varint(&in);
    for (size_t i = 0; i < WORDS; i++)
        for (uint64_t word = which >> i & 1 ? read_u64(&in) : 0; word; word &= word - 1) {
            int64_t position = first + (int64_t)i * 64 + __builtin_ctzll(word);
            if (position >= marks->seen) return false;
            if (position >= start) add_ready(marks, position);
        }
    if (first < start) BUF_PUSH(&marks->changed, int64_t, first); /* so that its value goes if nothing is left of it */
    return read_all(&in);
}
