/* shelf_store.c: shelves in the log. That of a durable queue has these values, and any other is emptied at a start.
 *
 *     "router/shelf/" partition:be64              version:u8  queue  priority:u8  seen  suspect_end  bytes
 *     "router/shelf/" partition:be64  first:be64  a page of marks (marks.c)
 *     "router/stopped"                            empty: the shelves say all that was delivered
 *
 * A delivery alone is not stored. So unless the server was stopped, any message may have been delivered before. */
#include "broker/router/shelf.h"

enum { VERSION = 1, FIRST_PARTITIONS = 8, SEGMENT_BYTES = 16 << 20, SMALL_SEGMENT_BYTES = 64 << 10 };
enum { RECORD_BATCH_BYTES = 32 << 10 }; /* reading one message costs a whole batch */

#define PREFIX "router/shelf/"
#define STOPPED STR("router/stopped")

static void begin_at(Shelf *shelf, uint32_t partition, int64_t start) {
    shelf->partition = (int32_t)partition;
    shelf->marks.seen = shelf->trimmed = shelf->visible = shelf->end = start;
}

static bool add_partitions(Router *router, Error *err) {
    Log *log = router->hub->log;
    uint32_t had = router->topic ? topic_config(router->topic)->partitions : 0;
    TopicConfig config = {MIN(MAX(2 * had, FIRST_PARTITIONS), MOST_BUSY_QUEUES), .segment_bytes = SEGMENT_BYTES};
    assert(config.partitions > had);
    if (had) {
        LogWrite *write = log_begin(log);
        log_configure_topic(write, router->topic, &config);
        if (!log_commit(write, err)) return false;
    } else if (!(router->topic = log_create_topic(log, SHELVES_TOPIC, &config, err))) {
        return false;
    }
    for (uint32_t i = config.partitions; i-- > had;) BUF_PUSH(&router->vacant, uint32_t, i);
    return true;
}

bool shelves_find_partitions(Router *router, Error *err) {
    for (Shelf *shelf = TAILQ_FIRST(&router->changed); shelf; shelf = TAILQ_NEXT(shelf, in_changed)) {
        if (shelf->partition != NO_PARTITION || !shelf->pending.len) continue;
        if (!router->vacant.len && !add_partitions(router, err)) return false;
        uint32_t partition = *BUF_LAST(&router->vacant, uint32_t);
        router->vacant.len -= sizeof partition;
        begin_at(shelf, partition, topic_extent(router->topic, partition).end);
    }
    return true;
}

static bool append_pending(const Shelf *shelf, LogWrite *write, Error *err) {
    const LogRecord *records = BUF_ITEMS(&shelf->pending, LogRecord);
    for (size_t from = 0, to = 0, count = BUF_COUNT(&shelf->pending, LogRecord); from < count; from = to) {
        for (size_t bytes = 0; to < count && bytes < RECORD_BATCH_BYTES; to++)
            bytes += records[to].value.len + records[to].headers.len;
        if (!log_append(write, shelf->queue->router->topic, (uint32_t)shelf->partition, records + from, to - from, err))
            return false;
    }
    return true;
}

static void write_state(const Shelf *shelf, LogWrite *write) {
    Arena *scratch = &shelf->queue->router->scratch;
    ArenaMark mark = arena_mark(scratch);
    Buf name = {.arena = scratch}, value = {.arena = scratch};
    buf_put(&name, stored_name(scratch, PREFIX, (uint64_t)shelf->partition));
    put_u8(&value, VERSION);
    put_varint(&value, shelf->queue->destination.id);
    put_u8(&value, shelf->priority);
    put_varint(&value, (uint64_t)shelf->marks.seen);
    put_varint(&value, (uint64_t)shelf->suspect_end);
    put_varint(&value, shelf->ready_bytes + shelf->held_bytes);
    log_put(write, buf_str(&name), shelf->is_leaving ? (Str){0} : buf_str(&value));
    BUF_EACH(int64_t, first, &shelf->marks.changed) {
        put_u64(&name, htobe64((uint64_t)*first));
        value.len = 0;
        log_put(write, buf_str(&name), marks_put_page(&shelf->marks, *first, &value) ? buf_str(&value) : (Str){0});
        name.len -= sizeof *first;
    }
    arena_rewind(scratch, mark);
}

static bool has_state_to_write(const Shelf *shelf) {
    return shelf->queue->destination.is_stored && (shelf->has_news || shelf->pending.len || shelf->is_leaving);
}

