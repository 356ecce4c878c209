/* shard.c: timers and marks are lists threaded through the keys' entries. Windows end at few distinct times, so
 * setting and firing a timer is usually a few stores. */
#include "state/shard.h"

enum { FIRST_OF_TIME = 1, LAST_MARKED = 1 }; /* neither can be a Ref, which is aligned */

typedef struct {
    Timestamp due;
    Ref previous; /* 0 without a timer; for the first key of its time, the tree's entry + FIRST_OF_TIME */
    Ref next;
    Ref next_marked; /* 0 without a mark */
} Watch;
STORED_LAYOUT(Watch, 32);

Shard shard_new(size_t state_size, bool watched) {
    return (Shard){.due = TIME_NEVER,
                   .header_size = watched ? sizeof(Watch) : 0,
                   .state_size = (uint32_t)((state_size + 7) & ~(size_t)7)};
}

void shard_free(Shard *shard) { heap_free(&shard->heap); }

void shard_save(Shard *shard, Image *image) {
    Buf *out = &image->bytes;
    put_table(out, &shard->keys);
    put_varint(out, shard->timers.root);
    put_i64(out, shard->due);
    put_varint(out, shard->marked);
    image_put_heap(image, &shard->heap);
}

void shard_restore(Shard *shard, ImageReader *reader) {
    ByteReader *in = &reader->in;
    shard->keys = read_table(in);
    shard->timers.root = read_varint(in);
    shard->due = read_i64(in);
    shard->marked = read_varint(in);
    shard->heap = image_take_heap(reader);
}

static Watch *watch_of(Shard *shard, Ref entry) {
    assert(shard->header_size);
    return heap_write(&shard->heap, entry);
}

void shard_leave(Shard *shard, Ref entry) {
    const char *bytes = heap_read(&shard->heap, entry);
    for (size_t at = 0; at < shard->header_size + shard->state_size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        if (word) return;
    }
    table_remove(&shard->heap, &shard->keys, entry);
}

Timestamp shard_timer(const Shard *shard, Ref entry) {
    const Watch *watch = heap_read(&shard->heap, entry);
    return watch->previous ? watch->due : TIME_NEVER;
}

static Ref first_due(const Shard *shard) {
    Ref time = tree_first(&shard->heap, shard->timers);
    return time ? *(const Ref *)tree_value(&shard->heap, time) : 0;
}

static void cancel_timer(Shard *shard, Watch *watch) {
    Watch old = *watch;
    *watch = (Watch){.next_marked = old.next_marked};
    if (old.next) watch_of(shard, old.next)->previous = old.previous;
    if (!(old.previous & FIRST_OF_TIME)) {
        watch_of(shard, old.previous)->next = old.next;
    } else if (old.next) {
        *(Ref *)tree_value_mut(&shard->heap, old.previous - FIRST_OF_TIME) = old.next;
    } else {
        tree_remove(&shard->heap, &shard->timers, old.previous - FIRST_OF_TIME);
        if (old.due == shard->due) shard->due = shard->timers.root ? shard_timer(shard, first_due(shard)) : TIME_NEVER;
    }
}

void shard_set_timer(Shard *shard, Ref entry, Timestamp due) {
    if (shard_timer(shard, entry) == due) return;
    Watch *watch = watch_of(shard, entry);
    if (watch->previous) cancel_timer(shard, watch);
    if (due == TIME_NEVER) return;

    Ref time = tree_insert(&shard->heap, &shard->timers, NUMBER_KEY(due), sizeof(Ref), NULL);
    Ref *first = tree_value_mut(&shard->heap, time);
    *watch = (Watch){due, time + FIRST_OF_TIME, *first, watch->next_marked};
    if (*first) watch_of(shard, *first)->previous = entry;
    *first = entry;
    shard->due = MIN(shard->due, due);
}

Ref shard_take_due(Shard *shard, Ref *following) {
    Ref entry = first_due(shard);
    Watch *watch = watch_of(shard, entry);
    *following = watch->next;
    Ref after_that = watch->next ? watch_of(shard, watch->next)->next : 0;
    if (after_that) heap_prefetch(&shard->heap, after_that);
    cancel_timer(shard, watch);
    return entry;
}

void shard_mark(Shard *shard, Ref entry) {
    Watch *watch = watch_of(shard, entry);
    if (watch->next_marked) return;
    watch->next_marked = shard->marked ? shard->marked : LAST_MARKED;
    shard->marked = entry;
}

Ref shard_take_marked(Shard *shard) {
    Ref entry = shard->marked;
    Watch *watch = watch_of(shard, entry);
    shard->marked = watch->next_marked == LAST_MARKED ? 0 : watch->next_marked;
    watch->next_marked = 0;
    return entry;
}
