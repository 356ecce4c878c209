/* admin.c: finding topics by id, waiting for the catalog, and counting names. */
#include "protocol/kafka/admin.h"

#include "base/tree.h"

Topic *topic_with_id(const Call *call, Uuid id) {
    return id.high == call->broker->identity ? topic_numbered(call->session, id.low - 1) : NULL;
}

static void stop_waiting(Call *call) {
    hub_lock(call->hub);
    topics_stop_waiting(call->session, call->waiter);
    hub_unlock(call->hub);
}

bool call_may_change_topics(Call *call) {
    if (topics_may_change(call->session, call->waiter)) return true;
    call->leave = stop_waiting;
    return false;
}

CallState call_change_topics(Call *call, void (*change)(Call *call)) {
    hub_lock(call->hub);
    bool may = call_may_change_topics(call);
    if (may) change(call);
    hub_unlock(call->hub);
    call->commit = topics_last_change(call->session);
    return may ? CALL_ANSWERED : CALL_PARKED;
}

Verdict verdict_of(Call *call, const Error *err) {
    int16_t code = kafka_code(err);
    if (err->code == ERR_USAGE) code = KAFKA_INVALID_CONFIG;
    if (err->code == ERR_RANGE) code = KAFKA_INVALID_PARTITIONS;
    return VERDICT(call, code, "%s", err->message);
}

struct Mentions {
    Heap heap;
    Tree counts;
};

static void mentions_free(void *mentions) { heap_free(&((Mentions *)mentions)->heap); }

Mentions *mentions_new(Arena *arena) {
    Mentions *mentions = ARENA_NEW(arena, Mentions);
    arena_defer(arena, mentions_free, mentions);
    return mentions;
}

static size_t *count_of(Mentions *mentions, Str key) {
    return tree_value_mut(&mentions->heap, tree_insert(&mentions->heap, &mentions->counts, key, sizeof(size_t), NULL));
}

size_t mentions_add(Mentions *mentions, Str key) { return ++*count_of(mentions, key); }

size_t mentions_take(Mentions *mentions, Str key) {
    size_t *count = count_of(mentions, key), taken = *count;
    *count = 0;
    return taken;
}
