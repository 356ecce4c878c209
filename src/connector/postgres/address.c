/* address.c: reads libpq's URIs and pgJDBC's URLs alike. libpq could read the former, but its errors quote them.
 *
 *     [jdbc:]postgres[ql]://[user[:password]@][host[:port],...][/database][?name=value&...]
 *     jdbc:postgresql:database[?name=value&...] */
#include "connector/postgres/address.h"

#include <ctype.h>

#include "base/list.h"
#include "column/number_text.h"

enum { CONNECT_SECONDS = 30, ANSWER_SECONDS = 300 };

typedef struct {
    Str url, username, password;
} Login;

const Option postgres_address_options[] = {
    {"url", OPTION_TEXT, offsetof(Login, url), .required = true,
     .help = "The database: jdbc:postgresql://host:port/name, or a postgresql:// URI."},
    {"username", OPTION_TEXT, offsetof(Login, username), .help = "Who logs in."},
    {"password", OPTION_TEXT, offsetof(Login, password), .help = "That user's password."},
    {0},
};

/* A host that has vanished is noticed in about 20 s. Of several hosts, the one that can be written is chosen. */
static const char *const defaults[][2] = {
    {"fallback_application_name", "weir"},  {"client_encoding", "UTF8"},
    {"target_session_attrs", "read-write"}, {"keepalives_idle", "10"},
    {"keepalives_interval", "5"},           {"tcp_user_timeout", "20000"},
};

static const char libpq_parameters[] =
    "host|hostaddr|port|dbname|user|password|passfile|service|options|application_name|channel_binding|keepalives|"
    "keepalives_idle|keepalives_interval|keepalives_count|tcp_user_timeout|sslmode|sslcert|sslkey|sslpassword|"
    "sslrootcert|sslcrl|sslcrldir|sslsni|ssl_min_protocol_version|ssl_max_protocol_version|requirepeer|gssencmode|"
    "krbsrvname|target_session_attrs|require_auth|sslnegotiation";
static const char *const jdbc_spellings[][2] = {
    {"ApplicationName", "application_name"}, {"channelBinding", "channel_binding"}, {"gssEncMode", "gssencmode"}};
/* These tune pgJDBC, or ask for what weir does anyway. */
static const char idle_parameters[] = "reWriteBatchedInserts|stringtype|tcpKeepAlive|tcpNoDelay|prepareThreshold|"
                                      "preparedStatementCacheQueries|preparedStatementCacheSizeMiB|binaryTransfer|"
                                      "defaultRowFetchSize|assumeMinServerVersion|loggerLevel|targetServerType";

typedef struct {
    Arena *arena;
    PostgresAddress *address;
    Span position;
    bool is_jdbc, wants_ssl, has_sslmode;
} Reading;

static void add(PostgresAddress *address, const char *keyword, const char *value) {
    BUF_PUSH(&address->keywords, const char *, keyword);
    BUF_PUSH(&address->values, const char *, value);
}

static bool is_among(const char *list, Str name) {
    for (Str rest = str_of(list), entry; str_next_part(&rest, '|', &entry);)
        if (str_equal(entry, name)) return true;
    return false;
}

static bool take_prefix(Str *text, Str prefix) {
    if (!str_starts_with(*text, prefix)) return false;
    *text = str_from(*text, prefix.len);
    return true;
}

/* Cuts `text` short at a separator that was found in it, or not, and gives what came after. */
static Str cut_at(Str *text, const char *separator) {
    if (!separator) return STR("");
    Str after = str_from(*text, (size_t)(separator - text->data) + 1);
    text->len -= after.len + 1;
    return after;
}

static Str cut(Str *text, char separator) { return cut_at(text, memchr(text->data, separator, text->len)); }

static bool refuse_url(const Reading *reading, const char *fault, Error *err) {
    error_at(err, ERR_USAGE, reading->position, "the 'url' %s", fault);
    return error_hint(err, "For example: 'jdbc:postgresql://localhost:5432/shop?sslmode=require'. In a name or a "
                           "password, write %% ? & as %%25 %%3F %%26.");
}

static const char *decoded(const Reading *reading, Str text, Error *err) {
    Buf out = {.arena = reading->arena};
    for (const char *at = text.data, *end = at + text.len; at < end; at++) {
        char c = (char)(*at == '+' && reading->is_jdbc ? ' ' : *at);
        if (c == '%') {
            bool is_whole = end - at > 2 && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
            c = (char)(is_whole ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : 0);
            at += is_whole ? 2 : 0;
        }
        if (!c) {
            refuse_url(reading, "has a % that stands for no character", err);
            return NULL;
        }
        buf_putc(&out, c);
    }
    return buf_cstr(&out);
}

static bool add_decoded(const Reading *reading, const char *keyword, Str text, Error *err) {
    const char *value = decoded(reading, text, err);
    if (value && *value) add(reading->address, keyword, value);
    return value != NULL;
}

static bool read_hosts(const Reading *reading, Str list, Error *err) {
    Buf hosts = {.arena = reading->arena}, ports = {.arena = reading->arena};
    if (!list.len && reading->is_jdbc) list = STR("localhost");
    for (Str host; str_next_part(&list, ',', &host);) {
        bool is_bracketed = take_prefix(&host, STR("["));
        Str port = cut(&host, is_bracketed ? ']' : ':');
        if (is_bracketed) take_prefix(&port, STR(":"));
        int64_t number;
        if (port.len && (parse_i64(port, &number) != NUMBER_OK || number < 1 || number > UINT16_MAX))
            return refuse_url(reading, "has a port that is not a number from 1 to 65535", err);
        buf_printf(&hosts, ",%.*s", STR_ARG(host));
        buf_printf(&ports, ",%.*s", STR_ARG(port));
    }
    return !hosts.len || (add_decoded(reading, "host", str_from(buf_str(&hosts), 1), err) &&
                          add_decoded(reading, "port", str_from(buf_str(&ports), 1), err));
}

