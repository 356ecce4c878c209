/* groups.c: a group has a timer only while it has members. One more, for all of them, is set for when the next offset
 * expires. */
#include "broker/groups.h"

#include <inttypes.h>
#include <openssl/rand.h>

#include "base/tree.h"
#include "base/utf8.h"
#include "broker/group_store.h"
#include "broker/group_topics.h"
#include "broker/offsets.h"

enum { GROUPS_IN_A_TURN = 64, MOST_ID_PREFIX_BYTES = 200 };
#define SWEEP_PAUSE (10 * MICROS_PER_MINUTE) /* the least between two */

typedef struct {
    Group group;
    Broker *broker;
    Ref place; /* in the tree, which has its name */
    Waiter timer;
} Entry;

struct Groups {
    Broker *broker;
    Heap heap;
    Tree entries; /* to an Entry * */
    size_t count;
    Waiter sweeper;
    Timestamp sweep_due;
    bool is_sweeping;
    Buf sweep_from; /* the name at which it goes on */
};

static Entry *entry_at(const Groups *self, Ref place) {
    return place ? *(Entry *const *)tree_value(&self->heap, place) : NULL;
}
static Entry *find(const Groups *self, Str name) { return entry_at(self, tree_find(&self->heap, self->entries, name)); }
static Str name_of(const Entry *entry) { return tree_key(&entry->broker->groups->heap, entry->place); }

static void sweep_by(Groups *self, Timestamp due) {
    if (due >= self->sweep_due) return;
    self->sweep_due = due;
    if (!self->is_sweeping) hub_alert_at(self->broker->hub, &self->sweeper, due);
}

static bool store(Entry *entry) {
    Hub *hub = entry->broker->hub;
    uint64_t before = log_committed(hub->log);
    bool ok = group_store(&entry->group, name_of(entry), hub->log, &(Error){0});
    if (log_committed(hub->log) != before) hub_note_commit(hub, log_committed(hub->log), true);
    return ok;
}

/* After anything that may have changed the members. False if that could not be stored. */
static bool follow(Entry *entry, Timestamp now) {
    hub_alert_at(entry->broker->hub, &entry->timer, group_due(&entry->group));
    if (!entry->group.members.len) sweep_by(entry->broker->groups, now + SWEEP_PAUSE);
    return store(entry);
}

static void tick(Waiter *timer) {
    Entry *entry = OWNER_OF(timer, Entry, timer);
    Timestamp now = clock_now();
    hub_lock(entry->broker->hub);
    group_tick(&entry->group, now);
    follow(entry, now);
    hub_unlock(entry->broker->hub);
}

static Entry *find_or_add(Groups *self, Str name) {
    Entry *entry = find(self, name);
    if (entry) return entry;
    entry = mem_alloc(sizeof *entry);
    Ref place = tree_insert(&self->heap, &self->entries, name, sizeof(Entry *), NULL);
    *entry = (Entry){.broker = self->broker, .place = place, .timer = {tick}};
    *(Entry **)tree_value_mut(&self->heap, place) = entry;
    self->count++;
    sweep_by(self, clock_now() + SWEEP_PAUSE);
    return entry;
}

static GroupError check_new(const Groups *self, Str name) {
    if (name.len > MOST_GROUP_NAME_BYTES || !utf8_valid(name)) return GROUP_BAD_NAME;
    return self->count < MOST_GROUPS ? GROUP_OK : GROUP_TOO_MANY_GROUPS;
}

static void forget(Groups *self, Entry *entry) {
    hub_forget(self->broker->hub, &entry->timer);
    group_free(&entry->group);
    tree_remove(&self->heap, &self->entries, entry->place);
    self->count--;
    free(entry);
}

const Group *group_named(const Broker *broker, Str name) {
    const Entry *entry = find(broker->groups, name);
    return entry ? &entry->group : NULL;
}

const Group *groups_next(const Broker *broker, Str *name) {
    const Groups *self = broker->groups;
    const Entry *entry = entry_at(self, name->data ? tree_after(&self->heap, self->entries, *name)
                                                   : tree_first(&self->heap, self->entries));
    if (entry) *name = name_of(entry);
    return entry ? &entry->group : NULL;
}

