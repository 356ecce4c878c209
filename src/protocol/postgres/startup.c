/* startup.c: a connection from its first byte until it has logged in. The first messages have no letter: a length, a
 * code for the protocol's version or for a request, and a body. */
#include "protocol/postgres/connection.h"

enum {
    MOST_STARTUP_BYTES = 10000, /* as in PostgreSQL */
    VERSION_3_0 = 3 << 16,
    CANCEL_REQUEST = 80877102,
    SSL_REQUEST = 80877103,
    GSSENC_REQUEST = 80877104,
    AUTHENTICATION_OK = 0,
    SASL = 10,
    SASL_CONTINUE = 11,
    SASL_FINAL = 12,
};

struct PgLogin {
    Arena arena;
    bool asked_ssl, asked_gssenc, asked_password;
    Str parameters; /* names and values, as they came */
    Str user, database;
    Scram *scram;
};

PgLogin *pg_login_new(void) { return mem_zalloc(sizeof(PgLogin)); }

void pg_login_free(PgLogin *login) {
    if (!login) return;
    if (login->scram) scram_free(login->scram);
    arena_free(&login->arena);
    free(login);
}

static size_t begin_authentication(Buf *out, uint32_t code) {
    size_t at = pg_begin(out, 'R');
    pg_put32(out, code);
    return at;
}

static bool next_parameter(ByteReader *in, Str *name, Str *value) {
    *name = pg_get_string(in);
    if (name->len) *value = pg_get_string(in);
    return name->len && !in->failed;
}

/* Words have spaces between them, and a backslash makes the next character part of the word. */
static bool next_option(Arena *arena, Str *rest, Str *word) {
    while (rest->len && is_space(rest->data[0])) *rest = str_from(*rest, 1);
    Buf text = {.arena = arena};
    size_t at = 0;
    for (; at < rest->len && !is_space(rest->data[at]); at++) {
        at += rest->data[at] == '\\' && at + 1 < rest->len;
        buf_putc(&text, rest->data[at]);
    }
    *rest = str_from(*rest, at);
    *word = buf_str(&text);
    return at > 0;
}

static bool apply_options(PgConnection *c, Str options) {
    Arena *arena = &c->login->arena;
    for (Str word, name; next_option(arena, &options, &word);) {
        Str value = str_from(word, MIN(word.len, 2));
        if (str_equal(word, STR("-c"))) next_option(arena, &options, &value);
        if ((!str_starts_with(word, STR("-c")) && !str_starts_with(word, STR("--"))) || !value.len ||
            !memchr(value.data, '=', value.len))
            return pg_fail(&c->failure, "42601", "\"%s\" in options is not of the form -c name=value",
                           excerpt(word).text);
        str_next_part(&value, '=', &name);
        char *spelt = arena_copy(arena, name.data, name.len);
        for (size_t i = 0; !memchr(spelt, '.', name.len) && i < name.len; i++)
            if (spelt[i] == '-') spelt[i] = '_';
        if (!pg_settings_set(c->settings, (Str){spelt, name.len}, &value, PG_SET_DEFAULT, &c->failure)) return false;
    }
    return true;
}

static bool is_protocol_option(Str name) { return str_starts_with(name, STR("_pq_.")); }

/* As in PostgreSQL, a parameter of its own wins over the same in `options`. */
static bool apply_parameters(PgConnection *c) {
    Str name, value;
    for (ByteReader in = {c->login->parameters}; next_parameter(&in, &name, &value);)
        if (str_equal(name, STR("options")) && !apply_options(c, value)) return false;
    for (ByteReader in = {c->login->parameters}; next_parameter(&in, &name, &value);) {
        bool known = str_equal(name, STR("user")) || str_equal(name, STR("database")) ||
                     str_equal(name, STR("options")) || str_equal(name, STR("replication")) || is_protocol_option(name);
        if (!known && !pg_settings_set(c->settings, name, &value, PG_SET_DEFAULT, &c->failure)) return false;
    }
    return true;
}

