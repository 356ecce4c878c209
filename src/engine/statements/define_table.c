/* define_table.c: CREATE TABLE and ALTER TABLE. A table is stored as the SQL that would make it as it now is.
 * Its topic's records are never rewritten, so each version must be able to read those of all before it. */
#include "engine/statements/define_table.h"

#include <inttypes.h>

#include "connector/topic.h"
#include "engine/catalog/stored_table.h"
#include "engine/catalog/table_check.h"
#include "engine/catalog/topic_settings.h"
#include "engine/jobs/runner.h"
#include "engine/messaging/circles.h"
#include "engine/messaging/crossing_check.h"
#include "engine/messaging/publisher.h"
#include "engine/statements/command.h"
#include "plan/alter_table.h"
#include "plan/bind.h"
#include "plan/settings.h"

static const AstColumn *find_stored_column(const AstTableDefinition *table, Str name) {
    for (const AstColumn *column = table->columns; column < table->columns + table->column_count; column++)
        if (column->kind == AST_COLUMN_PHYSICAL && str_equal_nocase(column->name.text, name)) return column;
    return NULL;
}

static bool has_same_key(const AstTableDefinition *a, const AstTableDefinition *b) {
    for (size_t i = 0; i < a->primary_key.count && a->primary_key.count == b->primary_key.count; i++)
        if (!str_equal_nocase(a->primary_key.items[i].text, b->primary_key.items[i].text)) return false;
    return a->primary_key.count == b->primary_key.count;
}

static bool reads_records_of(const AstTableDefinition *table, const AstTableDefinition *earlier, Error *err) {
    for (const AstColumn *column = table->columns; column < table->columns + table->column_count; column++) {
        const AstColumn *was = find_stored_column(earlier, column->name.text);
        if (column->kind != AST_COLUMN_PHYSICAL) continue;
        if (was && !type_widens(was->type, column->type))
            error_set(err, ERR_TYPE, "column \"%s\" cannot be %s, since stored rows may have it as %s",
                      excerpt(column->name.text).text, type_name(column->type).text, type_name(was->type).text);
        else if (column->not_null && (!was || !was->not_null))
            error_set(err, ERR_TYPE, "column \"%s\" cannot be NOT NULL, since stored rows may lack it",
                      excerpt(column->name.text).text);
        else
            continue;
        return error_hint(err, "Add a column of another name, or drop the table and its rows.");
    }
    return has_same_key(table, earlier) || error_set(err, ERR_TYPE, "a table's PRIMARY KEY cannot be changed");
}

/* A job goes on with the columns that it was made with, so it must not lose one that it reads. */
static bool spares_jobs(const Command *command, const Object *table, const AstTableDefinition *columns, Error *err) {
    EACH_OBJECT(object, &command->database->directory) {
        if (!object->runner) continue;
        EACH_TAP(tap, &object->runner->host.taps) {
            const Type *read = tap->plan->read;
            for (size_t i = 0; tap->feed == table->feed && i < tap->plan->table->stored->field_count; i++) {
                if (read->fields[i].type->kind == TYPE_UNUSED || find_stored_column(columns, read->fields[i].name))
                    continue;
                error_set(err, ERR_NOT_NOW, "column \"%s\" cannot be dropped, since %s \"%s\" reads it",
                          excerpt(read->fields[i].name).text, object_kind_name(object->definition.kind),
                          excerpt(object->definition.name).text);
                return error_hint(err, "Replace or drop that first.");
            }
        }
    }
    return true;
}

static bool keeps_its_kind(const Object *old, const PlanTable *table, Error *err) {
    if (old->definition.has_topic != is_over_topic(&table->settings))
        return error_set(err, ERR_UNSUPPORTED, "changing a table between a topic and a connector is not supported");
    return true;
}

static bool may_follow(const Command *command, const Object *old, const CatalogEntry *entry, Error *err) {
    const Definition *was = &old->definition;
    if (!keeps_its_kind(old, entry->table, err)) return false;
    for (size_t i = 0; was->has_topic && i < was->revision_count; i++) {
        const Statement *earlier = table_parse_stored(&command->binding->arena, was->revisions[i].sql);
        if (!reads_records_of(&entry->definition, &earlier->table, err)) return false;
        for (const char *const *key = (const char *const[]){"format", "changelog", NULL}; *key; key++) {
            const Setting *before = settings_find(&earlier->settings, *key),
                          *now = settings_find(&entry->table->settings, *key);
            Str usual = strcmp(*key, "format") == 0 ? STR("json") : STR("");
            if (!str_equal_nocase(before ? before->value : usual, now ? now->value : usual))
                return error_set(err, ERR_UNSUPPORTED, "changing the '%s' of a topic's table is not supported", *key);
        }
    }
    return !was->has_topic || spares_jobs(command, old, &entry->definition, err);
}