static bool read_seconds(const Reading *reading, const char *text, int64_t *micros, Error *err) {
    int64_t seconds;
    if (parse_i64(str_of(text), &seconds) != NUMBER_OK || seconds < 0 || seconds > INT32_MAX)
        return refuse_url(reading, "has a timeout that is not a whole number of seconds", err);
    *micros = seconds ? seconds * MICROS_PER_SECOND : TIME_NEVER;
    return true;
}

static bool refuse_parameter(const Reading *reading, Str name, const char *value, Error *err) {
    bool is_word = *value && !strchr(value, '@');
    for (size_t i = 0; i < name.len; i++) is_word &= isalnum((uint8_t)name.data[i]) || name.data[i] == '_';
    if (!is_word) return refuse_url(reading, "has something after its ? that is not a known name=value", err);
    error_at(err, ERR_UNSUPPORTED, reading->position, "the URL parameter '%s' is not supported", excerpt(name).text);
    return error_hint(err, "docs/postgres-sink.md lists those that are.");
}

static bool read_parameter(Reading *reading, Str name, Error *err) {
    PostgresAddress *address = reading->address;
    const char *value = decoded(reading, cut(&name, '='), err);
    if (!value) return false;
    for (size_t i = 0; i < COUNT_OF(jdbc_spellings); i++)
        if (is_among(jdbc_spellings[i][0], name)) name = str_of(jdbc_spellings[i][1]);
    if (is_among("connect_timeout|connectTimeout|loginTimeout", name))
        return read_seconds(reading, value, &address->connect_micros, err);
    if (is_among("socketTimeout", name)) return read_seconds(reading, value, &address->answer_micros, err);
    reading->has_sslmode |= is_among("sslmode", name);
    if (is_among("currentSchema", name))
        address->search_path = value;
    else if (is_among("ssl", name))
        reading->wants_ssl = !str_equal_nocase(str_of(value), STR("false"));
    else if (is_among(libpq_parameters, name))
        add(address, arena_str(reading->arena, name).data, value);
    else if (name.len && !is_among(idle_parameters, name))
        return refuse_parameter(reading, name, value, err);
    return true;
}

static bool refuse_scheme(const Reading *reading, Str url, Error *err) {
    size_t len = 0;
    while (len < url.len && isalnum((uint8_t)url.data[len])) len++;
    if (!reading->is_jdbc || !len) return refuse_url(reading, "must begin with jdbc:postgresql: or postgresql://", err);
    error_at(err, ERR_UNSUPPORTED, reading->position, "the database '%s' is not supported",
             excerpt(str_slice(url, 0, len)).text);
    return error_hint(err, "The 'url' must be PostgreSQL's: jdbc:postgresql://host:port/name.");
}

static bool read_url(Reading *reading, Str url, Error *err) {
    reading->is_jdbc = take_prefix(&url, STR("jdbc:"));
    Str parameters = cut(&url, '?'), user = STR(""), hosts = STR(""), database;
    if (take_prefix(&url, STR("postgresql://")) || take_prefix(&url, STR("postgres://"))) {
        const char *at = memrchr(url.data, '@', url.len);
        if (at) user = url;
        hosts = at ? cut_at(&user, at) : url;
        database = cut(&hosts, '/');
    } else if (reading->is_jdbc && take_prefix(&url, STR("postgresql:"))) {
        database = str_equal(url, STR("/")) ? STR("") : url;
    } else {
        return refuse_scheme(reading, url, err);
    }
    Str password = cut(&user, ':');
    if (!read_hosts(reading, hosts, err) || !add_decoded(reading, "dbname", database, err) ||
        !add_decoded(reading, "user", user, err) || !add_decoded(reading, "password", password, err))
        return false;
    for (Str parameter; parameters.len && str_next_part(&parameters, '&', &parameter);)
        if (!read_parameter(reading, parameter, err)) return false;
    /* What ssl=true means to each of the two. */
    if (reading->wants_ssl && !reading->has_sslmode)
        add(reading->address, "sslmode", reading->is_jdbc ? "verify-full" : "require");
    return true;
}

bool postgres_address_read(Arena *arena, const Settings *settings, PostgresAddress *out, Error *err) {
    Login login;
    if (!options_read(postgres_address_options, settings, &login, err)) return false;
    *out = (PostgresAddress){{.arena = arena},
                             {.arena = arena},
                             .connect_micros = CONNECT_SECONDS * MICROS_PER_SECOND,
                             .answer_micros = ANSWER_SECONDS * MICROS_PER_SECOND};
    for (size_t i = 0; i < COUNT_OF(defaults); i++) add(out, defaults[i][0], defaults[i][1]);
    Reading reading = {arena, out, settings_find(settings, "url")->value_position};
    if (!read_url(&reading, arena_str(arena, login.url), err)) return false;
    if (login.username.len) add(out, "user", arena_str(arena, login.username).data);
    if (login.password.len) add(out, "password", arena_str(arena, login.password).data);
    add(out, NULL, NULL);
    return true;
}
