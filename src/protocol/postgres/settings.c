/* settings.c: the values of a connection's settings. As in PostgreSQL, a rollback takes back a SET. */
#include "protocol/postgres/settings.h"

#include "base/list.h"
#include "protocol/postgres/setting_table.h"
#include "protocol/postgres/wire.h"

enum { MOST_VALUE_BYTES = 1024 };

/* A setting has a value at each of these, on the heap. NULL stands for the one before, or the type's fallback. */
enum { AT_STARTUP, AT_COMMIT, AT_SET, AT_SET_LOCAL, LAYER_COUNT };

typedef struct {
    char *name, *value;
} Pair;

struct PgSettings {
    Session *session;
    PgBehaviour behaviour;
    char *database;
    char *values[PG_SETTING_COUNT][LAYER_COUNT];
    char *told[PG_SETTING_COUNT]; /* what the client has heard */
    uint64_t changed, unreported; /* a bit for each setting: in this transaction, and since the last report */
    Buf engine_defaults;          /* Pair */
};

static char *copy_of(Str text) {
    char *copy = mem_zalloc(text.len + 1);
    return text.len ? memcpy(copy, text.data, text.len) : copy;
}

static int index_of(Str name) {
    for (int i = 0; i < PG_SETTING_COUNT; i++)
        if (str_equal_nocase(name, str_of(pg_setting_types[i].name))) return i;
    return -1;
}

static Str value_up_to(const PgSettings *settings, int index, int layer) {
    for (; layer >= AT_STARTUP; layer--)
        if (settings->values[index][layer]) return str_of(settings->values[index][layer]);
    return str_of(pg_setting_types[index].fallback);
}

static Str value_of(const PgSettings *settings, int index) { return value_up_to(settings, index, AT_SET_LOCAL); }

static void store(PgSettings *settings, int index, int layer, Str value) {
    if (!str_equal(value, value_of(settings, index))) settings->unreported |= UINT64_C(1) << index;
    if (layer >= AT_SET) settings->changed |= UINT64_C(1) << index;
    char *copy = copy_of(value);
    for (int later = layer; later < LAYER_COUNT; later++) {
        free(settings->values[index][later]);
        settings->values[index][later] = later == layer ? copy : NULL;
    }
}

static bool take(PgSettings *settings, int index, Str value, Buf *shown, PgFailure *failure) {
    const PgSettingType *type = &pg_setting_types[index];
    return type->take(&(PgChange){type, settings->session, &settings->behaviour, value, shown, failure});
}

static bool change(PgSettings *settings, int index, int layer, Str value, PgFailure *failure) {
    Buf shown = {0};
    bool taken = take(settings, index, value, &shown, failure);
    if (taken) store(settings, index, layer, buf_str(&shown));
    buf_free(&shown);
    return taken;
}

/* Takes up the settings that are also the engine's. */
static void follow_session(PgSettings *settings, int layer) {
    PgBehaviour *behaviour = &settings->behaviour;
    Buf shown = {0};
    if (behaviour->style.zone != session_zone(settings->session)) {
        behaviour->style.zone = session_zone(settings->session);
        pg_write_zone(behaviour->style.zone, &shown);
        store(settings, index_of(STR("TimeZone")), layer, buf_str(&shown));
    }
    if (behaviour->timeout != session_timeout(settings->session)) {
        behaviour->timeout = session_timeout(settings->session);
        shown.len = 0;
        pg_write_millis(MIN(behaviour->timeout / MICROS_PER_MILLI, INT32_MAX), &shown);
        store(settings, index_of(STR("statement_timeout")), layer, buf_str(&shown));
    }
    buf_free(&shown);
}

/* To a value that it has had. Should the engine refuse it, at its limit of settings, the present one stays. */
static void change_back(PgSettings *settings, int index, int layer, Str value) {
    if (!change(settings, index, layer, value, &(PgFailure){0}))
        store(settings, index, layer, value_of(settings, index));
}

/* A transaction's own settings start from the session's. */
static void prepare_transaction(PgSettings *settings) {
    change_back(settings, index_of(STR("transaction_read_only")), AT_STARTUP,
                value_of(settings, index_of(STR("default_transaction_read_only"))));
    change_back(settings, index_of(STR("transaction_isolation")), AT_STARTUP,
                value_of(settings, index_of(STR("default_transaction_isolation"))));
}

PgSettings *pg_settings_new(Session *session, Str user, Str database) {
    PgSettings *settings = mem_zalloc(sizeof *settings);
    settings->session = session;
    settings->behaviour = (PgBehaviour){{zone_utc(), 1, DATE_ORDER_UNKNOWN}, false, true, true};
    settings->database = copy_of(database);
    store(settings, index_of(STR("session_authorization")), AT_STARTUP, user);
    follow_session(settings, AT_STARTUP);
    settings->unreported = UINT64_MAX;
    return settings;
}

