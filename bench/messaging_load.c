/* messaging_load.c: moves messages through a broker on loopback, and checks that each arrives once, whole and in order.
 *
 *     messaging_load mqtt|amqp PORT TASK NAME LANES WINDOW MESSAGES MILLISECONDS RATE
 *
 * A lane is a queue, or a topic and a session, called NAME-0, NAME-1 and so on. Its publisher has at most WINDOW
 * messages that are not confirmed, and its subscriber at most WINDOW that it has not acknowledged. Publishers stop
 * after MESSAGES each, or after MILLISECONDS; 0 is no limit. With a RATE, a publisher's message n is due n / RATE
 * seconds after the start, and its latency counts from then. The tasks:
 *
 *     flow    a publisher and a subscriber for each lane
 *     fill    only the publishers
 *     drain   only the subscribers, who expect MESSAGES each
 *     idle    one client for each lane, which sends itself MESSAGES, waits until standard input ends, and does so again
 *
 * When all have been confirmed and have arrived, it prints a line of JSON. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "messaging_load/link.h"

enum { PATIENCE_MICROS = 30 * MICROS_PER_SECOND, READ_BYTES = 256 << 10, NOISE_BYTES = 1 << 20 };
enum { CONNECTING_AT_ONCE = 50 }; /* Mosquitto's listener holds 100 */

typedef enum { FLOW, FILL, DRAIN, IDLE } Task;

typedef struct {
    uint64_t number;
    int64_t due;
    char noise[BODY_BYTES - 16];
} Body;

static struct {
    const Wire *wire;
    Task task;
    const char *name;
    uint64_t port, lanes, window, messages, millis, rate;
} options;

static Link *links;
static struct pollfd *sockets; /* one for each link */
static size_t link_count;
static char noise[NOISE_BYTES + BODY_BYTES];
static Buf latencies; /* int64_t */

void fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("messaging_load: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(1);
}

static const char *noise_of(uint64_t number) { return noise + number * 7919 % NOISE_BYTES; }

void link_confirm(Link *link, uint64_t number) {
    if (number <= link->confirmed || number > link->sent || link->is_confirmed[number % link->window])
        fail("%s: message %" PRIu64 " was confirmed twice, or before it was sent", link->lane, number);
    link->is_confirmed[number % link->window] = true;
    for (bool *next; *(next = &link->is_confirmed[(link->confirmed + 1) % link->window]); link->confirmed++)
        *next = false;
}

void link_receive(Link *link, Str bytes) {
    Body body;
    if (bytes.len != sizeof body) fail("%s: a message has %zu bytes", link->lane, bytes.len);
    memcpy(&body, bytes.data, sizeof body);
    if (body.number != ++link->received)
        fail("%s: message %" PRIu64 " came in the place of %" PRIu64, link->lane, body.number, link->received);
    if (link->is_leaving) fail("%s: more messages came than were expected", link->lane);
    if (memcmp(body.noise, noise_of(body.number), sizeof body.noise) != 0)
        fail("%s: message %" PRIu64 " was changed", link->lane, body.number);
    if (options.rate) BUF_PUSH(&latencies, int64_t, clock_elapsed() - body.due);
}

static void hang_up(size_t at) {
    close(sockets[at].fd);
    sockets[at].fd = -1;
    links[at].is_ready = false;
}

static void send_output(size_t at) {
    Buf *out = &links[at].out;
    ssize_t sent = out->len ? send(sockets[at].fd, out->data, out->len, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    if (sent < 0 && errno != EAGAIN) fail("%s: cannot send: %s", links[at].lane, strerror(errno));
    buf_cut(out, 0, (size_t)MAX(sent, 0));
    sockets[at].events = out->len ? POLLIN | POLLOUT : POLLIN;
}

static void take_input(size_t at) {
    static char received[2 * READ_BYTES];
    Link *link = &links[at];
    if (link->in.len > READ_BYTES) fail("%s: the broker's packet is too long", link->lane);
    if (link->in.len) memcpy(received, link->in.data, link->in.len);
    ssize_t len = recv(sockets[at].fd, received + link->in.len, READ_BYTES, 0);
    if (len <= 0 && !link->is_leaving) fail("%s: the broker has closed the connection", link->lane);
    Str input = {received, link->in.len + (size_t)MAX(len, 0)};
    link->in.len = 0;
    buf_put(&link->in, str_from(input, options.wire->take(link, input)));
    if (link->is_leaving && (len <= 0 || !link->is_ready)) hang_up(at);
}

/* One turn for the links from `first` on: it sends, waits for input but no longer than `until`, and takes that in. */
static void exchange(size_t first, int64_t until) {
    for (size_t i = first; i < link_count; i++) send_output(i);
    int64_t now = clock_elapsed(), micros = until == TIME_NEVER ? PATIENCE_MICROS : MAX(until - now, 0);
    struct timespec wait = {micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND * 1000};
    int ready = ppoll(sockets + first, link_count - first, &wait, NULL);
    if (ready < 0) fail("cannot wait: %s", strerror(errno));
    if (!ready && until == TIME_NEVER) fail("the broker has gone silent, and messages or answers are missing");
    for (size_t i = first; i < link_count; i++)
        if (sockets[i].revents & ~POLLOUT) take_input(i);
}

static void await_links(size_t first, bool to_be_ready) {
    for (size_t i = first; i < link_count; i++)
        while (links[i].is_ready != to_be_ready) exchange(first, TIME_NEVER);
}

static void add_link(uint64_t lane, bool publishes, bool subscribes) {
    Link *link = &links[link_count];
    *link = (Link){.window = (uint16_t)options.window, .publishes = publishes, .subscribes = subscribes};
    link->is_confirmed = mem_zalloc(options.window);
    snprintf(link->lane, sizeof link->lane, "%s-%" PRIu64, options.name, lane);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)options.port), {htonl(INADDR_LOOPBACK)}};
    int fd = sockets[link_count++].fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        fail("cannot connect: %s", strerror(errno));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    options.wire->greet(link);
}

