/* publisher.c: its place is the later of two of the log's values, or the start of the topic if there is neither.
 *
 *     publisher/ID/start   where 'publish' was last added, which the catalog's commit says
 *     publisher/ID/next    how far it has got, which the router's commit says
 *     each              version = 1  count  offset...           one for each partition */
#include "engine/messaging/publisher.h"

#include <inttypes.h>

#include "broker/router/inlet.h"
#include "engine/messaging/outgoing.h"
#include "log/holds.h"

#define PREFIX "publisher/"

enum {
    VERSION = 1,
    TURN_MESSAGES = 1024,
    UNKEPT_MARKS = 1000, /* of a view that gives no rows, before they are worth a commit */
    RETRY_MICROS = 5 * MICROS_PER_SECOND,
};

/* The operator is told of each once. */
typedef enum { TROUBLE_READING = 1, TROUBLE_RECORD = 2, TROUBLE_RETAINING = 4, TROUBLE_QUEUE = 8 } Trouble;

struct Publisher {
    Database *database;
    Waiter waiter;
    RouterClient client;
    Arena arena;
    Feed *feed;
    uint64_t object;
    Str start_name, next_name, origin;
    const CrossingSpec *spec;

    OutgoingReader *reader; /* NULL until there is something to read */
    Outgoings read;         /* from `partition` */
    size_t given;           /* of those */
    uint32_t partition;
    Positions next;
    Positions needed; /* under the lock: as last committed */
    int64_t unkept;   /* offsets that `next` has moved since it was given to the router */
    Receipt receipt;  /* for that */
    unsigned troubles;
};

static Hub *hub_of(const Publisher *self) { return &self->database->hub; }

static Str value_name(Arena *arena, uint64_t object, const char *last) {
    return arena_printf(arena, PREFIX "%" PRIu64 "/%s", object, last);
}

static void put_place(Buf *out, const Positions *place) {
    put_varint(out, VERSION);
    put_varint(out, place->count);
    for (size_t i = 0; i < place->count; i++) put_varint(out, (uint64_t)place->offsets[i]);
}

/* With the lock. True if the place has moved. */
static bool raise_to_stored(Positions *place, const Log *log, Str name) {
    ByteReader in = {log_get(log, name)};
    size_t count = read_varint(&in) == VERSION ? read_item_count(&in) : 0;
    bool has_moved = false;
    positions_widen(place, count);
    for (size_t i = 0; i < count; i++) {
        int64_t offset = (int64_t)read_varint(&in);
        has_moved |= offset > place->offsets[i];
        place->offsets[i] = MAX(place->offsets[i], offset);
    }
    return has_moved;
}

bool publishers_check_stored(const Log *log, Error *err) {
    for (Str name = STR(PREFIX), stored;
         log_value_after(log, name, &name, &stored) && str_starts_with(name, STR(PREFIX));) {
        ByteReader in = {stored};
        if (read_varint(&in) != VERSION) in.failed = true;
        for (size_t left = read_item_count(&in); left; left--)
            if (read_varint(&in) > INT64_MAX) in.failed = true;
        if (!read_all(&in))
            return error_set(err, ERR_DAMAGED, "the value \"%s\" makes no sense, or is of a later weir",
                             excerpt(name).text);
    }
    return true;
}

void publisher_note_start(Amendment *amendment, const Object *old, const Definition *definition) {
    Arena *arena = &amendment->arena;
    if (object_publisher(old) || !crossing_spec_of(arena, definition).subject.count) return;
    Hub *hub = &amendment->database->hub;
    hub_lock(hub);
    const Topic *topic = old ? old->feed->topic : log_topic(hub->log, definition->name);
    Positions ends = {.count = topic ? topic_config(topic)->partitions : 0};
    ends.offsets = ARENA_ARRAY(arena, int64_t, ends.count);
    for (uint32_t i = 0; i < ends.count; i++)
        ends.offsets[i] = old && !old->shape ? feed_stable_end(old->feed, i) : topic_whole_end(topic, i);
    hub_unlock(hub);
    Buf stored = {.arena = arena};
    put_place(&stored, &ends);
    amendment_set(amendment, value_name(arena, definition->id, "start"), buf_str(&stored));
}

