/* heap.c: size classes over shared pages. A small block is cut from the newest page and, once released, waits on its
 * class's list; a large one has a page to itself. Each page counts the heaps that hold it. */
#include "base/heap.h"

#include "base/slabs.h"

enum { LARGEST_SMALL = HEAP_PAGE_SIZE / 2, LEAST_CLASS_TO_CUT = 19, PIN_AHEAD = 16 };

static atomic_uint_fast64_t next_edition = 1;
static atomic_size_t pages_pinned = 4, pages_rewritten = 1; /* so far, after a first guess at their ratio */

static Page *page_of(const HeapPage *page) { return (Page *)(page->data - offsetof(Page, data)); }

/* Only the first `len` bytes are there. A page that lacks any has an edition, so it is copied before it is written. */
static char *page_new(size_t size, size_t len) {
    bool is_usual = size == HEAP_PAGE_SIZE && len == size;
    Page *page = is_usual ? slabs_take() : mem_alloc(sizeof *page + len);
    if (!is_usual) page->slab = NULL;
    page->lacking = (uint32_t)(size - len);
    atomic_init(&page->holders, 1);
    return page->data;
}

static void page_drop(const HeapPage *held) {
    Page *page = page_of(held);
    if (--page->holders) return;
    if (page->slab)
        slabs_give_back(page);
    else
        free(page);
}

/* Copying to a spare page was measured at 3 µs, and to memory that a virtual machine had never touched at 40.
 * Growing state draws on the spares too, so this aims twice as high. */
void heap_stock_spares(size_t state_bytes) {
    double share = MIN(2 * (double)pages_rewritten / (double)pages_pinned, 1.0);
    slabs_stock((size_t)(share * (double)state_bytes) / HEAP_PAGE_SIZE);
}

void heap_release_spares(void) {
    slabs_release();
    mem_trim();
}

/* Classes go up by 16 bytes to 256, and then in four steps for each doubling. */
static size_t size_class(size_t size, size_t *rounded) {
    size_t last = MAX(size, 1) - 1;
    size_t shift = last < 256 ? 4 : 61 - (size_t)__builtin_clzll(last);
    *rounded = ((last >> shift) + 1) << shift;
    return last < 256 ? last >> 4 : 12 + 4 * (shift - 6) + (last >> shift);
}

static Ref add_page(Heap *heap, size_t size) {
    uint32_t number = heap->vacant;
    if (number) {
        heap->vacant = (uint32_t)heap->pages[number - 1].size;
    } else {
        if (heap->page_count == heap->page_capacity) {
            heap->page_capacity = MAX(2 * heap->page_capacity, 1);
            heap->pages = mem_resize(heap->pages, heap->page_capacity * sizeof(HeapPage));
        }
        number = ++heap->page_count;
    }
    heap->pages[number - 1] = (HeapPage){.data = page_new(size, size), .size = size};
    heap->bytes += size;
    return (Ref)number << 32;
}

static size_t class_size(size_t grade) { return grade < 16 ? (grade + 1) << 4 : (grade % 4 + 5) << (grade / 4 + 2); }

static void put_block(Heap *heap, Ref ref, size_t grade) {
    *(Ref *)heap_write(heap, ref) = heap->released[grade];
    heap->released[grade] = ref;
}

static Ref pop_block(Heap *heap, size_t grade) {
    Ref ref = heap->released[grade], next = heap->released[grade] = *(const Ref *)heap_read(heap, ref);
    if (next) heap_prefetch(heap, next);
    return ref;
}

/* Finds room for more blocks: in one that was released and is larger, as tables leave behind when they grow, or else
 * in a new page. What is left of the old room waits for a block of its own size. */
static void find_room(Heap *heap, size_t grade) {
    if (heap->room) {
        size_t rounded, left = size_class(heap->room, &rounded);
        memset(heap_write(heap, heap->fresh), 0, heap->room);
        put_block(heap, heap->fresh, left - (rounded > heap->room));
    }
    size_t larger = MAX(grade + 1, LEAST_CLASS_TO_CUT);
    while (larger < HEAP_SIZE_CLASSES && !heap->released[larger]) larger++;
    heap->fresh = larger < HEAP_SIZE_CLASSES ? pop_block(heap, larger) : add_page(heap, HEAP_PAGE_SIZE);
    heap->room = larger < HEAP_SIZE_CLASSES ? (uint32_t)class_size(larger) : HEAP_PAGE_SIZE;
}

/* Rounds `*size` up to that of the block. */
static Ref take_block(Heap *heap, size_t *size) {
    if (*size > LARGEST_SMALL) return add_page(heap, *size);
    size_t grade = size_class(*size, size);
    if (heap->released[grade]) return pop_block(heap, grade);
    if (heap->room < *size) find_room(heap, grade);
    Ref ref = heap->fresh;
    heap->fresh += *size;
    heap->room -= (uint32_t)*size;
    return ref;
}

