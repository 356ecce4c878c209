/* table_check.c: a table comes here when it is declared, when a statement first names it, and again for each hint. */
#include "engine/catalog/table_check.h"

#include "connector/topic.h"
#include "job/job.h"
#include "plan/bind.h"
#include "plan/settings.h"

bool is_over_topic(const Settings *settings) {
    const Setting *connector = settings_find(settings, "connector");
    return !connector || str_equal_nocase(connector->value, STR("topic"));
}

static bool is_trusted(const Binding *binding) {
    if (binding->defining) return binding->defining->trusted;
    return binding->frozen ? binding->frozen->trusted : binding->who->login == LOGIN_OPERATOR;
}

/* What is stored was allowed when it was written. */
static bool is_stored(const Binding *binding) { return binding->defining || binding->frozen; }

static bool needs_administrator(const Binding *binding, const char *deed, Span position, Error *err) {
    return is_stored(binding) || require_administrator(binding->database, binding->who, deed, position, err);
}

/* The table that a hint was put on, or NULL. */
static const PlanTable *hinted_table(const Binding *binding, const PlanTable *table) {
    for (size_t i = 0; i < binding->reference_count; i++) {
        const CatalogEntry *entry = binding->references[i]->entry;
        if (entry && entry->table && entry->table->stored == table->stored) return entry->table;
    }
    return NULL;
}

static bool fill_secret(Binding *binding, Setting *setting, Error *err) {
    Secret secret = {setting->value};
    if (!needs_administrator(binding, "use the server's secrets", setting->value_position, err) ||
        !secret_resolve(binding->database, &binding->arena, secret.reference, is_trusted(binding),
                        setting->value_position, &secret.value, err))
        return false;
    setting->value = secret.value;
    ARENA_PUSH(&binding->arena, binding->secrets, binding->secret_count, secret);
    return true;
}

static bool is_unchanged(const PlanTable *base, const Setting *setting, const char *key) {
    const Setting *before = base ? settings_find(&base->settings, key) : NULL;
    return before && str_equal(before->value, setting->value);
}

/* `base` is the table under a hint. A query that names a file itself needs a grant that matches the path. */
static bool admit_settings(Binding *binding, PlanTable *table, const PlanTable *base, Error *err) {
    Settings *settings = &table->settings;
    settings->items = arena_copy(&binding->arena, settings->items, settings->count * sizeof(Setting));
    for (Setting *setting = settings->items; setting < settings->items + settings->count; setting++)
        if (is_secret_reference(setting->value) && !fill_secret(binding, setting, err)) return false;
    const Setting *connector = settings_find(settings, "connector");
    if (base && connector && !is_unchanged(base, connector, "connector"))
        return error_unsupported(err, connector->key_position, "a hint that changes the connector");
    for (const Option *option = crossing_options; base && option->name; option++) {
        const Setting *setting = settings_find(settings, option->name);
        if (setting && !is_unchanged(base, setting, option->name))
            return error_at(err, ERR_UNSUPPORTED, setting->key_position, "a hint that changes '%s' is not supported",
                            option->name);
    }
    if (connector && str_equal_nocase(connector->value, STR("print")) &&
        !needs_administrator(binding, "print on the server's output", connector->value_position, err))
        return false;
    if (connector_reaches_out(settings) &&
        !needs_administrator(binding, "reach other hosts", connector->value_position, err))
        return false;
    Setting *file = (Setting *)connector_file_setting(settings);
    if (file && !is_unchanged(base, file, arena_str(&binding->arena, file->key).data) &&
        !path_resolve(binding->database, &binding->arena, file->value, is_trusted(binding), file->value_position,
                      &file->value, err))
        return false;
    Setting *path = (Setting *)settings_find(settings, "path");
    if (!path || is_over_topic(settings) || is_unchanged(base, path, "path")) return true;
    return (!base || needs_administrator(binding, "give a table another path", path->key_position, err)) &&
           path_resolve(binding->database, &binding->arena, path->value, is_trusted(binding), path->value_position,
                        &path->value, err);
}

static void add_defaults(Arena *arena, Settings *settings) {
    Setting usual[] = {
        {STR("on-error"), STR("divert")}, {STR("connector"), STR("topic")}, {STR("format"), STR("json")}};
    *settings =
        settings_merge(arena, &(Settings){usual, is_over_topic(settings) ? 3 : 1, settings->position}, settings);
}

static bool describe(Binding *binding, PlanTable *table, Error *err) {
    TableSpec spec = {table->name, table->stored,   &table->settings,
                      zone_utc(),  table->inferred, .stand_ins = &(StandIns){0}};
    if (!connector_check(&spec, job_table_options, err) || !job_check_table_options(&table->settings, err) ||
        !connector_describe(table, err))
        return false;
    if (is_over_topic(&table->settings)) table->bounded = !binding->live;
    return true;
}

/* A query reads a followed file as it stands. */
static void stop_following(Arena *arena, Settings *settings) {
    Settings kept = {.position = settings->position};
    for (size_t i = 0; i < settings->count; i++)
        if (!str_equal_nocase(settings->items[i].key, STR("source.monitor-interval")) &&
            !str_equal_nocase(settings->items[i].key, STR("bounded")))
            ARENA_PUSH(arena, kept.items, kept.count, settings->items[i]);
    *settings = kept;
}

static bool check_table(void *context, PlanTable *table, Error *err) {
    Binding *binding = context;
    if (table->home && !settings_find(&table->settings, "format"))
        return error_unsupported(err, table->settings.position, "a hint on a view or a system table");
    if (!admit_settings(binding, table, hinted_table(binding, table), err)) return false;
    if (!binding->live) stop_following(&binding->arena, &table->settings);
    add_defaults(&binding->arena, &table->settings);
    return describe(binding, table, err);
}

static bool infer_table(void *context, Str path, PlanTable *table, Error *err) {
    Binding *binding = context;
    if (binding->lasting) {
        error_unsupported(err, table->position, "FROM 'file' in a materialized view or a job");
        return error_hint(err, "Declare the file's columns with CREATE TABLE.");
    }
    const Setting *own = settings_find(&table->settings, "path");
    if (own || (own = settings_find(&table->settings, "connector")) || has_secret_reference(&table->settings))
        return error_unsupported(err, own ? own->key_position : table->position, "this hint on FROM 'file'");
    Str resolved;
    stop_following(&binding->arena, &table->settings);
    if (!require_right(binding->database, binding->who, RIGHT_READ, path, (Str){0}, table->position, err) ||
        !path_resolve(binding->database, &binding->arena, path, is_trusted(binding), table->position, &resolved, err))
        return false;
    table->stored = connector_infer(&binding->arena, NULL, resolved, &table->settings, false, err);
    return table->stored && describe(binding, table, err);
}

TableService table_service_of(Binding *binding) { return (TableService){binding, check_table, infer_table}; }
