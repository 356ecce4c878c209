/* endpoint.c: reads and checks the options. They have the names that Flink's HTTP connector gives them. */
#include "connector/http/endpoint.h"

#define HEADER_PREFIX "http.sink.header."
#define TIMEOUT_OPTION "http.sink.request.timeout"
#define UNDER_WAY_OPTION "sink.requests.max-inflight"

enum { MOST_UNDER_WAY = 256 };

const Option endpoint_options[] = {
    {"url", OPTION_TEXT, offsetof(Endpoint, url.end), .required = true,
     .help = "Where rows are sent, such as 'https://host/events' or 'https://host/docs/{id}'."},
    {HEADER_PREFIX, .help = "Followed by a name: a header of every request."},
    {TIMEOUT_OPTION, OPTION_DURATION, offsetof(Endpoint, timeout), .fallback = "30 s",
     .help = "How long a request may take before it is tried again."},
    {UNDER_WAY_OPTION, OPTION_INTEGER, offsetof(Endpoint, most_under_way), .fallback = "16",
     .help = "How many rows may be under way at once."},
    {CA_FILE_OPTION, OPTION_TEXT, offsetof(Endpoint, ca_file),
     .help = "A PEM file of the authorities to trust, in place of the system's."},
    {0},
};

/* RFC 9110, 5.6.2. */
static bool is_token(Str name) {
    for (size_t i = 0; i < name.len; i++)
        if (name.data[i] <= ' ' || name.data[i] > '~' || strchr("\"(),/:;<=>?@[\\]{}", name.data[i])) return false;
    return name.len > 0;
}

static bool check_header(const Setting *setting, Str name, Error *err) {
    if (!is_token(name))
        return error_at(err, ERR_USAGE, setting->key_position, "'%s' cannot be the name of a header",
                        excerpt(name).text);
    if (choices_include("Idempotency-Key|Content-Length|Transfer-Encoding|Expect|Upgrade", name))
        return error_at(err, ERR_USAGE, setting->key_position, "the header %s cannot be set: weir decides on it",
                        excerpt(name).text);
    for (size_t i = 0; i < setting->value.len; i++)
        if ((unsigned char)setting->value.data[i] < ' ' || setting->value.data[i] == 0x7f)
            return error_at(err, ERR_USAGE, setting->value_position,
                            "the value of the header %s has a line end or another control character",
                            excerpt(name).text);
    return true;
}

static void add_line(Arena *arena, Endpoint *self, Str line) {
    self->headers = arena_copy(arena, &(struct curl_slist){(char *)line.data, self->headers}, sizeof *self->headers);
}

/* Of "Bearer abc", an answer may quote just the last word. */
static void add_secret(Arena *arena, Endpoint *self, Str value) {
    const char *space = value.len ? memrchr(value.data, ' ', value.len) : NULL;
    if (space) value = str_from(value, (size_t)(space - value.data) + 1);
    if (value.len) ARENA_PUSH(arena, self->secrets, self->secret_count, value);
}

/* To libcurl "Name:" means no such header, and "Name;" an empty one. */
static bool read_headers(Arena *arena, const Settings *settings, Endpoint *self, Error *err) {
    add_line(arena, self, STR("Expect:"));
    if (!settings_find(settings, HEADER_PREFIX "Content-Type"))
        add_line(arena, self, STR("Content-Type: application/json"));
    for (const Setting *setting = settings->items; setting < settings->items + settings->count; setting++) {
        if (!option_is_named(STR(HEADER_PREFIX), setting->key)) continue;
        Str name = str_from(setting->key, STR(HEADER_PREFIX).len), value = str_trim(setting->value);
        if (!check_header(setting, name, err)) return false;
        if (settings_find(settings, arena_str(arena, setting->key).data) != setting) continue;
        add_line(arena, self, arena_printf(arena, "%.*s%s%.*s", STR_ARG(name), value.len ? ": " : ";", STR_ARG(value)));
        if (!choices_include("Content-Type|Accept", name)) add_secret(arena, self, value);
    }
    return true;
}

static bool check_limits(const Settings *settings, const Endpoint *self, Error *err) {
    const Setting *timeout = settings_find(settings, TIMEOUT_OPTION);
    Str text = timeout ? str_trim(timeout->value) : (Str){0};
    /* A bare number is seconds to Flink here, and milliseconds everywhere else. */
    if (timeout && (is_digit(text.data[text.len - 1]) || !self->timeout || self->timeout > MICROS_PER_HOUR))
        return error_at(err, ERR_USAGE, timeout->value_position,
                        "option '" TIMEOUT_OPTION "' takes a duration with a unit, from '1 ms' to '1 h'");
    return (self->most_under_way >= 1 && self->most_under_way <= MOST_UNDER_WAY) ||
           error_at(err, ERR_USAGE, settings_find(settings, UNDER_WAY_OPTION)->value_position,
                    "option '" UNDER_WAY_OPTION "' takes a number from 1 to %d", MOST_UNDER_WAY);
}

bool endpoint_read(Arena *arena, const TableSpec *table, Endpoint *out, Error *err) {
    const Settings *settings = table->settings;
    const Setting *on_error = settings_find(settings, "on-error");
    *out = (Endpoint){.fails = on_error && str_equal_nocase(str_trim(on_error->value), STR("fail"))};
    if (!options_read(endpoint_options, settings, out, err) || !check_limits(settings, out, err) ||
        !read_headers(arena, settings, out, err) ||
        !url_parse(arena, settings_find(settings, "url"), table, &out->url, err))
        return false;
    if (out->ca_file.data) out->ca_file = arena_str(arena, out->ca_file);
    add_secret(arena, out, out->url.password);
    return true;
}
