/* message.c: a message as it is stored.
 *
 *     envelope   version:u8  qos:u8  present  arrival  text:sized...  [timestamp:signed]  [ttl]  [priority:u8]
 *     whole      envelope  body
 *
 * `present` has a bit for each of `flags`, from the lowest, and then for each of `texts`. */
#include "broker/router/message.h"

enum { VERSION = 1 };

#define AT(member) offsetof(Message, member)
static const size_t flags[] = {AT(has_timestamp),    AT(has_ttl), AT(has_priority), AT(says_transient),
                               AT(replies_by_topic), AT(is_text), AT(is_retained)};
static const size_t texts[] = {AT(exchange),       AT(key),        AT(origin),   AT(headers),    AT(content_type),
                               AT(correlation_id), AT(message_id), AT(reply_to), AT(native),     AT(content_encoding),
                               AT(type),           AT(user_id),    AT(app_id),   AT(cluster_id), AT(odd_time)};

static bool *flag_at(const Message *message, size_t i) { return (bool *)((char *)message + flags[i]); }
static Str *text_at(const Message *message, size_t i) { return (Str *)(void *)((char *)message + texts[i]); }
static uint64_t text_bit(size_t i) { return UINT64_C(1) << (COUNT_OF(flags) + i); }

void message_put_envelope(Buf *out, const Message *message) {
    uint64_t present = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++) present |= (uint64_t)*flag_at(message, i) << i;
    for (size_t i = 0; i < COUNT_OF(texts); i++) present |= text_at(message, i)->data ? text_bit(i) : 0;
    put_u8(out, VERSION);
    put_u8(out, message->qos);
    put_varint(out, present);
    put_varint(out, (uint64_t)message->arrival);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (present & text_bit(i)) put_sized(out, *text_at(message, i));
    if (message->has_timestamp) put_signed(out, message->timestamp);
    if (message->has_ttl) put_varint(out, (uint64_t)message->ttl);
    if (message->has_priority) put_u8(out, message->priority);
}

static bool read_envelope(ByteReader *in, Message *out) {
    if (read_u8(in) != VERSION) return false;
    *out = (Message){.qos = read_u8(in)};
    uint64_t present = read_varint(in);
    out->arrival = (Timestamp)read_varint(in);
    for (size_t i = 0; i < COUNT_OF(flags); i++) *flag_at(out, i) = present >> i & 1;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (present & text_bit(i)) *text_at(out, i) = read_sized(in);
    if (out->has_timestamp) out->timestamp = read_signed(in);
    if (out->has_ttl) out->ttl = (int64_t)read_varint(in);
    if (out->has_priority) out->priority = read_u8(in);
    return !in->failed && out->qos <= 2 && timestamp_in_range(out->arrival);
}

bool message_read_envelope(Str envelope, Str body, Message *out) {
    ByteReader in = {envelope};
    bool ok = read_envelope(&in, out) && read_all(&in);
    out->body = body;
    return ok;
}

void message_put(Buf *out, const Message *message) {
    message_put_envelope(out, message);
    buf_put(out, message->body);
}

bool message_read_whole(Str stored, Message *out) {
    ByteReader in = {stored};
    bool ok = read_envelope(&in, out);
    out->body = in.rest;
    return ok;
}

Timestamp time_after_millis(Timestamp start, int64_t millis) {
    return millis < 0 || millis > TIME_END / MICROS_PER_MILLI ? TIME_NEVER : start + millis * MICROS_PER_MILLI;
}

Timestamp message_expiry(const Message *message) {
    return time_after_millis(message->arrival, message->has_ttl ? message->ttl : -1);
}

void put_binary_id(Buf *out, Str bytes) {
    static const char digits[] = "0123456789ABCDEF";
    buf_puts(out, BINARY_ID);
    for (size_t i = 0; i < bytes.len; i++)
        buf_append(out, (char[]){digits[(uint8_t)bytes.data[i] >> 4], digits[bytes.data[i] & 15]}, 2);
}
