/* properties.c: only what is listed here reaches librdkafka, some of whose properties load code or run commands. */
#include "connector/kafka/properties.h"

#include "base/buf.h"

#define PREFIX "properties."

typedef struct {
    const char *java;
    const char *own;     /* NULL if librdkafka is not told */
    const char *choices; /* NULL for any value */
    bool is_for_producer;
} Translation;

static const Translation translations[] = {
    {"bootstrap.servers", "bootstrap.servers"},
    {"client.id", "client.id"},
    {"security.protocol", "security.protocol", "PLAINTEXT|SSL|SASL_PLAINTEXT|SASL_SSL"},
    {"sasl.mechanism", "sasl.mechanism", "PLAIN|SCRAM-SHA-256|SCRAM-SHA-512"},
    {"sasl.username", "sasl.username"},
    {"sasl.password", "sasl.password"},
    {"ssl.truststore.type", NULL, "PEM"},
    {"ssl.truststore.location", "ssl.ca.location"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
    {"ssl.endpoint.identification.algorithm", "ssl.endpoint.identification.algorithm", "https|none"},
    {"acks", NULL, "all|-1"},
    {"enable.idempotence", NULL, "true"},
    {"compression.type", "compression.type", "none|gzip|snappy|lz4|zstd", true},
    {"linger.ms", "linger.ms", NULL, true},
    {"batch.size", "batch.size", NULL, true},
    {"max.request.size", "message.max.bytes", NULL, true},
    {"request.timeout.ms", "request.timeout.ms", NULL, true},
    {"transaction.timeout.ms", "transaction.timeout.ms", NULL, true},
    /* These concern only reading. */
    {"group.id"},
    {"auto.offset.reset"},
    {"isolation.level"},
    {"enable.auto.commit"},
};

static void add(Arena *arena, KafkaProperties *out, const char *name, Str value, bool is_for_producer) {
    ARENA_PUSH(arena, out->items, out->count, (KafkaProperty){name, arena_str(arena, value).data, is_for_producer});
}

/* A word, or text in either kind of quotes, where a backslash may precede a quote or a backslash. */
static bool take_word(Arena *arena, Str *rest, Str *word) {
    Str text = str_trim(*rest);
    Buf taken = {.arena = arena};
    size_t at = 0;
    if (text.len && (text.data[0] == '"' || text.data[0] == '\'')) {
        for (at = 1; at < text.len && text.data[at] != text.data[0]; at++) {
            if (text.data[at] == '\\' && (++at == text.len || !strchr("\\\"'", text.data[at]))) return false;
            buf_putc(&taken, text.data[at]);
        }
        if (at++ == text.len) return false;
    } else {
        while (at < text.len && !is_space(text.data[at]) && !strchr("=;", text.data[at]))
            buf_putc(&taken, text.data[at++]);
    }
    *word = buf_str(&taken);
    *rest = str_trim(str_from(text, at));
    return at > 0;
}

/* MODULE required username="…" password="…"; */
static bool parse_jaas(Arena *arena, Str rest, KafkaProperties *out) {
    Str module, flag, name, value;
    if (!take_word(arena, &rest, &module) || !take_word(arena, &rest, &flag) ||
        !(str_ends_with(module, STR(".PlainLoginModule")) || str_ends_with(module, STR(".ScramLoginModule"))))
        return false;
    while (rest.len && !str_equal(rest, STR(";"))) {
        if (!take_word(arena, &rest, &name) || !str_starts_with(rest, STR("="))) return false;
        rest = str_from(rest, 1);
        int which = choices_find("username|password", name);
        if (which < 0 || !take_word(arena, &rest, &value)) return false;
        add(arena, out, which ? "sasl.password" : "sasl.username", value, false);
    }
    return true;
}

static bool read_jaas(Arena *arena, const Setting *setting, KafkaProperties *out, Error *err) {
    if (parse_jaas(arena, setting->value, out)) return true;
    error_at(err, ERR_UNSUPPORTED, setting->key_position,
             "'" PREFIX "sasl.jaas.config' takes only a PlainLoginModule or ScramLoginModule with a name and password");
    return error_hint(err, "Or give '" PREFIX "sasl.username' and '" PREFIX "sasl.password'.");
}

/* librdkafka takes a mechanism only in capitals, so a choice is passed on as it is listed. */
static bool spell_choice(const char *choices, Str *value) {
    for (Str rest = str_of(choices), choice; str_next_part(&rest, '|', &choice);) {
        if (!str_equal_nocase(choice, str_trim(*value))) continue;
        *value = choice;
        return true;
    }
    return false;
}

static bool read_property(Arena *arena, const Setting *setting, KafkaProperties *out, Error *err) {
    Str name = str_from(setting->key, STR(PREFIX).len), value = setting->value;
    if (str_equal_nocase(name, STR("sasl.jaas.config"))) return read_jaas(arena, setting, out, err);
    if (!value.len && str_equal_nocase(name, STR("ssl.endpoint.identification.algorithm"))) value = STR("none");
    for (const Translation *known = translations; known < translations + COUNT_OF(translations); known++) {
        if (!str_equal_nocase(name, str_of(known->java))) continue;
        if (known->choices && !spell_choice(known->choices, &value))
            return error_at(err, ERR_UNSUPPORTED, setting->value_position,
                            "'" PREFIX "%s' = '%s' is not supported: it takes %s", known->java, excerpt(value).text,
                            known->choices);
        if (known->own) add(arena, out, known->own, value, known->is_for_producer);
        return true;
    }
    error_at(err, ERR_UNSUPPORTED, setting->key_position, "the option '%s' is not supported",
             excerpt(setting->key).text);
    return error_hint(err, "docs/kafka-sink.md lists the properties.");
}

static const char *value_of(const KafkaProperties *properties, const char *name) {
    for (size_t i = properties->count; i-- > 0;)
        if (strcmp(properties->items[i].name, name) == 0) return properties->items[i].value;
    return "";
}

bool kafka_properties_read(Arena *arena, const Settings *settings, KafkaProperties *out, Error *err) {
    *out = (KafkaProperties){0};
    for (const Setting *setting = settings->items; setting < settings->items + settings->count; setting++)
        if (option_is_named(STR(PREFIX), setting->key) && !read_property(arena, setting, out, err)) return false;
    if (!*value_of(out, "bootstrap.servers"))
        return error_at(err, ERR_USAGE, settings->position, "the option '" PREFIX "bootstrap.servers' is required");
    /* The mechanism would otherwise be Kerberos, for which librdkafka runs a command. */
    bool logs_in = str_starts_with(str_of(value_of(out, "security.protocol")), STR("SASL"));
    if (!logs_in ||
        (*value_of(out, "sasl.mechanism") && *value_of(out, "sasl.username") && *value_of(out, "sasl.password")))
        return true;
    return error_at(err, ERR_USAGE, settings->position,
                    "SASL needs '" PREFIX "sasl.mechanism', and a name and password in '" PREFIX "sasl.jaas.config'");
}
