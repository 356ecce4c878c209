/* option.h: the 'key' = 'value' pairs of a WITH clause, read through tables that declare each option once.
 * Validation, defaults, spelling hints and the reference page all walk those tables. */
#pragma once

#include "base/calendar.h"
#include "base/error.h"

typedef struct {
    Str key, value;
    Span key_position, value_position;
} Setting;

typedef struct {
    Setting *items;
    size_t count;
    Span position; /* what to point at when a required option is missing */
} Settings;

typedef enum {
    OPTION_TEXT,     /* Str; .data is NULL when it is absent and has no fallback */
    OPTION_BOOL,     /* bool */
    OPTION_INTEGER,  /* int64_t, not negative */
    OPTION_ENUM,     /* int: the position in `choices`, or -1 when absent without a fallback */
    OPTION_DURATION, /* int64_t microseconds, or -1 when absent without a fallback */
    OPTION_SIZE,     /* int64_t bytes, likewise */
} OptionType;

/* A table of these ends with a zeroed entry. */
typedef struct {
    const char *name;
    OptionType type;
    size_t offset;       /* of the member that it fills */
    const char *choices; /* "fail|divert"; matched in any letter case */
    const char *fallback;
    bool required;
    const char *help;
} Option;

bool option_is_named(Str name, Str key); /* a name that ends in '.' stands for every key that begins so */
const Setting *settings_find(const Settings *settings, const char *key);
/* Fills `config` from the settings that `table` names, and leaves the others alone. */
bool options_read(const Option *table, const Settings *settings, void *config, Error *err);
/* Refuses a setting that none of `tables` (NULL-terminated) names. `owner` is, say, `table "orders"`. */
bool options_check(const Option *const tables[], const Settings *settings, const char *owner, Error *err);

bool parse_duration(Str text, int64_t *micros); /* as Flink writes them: 500 ms, 5s, 2 min; a bare number is ms */
bool parse_size(Str text, int64_t *bytes);      /* 64 kb, 512M, 2GiB, all in powers of 1024 */
