/* indexer.c: works in passes of bounded length, each of which plans the table as it now is and ends in one commit.
 * Between them it holds one offset for each partition. */
#include "engine/times/indexer.h"

#include "engine/times/gauge.h"
#include "engine/times/meaning.h"
#include "sql/write_table.h"

enum {
    SPAN_BYTES = 64 << 10,
    PASS_BYTES = 16 << 20,
    PARTITION_WORTH_BYTES = 16 << 10, /* so a pass visits a thousand at most */
    EAGER_RECORDS = 8192,             /* about 1 MB */
    PATIENCE_MICROS = MICROS_PER_SECOND,
    RETRY_MICROS = 60 * MICROS_PER_SECOND,
};

typedef struct {
    Task task;
    Indexer *indexer;
    Binding *binding; /* whose arena has the pass too */
    const PlanSource *source;
    Timekeeping timekeeping;
    Gauge gauge;
    int64_t *reached; /* for each partition */
    Buf values;       /* StoredValue */
    size_t spent;     /* bytes */
    bool failed;
    Error failure;
    bool working, is_outdated; /* under the lock; the table has been altered meanwhile */
} Pass;

struct Indexer {
    Database *database;
    Waiter waiter;
    Feed *feed;
    uint64_t table;
    Pass *pass;
    Meaning meaning;    /* that `indexed` speaks of */
    uint32_t partition; /* where the next pass begins */
    Timestamp due;      /* of that pass, or TIME_NEVER */
    bool failing;       /* so retention does not wait for it: a full disk must be freed */
    bool leaving;
    Positions indexed; /* under the lock; it grows only between passes */
};

static Hub *hub_of(const Indexer *self) { return &self->database->hub; }

/* A record that a job takes is dated at most 'max-future' after its arrival, which bounds those that nobody indexed. */
static void begin_at_retained(const Pass *pass, TimeIndex *index, int64_t start, int64_t max_future) {
    Meaning meaning = pass->timekeeping.meaning;
    bool same_time = index->meaning.time == meaning.time, reaches = time_index_end(index) >= start;
    if (same_time && reaches && index->meaning.watermark == meaning.watermark) return;
    Timestamp removed = same_time && reaches ? time_index_latest_before(index, start) : clock_now() + max_future;
    index->meaning = meaning;
    time_index_restart(index, start, start ? removed : TIME_BEGINNING);
}

/* A span ends with its segment, since that is what retention removes. */
static bool extend(Pass *pass, uint32_t partition, TimeIndex *index, int64_t until, Error *err) {
    Feed *feed = pass->indexer->feed;
    TimeSpan *last = BUF_LAST(&index->spans, TimeSpan), span;
    int64_t from = time_index_end(index);
    hub_lock(feed->hub);
    int64_t retained = topic_extent(feed->topic, partition).start;
    bool joins = last && last->bytes < SPAN_BYTES && last->start >= retained &&
                 topic_segment_end(feed->topic, partition, last->start) > from;
    until = MIN(until, topic_segment_end(feed->topic, partition, from));
    hub_unlock(feed->hub);
    if (!gauge_measure(&pass->gauge, partition, from, until, SPAN_BYTES, &span, err)) return false;
    pass->spent += span.bytes;
    if (joins && span.bytes < SPAN_BYTES)
        span_join(last, &span);
    else
        BUF_PUSH(&index->spans, TimeSpan, span);
    time_index_tidy(index, retained, feed->partition_count);
    return true;
}

static bool index_partition(Pass *pass, uint32_t partition, int64_t max_future, Error *err) {
    const Indexer *self = pass->indexer;
    Hub *hub = hub_of(self);
    hub_lock(hub);
    int64_t start = topic_extent(self->feed->topic, partition).start, end = feed_stable_end(self->feed, partition);
    bool has_news = pass->reached[partition] < end;
    TimeIndex index =
        has_news ? time_index_load(&pass->binding->arena, hub->log, self->table, partition) : (TimeIndex){0};
    hub_unlock(hub);
    if (!has_news) return true;
    begin_at_retained(pass, &index, start, max_future);
    bool ok = true, changes = index.old_changed || time_index_end(&index) < end;
    while (ok && time_index_end(&index) < end && pass->spent < PASS_BYTES)
        ok = extend(pass, partition, &index, end, err);
    if (changes) time_index_encode(&index, self->table, partition, &pass->values);
    pass->reached[partition] = time_index_end(&index);
    pass->spent += PARTITION_WORTH_BYTES;
    return ok;
}

