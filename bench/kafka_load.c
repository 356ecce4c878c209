/* kafka_load.c: sends records to a topic on a fixed schedule, and notes when each record of another topic arrives.
 *
 *     kafka_load ADDRESS INPUT OUTPUT RATE < events > results
 *
 * An event is a line of a key, a space and a value; event n is due n / RATE seconds after the start, whatever became of
 * those before it. The first line printed is that start, in microseconds of CLOCK_MONOTONIC. Each other is the time at
 * which a result arrived, a space and its value. Results are read from the end that OUTPUT had beforehand, until there
 * is one for each event and a little longer, or until they stop coming. */
#include <inttypes.h>
#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/buf.h"
#include "base/clock.h"

enum { PATIENCE_MS = 60000, AFTERMATH_MS = 300, SETTLING_MICROS = 200 * MICROS_PER_MILLI, RESULT_BYTES = 192 };

enum { BATCH_EVENTS = 10000, MOST_IN_FLIGHT = 5 };

typedef struct {
    rd_kafka_topic_t *topic;
    size_t expected;
    Buf lines;
} Listener;

static void must(bool ok, const char *problem) {
    if (ok) return;
    fprintf(stderr, "kafka_load: %s\n", problem);
    exit(1);
}

static void must_succeed(rd_kafka_resp_err_t code) { must(!code, rd_kafka_err2str(code)); }

static void check_delivery(rd_kafka_t *client UNUSED, const rd_kafka_message_t *message, void *context UNUSED) {
    must_succeed(message->err);
}

static rd_kafka_t *client_new(rd_kafka_type_t type, const char *address, const char *const settings[][2]) {
    char problem[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    must(!rd_kafka_conf_set(conf, "bootstrap.servers", address, problem, sizeof problem), problem);
    for (; (*settings)[0]; settings++)
        must(!rd_kafka_conf_set(conf, (*settings)[0], (*settings)[1], problem, sizeof problem), problem);
    if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf, check_delivery);
    rd_kafka_t *client = rd_kafka_new(type, conf, problem, sizeof problem);
    must(client, problem);
    return client;
}

static rd_kafka_t *producer_new(const char *address) {
    static const char *const settings[][2] = {
        {"enable.idempotence", "true"}, {"linger.ms", "0"}, {"socket.nagle.disable", "true"}, {0}};
    return client_new(RD_KAFKA_PRODUCER, address, settings);
}

static rd_kafka_t *consumer_new(const char *address) {
    static const char *const settings[][2] = {
        {"isolation.level", "read_committed"}, {"socket.nagle.disable", "true"}, {"enable.auto.commit", "false"}, {0}};
    return client_new(RD_KAFKA_CONSUMER, address, settings);
}

/* This also makes the connection. */
static int64_t end_of(rd_kafka_t *client, const char *topic) {
    int64_t start = 0, end = 0;
    must_succeed(rd_kafka_query_watermark_offsets(client, topic, 0, &start, &end, PATIENCE_MS));
    return end;
}

static void *listen_for_results(void *context) {
    Listener *self = context;
    rd_kafka_message_t *message;
    for (size_t n = 0; (message = rd_kafka_consume(self->topic, 0, n < self->expected ? PATIENCE_MS : AFTERMATH_MS));
         n++) {
        must_succeed(message->err);
        buf_printf(&self->lines, "%" PRId64 " %.*s\n", clock_elapsed(), (int)message->len, (char *)message->payload);
        rd_kafka_message_destroy(message);
    }
    return NULL;
}

static void sleep_until(int64_t micros) {
    struct timespec until = {micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND * 1000};
    if (clock_elapsed() < micros) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static bool next_event(Str *events, rd_kafka_message_t *message) {
    Str key, value;
    if (!str_next_part(events, '\n', &value) || !str_next_part(&value, ' ', &key)) return false;
    *message = (rd_kafka_message_t){
        .key = (void *)key.data, .key_len = key.len, .payload = (void *)value.data, .len = value.len};
    return true;
}

/* An idempotent librdkafka sends nothing while five records are in flight, and spins if it has more: that takes a core
 * from what is measured. So events wait here instead, and the wait counts towards their latency. */
static void send_events(rd_kafka_t *producer, rd_kafka_topic_t *topic, Str events, int64_t start, int64_t rate) {
    static rd_kafka_message_t batch[BATCH_EVENTS];
    prctl(PR_SET_TIMERSLACK, 1); /* or each sleep may last 50 microseconds longer */
    for (int64_t sent = 0; events.len;) {
        while (rd_kafka_outq_len(producer) >= MOST_IN_FLIGHT) rd_kafka_poll(producer, PATIENCE_MS);
        sleep_until(start + sent * MICROS_PER_SECOND / rate);
        int64_t due = MAX((clock_elapsed() - start) * rate / MICROS_PER_SECOND + 1 - sent, 1);
        int count = 0;
        while (count < MIN(due, BATCH_EVENTS) && next_event(&events, &batch[count])) count++;
        must(rd_kafka_produce_batch(topic, 0, 0, batch, count) == count, "the producer refused an event");
        sent += count;
    }
}

int main(int argc, char **argv) {
    int64_t rate = argc == 5 ? strtoll(argv[4], NULL, 10) : 0;
    must(rate > 0, "usage: kafka_load ADDRESS INPUT OUTPUT RATE < events > results");
    char *text = NULL;
    ssize_t len = getdelim(&text, &(size_t){0}, '\0', stdin);
    must(len > 0, "there are no events");
    Str events = {text, (size_t)len};

    rd_kafka_t *producer = producer_new(argv[1]), *consumer = consumer_new(argv[1]);
    rd_kafka_topic_t *input = rd_kafka_topic_new(producer, argv[2], NULL);
    Listener listener = {rd_kafka_topic_new(consumer, argv[3], NULL), str_count_lines(events)};

    size_t room = listener.expected * RESULT_BYTES;
    memset(buf_reserve(&listener.lines, room), 0, room); /* so that no result waits for memory */
    end_of(producer, argv[2]);
    if (rd_kafka_consume_start(listener.topic, 0, end_of(consumer, argv[3])) != 0) must_succeed(rd_kafka_last_error());

    pthread_t thread;
    must(pthread_create(&thread, NULL, listen_for_results, &listener) == 0, "cannot start a thread");
    int64_t start = clock_elapsed() + SETTLING_MICROS;
    send_events(producer, input, events, start, rate);
    must_succeed(rd_kafka_flush(producer, PATIENCE_MS));
    pthread_join(thread, NULL);
    printf("%" PRId64 "\n", start);
    fwrite(listener.lines.data, 1, listener.lines.len, stdout);

    rd_kafka_consume_stop(listener.topic, 0);
    rd_kafka_topic_destroy(listener.topic);
    rd_kafka_topic_destroy(input);
    rd_kafka_destroy(consumer);
    rd_kafka_destroy(producer);
    buf_free(&listener.lines);
    free(text);
    return 0;
}
