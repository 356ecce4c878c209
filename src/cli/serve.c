/* serve.c: `weir serve`. */
#include <ctype.h>
#include <malloc.h>
#include <netdb.h>

#include "cli/cli.h"
#include "cli/flags.h"
#include "cli/operator.h"
#include "cli/script.h"
#include "cli/signals.h"
#include "server/events.h"
#include "server/server.h"

enum {
    USUAL_KAFKA_PORT = 9092,
    USUAL_MQTT_PORT = 1883,
    USUAL_AMQP_PORT = 5672,
    USUAL_CONNECTIONS = 15000,
    MOST_CONNECTIONS = 1000000,
    USUAL_MESSAGE_BYTES = 64 << 20,
    MOST_MESSAGE_BYTES = 1 << 30,
    USUAL_LOGIN_SECONDS = 10,
    MALLOC_ARENAS = 2, /* glibc would give each thread one, and what a thread frees there is of no use to the others */
};

typedef struct {
    uint16_t number;
    bool is_off;
} Port;

typedef struct {
    ScriptSource script;
    DatabaseConfig database;
    ServerConfig server;
    const char *certificate, *key;
    Port kafka, mqtt, amqp, pg;
} Serve;

static bool take_data(void *target, const char *value, Error *err) {
    return flag_path("data", value, &((Serve *)target)->database.folder, err);
}

static bool take_files(void *target, const char *value, Error *err) {
    return flag_path("files", value, &((Serve *)target)->database.files, err);
}

static bool take_threads(void *target, const char *value, Error *err) {
    return flag_threads(value, &((Serve *)target)->database.threads, err);
}

static bool take_listen(void *target, const char *value, Error *err) {
    return address_parse(value, &((Serve *)target)->server.address) ||
           error_set(err, ERR_USAGE, "--listen takes an address such as 127.0.0.1, 0.0.0.0 or ::, not \"%s\"",
                     excerpt(str_of(value)).text);
}

static bool is_host(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.data[i]) && !strchr(".-_", text.data[i])) return false;
    return text.len && text.len < NI_MAXHOST;
}

/* HOST, HOST:PORT, IPV6 or [IPV6]:PORT. */
static bool take_advertise(void *target, const char *value, Error *err) {
    Serve *serve = target;
    Address address;
    Str host = str_of(value);
    const char *port = address_parse(value, &address) || str_ends_with(host, STR("]")) ? NULL : strrchr(value, ':');
    if (port) host.len = (size_t)(port - value);
    if (str_starts_with(host, STR("[")) && str_ends_with(host, STR("]"))) host = str_slice(host, 1, host.len - 1);
    host = arena_str(&serve->script.arena, host);
    serve->server.advertised_host = host.data;
    if ((is_host(host) || address_parse(host.data, &address)) &&
        (!port ||
         (flag_port("advertise", port + 1, &serve->server.advertised_port, err) && serve->server.advertised_port)))
        return true;
    return error_set(err, ERR_USAGE, "--advertise takes HOST or HOST:PORT, such as weir.example:9092, not \"%s\"",
                     excerpt(str_of(value)).text);
}

static bool is_off(const char *value) { return str_equal_nocase(str_of(value), STR("off")); }

static bool take_port(const char *name, const char *value, Port *port, Error *err) {
    port->is_off = is_off(value);
    return port->is_off || flag_port(name, value, &port->number, err);
}

static bool take_pg_port(void *target, const char *value, Error *err) {
    return take_port("pg-port", value, &((Serve *)target)->pg, err);
}

static bool take_kafka_port(void *target, const char *value, Error *err) {
    return take_port("kafka-port", value, &((Serve *)target)->kafka, err);
}

static bool take_mqtt_port(void *target, const char *value, Error *err) {
    return take_port("mqtt-port", value, &((Serve *)target)->mqtt, err);
}

static bool take_mqtt_max_keep_alive(void *target, const char *value, Error *err) {
    return flag_count("mqtt-max-keep-alive", value, UINT16_MAX, &((Serve *)target)->server.most_keep_alive, err);
}

static bool take_amqp_port(void *target, const char *value, Error *err) {
    return take_port("amqp-port", value, &((Serve *)target)->amqp, err);
}

static bool take_http_port(void *target UNUSED, const char *value, Error *err) {
    return is_off(value) ||
           error_set(err, ERR_UNSUPPORTED, "the HTTP protocol is not supported, so --http-port can only be off");
}

