/* content.c: between the basic class's properties and the router's messages. */
#include "protocol/amqp/content.h"

#include <inttypes.h>

#include "column/number_text.h"
#include "protocol/amqp/field.h"
#include "protocol/amqp/table.h"

enum { TRANSIENT = 1, PERSISTENT = 2, FIXED_HEADER_BYTES = 14 };

#define OMITTED "x-omitted-headers"

typedef struct {
    Message message;
    Str expiration;
    uint64_t delivery_mode, priority, timestamp;
} Properties;

enum { HEADERS = 2, DELIVERY_MODE, PRIORITY, TIMESTAMP = 9 }; /* places in the table */

#define AT(member) offsetof(Properties, member)
static const struct {
    AmqpField field;
    const char *header; /* takes a text that is too long for it */
} properties[] = {
    {{FIELD_SHORT_TEXT, AT(message.content_type)}, "x-content-type"},
    {{FIELD_SHORT_TEXT, AT(message.content_encoding)}, "x-content-encoding"},
    [HEADERS] = {{FIELD_TABLE, AT(message.headers)}},
    [DELIVERY_MODE] = {{FIELD_OCTET, AT(delivery_mode)}},
    [PRIORITY] = {{FIELD_OCTET, AT(priority)}},
    {{FIELD_SHORT_TEXT, AT(message.correlation_id)}, "x-correlation-id"},
    {{FIELD_SHORT_TEXT, AT(message.reply_to)}, "x-reply-to"},
    {{FIELD_SHORT_TEXT, AT(expiration)}},
    {{FIELD_SHORT_TEXT, AT(message.message_id)}, "x-message-id"},
    [TIMESTAMP] = {{FIELD_LONG_LONG, AT(timestamp)}},
    {{FIELD_SHORT_TEXT, AT(message.type)}, "x-type"},
    {{FIELD_SHORT_TEXT, AT(message.user_id)}, "x-user-id"},
    {{FIELD_SHORT_TEXT, AT(message.app_id)}, "x-app-id"},
    {{FIELD_SHORT_TEXT, AT(message.cluster_id)}, "x-cluster-id"},
};

static unsigned flag_of(size_t property) { return 0x8000U >> property; }

static bool read_expiration(Str text, Message *out, Error *err) {
    out->has_ttl = text.data;
    return !text.data || (parse_i64(text, &out->ttl) == NUMBER_OK && out->ttl >= 0) ||
           error_set(err, ERR_USAGE, "the expiration \"%s\" is not a number of milliseconds", excerpt(text).text);
}

bool amqp_properties_read(Str bytes, Arena *arena, Message *out, Error *err) {
    ByteReader in = {bytes};
    Properties given = {0};
    uint64_t flags = read_number(&in, 2);
    if (flags & (flag_of(COUNT_OF(properties) - 1) - 1)) return error_set(err, ERR_DATA, "it has an unknown property");
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (flags & flag_of(i) && !amqp_field_read(&in, properties[i].field, &given, arena, err)) return false;
    *out = given.message;
    out->qos = given.delivery_mode == PERSISTENT;
    out->says_transient = given.delivery_mode == TRANSIENT;
    out->has_priority = flags & flag_of(PRIORITY);
    out->priority = (uint8_t)given.priority;
    out->has_timestamp = flags & flag_of(TIMESTAMP) && amqp_seconds_to_millis(given.timestamp, &out->timestamp);
    Buf odd_time = {.arena = arena};
    if (flags & flag_of(TIMESTAMP) && !out->has_timestamp) put_u64(&odd_time, given.timestamp);
    out->odd_time = buf_str(&odd_time);
    return amqp_fields_end(&in, err) && read_expiration(given.expiration, out, err);
}

/* A message's properties on their way out. */
typedef struct {
    Properties values;
    unsigned flags;
    size_t room; /* for the headers */
    Buf added;   /* headers, which replace the message's own of their names */
} Outgoing;

static void add_text(Outgoing *self, const char *name, Str text) {
    header_put(&self->added, text_header(str_of(name), text));
}

static void note_property(Outgoing *self, size_t property, size_t size) {
    self->flags |= flag_of(property);
    self->room -= size;
}

