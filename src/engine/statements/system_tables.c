/* system_tables.c: declares them all, and lists those that tell of the catalog and the users. */
#include "engine/statements/system_tables.h"

#include "engine/catalog/outside.h"
#include "engine/statements/relations.h"
#include "sql/write_table.h"

#define SET_ASIDE                                                                                                      \
    "noted_at TIMESTAMP_LTZ(3) METADATA FROM 'arrival', job STRING, source STRING, source_partition INT, "             \
    "source_offset BIGINT, file STRING, line BIGINT, "

static const struct {
    const char *name, *topic, *columns, *comment;
    TopicConfig config;
} own_lists[] = {
    [LIST_LATE] = {"weir.late_rows",
                   "weir/late_rows",
                   SET_ASIDE "missed_by_ms BIGINT, used BOOLEAN, record STRING, record_base64 STRING",
                   "Rows that came too late for a job",
                   {1, 30 * MICROS_PER_DAY, 10ULL << 30}},
    [LIST_REJECTED] = {"weir.rejected_rows",
                       "weir/rejected_rows",
                       SET_ASIDE "error STRING, record STRING, record_base64 STRING",
                       "Rows that a job could not read or compute",
                       {1, 30 * MICROS_PER_DAY, 10ULL << 30}},
    [LIST_AUDIT] =
        {"weir.audit",
         "weir/audit",
         "changed_at TIMESTAMP_LTZ(3) METADATA FROM 'arrival', user_name STRING, address STRING, action STRING, "
         "object STRING, statement STRING",
         "Who changed the catalog, the jobs or the users, and how",
         {1}},
};

bool own_lists_open(Database *database, Error *err) {
    Log *log = database->hub.log;
    Arena *arena = &database->arena;
    for (size_t i = 0; i < LIST_COUNT; i++) {
        Topic *topic = log_topic(log, str_of(own_lists[i].topic));
        if (!topic && !(topic = log_create_topic(log, str_of(own_lists[i].topic), &own_lists[i].config, err)))
            return false;
        Definition definition = {OBJECT_TABLE, i + 1, str_of(own_lists[i].name),
                                 .comment = str_of(own_lists[i].comment)};
        definition_revise(arena, &definition, (Str){0},
                          arena_printf(arena, "CREATE TABLE t (%s)", own_lists[i].columns));
        Object *object = directory_put(&database->own, definition_encode(arena, &definition), err);
        database->lists[i] = object->feed = feed_new(&database->hub, definition.name, topic, NULL);
    }
    return true;
}

static void list_objects(Viewer viewer, Lister *out) {
    EACH_OBJECT(object, &viewer.database->directory) {
        const Definition *definition = &object->definition;
        if (kind_is_named_in(definition->kind, NAMES_OF_ROUTINES) ||
            principal_sees(viewer.database, viewer.who, definition)) {
            list_text(out, definition->name);
            list_text(out, str_of(object_kind_name(definition->kind)));
            list_text_or_null(out, definition->owner);
            list_text_or_null(out, definition->comment);
            list_number(out, (int64_t)definition->revision_count);
            list_time(out, definition->revisions[0].time);
            list_text(out, sql_without_secrets(out->arena, definition->sql));
        }
    }
}

static void list_columns_of(const RelationInfo *relation, Lister *out) {
    for (size_t i = 0; i < relation->column_count; i++) {
        const ColumnInfo *column = &relation->columns[i];
        Buf type = {.arena = out->arena};
        sql_write_type(column->type, &type);
        bool is_key = false;
        for (size_t k = 0; k < relation->key_count; k++) is_key |= relation->key[k] == i;
        list_text(out,
                  relation->system ? arena_printf(out->arena, "weir.%.*s", STR_ARG(relation->name)) : relation->name);
        list_number(out, (int64_t)i + 1);
        list_text(out, column->name);
        list_text(out, buf_str(&type));
        list_flag(out, !column->not_null);
        list_flag(out, is_key);
        list_text_or_null(out, column->computed);
        list_text_or_null(out, column->comment);
    }
}

