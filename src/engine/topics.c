/* topics.c: weir's own topics have a slash in their names, which those of Kafka's clients cannot. */
#include "engine/topics.h"

#include <ctype.h>

#include "broker/router/router.h"
#include "connector/topic.h"
#include "engine/jobs/lag.h"
#include "engine/messaging/circles.h"
#include "engine/statements/define_table.h"
#include "engine/statements/session_parts.h"

enum { MOST_NAME_BYTES = 249 };

Broker *database_broker(Database *database) { return &database->broker; }

static const Object *object_over(const Database *database, Str name) {
    const Object *object = directory_find(&database->directory, NAMES_OF_RELATIONS, name);
    return object && object->feed && str_equal(object->definition.name, name) ? object : NULL;
}

static void note_append(void *context, Topic *topic, uint64_t commit) {
    Database *database = context;
    const Object *table = object_over(database, topic_name(topic));
    if (!table) return;
    database->last_insert = table->feed->commit = commit;
    hub_alert_all(&database->hub, &table->feed->followers);
}

static bool has_table(void *database, const Topic *topic) { return object_over(database, topic_name(topic)); }

static bool holds_back(void *database, const Topic *topic, Waiter *waiter) {
    const Object *table = object_over(database, topic_name(topic));
    return table && lag_holds_back(database, table->feed, waiter);
}

static void report(void *database, const char *line) { database_report(database, "%s", line); }

static bool takes_dead_letter(void *database, const Topic *topic, Str name) {
    const Object *table = object_over(database, topic_name(topic)), *publisher = object_over(database, name);
    return !table || !publisher || circles_spare_dead_letter(database, table, publisher);
}

bool topics_open(Database *database, Error *err) {
    database->broker = (Broker){&database->hub, database->identity, database, note_append,
                                has_table,      holds_back,         report,   takes_dead_letter};
    return topic_settings_check_stored(database->hub.log, err) && broker_open(&database->broker, err);
}

bool topic_holds_back(const Session *session, const Topic *topic, Waiter *waiter) {
    return holds_back(session->database, topic, waiter);
}

void topics_forget(const Session *session, Waiter *waiter) { lag_forget(session->database, waiter); }

static bool has_any_right(const Session *session, unsigned rights, Str name, Str owner) {
    for (unsigned right = RIGHT_READ; right <= RIGHT_ADMINISTER; right <<= 1)
        if (rights & right && principal_may(session->database, &session->who, (Right)right, name, owner)) return true;
    return false;
}

bool session_may(const Session *session, unsigned rights, Str name) {
    return has_any_right(session, rights, name, (Str){0});
}

bool session_is_current(const Session *session) {
    const Principal *who = &session->who;
    if (who->login == LOGIN_USER) return principal_user(session->database, who);
    return who->login == LOGIN_ANONYMOUS || principal_is_administrator(session->database, who);
}

uint64_t topics_last_change(const Session *session) { return session->database->last_amendment; }

static bool check_name(Str name, Error *err) {
    bool ok = name.len && name.len <= MOST_NAME_BYTES && !str_equal(name, STR(".")) && !str_equal(name, STR(".."));
    for (size_t i = 0; ok && i < name.len; i++)
        ok = isalnum((unsigned char)name.data[i]) || name.data[i] == '.' || name.data[i] == '_' || name.data[i] == '-';
    return ok ||
           error_set(err, ERR_NAME, "\"%s\" is no name for a topic, which has 1 to %d of a-z, A-Z, 0-9, . _ and -",
                     excerpt(name).text, MOST_NAME_BYTES);
}

