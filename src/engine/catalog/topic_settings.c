/* topic_settings.c: declares each config once. Those that were given are stored as
 *
 *     topic/NAME   version = 1  count  (name:sized  value:sized)... */
#include "engine/catalog/topic_settings.h"

#include <inttypes.h>

#include "column/number_text.h"
#include "engine/catalog/definition.h"

enum { VERSION = 1, MOST_VALUE_BYTES = 100 };
#define PREFIX "topic/"
#define NO_LIMIT "9223372036854775807"

enum { POLICY, RETENTION_MS, RETENTION_BYTES, SEGMENT_BYTES, SEGMENT_MS, BATCH_BYTES, COMPACTION_LAG, TOMBSTONE_MS };

#define SYNCED "Every record is synced before it is acknowledged."
#define TUNES "It only tunes Kafka."
#define UNTIERED "There is no remote storage."
#define ANY_TIME "A record may have any timestamp."

const Knob topic_knobs[] = {
    [POLICY] = {"cleanup.policy", KNOB_HONOURED, VALUE_WORDS, "delete", .choices = "compact|delete",
                .help = "Whether old records are deleted, compacted, or both.", .node_name = "log.cleanup.policy"},
    [RETENTION_MS] = {"retention.ms", KNOB_HONOURED, VALUE_LONG, "604800000", -1,
                      .help = "How long after its arrival a record is kept; -1 for ever.",
                      .node_name = "log.retention.ms"},
    [RETENTION_BYTES] = {"retention.bytes", KNOB_HONOURED, VALUE_LONG, "-1", -1,
                         .help = "How much of each partition is kept; -1 for all.", .node_name = "log.retention.bytes"},
    [SEGMENT_BYTES] = {"segment.bytes", KNOB_HONOURED, VALUE_INT, "67108864", 14,
                       .help = "The size at which a segment is full.", .node_name = "log.segment.bytes"},
    [SEGMENT_MS] = {"segment.ms", KNOB_HONOURED, VALUE_LONG, NO_LIMIT, 1,
                    .help = "The age at which a segment takes no more records."},
    [BATCH_BYTES] = {"max.message.bytes", KNOB_HONOURED, VALUE_INT, "1073741824",
                     .help = "The largest batch that a Kafka producer may send."},
    [COMPACTION_LAG] = {"min.compaction.lag.ms", KNOB_HONOURED, VALUE_LONG, "0",
                        .help = "How long after its arrival a record is safe from compaction."},
    [TOMBSTONE_MS] = {"delete.retention.ms", KNOB_HONOURED, VALUE_LONG, "86400000",
                      .help = "How long after its arrival compaction keeps a tombstone."},

    {"compression.type", KNOB_ECHOED, VALUE_WORD, "producer", .choices = "producer|gzip|snappy|lz4|zstd",
     .help = "A batch is kept as its producer sent it.", .node_name = "compression.type"},
    {"compression.gzip.level", KNOB_ECHOED, VALUE_INT, "-1", -1, .help = TUNES},
    {"compression.lz4.level", KNOB_ECHOED, VALUE_INT, "9", 1, .help = TUNES},
    {"compression.zstd.level", KNOB_ECHOED, VALUE_INT, "3", -131072, .help = TUNES},
    {"file.delete.delay.ms", KNOB_ECHOED, VALUE_LONG, "60000", .help = TUNES},
    {"flush.messages", KNOB_ECHOED, VALUE_LONG, "1", 1, .help = SYNCED},
    {"flush.ms", KNOB_ECHOED, VALUE_LONG, "0", .help = SYNCED},
    {"index.interval.bytes", KNOB_ECHOED, VALUE_INT, "4096", .help = TUNES},
    {"message.downconversion.enable", KNOB_ECHOED, VALUE_BOOLEAN, "true", .help = "No client that needs it is served."},
    {"min.cleanable.dirty.ratio", KNOB_ECHOED, VALUE_RATIO, "0.5", .help = TUNES},
    {"preallocate", KNOB_ECHOED, VALUE_BOOLEAN, "false", .help = TUNES},
    {"segment.index.bytes", KNOB_ECHOED, VALUE_INT, "10485760", 4, .help = TUNES},
    {"segment.jitter.ms", KNOB_ECHOED, VALUE_LONG, "0", .help = TUNES},
    {"unclean.leader.election.enable", KNOB_ECHOED, VALUE_BOOLEAN, "false", .help = "The one node always leads."},

    {"local.retention.bytes", KNOB_FIXED, VALUE_LONG, "-2", -2, .help = UNTIERED},
    {"local.retention.ms", KNOB_FIXED, VALUE_LONG, "-2", -2, .help = UNTIERED},
    {"max.compaction.lag.ms", KNOB_FIXED, VALUE_LONG, NO_LIMIT, 1, .help = "Compaction has no deadline."},
    {"message.timestamp.after.max.ms", KNOB_FIXED, VALUE_LONG, NO_LIMIT, .help = ANY_TIME},
    {"message.timestamp.before.max.ms", KNOB_FIXED, VALUE_LONG, NO_LIMIT, .help = ANY_TIME},
    {"message.timestamp.difference.max.ms", KNOB_FIXED, VALUE_LONG, NO_LIMIT, .help = ANY_TIME},
    {"message.timestamp.type", KNOB_FIXED, VALUE_WORD, "CreateTime", .choices = "CreateTime|LogAppendTime",
     .help = "A record keeps its producer's timestamp.", .node_name = "log.message.timestamp.type"},
    {"min.insync.replicas", KNOB_FIXED, VALUE_INT, "1", 1, .help = "There is one node.",
     .node_name = "min.insync.replicas"},
    {"remote.storage.enable", KNOB_FIXED, VALUE_BOOLEAN, "false", .help = UNTIERED},
    {0},
};