static Str duration_text(Arena *arena, int64_t micros) {
    return micros % MICROS_PER_DAY ? arena_printf(arena, "%" PRId64 " ms", micros / MICROS_PER_MILLI)
                                   : arena_printf(arena, "%" PRId64 " d", micros / MICROS_PER_DAY);
}

/* Makes a table's options say what holds for its topic. Those that do so already keep their spelling. */
static void mirror_topic(Arena *arena, const TopicConfig *config, Settings *settings) {
    TopicOptions said;
    if (!options_read(topic_options, settings, &said, &(Error){0})) /* one names a secret, so could say anything */
        said = (TopicOptions){.retention = INT64_MAX, .retention_bytes = INT64_MAX};
    if (said.partitions != config->partitions)
        *settings = settings_with(arena, settings, STR("partitions"), arena_printf(arena, "%u", config->partitions));
    if (MAX(said.retention, 0) != config->retention_age)
        *settings = settings_with(arena, settings, STR("retention"),
                                  config->retention_age ? duration_text(arena, config->retention_age) : (Str){0});
    if ((uint64_t)MAX(said.retention_bytes, 0) != config->retention_bytes)
        *settings = settings_with(arena, settings, STR("retention-size"),
                                  config->retention_bytes ? arena_printf(arena, "%" PRIu64, config->retention_bytes)
                                                          : (Str){0});
}

void table_follow_topic(Amendment *amendment, const Object *table, const TopicConfig *config, Str user) {
    Arena *arena = &amendment->arena;
    Definition definition = table->definition;
    Statement *stored = table_parse_stored(arena, definition.sql);
    mirror_topic(arena, config, &stored->settings);
    Str sql = table_sql(arena, definition.name, &stored->table, &stored->settings);
    if (str_equal(sql, definition.sql)) return;
    definition_revise(arena, &definition, user, sql);
    amendment_put(amendment, &definition);
}

/* With the lock. The table would otherwise stay empty while producers fill that topic. */
static bool has_no_near_namesake(const Command *command, Str name, Error *err) {
    const Log *log = command->database->hub.log;
    for (const Topic *topic = log_topic_after(log, (Str){0}); topic; topic = log_topic_after(log, topic_name(topic))) {
        if (!str_equal_nocase(topic_name(topic), name)) continue;
        error_at(err, ERR_EXISTS, command->statement->name.position,
                 "the topic \"%s\" differs from \"%s\" only in letter case", excerpt(topic_name(topic)).text,
                 excerpt(name).text);
        return error_hint(err, "Spell the table's name as the topic's is, or choose another.");
    }
    return true;
}

/* A new table takes over from an existing topic what its own options do not say. */
static bool set_topic(Command *command, const PlanTable *table, Definition *definition, Settings *own, Error *err) {
    Hub *hub = &command->database->hub;
    TopicOptions options;
    if (!options_read(topic_options, &table->settings, &options, err)) return false;
    hub_lock(hub);
    const Topic *existing = log_topic(hub->log, definition->name);
    TopicConfig config = existing ? *topic_config(existing) : (TopicConfig){(uint32_t)options.partitions};
    bool is_clear = existing || has_no_near_namesake(command, definition->name, err);
    hub_unlock(hub);
    if (!is_clear) return false;
    const Setting *partitions = settings_find(&table->settings, "partitions");
    if (partitions && config.partitions != options.partitions)
        return error_set(err, ERR_UNSUPPORTED, "changing the partitions of a topic is not supported: \"%s\" has %u",
                         excerpt(definition->name).text, config.partitions);
    bool adopts = existing && !definition->has_topic;
    definition->has_topic = true;
    definition->owns_topic |= !existing;
    if (!adopts || options.retention > 0) config.retention_age = MAX(options.retention, 0);
    if (!adopts || options.retention_bytes > 0) config.retention_bytes = (uint64_t)MAX(options.retention_bytes, 0);
    if (adopts) mirror_topic(&command->binding->arena, &config, own);
    if (config.retention_age && options.retention < 0)
        session_notice(command->session, false, "The table has its topic's 'retention', of %s.",
                       duration_text(&command->binding->arena, config.retention_age).data);
    amendment_set_topic(&command->amendment, definition->name, &config);
    return true;
}