/* With the lock. It needs no sync: the commit in which retention removes these records comes after it. */
static bool commit_pass(Pass *pass, Error *err) {
    Indexer *self = pass->indexer;
    Hub *hub = hub_of(self);
    if (pass->values.len && !self->feed->dropped) {
        LogWrite *write = log_begin(hub->log);
        BUF_EACH(StoredValue, value, &pass->values) log_put(write, value->name, value->value);
        if (!log_commit(write, err)) return false;
    }
    if (!pass->is_outdated) memcpy(self->indexed.offsets, pass->reached, self->indexed.count * sizeof(int64_t));
    return true;
}

static void run_pass(Task *task) {
    Pass *pass = (Pass *)task;
    Indexer *self = pass->indexer;
    uint32_t count = (uint32_t)self->indexed.count;
    bool opened = gauge_open(&pass->gauge, pass->source, zone_utc(), pass->timekeeping.column, &pass->failure);
    int64_t max_future = pass->gauge.reader.policy.max_future;
    pass->gauge.reader.policy.max_future += ZONE_DRIFT_HOURS * MICROS_PER_HOUR; /* what a job in any zone would take */
    pass->failed = !opened;
    for (uint32_t i = 0; opened && i < count && pass->spent < PASS_BYTES; i++) {
        pass->failed |= !index_partition(pass, self->partition, max_future, &pass->failure);
        self->partition = (self->partition + 1) % count;
    }
    gauge_close(&pass->gauge);
    hub_lock(hub_of(self));
    pass->failed |= !commit_pass(pass, &pass->failure);
    pass->working = false;
    hub_alert(hub_of(self), &self->waiter);
    hub_unlock(hub_of(self));
}

/* Nothing says what a user's function will return in another version of its library. */
static bool calls_a_library(const Binding *binding) {
    for (size_t i = 0; i < binding->reference_count; i++)
        if (binding->references[i]->use.kind == OBJECT_FUNCTION) return true;
    return false;
}

/* It leaves the source NULL for a table that can have no index. Sorting makes the plan keep the watermark. */
static bool plan_pass(Pass *pass, const Definition *table, Error *err) {
    static const Principal server = {LOGIN_OPERATOR};
    Binding *binding = pass->binding;
    binding->who = &server;
    const Reference *reference = binding_refer_to(binding, table, err);
    if (!reference) return false;
    if (!reference->entry->definition.watermark || calls_a_library(binding)) return true;
    Buf sql = {.arena = &binding->arena};
    buf_puts(&sql, "SELECT ");
    sql_write_name(reference->entry->definition.watermark_column.text, &sql);
    buf_puts(&sql, " FROM ");
    sql_write_name(table->name, &sql);
    buf_puts(&sql, " ORDER BY 1");
    const Plan *plan = binding_parse(binding, buf_str(&sql), err) ? binding_plan(binding, err) : NULL;
    if (plan && timekeeping_of(plan->sources[0], zone_utc(), &pass->timekeeping)) pass->source = plan->sources[0];
    return plan != NULL;
}

static void end_pass(Indexer *self) {
    Pass *pass = self->pass;
    hub_lock(hub_of(self));
    bool begins_to_fail = pass->failed && !self->failing && !self->feed->dropped;
    self->failing = pass->failed;
    self->due = !pass->failed && pass->spent >= PASS_BYTES ? TIME_BEGINNING : TIME_NEVER;
    pointers_remove(&self->feed->needs, &self->indexed);
    if (!self->failing) BUF_PUSH(&self->feed->needs, Positions *, &self->indexed);
    feed_spare_needs(self->feed);
    hub_alert(hub_of(self), &self->waiter);
    hub_unlock(hub_of(self));
    if (begins_to_fail) {
        binding_tidy_error(pass->binding, &pass->failure);
        database_report(self->database, "the time index of \"%s\" has fallen behind: %s",
                        excerpt(self->feed->name).text, pass->failure.message);
    }
    self->pass = NULL;
    binding_free(pass->binding);
}

