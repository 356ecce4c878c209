/* producers.c: a partition's ledger. A commit has the first of these changes, and a checkpoint the other two.
 *
 *     20  topic  partition  producer  epoch:signed  time  kind:u8  start  count  sequence:signed         a batch
 *     21  topic  partition  producer  epoch:signed  time  open_from:signed  count  sequenced...          a producer
 *     22  topic  partition  producer  first  marker  floor                                               it aborted
 *     sequenced  first:signed  last:signed  offset */
#include "log/producers.h"

#include "log/ledger.h"

typedef enum { KIND_PLAIN, KIND_IN_TRANSACTION, KIND_ABORT, KIND_COMMIT } BatchKind;

typedef struct {
    int64_t first, marker; /* the second is INT64_MAX while it is open */
} Unstable;

typedef struct {
    Aborted range;
    int64_t floor; /* none that is aborted later begins before this */
} Abortion;

struct Ledger {
    Tree producers; /* from an id to its ProducerState, in the log's heap */
    Buf unstable;   /* Unstable, in order: the transactions that are open, or whose markers may not be synced */
    Buf aborted;    /* Abortion, in the order of their markers */
};

static const Ledger *ledger_of(const Partition *partition) {
    static const Ledger empty;
    return partition->ledger ? partition->ledger : &empty;
}

static Ledger *ledger_for(Partition *partition) {
    if (!partition->ledger) partition->ledger = mem_zalloc(sizeof(Ledger));
    return partition->ledger;
}

void ledger_free(Partition *partition) {
    Ledger *ledger = partition->ledger;
    if (!ledger) return;
    tree_clear(&partition->topic->log->heap, &ledger->producers);
    buf_free(&ledger->unstable);
    buf_free(&ledger->aborted);
    free(ledger);
    partition->ledger = NULL;
}

/* Sequences */

const ProducerState *topic_producer_after(const Topic *topic, uint32_t partition, int64_t id) {
    const Heap *heap = &topic->log->heap;
    Ref entry = tree_after(heap, ledger_of(partition_of(topic, partition))->producers, NUMBER_KEY(id));
    return entry ? tree_value(heap, entry) : NULL;
}

static ProducerState *producer_for(Partition *partition, int64_t id) {
    Heap *heap = &partition->topic->log->heap;
    bool added;
    Ref entry = tree_insert(heap, &ledger_for(partition)->producers, NUMBER_KEY(id), sizeof(ProducerState), &added);
    ProducerState *state = tree_value_mut(heap, entry);
    if (added) *state = (ProducerState){id, -1, .epoch = INT16_MIN};
    return state;
}

static int32_t sequence_plus(int32_t sequence, uint32_t count) {
    return (int32_t)(((uint32_t)sequence + count) & INT32_MAX);
}

SequenceVerdict topic_judge_batch(const Topic *topic, uint32_t partition, const RecordBatch *batch, int64_t *offset) {
    Producer producer = batch->producer;
    const ProducerState *state = producer.id < 0 ? NULL : topic_producer_after(topic, partition, producer.id - 1);
    if (!state || state->id != producer.id) return SEQUENCE_NEXT;
    if (producer.epoch < state->epoch) return SEQUENCE_FENCED;
    size_t count = producer.epoch == state->epoch ? state->count : 0;
    for (const Sequenced *known = state->batches; known < state->batches + count; known++) {
        if (known->first != producer.sequence || known->last != sequence_plus(known->first, batch->count - 1)) continue;
        *offset = known->offset;
        return SEQUENCE_REPEATED;
    }
    if (state->open_from >= 0 && !(batch->attributes & BATCH_TRANSACTIONAL)) return SEQUENCE_STRAY;
    int32_t next = count ? sequence_plus(state->batches[count - 1].last, 1) : 0;
    return producer.sequence == next ? SEQUENCE_NEXT : SEQUENCE_GAP;
}

static void remember(ProducerState *state, Sequenced batch) {
    if (state->count == REMEMBERED_BATCHES) memmove(state->batches, state->batches + 1, --state->count * sizeof batch);
    state->batches[state->count++] = batch;
}

void ledger_expire(Partition *partition, Timestamp now) {
    Heap *heap = &partition->topic->log->heap;
    for (Ref entry = tree_first(heap, ledger_of(partition)->producers), next; entry; entry = next) {
        const ProducerState *state = tree_value(heap, entry);
        next = tree_after(heap, partition->ledger->producers, NUMBER_KEY(state->id));
        if (state->open_from < 0 && now - state->time >= PRODUCER_IDLE_MICROS)
            tree_remove(heap, &partition->ledger->producers, entry);
    }
}