/* It is random, so that no member of an earlier run, or of a deleted group, passes for a later one. */
static Str fresh_id(Arena *arena, const Profile *profile) {
    Str prefix = profile->instance.len ? profile->instance : profile->client;
    prefix.len = utf8_valid_prefix(str_slice(prefix, 0, MIN(prefix.len, MOST_ID_PREFIX_BYTES)));
    uint64_t random[2];
    if (RAND_bytes((unsigned char *)random, sizeof random) != 1) abort();
    return arena_printf(arena, "%.*s-%016" PRIx64 "%016" PRIx64, STR_ARG(prefix), random[0], random[1]);
}

void groups_join(Broker *broker, Str name, const Join *join, Answer *answer) {
    GroupError error = name.len ? GROUP_OK : GROUP_BAD_NAME;
    if (!error && !find(broker->groups, name))
        error = join->member.len ? GROUP_UNKNOWN_MEMBER : check_new(broker->groups, name);
    if (error) {
        answer_fail(answer, error);
        return;
    }
    Entry *entry = find_or_add(broker->groups, name);
    Join named = *join;
    if (!join->member.len) named.fresh_id = fresh_id(&answer->arena, &join->profile);
    Timestamp now = clock_now();
    group_join(&entry->group, &named, answer, now);
    follow(entry, now);
}

void groups_sync(Broker *broker, Str name, const Sync *sync, Answer *answer) {
    Entry *entry = find(broker->groups, name);
    if (!entry) {
        answer_fail(answer, GROUP_UNKNOWN_MEMBER);
        return;
    }
    Timestamp now = clock_now();
    group_sync(&entry->group, sync, answer, now);
    follow(entry, now);
}

void groups_abandon(Broker *broker, Str name, Answer *answer) {
    Entry *entry = find(broker->groups, name);
    Timestamp now = clock_now();
    group_abandon(&entry->group, answer, now);
    follow(entry, now);
}

/* Like a commit, it only puts a session's end off, which the timer finds out when it comes. */
GroupError groups_heartbeat(Broker *broker, Str name, Claimant who) {
    Entry *entry = find(broker->groups, name);
    return entry ? group_heartbeat(&entry->group, who, clock_now()) : GROUP_UNKNOWN_MEMBER;
}

GroupError groups_leave(Broker *broker, Str name, Claimant who) {
    Entry *entry = find(broker->groups, name);
    if (!entry) return GROUP_UNKNOWN_MEMBER;
    Timestamp now = clock_now();
    GroupError error = group_leave(&entry->group, who, now);
    return follow(entry, now) ? error : GROUP_NOT_STORED;
}

bool groups_is_stored(Broker *broker, Str name) {
    Entry *entry = find(broker->groups, name);
    return !entry || store(entry);
}

GroupError groups_admit_commit(Broker *broker, Str name, Claimant who, bool is_transactional) {
    GroupError error = GROUP_OK;
    if (!find(broker->groups, name))
        error = who.generation < 0 ? check_new(broker->groups, name) : GROUP_WRONG_GENERATION;
    if (error) return error;
    Entry *entry = find_or_add(broker->groups, name);
    error = group_check_commit(&entry->group, who, is_transactional, clock_now());
    return error || store(entry) ? error : GROUP_NOT_STORED;
}

static bool commit(Hub *hub, LogWrite *write) {
    uint64_t number = log_commit(write, &(Error){0});
    hub_note_commit(hub, number, true);
    return number;
}

GroupError groups_delete(Broker *broker, Str name) {
    Entry *entry = find(broker->groups, name);
    if (!entry) return GROUP_NOT_FOUND;
    if (entry->group.state != GROUP_EMPTY) return GROUP_NOT_EMPTY;
    Log *log = broker->hub->log;
    LogWrite *write = log_begin(log);
    offsets_remove_all(log, write, name);
    group_erase(name, log, write);
    if (!commit(broker->hub, write)) return GROUP_NOT_STORED;
    forget(broker->groups, entry);
    return GROUP_OK;
}

typedef struct {
    const Group *group;
    GroupTopics topics;
    Timestamp now, due;
} Expiry;