/* All of the block is zeroed, so that nothing from the page's last owner is ever stored. */
Ref heap_alloc(Heap *heap, size_t size) {
    heap->used += size;
    Ref ref = take_block(heap, &size);
    memset(heap_write(heap, ref), 0, size);
    return ref;
}

Ref heap_resize(Heap *heap, Ref ref, size_t old_size, size_t size) {
    Ref moved = heap_alloc(heap, size);
    if (ref) memcpy(heap_write(heap, moved), heap_read(heap, ref), MIN(old_size, size));
    heap_release(heap, ref, old_size);
    return moved;
}

void heap_release(Heap *heap, Ref ref, size_t size) {
    if (!ref) return;
    heap->used -= size;
    if (size > LARGEST_SMALL) {
        HeapPage *page = &heap->pages[(ref >> 32) - 1];
        assert(page->size == size);
        page_drop(page);
        *page = (HeapPage){.size = heap->vacant};
        heap->vacant = (uint32_t)(ref >> 32);
        heap->bytes -= size;
        return;
    }
    put_block(heap, ref, size_class(size, &size));
}

/* The pinned version may be freed at any moment, so the heap holds on to the old page for whoever is reading it. */
void heap_unshare(Heap *heap, HeapPage *page) {
    page->edition = 0;
    pages_rewritten++;
    size_t lacking = page_of(page)->lacking;
    if (page_of(page)->holders == 1 && !lacking) return;
    size_t count = heap->replaced_count++;
    if (!(count & (count - 1))) heap->replaced = mem_resize(heap->replaced, MAX(2 * count, 1) * sizeof(HeapPage));
    heap->replaced[count] = *page;
    page->data = memcpy(page_new(page->size, page->size), page->data, page->size - lacking);
}

void heap_tidy(Heap *heap) {
    if (!heap->replaced) return;
    while (heap->replaced_count) page_drop(&heap->replaced[--heap->replaced_count]);
    free(heap->replaced);
    heap->replaced = NULL;
}

/* The bytes at the start of a page after which no block lies. */
static size_t used_part(const Heap *heap, size_t index) {
    size_t cut = (uint32_t)heap->fresh, size = heap->pages[index].size;
    return heap->room && heap->fresh >> 32 == index + 1 && cut + heap->room == HEAP_PAGE_SIZE ? MIN(cut, size) : size;
}

void heap_rest(Heap *heap) {
    heap_tidy(heap);
    if (!heap->used) heap_free(heap);
    if (!heap->room) return;
    size_t index = (heap->fresh >> 32) - 1, len = used_part(heap, index);
    HeapPage *page = &heap->pages[index];
    if (len == page->size || page_of(page)->lacking) return;
    char *data = memcpy(page_new(page->size, len), page->data, len);
    page_drop(page);
    page->data = data;
    if (!page->edition) page->edition = next_edition++;
}

Heap heap_pin(Heap *heap) {
    heap_tidy(heap);
    size_t count = heap->page_count;
    uint64_t first_edition = atomic_fetch_add(&next_edition, count);
    pages_pinned += count;
    Heap pinned = *heap;
    pinned.pages = mem_alloc(count * sizeof(HeapPage));
    pinned.page_capacity = heap->page_count;
    for (size_t i = 0; i < count; i++) {
        HeapPage *page = &heap->pages[i];
        if (i + PIN_AHEAD < count && page[PIN_AHEAD].data) prefetch(page_of(&page[PIN_AHEAD]));
        if (page->data) page_of(page)->holders++;
        if (page->data && !page->edition) page->edition = first_edition + i;
        pinned.pages[i] = *page;
    }
    return pinned;
}

void heap_free(Heap *heap) {
    heap_tidy(heap);
    for (size_t i = 0; i < heap->page_count; i++)
        if (heap->pages[i].data) page_drop(&heap->pages[i]);
    free(heap->pages);
    *heap = (Heap){0};
}

Str heap_page_content(const Heap *heap, size_t index) {
    Str content = {heap->pages[index].data, used_part(heap, index)};
    static const char zeros[16];
    while (content.len >= sizeof zeros && str_ends_with(content, (Str){zeros, sizeof zeros}))
        content.len -= sizeof zeros;
    return content;
}

void heap_page_drop(HeapPage *page) {
    page_drop(page);
    page->data = NULL;
}

char *heap_page_load(Heap *heap, size_t index, size_t content_len) {
    HeapPage *page = &heap->pages[index];
    size_t len = MAX(used_part(heap, index), content_len);
    page->data = page_new(page->size, len);
    page->edition = next_edition++;
    memset(page->data + content_len, 0, len - content_len);
    return page->data;
}
