/* shelf.c: a shelf's messages in memory: adding, reading and settling them. The queue's counts follow.
 *
 *     record   key: its notes, or null   value: the body   headers: one without a name, whose value is the envelope */
#include "broker/router/shelf.h"

#include "broker/router/cursor.h"
#include "log/record_headers.h"

enum { READ_AHEAD_BYTES = 128 << 10, MOST_CACHED_BYTES = 32 << 20, SWEEP_MICROS = MICROS_PER_SECOND };
enum { USUAL_ENVELOPE_BYTES = 256, HEADER_FRAMING_BYTES = 8, RETRY_MICROS = MICROS_PER_SECOND };

static Router *router_of(const Shelf *shelf) { return shelf->queue->router; }
static size_t pending_count(const Shelf *shelf) { return BUF_COUNT(&shelf->pending, LogRecord); }

static uint8_t priority_in(const Queue *queue, const Message *message) {
    return (uint8_t)MIN(message->priority, priority_count(queue) - 1);
}

static void touch(Shelf *shelf) {
    Router *router = router_of(shelf);
    if (shelf->is_touched) return;
    if (TAILQ_EMPTY(&router->touched)) {
        hub_lock(router->hub);
        hub_alert_at(router->hub, &router->sweeper, clock_now() + SWEEP_MICROS);
        hub_unlock(router->hub);
    }
    shelf->is_touched = true;
    TAILQ_INSERT_TAIL(&router->touched, shelf, in_touched);
}

void shelf_note_change(Shelf *shelf) {
    if (shelf->is_changed) return;
    shelf->is_changed = true;
    TAILQ_INSERT_TAIL(&router_of(shelf)->changed, shelf, in_changed);
    batch_note_change(router_of(shelf), false);
}

static void note_settled(Shelf *shelf) {
    touch(shelf);
    shelf->has_news = shelf->queue->destination.is_stored;
    if (shelf->has_news) shelf_note_change(shelf);
}

Shelf *shelf_of(Queue *queue, uint8_t priority) {
    if (queue->shelves[priority]) return queue->shelves[priority];
    Shelf *shelf = queue->shelves[priority] = mem_alloc(sizeof *shelf);
    *shelf = (Shelf){
        queue,        priority, NO_PARTITION, {.notes_changes = queue->destination.is_stored}, .first_joint = INT64_MAX,
        .checked = -1};
    queue->holds++;
    queue->router->shelf_count++;
    touch(shelf);
    cursors_reset(queue, priority);
    return shelf;
}

bool shelf_is_at_hand(const Queue *queue, const Message *message, size_t others) {
    return queue->shelves[priority_in(queue, message)] || queue->router->shelf_count + others < MOST_BUSY_QUEUES;
}

LogRecord shelf_record(Router *router, const Message *message) {
    ArenaMark mark = arena_mark(&router->scratch);
    Buf envelope = {.arena = &router->scratch};
    buf_reserve(&envelope, USUAL_ENVELOPE_BYTES);
    message_put_envelope(&envelope, message);
    size_t room = HEADER_FRAMING_BYTES + envelope.len + message->body.len;
    Buf copy = {arena_alloc(&router->batch.arena, room), 0, room, &router->batch.arena};
    put_signed(&copy, 1);
    put_record_header(&copy, (NamedBytes){STR(""), buf_str(&envelope)});
    size_t headers_len = copy.len;
    buf_put(&copy, message->body);
    arena_rewind(&router->scratch, mark);
    return (LogRecord){.time = floor_div(message->arrival, MICROS_PER_MILLI),
                       .value = str_from(buf_str(&copy), headers_len),
                       .headers = {copy.data, headers_len}};
}

static void count_ready(Shelf *shelf, uint64_t bytes) {
    shelf->ready_bytes += bytes;
    shelf->queue->ready_bytes += bytes;
    shelf->queue->ready++;
}

/* The stored count of bytes is too high if a full disk let only a trim through, so it starts afresh with none left. */
static void uncount_ready(Shelf *shelf, uint64_t bytes) {
    bool is_last = !shelf->marks.ready && shelf->marks.seen == shelf->end && !shelf->pending.len;
    bytes = is_last ? shelf->ready_bytes : MIN(bytes, shelf->ready_bytes);
    shelf->ready_bytes -= bytes;
    shelf->queue->ready_bytes -= bytes;
    shelf->queue->ready--;
}

void shelf_add(Queue *queue, const Message *message, LogRecord record, Str notes) {
    OpenBatch *batch = &queue->router->batch;
    Shelf *shelf = shelf_of(queue, priority_in(queue, message));
    if (notes.len) record.key = (Str){arena_copy(&batch->arena, notes.data, notes.len), notes.len};
    if (!message->qos && shelf->transient_lead == pending_count(shelf)) shelf->transient_lead++;
    shelf->pending.arena = &batch->arena;
    BUF_PUSH(&shelf->pending, LogRecord, record);
    batch->bytes += sizeof record + record.key.len + record.value.len + record.headers.len;
    batch->wants_sync |= message->qos > 0;
    count_ready(shelf, message->body.len);
    queue->may_drop |= message->has_ttl;
    queue->published++;
    shelf_note_change(shelf);
}