static bool refuse_config(void *target UNUSED, const char *value UNUSED, Error *err) {
    error_set(err, ERR_UNSUPPORTED, "--config is not supported");
    return error_hint(err, "Give the options on the command line.");
}

static bool take_allow_anonymous(void *target, const char *value UNUSED, Error *err UNUSED) {
    ((Serve *)target)->server.allows_anonymous = true;
    return true;
}

static bool take_tls_cert(void *target, const char *value, Error *err) {
    return flag_path("tls-cert", value, &((Serve *)target)->certificate, err);
}

static bool take_tls_key(void *target, const char *value, Error *err) {
    return flag_path("tls-key", value, &((Serve *)target)->key, err);
}

static bool take_require_tls(void *target, const char *value UNUSED, Error *err UNUSED) {
    ((Serve *)target)->server.needs_tls = true;
    return true;
}

static bool take_max_connections(void *target, const char *value, Error *err) {
    return flag_count("max-connections", value, MOST_CONNECTIONS, &((Serve *)target)->server.connections, err);
}

static bool take_max_message(void *target, const char *value, Error *err) {
    int64_t bytes;
    if (!parse_size(str_of(value), &bytes) || bytes < LOGIN_MESSAGE_BYTES || bytes > MOST_MESSAGE_BYTES)
        return error_set(err, ERR_USAGE, "--max-message takes a size from %dK to %dG, not \"%s\"",
                         LOGIN_MESSAGE_BYTES >> 10, MOST_MESSAGE_BYTES >> 30, excerpt(str_of(value)).text);
    ((Serve *)target)->server.message_bytes = (size_t)bytes;
    return true;
}

/* A bare number would be milliseconds, as in SQL, where most people mean seconds. */
static bool take_login_timeout(void *target, const char *value, Error *err) {
    int64_t *micros = &((Serve *)target)->server.login_micros;
    if (parse_duration(str_of(value), micros) && *micros > 0 && *micros <= MICROS_PER_DAY &&
        !is_digit(value[strlen(value) - 1]))
        return true;
    return error_set(err, ERR_USAGE, "--login-timeout takes a time of up to a day, such as 10s or 500ms, not \"%s\"",
                     excerpt(str_of(value)).text);
}

static const Flag flags[] = {
    {"data", 0, "DIR", take_data, "Where everything is kept (default: " USUAL_DATA_FOLDER ")"},
    {"listen", 0, "ADDRESS", take_listen, "An IPv4 or IPv6 address (default: 127.0.0.1)"},
    {"kafka-port", 0, "N|off", take_kafka_port, "The port for Kafka clients; 0 picks a free one (default: 9092)"},
    {"advertise", 0, "HOST[:PORT]", take_advertise,
     "Where Kafka clients are told to connect (default: where they did)"},
    {"mqtt-port", 0, "N|off", take_mqtt_port, "The port for MQTT clients, also over WebSocket (default: 1883)"},
    {"mqtt-max-keep-alive", 0, "SECONDS", take_mqtt_max_keep_alive,
     "The longest keep-alive of an MQTT 5 client (default: any)"},
    {"amqp-port", 0, "N|off", take_amqp_port, "The port for AMQP 0-9-1, AMQP 1.0 and JMS clients (default: 5672)"},
    {"pg-port", 0, "N|off", take_pg_port, "The port for PostgreSQL clients; 0 picks a free one (default: 7432)"},
    {"files", 0, "DIR", take_files, "The one folder whose files clients' SQL may name (default: none)"},
    {"set", 0, "NAME=VALUE", script_take_variable, "Fills in ${NAME} in INIT.sql"},
    {"threads", 0, "N", take_threads, "How many threads run jobs and queries (default: one for each core)"},
    {"allow-anonymous", 0, NULL, take_allow_anonymous, "Lets clients read and write without a password"},
    {"tls-cert", 0, "FILE", take_tls_cert, "Offers TLS, with this certificate or chain in PEM"},
    {"tls-key", 0, "FILE", take_tls_key, "Its private key in PEM"},
    {"require-tls", 0, NULL, take_require_tls, "Refuses clients that do not use TLS"},
    {"max-connections", 0, "N", take_max_connections, "The most clients at once (default: 15000)"},
    {"max-message", 0, "SIZE", take_max_message, "The largest message that a client may send (default: 64M)"},
    {"login-timeout", 0, "DURATION", take_login_timeout, "How long a client may take to log in (default: 10s)"},
    {"http-port", 0, "off", take_http_port},
    {"config", 0, "FILE", refuse_config},
    {0},
};