Settings settings_with(Arena *arena, const Settings *settings, Str key, Str value) {
    Settings out = {ARENA_RAW(arena, Setting, settings->count + 1), 0, settings->position};
    for (size_t i = 0; i < settings->count; i++)
        if (!str_equal_nocase(settings->items[i].key, key)) out.items[out.count++] = settings->items[i];
    if (value.data) out.items[out.count++] = (Setting){key, value};
    return out;
}

Str topic_setting_default(const TopicSettings *settings, const Knob *knob) {
    return str_of(knob == &topic_knobs[RETENTION_MS] && settings->keeps_for_ever ? "-1" : knob->fallback);
}

Str topic_setting(const TopicSettings *settings, const Knob *knob) {
    const Setting *given = settings_find(&settings->given, knob->name);
    return given ? given->value : topic_setting_default(settings, knob);
}

static void put(TopicSettings *settings, Arena *arena, const Knob *knob, Str value) {
    settings->given = settings_with(arena, &settings->given, str_of(knob->name), value);
}

static bool lists(Str list, char separator, Str word) {
    for (Str part; str_next_part(&list, separator, &part);)
        if (str_equal(str_trim(part), word)) return true;
    return false;
}

static bool refuse_value(const Knob *knob, const char *wanted, Str value, Error *err) {
    return error_set(err, ERR_USAGE, "%s takes %s, not \"%s\"", knob->name, wanted, excerpt(value).text);
}

/* Gives the value as Kafka would tell it. */
static bool check_value(const Knob *knob, Arena *arena, Str *value, Error *err) {
    Str text = *value = str_trim(*value), rest = text, word;
    int64_t number, most = knob->kind == VALUE_INT ? INT32_MAX : INT64_MAX;
    double ratio;
    bool fits = text.len && text.len <= MOST_VALUE_BYTES;
    switch (knob->kind) {
    case VALUE_BOOLEAN:
        *value = str_equal_nocase(text, STR("true")) ? STR("true") : STR("false");
        return str_equal_nocase(text, *value) || refuse_value(knob, "true or false", text, err);
    case VALUE_WORD: return lists(str_of(knob->choices), '|', text) || refuse_value(knob, knob->choices, text, err);
    case VALUE_WORDS:
        while (fits && str_next_part(&rest, ',', &word)) fits = lists(str_of(knob->choices), '|', str_trim(word));
        return fits || refuse_value(knob, arena_printf(arena, "a list of %s", knob->choices).data, text, err);
    case VALUE_RATIO:
        return (fits && parse_f64(text, &ratio) == NUMBER_OK && ratio >= 0 && ratio <= 1) ||
               refuse_value(knob, "a number from 0 to 1", text, err);
    default:
        if (parse_i64(text, &number) != NUMBER_OK || number < knob->least || number > most)
            return refuse_value(knob, arena_printf(arena, "%" PRId64 " to %" PRId64, knob->least, most).data, text,
                                err);
        *value = arena_printf(arena, "%" PRId64, number);
        return true;
    }
}

static Str edit_words(const Knob *knob, Arena *arena, Str before, Str words, bool adds) {
    Buf out = {.arena = arena};
    for (Str choices = str_of(knob->choices), word; str_next_part(&choices, '|', &word);)
        if (lists(words, ',', word) ? adds : lists(before, ',', word))
            buf_printf(&out, "%s%.*s", out.len ? "," : "", STR_ARG(word));
    return buf_str(&out);
}

bool topic_settings_edit(TopicSettings *settings, Arena *arena, SettingEdit edit, Str name, Str value, Error *err) {
    const Knob *knob = topic_knobs;
    while (knob->name && !str_equal(str_of(knob->name), name)) knob++;
    if (!knob->name) return error_set(err, ERR_USAGE, "the topic config \"%s\" is not supported", excerpt(name).text);
    if (edit == SETTING_RESET) {
        put(settings, arena, knob, (Str){0});
        return true;
    }
    if (edit != SETTING_SET && knob->kind != VALUE_WORDS)
        return error_set(err, ERR_USAGE, "%s is no list, so it can only be set or deleted", knob->name);
    if (!check_value(knob, arena, &value, err)) return false;
    if (knob->kind == VALUE_WORDS)
        value = edit_words(knob, arena, edit == SETTING_SET ? STR("") : topic_setting(settings, knob), value,
                           edit != SETTING_SUBTRACT);
    if (!value.len) return error_set(err, ERR_USAGE, "%s cannot be empty", knob->name);
    if (knob->effect == KNOB_FIXED && !str_equal(value, str_of(knob->fallback)))
        return error_set(err, ERR_USAGE, "%s=%s is not supported, only %s. %s", knob->name, excerpt(value).text,
                         knob->fallback, knob->help);
    put(settings, arena, knob, value);
    return true;
}

