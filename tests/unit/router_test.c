/* router_test.c: the router's parts against naive models, and what its protocols' tests cannot reach. */
#include "broker/router/retained.h"
#include "broker/router/subject.h"
#include "broker/router/transaction.h"
#include "protocol/mqtt/sessions.h"
#include "router_kit.h"

#define RIG(rig)                                                                                                       \
    Kit *kit = *state;                                                                                                 \
    Rig rig;                                                                                                           \
    must(kit, rig_start(&(rig), kit))

static void marks_agree_with_an_array(void **state UNUSED) {
    enum { COUNT = 5000, READY = 0, HELD, SETTLED };
    for (uint64_t first = 0, seed = 0; first < 10; seed = ++first) {
        char model[COUNT + 1] = {0};
        Marks marks = {.notes_changes = true};
        for (int step = 0; step < 4000; step++) {
            int64_t at = (int64_t)random_below(&seed, MIN(COUNT, 2 * step + 1)), next = at;
            while (model[next] != READY) next++;
            assert_int_equal(marks_next_ready(&marks, at), next);
            bool releases = !random_below(&seed, 4);
            if (model[at] == READY) marks_hold(&marks, at);
            if (model[at] == HELD) (releases ? marks_release : marks_settle)(&marks, at);
            model[at] = model[at] == READY ? HELD : model[at] == HELD && releases ? READY : SETTLED;
        }
        Marks loaded = {marks.seen};
        for (int64_t page = 0; page < COUNT; page += MARKS_PER_PAGE) {
            Buf stored = {0};
            if (marks_put_page(&marks, page, &stored)) assert_true(marks_read_page(&loaded, page, buf_str(&stored), 0));
            buf_free(&stored);
        }
        for (int64_t at = 0; at < COUNT; at++)
            assert_int_equal(marks_next_ready(&loaded, at) == at, model[at] != SETTLED);
        assert_int_equal(marks_first_unsettled(&marks), marks_next_ready(&loaded, 0));
        marks_free(&marks);
        marks_free(&loaded);
    }
}

static bool words_match(Levels pattern, Levels key) {
    Str wanted, word;
    Levels whole = pattern;
    if (!levels_next(&pattern, &wanted)) return !key.has_more;
    if (str_equal(wanted, STR("#")))
        return words_match(pattern, key) || (levels_next(&key, &word) && words_match(whole, key));
    return levels_next(&key, &word) && (str_equal(wanted, STR("*")) || str_equal(wanted, word)) &&
           words_match(pattern, key);
}

static Str random_words(Kit *kit, uint64_t *seed, char separator, const char *wildcards) {
    static const char *const words[] = {"a", "b", "", "$s", "a.b", "a/b"};
    Buf text = {.arena = &kit->arena};
    for (size_t n = random_below(seed, 5); n--;) {
        if (*wildcards && random_below(seed, 2))
            buf_putc(&text, wildcards[random_below(seed, strlen(wildcards))]);
        else
            buf_puts(&text, words[random_below(seed, COUNT_OF(words))]);
        if (n) buf_putc(&text, separator);
    }
    return buf_str(&text);
}

static void count_found(void *count, const Message *message UNUSED) { ++*(size_t *)count; }

