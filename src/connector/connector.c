/* connector.c: the one table of connectors, and the checks that they all share. */
#include "connector/connector_type.h"

#include "base/suggest.h"
#include "connector/formats.h"
#include "connector/topic.h"
#include "format/change.h"
#include "plan/trigger_interval.h"

#include <stdio.h>

static const ConnectorType *const connectors[] = {
    &connector_filesystem, &connector_print, &connector_blackhole, &connector_topic,        &connector_http,
    &connector_postgres,   &connector_jdbc,  &connector_kafka,     &connector_upsert_kafka,
};

static const char flink_connectors[] = "datagen|dynamodb|elasticsearch-6|elasticsearch-7|faker|firehose|hbase-2.2|hive|"
                                       "hudi|iceberg|kinesis|mongodb|mysql-cdc|opensearch|paimon|"
                                       "postgres-cdc|pulsar";

static const Option connector_option[] = {{.name = "connector", .help = "What the table reads or writes."}, {0}};
static const Option changelog_option[] = {
    {"changelog", OPTION_ENUM, 0, "append|upsert|versions|delta|retract",
     .help = "How the table holds a result that updates its rows."},
    {0},
};
static const Option delivery_option[] = {
    {"delivery", OPTION_ENUM, 0, "exactly-once|at-least-once|at-most-once",
     .help =
         "Whether a crash may repeat or lose rows that are written to the table; by default the most that it allows."},
    {0},
};
/* Flink's options that tune how it runs, and change no row. */
static const Option tuning_options[] = {
    {.name = "scan.watermark.alignment.group"},
    {.name = "scan.watermark.alignment.max-drift"},
    {.name = "scan.watermark.alignment.update-interval"},
    {.name = "scan.watermark.emit.strategy"},
    {.name = "sink.parallelism"},
    {.name = "source.report-statistics"},
    {0},
};
static const Option format_option[] = {{.name = "format", .help = "How rows are laid out as bytes."}, {0}};

static bool listed(const char *list, Str name) {
    Str rest = str_of(list), entry;
    while (str_next_part(&rest, '|', &entry))
        if (option_is_named(entry, name)) return true;
    return false;
}

static const ConnectorType *connector_of(const Settings *settings) {
    const Setting *setting = settings_find(settings, "connector");
    for (size_t i = 0; setting && i < COUNT_OF(connectors); i++)
        if (str_equal_nocase(setting->value, str_of(connectors[i]->name))) return connectors[i];
    return NULL;
}

static bool refuse_missing(const TableSpec *table, const char *key, const char *example, Error *err) {
    const Settings *settings = table->settings;
    error_at(err, ERR_USAGE, settings->position, "table \"%.*s\" needs the option '%s'", STR_ARG(table->name), key);
    error_hint(err, "For example: %s.", example);
    for (size_t i = 0; i < settings->count; i++) {
        Suggestion near = {.wanted = settings->items[i].key};
        suggest_offer(&near, str_of(key));
        if (!near.best.len) continue;
        err->position = settings->items[i].key_position;
        return suggest_hint(&near, err);
    }
    return false;
}

static bool refuse_connector(const TableSpec *table, Error *err) {
    const Setting *setting = settings_find(table->settings, "connector");
    if (!setting)
        return refuse_missing(table, "connector",
                              "WITH ('connector' = 'filesystem', 'path' = 'events.jsonl', 'format' = 'json')", err);
    bool in_flink = listed(flink_connectors, setting->value);
    error_at(err, in_flink ? ERR_UNSUPPORTED : ERR_USAGE, setting->value_position,
             in_flink ? "the connector '%s' is not supported" : "unknown connector '%s'", excerpt(setting->value).text);
    Suggestion near = {.wanted = setting->value};
    Buf names = {0};
    for (size_t i = 0; i < COUNT_OF(connectors); i++) {
        suggest_offer(&near, str_of(connectors[i]->name));
        buf_printf(&names, "%s'%s'", i ? ", " : "", connectors[i]->name);
    }
    error_hint(err, "The connectors are %s.", buf_cstr(&names));
    buf_free(&names);
    return near.best.len && !in_flink && suggest_hint(&near, err);
}

typedef struct {
    const ConnectorType *connector;
    const FormatType *format;
} Choice;

