/* inlet.c: the messages that go to tables. */
#include "broker/router/message_record.h"
#include "broker/router/parts.h"
#include "log/partitioner.h"

enum { RECORD_BATCH_BYTES = 128 << 10 };

#define ORIGIN "table/"

Str inlet_origin(Arena *arena, Str topic) { return arena_printf(arena, ORIGIN "%.*s", STR_ARG(topic)); }
bool message_is_of_row(const Message *message) { return str_starts_with(message->origin, STR(ORIGIN)); }

bool inlet_takes_dead_letter(const Router *router, const TableInlet *inlet, const Message *message) {
    const Broker *broker = router->broker;
    return !message_is_of_row(message) ||
           broker->takes_dead_letter(broker->context, inlet->topic, str_from(message->origin, STR(ORIGIN).len));
}

static TableInlet *inlet_of(Router *router, Topic *topic) {
    for (TableInlet *inlet = LIST_FIRST(&router->inlets); inlet; inlet = LIST_NEXT(inlet, link))
        if (inlet->topic == topic) return inlet;
    TableInlet *inlet = mem_alloc(sizeof *inlet);
    *inlet = (TableInlet){{TO_INLET, 0, topic_name(topic)}, topic};
    LIST_INSERT_HEAD(&router->inlets, inlet, link);
    return inlet;
}

static void remove_inlet(Router *router, TableInlet *inlet) {
    for (RouterClient *client = NULL; (client = router_client_after(router, client));)
        if (client->held_by == inlet) client->held_by = NULL;
    LIST_REMOVE(inlet, link);
    free(inlet);
}

/* One that loses its filters stays for the records that it has been given. */
void router_set_inlet(Router *router, Topic *topic, const Str filters[], size_t count) {
    TableInlet *inlet = inlet_of(router, topic);
    ArenaMark mark = arena_mark(&router->scratch);
    Str origin = inlet_origin(&router->scratch, topic_name(topic));
    bindings_remove_to(router, &inlet->destination);
    for (size_t i = 0; i < count; i++)
        binding_add(router, 0, router->topics, &inlet->destination,
                    &(BindingSpec){filters[i], true, .not_from = origin}, &(Error){0});
    arena_rewind(&router->scratch, mark);
    if (count || inlet->records.len) return;
    if (inlet->holds_back) router_stir(router);
    remove_inlet(router, inlet);
}

void inlets_free(Router *router) {
    for (TableInlet *inlet; (inlet = LIST_FIRST(&router->inlets));) {
        bindings_remove_to(router, &inlet->destination);
        remove_inlet(router, inlet);
    }
}

void inlet_add_message(Router *router, TableInlet *inlet, const Message *message) {
    OpenBatch *batch = &router->batch;
    LogRecord record = message_as_record(message, &batch->arena);
    if (record.value.data) record.value.data = arena_copy(&batch->arena, record.value.data, record.value.len);
    inlet->records.arena = &batch->arena;
    BUF_PUSH(&inlet->records, LogRecord, record);
    batch->bytes += sizeof record + record.key.len + record.value.len + record.headers.len;
    batch_note_change(router, message->qos > 0);
}

static bool has_records_to_write(const Router *router, const TableInlet *inlet) {
    return inlet->records.len && log_topic_numbered(router->hub->log, topic_number(inlet->topic));
}

Topic *inlets_find_claimed(const Router *router) {
    for (TableInlet *inlet = LIST_FIRST(&router->inlets); inlet; inlet = LIST_NEXT(inlet, link))
        if (has_records_to_write(router, inlet) && topic_await_claims(inlet->topic)) return inlet->topic;
    return NULL;
}

static int compare_places(const void *left, const void *right) {
    const LogRecord *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* By partition, and within one in their order. Both go in the offset, which an append does not look at. */
static const LogRecord *by_partition(const TableInlet *inlet) {
    size_t count = BUF_COUNT(&inlet->records, LogRecord);
    uint32_t partitions = topic_config(inlet->topic)->partitions;
    LogRecord *records = BUF_ITEMS(&inlet->records, LogRecord);
    if (partitions == 1) return records;
    for (size_t i = 0; i < count; i++)
        records[i].offset = (int64_t)partition_of_key(records[i].key, partitions) << 32 | (int64_t)i;
    qsort(records, count, sizeof *records, compare_places);
    return records;
}

static bool write_inlet(const TableInlet *inlet, LogWrite *write, Error *err) {
    const LogRecord *records = by_partition(inlet);
    for (size_t from = 0, to = 0, count = BUF_COUNT(&inlet->records, LogRecord); from < count; from = to) {
        int64_t partition = records[from].offset >> 32;
        for (size_t bytes = 0; to < count && bytes < RECORD_BATCH_BYTES && records[to].offset >> 32 == partition; to++)
            bytes += records[to].value.len + records[to].headers.len;
        if (!log_append(write, inlet->topic, (uint32_t)partition, records + from, to - from, err)) return false;
    }
    return true;
}

bool inlets_write(const Router *router, LogWrite *write, bool *wrote, Error *err) {
    for (TableInlet *inlet = LIST_FIRST(&router->inlets); inlet; inlet = LIST_NEXT(inlet, link)) {
        if (!has_records_to_write(router, inlet)) continue;
        *wrote = true;
        if (!write_inlet(inlet, write, err)) return false;
    }
    return true;
}

static void follow_lag(Router *router, TableInlet *inlet) {
    inlet->holds_back = router->broker->holds_back(router->broker->context, inlet->topic, &router->waiter);
}

void inlets_note_commit(Router *router, uint64_t commit) {
    for (TableInlet *inlet = LIST_FIRST(&router->inlets), *next; inlet; inlet = next) {
        next = LIST_NEXT(inlet, link);
        if (has_records_to_write(router, inlet)) {
            broker_note_append(router->broker, inlet->topic, commit);
            follow_lag(router, inlet);
        }
        inlet->records = (Buf){0};
        if (!inlet->destination.bindings.root) remove_inlet(router, inlet);
    }
}

void inlets_follow_lag(Router *router) {
    for (TableInlet *inlet = LIST_FIRST(&router->inlets); inlet; inlet = LIST_NEXT(inlet, link))
        if (inlet->holds_back) follow_lag(router, inlet);
}