static void keys_reach_the_bindings_and_retained_messages_that_match(void **state) {
    enum { QUEUES = 60, KEYS = 300 };
    RIG(rig);
    uint64_t seed = 1;
    Queue *queues[QUEUES];
    BindingSpec specs[QUEUES];
    size_t retained[QUEUES] = {0}, matches = 0;
    for (size_t i = 0; i < QUEUES; i++) {
        queues[i] = durable_queue(&rig, filler(kit, (int)i + 2), (Header){0});
        do specs[i] = (BindingSpec){random_words(kit, &seed, i % 2 ? '/' : '.', i % 2 ? "++#*" : "*#"), i % 2};
        while (specs[i].is_filter && !filter_is_valid(specs[i].key));
        bind_queue(&rig, "amq.topic", queues[i], specs[i]);
    }
    for (int n = 0; n < KEYS; n++) {
        Str key = random_words(kit, &seed, '.', "");
        bool is_new = !router_kept(rig.router, arena_printf(&kit->arena, "router/retained/%.*s", STR_ARG(key))).data;
        publish(&rig, (Message){TOPIC_EXCHANGE, key, STR("x"), .is_retained = true});
        for (size_t i = 0; i < QUEUES; i++) {
            bool wanted = specs[i].is_filter ? filter_matches_key(specs[i].key, key)
                                             : words_match(levels_of(specs[i].key, '.'), levels_of(key, '.'));
            uint64_t count;
            must(kit, queue_purge(&rig.client, queues[i], &count, &kit->err));
            if (count != wanted) fail_msg("\"%.*s\" and \"%.*s\"", STR_ARG(specs[i].key), STR_ARG(key));
            retained[i] += wanted && is_new;
            matches += wanted;
        }
        if (n == KEYS / 2) rig_settle(&rig); /* so that some are in the log, and some in the open batch */
    }
    for (size_t i = 1; i < QUEUES; i += 2) {
        size_t count = 0;
        retained_find(rig.router, specs[i].key, count_found, &count);
        assert_int_equal(count, retained[i]);
    }
    assert_in_range(matches, KEYS, KEYS * QUEUES / 2);
    rig_kill(&rig);
}

static void many_wildcards_cost_little(void **state) {
    RIG(rig);
    Buf pattern = {.arena = &kit->arena}, key = {.arena = &kit->arena};
    for (int i = 0; i < 60; i++) buf_puts(&pattern, "#.a.");
    for (int i = 0; i < 120; i++) buf_puts(&key, "a.");
    buf_putc(&pattern, 'b');
    bind_queue(&rig, "amq.topic", durable_queue(&rig, "q", (Header){0}), (BindingSpec){buf_str(&pattern)});
    assert_int_equal(publish(&rig, (Message){TOPIC_EXCHANGE, buf_str(&key)}).reached, 0);
    buf_putc(&key, 'b');
    assert_int_equal(publish(&rig, (Message){TOPIC_EXCHANGE, buf_str(&key)}).reached, 1);
    rig_kill(&rig);
}

static void any_key_has_a_valid_subject(void **state) {
    Kit *kit = *state;
    Buf subject = {.arena = &kit->arena};
    subject_put_of_key(&subject, STR("v1/2.a+b.#.\0.\xff\xc3\xa9"));
    assert_str(buf_str(&subject), "v1.2/a%2Bb/%23/%00/%FF\xc3\xa9");
    assert_true(subject_is_valid(buf_str(&subject)));
}

static void headers_read_as_json(void **state) {
    Kit *kit = *state;
    Buf list = {.arena = &kit->arena}, headers = list, json = list;
    header_put(&list, (Header){STR(""), HEADER_BOOL, .integer = 1});
    header_put(&list, (Header){STR(""), HEADER_F64, .real = 1.0 / 0.0});
    header_put(&list, (Header){STR(""), HEADER_BYTES, STR("\xff")});
    header_put(&headers, (Header){STR("a\""), HEADER_LIST, buf_str(&list)});
    header_put(&headers, (Header){STR("d"), HEADER_DECIMAL, .integer = -5, .scale = 2});
    header_put(&headers, (Header){STR("e"), HEADER_DECIMAL, .integer = 5, .scale = 255});
    headers_write_json(buf_str(&headers), &json);
    assert_str(buf_str(&json), "{\"a\\\"\":[true,null,\"/w==\"],\"d\":-0.05,\"e\":5e-255}");
}

typedef struct {
    Consumer consumer;
    Buf bodies;
    size_t passing;
} Reader;

static Take read_body(Consumer *consumer, const Offer *offer) {
    Reader *reader = (Reader *)consumer;
    buf_put(&reader->bodies, offer->message.body);
    reader->passing += offer->is_passing;
    return TAKE_DONE;
}