/* Transactions */

static void open_transaction(Ledger *ledger, ProducerState *state, int64_t first) {
    state->open_from = first;
    size_t at;
    BISECT(at, BUF_COUNT(&ledger->unstable, Unstable), BUF_ITEMS(&ledger->unstable, Unstable)[at].first > first);
    BUF_INSERT(&ledger->unstable, Unstable, at, {first, INT64_MAX});
}

static void close_transaction(Partition *partition, ProducerState *state, int64_t marker, bool commits) {
    Ledger *ledger = partition->ledger;
    int64_t floor = marker + 1;
    size_t kept = 0;
    BUF_EACH(Unstable, each, &ledger->unstable) {
        if (each->first == state->open_from) each->marker = marker;
        if (each->marker == INT64_MAX) floor = MIN(floor, each->first);
        if (each->marker >= partition->extent.synced) BUF_ITEMS(&ledger->unstable, Unstable)[kept++] = *each;
    }
    ledger->unstable.len = kept * sizeof(Unstable);
    if (!commits) BUF_PUSH(&ledger->aborted, Abortion, {{state->id, state->open_from, marker}, floor});
    state->open_from = -1;
}

int64_t topic_stable_end(const Topic *topic, uint32_t partition) {
    Extent extent = topic_extent(topic, partition);
    BUF_EACH(Unstable, each, &ledger_of(partition_of(topic, partition))->unstable)
        if (each->marker >= extent.synced) return MAX(extent.start, MIN(each->first, extent.synced));
    return extent.synced;
}

static size_t count_aborted_before(const Buf *aborted, int64_t offset) {
    size_t at;
    BISECT(at, BUF_COUNT(aborted, Abortion), BUF_ITEMS(aborted, Abortion)[at].range.marker >= offset);
    return at;
}

void ledger_forget_aborted(Partition *partition, int64_t before) {
    if (!partition->ledger) return;
    Buf *aborted = &partition->ledger->aborted;
    buf_cut(aborted, 0, count_aborted_before(aborted, before) * sizeof(Abortion));
    if (!aborted->len) buf_free(aborted);
}

static int compare_aborted(const void *left, const void *right) {
    const Aborted *a = left, *b = right;
    if (a->producer != b->producer) return a->producer < b->producer ? -1 : 1;
    return (a->marker > b->marker) - (a->marker < b->marker);
}

AbortedList topic_aborted(const Topic *topic, uint32_t partition, int64_t from, int64_t until, Arena *arena) {
    const Buf *aborted = &ledger_of(partition_of(topic, partition))->aborted;
    AbortedList list = {0};
    for (size_t i = count_aborted_before(aborted, from); i < BUF_COUNT(aborted, Abortion) && from < until; i++) {
        const Abortion *each = &BUF_ITEMS(aborted, Abortion)[i];
        if (each->range.first < until) ARENA_PUSH(arena, list.items, list.count, each->range);
        if (each->floor >= until) break;
    }
    if (list.count) qsort(list.items, list.count, sizeof *list.items, compare_aborted);
    return list;
}

bool aborted_has(AbortedList list, const RecordBatch *batch) {
    if ((batch->attributes & (BATCH_TRANSACTIONAL | BATCH_CONTROL)) != BATCH_TRANSACTIONAL) return false;
    Aborted wanted = {batch->producer.id, .marker = batch->start};
    size_t at;
    BISECT(at, list.count, compare_aborted(&list.items[at], &wanted) > 0);
    return at < list.count && list.items[at].producer == wanted.producer && list.items[at].first <= batch->start;
}

bool marker_commits(RecordBatch marker) { return str_ends_with(record_batch_next(&marker).key, STR("\1")); }

bool log_read_unaborted(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t most_bytes, Arena *arena,
                        Frames *out, Error *err) {
    if (!log_read_frames(topic, partition, from, until, most_bytes, arena, out, err)) return false;
    AbortedList list = topic_aborted(topic, partition, from, out->count ? out->items[out->count - 1].end : from, arena);
    for (Frame *frame = out->items; list.count && frame < out->items + out->count; frame++) {
        RecordBatch batch = frame->batch.len ? record_batch_header(frame->batch) : (RecordBatch){0};
        if (aborted_has(list, &batch)) frame->batch = (Str){0};
    }
    return true;
}

/* Changes */