/* An empty group's offsets last from when it became empty. A stable one loses only those that it no longer reads. */
static bool has_expired(void *context, const Offset *offset) {
    Expiry *expiry = context;
    const Group *group = expiry->group;
    bool is_empty = group->state == GROUP_EMPTY;
    if (!is_empty && (group->state != GROUP_STABLE || group_topics_have(&expiry->topics, topic_name(offset->topic))))
        return false;
    Timestamp from = is_empty ? MAX(group->since, offset->time) : offset->time;
    Timestamp end = from + (offset->retention ? offset->retention : OFFSET_RETENTION);
    if (end > expiry->now) expiry->due = MIN(expiry->due, end);
    return end <= expiry->now;
}

Timestamp groups_expire(Broker *broker, Str name, Timestamp now) {
    const Group *group = group_named(broker, name);
    Log *log = broker->hub->log;
    Arena arena = {0};
    Expiry expiry = {group, group_topics(group, &arena), now, now + OFFSET_RETENTION};
    LogWrite *write = log_begin(log);
    OffsetCounts counts = offsets_expire(log, write, name, has_expired, &expiry);
    arena_free(&arena);
    bool is_needed = counts.kept || group->members.len;
    if (is_needed && counts.removed) return commit(broker->hub, write) ? expiry.due : now;
    log_abort(write);
    if (is_needed) return expiry.due;
    return groups_delete(broker, name) ? now : TIME_NEVER;
}

/* It takes turns with everything else that the loop has to do. */
static void sweep(Waiter *sweeper) {
    Groups *self = OWNER_OF(sweeper, Groups, sweeper);
    Hub *hub = self->broker->hub;
    Timestamp now = clock_now();
    hub_lock(hub);
    if (!self->is_sweeping) self->sweep_due = TIME_NEVER;
    self->is_sweeping = true;
    Entry *entry = entry_at(self, tree_at_or_after(&self->heap, self->entries, buf_str(&self->sweep_from)));
    for (size_t i = 0; entry && i < GROUPS_IN_A_TURN; i++) {
        Entry *next = entry_at(self, tree_after(&self->heap, self->entries, name_of(entry)));
        Timestamp due = groups_expire(self->broker, name_of(entry), now);
        sweep_by(self, MAX(due, now + SWEEP_PAUSE));
        entry = next;
    }
    self->sweep_from.len = 0;
    if (entry) buf_put(&self->sweep_from, name_of(entry));
    self->is_sweeping = entry;
    hub_alert_at(hub, sweeper, entry ? now : self->sweep_due);
    hub_unlock(hub);
}

static Group *load_group(void *groups, Str name) { return &find_or_add(groups, name)->group; }
static void note_offset(void *groups, Str group) { find_or_add(groups, group); }

bool groups_open(Broker *broker, Error *err) {
    Groups *self = broker->groups = mem_alloc(sizeof *self);
    *self = (Groups){broker, .sweeper = {sweep}, .sweep_due = TIME_NEVER};
    hub_lock(broker->hub);
    Log *log = broker->hub->log;
    bool ok = group_load_all(log, load_group, self, err) && offsets_load(log, note_offset, self, err);
    hub_unlock(broker->hub);
    return ok;
}

void groups_resume(Broker *broker) {
    const Groups *self = broker->groups;
    hub_lock(broker->hub);
    Timestamp now = clock_now();
    TreeCursor cursor;
    tree_seek(&cursor, &self->heap, self->entries, (Str){0});
    for (Entry *entry; (entry = entry_at(self, tree_next(&cursor)));) {
        group_resume(&entry->group, now);
        follow(entry, now);
    }
    hub_unlock(broker->hub);
}

void groups_close(Broker *broker) {
    Groups *self = broker->groups;
    if (!self) return;
    hub_lock(broker->hub);
    while (self->count) forget(self, entry_at(self, tree_first(&self->heap, self->entries)));
    hub_forget(broker->hub, &self->sweeper);
    hub_unlock(broker->hub);
    heap_free(&self->heap);
    buf_free(&self->sweep_from);
    free(self);
    broker->groups = NULL;
}
