/* option.c: reading settings through option tables. */
#include "base/option.h"

#include "base/suggest.h"

bool option_is_named(Str name, Str key) {
    return str_equal_nocase(str_ends_with(name, STR(".")) ? str_slice(key, 0, MIN(key.len, name.len)) : key, name);
}

const Setting *settings_find(const Settings *settings, const char *key) {
    for (size_t i = settings->count; i-- > 0;) /* the last one counts */
        if (str_equal_nocase(settings->items[i].key, str_of(key))) return &settings->items[i];
    return NULL;
}

static bool read_choice(const char *choices, const Setting *setting, int *out, Error *err) {
    *out = choices_find(choices, str_trim(setting->value));
    if (*out >= 0) return true;
    error_at(err, ERR_USAGE, setting->value_position, "option '%.*s' cannot be '%s'", STR_ARG(setting->key),
             excerpt(setting->value).text);
    error_hint(err, "It takes");
    Str rest = str_of(choices), choice;
    for (bool first = true; str_next_part(&rest, '|', &choice); first = false)
        error_hint(err, "%s%s '%.*s'", err->hint, first ? "" : rest.len ? "," : " or", STR_ARG(choice));
    return error_hint(err, "%s.", err->hint);
}

/* Takes the digits off the front of `text`. */
static bool take_count(Str *text, int64_t *out) {
    size_t len = 0;
    for (*out = 0; len < text->len && is_digit(text->data[len]); len++)
        if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, text->data[len] - '0', out))
            return false;
    *text = str_from(*text, len);
    return len > 0;
}

typedef struct {
    const char *names;
    int64_t worth;
} Unit;

static bool parse_amount(Str text, const Unit *units, int64_t *out) {
    text = str_trim(text);
    if (!take_count(&text, out)) return false;
    if (!text.len) return !__builtin_mul_overflow(*out, units[0].worth, out);
    for (const Unit *unit = units; unit->names; unit++)
        if (choices_find(unit->names, str_trim(text)) >= 0) return !__builtin_mul_overflow(*out, unit->worth, out);
    return false;
}

bool parse_duration(Str text, int64_t *micros) {
    static const Unit units[] = {{"ms|milli|millis|millisecond|milliseconds", MICROS_PER_MILLI},
                                 {"s|sec|secs|second|seconds", MICROS_PER_SECOND},
                                 {"min|m|mins|minute|minutes", MICROS_PER_MINUTE},
                                 {"h|hour|hours", MICROS_PER_HOUR},
                                 {"d|day|days", MICROS_PER_DAY},
                                 {0}};
    return parse_amount(text, units, micros) && *micros <= TIMESTAMP_MAX;
}

bool parse_size(Str text, int64_t *bytes) {
    static const Unit units[] = {{"b|bytes", 1},        {"k|kb|kib", 1 << 10},          {"m|mb|mib", 1 << 20},
                                 {"g|gb|gib", 1 << 30}, {"t|tb|tib", INT64_C(1) << 40}, {0}};
    return parse_amount(text, units, bytes);
}

static bool refuse_value(const Setting *setting, const char *wanted, Error *err) {
    return error_at(err, ERR_USAGE, setting->value_position, "option '%.*s' takes %s, not '%s'", STR_ARG(setting->key),
                    wanted, excerpt(setting->value).text);
}

static bool read_option(const Option *option, const Setting *setting, void *member, Error *err) {
    switch (option->type) {
    case OPTION_TEXT: *(Str *)member = setting->value.data ? setting->value : STR(""); return true;
    case OPTION_ENUM: return read_choice(option->choices, setting, member, err);
    case OPTION_BOOL: {
        int choice;
        if (!read_choice("true|false", setting, &choice, err)) return false;
        *(bool *)member = choice == 0;
        return true;
    }
    case OPTION_INTEGER: {
        Str text = str_trim(setting->value);
        return (take_count(&text, member) && !text.len) || refuse_value(setting, "a whole number", err);
    }
    case OPTION_DURATION:
        return parse_duration(setting->value, member) ||
               refuse_value(setting, "a duration such as '5 s' or '2 h'", err);
    case OPTION_SIZE:
        return parse_size(setting->value, member) || refuse_value(setting, "a size such as '64 kb' or '128MB'", err);
    }
    abort();
}

static void mark_absent(const Option *option, void *member) {
    switch (option->type) {
    case OPTION_TEXT: *(Str *)member = (Str){0}; break;
    case OPTION_ENUM: *(int *)member = -1; break;
    case OPTION_BOOL: *(bool *)member = false; break;
    case OPTION_INTEGER: *(int64_t *)member = 0; break;
    case OPTION_DURATION:
    case OPTION_SIZE: *(int64_t *)member = -1; break;
    }
}

bool options_read(const Option *table, const Settings *settings, void *config, Error *err) {
    for (const Option *option = table; option->name; option++) {
        if (str_ends_with(str_of(option->name), STR("."))) continue; /* its owner reads those */
        void *member = (char *)config + option->offset;
        const Setting *setting = settings_find(settings, option->name);
        if (setting) {
            if (!read_option(option, setting, member, err)) return false;
        } else if (option->required) {
            error_at(err, ERR_USAGE, settings->position, "option '%s' is missing", option->name);
            return option->help ? error_hint(err, "%s", option->help) : false;
        } else if (option->fallback) {
            if (!read_option(option, &(Setting){str_of(option->name), str_of(option->fallback)}, member, err))
                return false;
        } else {
            mark_absent(option, member);
        }
    }
    return true;
}

static bool is_declared(const Option *const tables[], Str key) {
    for (; *tables; tables++)
        for (const Option *option = *tables; option->name; option++)
            if (option_is_named(str_of(option->name), key)) return true;
    return false;
}

static Suggestion near_miss(const Option *const tables[], Str key) {
    Suggestion suggestion = {.wanted = key};
    for (; *tables; tables++) {
        for (const Option *option = *tables; option->name; option++) {
            const char *dot = strchr(option->name, '.');
            if (dot && str_equal_nocase(str_of(dot + 1), key)) /* 'header' for 'csv.header' */
                suggestion = (Suggestion){.wanted = key, .best = str_of(option->name)};
            suggest_offer(&suggestion, str_of(option->name));
        }
    }
    return suggestion;
}

bool options_check(const Option *const tables[], const Settings *settings, const char *owner, Error *err) {
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = &settings->items[i];
        if (is_declared(tables, setting->key)) continue;
        Suggestion suggestion = near_miss(tables, setting->key);
        error_at(err, ERR_USAGE, setting->key_position, "%s has no option '%s'", owner, excerpt(setting->key).text);
        return suggest_hint(&suggestion, err);
    }
    return true;
}