Topic *topic_for(const Session *session, Str name, unsigned rights, Error *err) {
    if (!check_name(name, err)) return NULL;
    const Object *object = object_over(session->database, name);
    Str owner = object ? object->definition.owner : (Str){0};
    Topic *topic = log_topic(session->database->hub.log, name);
    if (!has_any_right(session, rights, name, owner))
        require_right(session->database, &session->who, (Right)(rights & -rights), name, owner, (Span){0}, err);
    else if (rights == RIGHT_WRITE && object && feed_is_view(object->feed))
        error_set(err, ERR_DENIED, "\"%s\" is a view, which only its job writes", excerpt(name).text);
    else if (!topic)
        error_set(err, ERR_NO_TABLE, "there is no topic \"%s\"", excerpt(name).text);
    else
        return topic;
    return NULL;
}

Topic *topic_after(const Session *session, const Topic *topic) {
    const Log *log = session->database->hub.log;
    while ((topic = log_topic_after(log, topic ? topic_name(topic) : (Str){0}))) {
        Topic *seen = topic_for(session, topic_name(topic), RIGHT_READ | RIGHT_WRITE, &(Error){0});
        if (seen) return seen;
    }
    return NULL;
}

Topic *topic_numbered(const Session *session, uint64_t number) {
    const Topic *topic = log_topic_numbered(session->database->hub.log, number);
    return topic ? topic_for(session, topic_name(topic), RIGHT_READ | RIGHT_WRITE, &(Error){0}) : NULL;
}

TopicSettings topic_settings_of(const Session *session, const Topic *topic, Arena *arena) {
    const Database *database = session->database;
    return topic_settings_load(arena, database->hub.log, topic, object_over(database, topic_name(topic)));
}

bool topics_may_change(Session *session, Waiter *waiter) {
    Database *database = session->database;
    pointers_remove(&database->observers, waiter);
    if (database->switching) BUF_PUSH(&database->observers, Waiter *, waiter);
    return !database->switching;
}

void topics_stop_waiting(Session *session, Waiter *waiter) { pointers_remove(&session->database->observers, waiter); }

/* It lets go of the lock meanwhile, and frees the amendment. */
static bool amend(Amendment *amendment, const Session *session, const char *action, Str name, Str details, Error *err) {
    Database *database = session->database;
    assert(!database->switching);
    hub_unlock(&database->hub);
    amendment_audit(amendment, &session->who, action, name, details);
    bool ok = amendment_store(amendment, err);
    if (ok) amendment_apply(amendment);
    amendment_free(amendment);
    hub_lock(&database->hub);
    return ok;
}

static bool store_topic(Session *session, const char *action, Str name, uint32_t partitions,
                        const TopicSettings *settings, Error *err) {
    Amendment amendment = {session->database};
    Arena *arena = &amendment.arena;
    const Object *table = object_over(session->database, name);
    TopicConfig config = topic_settings_config(settings, partitions);
    amendment_set_topic(&amendment, name, &config);
    amendment_set(&amendment, topic_settings_name(arena, name), topic_settings_encode(arena, settings));
    if (table) table_follow_topic(&amendment, table, &config, session->who.user);
    Buf details = {.arena = arena};
    buf_printf(&details, "partitions=%u", partitions);
    for (const Setting *each = settings->given.items; each && each < settings->given.items + settings->given.count;
         each++)
        buf_printf(&details, " %.*s=%.*s", STR_ARG(each->key), STR_ARG(each->value));
    return amend(&amendment, session, action, name, buf_str(&details), err);
}

static bool has_room_for(const Log *log, uint32_t had, int64_t partitions, Error *err) {
    if (partitions < 1 || partitions > MOST_PARTITIONS)
        return error_set(err, ERR_RANGE, "a topic has from 1 to %d partitions", MOST_PARTITIONS);
    if (!had && log_topic_count(log) >= MOST_TOPICS)
        return error_set(err, ERR_NOT_NOW, "the server has %d topics, which is the limit", MOST_TOPICS);
    const Topic *queues = log_topic(log, SHELVES_TOPIC);
    size_t count = log_partition_count(log) - (queues ? topic_config(queues)->partitions : 0);
    return count + (size_t)partitions - had <= MOST_PARTITIONS_IN_ALL ||
           error_set(err, ERR_NOT_NOW, "the server would have more than %d partitions, which is the limit",
                     MOST_PARTITIONS_IN_ALL);
}