static bool trim_frees_segment(const Shelf *shelf, int64_t start) {
    return start > shelf->trimmed &&
           start >= topic_segment_end(shelf->queue->router->topic, (uint32_t)shelf->partition, shelf->trimmed);
}

/* What is trimmed before the next checkpoint is never written to a segment's file. But the last segment of a queue that
 * is empty for a moment waits for the sweep if it may have bulk, or that would need a new file each time. */
static bool should_trim_now(const Shelf *shelf) {
    int64_t start = marks_first_unsettled(&shelf->marks);
    if (!trim_frees_segment(shelf, start)) return false;
    if (start < shelf->end) return true;
    const Topic *topic = shelf->queue->router->topic;
    return !shelf->pending.len && topic_bytes(topic, (uint32_t)shelf->partition) < SMALL_SEGMENT_BYTES;
}

bool shelves_write(Router *router, LogWrite *write, bool *wrote, Error *err) {
    for (Shelf *shelf = TAILQ_FIRST(&router->changed); shelf; shelf = TAILQ_NEXT(shelf, in_changed)) {
        if (shelf->partition == NO_PARTITION) continue;
        shelf->wants_trim |= should_trim_now(shelf);
        bool trims = shelf->wants_trim || shelf->is_leaving;
        *wrote |= trims || shelf->pending.len || shelf->has_news;
        if (!append_pending(shelf, write, err)) return false;
        if (has_state_to_write(shelf)) write_state(shelf, write);
        if (trims) log_trim(write, router->topic, (uint32_t)shelf->partition, marks_first_unsettled(&shelf->marks));
    }
    return true;
}

static void note_appended(Router *router, Shelf *shelf) {
    size_t count = BUF_COUNT(&shelf->pending, LogRecord);
    shelf->end += (int64_t)count;
    if (shelf->transient_lead < count) shelf->durable_end = shelf->end;
    if (count && !shelf->is_hidden) TAILQ_INSERT_TAIL(&router->hidden, shelf, in_hidden);
    shelf->is_hidden |= count > 0;
    shelf->pending = (Buf){0};
    shelf->transient_lead = 0;
}

void shelves_note_commit(Router *router) {
    for (Shelf *shelf; (shelf = TAILQ_FIRST(&router->changed));) {
        TAILQ_REMOVE(&router->changed, shelf, in_changed);
        if (has_state_to_write(shelf)) marks_forget_changes(&shelf->marks);
        if (shelf->wants_trim) shelf->trimmed = marks_first_unsettled(&shelf->marks);
        shelf->is_changed = shelf->has_news = shelf->wants_trim = false;
        shelf->first_joint = INT64_MAX;
        note_appended(router, shelf);
        if (!shelf->is_leaving) continue;
        if (shelf->partition != NO_PARTITION) BUF_PUSH(&router->vacant, uint32_t, (uint32_t)shelf->partition);
        shelf_free(shelf);
    }
}

/* Only where that frees a segment, since the room is small. */
void shelves_trim(Router *router) {
    for (Shelf *shelf = TAILQ_FIRST(&router->changed); shelf; shelf = TAILQ_NEXT(shelf, in_changed)) {
        int64_t start = MIN(marks_first_unsettled(&shelf->marks), shelf->first_joint);
        uint32_t partition = (uint32_t)shelf->partition;
        if (!trim_frees_segment(shelf, start)) continue;
        LogWrite *write = log_begin(router->hub->log);
        log_trim(write, router->topic, partition, start);
        uint64_t commit = log_commit(write, &(Error){0});
        if (!commit) return;
        shelf->trimmed = start;
        hub_note_commit(router->hub, commit, true);
    }
}

void shelves_reveal(Router *router) {
    for (Shelf *shelf = TAILQ_FIRST(&router->hidden), *next; shelf; shelf = next) {
        next = TAILQ_NEXT(shelf, in_hidden);
        int64_t synced = topic_extent(router->topic, (uint32_t)shelf->partition).synced;
        int64_t visible = synced >= shelf->durable_end ? shelf->end : synced;
        if (visible <= shelf->visible) continue;
        queue_note_visible(shelf->queue, (size_t)(visible - shelf->visible));
        shelf->visible = visible;
        shelf->is_hidden = visible < shelf->end;
        if (!shelf->is_hidden) TAILQ_REMOVE(&router->hidden, shelf, in_hidden);
    }
}

