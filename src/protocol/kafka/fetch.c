/* fetch.c: Fetch. It gives stored batches as they are, and only those that are synced. */
#include "base/list.h"
#include "protocol/kafka/partitions.h"

/* clang-format off */
MESSAGE(WantedPartition,
    (Int32, number)
    (Int32, leader_epoch, .since = 9, .fallback = -1)
    (Int64, offset)
    (Int32, last_fetched_epoch, .since = 12, .fallback = -1)
    (Int64, log_start, .since = 5)
    (Int32, most_bytes));
MESSAGE(WantedTopic,
    (String, name)
    (WantedPartitionList, partitions));
MESSAGE(ForgottenTopic,
    (String, name)
    (Int32List, partitions));
MESSAGE(FetchRequest,
    (Int32, replica)
    (Int32, most_wait_ms)
    (Int32, least_bytes)
    (Int32, most_bytes)
    (Bool, only_committed)
    (Int32, session, .since = 7)
    (Int32, session_epoch, .since = 7, .fallback = -1)
    (WantedTopicList, topics)
    (ForgottenTopicList, forgotten, .since = 7)
    (String, rack, .since = 11));

MESSAGE(Abortion,
    (Int64, producer)
    (Int64, first_offset));
MESSAGE(FetchedPartition,
    (Int32, number)
    (Int16, error)
    (Int64, high_watermark)
    (Int64, stable_end)
    (Int64, log_start, .since = 5)
    (AbortionList, aborted, .nullable = true)
    (Int32, preferred_replica, .since = 11)
    (Pieces, records));
MESSAGE(FetchedTopic,
    (String, name)
    (FetchedPartitionList, partitions));
MESSAGE(FetchResponse,
    (Int32, throttle_ms)
    (Int16, error, .since = 7)
    (Int32, session, .since = 7)
    (FetchedTopicList, topics));
/* clang-format on */

enum { MOST_REPLY_BYTES = 4 << 20, KEPT_BYTES = 2 * MOST_REPLY_BYTES };
enum { MOST_READ_BYTES = 16 * MOST_REPLY_BYTES }; /* for each partition, more is read than is given */

/* The ticket of a call that has found some bytes but too few, so that it reads on from there while it waits. */
typedef struct {
    size_t bytes;
    int64_t next[]; /* an offset for each partition of the request */
} Progress;

/* One pass over the request's partitions. */
typedef struct {
    Call *call;
    const Progress *before; /* or NULL */
    Buf next;               /* int64_t */
    size_t bytes, room;
    bool is_final; /* waiting would add nothing: there is an error, or more than fits */
} Sweep;

static int compare_abortions(const void *left, const void *right) {
    const Abortion *a = left, *b = right;
    return (a->first_offset > b->first_offset) - (a->first_offset < b->first_offset);
}

/* It is the client that passes over their records. kafkajs needs them in order. */
static void list_aborted(Call *call, const Topic *topic, int64_t from, int64_t until, FetchedPartition *out) {
    AbortedList aborted = topic_aborted(topic, (uint32_t)out->number, from, until, call->arena);
    EACH_ITEM(each, aborted) LIST_ADD(call->arena, &out->aborted, each->producer, each->first);
    if (aborted.count) qsort(out->aborted.items, aborted.count, sizeof(Abortion), compare_abortions);
}

/* Moves `*next` past what it gives. */
static int16_t fetch_partition(Sweep *sweep, Topic *topic, size_t room, int64_t *next, FetchedPartition *out) {
    Call *call = sweep->call;
    const FetchRequest *request = call->request;
    uint32_t partition = (uint32_t)out->number;
    Extent extent = topic_extent(topic, partition);
    if (*next < extent.start || *next > extent.end) return KAFKA_OFFSET_OUT_OF_RANGE;
    int64_t from = *next, until = readable_end(topic, partition, request->only_committed);
    out->high_watermark = extent.synced;
    out->stable_end = readable_end(topic, partition, true);
    out->log_start = extent.start;
    out->aborted.is_null = !request->only_committed;

    if (sweep->bytes && arena_size(&call->broker->fetched) > MOST_READ_BYTES) room = 0;
    bool has_all_room = room == sweep->room;
    Frames frames;
    Error err;
    if (!log_read_batches(topic, partition, *next, until, room, !sweep->bytes, &call->broker->fetched, &frames, &err))
        return kafka_code(&err);
    EACH_ITEM(frame, frames) {
        LIST_ADD(call->arena, &out->records, frame->batch.data, frame->batch.len);
        sweep->bytes += frame->batch.len;
        sweep->room -= MIN(sweep->room, frame->batch.len);
        *next = frame->end;
    }
    if (request->only_committed) list_aborted(call, topic, from, *next, out);
    bool has_more = *next < until && sweep->bytes;
    sweep->is_final |= has_more;
    if (has_more && has_all_room) sweep->room = 0; /* or every other partition is read, for a batch that fits */
    return KAFKA_OK;
}

