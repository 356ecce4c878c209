/* session_settings.c: each change makes the list anew, so that a long session does not grow. */
#include "engine/statements/session_settings.h"

#include "plan/settings.h"

const Option limit_options[] = {
    {"query.timeout", OPTION_DURATION, offsetof(Limits, query_timeout), .fallback = "5 min",
     .help = "How long a query may keep its client waiting; 0 for ever."},
    {"query.catch-up", OPTION_DURATION, offsetof(Limits, catch_up), .fallback = "1 s",
     .help = "How long a query of one view waits for it to reflect other connections' commits."},
    {"query.memory", OPTION_SIZE, offsetof(Limits, query_memory), .fallback = "1 GB",
     .help = "The most state that a query may hold; 0 for any. Only an administrator may raise it."},
    {"job.memory", OPTION_SIZE, offsetof(Limits, job_memory), .fallback = "0",
     .help = "The most state that a new view or job may hold before it fails; 0 for any."},
    {"query.keep-late-rows", OPTION_BOOL, offsetof(Limits, keeps_late_rows), .fallback = "false",
     .help = "Whether a query takes in the rows that a view would find late."},
    {"query.count-reads", OPTION_BOOL, offsetof(Limits, counts_reads), .fallback = "false",
     .help = "Whether a query ends with a notice of how many rows it read."},
    {0},
};

Limits limits_of(const Settings *settings) {
    Limits limits = {0};
    options_read(limit_options, settings, &limits, &(Error){0});
    return limits;
}

static bool is_limit(Str key) {
    for (const Option *option = limit_options; option->name; option++)
        if (str_equal_nocase(key, str_of(option->name))) return true;
    return false;
}

static void adopt(SessionSettings *settings, Arena arena, Settings given) {
    JobSettings job = job_settings_default();
    for (size_t i = 0; i < given.count; i++)
        if (!is_limit(given.items[i].key)) job_settings_set(&job, &given.items[i], &(Error){0});
    arena_free(&settings->arena);
    *settings = (SessionSettings){arena, given, limits_of(&given), job.zone, job.batch};
}

void session_settings_reset(SessionSettings *settings) { adopt(settings, (Arena){0}, (Settings){0}); }

static bool check_setting(const Setting *setting, bool may_raise_limits, Error *err) {
    Setting copy = *setting;
    Settings one = {&copy, 1};
    JobSettings job = job_settings_default();
    if (!is_limit(setting->key))
        return setting->value.data ? job_settings_set(&job, setting, err) : job_settings_reset(&job, &one, err);
    Limits limits = {0}, usual = limits_of(&(Settings){0});
    if (!setting->value.data) return true;
    if (!options_read(limit_options, &one, &limits, err)) return false;
    return may_raise_limits || (limits.query_memory && limits.query_memory <= usual.query_memory) ||
           error_at(err, ERR_DENIED, setting->value_position,
                    "permission denied: only an administrator may raise 'query.memory'");
}

bool session_settings_set(SessionSettings *settings, const Setting *setting, bool may_raise_limits, Error *err) {
    enum { MOST_SETTINGS = 1000, MOST_BYTES = 10000 };
    if (!check_setting(setting, may_raise_limits, err)) return false;
    if (setting->value.data &&
        (settings->given.count >= MOST_SETTINGS || setting->key.len + setting->value.len > MOST_BYTES))
        return error_set(err, ERR_LIMIT, "a session has at most %d settings, of %d bytes each", MOST_SETTINGS,
                         MOST_BYTES);
    Arena arena = {0};
    Settings given = {0};
    for (size_t i = 0; i <= settings->given.count; i++) {
        const Setting *each = i < settings->given.count ? &settings->given.items[i] : setting;
        if (each == setting ? each->value.data != NULL : !str_equal_nocase(each->key, setting->key))
            ARENA_PUSH(&arena, given.items, given.count,
                       (Setting){arena_str(&arena, each->key), arena_str(&arena, each->value)});
    }
    adopt(settings, arena, given);
    return true;
}