/* Records sent to a near namesake of a table would never reach that. */
static bool is_free(const Session *session, Str name, Error *err) {
    const Database *database = session->database;
    if (!check_name(name, err)) return false;
    if (log_topic(database->hub.log, name) && topic_for(session, name, RIGHT_READ | RIGHT_WRITE, err))
        return error_set(err, ERR_EXISTS, "the topic \"%s\" exists already", excerpt(name).text);
    if (!require_right(database, &session->who, RIGHT_WRITE, name, (Str){0}, (Span){0}, err)) return false;
    if (str_matches_nocase(STR("weir.*"), name))
        return error_set(err, ERR_NAME, "names that begin with \"weir.\" are the server's own");
    const Object *near = directory_find(&database->directory, NAMES_OF_RELATIONS, name);
    return !near || !near->feed ||
           error_set(err, ERR_NAME, "\"%s\" differs only in letter case from the topic of the %s \"%s\"",
                     excerpt(name).text, object_kind_name(near->definition.kind), excerpt(near->definition.name).text);
}

bool topic_create(Session *session, Str name, int64_t partitions, const TopicSettings *settings, bool only_checks,
                  Error *err) {
    return is_free(session, name, err) && has_room_for(session->database->hub.log, 0, partitions, err) &&
           (only_checks || store_topic(session, "CREATE TOPIC", name, (uint32_t)partitions, settings, err));
}

Topic *topic_create_usual(Session *session, Str name, Error *err) {
    return topic_create(session, name, USUAL_PARTITIONS, &(TopicSettings){0}, false, err)
               ? log_topic(session->database->hub.log, name)
               : NULL;
}

static bool is_not_a_view(const Object *object, Error *err) {
    return !object || !feed_is_view(object->feed) ||
           error_set(
               err, ERR_NOT_NOW,
               "the topic \"%s\" is a materialized view's, and changes only by CREATE OR REPLACE MATERIALIZED VIEW",
               excerpt(object->definition.name).text);
}

bool topic_configure(Session *session, Topic *topic, const TopicSettings *settings, bool only_checks, Error *err) {
    return is_not_a_view(object_over(session->database, topic_name(topic)), err) &&
           (only_checks ||
            store_topic(session, "ALTER TOPIC", topic_name(topic), topic_config(topic)->partitions, settings, err));
}

bool topic_grow(Session *session, Topic *topic, int64_t partitions, bool only_checks, Error *err) {
    const Object *object = object_over(session->database, topic_name(topic));
    uint32_t had = topic_config(topic)->partitions;
    if (partitions <= had) return error_set(err, ERR_RANGE, "the topic has %u partitions, and can only gain more", had);
    if (!has_room_for(session->database->hub.log, had, partitions, err) || !is_not_a_view(object, err)) return false;
    Arena arena = {0};
    TopicSettings settings = topic_settings_of(session, topic, &arena);
    bool ok =
        only_checks || store_topic(session, "ALTER TOPIC", topic_name(topic), (uint32_t)partitions, &settings, err);
    arena_free(&arena);
    return ok;
}

bool topic_delete(Session *session, Topic *topic, Error *err) {
    const Object *object = object_over(session->database, topic_name(topic));
    if (object)
        return error_set(err, ERR_NOT_NOW, "the topic \"%s\" has a %s, so use DROP %s", excerpt(topic_name(topic)).text,
                         object_kind_name(object->definition.kind),
                         feed_is_view(object->feed) ? "MATERIALIZED VIEW" : "TABLE");
    Amendment amendment = {session->database};
    amendment_drop_topic(&amendment, topic_name(topic));
    return amend(&amendment, session, "DROP TOPIC", topic_name(topic), STR(""), err);
}