void publisher_erase(Amendment *amendment, uint64_t object) {
    amendment_set(amendment, value_name(&amendment->arena, object, "start"), (Str){0});
    amendment_set(amendment, value_name(&amendment->arena, object, "next"), (Str){0});
}

static void report(Publisher *self, Trouble trouble, const char *what, const char *why) {
    if (!(self->troubles & trouble))
        database_report(self->database, "\"%s\" %s: %s", excerpt(self->feed->name).text, what, why);
    self->troubles |= trouble;
}

/* The next partition in turn that has more, with the lock. */
static bool find_unread(const Publisher *self, uint32_t *partition, int64_t *until) {
    uint32_t count = self->feed->dropped ? 0 : self->feed->partition_count;
    for (uint32_t i = 1; i <= count; i++) {
        *partition = (self->partition + i) % count;
        *until = feed_stable_end(self->feed, *partition);
        if (*until > position_in(&self->next, *partition)) return true;
    }
    return false;
}

static bool has_more(const Publisher *self) {
    return self->given < self->read.count || find_unread(self, &(uint32_t){0}, &(int64_t){0});
}

static void move_to(Publisher *self, int64_t offset) {
    int64_t *next = &self->next.offsets[self->partition];
    self->unkept += MAX(offset - *next, 0);
    *next = MAX(*next, offset);
}

static void close_reader(Publisher *self) {
    outgoing_close(self->reader);
    self->reader = NULL;
    self->read = (Outgoings){0};
    self->given = 0;
}

static bool read_from(Publisher *self, int64_t from, int64_t until, Error *err) {
    const Object *object = directory_find_id(&self->database->directory, self->object);
    if (!self->reader) self->reader = outgoing_open(self->database, object, &self->spec->subject, err);
    self->given = 0;
    if (!self->reader || !outgoing_read(self->reader, self->partition, from, until, &self->read, err)) return false;
    self->troubles &= ~(unsigned)TROUBLE_READING;
    if (self->read.passes_over)
        report(self, TROUBLE_RECORD, "does not publish some of its records", "they are no rows of the table");
    if (!self->read.count) move_to(self, self->read.end);
    return true;
}

/* False if it has failed, and will try again in a while. */
static bool read_on(Publisher *self) {
    Hub *hub = hub_of(self);
    int64_t until;
    uint32_t partition, count = self->feed->partition_count;
    if (count > self->next.count) close_reader(self);
    positions_widen(&self->next, count);
    hub_lock(hub);
    bool has_any = find_unread(self, &partition, &until) && partition < count;
    int64_t start = has_any ? topic_extent(self->feed->topic, partition).start : 0;
    hub_unlock(hub);
    if (!has_any) return true;
    self->partition = partition;
    int64_t from = self->next.offsets[partition];
    if (from < start) {
        database_report(self->database,
                        "retention has removed offsets %" PRId64 " to %" PRId64
                        " of \"%s\", partition %u, before they were published",
                        from, start - 1, excerpt(self->feed->name).text, partition);
        move_to(self, start);
        return true;
    }
    Error err;
    if (read_from(self, from, until, &err)) return true;
    close_reader(self);
    report(self, TROUBLE_READING, "cannot publish for now", err.message);
    hub_lock(hub);
    hub_alert_at(hub, &self->waiter, clock_now() + RETRY_MICROS);
    hub_unlock(hub);
    return false;
}

/* To wait for what no message could get past would hold up every later row for ever. */
static void publish(Publisher *self, Message message) {
    Routed routed = {0};
    Error err;
    message.exchange = TOPIC_EXCHANGE;
    message.origin = self->origin;
    message.qos = 2;
    message.is_retained = self->spec->retains;
    bool ok = router_publish(&self->client, &message, &routed, &err);
    if (!ok && message.is_retained) {
        report(self, TROUBLE_RETAINING, "publishes rows that are not retained", err.message);
        message.is_retained = false;
        ok = router_publish(&self->client, &message, &routed, &err);
    }
    if (!ok)
        database_report(self->database, "\"%s\" cannot publish a row: %s", excerpt(self->feed->name).text, err.message);
    if (routed.refused) report(self, TROUBLE_QUEUE, "publishes rows that a queue refuses", "it is full");
}

