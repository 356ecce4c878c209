/* server.c: the listeners, and the turns of libuv's loop. */
#include "server/server.h"

#include <sys/resource.h>

#include "server/admission.h"
#include "server/connection.h"
#include "server/events.h"

enum { FILE_DESCRIPTORS = 1024 }; /* kept from connections, for the database; but no more than half of them all */

typedef struct Listener {
    uv_tcp_t socket;
    const ProtocolType *protocol;
    void *shared;
    struct Listener *next;
} Listener;

struct Server {
    ServerConfig config;
    uv_loop_t loop;
    uv_prepare_t before_wait;
    uv_idle_t busy; /* while it is active, the loop does not wait */
    uv_timer_t alarm;
    uv_poll_t database_news, stop_request;
    Listener *listeners;
    Connections connections;
};

/* These only end the wait: the work is done before the next. */
static void on_busy(uv_idle_t *handle UNUSED) {}
static void on_alarm(uv_timer_t *handle UNUSED) {}
static void on_database_news(uv_poll_t *handle UNUSED, int status UNUSED, int events UNUSED) {}

static void on_stop_request(uv_poll_t *handle, int status UNUSED, int events UNUSED) { uv_stop(handle->loop); }

static void limit_wait(Server *server, int64_t micros) {
    if (micros <= 0)
        uv_idle_start(&server->busy, on_busy);
    else
        uv_idle_stop(&server->busy);
    if (micros <= 0 || micros == TIME_NEVER) {
        uv_timer_stop(&server->alarm);
    } else {
        uv_update_time(&server->loop);
        uv_timer_start(&server->alarm, on_alarm, (uint64_t)(micros - 1) / MICROS_PER_MILLI + 1, 0);
    }
}

static void before_wait(uv_prepare_t *handle) {
    Server *server = handle->loop->data;
    Timestamp due = database_tend(server->config.database);
    if (connections_take_turn(&server->connections)) due = database_tend(server->config.database);
    int64_t database_in = due == TIME_NEVER ? TIME_NEVER : MAX(due, 0) - clock_now();
    int64_t connections_in = connections_due_in(&server->connections);
    limit_wait(server, MIN(database_in, connections_in));
}

static void on_connection(uv_stream_t *socket, int status) {
    Server *server = socket->loop->data;
    const Listener *listener = (const Listener *)socket;
    if (status < 0)
        log_event("cannot accept a %s client: %s", listener->protocol->name, uv_strerror(status));
    else
        connections_accept(&server->connections, socket, listener->protocol, listener->shared);
}

/* So that clients can never take the descriptors that the database needs. */
static size_t affordable_connections(size_t wanted) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    size_t descriptors = limit.rlim_cur, kept = MIN(descriptors / 2, FILE_DESCRIPTORS) + SPARE_SOCKETS;
    size_t most = descriptors > kept ? descriptors - kept : 1;
    if (most < wanted)
        log_event("the limit of %zu open files allows %zu connections, not %zu", descriptors, most, wanted);
    return MIN(most, wanted);
}

static bool check_admission(const ServerConfig *config, Error *err) {
    Admission admission = {address_is_loopback(&config->address), config->allows_anonymous};
    if (database_has_users(config->database) || admission_kind(admission, false, (Str){0}) != LOGIN_USER) return true;
    error_set(err, ERR_USAGE, "a server that other machines can reach needs users, and there are none");
    return error_hint(err, "Set WEIR_ADMIN_PASSWORD, run `weir user add NAME --admin`, or pass --allow-anonymous.");
}

static int watch(Server *server, uv_poll_t *handle, int descriptor, uv_poll_cb readable) {
    int status = uv_poll_init(&server->loop, handle, descriptor);
    return status < 0 ? status : uv_poll_start(handle, UV_READABLE, readable);
}

Server *server_open(const ServerConfig *config, Error *err) {
    if (!check_admission(config, err)) return NULL;
    Server *server = mem_zalloc(sizeof *server);
    server->config = *config;
    server->config.connections = affordable_connections(config->connections);
    connections_init(&server->connections, &server->config);
    int status = uv_loop_init(&server->loop);
    if (status < 0) {
        free(server);
    } else {
        server->loop.data = server;
        uv_idle_init(&server->loop, &server->busy);
        uv_timer_init(&server->loop, &server->alarm);
        uv_prepare_init(&server->loop, &server->before_wait);
        uv_prepare_start(&server->before_wait, before_wait);
        status = watch(server, &server->database_news, database_descriptor(config->database), on_database_news);
        if (status == 0) status = watch(server, &server->stop_request, config->stop_descriptor, on_stop_request);
        if (status == 0) return server;
        server_close(server);
    }
    error_set(err, ERR_IO, "cannot wait for events: %s", uv_strerror(status));
    return NULL;
}

bool server_listen(Server *server, const ProtocolType *protocol, uint16_t port, Address *bound, Error *err) {
    void *shared = NULL;
    if (protocol->start && !(shared = protocol->start(server->config.database, err))) return false;
    Listener *listener = mem_alloc(sizeof *listener);
    *listener = (Listener){.protocol = protocol, .shared = shared, .next = server->listeners};
    server->listeners = listener;
    uv_tcp_init(&server->loop, &listener->socket);
    *bound = address_with_port(server->config.address, port);
    int status = uv_tcp_bind(&listener->socket, &bound->any, 0);
    if (status == 0) status = uv_listen((uv_stream_t *)&listener->socket, SOMAXCONN, on_connection);
    if (status == 0) status = uv_tcp_getsockname(&listener->socket, &bound->any, &(int){sizeof *bound});
    return status == 0 ||
           error_set(err, status == UV_EADDRINUSE ? ERR_BUSY : ERR_IO, "cannot listen for %s clients on %s: %s",
                     protocol->name, address_text(bound).text, uv_strerror(status));
}

void server_run(Server *server) { uv_run(&server->loop, UV_RUN_DEFAULT); }

static void close_handle(uv_handle_t *handle, void *context UNUSED) {
    if (!uv_is_closing(handle)) uv_close(handle, NULL);
}

void server_close(Server *server) {
    if (!server) return;
    connections_close(&server->connections);
    uv_walk(&server->loop, close_handle, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    for (Listener *listener; (listener = server->listeners);) {
        server->listeners = listener->next;
        if (listener->protocol->stop) listener->protocol->stop(listener->shared);
        free(listener);
    }
    free(server);
}
