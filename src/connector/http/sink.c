/* sink.c: the 'http' connector, which sends each row as a request of its own. */
#include "connector/connector_type.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "connector/http/dispatcher.h"
#include "connector/http/request.h"
#include "format/change.h"

typedef struct {
    Sink sink;
    Endpoint endpoint;
    RequestEncoder encoder;
    Dispatcher *dispatcher;
} HttpSink;

static bool http_encode(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    return requests_encode(&((const HttpSink *)sink)->encoder, rows, scratch, out, err);
}

static void http_close(Sink *sink) { dispatcher_free(((HttpSink *)sink)->dispatcher); }

/* No request can be made without a row. */
static bool http_connect(Sink *sink UNUSED, Trip *trip UNUSED, int64_t *position, Error *err UNUSED) {
    *position = POSITION_UNKNOWN;
    return true;
}

static bool http_deliver(Sink *sink, Trip *trip, const Str records[], size_t count, int64_t first, Error *err) {
    return dispatcher_deliver(((HttpSink *)sink)->dispatcher, trip, records, count, first, err);
}

static const Setting *setting_if(const PlanTable *table, const char *key, const char *value) {
    const Setting *setting = settings_find(&table->settings, key);
    return setting && str_equal_nocase(str_trim(setting->value), str_of(value)) ? setting : NULL;
}

static bool check_promises(const PlanTable *table, bool is_addressed, Error *err) {
    const Setting *setting = settings_find(&table->settings, "format");
    if (setting && !setting_if(table, "format", "json"))
        return error_at(err, ERR_UNSUPPORTED, setting->value_position,
                        "the format '%s' is not supported by the http connector, which sends JSON",
                        excerpt(setting->value).text);
    if ((setting = setting_if(table, "delivery", "exactly-once"))) {
        error_at(err, ERR_USAGE, setting->value_position,
                 "table \"%s\" cannot be written exactly once: a request whose answer is lost must be sent again",
                 excerpt(table->name).text);
        return error_hint(err, "Ask for 'at-least-once', and have the receiver drop a repeated Idempotency-Key.");
    }
    if (table->partition_key_count)
        return error_at(err, ERR_UNSUPPORTED, table->position, "the http connector does not support PARTITIONED BY");
    if (!is_addressed || (table->changelog != CHANGELOG_RETRACT && table->changelog != CHANGELOG_DELTA)) return true;
    setting = settings_find(&table->settings, "changelog");
    error_at(err, ERR_USAGE, setting->value_position, "a URL that names the key cannot take 'changelog' = '%s'",
             excerpt(setting->value).text);
    return error_hint(err, "A PUT replaces the whole row. Remove the option, or the columns from the URL.");
}

static bool http_describe(PlanTable *table, Error *err) {
    Arena scratch = {0};
    Endpoint endpoint;
    TableSpec spec = {table->name, table->stored, &table->settings, .declared = table};
    bool ok = endpoint_read(&scratch, &spec, &endpoint, err) && check_promises(table, endpoint.url.count, err);
    arena_free(&scratch);
    return ok;
}

static bool make_identity(Arena *arena, Str *out, Error *err) {
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random) return error_system(err, "cannot get random bytes");
    *out = arena_printf(arena, "%016" PRIx64, random);
    return true;
}

static bool check_ca_file(const char *path, Error *err) {
    return !path || access(path, R_OK) == 0 || error_system(err, "cannot read the certificates in %s", path);
}

static Sink *http_open(Arena *arena, const TableSpec *table, const FormatType *format, bool overwrite UNUSED,
                       Error *err) {
    static const SinkType type = {.encode = http_encode, .close = http_close};
    static const RemoteType remote = {http_connect, http_deliver};
    HttpSink *self = ARENA_NEW(arena, HttpSink);
    const Endpoint *endpoint = &self->endpoint;
    FormatSpec spec = table_format_spec(table);
    Str identity = table->identity;
    if (!endpoint_read(arena, table, &self->endpoint, err) || !check_ca_file(endpoint->ca_file.data, err) ||
        (!identity.len && !make_identity(arena, &identity, err)))
        return NULL;
    self->sink = (Sink){&type, &remote};
    self->encoder = (RequestEncoder){format->encoder_new(arena, &spec, err), spec.key, spec.key_count,
                                     row_ends_with_op(table->row), endpoint->url.count > 0};
    if (!self->encoder.json) return NULL;
    bool all_in_order = table->revises && !spec.key_count; /* any row may take back any other */
    self->dispatcher = dispatcher_new(endpoint, identity, all_in_order ? 1 : (size_t)endpoint->most_under_way, err);
    return self->dispatcher ? &self->sink : NULL;
}

const ConnectorType connector_http = {
    .name = "http",
    .options = {endpoint_options},
    .lacking = "insert-method|sink.batch.max-size|sink.requests.max-buffered|sink.flush-buffer.|http.sink.writer.|"
               "http.sink.request.batch.size|http.sink.error.|http.security.cert.server.|http.security.cert.client|"
               "http.security.key.|http.security.keystore.",
    .has_format = true,
    .usual_format = &format_json,
    .reaches_out = true,
    .file_option = CA_FILE_OPTION,
    .delivery = AT_LEAST_ONCE,
    .describe = http_describe,
    .sink_open = http_open,
};