static void note_texts(Outgoing *self) {
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        if (properties[i].field.type != FIELD_SHORT_TEXT) continue;
        const Str *text = (const void *)((const char *)&self->values + properties[i].field.offset);
        if (text->len > MOST_SHORT_TEXT)
            add_text(self, properties[i].header, *text);
        else if (text->data)
            note_property(self, i, 1 + text->len);
    }
}

static void prepare(Outgoing *self, uint32_t delivery_count) {
    Properties *values = &self->values;
    Message *message = &values->message;
    values->delivery_mode = message->qos ? PERSISTENT : TRANSIENT;
    values->priority = message->priority;
    values->timestamp = message->odd_time.len ? read_u64(&(ByteReader){message->odd_time})
                                              : (uint64_t)floor_div(message->timestamp, MILLIS_PER_SECOND);
    if (message->qos || message->says_transient) note_property(self, DELIVERY_MODE, FIELD_OCTET);
    if (message->has_priority) note_property(self, PRIORITY, FIELD_OCTET);
    if (message->has_timestamp || message->odd_time.len) note_property(self, TIMESTAMP, FIELD_LONG_LONG);
    if (message->has_ttl) values->expiration = arena_printf(self->added.arena, "%" PRId64, message->ttl);
    if (delivery_count) header_put(&self->added, integer_header(STR("x-delivery-count"), delivery_count));
    if (message->key.len > MOST_SHORT_TEXT) add_text(self, "x-routing-key", message->key);
    if (message->replies_by_topic && message->reply_to.data) {
        add_text(self, "x-reply-to-topic", message->reply_to);
        message->reply_to = (Str){0};
    }
    note_texts(self);
    if (message->headers.data || self->added.len) note_property(self, HEADERS, sizeof(uint32_t));
}

/* Gives how many were left out, since they cannot be written or would pass `end`. */
static uint32_t put_fitting(Buf *out, Str headers, Str replaced, size_t end) {
    uint32_t omitted = 0;
    for (Header each, other; header_next(&headers, &each);) {
        size_t start = out->len;
        if (header_find(replaced, each.name, &other)) continue;
        if (amqp_table_put_field(out, &each) && out->len <= end) continue;
        out->len = start;
        omitted++;
    }
    return omitted;
}

static uint32_t put_all_fitting(Buf *out, const Outgoing *self, size_t end) {
    uint32_t omitted = put_fitting(out, buf_str(&self->added), (Str){0}, end);
    return omitted + put_fitting(out, self->values.message.headers, buf_str(&self->added), end);
}

static void put_headers(Buf *out, const Outgoing *self) {
    size_t start = begin_sized(out), count_size = sizeof OMITTED + 1 + sizeof(int32_t);
    if (put_all_fitting(out, self, start + self->room)) {
        out->len = start;
        uint32_t omitted = put_all_fitting(out, self, start + self->room - count_size);
        amqp_table_put_field(out, &(Header){STR(OMITTED), HEADER_I32, .integer = omitted});
    }
    end_sized(out, start);
}

/* The smallest frame that a client may ask for holds all the other properties at their longest. */
static void put_header_frame(Buf *out, const Message *message, ContentFraming framing, Arena *scratch) {
    ArenaMark mark = arena_mark(scratch);
    Outgoing self = {{*message}, 0, framing.frame_max - FRAME_OVERHEAD - FIXED_HEADER_BYTES, {.arena = scratch}};
    prepare(&self, framing.delivery_count);
    size_t start = begin_frame(out, FRAME_HEADER, framing.channel);
    put_number(out, BASIC_CLASS << 16, 4);
    put_number(out, message->body.len, 8);
    put_number(out, self.flags, 2);
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        if (!(self.flags & flag_of(i))) continue;
        if (i == HEADERS)
            put_headers(out, &self);
        else
            amqp_field_put(out, properties[i].field, &self.values);
    }
    end_frame(out, start);
    arena_rewind(scratch, mark);
}

void amqp_content_put(Buf *out, const Message *message, ContentFraming framing, Arena *scratch) {
    put_header_frame(out, message, framing, scratch);
    for (ByteReader body = {message->body}; body.rest.len;) {
        size_t start = begin_frame(out, FRAME_BODY, framing.channel);
        buf_put(out, read_bytes(&body, MIN(body.rest.len, framing.frame_max - FRAME_OVERHEAD)));
        end_frame(out, start);
    }
}