/* The log takes 0 for a default, so a 0 that was given is its least instead. */
static int64_t amount(const TopicSettings *settings, size_t knob) {
    int64_t number = -1;
    parse_i64(topic_setting(settings, &topic_knobs[knob]), &number);
    return number < 0 ? 0 : MAX(number, 1);
}

static int64_t given_amount(const TopicSettings *settings, size_t knob) {
    return settings_find(&settings->given, topic_knobs[knob].name) ? amount(settings, knob) : 0;
}

/* At most what a table's option can say, which is some 8000 years. */
static int64_t micros(int64_t millis) { return MIN(millis, TIMESTAMP_MAX / MICROS_PER_MILLI) * MICROS_PER_MILLI; }

static bool has_policy(const TopicSettings *settings, const char *word) {
    return lists(topic_setting(settings, &topic_knobs[POLICY]), ',', str_of(word));
}

TopicConfig topic_settings_config(const TopicSettings *settings, uint32_t partitions) {
    bool deletes = has_policy(settings, "delete");
    return (TopicConfig){
        .partitions = partitions,
        .retention_age = deletes ? micros(amount(settings, RETENTION_MS)) : 0,
        .retention_bytes = deletes ? (uint64_t)amount(settings, RETENTION_BYTES) : 0,
        .segment_bytes = (uint64_t)given_amount(settings, SEGMENT_BYTES),
        .compacted = has_policy(settings, "compact"),
        .segment_age = micros(given_amount(settings, SEGMENT_MS)),
        .compaction_lag = micros(given_amount(settings, COMPACTION_LAG)),
        .tombstone_age = micros(given_amount(settings, TOMBSTONE_MS)),
        .batch_bytes = (uint64_t)given_amount(settings, BATCH_BYTES),
    };
}

Str topic_settings_name(Arena *arena, Str topic) { return arena_printf(arena, PREFIX "%.*s", STR_ARG(topic)); }

Str topic_settings_encode(Arena *arena, const TopicSettings *settings) {
    if (!settings->given.count) return (Str){0};
    Buf out = {.arena = arena};
    put_varint(&out, VERSION);
    put_pairs(&out, &settings->given);
    return buf_str(&out);
}

static bool decode(Arena *arena, Str stored, Settings *out) {
    ByteReader in = {arena_str(arena, stored)};
    if (read_varint(&in) != VERSION) return false;
    *out = read_pairs(arena, &in);
    return read_all(&in);
}

/* SQL changes a topic's retention in the log alone. */
static void agree_with(TopicSettings *settings, Arena *arena, const TopicConfig *actual) {
    bool deletes = actual->retention_age || actual->retention_bytes;
    if (actual->compacted != has_policy(settings, "compact") || (deletes && !has_policy(settings, "delete")))
        put(settings, arena, &topic_knobs[POLICY],
            str_of(!actual->compacted ? "delete"
                   : deletes          ? "compact,delete"
                                      : "compact"));
    TopicConfig said = topic_settings_config(settings, actual->partitions);
    int64_t age = actual->retention_age ? actual->retention_age / MICROS_PER_MILLI : -1;
    int64_t bytes = actual->retention_bytes ? (int64_t)actual->retention_bytes : -1;
    if (said.retention_age != actual->retention_age)
        put(settings, arena, &topic_knobs[RETENTION_MS], arena_printf(arena, "%" PRId64, age));
    if (said.retention_bytes != actual->retention_bytes)
        put(settings, arena, &topic_knobs[RETENTION_BYTES], arena_printf(arena, "%" PRId64, bytes));
}

TopicSettings topic_settings_load(Arena *arena, const Log *log, const Topic *topic, bool keeps_for_ever) {
    TopicSettings settings = {.keeps_for_ever = keeps_for_ever};
    Str stored = log_get(log, topic_settings_name(arena, topic_name(topic)));
    if (stored.data) decode(arena, stored, &settings.given);
    agree_with(&settings, arena, topic_config(topic));
    return settings;
}

bool topic_settings_check_stored(const Log *log, Error *err) {
    Arena arena = {0};
    bool ok = true;
    for (Str name = STR(PREFIX), stored;
         ok && log_value_after(log, name, &name, &stored) && str_starts_with(name, STR(PREFIX)); arena_reset(&arena))
        ok = decode(&arena, stored, &(Settings){0}) ||
             error_set(err, ERR_DAMAGED, "the configs of \"%s\" make no sense, or are of a later weir",
                       excerpt(name).text);
    arena_free(&arena);
    return ok;
}
