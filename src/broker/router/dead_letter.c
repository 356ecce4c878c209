/* dead_letter.c: a message that a queue gives up on is published again, with its history in the headers that RabbitMQ
 * uses. `x-death` is a list of tables, latest first, with one for each queue and reason. */
#include <inttypes.h>

#include "broker/router/parts.h"

#define DEATHS STR("x-death")

static Str deaths_of(const Message *message) {
    Header found;
    return header_find(message->headers, DEATHS, &found) && found.type == HEADER_LIST ? found.bytes : (Str){0};
}

static Str text_in(const Header *death, Str name) {
    return death->type == HEADER_TABLE ? header_text(death->bytes, name) : (Str){0};
}

/* It would go round for ever, unless a consumer has a hand in it. */
bool dead_letter_circles(const Message *message, const Queue *queue) {
    Str deaths = deaths_of(message);
    for (Header death; header_next(&deaths, &death);) {
        if (str_equal(text_in(&death, STR("reason")), STR("rejected"))) return false;
        if (str_equal(text_in(&death, STR("queue")), queue->spec.name)) return true;
    }
    return false;
}

static Str first_death(Arena *arena, const Message *message, Str queue, Str reason, Timestamp now) {
    Buf death = {.arena = arena}, keys = {.arena = arena};
    header_put(&keys, text_header(STR(""), message->key));
    header_put(&death, integer_header(STR("count"), 1));
    header_put(&death, text_header(STR("reason"), reason));
    header_put(&death, text_header(STR("queue"), queue));
    header_put(&death, (Header){STR("time"), HEADER_TIME, .integer = floor_div(now, MICROS_PER_MILLI)});
    header_put(&death, text_header(STR("exchange"), message->exchange));
    header_put(&death, (Header){STR("routing-keys"), HEADER_LIST, buf_str(&keys)});
    if (message->has_ttl)
        header_put(&death, text_header(STR("original-expiration"), arena_printf(arena, "%" PRId64, message->ttl)));
    return buf_str(&death);
}

static Str counted_again(Arena *arena, Str death) {
    Buf out = {.arena = arena};
    for (Header each; header_next(&death, &each);) {
        bool is_count = str_equal(each.name, STR("count")) && each.integer < INT64_MAX;
        header_put(&out, is_count ? integer_header(each.name, each.integer + 1) : each);
    }
    return buf_str(&out);
}

static Str deaths_with(Arena *arena, const Message *message, Str queue, Str reason, Timestamp now) {
    Buf all = {.arena = arena}, others = {.arena = arena};
    Str earlier = deaths_of(message), latest = {0};
    for (Header death; header_next(&earlier, &death);) {
        if (!latest.len && str_equal(text_in(&death, STR("queue")), queue) &&
            str_equal(text_in(&death, STR("reason")), reason))
            latest = counted_again(arena, death.bytes);
        else
            header_put(&others, death);
    }
    if (!latest.len) latest = first_death(arena, message, queue, reason, now);
    header_put(&all, (Header){STR(""), HEADER_TABLE, latest});
    buf_put(&all, buf_str(&others));
    return buf_str(&all);
}

static void put_summary(Buf *headers, const char *which, const Message *message, Str queue, Str reason) {
    header_put(headers, text_header(arena_printf(headers->arena, "x-%s-death-queue", which), queue));
    header_put(headers, text_header(arena_printf(headers->arena, "x-%s-death-reason", which), reason));
    header_put(headers, text_header(arena_printf(headers->arena, "x-%s-death-exchange", which), message->exchange));
}

static Str headers_with_death(Arena *arena, const Message *message, Str queue, Str reason, Timestamp now) {
    Buf headers = {.arena = arena};
    Str rest = message->headers;
    for (Header each; header_next(&rest, &each);)
        if (!str_equal(each.name, DEATHS) && !str_starts_with(each.name, STR("x-last-death-")))
            header_put(&headers, each);
    header_put(&headers, (Header){DEATHS, HEADER_LIST, deaths_with(arena, message, queue, reason, now)});
    if (!header_text(message->headers, STR("x-first-death-queue")).data)
        put_summary(&headers, "first", message, queue, reason);
    put_summary(&headers, "last", message, queue, reason);
    return buf_str(&headers);
}

void dead_letter(Queue *queue, const Message *message, const char *reason) {
    const QueueOptions *options = &queue->options;
    if (!options->dead_letter_exchange.data) return;
    Arena *scratch = &queue->router->scratch;
    ArenaMark mark = arena_mark(scratch);
    Message dead = *message;
    dead.arrival = clock_now();
    dead.headers = headers_with_death(scratch, message, queue->spec.name, str_of(reason), dead.arrival);
    dead.exchange = options->dead_letter_exchange;
    if (options->dead_letter_key.data) dead.key = options->dead_letter_key;
    dead.has_ttl = dead.is_retained = false;
    if (!message_is_of_row(message) || strcmp(reason, "rejected") == 0) dead.origin = (Str){0};
    publish_dead(queue, &dead);
    arena_rewind(scratch, mark);
}
