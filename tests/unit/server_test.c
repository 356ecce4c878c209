/* server_test.c: the server on real sockets, with a toy protocol and a stand-in for the database. The server has a
 * thread, and the test is its clients. */
#include "unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/admission.h"
#include "server/connection.h"

struct Database {
    int descriptor;
    _Atomic Timestamp due;
    Peer *waiting; /* woken when that is due */
    atomic_size_t tends;
};

Timestamp database_tend(Database *database) {
    database->tends++;
    eventfd_read(database->descriptor, &(eventfd_t){0});
    if (!database->waiting) return TIME_NEVER;
    if (database->due > clock_now()) return database->due;
    buf_puts(&database->waiting->out, "due\n");
    database->waiting->wake(database->waiting);
    database->waiting = NULL;
    return TIME_NEVER;
}

int database_descriptor(const Database *database) { return database->descriptor; }
bool database_has_users(Database *database UNUSED) { return false; }

/* The toy protocol answers each line with itself, but for the commands in `obey`. */
typedef struct {
    Conversation base;
    size_t owed; /* bytes of 'x' */
    bool spins;
} Toy;

static atomic_size_t open_toys, most_output, most_input;

static Conversation *toy_open(Peer *peer) {
    Toy *toy = mem_zalloc(sizeof *toy);
    toy->base.peer = peer;
    open_toys++;
    buf_puts(&peer->out, peer->is_one_too_many ? "full\n" : "hello\n");
    if (peer->is_one_too_many) peer->close(peer);
    return &toy->base;
}

static void obey(Toy *toy, Str line) {
    Peer *peer = toy->base.peer;
    if (str_equal(line, STR("login"))) peer->logged_in(peer);
    if (str_equal(line, STR("pour"))) toy->owed = 32 << 20;
    if (str_equal(line, STR("spin"))) toy->spins = true;
    if (str_equal(line, STR("wait"))) peer->database->waiting = peer;
    if (str_equal(line, STR("bye"))) peer->close(peer);
    buf_printf(&peer->out, "%.*s\n", STR_ARG(line));
}

static size_t toy_advance(Conversation *conversation, Str input) {
    Toy *toy = (Toy *)conversation;
    Peer *peer = conversation->peer;
    size_t used = 0;
    most_input = MAX(most_input, input.len);
    while (!peer_is_full(peer)) {
        const char *end = used < input.len ? memchr(input.data + used, '\n', input.len - used) : NULL;
        if (toy->owed) {
            buf_fill(&peer->out, 'x', 1024);
            toy->owed -= 1024;
        } else if (end) {
            obey(toy, str_slice(input, used, (size_t)(end - input.data)));
            used = (size_t)(end - input.data) + 1;
        } else {
            break;
        }
    }
    most_output = MAX(most_output, peer->out.len + peer->unsent);
    if (toy->spins) peer->wake(peer);
    return used;
}

static void toy_farewell(Conversation *conversation) { buf_puts(&conversation->peer->out, "farewell\n"); }

static void toy_close(Conversation *conversation) {
    free(conversation);
    open_toys--;
}

static const ProtocolType toy_protocol = {
    .name = "toy", .open = toy_open, .advance = toy_advance, .farewell = toy_farewell, .close = toy_close};

typedef struct {
    Database database;
    ServerConfig config;
    Server *server;
    Address address;
    pthread_t thread;
} Rig;

static void *run_server(void *server) {
    server_run(server);
    server_close(server);
    return NULL;
}

static void configure(Rig *rig, const char *address) {
    *rig = (Rig){.database = {.descriptor = eventfd(0, EFD_NONBLOCK)}};
    rig->config = (ServerConfig){.database = &rig->database,
                                 .connections = 2,
                                 .message_bytes = 4 << 20,
                                 .login_micros = MICROS_PER_HOUR,
                                 .stop_descriptor = eventfd(0, 0)};
    assert_true(address_parse(address, &rig->config.address));
    most_input = most_output = 0;
}

static void start(Rig *rig) {
    Error err;
    rig->server = server_open(&rig->config, &err);
    if (!rig->server || !server_listen(rig->server, &toy_protocol, 0, &rig->address, &err)) fail_msg("%s", err.message);
    pthread_create(&rig->thread, NULL, run_server, rig->server);
}

static void stop(Rig *rig) {
    eventfd_write(rig->config.stop_descriptor, 1);
    pthread_join(rig->thread, NULL);
    assert_int_equal(open_toys, 0);
    close(rig->config.stop_descriptor);
    close(rig->database.descriptor);
}