static void list_columns(Viewer viewer, Lister *out) {
    RelationInfos relations = relations_list(viewer.database, viewer.who, out->arena, true);
    for (size_t i = 0; i < relations.count; i++) list_columns_of(&relations.items[i], out);
}

static void list_versions(Viewer viewer, Lister *out) {
    EACH_OBJECT(object, &viewer.database->directory) {
        const Definition *definition = &object->definition;
        for (size_t i = 0; i < definition->revision_count && principal_sees(viewer.database, viewer.who, definition);
             i++) {
            list_text(out, definition->name);
            list_text(out, str_of(object_kind_name(definition->kind)));
            list_number(out, (int64_t)i + 1);
            list_time(out, definition->revisions[i].time);
            list_text_or_null(out, definition->revisions[i].user);
            list_text(out, sql_without_secrets(out->arena, definition->revisions[i].sql));
        }
    }
}

static bool sees_user(Viewer viewer, const User *user) {
    return principal_is_administrator(viewer.database, viewer.who) ||
           principal_user(viewer.database, viewer.who) == user;
}

static void list_users(Viewer viewer, Lister *out) {
    const Users *users = &viewer.database->users;
    for (size_t i = 0; i < users->count; i++) {
        if (!sees_user(viewer, &users->items[i])) continue;
        list_text(out, users->items[i].name);
        list_flag(out, user_is_administrator(&users->items[i]));
    }
}

static void list_grants(Viewer viewer, Lister *out) {
    static const char *const names[] = {"READ", "WRITE", "ADMINISTER"};
    const Users *users = &viewer.database->users;
    for (size_t i = 0; i < users->count; i++) {
        const User *user = &users->items[i];
        for (size_t g = 0; g < user->grant_count && sees_user(viewer, user); g++) {
            for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
                if (!(user->grants[g].rights >> bit & 1)) continue;
                list_text(out, user->name);
                list_text(out, str_of(names[bit]));
                list_text(out, user->grants[g].pattern);
            }
        }
    }
}

