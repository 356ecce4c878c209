/* message_record.c: a record's headers are the message's, without their types, and then its properties.
 * The names are stored, and docs/subjects.md lists them. */
#include "broker/router/message_record.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "broker/router/subject.h"
#include "column/number_text.h"
#include "log/record_headers.h"

#define REPLY_TO STR("message.reply-to")
#define RESPONSE_TOPIC STR("message.response-topic")
#define PRIORITY STR("message.priority")
#define TTL STR("message.ttl")
#define IS_TEXT STR("message.is-text")
#define USER_ID STR("message.user-id") /* stays a header on its way back, since only a login can vouch for it */

static const struct {
    const char *name;
    size_t offset;
} texts[] = {
    {"content-type", offsetof(Message, content_type)},
    {"message.content-encoding", offsetof(Message, content_encoding)},
    {"message.correlation-id", offsetof(Message, correlation_id)},
    {"message.id", offsetof(Message, message_id)},
    {"message.type", offsetof(Message, type)},
    {"message.app-id", offsetof(Message, app_id)},
    {"message.cluster-id", offsetof(Message, cluster_id)},
};

static Str *text_at(const Message *message, size_t i) { return (Str *)(void *)((char *)message + texts[i].offset); }
static Str not_null(Str bytes) { return bytes.data ? bytes : STR(""); }

static Str subject_of(Arena *arena, Str key) {
    Buf subject = {.arena = arena};
    subject_put_of_key(&subject, key);
    return not_null(buf_str(&subject));
}

typedef struct {
    Buf bytes;
    int64_t count;
} HeaderList;

static void add(HeaderList *list, Str name, Str value) {
    put_record_header(&list->bytes, (NamedBytes){name, value});
    list->count++;
}

static void add_properties(HeaderList *list, const Message *message, Arena *arena) {
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (text_at(message, i)->data) add(list, str_of(texts[i].name), *text_at(message, i));
    if (message->user_id.data) add(list, USER_ID, message->user_id);
    if (message->reply_to.data && message->replies_by_topic)
        add(list, RESPONSE_TOPIC, subject_of(arena, message->reply_to));
    else if (message->reply_to.data)
        add(list, REPLY_TO, message->reply_to);
    if (message->has_priority) add(list, PRIORITY, arena_printf(arena, "%d", message->priority));
    if (message->has_ttl) add(list, TTL, arena_printf(arena, "%" PRId64, message->ttl));
    if (message->is_text) add(list, IS_TEXT, STR("true"));
}

static Str record_headers_of(const Message *message, Arena *arena) {
    HeaderList list = {{.arena = arena}};
    Buf plain = {.arena = arena}, counted = {.arena = arena};
    Str rest = message->headers;
    for (Header header; header_next(&rest, &header); plain.len = 0) {
        header_write_plain(&header, &plain);
        add(&list, header.name, header.type == HEADER_NULL ? (Str){0} : not_null(buf_str(&plain)));
    }
    add_properties(&list, message, arena);
    if (list.count) put_signed(&counted, list.count);
    buf_put(&counted, buf_str(&list.bytes));
    return buf_str(&counted);
}

static bool is_date(int64_t millis) { return millis >= 0 && millis <= TIMESTAMP_MAX / MICROS_PER_MILLI; }

LogRecord message_as_record(const Message *message, Arena *arena) {
    bool is_dated = message->has_timestamp && is_date(message->timestamp);
    return (LogRecord){.time = is_dated ? message->timestamp : floor_div(message->arrival, MICROS_PER_MILLI),
                       .key = subject_of(arena, message->key),
                       .value = not_null(message->body),
                       .headers = record_headers_of(message, arena)};
}

static bool read_amount(Str text, int64_t most, int64_t *out) {
    return parse_i64(text, out) == NUMBER_OK && *out >= 0 && *out <= most;
}

/* False if it names no property, or has a value that the property cannot. */
static bool take_property(Message *message, NamedBytes header, Arena *arena) {
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!str_equal(header.name, str_of(texts[i].name))) continue;
        *text_at(message, i) = header.value;
        return true;
    }
    int64_t amount;
    if (str_equal(header.name, REPLY_TO)) {
        message->reply_to = header.value;
        message->replies_by_topic = false;
    } else if (str_equal(header.name, RESPONSE_TOPIC) && subject_is_valid(header.value)) {
        Buf key = {.arena = arena};
        subject_put_swapped(&key, header.value);
        message->reply_to = buf_str(&key);
        message->replies_by_topic = true;
    } else if (str_equal(header.name, PRIORITY) && read_amount(header.value, UINT8_MAX, &amount)) {
        message->priority = (uint8_t)amount;
        message->has_priority = true;
    } else if (str_equal(header.name, TTL) && read_amount(header.value, INT64_MAX, &amount)) {
        message->ttl = amount;
        message->has_ttl = true;
    } else if (str_equal(header.name, IS_TEXT) && str_equal(header.value, STR("true")) && utf8_valid(message->body)) {
        message->is_text = true;
    } else {
        return false;
    }
    return true;
}

Message record_as_message(const LogRecord *record, Arena *arena) {
    Message message = {.body = record->value, .timestamp = record->time, .has_timestamp = is_date(record->time)};
    Buf headers = {.arena = arena};
    ByteReader in = {record->headers};
    for (int64_t left = read_signed(&in); left; left--) {
        NamedBytes header = read_record_header(&in);
        if (!header.value.data)
            header_put(&headers, (Header){header.name, HEADER_NULL});
        else if (!take_property(&message, header, arena))
            header_put(&headers,
                       (Header){header.name, utf8_valid(header.value) ? HEADER_TEXT : HEADER_BYTES, header.value});
    }
    message.headers = buf_str(&headers);
    return message;
}