static bool choose(const TableSpec *table, Choice *out, Error *err) {
    *out = (Choice){.connector = connector_of(table->settings)};
    if (!out->connector) {
        refuse_connector(table, err);
        return false;
    }
    if (!out->connector->has_format) return true;
    const Setting *setting = settings_find(table->settings, "format");
    if (!setting && (out->format = out->connector->usual_format)) return true;
    if (!setting) return refuse_missing(table, "format", "'format' = 'json' or 'format' = 'csv'", err);
    const FormatType *own = out->connector->own_format;
    out->format = own && str_equal_nocase(setting->value, str_of(own->name)) ? own : format_named(setting, err);
    return out->format != NULL;
}

static bool refuse_lacking(const ConnectorType *connector, const Settings *settings, Error *err) {
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = &settings->items[i];
        if (!connector->lacking || !listed(connector->lacking, setting->key)) continue;
        error_at(err, ERR_UNSUPPORTED, setting->key_position, "the %s option '%s' is not supported", connector->name,
                 excerpt(setting->key).text);
        return error_hint(err, "Remove it; docs/connectors.md says what weir does in its place.");
    }
    return true;
}

static bool refuse_crossing(const TableSpec *table, Error *err) {
    if (table->stand_ins && connector_of(table->settings) == &connector_topic) return true;
    for (const Option *option = crossing_options; option->name; option++) {
        const Setting *setting = settings_find(table->settings, option->name);
        if (!setting) continue;
        error_at(err, ERR_UNSUPPORTED, setting->key_position,
                 "the option '%s' is not supported outside a server's topic", option->name);
        return error_hint(err, "Give it to a table without a 'connector', under `weir serve`.");
    }
    return true;
}

bool connector_check(const TableSpec *table, const Option *also, Error *err) {
    Choice choice;
    if (!refuse_crossing(table, err) || !choose(table, &choice, err) ||
        !refuse_lacking(choice.connector, table->settings, err))
        return false;
    const Option *known[12] = {connector_option, changelog_option, delivery_option, trigger_interval_options,
                               tuning_options};
    size_t count = 5;
    for (size_t i = 0; i < COUNT_OF(choice.connector->options) && choice.connector->options[i]; i++)
        known[count++] = choice.connector->options[i];
    if (choice.format) known[count++] = format_option;
    if (choice.format) known[count++] = choice.format->options;
    known[count] = also;

    char owner[128];
    (void)snprintf(owner, sizeof owner, "table \"%s\"", excerpt(table->name).text);
    if (!options_check(known, table->settings, owner, err)) return false;
    if (!options_read(trigger_interval_options, table->settings, &(int64_t){0}, err)) return false;
    return !choice.connector->check || choice.connector->check(table, err);
}

bool connector_is_bounded(const Settings *settings) {
    const ConnectorType *connector = connector_of(settings);
    return !connector || !connector->is_bounded || connector->is_bounded(settings);
}

bool connector_reaches_out(const Settings *settings) {
    const ConnectorType *connector = connector_of(settings);
    return connector && connector->reaches_out;
}

const Setting *connector_file_setting(const Settings *settings) {
    const ConnectorType *connector = connector_of(settings);
    return connector && connector->file_option ? settings_find(settings, connector->file_option) : NULL;
}

/* Whether its records are read with an `_op`. Under a key, a column of that name is the user's own. */
static bool reads_ops(const PlanTable *table) {
    if (table->changelog == CHANGELOG_RETRACT) return true;
    if (table->changelog == CHANGELOG_APPEND || table->changelog == CHANGELOG_DELTA) return false;
    return table->key_count && type_find_field(table->stored, change_op_column) < 0;
}

/* The table comes with the strongest that its connector can give. */
static bool choose_delivery(PlanTable *table, Error *err) {
    int asked;
    if (!options_read(delivery_option, &table->settings, &asked, err)) return false;
    if (asked == AT_MOST_ONCE && connector_reaches_out(&table->settings)) {
        error_at(err, ERR_UNSUPPORTED, settings_find(&table->settings, "delivery")->value_position,
                 "'delivery' = 'at-most-once' is not supported for a table in another system");
        return error_hint(err, "Remove the option: each row is tried until it is delivered or diverted.");
    }
    if (asked >= (int)table->delivery) table->delivery = (Guarantee)asked;
    if (asked < 0 || asked == (int)table->delivery) return true;
    error_at(err, ERR_USAGE, settings_find(&table->settings, "delivery")->value_position,
             "table \"%s\" cannot be written exactly once: its rows show as they are written, so a crash may repeat "
             "the last of them",
             excerpt(table->name).text);
    return error_hint(err, "Write to a folder or a file, or ask for 'at-least-once' or 'at-most-once'.");
}

