/* transaction_admin.c: ListTransactions, DescribeTransactions and DescribeProducers. */
#include "broker/transaction_store.h"
#include "log/producers.h"
#include "protocol/kafka/group_call.h"
#include "protocol/kafka/transactions.h"

/* clang-format off */
MESSAGE(ListTransactionsRequest,
    (StringList, states)
    (Int64List, producers)
    (Int64, least_ms, .since = 1, .fallback = -1));

MESSAGE(Listed,
    (String, name)
    (Int64, producer)
    (String, state));
MESSAGE(ListTransactionsResponse,
    (Int32, throttle_ms)
    (Int16, error)
    (StringList, unknown_states)
    (ListedList, transactions));

MESSAGE(DescribeTransactionsRequest,
    (StringList, names));

MESSAGE(NamedTopic,
    (String, name)
    (Int32List, partitions));
MESSAGE(Described,
    (Int16, error)
    (String, name)
    (String, state)
    (Int32, timeout_ms)
    (Int64, began_ms)
    (Int64, producer)
    (Int16, epoch)
    (NamedTopicList, topics));
MESSAGE(DescribeTransactionsResponse,
    (Int32, throttle_ms)
    (DescribedList, transactions));

MESSAGE(DescribeProducersRequest,
    (NamedTopicList, topics));

MESSAGE(ActiveProducer,
    (Int64, id)
    (Int32, epoch)
    (Int32, last_sequence)
    (Int64, last_ms)
    (Int32, coordinator_epoch)
    (Int64, open_from));
MESSAGE(PartitionProducers,
    (Int32, partition)
    (Int16, error)
    (String, message, .nullable = true)
    (ActiveProducerList, producers));
MESSAGE(TopicProducers,
    (String, name)
    (PartitionProducersList, partitions));
MESSAGE(DescribeProducersResponse,
    (Int32, throttle_ms)
    (TopicProducersList, topics));
/* clang-format on */

enum { MOST_REPLY_BYTES = 64 << 20 }; /* or a name that is repeated would make a small request costly */

/* Kafka's. Those past TRANSACTION_ABORTED are of a transaction that is half ended, which weir's never are. */
static const char *const state_names[] = {"Empty",         "Ongoing",      "CompleteCommit",    "CompleteAbort",
                                          "PrepareCommit", "PrepareAbort", "PrepareEpochFence", "Dead"};

/* Gives a bit for each. */
static unsigned read_states(Call *call, StringList names, StringList *unknown) {
    unsigned states = 0;
    EACH_ITEM(name, names) {
        size_t state = 0;
        while (state < COUNT_OF(state_names) && !str_equal(*name, str_of(state_names[state]))) state++;
        if (state == COUNT_OF(state_names)) LIST_ADD(call->arena, unknown, name->data, name->len);
        states |= 1U << state;
    }
    return names.count ? states : ~0U;
}

static int compare_ids(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static CallState serve_list(Call *call) {
    const ListTransactionsRequest *request = call->request;
    ListTransactionsResponse *response = call->response;
    unsigned states = read_states(call, request->states, &response->unknown_states);
    Int64List ids = request->producers;
    if (ids.count) qsort(ids.items, ids.count, sizeof *ids.items, compare_ids);
    hub_lock(call->hub);
    for (Transactor each = {0}; transactor_after(call->hub->log, each.name, &each);) {
        if (!(states >> each.state & 1) || transactor_right_code(call, each.name) ||
            (request->least_ms >= 0 && (call->began - each.began) / MICROS_PER_MILLI <= request->least_ms) ||
            (ids.count && !bsearch(&each.producer.id, ids.items, ids.count, sizeof *ids.items, compare_ids)))
            continue;
        LIST_ADD(call->arena, &response->transactions, arena_str(call->arena, each.name), each.producer.id,
                 str_of(state_names[each.state]));
    }
    return group_call_end(call);
}

static NamedTopicList added_topics(Call *call, int64_t producer) {
    NamedTopicList topics = {0};
    NamedTopic *last = NULL;
    Participants all = participants_of(call->hub->log, producer, call->arena);
    EACH_ITEM(each, all) {
        if (each->partition == PARTICIPANT_GROUP ||
            !topic_for(call->session, each->name, RIGHT_READ | RIGHT_WRITE, &(Error){0}))
            continue;
        if (!last || !str_equal(last->name, each->name))
            last = LIST_ADD(call->arena, &topics, arena_str(call->arena, each->name));
        LIST_ADD(call->arena, &last->partitions, each->partition);
    }
    return topics;
}

static Described describe(Call *call, Str name) {
    Transactor found;
    int16_t error = transactor_right_code(call, name);
    if (!error && !transactor_find(call->hub->log, name, &found)) error = KAFKA_TRANSACTIONAL_ID_NOT_FOUND;
    if (!error && arena_size(call->arena) > MOST_REPLY_BYTES) error = KAFKA_MESSAGE_TOO_LARGE;
    if (error) return (Described){error, name};
    return (Described){KAFKA_OK,
                       name,
                       str_of(state_names[found.state]),
                       found.timeout_ms,
                       found.state == TRANSACTION_NONE ? -1 : found.began / MICROS_PER_MILLI,
                       found.producer.id,
                       found.producer.epoch,
                       added_topics(call, found.producer.id)};
}

static CallState serve_describe(Call *call) {
    const DescribeTransactionsRequest *request = call->request;
    DescribeTransactionsResponse *response = call->response;
    hub_lock(call->hub);
    EACH_ITEM(name, request->names) *LIST_ADD(call->arena, &response->transactions, 0) = describe(call, *name);
    return group_call_end(call);
}

static void list_producers(Call *call, const Topic *topic, PartitionProducers *out) {
    uint32_t partition = (uint32_t)out->partition;
    if (partition >= topic_config(topic)->partitions) out->error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (arena_size(call->arena) > MOST_REPLY_BYTES) out->error = KAFKA_MESSAGE_TOO_LARGE;
    if (out->error) return;
    for (const ProducerState *each = NULL; (each = topic_producer_after(topic, partition, each ? each->id : -1));)
        LIST_ADD(call->arena, &out->producers, each->id, each->epoch,
                 each->count ? each->batches[each->count - 1].last : -1, each->time / MICROS_PER_MILLI, 0,
                 each->open_from);
}

static CallState serve_describe_producers(Call *call) {
    const DescribeProducersRequest *request = call->request;
    DescribeProducersResponse *response = call->response;
    hub_lock(call->hub);
    EACH_ITEM(named, request->topics) {
        Error err;
        const Topic *topic = topic_for(call->session, named->name, RIGHT_READ, &err);
        TopicProducers *outcomes = LIST_ADD(call->arena, &response->topics, named->name);
        EACH_ITEM(partition, named->partitions) {
            PartitionProducers *out =
                LIST_ADD(call->arena, &outcomes->partitions, *partition, topic ? KAFKA_OK : kafka_code(&err));
            if (topic) list_producers(call, topic, out);
        }
    }
    return group_call_end(call);
}

const Api transaction_admin_apis[] = {
    API(DescribeProducers, 61, 0, 0, 0, serve_describe_producers),
    API(DescribeTransactions, 65, 0, 0, 0, serve_describe),
    API(ListTransactions, 66, 0, 1, 0, serve_list),
    {0},
};