static void keep_place(Publisher *self) {
    Buf stored = {0};
    put_place(&stored, &self->next);
    router_keep(self->client.router, self->next_name, buf_str(&stored));
    buf_free(&stored);
    self->receipt = router_receipt(self->client.router);
    self->unkept = 0;
}

/* False if it must wait, until it is woken. */
static bool take_turn(Publisher *self) {
    if (!router_has_room(&self->client) || (self->given == self->read.count && !read_on(self))) return false;
    size_t first = self->given;
    for (bool goes_on = true; goes_on && self->given < self->read.count;) {
        const Outgoing *each = &self->read.items[self->given++];
        publish(self, each->message);
        move_to(self, self->given == self->read.count ? self->read.end : each->end);
        goes_on = !each->end || (self->given - first < TURN_MESSAGES && router_has_room(&self->client));
    }
    if (self->given > first || self->unkept >= (feed_is_view(self->feed) ? UNKEPT_MARKS : 1)) keep_place(self);
    return true;
}

/* Retention follows the place that is committed, since a kill could take back any later one. */
static void act(Waiter *waiter) {
    Publisher *self = OWNER_OF(waiter, Publisher, waiter);
    Hub *hub = hub_of(self);
    bool goes_on = take_turn(self);
    router_is_done(&self->client, self->receipt);
    hub_lock(hub);
    if (raise_to_stored(&self->needed, hub->log, self->next_name)) feed_spare_needs(self->feed);
    if (goes_on && has_more(self)) hub_alert(hub, waiter);
    hub_unlock(hub);
}

static void wake(RouterClient *client) {
    Publisher *self = OWNER_OF(client, Publisher, client);
    hub_lock(hub_of(self));
    hub_alert(hub_of(self), &self->waiter);
    hub_unlock(hub_of(self));
}

bool publisher_is_current(Publisher *self) { return !has_more(self) && router_is_done(&self->client, self->receipt); }

Publisher *publisher_open(Database *database, const Object *object) {
    Publisher *self = mem_alloc(sizeof *self);
    Feed *feed = feed_hold(object->feed);
    *self = (Publisher){database, {act}, {.wake = wake}, {.snug = true}, feed, object->definition.id};
    self->start_name = value_name(&self->arena, self->object, "start");
    self->next_name = value_name(&self->arena, self->object, "next");
    self->origin = inlet_origin(&self->arena, feed->name);
    router_join(database->broker.router, &self->client);
    Hub *hub = &database->hub;
    hub_lock(hub);
    for (Positions **place = (Positions *[]){&self->next, &self->needed, NULL}; *place; place++) {
        raise_to_stored(*place, hub->log, self->start_name);
        raise_to_stored(*place, hub->log, self->next_name);
    }
    BUF_PUSH(&feed->followers, Waiter *, &self->waiter);
    BUF_PUSH(&feed->needs, Positions *, &self->needed);
    feed_spare_needs(feed);
    hub_unlock(hub);
    return self;
}

/* What it has read and not yet published is read again. A view's changes of an earlier shape have been published,
 * since its replacement waited for that. */
void publisher_follow(Publisher *self, const Object *object, const CrossingSpec *spec) {
    close_reader(self);
    self->spec = spec;
    positions_widen(&self->next, 1);
    if (object->shape) move_to(self, object->definition.shape_since);
    if (self->unkept) keep_place(self);
    wake(&self->client);
}

void publisher_close(Publisher *self, bool is_dropped) {
    if (!self) return;
    if (is_dropped)
        router_keep(self->client.router, self->next_name, (Str){0}); /* the open batch may have a later one */
    router_leave(&self->client);
    close_reader(self);
    Hub *hub = hub_of(self);
    hub_lock(hub);
    hub_forget(hub, &self->waiter);
    pointers_remove(&self->feed->followers, &self->waiter);
    pointers_remove(&self->feed->needs, &self->needed);
    if (!self->database->closing) feed_spare_needs(self->feed);
    hub_unlock(hub);
    feed_release(self->feed);
    free(self->next.offsets);
    free(self->needed.offsets);
    arena_free(&self->arena);
    free(self);
}