static bool admit(PgConnection *c, LoginKind kind) {
    pg_end(c->out, begin_authentication(c->out, AUTHENTICATION_OK));
    pg_open_session(c, kind, c->login->user, c->login->database);
    if (!apply_parameters(c)) return false;
    pg_login_free(c->login);
    c->login = NULL;
    c->peer->logged_in(c->peer);
    pg_settings_report(c->settings, c->out);
    size_t at = pg_begin(c->out, 'K');
    pg_put32(c->out, (uint32_t)c->asker.pid);
    pg_put32(c->out, c->secret);
    pg_end(c->out, at);
    pg_put_ready(c);
    return true;
}

static void ask_password(PgConnection *c) {
    size_t at = begin_authentication(c->out, SASL);
    if (c->peer->binding.len) pg_put_string(c->out, STR("SCRAM-SHA-256-PLUS"));
    pg_put_string(c->out, STR("SCRAM-SHA-256"));
    buf_putc(c->out, 0);
    pg_end(c->out, at);
    c->login->asked_password = true;
}

static bool fail_login(PgConnection *c) {
    PgLogin *login = c->login;
    if (c->failure.error.code == ERR_LOGIN)
        pg_fail(&c->failure, "28P01", "password authentication failed for user \"%s\"", excerpt(login->user).text);
    else
        c->failure.sqlstate = "08P01";
    c->peer->report(c->peer, c->failure.error.message);
    return false;
}

static bool begin_scram(PgConnection *c, ByteReader in) {
    Str mechanism = pg_get_string(&in), message, unused_user;
    pg_get_value(&in, &message);
    if (!read_all(&in)) return pg_fail(&c->failure, "08P01", "invalid SASLInitialResponse");
    bool bound = c->peer->binding.len && str_equal(mechanism, STR("SCRAM-SHA-256-PLUS"));
    if (!bound && !str_equal(mechanism, STR("SCRAM-SHA-256")))
        return pg_fail(&c->failure, "08P01", "the SASL mechanism \"%s\" was not offered", excerpt(mechanism).text);
    Scram *scram = c->login->scram = scram_new(c->peer->binding, bound);
    if (!scram_begin(scram, message, &unused_user, &c->failure.error)) return fail_login(c);
    Credential credential = database_credential(c->peer->database, c->login->user);
    size_t at = begin_authentication(c->out, SASL_CONTINUE);
    scram_challenge(scram, &credential, c->out);
    pg_end(c->out, at);
    return true;
}

static bool finish_scram(PgConnection *c, Str message) {
    Buf reply = {.arena = &c->login->arena};
    Credential current = database_credential(c->peer->database, c->login->user);
    if (!scram_finish(c->login->scram, message, &current, &reply, &c->failure.error)) return fail_login(c);
    size_t at = begin_authentication(c->out, SASL_FINAL);
    buf_put(c->out, buf_str(&reply));
    pg_end(c->out, at);
    return admit(c, LOGIN_USER);
}

static void negotiate(PgConnection *c, uint32_t version) {
    Buf unknown = {.arena = &c->login->arena};
    uint32_t count = 0;
    Str name, value;
    for (ByteReader in = {c->login->parameters}; next_parameter(&in, &name, &value);) {
        if (!is_protocol_option(name)) continue;
        pg_put_string(&unknown, name);
        count++;
    }
    if (version == VERSION_3_0 && !count) return;
    size_t at = pg_begin(c->out, 'v');
    pg_put32(c->out, VERSION_3_0);
    pg_put32(c->out, count);
    buf_put(c->out, buf_str(&unknown));
    pg_end(c->out, at);
}