static bool load_script(Serve *serve, int count, char **files, Error *err) {
    if (count > 1) return error_set(err, ERR_USAGE, "weir serve takes at most one file of SQL");
    return !count || script_load(&serve->script, count, files, err);
}

static bool flags_agree(const Serve *serve, Error *err) {
    if (!serve->certificate != !serve->key) return error_set(err, ERR_USAGE, "--tls-cert and --tls-key go together");
    return serve->certificate || !serve->server.needs_tls ||
           error_set(err, ERR_USAGE, "--require-tls needs --tls-cert and --tls-key");
}

static bool make_first_administrator(Database *database, Error *err) {
    const char *password = getenv("WEIR_ADMIN_PASSWORD");
    if (!password || database_has_users(database)) return true;
    if (!operator_add_user(database, STR("admin"), str_of(password), err) ||
        !operator_make_administrator(database, STR("admin"), err))
        return error_prefix(err, "WEIR_ADMIN_PASSWORD: ");
    log_event("made the user admin from WEIR_ADMIN_PASSWORD");
    return true;
}

static bool listen_for(Server *server, const ProtocolType *protocol, Port port, Error *err) {
    Address bound;
    if (port.is_off) return true;
    if (!server_listen(server, protocol, port.number, &bound, err)) return false;
    log_event("listening for %s clients on %s", protocol->name, address_text(&bound).text);
    return true;
}

/* The script runs before the server opens, since it may make the users without which that would be refused. */
static bool serve_database(Serve *serve, Error *err) {
    Database *database = serve->server.database;
    if (!make_first_administrator(database, err)) return false;
    if (serve->script.sql.len && !database_run_script(database, serve->script.sql, err)) return false;
    Server *server = server_open(&serve->server, err);
    bool ok = server && listen_for(server, &protocol_kafka, serve->kafka, err) &&
              listen_for(server, &protocol_mqtt, serve->mqtt, err) &&
              listen_for(server, &protocol_amqp, serve->amqp, err) &&
              listen_for(server, &protocol_postgres, serve->pg, err);
    if (ok) {
        if (serve->kafka.is_off && serve->mqtt.is_off && serve->amqp.is_off && serve->pg.is_off)
            log_event("running, with every port off");
        server_run(server);
        log_event("stopping");
    }
    server_close(server);
    return ok;
}

static bool run_server(Serve *serve, Error *err) {
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    JobControl *control = signals_take_control(err);
    if (!control) return false;
    control->can_stop = true;
    serve->server.stop_descriptor = control->stop_signal;
    if (serve->certificate && !(serve->server.identity = tls_identity_load(serve->certificate, serve->key, err)))
        return false;
    if (!(serve->server.database = database_open(&serve->database, err))) return false;
    bool ok = serve_database(serve, err);
    return database_close(serve->server.database, ok ? err : &(Error){0}) && ok;
}

int command_serve(int argc, char **argv) {
    Serve serve = {
        .database = {.folder = USUAL_DATA_FOLDER, .threads = usual_threads(), .report = log_report},
        .server = {.connections = USUAL_CONNECTIONS,
                   .message_bytes = USUAL_MESSAGE_BYTES,
                   .login_micros = USUAL_LOGIN_SECONDS * MICROS_PER_SECOND},
        .kafka = {USUAL_KAFKA_PORT},
        .mqtt = {USUAL_MQTT_PORT},
        .amqp = {USUAL_AMQP_PORT},
        .pg = {USUAL_PG_PORT},
    };
    address_parse("localhost", &serve.server.address);
    Error err = {0};
    int status = EXIT_SUCCESS;
    int first = flags_parse(argc, argv,
                            "Usage: weir serve [INIT.sql] [OPTIONS]\n\n"
                            "Runs those statements of INIT.sql that have not run before, and then serves clients\n"
                            "until SIGINT or SIGTERM.",
                            flags, &serve, &err);
    if (first < 0 || !flags_agree(&serve, &err) || !load_script(&serve, argc - first, argv + first, &err))
        status = report_error(&err, serve.script.sql, EXIT_WRONG_USE);
    else if (!run_server(&serve, &err))
        status = report_error(&err, serve.script.sql, status_of(&err));
    tls_identity_free(serve.server.identity);
    arena_free(&serve.script.arena);
    return status;
}
