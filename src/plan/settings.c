/* settings.c: the names that SET takes. A Flink job may tune its runtime freely, since that changes no result. */
#include "plan/settings.h"

#include "base/suggest.h"
#include "plan/name_index.h"

typedef enum {
    SETTING_ZONE,
    SETTING_TTL,
    SETTING_IDLE_TIMEOUT,
    SETTING_TRIGGER_INTERVAL,
    SETTING_MODE,
    SETTING_OPERATIONAL, /* takes any value, and has no effect */
    SETTING_FIXED,       /* would change results, so it takes only the value that describes weir */
} SettingKind;

typedef struct {
    const char *name; /* one that ends in a dot stands for all that begin so */
    SettingKind kind;
    const char *values; /* FIXED: spellings of that value, between "|" */
} KnownSetting;

static const KnownSetting known_settings[] = {
    {"table.local-time-zone", SETTING_ZONE},
    {"table.exec.state.ttl", SETTING_TTL},
    {"table.exec.source.idle-timeout", SETTING_IDLE_TIMEOUT},
    {"execution.runtime-mode", SETTING_MODE},
    {"trigger-interval", SETTING_TRIGGER_INTERVAL},

    {"execution.savepoint.path", SETTING_FIXED, ""},
    {"execution.state-recovery.path", SETTING_FIXED, ""},
    {"pipeline.time-characteristic", SETTING_FIXED, "EventTime"},
    {"table.exec.emit.", SETTING_FIXED, "false"},
    {"table.exec.legacy-cast-behaviour", SETTING_FIXED, "disabled"},
    {"table.exec.sink.not-null-enforcer", SETTING_FIXED, "error"},
    {"table.exec.sink.type-length-enforcer", SETTING_FIXED, "ignore"},
    {"table.sql-dialect", SETTING_FIXED, "default"},

    {"execution.attached", SETTING_OPERATIONAL},
    {"execution.batch-shuffle-mode", SETTING_OPERATIONAL},
    {"execution.batch.", SETTING_OPERATIONAL},
    {"execution.buffer-timeout", SETTING_OPERATIONAL},
    {"execution.buffer-timeout.", SETTING_OPERATIONAL},
    {"execution.checkpointing.", SETTING_OPERATIONAL},
    {"execution.target", SETTING_OPERATIONAL},
    {"jobmanager.", SETTING_OPERATIONAL},
    {"metrics.", SETTING_OPERATIONAL},
    {"parallelism.default", SETTING_OPERATIONAL},
    {"pipeline.auto-watermark-interval", SETTING_OPERATIONAL},
    {"pipeline.max-parallelism", SETTING_OPERATIONAL},
    {"pipeline.name", SETTING_OPERATIONAL},
    {"pipeline.object-reuse", SETTING_OPERATIONAL},
    {"pipeline.operator-chaining", SETTING_OPERATIONAL},
    {"pipeline.operator-chaining.", SETTING_OPERATIONAL},
    {"rest.", SETTING_OPERATIONAL},
    {"restart-strategy", SETTING_OPERATIONAL},
    {"restart-strategy.", SETTING_OPERATIONAL},
    {"sql-client.", SETTING_OPERATIONAL},
    {"state.backend", SETTING_OPERATIONAL},
    {"state.backend.", SETTING_OPERATIONAL},
    {"state.checkpoint-storage", SETTING_OPERATIONAL},
    {"state.checkpoints.", SETTING_OPERATIONAL},
    {"state.savepoints.dir", SETTING_OPERATIONAL},
    {"table.display.max-column-width", SETTING_OPERATIONAL},
    {"table.dml-sync", SETTING_OPERATIONAL},
    {"table.dynamic-table-options.enabled", SETTING_OPERATIONAL},
    {"table.exec.mini-batch.", SETTING_OPERATIONAL},
    {"table.exec.resource.default-parallelism", SETTING_OPERATIONAL},
    {"table.exec.sink.keyed-shuffle", SETTING_OPERATIONAL},
    {"table.exec.sink.upsert-materialize", SETTING_OPERATIONAL},
    {"table.exec.spill-compression.", SETTING_OPERATIONAL},
    {"table.exec.uid.", SETTING_OPERATIONAL},
    {"table.generated-code.", SETTING_OPERATIONAL},
    {"table.optimizer.", SETTING_OPERATIONAL},
    {"taskmanager.", SETTING_OPERATIONAL},
};