static bool read_parameters(PgConnection *c, Str body) {
    PgLogin *login = c->login;
    ByteReader in = {login->parameters = arena_str(&login->arena, body)};
    for (Str name, value; next_parameter(&in, &name, &value);) {
        if (!pg_check_text(name, &c->failure) || !pg_check_text(value, &c->failure)) return false;
        if (str_equal(name, STR("user"))) login->user = value;
        if (str_equal(name, STR("database"))) login->database = value;
        bool replicates = true;
        if (str_equal(name, STR("replication")) && (!pg_parse_bool(value, &replicates) || replicates))
            return pg_fail(&c->failure, "0A000", "replication connections are not supported");
    }
    if (!read_all(&in)) return pg_fail(&c->failure, "08P01", "invalid startup packet layout");
    if (!login->database.len) login->database = login->user;
    return login->user.len || pg_fail(&c->failure, "28000", "the startup packet names no user");
}

static bool start(PgConnection *c, uint32_t version, Str body) {
    Peer *peer = c->peer;
    if (version >> 16 != VERSION_3_0 >> 16)
        return pg_fail(&c->failure, "0A000", "unsupported frontend protocol %u.%u: server supports 3.0", version >> 16,
                       version & 0xffff);
    if (!read_parameters(c, body)) return false;
    negotiate(c, version);
    if (peer->is_one_too_many) return pg_fail(&c->failure, "53300", "sorry, too many clients already");
    if (peer->needs_tls && !peer->has_tls) {
        pg_fail(&c->failure, "28000", "this server takes only connections with TLS");
        return error_hint(&c->failure.error, "Connect with sslmode=require, or a stricter mode.");
    }
    LoginKind kind = peer->login_kind(peer, c->login->user);
    if (kind != LOGIN_USER) return admit(c, kind);
    ask_password(c);
    return true;
}

/* What has come after the request was sent in the clear, and must not pass for what TLS protects (CVE-2021-23214). */
static bool answer_encryption(PgConnection *c, bool is_ssl, bool has_more) {
    bool *asked = is_ssl ? &c->login->asked_ssl : &c->login->asked_gssenc;
    if (*asked || c->peer->has_tls) return pg_fail(&c->failure, "08P01", "encryption was asked for twice");
    *asked = true;
    bool agrees = is_ssl && c->peer->offers_tls;
    if (agrees && has_more) return pg_fail(&c->failure, "08P01", "received unencrypted data after SSL request");
    buf_putc(c->out, agrees ? 'S' : 'N');
    if (agrees) c->peer->start_tls(c->peer);
    return true;
}

static bool take_first(PgConnection *c, ByteReader in, bool has_more) {
    uint32_t code = pg_get32(&in);
    if ((code == SSL_REQUEST || code == GSSENC_REQUEST) && read_all(&in))
        return answer_encryption(c, code == SSL_REQUEST, has_more);
    if (code != CANCEL_REQUEST) return start(c, code, in.rest);
    int32_t pid = (int32_t)pg_get32(&in);
    uint32_t secret = pg_get32(&in);
    if (read_all(&in)) pg_cancel(c->peer->shared, pid, secret);
    pg_close(c);
    return true;
}

size_t pg_login_advance(PgConnection *c, Str input) {
    ByteReader in = {input};
    bool has_letter = c->login->asked_password;
    char letter = (char)(has_letter ? read_u8(&in) : 'p');
    uint32_t len = pg_get32(&in);
    if (in.failed) return 0;
    bool good = true;
    if (len < (has_letter ? 4 : 8) || len > MOST_STARTUP_BYTES) {
        good = pg_fail(&c->failure, "08P01", "invalid length of startup packet");
    } else {
        Str body = read_bytes(&in, len - 4);
        if (in.failed) return 0;
        if (letter == 'X')
            pg_close(c);
        else if (letter != 'p')
            good = pg_fail(&c->failure, "08P01", "expected SASL response, got message type %d", (uint8_t)letter);
        else if (!has_letter)
            good = take_first(c, (ByteReader){body}, in.rest.len);
        else
            good = c->login->scram ? finish_scram(c, body) : begin_scram(c, (ByteReader){body});
    }
    if (!good) pg_fatal(c);
    return input.len - in.rest.len;
}