bool offer_of_record(Queue *queue, const LogRecord *record, Offer *out) {
    ByteReader in = {record->headers};
    read_signed(&in);
    if (!message_read_envelope(read_record_header(&in).value, record->value, &out->message)) return false;
    out->notes = record->key;
    out->delivery = (Delivery){queue, record->offset, (uint32_t)record->value.len, priority_in(queue, &out->message),
                               out->message.qos == 2};
    out->expiry = MIN(message_expiry(&out->message), time_after_millis(out->message.arrival, queue->options.ttl));
    out->attempts = 0;
    out->is_redelivered = out->is_passing = false;
    return true;
}

void shelf_drop_cache(Shelf *shelf) {
    Router *router = router_of(shelf);
    if (!shelf->is_cached) return;
    shelf->is_cached = false;
    TAILQ_REMOVE(&router->cached, shelf, in_cached);
    router->cached_bytes -= arena_size(&shelf->cache);
    arena_free(&shelf->cache);
    shelf->cached = (LogRecords){0};
}

void shelf_drop_spent_cache(Shelf *shelf) {
    const LogRecords *cached = &shelf->cached;
    if (cached->count && !shelf->marks.ready && cached->items[cached->count - 1].offset < shelf->marks.seen)
        shelf_drop_cache(shelf);
}

static bool fill_cache(Shelf *shelf, int64_t position, Error *err) {
    Router *router = router_of(shelf);
    bool reads_on = position >= shelf->marks.seen;
    shelf_drop_cache(shelf);
    while (router->cached_bytes > MOST_CACHED_BYTES) shelf_drop_cache(TAILQ_FIRST(&router->cached));
    hub_lock(router->hub);
    bool ok = log_read(router->topic, (uint32_t)shelf->partition, position, shelf->end, reads_on ? READ_AHEAD_BYTES : 1,
                       &shelf->cache, &shelf->cached, err);
    hub_unlock(router->hub);
    shelf->is_cached = true;
    TAILQ_INSERT_TAIL(&router->cached, shelf, in_cached);
    router->cached_bytes += arena_size(&shelf->cache);
    touch(shelf);
    return ok;
}

static const LogRecord *cached_record(const Shelf *shelf, int64_t position) {
    uint64_t at = shelf->cached.count ? (uint64_t)(position - shelf->cached.items[0].offset) : 0;
    return at < shelf->cached.count ? &shelf->cached.items[at] : NULL;
}

bool shelf_has_cached(const Shelf *shelf, int64_t position) { return cached_record(shelf, position); }

static Ref attempts_entry(const Shelf *shelf, int64_t position) {
    return shelf->attempts.root ? tree_find(&router_of(shelf)->heap, shelf->attempts, NUMBER_KEY(position)) : 0;
}

/* A fault of the system's, such as too many open files, may pass. */
static bool note_damage(Shelf *shelf, bool may_pass, const char *cause) {
    Queue *queue = shelf->queue;
    if (!queue->is_damaged && !(may_pass && queue->retry_at))
        router_report(queue->router, "the queue \"%s\" gives no messages until it %s: %s",
                      excerpt(queue->spec.name).text, may_pass ? "can be read" : "is purged", cause);
    queue->is_damaged = true;
    queue->retry_at = may_pass ? clock_now() + RETRY_MICROS : 0;
    queue_stir(queue);
    shelf_drop_cache(shelf);
    return false;
}

bool shelf_read(Shelf *shelf, int64_t position, Offer *out) {
    Error err;
    if (!cached_record(shelf, position) && !fill_cache(shelf, position, &err))
        return note_damage(shelf, err.code == ERR_IO, err.message);
    const LogRecord *record = cached_record(shelf, position);
    if (!record || record->offset != position || !offer_of_record(shelf->queue, record, out))
        return note_damage(shelf, false, "one is missing, makes no sense, or was stored by a later version of weir");
    if (!shelf->queue->is_damaged) shelf->queue->retry_at = 0;
    Ref entry = attempts_entry(shelf, position);
    out->is_redelivered = entry || position < shelf->suspect_end;
    out->attempts = entry ? *(const uint32_t *)tree_value(&router_of(shelf)->heap, entry) : out->is_redelivered;
    if (shelf->queue->spec.keeps_begun && out->is_redelivered && out->message.qos == 2) out->expiry = TIME_NEVER;
    return true;
}

void shelf_hold(Shelf *shelf, Delivery delivery) {
    marks_hold(&shelf->marks, delivery.position);
    uncount_ready(shelf, delivery.bytes);
    shelf->held_bytes += delivery.bytes;
    shelf->queue->unsettled++;
}

static void end_hold(Shelf *shelf, Delivery delivery) {
    shelf->held_bytes -= delivery.bytes;
    shelf->queue->unsettled--;
}

