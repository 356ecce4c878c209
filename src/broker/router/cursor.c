/* cursor.c: a message that is given back costs a second look at it, and not at all the backlog behind it. */
#include "broker/router/cursor.h"

void cursors_add(Consumer *consumer) {
    if (consumer->cursors) return;
    consumer->cursors = mem_zalloc(priority_count(consumer->queue) * sizeof(ShelfCursor));
    consumer->queue->selective_count += !consumer->browses;
}

static void reset(Queue *queue, ShelfCursor *cursor) {
    tree_clear(&queue->router->heap, &cursor->declined);
    *cursor = (ShelfCursor){0};
}

void cursors_free(Consumer *consumer) {
    if (!consumer->cursors) return;
    for (size_t i = 0; i < priority_count(consumer->queue); i++) reset(consumer->queue, &consumer->cursors[i]);
    free(consumer->cursors);
    consumer->cursors = NULL;
    consumer->queue->selective_count -= !consumer->browses;
}

void cursors_reset(Queue *queue, uint8_t priority) {
    for (Consumer *each = TAILQ_FIRST(&queue->consumers); each; each = TAILQ_NEXT(each, in_queue))
        if (each->cursors) reset(queue, &each->cursors[priority]);
}

static void revisit(ShelfCursor *cursor, int64_t position) {
    if (position >= cursor->next) return;
    bool is_first = cursor->again_from >= cursor->again_to;
    cursor->again_from = is_first ? position : MIN(cursor->again_from, position);
    cursor->again_to = is_first ? position + 1 : MAX(cursor->again_to, position + 1);
}

void cursors_revisit(Delivery given_back) {
    const Queue *queue = given_back.queue;
    for (Consumer *each = queue->selective_count ? TAILQ_FIRST(&queue->consumers) : NULL; each;
         each = TAILQ_NEXT(each, in_queue))
        if (each->cursors && !each->browses) revisit(&each->cursors[given_back.priority], given_back.position);
}

int64_t cursor_next_ready(const ShelfCursor *cursor, const Shelf *shelf) {
    if (cursor && cursor->again_from < cursor->again_to) {
        int64_t position = marks_next_ready(&shelf->marks, cursor->again_from);
        if (position < cursor->again_to) return position;
    }
    return marks_next_ready(&shelf->marks, cursor ? cursor->next : 0);
}

void cursor_pass(ShelfCursor *cursor, int64_t position) {
    cursor->again_from = position + 1;
    cursor->next = MAX(cursor->next, position + 1);
}

bool consumer_wants(const Consumer *consumer, const Offer *offer) {
    Tree declined = consumer->cursors[offer->delivery.priority].declined;
    if (tree_find(&consumer->queue->router->heap, declined, NUMBER_KEY(offer->delivery.position))) return false;
    return !consumer->selector || selector_matches(consumer->selector, &offer->message, offer->attempts);
}

void consumer_decline(Consumer *consumer, Delivery held) {
    Heap *heap = &consumer->queue->router->heap;
    int64_t unsettled = marks_first_unsettled(&consumer->queue->shelves[held.priority]->marks);
    cursors_add(consumer);
    Tree *declined = &consumer->cursors[held.priority].declined;
    for (Ref first; (first = tree_first(heap, *declined)) && tree_number(heap, first) < unsettled;)
        tree_remove(heap, declined, first);
    tree_insert(heap, declined, NUMBER_KEY(held.position), 0, NULL);
}

void consumer_mark_backlog(Consumer *consumer) {
    const Queue *queue = consumer->queue;
    for (size_t i = 0; consumer->cursors && i < priority_count(queue); i++)
        if (queue->shelves[i]) consumer->cursors[i].horizon = queue->shelves[i]->visible;
}

/* One without cursors is behind only while the queue has messages that it would take. */
bool consumer_has_caught_up(const Consumer *consumer) {
    const Queue *queue = consumer->queue;
    if (!consumer->is_willing || queue->tending != TENDING_DUE) return true;
    for (size_t i = 0; i < priority_count(queue); i++) {
        const Shelf *shelf = queue->shelves[i];
        const ShelfCursor *cursor = consumer->cursors ? &consumer->cursors[i] : NULL;
        if (shelf && cursor_next_ready(cursor, shelf) < (cursor ? cursor->horizon : shelf->visible)) return false;
    }
    return true;
}