bool connector_describe(PlanTable *table, Error *err) {
    Choice choice;
    int mode;
    if (!choose(&(TableSpec){table->name, .settings = &table->settings}, &choice, err) ||
        !options_read(changelog_option, &table->settings, &mode, err))
        return false;
    table->changelog = (ChangelogMode)mode;
    table->bounded = connector_is_bounded(&table->settings);
    table->holds_changes = choice.format && choice.format->holds_changes;
    table->shows_changes = choice.connector->shows_changes;
    table->discards = choice.connector->discards;
    table->updates = table->holds_changes || reads_ops(table);
    table->kept = !table->bounded;
    table->delivery = choice.connector->delivery;
    if ((choice.connector->describe && !choice.connector->describe(table, err)) || !choose_delivery(table, err))
        return false;

    const Setting *option = settings_find(&table->settings, "changelog");
    if (table->holds_changes && option && mode != CHANGELOG_APPEND && mode != CHANGELOG_RETRACT) {
        error_at(err, ERR_USAGE, option->value_position, "the format '%s' cannot hold 'changelog' = '%s'",
                 choice.format->name, excerpt(option->value).text);
        return error_hint(err, "Remove the option: this format has its own way to change a row.");
    }
    if (mode != CHANGELOG_RETRACT || table->holds_changes || type_find_field(table->stored, change_op_column) < 0)
        return true;
    error_at(err, ERR_NAME, option->value_position, "'changelog' = 'retract' adds the column \"_op\" itself");
    return error_hint(err, "Declare the table without it; or, to read \"_op\" as text, without this option.");
}

const Decoder *table_decoder_new(Arena *arena, const TableSpec *table, const FormatType *format, Error *err) {
    FormatSpec spec = table_format_spec(table);
    if (format->holds_changes || !table->declared || !table->declared->updates)
        return format->decoder_new(arena, &spec, err);
    return change_decoder_new(arena, format, &spec, table->declared->changelog == CHANGELOG_RETRACT, err);
}

/* Such as a server's view. */
static bool has_no_connector(const TableSpec *table) {
    return table->declared && table->declared->home && !connector_of(table->settings);
}

Source *source_open(Arena *arena, StandardInput *input, const TableSpec *table, Error *err) {
    Choice choice = {0};
    if (!has_no_connector(table) && !choose(table, &choice, err)) return NULL;
    StandIns *stand_ins = table->stand_ins;
    if (stand_ins && stand_ins->covers(stand_ins, table))
        return stand_ins->source_open(stand_ins, arena, table, choice.format, err);
    if (choice.connector->source_open) return choice.connector->source_open(arena, input, table, choice.format, err);
    error_set(err, ERR_USAGE, "table \"%.*s\" cannot be read: the %s connector only writes", STR_ARG(table->name),
              choice.connector->name);
    return NULL;
}

Sink *sink_open(Arena *arena, const TableSpec *table, bool overwrite, Error *err) {
    StandIns *stand_ins = table->stand_ins;
    if (stand_ins && stand_ins->covers(stand_ins, table)) return stand_ins->sink_open(stand_ins, arena, table, err);
    Choice choice;
    if (!choose(table, &choice, err)) return NULL;
    const ConnectorType *connector = choice.connector;
    if (!connector->sink_open) {
        error_set(err, ERR_USAGE, "table \"%.*s\" cannot be written: the %s connector only reads", STR_ARG(table->name),
                  connector->name);
        return NULL;
    }
    if (overwrite && !connector->can_overwrite) {
        error_set(err, ERR_UNSUPPORTED, "the %s connector does not support INSERT OVERWRITE", connector->name);
        error_hint(err, "Use INSERT INTO.");
        return NULL;
    }
    return connector->sink_open(arena, table, choice.format, overwrite, err);
}