uint32_t shelf_give_back(Shelf *shelf, Delivery delivery, bool counts) {
    Heap *heap = &router_of(shelf)->heap;
    end_hold(shelf, delivery);
    marks_release(&shelf->marks, delivery.position);
    count_ready(shelf, delivery.bytes);
    if (!counts) return 0;
    bool is_new;
    Ref entry = tree_insert(heap, &shelf->attempts, NUMBER_KEY(delivery.position), sizeof(uint32_t), &is_new);
    uint32_t *attempts = tree_value_mut(heap, entry);
    return *attempts += 1U + (is_new && delivery.position < shelf->suspect_end);
}

void shelf_settle(Shelf *shelf, Delivery delivery) {
    Ref entry = attempts_entry(shelf, delivery.position);
    if (entry) tree_remove(&router_of(shelf)->heap, &shelf->attempts, entry);
    end_hold(shelf, delivery);
    marks_settle(&shelf->marks, delivery.position);
    if (delivery.is_joint && shelf->queue->destination.is_stored)
        shelf->first_joint = MIN(shelf->first_joint, delivery.position);
    note_settled(shelf);
}

static void drop_ready(Shelf *shelf, bool held_too) {
    shelf->queue->ready -= shelf->marks.ready + (uint64_t)(shelf->end - shelf->marks.seen) + pending_count(shelf);
    shelf->queue->ready_bytes -= shelf->ready_bytes;
    shelf->ready_bytes = 0;
    shelf->pending = (Buf){0};
    shelf->transient_lead = 0;
    marks_purge(&shelf->marks, shelf->end, held_too);
    if (!shelf->marks.held) tree_clear(&router_of(shelf)->heap, &shelf->attempts);
    shelf_drop_cache(shelf);
}

void router_watch_purges(Router *router, void (*purged)(void *context, const Offer *offer), void *context) {
    router->purged = purged;
    router->purged_context = context;
}

static void show_begun(Shelf *shelf) {
    const Router *router = router_of(shelf);
    int64_t position = -1;
    Offer offer;
    for (size_t i = 0; i < MOST_BEGUN; i++) {
        position = marks_next_ready(&shelf->marks, position + 1);
        if (position >= shelf->visible || !shelf_read(shelf, position, &offer) || !offer.is_redelivered) return;
        router->purged(router->purged_context, &offer);
    }
}

void shelf_purge(Shelf *shelf) {
    if (shelf->queue->spec.keeps_begun && router_of(shelf)->purged) show_begun(shelf);
    drop_ready(shelf, false);
    note_settled(shelf);
}

static void leave_lists(Shelf *shelf) {
    Router *router = router_of(shelf);
    if (shelf->is_hidden) TAILQ_REMOVE(&router->hidden, shelf, in_hidden);
    if (shelf->is_touched) TAILQ_REMOVE(&router->touched, shelf, in_touched);
    shelf->is_hidden = shelf->is_touched = false;
}

void shelf_leave(Shelf *shelf) {
    drop_ready(shelf, true);
    leave_lists(shelf);
    shelf->queue->shelves[shelf->priority] = NULL;
    shelf->is_leaving = true;
    shelf_note_change(shelf);
}

void shelf_free(Shelf *shelf) {
    assert(shelf->is_leaving && !shelf->is_changed);
    router_of(shelf)->shelf_count--;
    marks_free(&shelf->marks);
    queue_release(shelf->queue);
    free(shelf);
}

static bool has_stored_ready(const Shelf *shelf) { return shelf->marks.ready || shelf->marks.seen < shelf->end; }

/* A consumer that takes one may add others behind it. */
static void pass_transient(Shelf *shelf) {
    while (shelf->transient_lead && !has_stored_ready(shelf)) {
        LogRecord record = *BUF_ITEMS(&shelf->pending, LogRecord);
        if (!queue_pass(shelf->queue, &record)) return;
        shelf->pending.data += sizeof record;
        shelf->pending.len -= sizeof record;
        shelf->pending.capacity -= sizeof record;
        shelf->transient_lead--;
        uncount_ready(shelf, record.value.len);
        touch(shelf);
    }
}

void shelves_pass_transient(Router *router) {
    for (Shelf *shelf = TAILQ_FIRST(&router->changed); shelf; shelf = TAILQ_NEXT(shelf, in_changed))
        pass_transient(shelf);
}

void shelves_sweep(Waiter *sweeper) {
    Router *router = OWNER_OF(sweeper, Router, sweeper);
    for (Shelf *shelf; (shelf = TAILQ_FIRST(&router->touched));) {
        shelf->is_touched = false;
        TAILQ_REMOVE(&router->touched, shelf, in_touched);
        shelf_drop_cache(shelf);
        shelf->wants_trim = marks_first_unsettled(&shelf->marks) > shelf->trimmed;
        if (!has_stored_ready(shelf) && !shelf->marks.held && !shelf->pending.len)
            shelf_leave(shelf);
        else if (shelf->wants_trim)
            shelf_note_change(shelf);
    }
}