static void fetch_topic(Sweep *sweep, const WantedTopic *wanted, FetchedTopic *fetched) {
    Call *call = sweep->call;
    Named named = named_topic(call, wanted->name, RIGHT_READ);
    if (named.topic) call_watch(call, named.topic);
    EACH_ITEM(partition, wanted->partitions) {
        int64_t next = sweep->before ? sweep->before->next[BUF_COUNT(&sweep->next, int64_t)] : partition->offset;
        size_t room = MIN(sweep->room, (size_t)MAX(partition->most_bytes, 0));
        int16_t error = partition_error(named, partition->number, partition->leader_epoch);
        FetchedPartition *out = LIST_ADD(call->arena, &fetched->partitions, partition->number, error, -1, -1, -1,
                                         {.is_null = true}, .preferred_replica = -1);
        if (!error) out->error = fetch_partition(sweep, named.topic, room, &next, out);
        sweep->is_final |= out->error != KAFKA_OK;
        BUF_PUSH(&sweep->next, int64_t, next);
    }
}

static void clear_fetched(Call *call) {
    Arena *fetched = &call->broker->fetched;
    if (arena_size(fetched) > KEPT_BYTES) arena_free(fetched);
    arena_reset(fetched);
}

static Sweep sweep_topics(Call *call, const Progress *before) {
    const FetchRequest *request = call->request;
    FetchResponse *response = call->response;
    Sweep sweep = {call, before, {.arena = call->arena}, before ? before->bytes : 0};
    sweep.room = (size_t)MIN(MAX(request->most_bytes, 0), MOST_REPLY_BYTES);
    sweep.room -= MIN(sweep.room, sweep.bytes);
    response->topics = (FetchedTopicList){0};
    clear_fetched(call);
    hub_lock(call->hub);
    EACH_ITEM(wanted, request->topics)
        fetch_topic(&sweep, wanted, LIST_ADD(call->arena, &response->topics, wanted->name));
    hub_unlock(call->hub);
    return sweep;
}

static void leave(Call *call) {
    free(call->ticket);
    clear_fetched(call);
}

static void note_progress(Call *call, const Sweep *sweep) {
    if (!call->ticket) call->ticket = mem_alloc(sizeof(Progress) + sweep->next.len);
    Progress *progress = call->ticket;
    progress->bytes = sweep->bytes;
    memcpy(progress->next, sweep->next.data, sweep->next.len);
}

static CallState serve_fetch(Call *call) {
    const FetchRequest *request = call->request;
    FetchResponse *response = call->response;
    if (request->session_epoch != 0 && request->session_epoch != -1) { /* no reply has ever opened a session */
        response->error = KAFKA_FETCH_SESSION_ID_NOT_FOUND;
        return CALL_ANSWERED;
    }
    call->leave = leave;
    call->due = call->began + request->most_wait_ms * MICROS_PER_MILLI;
    bool is_due = clock_now() >= call->due || !request->topics.count;
    Sweep sweep = sweep_topics(call, is_due ? NULL : call->ticket);
    if (!is_due && !sweep.is_final && (int64_t)sweep.bytes < request->least_bytes) {
        if (sweep.bytes) note_progress(call, &sweep);
        return CALL_PARKED;
    }
    if (sweep.before) sweep_topics(call, NULL);
    return CALL_ANSWERED;
}

const Api fetch_apis[] = {API(Fetch, 1, 4, 12, 12, serve_fetch), {0}};
