/* slabs.c: a page is in use, spare, or blank, which is to say without memory behind it. Large state is read at random,
 * so once there is much of it the slabs are huge pages, which take a 512th of the page faults and TLB entries. */
#include "base/slabs.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLAB_BYTES = 4 << 20, STRIDE = sizeof(Page) + HEAP_PAGE_SIZE, SLAB_PAGES = SLAB_BYTES / STRIDE };

struct Slab {
    Slab *next;
    char *memory;
    size_t blank_count;
    bool blank[SLAB_PAGES];
    bool to_release; /* some of the blank pages still have memory */
};

static struct {
    pthread_mutex_t releasing; /* whoever has it may keep a place in the list while `lock` is let go */
    pthread_mutex_t lock;
    Slab *first, *cutting; /* no slab before the latter has a blank page */
    Page *spare;           /* each has the next in its data */
    size_t spare_count;
} slabs = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static Slab *add_slab(void) {
    Slab *slab = mem_alloc(sizeof *slab);
    *slab = (Slab){slabs.first, mem_map(SLAB_BYTES), SLAB_PAGES};
    memset(slab->blank, true, sizeof slab->blank);
    if (slabs.first) madvise(slab->memory, SLAB_BYTES, MADV_HUGEPAGE);
    return slabs.first = slab;
}

static Page *cut_page(void) {
    while (slabs.cutting && !slabs.cutting->blank_count) slabs.cutting = slabs.cutting->next;
    if (!slabs.cutting) slabs.cutting = add_slab();
    Slab *slab = slabs.cutting;
    bool *blank = memchr(slab->blank, true, sizeof slab->blank);
    *blank = false;
    slab->blank_count--;
    return (Page *)(slab->memory + (blank - slab->blank) * STRIDE);
}

static Page *pop_spare(void) {
    Page *page = slabs.spare;
    memcpy((void *)&slabs.spare, page->data, sizeof(Page *));
    slabs.spare_count--;
    return page;
}

/* A blank page is first touched after the lock is let go, since that may clear a huge page. */
static Page *cut_unless_spare(size_t count, bool takes_spare) {
    pthread_mutex_lock(&slabs.lock);
    bool cuts = slabs.spare_count < count;
    Page *page = cuts ? cut_page() : takes_spare ? pop_spare() : NULL;
    Slab *slab = slabs.cutting;
    pthread_mutex_unlock(&slabs.lock);
    if (cuts) page->slab = slab;
    return page;
}

Page *slabs_take(void) { return cut_unless_spare(1, true); }

void slabs_give_back(Page *page) {
    pthread_mutex_lock(&slabs.lock);
    memcpy(page->data, (const void *)&slabs.spare, sizeof(Page *));
    slabs.spare = page;
    slabs.spare_count++;
    pthread_mutex_unlock(&slabs.lock);
}

void slabs_stock(size_t count) {
    Page *page;
    for (size_t left = count; left && (page = cut_unless_spare(count, false)); left--) {
        memset(page->data, 0, HEAP_PAGE_SIZE);
        slabs_give_back(page);
    }
}

/* The slab stops being of huge pages, or the system would in time fill the holes again. */
static void release_blanks(Slab *slab) {
    size_t unit = (size_t)sysconf(_SC_PAGESIZE);
    madvise(slab->memory, SLAB_BYTES, MADV_NOHUGEPAGE);
    for (size_t first = 0, end = 0; first < SLAB_PAGES; first = ++end) {
        while (end < SLAB_PAGES && slab->blank[end]) end++;
        size_t from = (first * STRIDE + unit - 1) / unit * unit;
        size_t until = end == SLAB_PAGES ? SLAB_BYTES : end * STRIDE / unit * unit;
        if (from < until) madvise(slab->memory + from, until - from, MADV_DONTNEED);
    }
    slab->to_release = false;
}

static void remove_slab(Slab *slab) {
    Slab **link = &slabs.first;
    while (*link != slab) link = &(*link)->next;
    *link = slab->next;
    if (slabs.cutting == slab) slabs.cutting = slab->next;
    munmap(slab->memory, SLAB_BYTES);
    free(slab);
}

void slabs_release(void) {
    pthread_mutex_lock(&slabs.releasing);
    pthread_mutex_lock(&slabs.lock);
    while (slabs.spare) {
        Page *page = pop_spare();
        Slab *slab = page->slab;
        slab->blank[((char *)page - slab->memory) / STRIDE] = slab->to_release = true;
        slab->blank_count++;
    }
    slabs.cutting = slabs.first;
    for (Slab *slab = slabs.first, *next; slab; slab = next) {
        next = slab->next;
        if (slab->blank_count == SLAB_PAGES)
            remove_slab(slab);
        else if (slab->to_release)
            release_blanks(slab);
        pthread_mutex_unlock(&slabs.lock); /* so that no job waits for more than one slab */
        pthread_mutex_lock(&slabs.lock);
    }
    pthread_mutex_unlock(&slabs.lock);
    pthread_mutex_unlock(&slabs.releasing);
}