static void tell_jobs(Command *command, const Definition *table, const Statement *now) {
    Arena *arena = &command->binding->arena;
    Str columns = table_sql(arena, table->name, &now->table, &(Settings){0});
    EACH_OBJECT(object, &command->database->directory) {
        const ObjectUse *use = definition_use_of(&object->definition, table->id);
        if (!use || !kind_has_job(object->definition.kind)) continue;
        if (!str_equal(columns,
                       table_sql(arena, table->name, &table_parse_stored(arena, use->text)->table, &(Settings){0})))
            session_notice(command->session, false,
                           "The %s \"%s\" keeps the table's columns as they were when it was made.",
                           object_kind_name(object->definition.kind), excerpt(object->definition.name).text);
        Definition changed = object->definition;
        changed.uses = arena_copy(arena, changed.uses, changed.use_count * sizeof(ObjectUse));
        Str *text = &changed.uses[use - object->definition.uses].text;
        *text = table_with_free_options(arena, use->text, table->sql);
        if (!str_equal(*text, use->text)) amendment_put(&command->amendment, &changed);
    }
}

/* `table` is the CREATE TABLE with its own options, which `entry` has checked and added to. */
static bool store_table(Command *command, const Object *old, Definition *definition, const Statement *table,
                        const CatalogEntry *entry, Error *err) {
    Arena *arena = &command->binding->arena;
    if (old && !may_follow(command, old, entry, err)) return false;
    Settings settings = table->settings;
    if (!crossing_check_table(command->binding, &settings, entry, err)) return false;
    if (is_over_topic(&settings) && !set_topic(command, entry->table, definition, &settings, err)) return false;
    Str sql = table_sql(arena, definition->name, &entry->definition, &settings);
    if (old && str_equal(sql, old->definition.sql) && str_equal(definition->comment, old->definition.comment))
        return true;
    definition_revise(arena, definition, command->session->who.user, sql);
    binding_copy_uses(command->binding, definition);
    if (!circles_spare_definition(command->database, definition, NULL, err)) return false;
    publisher_note_start(&command->amendment, old, definition);
    command_put(command, definition);
    if (old) tell_jobs(command, definition, table);
    return true;
}

/* The operator's relative path must not come to mean another file when the server is started elsewhere. */
static void fix_path(const Command *command, Settings *settings, const PlanTable *checked) {
    Setting *path = (Setting *)settings_find(settings, "path");
    if (path && !command->database->files && !is_secret_reference(path->value))
        path->value = settings_find(&checked->settings, "path")->value;
}

/* LIKE is worked in from the other table's own SQL, so that none of its secrets is written out. */
static bool inherit_options(Command *command, Statement *table, Error *err) {
    Arena *arena = &command->binding->arena;
    const Reference *base = binding_refer(command->binding, &table->table.like, RIGHT_READ, err);
    if (!base) return false;
    if (base->use.kind != OBJECT_TABLE || base->use.id < FIRST_USER_ID)
        return error_at(err, ERR_TYPE, table->table.like.position,
                        "LIKE needs a table of your own, and \"%s\" is not one", excerpt(base->use.name).text);
    PlanTable *raw = arena_copy(arena, base->entry->table, sizeof *raw);
    raw->settings = table_parse_stored(arena, base->use.text)->settings;
    base->entry->table = raw;
    if (!planner_inherit(command->binding->planner, table, err)) return false;
    ((Reference *)base)->use.id = 0; /* the new table does not depend on it */
    return true;
}

bool create_table(Command *command, Error *err) {
    Statement table = *command->statement;
    AstName name;
    const Object *old;
    Definition definition;
    if (!command_new_name(command, &name, err) ||
        !command_begin_create(command, OBJECT_TABLE, name, &old, &definition, err))
        return false;
    if (!definition.name.len) return true;
    if (table.query) {
        error_unsupported(err, table.position, "CREATE TABLE … AS in a server");
        return error_hint(err, "Use CREATE MATERIALIZED VIEW, or CREATE TABLE and then INSERT INTO … SELECT.");
    }
    command->binding->live = true;
    if (table.table.like.count && !inherit_options(command, &table, err)) return false;
    const CatalogEntry *entry = planner_define_table(command->binding->planner, &table, err);
    if (!entry) return false;
    fix_path(command, &table.settings, entry->table);
    return store_table(command, old, &definition, &table, entry, err);
}

/* A table that reaches outside is checked as if its alterer had written all of it. */
bool alter_table(Command *command, Error *err) {
    Binding *binding = command->binding;
    Object *object;
    if (!command_find(command, AST_OBJECT_TABLE, &object, err)) return false;
    if (!object) return true;
    Definition definition = object->definition;
    Statement *table = table_parse_stored(&binding->arena, definition.sql);
    if (!table_alter(&binding->arena, command->statement, &table->table, &table->settings, err)) return false;
    Str altered = table_sql(&binding->arena, definition.name, &table->table, &table->settings);
    definition.trusted = command->session->who.login == LOGIN_OPERATOR;
    binding->live = true;
    const CatalogEntry *entry =
        binding_parse(binding, altered, err) ? planner_define_table(binding->planner, binding->statement, err) : NULL;
    err->position = (Span){0};
    return entry && store_table(command, object, &definition, binding->statement, entry, err);
}
