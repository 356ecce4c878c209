/* marks.h: which of a run of positions are ready, held or settled. Those from `seen` on are all ready. Each earlier one
 * costs two bits, and only while one near it is unsettled. A zeroed Marks has seen none. */
#pragma once

#include "base/bytes.h"

enum { MARKS_PER_PAGE = 1024 };

typedef struct {
    int64_t seen;
    uint64_t ready, held; /* before `seen` */
    Buf pages;            /* in order */
    bool notes_changes;
    Buf changed; /* int64_t: the first positions of pages that have changed, or gone */
} Marks;

int64_t marks_next_ready(const Marks *marks, int64_t from);
int64_t marks_first_unsettled(const Marks *marks);

void marks_hold(Marks *marks, int64_t position);    /* a ready one */
void marks_release(Marks *marks, int64_t position); /* a held one, as for the next */
void marks_settle(Marks *marks, int64_t position);
void marks_purge(Marks *marks, int64_t end, bool held_too); /* settles those before `end` that are ready */
void marks_free(Marks *marks);

/* False if the page has none that is unsettled. */
bool marks_put_page(const Marks *marks, int64_t first, Buf *out);
void marks_forget_changes(Marks *marks);
/* In order, after `seen` is set. Those of its unsettled ones that are not before `start` become ready. */
bool marks_read_page(Marks *marks, int64_t first, Str stored, int64_t start);
