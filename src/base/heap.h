/* heap.h: an allocator over pointer-free, copy-on-write pages: the memory of keyed state and of accumulators.
 * Blocks name each other by Ref, never by address, so a page means the same wherever it is loaded.
 * A zeroed Heap is empty and holds no page. One thread writes to it at a time.
 * An address from heap_write stays good until the block is released or the heap is pinned or rested. One from heap_read
 * may miss later writes, and is good only until the next heap_tidy as well. */
#pragma once

#include "base/str.h"

typedef uint64_t Ref; /* page number + 1 above, byte offset below; 0 is no block */

enum { HEAP_PAGE_SIZE = 16384, HEAP_SIZE_CLASSES = 36 };

/* Follows each struct that lies in a page. Snapshots hold pages as they are, so its layout is a file format. */
#define STORED_LAYOUT(type, bytes)                                                                                     \
    _Static_assert(sizeof(type) == (bytes), "see docs/snapshots.md before changing " #type)

typedef struct {
    char *data;  /* NULL for a number that is free for reuse */
    size_t size; /* HEAP_PAGE_SIZE, or that of the one large block that it holds */
    /* Names its content, uniquely in this process, from when it is pinned, loaded or rested until it is next written;
     * else 0.
     */
    uint64_t edition;
} HeapPage;

typedef struct {
    HeapPage *pages;
    uint32_t page_count, page_capacity;
    uint32_t vacant; /* a free page number + 1; each such page's `size` names the next */
    uint32_t room;   /* the bytes left at `fresh` */
    Ref fresh;       /* where the next blocks are cut */
    Ref released[HEAP_SIZE_CLASSES];
    size_t bytes;       /* in pages */
    size_t used;        /* in blocks that have not been released */
    HeapPage *replaced; /* pages that were copied, and that an address from heap_read may still point into */
    size_t replaced_count;
} Heap;

Ref heap_alloc(Heap *heap, size_t size);                            /* zeroed; aligned to 16 bytes */
Ref heap_resize(Heap *heap, Ref ref, size_t old_size, size_t size); /* keeps the content; the rest is zeroed */
void heap_release(Heap *heap, Ref ref, size_t size);                /* the size that was asked for; 0 is ignored */
void heap_unshare(Heap *heap, HeapPage *page);

static inline const void *heap_read(const Heap *heap, Ref ref) {
    return heap->pages[(ref >> 32) - 1].data + (uint32_t)ref;
}
static inline void heap_prefetch(const Heap *heap, Ref ref) { /* the start of a block, which is all of most */
    prefetch(heap_read(heap, ref));
    prefetch((const char *)heap_read(heap, ref) + 64);
}
static inline void *heap_write(Heap *heap, Ref ref) {
    HeapPage *page = &heap->pages[(ref >> 32) - 1];
    if (UNLIKELY(page->edition)) heap_unshare(heap, page);
    return page->data + (uint32_t)ref;
}

/* Lets go of the pages that writing has replaced with copies. Call it when no address in the heap is in use. */
void heap_tidy(Heap *heap);
/* Likewise, for a heap that will not be written for a while: its newest page then takes only the memory that is in use,
 * until it next is. A heap without blocks is freed. */
void heap_rest(Heap *heap);

/* A version that stays as it is while `heap` goes on changing. Any thread may read it, and then heap_free it. */
Heap heap_pin(Heap *heap);
void heap_free(Heap *heap); /* leaves it empty and usable */

/* Makes memory ready for the copies that will follow the next pinning of so much state, judging by the share of pages
 * that was written after earlier ones. It is slow, and meant for a thread beside those that write. */
void heap_stock_spares(size_t state_bytes);
void heap_release_spares(void); /* gives pages that no heap holds back to the system, and what malloc keeps too */

/* For storing and loading, a page at a time. */
Str heap_page_content(const Heap *heap, size_t index); /* the rest of the page is zero or was never used */
void heap_page_drop(HeapPage *page);                   /* of a pinned version; only its `data` is cleared */
/* Gives the page an edition, and returns where its content is to be put. */
char *heap_page_load(Heap *heap, size_t index, size_t content_len);