static void say(int client, const char *text) { assert_int_equal(write(client, text, strlen(text)), strlen(text)); }

static void expect(int client, const char *text) {
    char got[64];
    ssize_t len = recv(client, got, strlen(text), MSG_WAITALL);
    assert_str((Str){got, (size_t)MAX(len, 0)}, text);
}

static void expect_end(int client) {
    assert_int_equal(read(client, &(char){0}, 1), 0);
    close(client);
}

static int dial(const Rig *rig) {
    int client = socket(rig->address.any.sa_family, SOCK_STREAM, 0);
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60}, sizeof(struct timeval));
    assert_int_equal(connect(client, &rig->address.any, sizeof rig->address), 0);
    return client;
}

static int greeted(const Rig *rig) {
    int client = dial(rig);
    expect(client, "hello\n");
    return client;
}

static void ask(int client, const char *line) {
    say(client, line);
    expect(client, line);
}

/* Sends bytes that end no line until they stay unread, and returns how many. */
static size_t flood(int client, int other) {
    static const char filler[16 << 10];
    size_t total = 0;
    for (int refusals = 0; refusals < 20 && total < 256 << 20;) {
        ssize_t len = send(client, filler, sizeof filler, MSG_DONTWAIT);
        total += (size_t)MAX(len, 0);
        refusals = len < 0 ? refusals + 1 : 0;
        if (len < 0) ask(other, "turn\n");
    }
    return total;
}

static void messages_are_put_together_and_the_server_says_farewell(UNUSED void **state) {
    Rig rig;
    configure(&rig, "localhost");
    start(&rig);
    int client = greeted(&rig);
    say(client, "one\ntw");
    expect(client, "one\n");
    say(client, "o\nthree\nf");
    expect(client, "two\nthree\n");
    say(client, "our\n");
    expect(client, "four\n");
    stop(&rig);
    expect(client, "farewell\n");
    expect_end(client);
}

static void a_slow_reader_costs_bounded_memory_and_loses_nothing(UNUSED void **state) {
    Rig rig;
    configure(&rig, "127.0.0.1");
    start(&rig);
    int slow = greeted(&rig), other = greeted(&rig);
    say(slow, "login\npour\nlast\n");
    assert_in_range(flood(slow, other), 0, 128 << 20);
    assert_in_range(most_input, 0, 2 * READ_BYTES);
    expect(slow, "login\npour\n");
    assert_int_equal(recv(slow, NULL, 32 << 20, MSG_WAITALL | MSG_TRUNC), 32 << 20);
    expect(slow, "last\n");
    assert_in_range(most_output, PEER_FULL_BYTES, PEER_FULL_BYTES + 1024);
    stop(&rig);
    close(slow);
    close(other);
}

static void little_is_read_before_a_login_and_one_message_after(UNUSED void **state) {
    for (int logs_in = 0; logs_in < 2; logs_in++) {
        Rig rig;
        configure(&rig, "127.0.0.1");
        start(&rig);
        int client = greeted(&rig), other = greeted(&rig);
        if (logs_in) ask(client, "login\n");
        size_t limit = logs_in ? rig.config.message_bytes : LOGIN_MESSAGE_BYTES;
        while (most_input <= limit) flood(client, other);
        flood(client, other);
        assert_in_range(most_input, limit, limit + READ_BYTES + 64);
        stop(&rig);
        close(client);
        close(other);
    }
}

static void a_busy_client_keeps_no_other_waiting(UNUSED void **state) {
    Rig rig;
    configure(&rig, "127.0.0.1");
    start(&rig);
    int busy = greeted(&rig);
    ask(busy, "spin\n");
    int other = greeted(&rig);
    ask(other, "me too\n");
    stop(&rig);
    close(busy);
    close(other);
}

static void a_client_that_has_stopped_sending_gets_its_answers(UNUSED void **state) {
    Rig rig;
    configure(&rig, "127.0.0.1");
    start(&rig);
    int client = greeted(&rig);
    say(client, "pour\nlast\n");
    shutdown(client, SHUT_WR);
    expect(client, "pour\n");
    assert_int_equal(recv(client, NULL, 32 << 20, MSG_WAITALL | MSG_TRUNC), 32 << 20);
    expect(client, "last\n");
    expect_end(client);
    stop(&rig);
}