/* A table's place is its id, so new ones go at the end. */
static const struct {
    const char *name, *columns, *comment;
    void (*list)(Viewer viewer, Lister *out);
    bool tells_of_jobs;
} tables[] = {
    {"weir.objects",
     "name STRING, kind STRING, owner STRING, comment STRING, version INT, created_at TIMESTAMP_LTZ(3), definition "
     "STRING",
     "Tables, views, jobs, functions and macros", list_objects},
    {"weir.columns",
     "relation STRING, position INT, name STRING, type STRING, nullable BOOLEAN, in_key BOOLEAN, computed STRING, "
     "comment STRING",
     "The columns of tables and views", list_columns},
    {"weir.schema_versions",
     "name STRING, kind STRING, version INT, changed_at TIMESTAMP_LTZ(3), changed_by STRING, definition STRING",
     "Each definition that an object has had", list_versions},
    {"weir.users", "name STRING, administrator BOOLEAN", "Who may log in", list_users},
    {"weir.grants", "user_name STRING, privilege STRING, pattern STRING", "What each user may do", list_grants},
    {"weir.topics",
     "name STRING, partition_number INT, start_offset BIGINT, end_offset BIGINT, bytes BIGINT, retention_ms BIGINT, "
     "retention_bytes BIGINT, compacted BOOLEAN",
     "Each partition of each topic", list_topics, true},
    {"weir.jobs",
     "name STRING, kind STRING, state STRING, error STRING, rows_read BIGINT, rows_late BIGINT, rows_rejected BIGINT, "
     "rows_written BIGINT, lag BIGINT, watermark TIMESTAMP(3), state_bytes BIGINT, view_rows BIGINT, view_bytes BIGINT",
     "Materialized views and INSERT jobs, and how they are doing", list_jobs, true},
    {"weir.operators",
     "job STRING, id INT, consumer INT, operator STRING, state_bytes BIGINT, watermark TIMESTAMP(3), "
     "next_window_closes TIMESTAMP(3)",
     "Each job's operators, and the state that they hold", list_operators, true},
    {"weir.watermarks",
     "job STRING, source STRING, source_partition INT, next_offset BIGINT, watermark TIMESTAMP(3), idle BOOLEAN, "
     "holds_back BOOLEAN, since TIMESTAMP_LTZ(3)",
     "Each partition's watermark, and which holds its job back", list_watermarks, true},
    {"weir.time_spans",
     "name STRING, partition_number INT, start_offset BIGINT, end_offset BIGINT, earliest TIMESTAMP(3), latest "
     "TIMESTAMP(3), always_read BOOLEAN",
     "Which event times lie where in each table's topic", list_time_spans, true},
    {"weir.consumer_groups",
     "name STRING, state STRING, topic STRING, partition_number INT, committed_offset BIGINT, end_offset BIGINT, "
     "lag BIGINT, committed_at TIMESTAMP_LTZ(3), member_id STRING, client_id STRING, host STRING",
     "How far each consumer group has read each partition, and which member holds it", list_consumer_groups, true},
    {"weir.queues",
     "name STRING, ready BIGINT, ready_bytes BIGINT, unacknowledged BIGINT, consumers INT, published BIGINT, "
     "delivered BIGINT, durable BOOLEAN, exclusive BOOLEAN, auto_delete BOOLEAN, damaged BOOLEAN, arguments STRING",
     "Named queues, and what waits in each", list_queues},
    {"weir.exchanges",
     "name STRING, type STRING, durable BOOLEAN, auto_delete BOOLEAN, internal BOOLEAN, arguments STRING",
     "Exchanges, which route messages", list_exchanges},
    {"weir.bindings",
     "source STRING, destination STRING, destination_kind STRING, routing_key STRING, subjects STRING, "
     "arguments STRING, durable BOOLEAN",
     "What leads from each exchange to queues, exchanges and tables", list_bindings},
    {"weir.subscriptions",
     "name STRING, exchange STRING, filter STRING, selector STRING, ready BIGINT, ready_bytes BIGINT, "
     "unacknowledged BIGINT, connected BOOLEAN, durable BOOLEAN",
     "Each filter of each MQTT or JMS subscriber, with that subscriber's backlog", list_subscriptions},
    {"weir.consumers",
     "source STRING, source_kind STRING, connection_id BIGINT, tag STRING, selector STRING, exclusive BOOLEAN, "
     "browses BOOLEAN",
     "Who takes messages from each queue and subscription", list_consumers},
    {"weir.clients",
     "connection_id BIGINT, protocol STRING, name STRING, user_name STRING, address STRING, "
     "connected_at TIMESTAMP_LTZ(3), published BIGINT, delivered BIGINT",
     "The MQTT, AMQP and JMS clients that are connected", list_clients},
    {"weir.connectors",
     "job STRING, name STRING, state STRING, error STRING, since TIMESTAMP_LTZ(3), backlog BIGINT, rows_diverted "
     "BIGINT",
     "The tables in other systems that jobs write, and how that is going", list_connectors, true},
};

Str system_table_name(size_t index) { return index < COUNT_OF(tables) ? str_of(tables[index].name) : (Str){0}; }
Str system_table_comment(size_t index) { return str_of(tables[index].comment); }
const Type *system_table_row(Arena *arena, size_t index) { return row_of_columns(arena, tables[index].columns); }

static size_t index_of(Str name) {
    size_t index = 0;
    while (index < COUNT_OF(tables) && !str_equal_nocase(name, str_of(tables[index].name))) index++;
    return index;
}

bool system_table_tells_of_jobs(Str name) {
    return index_of(name) < COUNT_OF(tables) ? tables[index_of(name)].tells_of_jobs
                                             : str_equal_nocase(name, str_of(own_lists[LIST_LATE].name)) ||
                                                   str_equal_nocase(name, str_of(own_lists[LIST_REJECTED].name));
}

bool system_table_list(Database *database, const Principal *who, Arena *arena, Str name, Listing *out) {
    size_t index = index_of(name);
    if (index == COUNT_OF(tables)) return false;
    Lister lister = lister_new(arena, system_table_row(arena, index));
    if (tables[index].tells_of_jobs) hub_lock(&database->hub);
    if (who) tables[index].list((Viewer){database, who}, &lister);
    if (tables[index].tells_of_jobs) hub_unlock(&database->hub);
    *out = lister.listing;
    return true;
}
