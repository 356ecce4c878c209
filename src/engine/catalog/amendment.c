/* amendment.c: the catalog among the log's values.
 *
 *     catalog      version = 1  identity:u64  secret[32]  next id
 *     object/ID    a definition
 *     topic/NAME   as topic_settings.c has them
 *     users        as users_save has them */
#include "engine/catalog/amendment.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/bytes.h"
#include "base/utf8.h"
#include "column/value_json.h"
#include "engine/catalog/outside.h"
#include "engine/catalog/topic_settings.h"
#include "engine/folder.h"
#include "engine/jobs/lag.h"
#include "engine/jobs/runner.h"
#include "engine/messaging/publisher.h"
#include "engine/times/indexer.h"
#include "engine/times/time_index.h"

enum { VERSION = 1 };

typedef struct {
    Str name, value;
} Value;

typedef struct {
    Str name;
    TopicConfig config;
    bool drops;
} TopicChange;

static Str object_value_name(Arena *arena, uint64_t id) { return arena_printf(arena, "object/%" PRIu64, id); }
Str changes_topic_name(Arena *arena, uint64_t view) { return arena_printf(arena, "view/%" PRIu64, view); }

uint64_t amendment_new_id(Amendment *amendment) { return amendment->database->next_id++; }

void amendment_set(Amendment *amendment, Str name, Str value) {
    Arena *arena = &amendment->arena;
    BUF_PUSH(&amendment->values, Value, {arena_str(arena, name), value.data ? arena_str(arena, value) : value});
}

static void set_header(Amendment *amendment) {
    Buf header = {.arena = &amendment->arena};
    put_varint(&header, VERSION);
    put_u64(&header, amendment->database->identity);
    buf_append(&header, amendment->database->secret, sizeof amendment->database->secret);
    put_varint(&header, amendment->database->next_id);
    amendment_set(amendment, STR("catalog"), buf_str(&header));
}

void amendment_put(Amendment *amendment, const Definition *definition) {
    Str stored = definition_encode(&amendment->arena, definition);
    BUF_PUSH(&amendment->values, Value, {object_value_name(&amendment->arena, definition->id), stored});
    BUF_PUSH(&amendment->puts, Str, stored);
    set_header(amendment);
}

void amendment_set_topic(Amendment *amendment, Str name, const TopicConfig *config) {
    BUF_PUSH(&amendment->topics, TopicChange, {arena_str(&amendment->arena, name), *config});
}

void amendment_drop_topic(Amendment *amendment, Str name) {
    BUF_PUSH(&amendment->topics, TopicChange, {arena_str(&amendment->arena, name), .drops = true});
    amendment_set(amendment, topic_settings_name(&amendment->arena, name), (Str){0});
}

void amendment_drop(Amendment *amendment, const Object *object) {
    Arena *arena = &amendment->arena;
    const Definition *definition = &object->definition;
    bool is_view = definition->kind == OBJECT_MATERIALIZED_VIEW;
    amendment_set(amendment, object_value_name(arena, definition->id), (Str){0});
    if (definition->owns_topic || is_view) amendment_drop_topic(amendment, definition->name);
    if (is_view) amendment_drop_topic(amendment, changes_topic_name(arena, definition->id));
    if (object->feed) publisher_erase(amendment, definition->id);
    BUF_PUSH(&amendment->drops, uint64_t, definition->id);
}

void amendment_audit(Amendment *amendment, const Principal *who, const char *action, Str object, Str sql) {
    Arena *arena = &amendment->arena;
    const char *names[] = {"user_name", "address", "action", "object", "statement"};
    Str values[] = {who->user, who->address, str_of(action), object, sql_without_secrets(arena, sql)};
    Buf line = {.arena = arena}, entry = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buf_printf(&line, "%c\"%s\":", i ? ',' : '{', names[i]);
        write_json_string(utf8_valid(values[i]) ? values[i] : arena_str(arena, str_of(excerpt(values[i]).text)), &line);
    }
    buf_putc(&line, '}');
    entry_put(&entry, TO_CHANGES, (Str){0}, buf_str(&line));
    staged_add(&amendment->staged, amendment->database->lists[LIST_AUDIT], buf_str(&entry), &(Error){0});
}

static bool changes_claimed_topic(const Amendment *amendment, const Log *log) {
    BUF_EACH(TopicChange, change, &amendment->topics)
        if (change->drops && topic_is_claimed(log_topic(log, change->name))) return true;
    return false;
}

static bool change_topics(const Amendment *amendment, const Log *log, LogWrite *write, Error *err) {
    BUF_EACH(TopicChange, change, &amendment->topics) {
        Topic *topic = log_topic(log, change->name);
        if (change->drops)
            log_drop_topic(write, topic);
        else if (topic)
            log_configure_topic(write, topic, &change->config);
        else if (!log_add_topic(write, change->name, &change->config, err))
            return false;
    }
    return true;
}