static void erase_index(const Indexer *self) {
    Hub *hub = hub_of(self);
    hub_lock(hub);
    LogWrite *write = log_begin(hub->log);
    if (time_index_erase(hub->log, write, self->table))
        log_commit(write, &(Error){0});
    else
        log_abort(write);
    hub_unlock(hub);
}

static void start_pass(Indexer *self) {
    Object *object = directory_find_id(&self->database->directory, self->table);
    Binding *binding = binding_new(self->database, &(Settings){0});
    Arena *arena = &binding->arena;
    Pass *pass = self->pass = ARENA_NEW(arena, Pass);
    *pass = (Pass){{run_pass}, self, binding, .values = {.arena = arena}};
    pass->failed = !plan_pass(pass, &object->definition, &pass->failure);
    if (!pass->source) {
        end_pass(self);
        if (self->failing) return;
        erase_index(self);
        indexer_leave(object);
        return;
    }
    size_t bytes = self->indexed.count * sizeof(int64_t);
    hub_lock(hub_of(self));
    if (memcmp(&self->meaning, &pass->timekeeping.meaning, sizeof(Meaning)) != 0)
        memset(self->indexed.offsets, 0, bytes);
    self->meaning = pass->timekeeping.meaning;
    pass->reached = arena_copy(arena, self->indexed.offsets, bytes);
    pass->working = true;
    hub_unlock(hub_of(self));
    crew_give(hub_of(self)->background.crew, &pass->task);
}

/* With the lock. If not, the waiter is alerted when it is. */
static bool is_due(Indexer *self) {
    int64_t backlog = 0;
    positions_widen(&self->indexed, self->feed->partition_count);
    for (uint32_t i = 0; i < self->feed->partition_count; i++)
        backlog += MAX(feed_stable_end(self->feed, i) - self->indexed.offsets[i], 0);
    if (!backlog || self->feed->dropped || self->database->closing) return false;
    Timestamp now = clock_now(), latest = now + (self->failing ? RETRY_MICROS : PATIENCE_MICROS);
    self->due = MIN(self->due, latest);
    bool due = now >= self->due || (backlog >= EAGER_RECORDS && !self->failing);
    hub_alert_at(hub_of(self), &self->waiter, due ? TIME_NEVER : self->due);
    return due;
}

static void free_indexer(Indexer *self) {
    Hub *hub = hub_of(self);
    hub_lock(hub);
    hub_forget(hub, &self->waiter);
    pointers_remove(&self->feed->followers, &self->waiter);
    pointers_remove(&self->feed->needs, &self->indexed);
    if (!self->database->closing) feed_spare_needs(self->feed);
    hub_unlock(hub);
    feed_release(self->feed);
    self->database->orphan_count--;
    free(self->indexed.offsets);
    free(self);
}

static void act(Waiter *waiter) {
    Indexer *self = OWNER_OF(waiter, Indexer, waiter);
    hub_lock(hub_of(self));
    bool ends = self->pass && !self->pass->working, starts = !self->pass && !self->leaving && is_due(self);
    hub_unlock(hub_of(self));
    if (ends) end_pass(self);
    if (self->leaving && !self->pass)
        free_indexer(self);
    else if (starts)
        start_pass(self);
}

/* One that has been left ends its pass first. */
void indexer_leave(Object *object) {
    Indexer *self = object->indexer;
    if (!self) return;
    object->indexer = NULL;
    self->leaving = true;
    self->database->orphan_count++;
    if (!self->pass) free_indexer(self);
}

void indexer_follow(Database *database, Object *object) {
    Feed *feed = object->feed;
    if (!object->definition.has_topic || database->config.dormant) return;
    Indexer *self = object->indexer;
    hub_lock(&database->hub);
    if (!self) {
        self = object->indexer = mem_alloc(sizeof *self);
        *self = (Indexer){database, {act}, feed_hold(feed), object->definition.id};
        BUF_PUSH(&feed->followers, Waiter *, &self->waiter);
        BUF_PUSH(&feed->needs, Positions *, &self->indexed);
    }
    for (size_t i = 0; i < self->indexed.count; i++) self->indexed.offsets[i] = 0;
    self->due = TIME_BEGINNING;
    if (self->pass) self->pass->is_outdated = true;
    feed_spare_needs(feed);
    hub_alert(&database->hub, &self->waiter);
    hub_unlock(&database->hub);
}
