/* unacked.c: finding deliveries by their tags. */
#include "protocol/amqp/unacked.h"

#include "base/list.h"

enum { KEPT_BYTES = 16 << 10 };

static Unacked *items_of(const UnackedList *list) { return BUF_ITEMS(&list->items, Unacked); }
static size_t count_of(const UnackedList *list) { return BUF_COUNT(&list->items, Unacked); }

void unacked_add(UnackedList *list, Unacked item) { BUF_PUSH(&list->items, Unacked, item); }

void unacked_tidy(UnackedList *list) {
    if (list->gaps <= count_of(list) / 2) return;
    size_t kept = 0;
    BUF_EACH(Unacked, each, &list->items)
        if (each->state != UNACKED_GAP) items_of(list)[kept++] = *each;
    list->items.len = kept * sizeof(Unacked);
    list->first = list->gaps = 0;
    if (!kept && list->items.capacity > KEPT_BYTES) buf_free(&list->items);
}

Unacked *unacked_find(const UnackedList *list, uint64_t tag) {
    Unacked *items = items_of(list);
    size_t at;
    BISECT(at, count_of(list), items[at].tag >= tag);
    return at < count_of(list) && items[at].tag == tag && items[at].state != UNACKED_GAP ? &items[at] : NULL;
}

Unacked *unacked_next_up_to(UnackedList *list, uint64_t tag) {
    while (list->first < count_of(list) && items_of(list)[list->first].tag <= tag) {
        Unacked *item = &items_of(list)[list->first++];
        if (item->state == UNACKED_OPEN) return item;
    }
    return NULL;
}

void unacked_remove(UnackedList *list, Unacked *item) {
    item->state = UNACKED_GAP;
    list->gaps++;
}

void unacked_reopen(UnackedList *list, Unacked *item) {
    item->state = UNACKED_OPEN;
    list->first = MIN(list->first, (size_t)(item - items_of(list)));
}