static void add_links(bool publish, bool subscribe) {
    for (uint64_t lane = 0; lane < options.lanes;) {
        size_t first = link_count;
        while (lane < options.lanes && link_count - first < CONNECTING_AT_ONCE) add_link(lane++, publish, subscribe);
        await_links(first, true);
    }
}

/* Sends what is due and fits in the window. Gives when the next is due, if it need wait for nothing else. */
static int64_t publish(Link *link, uint64_t most, int64_t start, int64_t now) {
    while (link->sent < most && link->sent - link->confirmed < link->window) {
        Body body = {link->sent + 1};
        body.due = options.rate ? start + (int64_t)(link->sent * MICROS_PER_SECOND / options.rate) : now;
        if (body.due > now) return body.due;
        memcpy(body.noise, noise_of(body.number), sizeof body.noise);
        options.wire->publish(link, (Str){(const char *)&body, sizeof body});
        link->sent++;
    }
    return TIME_NEVER;
}

static int compare_latencies(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_result(uint64_t messages, int64_t micros) {
    int64_t *sorted = BUF_ITEMS(&latencies, int64_t);
    size_t count = BUF_COUNT(&latencies, int64_t);
    printf("{\"messages\": %" PRIu64 ", \"micros\": %" PRId64, messages, micros);
    if (count) {
        qsort(sorted, count, sizeof *sorted, compare_latencies);
        printf(", \"p50_micros\": %" PRId64 ", \"p99_micros\": %" PRId64, sorted[count / 2], sorted[count * 99 / 100]);
    }
    puts("}");
    fflush(stdout);
}

/* Until each publisher has sent `most` in all, or the time is up. */
static void move_messages(uint64_t most) {
    int64_t start = clock_elapsed();
    for (;;) {
        int64_t now = clock_elapsed(), next = TIME_NEVER;
        bool is_late = options.millis && now - start >= (int64_t)options.millis * MICROS_PER_MILLI;
        uint64_t sent = options.task == DRAIN ? most * options.lanes : 0, unconfirmed = 0, received = 0;
        for (Link *link = links; link < links + link_count; link++) {
            int64_t due = link->publishes && !is_late ? publish(link, most, start, now) : TIME_NEVER;
            next = MIN(next, due);
            sent += link->sent;
            unconfirmed += link->sent - link->confirmed;
            received += link->received;
        }
        if (received > sent) fail("more messages came than were expected");
        if (next == TIME_NEVER && !unconfirmed && (options.task == FILL || received == sent)) {
            print_result(sent, now - start);
            return;
        }
        exchange(0, next);
    }
}

static bool read_options(int argc, char **argv) {
    static const char *const tasks[] = {"flow", "fill", "drain", "idle"};
    if (argc != 10) return false;
    options.wire = !strcmp(argv[1], wire_mqtt.name) ? &wire_mqtt : !strcmp(argv[1], wire_amqp.name) ? &wire_amqp : NULL;
    options.port = strtoull(argv[2], NULL, 10);
    while (options.task < COUNT_OF(tasks) && strcmp(argv[3], tasks[options.task]) != 0) options.task++;
    options.name = argv[4];
    uint64_t *numbers[] = {&options.lanes, &options.window, &options.messages, &options.millis, &options.rate};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = strtoull(argv[5 + i], NULL, 10);
    bool has_end = options.messages || (options.millis && options.task <= FILL);
    return options.wire && options.task < COUNT_OF(tasks) && options.lanes && options.window &&
           options.window <= MOST_WINDOW && has_end;
}

int main(int argc, char **argv) {
    if (!read_options(argc, argv))
        fail("usage: messaging_load mqtt|amqp PORT flow|fill|drain|idle NAME LANES WINDOW MESSAGES MILLISECONDS RATE");
    unsigned short seed[3] = {1};
    for (size_t i = 0; i < sizeof noise; i++) noise[i] = (char)(nrand48(seed) >> 16);
    prctl(PR_SET_TIMERSLACK, 1); /* or each sleep may last 50 microseconds longer */
    links = mem_zalloc(2 * options.lanes * sizeof *links);
    sockets = mem_zalloc(2 * options.lanes * sizeof *sockets);
    if (options.task != FILL) add_links(options.task == IDLE, true);
    if (options.task <= FILL) add_links(true, false);
    move_messages(options.messages ? options.messages : UINT64_MAX);
    if (options.task == IDLE) {
        while (getchar() != EOF) {
        }
        move_messages(2 * options.messages);
    }
    for (Link *link = links; link < links + link_count; link++) {
        link->is_leaving = true;
        options.wire->leave(link);
    }
    await_links(0, false);
    return 0;
}