static BatchKind kind_of(RecordBatch batch) {
    if (!(batch.attributes & BATCH_TRANSACTIONAL)) return KIND_PLAIN;
    if (!(batch.attributes & BATCH_CONTROL)) return KIND_IN_TRANSACTION;
    return marker_commits(batch) ? KIND_COMMIT : KIND_ABORT;
}

static void put_producer(Buf *out, uint8_t kind, const Partition *partition, Producer producer, Timestamp time) {
    put_partition(out, kind, partition);
    put_varint(out, (uint64_t)producer.id);
    put_signed(out, producer.epoch);
    put_varint(out, (uint64_t)time);
}

static int64_t read_id(ByteReader *in) { return (int64_t)(read_varint(in) & INT64_MAX); }

static ProducerState *read_producer(Partition *partition, ByteReader *in) {
    ProducerState *state = producer_for(partition, read_id(in));
    int16_t epoch = (int16_t)read_signed(in);
    if (epoch > state->epoch) state->count = 0;
    state->epoch = MAX(state->epoch, epoch);
    state->time = read_natural(in);
    return state;
}

void put_batch_change(Buf *out, const Partition *partition, Str batch, int64_t start, Timestamp arrival) {
    RecordBatch header = record_batch_header(batch);
    if (header.producer.id < 0) return;
    put_producer(out, CHANGE_BATCH, partition, header.producer, arrival);
    put_u8(out, kind_of(header));
    put_varint(out, (uint64_t)start);
    put_varint(out, header.count);
    put_signed(out, header.producer.sequence);
}

bool apply_batch(Partition *partition, ByteReader *in) {
    if (!partition) return false;
    ProducerState *state = read_producer(partition, in);
    uint8_t kind = read_u8(in);
    int64_t start = read_natural(in);
    uint32_t count = (uint32_t)read_varint(in);
    int32_t sequence = (int32_t)read_signed(in);
    if (in->failed || kind > KIND_COMMIT || !count) return false;
    if (kind >= KIND_ABORT) {
        if (state->open_from >= 0) close_transaction(partition, state, start, kind == KIND_COMMIT);
        holds_note_marker(partition->topic->log, state->id);
        return true;
    }
    remember(state, (Sequenced){sequence, sequence_plus(sequence, count - 1), start});
    if (kind == KIND_PLAIN) return true;
    if (state->open_from < 0) open_transaction(partition->ledger, state, start);
    holds_note_batch(partition, state->id, start, start + count, state->time);
    return true;
}

void put_ledger(Buf *out, const Partition *partition) {
    const Heap *heap = &partition->topic->log->heap;
    TreeCursor cursor;
    tree_seek(&cursor, heap, ledger_of(partition)->producers, (Str){0});
    for (Ref entry; (entry = tree_next(&cursor));) {
        const ProducerState *state = tree_value(heap, entry);
        put_producer(out, CHANGE_PRODUCER, partition, (Producer){state->id, state->epoch}, state->time);
        put_signed(out, state->open_from);
        put_varint(out, state->count);
        for (const Sequenced *batch = state->batches; batch < state->batches + state->count; batch++) {
            put_signed(out, batch->first);
            put_signed(out, batch->last);
            put_varint(out, (uint64_t)batch->offset);
        }
    }
    BUF_EACH(Abortion, each, &ledger_of(partition)->aborted) {
        put_partition(out, CHANGE_ABORTED, partition);
        int64_t numbers[] = {each->range.producer, each->range.first, each->range.marker, each->floor};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) put_varint(out, (uint64_t)numbers[i]);
    }
}

bool apply_producer(Partition *partition, ByteReader *in) {
    if (!partition) return false;
    ProducerState *state = read_producer(partition, in);
    int64_t open_from = read_signed(in);
    if (open_from >= 0) open_transaction(partition->ledger, state, open_from);
    for (size_t count = read_item_count(in); count; count--) {
        Sequenced batch = {.first = (int32_t)read_signed(in)};
        batch.last = (int32_t)read_signed(in);
        batch.offset = read_natural(in);
        remember(state, batch);
    }
    return !in->failed;
}

bool apply_aborted(Partition *partition, ByteReader *in) {
    Abortion abortion = {.range.producer = read_id(in)};
    abortion.range.first = read_natural(in);
    abortion.range.marker = read_natural(in);
    abortion.floor = read_natural(in);
    if (!partition || in->failed) return false;
    BUF_PUSH(&ledger_for(partition)->aborted, Abortion, abortion);
    return true;
}
