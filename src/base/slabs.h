/* slabs.h: the memory of heaps' usual pages, which is kept for reuse by any heap. Any thread may call these. */
#pragma once

#include <stdatomic.h>

#include "base/heap.h"

typedef struct Slab Slab;

typedef struct {
    atomic_uint holders; /* the heaps that have it */
    uint32_t lacking;    /* so many bytes at its end are not there */
    Slab *slab;          /* NULL if it is from malloc */
    _Alignas(16) char data[];
} Page;

Page *slabs_take(void); /* of HEAP_PAGE_SIZE; only its `slab` is set */
void slabs_give_back(Page *page);
void slabs_stock(size_t count); /* touches fresh pages until so many are spare */
void slabs_release(void);       /* the spare pages' memory goes back to the system */