void pg_settings_free(PgSettings *settings) {
    if (!settings) return;
    for (int i = 0; i < PG_SETTING_COUNT; i++) {
        for (int layer = 0; layer < LAYER_COUNT; layer++) free(settings->values[i][layer]);
        free(settings->told[i]);
    }
    BUF_EACH(Pair, pair, &settings->engine_defaults) {
        free(pair->name);
        free(pair->value);
    }
    buf_free(&settings->engine_defaults);
    free(settings->database);
    free(settings);
}

bool pg_settings_at(const PgSettings *settings, size_t index, PgSetting *out) {
    if (index >= PG_SETTING_COUNT) return false;
    *out = (PgSetting){pg_setting_types[index].name, value_of(settings, (int)index), pg_setting_types[index].help};
    return true;
}

bool pg_settings_find(const PgSettings *settings, Str name, PgSetting *out) {
    return pg_settings_at(settings, (size_t)index_of(name), out);
}

bool pg_is_setting(Str name) { return index_of(name) >= 0; }
Str pg_settings_user(const PgSettings *settings) { return value_of(settings, index_of(STR("session_authorization"))); }
Str pg_settings_database(const PgSettings *settings) { return str_of(settings->database); }
const PgBehaviour *pg_settings_behaviour(const PgSettings *settings) { return &settings->behaviour; }

static bool set_engine_default(PgSettings *settings, Str name, Str value, PgFailure *failure) {
    if (!memchr(name.data, '.', name.len))
        return pg_fail(failure, "42704", "unrecognized configuration parameter \"%s\"", excerpt(name).text);
    if (!session_set(settings->session, name, value, &failure->error)) return false;
    BUF_PUSH(&settings->engine_defaults, Pair, {copy_of(name), copy_of(value)});
    follow_session(settings, AT_STARTUP);
    return true;
}

bool pg_settings_set(PgSettings *settings, Str name, const Str *value, PgScope scope, PgFailure *failure) {
    int index = index_of(name);
    if (index < 0) return set_engine_default(settings, name, *value, failure);
    const PgSettingType *type = &pg_setting_types[index];
    if (!type->take) return pg_fail(failure, "55P02", "parameter \"%s\" cannot be changed", type->name);
    if (value && value->len > MOST_VALUE_BYTES)
        return pg_fail(failure, "54000", "a value of \"%s\" is limited to %d bytes", type->name, MOST_VALUE_BYTES);
    if (value && !pg_check_text(*value, failure)) return false;
    int layer = scope == PG_SET_DEFAULT ? AT_STARTUP : scope == PG_SET_SESSION ? AT_SET : AT_SET_LOCAL;
    if (!change(settings, index, layer, value ? *value : value_up_to(settings, index, AT_STARTUP), failure))
        return false;
    if (scope == PG_SET_DEFAULT) prepare_transaction(settings);
    return true;
}

void pg_settings_reset(PgSettings *settings) {
    session_reset(settings->session);
    BUF_EACH(Pair, pair, &settings->engine_defaults)
        session_set(settings->session, str_of(pair->name), str_of(pair->value), &(Error){0});
    for (int i = 0; i < PG_SETTING_COUNT; i++) {
        const PgSettingType *type = &pg_setting_types[i];
        char *const *values = settings->values[i];
        bool was_set = values[AT_STARTUP] || values[AT_COMMIT] || values[AT_SET] || values[AT_SET_LOCAL];
        if (was_set && type->take && !str_starts_with(str_of(type->name), STR("transaction_")))
            change_back(settings, i, AT_SET, value_up_to(settings, i, AT_STARTUP));
    }
}

void pg_settings_follow_session(PgSettings *settings) { follow_session(settings, AT_COMMIT); }

void pg_settings_end_transaction(PgSettings *settings, bool committed) {
    if (LIKELY(!settings->changed)) return;
    for (; settings->changed; settings->changed &= settings->changed - 1) {
        int index = __builtin_ctzll(settings->changed);
        Str value = value_up_to(settings, index, committed ? AT_SET : AT_COMMIT);
        if (str_equal(value, value_of(settings, index)))
            store(settings, index, AT_COMMIT, value);
        else
            change_back(settings, index, AT_COMMIT, value);
    }
    prepare_transaction(settings);
}

void pg_settings_report(PgSettings *settings, Buf *out) {
    for (int i = 0; UNLIKELY(settings->unreported) && i < PG_SETTING_COUNT; i++) {
        if (!(settings->unreported >> i & 1) || !pg_setting_types[i].reported) continue;
        if (settings->told[i] && str_equal(str_of(settings->told[i]), value_of(settings, i))) continue;
        free(settings->told[i]);
        settings->told[i] = copy_of(value_of(settings, i));
        size_t at = pg_begin(out, 'S');
        pg_put_string(out, str_of(pg_setting_types[i].name));
        pg_put_string(out, value_of(settings, i));
        pg_end(out, at);
    }
    settings->unreported = 0;
}