static Shelf *load_shelf(Router *router, Tree destinations, uint64_t partition, ByteReader *in, bool was_stopped) {
    if (read_u8(in) != VERSION || !router->topic || partition >= topic_config(router->topic)->partitions) return NULL;
    Destination *owner = pointer_find(&router->heap, destinations, NUMBER_KEY((int64_t)read_varint(in)));
    uint8_t priority = read_u8(in);
    int64_t seen = (int64_t)read_varint(in), suspect_end = (int64_t)read_varint(in);
    uint64_t bytes = read_varint(in);
    Queue *queue = owner && owner->kind == TO_QUEUE ? (Queue *)owner : NULL;
    Extent extent = topic_extent(router->topic, (uint32_t)partition);
    if (!read_all(in) || !queue || priority >= priority_count(queue) || queue->shelves[priority] || seen > extent.end)
        return NULL;
    Shelf *shelf = shelf_of(queue, priority);
    begin_at(shelf, (uint32_t)partition, extent.end);
    shelf->trimmed = extent.start;
    shelf->marks.seen = MAX(seen, extent.start);
    shelf->offered_end = extent.end;
    shelf->suspect_end = was_stopped ? MAX(seen, suspect_end) : extent.end;
    shelf->ready_bytes = bytes;
    queue->ready_bytes += bytes;
    queue->ready += (uint64_t)(shelf->end - shelf->marks.seen);
    queue_stir(queue);
    return shelf;
}

static bool load_page(Shelf *shelf, uint64_t partition, ByteReader *key, Str value) {
    int64_t first = (int64_t)stored_number(key);
    if (!shelf || (uint64_t)shelf->partition != partition) return false;
    uint64_t before = shelf->marks.ready;
    bool ok = marks_read_page(&shelf->marks, first, value, shelf->trimmed);
    shelf->queue->ready += shelf->marks.ready - before;
    return ok;
}

/* The mark of a stop must be gone for good before anything is delivered. A full disk is left as it is. */
bool shelves_clear_vacant(Router *router, Error *err) {
    bool was_stopped = router_kept(router, STOPPED).data;
    hub_lock(router->hub);
    LogWrite *write = log_begin(router->hub->log);
    bool is_needed = was_stopped;
    if (was_stopped) log_put(write, STOPPED, (Str){0});
    BUF_EACH(uint32_t, partition, &router->vacant) {
        Extent extent = topic_extent(router->topic, *partition);
        if (extent.start < extent.end) log_trim(write, router->topic, *partition, extent.end);
        is_needed |= extent.start < extent.end;
    }
    if (!is_needed) log_abort(write);
    uint64_t commit = is_needed ? log_commit(write, err) : 0;
    bool ok = !is_needed || (commit ? log_sync(router->hub->log, commit, true, err) : err->code == ERR_FULL);
    hub_unlock(router->hub);
    if (is_needed && !commit) router_keep(router, STOPPED, (Str){0});
    return ok;
}

bool shelves_load(Router *router, Tree destinations, Error *err) {
    router->topic = log_topic(router->hub->log, SHELVES_TOPIC);
    bool was_stopped = router_kept(router, STOPPED).data, ok = true;
    uint32_t count = router->topic ? topic_config(router->topic)->partitions : 0;
    bool *is_used = mem_zalloc(count + 1);
    Buf name = {0};
    buf_puts(&name, PREFIX);
    Shelf *shelf = NULL;
    for (Str value; ok && router_kept_next(router, STR(PREFIX), &name, &value);) {
        ByteReader key = {str_from(buf_str(&name), strlen(PREFIX))};
        uint64_t partition = stored_number(&key);
        bool is_page = key.rest.len;
        if (is_page)
            ok = load_page(shelf, partition, &key, value);
        else
            ok = (shelf = load_shelf(router, destinations, partition, &(ByteReader){value}, was_stopped));
        ok = (ok && read_all(&key)) || refuse_stored(buf_str(&name), (ByteReader){is_page ? (Str){0} : value}, err);
        if (ok) is_used[partition] = true;
    }
    while (count--)
        if (!is_used[count]) BUF_PUSH(&router->vacant, uint32_t, count);
    buf_free(&name);
    free(is_used);
    return ok;
}

void shelves_store_all(Router *router) {
    bool has_any = false;
    for (Queue *queue = NULL; (queue = router_queue_after(router, queue));)
        for (size_t i = 0; i < priority_count(queue) && queue->destination.is_stored; i++) {
            if (!queue->shelves[i]) continue;
            queue->shelves[i]->has_news = has_any = true;
            shelf_note_change(queue->shelves[i]);
        }
    if (has_any) router_keep(router, STOPPED, STR(""));
}
