/* topic_settings.h: a topic's configs, under Kafka's names. The log's TopicConfig is what holds; these say it in a
 * client's own words, and keep what the log has no use for. */
#pragma once

#include "base/option.h"
#include "log/log.h"

typedef enum { VALUE_BOOLEAN, VALUE_WORD, VALUE_WORDS, VALUE_INT, VALUE_LONG, VALUE_RATIO } ValueKind;

typedef enum {
    KNOB_HONOURED,
    KNOB_ECHOED, /* any value is true of weir anyway, or would only tune Kafka */
    KNOB_FIXED,  /* any value but the fallback is refused */
} KnobEffect;

typedef struct {
    const char *name;
    KnobEffect effect;
    ValueKind kind;
    const char *fallback;
    int64_t least;
    const char *choices; /* "compact|delete" */
    const char *help;
    const char *node_name; /* under which a node tells the default, if it does */
} Knob;

extern const Knob topic_knobs[]; /* it ends with a zeroed one */

/* Zeros are those of a new topic. */
typedef struct {
    Settings given;
    bool keeps_for_ever; /* unless it is told otherwise, as a table's or a view's does */
} TopicSettings;

Str topic_setting(const TopicSettings *settings, const Knob *knob); /* as given, or else its default */
Str topic_setting_default(const TopicSettings *settings, const Knob *knob);

typedef enum { SETTING_SET, SETTING_RESET, SETTING_APPEND, SETTING_SUBTRACT } SettingEdit;

/* ERR_USAGE for a name or a value that is refused. It borrows the value. */
bool topic_settings_edit(TopicSettings *settings, Arena *arena, SettingEdit edit, Str name, Str value, Error *err);
TopicConfig topic_settings_config(const TopicSettings *settings, uint32_t partitions);

/* They are one of the log's values, which a topic without any lacks. */
Str topic_settings_name(Arena *arena, Str topic);
Str topic_settings_encode(Arena *arena, const TopicSettings *settings);
TopicSettings topic_settings_load(Arena *arena, const Log *log, const Topic *topic, bool keeps_for_ever);
bool topic_settings_check_stored(const Log *log, Error *err);

/* A copy with that value, or without the key if its data is NULL. */
Settings settings_with(Arena *arena, const Settings *settings, Str key, Str value);