static void start_reading(Rig *rig, Reader *reader, Queue *queue) {
    *reader = (Reader){{read_body, .settles_transient = true}, {.arena = &rig->kit->arena}};
    must(rig->kit, consumer_open(&rig->client, &reader->consumer, queue, &rig->kit->err));
}

static void transient_messages_pass_by_the_disk_but_overtake_nothing(void **state) {
    RIG(rig);
    Reader reader;
    start_reading(&rig, &reader, durable_queue(&rig, "q", (Header){0}));
    rig_settle(&rig);
    uint64_t commits = log_committed(kit->log);
    publish(&rig, (Message){STR(""), STR("q"), STR("a")});
    rig_settle(&rig);
    assert_int_equal(log_committed(kit->log), commits);
    publish(&rig, (Message){STR(""), STR("q"), STR("b")});
    publish(&rig, (Message){STR(""), STR("q"), STR("c"), .qos = 1});
    publish(&rig, (Message){STR(""), STR("q"), STR("d")});
    rig_settle(&rig);
    assert_str(buf_str(&reader.bodies), "abcd");
    assert_int_equal(reader.passing, 2);
    rig_kill(&rig);
}

static void a_queue_that_is_drained_gives_back_its_disk_and_partition(void **state) {
    RIG(rig);
    for (int round = 0; round < 30; round++) {
        Reader reader;
        Queue *queue = durable_queue(&rig, filler(kit, round + 1), (Header){0});
        start_reading(&rig, &reader, queue);
        publish(&rig, (Message){STR(""), queue->spec.name, STR("x"), .qos = 1});
        rig_settle(&rig);
        consumer_close(&reader.consumer);
        shelves_sweep(&rig.router->sweeper);
        rig_settle(&rig);
        assert_str(buf_str(&reader.bodies), "x");
    }
    assert_int_equal(BUF_COUNT(&rig.router->vacant, uint32_t), topic_config(rig.router->topic)->partitions);
    assert_in_range(topic_config(rig.router->topic)->partitions, 1, 8);
    assert_int_equal(topic_bytes(rig.router->topic, 0), 0);
    Buf name = {.arena = &kit->arena};
    assert_false(router_kept_next(rig.router, STR("router/s"), (buf_puts(&name, "router/s"), &name), &(Str){0}));
    rig_kill(&rig);
}

static void what_is_consumed_at_once_is_left_in_no_segment_or_cache(void **state) {
    RIG(rig);
    Reader reader;
    start_reading(&rig, &reader, durable_queue(&rig, "q", (Header){0}));
    for (int round = 0; round < 3; round++) {
        publish(&rig, (Message){STR(""), STR("q"), STR("x"), .qos = 1});
        rig_settle(&rig);
        assert_int_equal(topic_bytes(rig.router->topic, 0), 0);
        assert_int_equal(rig.router->cached_bytes, 0);
    }
    assert_str(buf_str(&reader.bodies), "xxx");
    rig_kill(&rig);
}

static void a_transaction_that_would_overflow_a_queue_does_nothing(void **state) {
    RIG(rig);
    Buf arguments = {.arena = &kit->arena};
    header_put(&arguments, integer_header(STR("x-max-length"), 1));
    header_put(&arguments, text_header(STR("x-overflow"), STR("reject-publish")));
    Queue *queue =
        queue_declare(&rig.client, &(QueueSpec){.name = STR("q"), .arguments = buf_str(&arguments)}, &kit->err);
    RouterTransaction transaction = {0};
    for (int i = 0; i < 2; i++)
        must(kit,
             router_transaction_publish(&transaction, &rig.client, &(Message){STR(""), STR("q")}, false, &kit->err));
    must_fail(kit, router_transaction_commit(&transaction, &rig.client, NULL, NULL, &kit->err), ERR_NOT_NOW,
              "the queue \"q\" is full");
    assert_int_equal(queue->ready, 0);
    router_transaction_abort(&transaction, NULL, NULL);
    rig_kill(&rig);
}

