/* topics.c: weir's own topics have a slash in their names, which those of Kafka's clients cannot. */
#include "engine/topics.h"

#include <ctype.h>

#include "engine/catalog/amendment.h"
#include "engine/statements/session_parts.h"

enum { MOST_NAME_BYTES = 249 };
#define USUAL_RETENTION (7 * MICROS_PER_DAY)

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

bool topics_open(Database *database, Error *err) {
    database->broker = (Broker){&database->hub, database->identity, database, note_append};
    return broker_open(&database->broker, err);
}

static bool has_any_right(const Session *session, unsigned rights, Str name, Str owner) {
    for (unsigned right = RIGHT_READ; right <= RIGHT_ADMINISTER; right <<= 1)
        if (rights & right && principal_may(session->database, &session->who, (Right)right, name, owner)) return true;
    return false;
}

bool session_may(const Session *session, unsigned rights, Str name) {
    return has_any_right(session, rights, name, (Str){0});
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

Topic *topic_create_usual(Session *session, Str name, Error *err) {
    Database *database = session->database;
    if (!require_right(database, &session->who, RIGHT_WRITE, name, (Str){0}, (Span){0}, err)) return NULL;
    Amendment amendment = {database};
    hub_unlock(&database->hub);
    amendment_set_topic(&amendment, name, &(TopicConfig){1, USUAL_RETENTION});
    amendment_audit(&amendment, &session->who, "CREATE TOPIC", name, STR(""));
    bool ok = amendment_store(&amendment, err);
    if (ok) amendment_apply(&amendment);
    amendment_free(&amendment);
    hub_lock(&database->hub);
    return ok ? log_topic(database->hub.log, name) : NULL;
}