/* Feeds are marked under the same hold of the lock as their topics go, so that nothing is written to one after that. */
bool amendment_store(Amendment *amendment, Error *err) {
    Database *database = amendment->database;
    Hub *hub = &database->hub;
    hub_lock(hub);
    while (changes_claimed_topic(amendment, hub->log)) hub_await_change(hub);
    LogWrite *write = log_begin(hub->log);
    BUF_EACH(Value, value, &amendment->values) log_put(write, value->name, value->value);
    BUF_EACH(uint64_t, id, &amendment->drops) time_index_erase(hub->log, write, *id);
    if (change_topics(amendment, hub->log, write, err))
        amendment->commit = staged_commit(&amendment->staged, hub, write, err);
    else
        log_abort(write);
    hub_note_commit(hub, amendment->commit, true);
    BUF_EACH(uint64_t, id, &amendment->drops) {
        Feed *feed = directory_find_id(&database->directory, *id)->feed;
        if (feed && amendment->commit) feed_drop(feed);
    }
    BUF_EACH(TopicChange, change, &amendment->topics) {
        const Object *object = directory_find(&database->directory, NAMES_OF_RELATIONS, change->name);
        if (object && object->feed && !object->feed->dropped) feed_follow_topic(object->feed);
    }
    hub_unlock(hub);
    return amendment->commit != 0;
}

static bool attach_feed(Database *database, Object *object, Error *err) {
    const Definition *definition = &object->definition;
    bool is_view = definition->kind == OBJECT_MATERIALIZED_VIEW;
    if (object->feed || (!is_view && !definition->has_topic)) return true;
    Hub *hub = &database->hub;
    hub_lock(hub);
    Topic *named = log_topic(hub->log, definition->name);
    Topic *changes = is_view ? log_topic(hub->log, changes_topic_name(&object->arena, definition->id)) : named;
    if (named && changes) object->feed = feed_new(hub, definition->name, changes, is_view ? named : NULL);
    hub_unlock(hub);
    return object->feed ||
           error_set(err, ERR_DAMAGED, "the topic of \"%s\" is missing", excerpt(definition->name).text);
}

void amendment_apply(Amendment *amendment) {
    Database *database = amendment->database;
    database->last_amendment = MAX(database->last_amendment, amendment->commit);
    BUF_EACH(uint64_t, id, &amendment->drops) {
        Object *object = directory_find_id(&database->directory, *id);
        runner_discard(object->runner, amendment->commit);
        indexer_leave(object);
        crossing_leave(database, object, true);
        directory_remove(&database->directory, object);
    }
    BUF_EACH(Str, stored, &amendment->puts) {
        Error err;
        Object *object = directory_put(&database->directory, *stored, &err);
        bool whole = object && attach_feed(database, object, &err);
        assert(whole);
        runner_follow(database, object);
        indexer_follow(database, object);
        lag_follow(database, object);
        crossing_follow(database, object);
    }
}

void amendment_free(Amendment *amendment) {
    Buf *lists[] = {&amendment->values, &amendment->topics, &amendment->puts, &amendment->drops};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    staged_clear(&amendment->staged);
    arena_free(&amendment->arena);
}

static bool read_header(Database *database, Str stored, Error *err) {
    ByteReader in = {stored};
    if (read_varint(&in) > VERSION) {
        error_set(err, ERR_CHANGED, "%s was written by a later weir", database->config.folder);
        return error_hint(err, "Use the weir that wrote it, or a later one.");
    }
    database->identity = read_u64(&in);
    for (size_t i = 0; i < sizeof database->secret; i++) database->secret[i] = (char)read_u8(&in);
    database->next_id = read_varint(&in);
    return read_all(&in) || error_set(err, ERR_DAMAGED, "the catalog in %s makes no sense", database->config.folder);
}

static bool begin_catalog(Database *database, Error *err) {
    Amendment amendment = {database};
    database->next_id = FIRST_USER_ID;
    bool ok = folder_new_identity(clock_system(), &database->identity, err) &&
              (getentropy(database->secret, sizeof database->secret) == 0 || error_system(err, "cannot make a secret"));
    set_header(&amendment);
    ok = ok && amendment_store(&amendment, err);
    amendment_free(&amendment);
    return ok;
}

bool catalog_exists(const Log *log) { return log_get(log, STR("catalog")).data != NULL; }

bool catalog_load(Database *database, Error *err) {
    const Log *log = database->hub.log;
    Str header = log_get(log, STR("catalog")), users = log_get(log, STR("users"));
    if (!catalog_exists(log)) return begin_catalog(database, err);
    if (!read_header(database, header, err)) return false;
    if (users.data && !users_load(&database->users, users))
        return error_set(err, ERR_DAMAGED, "the users in %s make no sense", database->config.folder);
    Str name = STR("object/"), stored;
    while (log_value_after(log, name, &name, &stored) && str_starts_with(name, STR("object/"))) {
        Object *object = directory_put(&database->directory, stored, err);
        if (!object && err->code == ERR_DAMAGED) error_prefix(err, "%.*s: ", STR_ARG(name));
        if (!object || !attach_feed(database, object, err)) return false;
    }
    return true;
}