static void connections_past_the_limit_are_refused_until_one_ends(UNUSED void **state) {
    Rig rig;
    configure(&rig, "127.0.0.1");
    start(&rig);
    int first = greeted(&rig), second = greeted(&rig), refused[SPARE_SOCKETS];
    ask(first, "bye\n");
    int third = greeted(&rig); /* though the first lingers */
    for (size_t i = 1; i < SPARE_SOCKETS; i++) expect(refused[i] = dial(&rig), "full\n");
    expect_end(dial(&rig));
    ask(second, "still here\n");
    stop(&rig);
    for (size_t i = 1; i < SPARE_SOCKETS; i++) expect_end(refused[i]);
    expect_end(first);
    close(second);
    close(third);
}

static void a_client_that_does_not_log_in_is_closed(UNUSED void **state) {
    Rig rig;
    configure(&rig, "127.0.0.1");
    rig.config.login_micros = 20 * MICROS_PER_MILLI;
    start(&rig);
    int64_t before = clock_elapsed();
    expect_end(greeted(&rig));
    assert_true(clock_elapsed() - before >= rig.config.login_micros);
    stop(&rig);
}

static void the_database_is_tended_when_it_asks_and_not_otherwise(UNUSED void **state) {
    Rig rig;
    configure(&rig, "127.0.0.1");
    start(&rig);
    int client = greeted(&rig);
    ask(client, "login\n");
    rig.database.due = clock_now() + 50 * MICROS_PER_MILLI;
    ask(client, "wait\n");
    expect(client, "due\n");
    assert_true(clock_now() >= rig.database.due);

    rig.database.due = TIME_NEVER;
    ask(client, "wait\n");
    poll(NULL, 0, 50);
    rig.database.due = 0;
    eventfd_write(rig.database.descriptor, 1);
    expect(client, "due\n");
    assert_in_range(rig.database.tends, 5, 16);
    stop(&rig);
    close(client);
}

static void only_loopback_is_open_without_users(UNUSED void **state) {
    static const struct {
        const char *text, *shown;
        bool is_loopback;
    } addresses[] = {
        {"127.9.0.1", "127.9.0.1:80", true},
        {"::1", "[::1]:80", true},
        {"::ffff:7f00:1", "[::ffff:127.0.0.1]:80", true},
        {"0.0.0.0", "0.0.0.0:80", false},
        {"::", "[::]:80", false},
        {"::ffff:c000:27f", "[::ffff:192.0.2.127]:80"},
    };
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        Rig rig;
        configure(&rig, addresses[i].text);
        Address address = address_with_port(rig.config.address, 80);
        assert_string_equal(address_text(&address).text, addresses[i].shown);
        Server *server = server_open(&rig.config, &(Error){0}); /* which does not listen yet */
        assert_int_equal(server != NULL, addresses[i].is_loopback);
        server_close(server);
    }

    static const struct {
        Admission admission;
        bool has_users;
        LoginKind ann, anonymous;
    } cases[] = {
        {{.is_loopback = true}, false, LOGIN_OPEN, LOGIN_OPEN},
        {{.is_loopback = true}, true, LOGIN_USER, LOGIN_USER},
        {{0}, false, LOGIN_USER, LOGIN_USER}, /* the last user was dropped */
        {{0}, true, LOGIN_USER, LOGIN_USER},
        {{.allows_anonymous = true}, false, LOGIN_ANONYMOUS, LOGIN_ANONYMOUS},
        {{.allows_anonymous = true}, true, LOGIN_USER, LOGIN_ANONYMOUS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(admission_kind(cases[i].admission, cases[i].has_users, STR("ann")), cases[i].ann);
        assert_int_equal(admission_kind(cases[i].admission, cases[i].has_users, STR("anonymous")), cases[i].anonymous);
    }
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_put_together_and_the_server_says_farewell),
        cmocka_unit_test(a_slow_reader_costs_bounded_memory_and_loses_nothing),
        cmocka_unit_test(little_is_read_before_a_login_and_one_message_after),
        cmocka_unit_test(a_busy_client_keeps_no_other_waiting),
        cmocka_unit_test(a_client_that_has_stopped_sending_gets_its_answers),
        cmocka_unit_test(connections_past_the_limit_are_refused_until_one_ends),
        cmocka_unit_test(a_client_that_does_not_log_in_is_closed),
        cmocka_unit_test(the_database_is_tended_when_it_asks_and_not_otherwise),
        cmocka_unit_test(only_loopback_is_open_without_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