/* The open batch waits until the write that this gives has ended. */
static LogWrite *stick_batch(Rig *rig) {
    Kit *kit = rig->kit;
    must(kit, (kit->topic = log_create_topic(kit->log, STR("t"), &(TopicConfig){1}, &kit->err)));
    router_set_inlet(rig->router, kit->topic, (Str[]){STR("a/#"), STR("+/b")}, 2);
    LogWrite *other = log_begin(kit->log);
    must(kit, log_append(other, kit->topic, 0, &(LogRecord){.value = STR("row")}, 1, &kit->err));
    publish(rig, (Message){TOPIC_EXCHANGE, STR("a.b"), STR("message"), .qos = 1});
    return other;
}

static void a_batch_waits_for_a_table_that_is_being_written(void **state) {
    RIG(rig);
    LogWrite *other = stick_batch(&rig);
    for (int turn = 0; turn < 50; turn++) rig_turn(&rig);
    assert_true(rig_is_busy(&rig));
    must(kit, log_commit(other, &kit->err));
    rig_settle(&rig);
    assert_int_equal(topic_extent(kit->topic, 0).synced, 2);
    rig_kill(&rig);
}

static void a_damaged_queue_is_reported_and_holds_up_no_other(void **state) {
    RIG(rig);
    const char *names[] = {"bad", "good"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        publish(&rig, (Message){STR(""), durable_queue(&rig, names[i], (Header){0})->spec.name, STR("x"), .qos = 1});
    must(kit, rig_stop(&rig));
    flip(kit, SEGMENT(1), file_content(kit, SEGMENT(1)).len - 3);
    must(kit, rig_start(&rig, kit));
    Reader readers[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        start_reading(&rig, &readers[i], durable_queue(&rig, names[i], (Header){0}));
    rig_settle(&rig);
    assert_str(buf_str(&readers[0].bodies), "");
    assert_str(buf_str(&readers[1].bodies), "x");
    assert_non_null(strstr(buf_cstr(&rig.reports), "the queue \"bad\" gives no messages until it is purged"));
    assert_int_equal(readers[0].consumer.queue->ready, 1);
    rig_kill(&rig);
}

static bool fail_to_read(DiskFile *file UNUSED, uint64_t at UNUSED, void *into UNUSED, size_t len UNUSED, Error *err) {
    return error_set(err, ERR_IO, "too many open files");
}

static void a_queue_that_cannot_be_read_for_a_while_tries_again(void **state) {
    RIG(rig);
    publish(&rig, (Message){STR(""), durable_queue(&rig, "q", (Header){0})->spec.name, STR("x"), .qos = 1});
    must(kit, rig_stop(&rig) && rig_start(&rig, kit));
    Disk sound = *kit->disk;
    kit->disk->read = fail_to_read;
    Reader reader;
    Queue *queue = durable_queue(&rig, "q", (Header){0});
    start_reading(&rig, &reader, queue);
    for (int tries = 0; tries < 3; tries++) {
        rig_settle(&rig);
        assert_true(queue->is_damaged && queue->timer.due <= queue->retry_at);
        queue->retry_at = 1;
        queue->timer.act(&queue->timer);
    }
    *kit->disk = sound;
    rig_settle(&rig);
    assert_str(buf_str(&reader.bodies), "x");
    assert_str(buf_str(&rig.reports), "the queue \"q\" gives no messages until it can be read: too many open files\n");
    rig_kill(&rig);
}

static void a_receipt_waits_for_the_heads_that_its_messages_push_out(void **state) {
    RIG(rig);
    Queue *limited = durable_queue(&rig, "limited", integer_header(STR("x-max-length"), 2));
    Queue *plain = durable_queue(&rig, "plain", (Header){0});
    for (uint8_t qos = 0; qos < 2; qos++) {
        for (int i = 0; i < 3000; i++) publish(&rig, (Message){STR(""), STR("limited"), .qos = qos});
        publish(&rig, (Message){STR(""), STR("plain"), .qos = qos, .has_ttl = true});
        for (Receipt receipt = router_receipt(rig.router); !router_is_done(&rig.client, receipt);) rig_turn(&rig);
        assert_int_equal(limited->ready, 2);
        assert_int_equal(plain->ready, 0);
    }
    rig_kill(&rig);
}

typedef struct {
    Consumer consumer;
    Buf held; /* Delivery */
} Holder;

static Take hold(Consumer *consumer, const Offer *offer) {
    BUF_PUSH(&((Holder *)consumer)->held, Delivery, offer->delivery);
    return TAKE_HELD;
}

/* Its dead letters go to "dead". */
static Queue *queue_with_dead_letters(Rig *rig) {
    bind_queue(rig, "amq.fanout", durable_queue(rig, "dead", (Header){0}), (BindingSpec){0});
    return durable_queue(rig, "q", text_header(STR("x-dead-letter-exchange"), STR("amq.fanout")));
}

static void hold_large_messages(Rig *rig, Holder *holder, int count) {
    *holder = (Holder){{hold}, {.arena = &rig->kit->arena}};
    must(rig->kit, consumer_open(&rig->client, &holder->consumer, queue_with_dead_letters(rig), &rig->kit->err));
    Str body = str_of(filler(rig->kit, 1 << 20));
    for (int i = 0; i < count; i++) publish(rig, (Message){STR(""), STR("q"), body, .qos = 1});
    rig_settle(rig);
    assert_int_equal(BUF_COUNT(&holder->held, Delivery), count);
}

static void rejecting_much_at_once_takes_little_memory(void **state) {
    enum { COUNT = 7, SETTLES = 0, STOPS, DELETES };
    RIG(rig);
    for (int then = SETTLES; then <= DELETES; then++) {
        Holder holder;
        uint64_t count;
        hold_large_messages(&rig, &holder, COUNT);
        BUF_EACH(Delivery, each, &holder.held) delivery_settle(*each, SETTLE_REJECT);
        assert_in_range(rig.router->batch.bytes, 4 << 20, 5 << 20);
        Queue *queue = holder.consumer.queue;
        consumer_close(&holder.consumer);
        if (then == DELETES) must(kit, queue_delete(&rig.client, queue, 0, &count, &kit->err));
        if (then == STOPS) must(kit, rig_stop(&rig) && rig_start(&rig, kit));
        rig_settle(&rig);
        queue = queue_with_dead_letters(&rig);
        assert_int_equal(queue->ready + queue->unsettled, 0);
        must(kit, queue_purge(&rig.client, durable_queue(&rig, "dead", (Header){0}), &count, &kit->err));
        assert_int_equal(count, then == DELETES ? 4 : COUNT);
    }
    rig_kill(&rig);
}

static void a_transactions_dead_letters_are_limited(void **state) {
    RIG(rig);
    RouterTransaction transaction = {0};
    for (int i = 0; i < 3; i++)
        router_transaction_settle(&transaction, (Delivery){queue_with_dead_letters(&rig), i, MOST_MESSAGE_BODY},
                                  SETTLE_REJECT);
    must_fail(kit, router_transaction_commit(&transaction, &rig.client, NULL, NULL, &kit->err), ERR_LIMIT,
              "a transaction's dead letters take more than 1024 MB");
    buf_free(&transaction.settlements);
    rig_kill(&rig);
}

static void a_get_passes_many_expired_messages_in_several_turns(void **state) {
    enum { COUNT = 5000 };
    RIG(rig);
    Queue *queue = queue_with_dead_letters(&rig);
    publish(&rig, (Message){STR(""), STR("q"), STR("a")});
    for (int i = 0; i < COUNT; i++) publish(&rig, (Message){STR(""), STR("q"), .has_ttl = true});
    publish(&rig, (Message){STR(""), STR("q"), STR("b")});
    rig_settle(&rig);
    Reader reader = {{read_body}, {.arena = &kit->arena}};
    Got wanted[] = {GOT_ONE, GOT_NOT_YET, GOT_ONE, GOT_NONE}, got;
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        must(kit, queue_get(&rig.client, queue, &reader.consumer, &got, &kit->err));
        assert_int_equal(got, wanted[i]);
        if (got == GOT_NOT_YET) rig_settle(&rig);
    }
    assert_str(buf_str(&reader.bodies), "ab");
    assert_int_equal(durable_queue(&rig, "dead", (Header){0})->ready, COUNT);
    rig_kill(&rig);
}

static void a_consumer_does_not_fill_a_stuck_batch_with_dead_letters(void **state) {
    enum { COUNT = 7 };
    RIG(rig);
    Queue *queue = queue_with_dead_letters(&rig);
    Str body = str_of(filler(kit, 1 << 20));
    publish(&rig, (Message){STR(""), STR("q"), STR("a")});
    for (int i = 0; i < COUNT; i++) publish(&rig, (Message){STR(""), STR("q"), body, .has_ttl = true});
    publish(&rig, (Message){STR(""), STR("q"), STR("b")});
    rig_settle(&rig);
    LogWrite *other = stick_batch(&rig);
    Reader reader;
    start_reading(&rig, &reader, queue);
    for (int turn = 0; turn < 50; turn++) rig_turn(&rig);
    assert_in_range(rig.router->batch.bytes, 4 << 20, 5 << 20);
    assert_true(TAILQ_EMPTY(&rig.router->due));
    must(kit, log_commit(other, &kit->err));
    rig_settle(&rig);
    assert_str(buf_str(&reader.bodies), "ab");
    assert_int_equal(durable_queue(&rig, "dead", (Header){0})->ready, COUNT);
    rig_kill(&rig);
}

static void full_queues_that_lead_to_one_another_cost_little(void **state) {
    enum { COUNT = 20 };
    RIG(rig);
    Buf arguments = {.arena = &kit->arena};
    header_put(&arguments, integer_header(STR("x-max-length"), 0));
    header_put(&arguments, text_header(STR("x-overflow"), STR("reject-publish-dlx")));
    header_put(&arguments, text_header(STR("x-dead-letter-exchange"), STR("amq.fanout")));
    for (int i = 0; i < COUNT; i++) {
        QueueSpec spec = {.name = str_of(filler(kit, i + 1)), .arguments = buf_str(&arguments)};
        bind_queue(&rig, "amq.fanout", queue_declare(&rig.client, &spec, &kit->err), (BindingSpec){0});
    }
    Queue *open = durable_queue(&rig, "open", (Header){0});
    bind_queue(&rig, "amq.fanout", open, (BindingSpec){0});
    assert_true(publish(&rig, (Message){STR("amq.fanout")}).refused);
    assert_int_equal(open->ready, 1 + COUNT * 32);
    rig_kill(&rig);
}

static void a_dead_letter_with_too_many_copies_is_reported(void **state) {
    RIG(rig);
    for (int i = 0; i < 1024; i++)
        bind_queue(&rig, "amq.fanout", durable_queue(&rig, arena_printf(&kit->arena, "%d", i).data, (Header){0}),
                   (BindingSpec){0});
    Holder holder;
    hold_large_messages(&rig, &holder, 1);
    delivery_settle(*BUF_ITEMS(&holder.held, Delivery), SETTLE_REJECT);
    assert_int_equal(rig.router->batch.bytes, 0);
    assert_non_null(strstr(buf_cstr(&rig.reports), "a dead letter of the queue \"q\" is dropped"));
    rig_kill(&rig);
}

static void consumers_have_a_limited_number_of_priorities(void **state) {
    RIG(rig);
    Queue *queue = durable_queue(&rig, "q", (Header){0});
    Consumer consumers[MOST_RANKS + 1];
    for (int i = 0; i <= MOST_RANKS; i++) {
        consumers[i] = (Consumer){.priority = i * 7 % (MOST_RANKS + 1)};
        assert_int_equal(consumer_open(&rig.client, &consumers[i], queue, &kit->err), i < MOST_RANKS);
    }
    assert_int_equal(kit->err.code, ERR_LIMIT);
    for (Rank *rank = LIST_FIRST(&queue->ranks), *next; (next = LIST_NEXT(rank, in_queue)); rank = next)
        assert_true(rank->priority > next->priority);
    rig_kill(&rig);
}

static void what_a_later_version_stored_is_refused(void **state) {
    RIG(rig);
    router_keep(rig.router, stored_name(&kit->arena, "router/queue/", 500), STR("\2"));
    must(kit, rig_stop(&rig));
    assert_false(rig_start(&rig, kit));
    assert_int_equal(kit->err.code, ERR_UNSUPPORTED);
    rig_kill(&rig);
}

static void so_is_an_mqtt_session_of_a_later_version(void **state) {
    RIG(rig);
    MqttSessions sessions = {.hub = &rig.hub, .router = rig.router};
    router_keep(rig.router, STR("mqtt/session/device"), STR("\2"));
    assert_false(mqtt_sessions_load(&sessions, &kit->err));
    assert_string_equal(kit->err.message, "\"mqtt/session/device\" was stored by a later version of weir");
    router_keep(rig.router, STR("mqtt/session/device"), STR("\1"));
    assert_false(mqtt_sessions_load(&sessions, &kit->err));
    assert_int_equal(kit->err.code, ERR_DAMAGED);
    rig_kill(&rig);
}

static Buf rung;
static void ring(Waiter *waiter) { BUF_PUSH(&rung, Waiter *, waiter); }

static void timers_ring_in_order(void **state) {
    enum { COUNT = 200 };
    RIG(rig);
    Waiter waiters[COUNT];
    uint64_t seed = 1;
    size_t due_count = 0;
    for (size_t i = 0; i < COUNT; i++) waiters[i] = (Waiter){ring, .due = TIME_NEVER};
    for (int n = 0; n < 10 * COUNT; n++) {
        Timestamp dues[] = {(Timestamp)random_below(&seed, 1000), TIME_NEVER, TIME_END};
        hub_alert_at(&rig.hub, &waiters[random_below(&seed, COUNT)], dues[random_below(&seed, COUNT_OF(dues))]);
    }
    for (size_t i = 0; i < COUNT; i++) due_count += waiters[i].due < TIME_END;
    while (hub_tend(&rig.hub) == TIME_BEGINNING) {
    }
    assert_int_equal(BUF_COUNT(&rung, Waiter *), due_count);
    for (size_t i = 1; i < due_count; i++)
        assert_true(BUF_ITEMS(&rung, Waiter *)[i - 1]->due <= BUF_ITEMS(&rung, Waiter *)[i]->due);
    buf_free(&rung);
    rig_kill(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(marks_agree_with_an_array),
        KIT_TEST(keys_reach_the_bindings_and_retained_messages_that_match),
        KIT_TEST(many_wildcards_cost_little),
        KIT_TEST(any_key_has_a_valid_subject),
        KIT_TEST(headers_read_as_json),
        KIT_TEST(transient_messages_pass_by_the_disk_but_overtake_nothing),
        KIT_TEST(a_queue_that_is_drained_gives_back_its_disk_and_partition),
        KIT_TEST(what_is_consumed_at_once_is_left_in_no_segment_or_cache),
        KIT_TEST(a_transaction_that_would_overflow_a_queue_does_nothing),
        KIT_TEST(a_batch_waits_for_a_table_that_is_being_written),
        KIT_TEST(a_damaged_queue_is_reported_and_holds_up_no_other),
        KIT_TEST(a_queue_that_cannot_be_read_for_a_while_tries_again),
        KIT_TEST(a_receipt_waits_for_the_heads_that_its_messages_push_out),
        KIT_TEST(rejecting_much_at_once_takes_little_memory),
        KIT_TEST(a_transactions_dead_letters_are_limited),
        KIT_TEST(a_get_passes_many_expired_messages_in_several_turns),
        KIT_TEST(a_consumer_does_not_fill_a_stuck_batch_with_dead_letters),
        KIT_TEST(full_queues_that_lead_to_one_another_cost_little),
        KIT_TEST(a_dead_letter_with_too_many_copies_is_reported),
        KIT_TEST(consumers_have_a_limited_number_of_priorities),
        KIT_TEST(what_a_later_version_stored_is_refused),
        KIT_TEST(so_is_an_mqtt_session_of_a_later_version),
        KIT_TEST(timers_ring_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