static const KnownSetting *find_setting(const Setting *setting, Error *err) {
    Suggestion suggestion = {.wanted = setting->key};
    for (size_t i = 0; i < COUNT_OF(known_settings); i++) {
        Str name = str_of(known_settings[i].name);
        bool family = str_ends_with(name, STR("."));
        Str start = family ? str_slice(setting->key, 0, MIN(name.len, setting->key.len)) : setting->key;
        if (str_equal_nocase(start, name)) return &known_settings[i];
        if (!family) suggest_offer(&suggestion, name);
    }
    error_at(err, ERR_NAME, setting->key_position, "there is no setting \"%s\"", excerpt(setting->key).text);
    suggest_hint(&suggestion, err);
    return NULL;
}

JobSettings job_settings_default(void) { return (JobSettings){.zone = zone_utc(), .idle_timeout = -1}; }

static bool set_zone(JobSettings *settings, const Setting *setting, Error *err) {
    const Zone *zone = str_equal(setting->value, STR("default")) ? zone_utc() : zone_find(setting->value, err);
    if (!zone) {
        err->code = ERR_NAME;
        err->position = setting->value_position;
        return false;
    }
    settings->zone = zone;
    return true;
}

/* Reads one setting as an option of the given type. */
static bool read_as(Option option, const KnownSetting *known, const Setting *setting, void *out, Error *err) {
    option.name = known->name;
    return options_read((Option[]){option, {0}}, &(Settings){&(Setting[]){*setting}[0], 1}, out, err);
}

static bool set_mode(JobSettings *settings, const KnownSetting *known, const Setting *setting, Error *err) {
    int mode;
    if (!read_as((Option){.type = OPTION_ENUM, .choices = "batch|streaming|automatic"}, known, setting, &mode, err))
        return false;
    settings->batch = mode != 1;
    return true;
}

bool job_settings_set(JobSettings *settings, const Setting *setting, Error *err) {
    const KnownSetting *known = find_setting(setting, err);
    if (!known) return false;
    if (known->kind == SETTING_ZONE) return set_zone(settings, setting, err);
    if (known->kind == SETTING_TTL)
        return read_as((Option){.type = OPTION_DURATION}, known, setting, &settings->ttl, err);
    if (known->kind == SETTING_IDLE_TIMEOUT)
        return read_as((Option){.type = OPTION_DURATION}, known, setting, &settings->idle_timeout, err);
    if (known->kind == SETTING_TRIGGER_INTERVAL)
        return read_as((Option){.type = OPTION_DURATION}, known, setting, &settings->trigger_interval, err);
    if (known->kind == SETTING_MODE) return set_mode(settings, known, setting, err);
    if (known->kind == SETTING_OPERATIONAL || choices_include(known->values, setting->value)) return true;
    error_at(err, ERR_UNSUPPORTED, setting->key_position, "setting \"%s\" to '%s' is not supported",
             excerpt(setting->key).text, excerpt(setting->value).text);
    return error_hint(err, "It would change the results, so it cannot be ignored.");
}

bool job_settings_reset(JobSettings *settings, const Settings *keys, Error *err) {
    const KnownSetting *known = keys->count ? find_setting(&keys->items[0], err) : NULL;
    if (keys->count && !known) return false;
    if (!known || known->kind == SETTING_ZONE) settings->zone = job_settings_default().zone;
    if (!known || known->kind == SETTING_TTL) settings->ttl = 0;
    if (!known || known->kind == SETTING_IDLE_TIMEOUT) settings->idle_timeout = -1;
    if (!known || known->kind == SETTING_TRIGGER_INTERVAL) settings->trigger_interval = 0;
    if (!known || known->kind == SETTING_MODE) settings->batch = false;
    return true;
}

Settings settings_merge(Arena *arena, const Settings *base, const Settings *over) {
    Settings merged = {.position = over->position.len ? over->position : base->position};
    NameIndex named = {.arena = arena};
    for (size_t i = 0; i < over->count; i++) name_index_add(&named, over->items[i].key);
    for (size_t i = 0; i < base->count; i++)
        if (name_index_find(&named, base->items[i].key).fit == NAME_ABSENT)
            ARENA_PUSH(arena, merged.items, merged.count, base->items[i]);
    for (size_t i = 0; i < over->count; i++) ARENA_PUSH(arena, merged.items, merged.count, over->items[i]);
    return merged;
}

bool settings_equal(const Settings *a, const Settings *b) {
    if (a->count != b->count) return false;
    for (size_t i = 0; i < a->count; i++)
        if (!str_equal(a->items[i].key, b->items[i].key) || !str_equal(a->items[i].value, b->items[i].value))
            return false;
    return true;
}
