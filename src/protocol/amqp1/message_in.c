/* message_in.c: from a sender's sections to a Message. */
#include "base/clock.h"
#include "base/utf8.h"
#include "protocol/amqp1/message.h"
#include "protocol/amqp1/node.h"
#include "protocol/amqp1/typed_headers.h"

/* Values such as null take no bytes in an array, so a short message could stand for billions. */
enum { SPARE_VALUES = 4096 };
enum { MOST_PROPERTY_BYTES = 256 << 10 }; /* each term of a selector may search them */
enum { HEADER_IS_DURABLE, HEADER_PRIORITY, HEADER_TTL, HEADER_FIELDS };

static bool is_body(uint64_t section) { return section >= IS_DATA && section <= IS_VALUE; }

static bool may_follow(const Datum *section, uint64_t last) {
    static const DatumType types[] = {DATUM_LIST, DATUM_MAP,    DATUM_MAP, DATUM_LIST,
                                      DATUM_MAP,  DATUM_BINARY, DATUM_LIST};
    uint64_t kind = section->descriptor;
    if (kind < IS_HEADER || kind > IS_FOOTER) return false;
    if (kind == last ? kind != IS_DATA && kind != IS_SEQUENCE : kind < last || (is_body(kind) && is_body(last)))
        return false;
    return kind == IS_VALUE || section->type == DATUM_NULL ||
           section->type == (kind == IS_FOOTER ? DATUM_MAP : types[kind - IS_HEADER]);
}

bool sections_read(Str bytes, Sections *out, Error *err) {
    *out = (Sections){0};
    size_t budget = bytes.len + SPARE_VALUES;
    uint64_t last = 0;
    for (ByteReader in = {bytes}; in.rest.len;) {
        Str rest = in.rest;
        Datum section = datum_read(&in);
        if (in.failed || !datum_is_sound(&section, &budget))
            return error_set(err, ERR_DATA, "the message is malformed at byte %zu, or nested more than %d deep",
                             bytes.len - rest.len, MOST_HEADER_DEPTH);
        if (!may_follow(&section, last))
            return error_set(err, ERR_DATA, "the message has an unknown or misplaced section at byte %zu",
                             bytes.len - rest.len);
        last = section.descriptor;
        if (last == IS_HEADER) out->header = section;
        if (last == IS_MESSAGE_ANNOTATIONS) out->annotations = section;
        if (last == IS_PROPERTIES) out->properties = section;
        if (last == IS_APPLICATION_PROPERTIES) out->application = section;
        if (is_body(last) && !out->body.descriptor) out->body = section;
        if (last >= IS_MESSAGE_ANNOTATIONS && !out->kept.len) out->kept = rest;
        if (last >= IS_DATA && !out->from_body.len) out->from_body = rest;
    }
    return true;
}

static bool says_topic(const Sections *sections, Str annotation) {
    Datum kind = datum_find(&sections->annotations, annotation);
    return datum_is_integer(&kind) && (kind.bits == JMS_TOPIC || kind.bits == JMS_TEMPORARY_TOPIC);
}

Str sections_address(const Sections *sections, bool *is_topic) {
    Datum to = datum_field(&sections->properties, PROPERTY_TO);
    *is_topic = says_topic(sections, DESTINATION_KIND);
    return datum_text(&to);
}

static int64_t millis_now(void) { return floor_div(clock_now(), MICROS_PER_MILLI); }

static bool check_annotations(const Datum *annotations, Error *err) {
    Datum time = datum_find(annotations, STR("x-opt-delivery-time"));
    Datum delay = datum_find(annotations, STR("x-opt-delivery-delay"));
    bool is_delayed = (datum_is_integer(&time) && (int64_t)time.bits > millis_now()) ||
                      (datum_is_integer(&delay) && (int64_t)delay.bits > 0);
    return !is_delayed || error_set(err, ERR_UNSUPPORTED, "a delivery delay is not supported");
}

static void read_header(const Datum *header, const Datum *expiry, Message *out) {
    Datum fields[HEADER_FIELDS];
    datum_fields(header, fields, HEADER_FIELDS);
    out->qos = datum_is_true(&fields[HEADER_IS_DURABLE]);
    out->says_transient = !out->qos;
    out->has_priority = true;
    out->priority =
        fields[HEADER_PRIORITY].type == DATUM_UBYTE ? (uint8_t)fields[HEADER_PRIORITY].bits : USUAL_PRIORITY;
    if (fields[HEADER_TTL].type == DATUM_UINT) {
        out->has_ttl = true;
        out->ttl = (int64_t)fields[HEADER_TTL].bits;
    } else if (expiry->type == DATUM_TIME && (int64_t)expiry->bits > 0) {
        int64_t left = (int64_t)expiry->bits - millis_now();
        out->has_ttl = true;
        out->ttl = MAX(left, 0);
    }
}

/* An address that other protocols cannot say is passed on as it is. */
static void read_reply_to(Arena *arena, const Sections *sections, Str address, Message *out) {
    Node node;
    out->reply_to = address;
    if (!address.len || !node_read(arena, address, says_topic(sections, REPLY_KIND), &node, &(Error){0})) return;
    out->replies_by_topic = str_equal(node.exchange, TOPIC_EXCHANGE);
    if (out->replies_by_topic || node_is_queue(&node)) out->reply_to = node.key;
}

static void read_properties(Arena *arena, const Sections *sections, const Datum fields[], Message *out) {
    out->message_id = message_id_text(arena, &fields[PROPERTY_MESSAGE_ID]);
    out->correlation_id = message_id_text(arena, &fields[PROPERTY_CORRELATION_ID]);
    if (fields[PROPERTY_USER_ID].bytes.len) out->user_id = fields[PROPERTY_USER_ID].bytes;
    out->type = datum_text(&fields[PROPERTY_SUBJECT]);
    out->content_type = datum_text(&fields[PROPERTY_CONTENT_TYPE]);
    out->content_encoding = datum_text(&fields[PROPERTY_CONTENT_ENCODING]);
    out->has_timestamp = fields[PROPERTY_CREATED].type == DATUM_TIME && fields[PROPERTY_CREATED].bits;
    if (out->has_timestamp) out->timestamp = (int64_t)fields[PROPERTY_CREATED].bits;
    read_reply_to(arena, sections, datum_text(&fields[PROPERTY_REPLY_TO]), out);

    Buf headers = {.arena = arena};
    Str group = datum_text(&fields[PROPERTY_GROUP_ID]);
    const Datum *sequence = &fields[PROPERTY_GROUP_SEQUENCE];
    if (group.data) header_put(&headers, text_header(GROUP_ID, group));
    if (sequence->type == DATUM_UINT && (group.data || sequence->bits))
        header_put(&headers, (Header){GROUP_SEQUENCE, HEADER_I32, .integer = (int32_t)sequence->bits});
    headers_put_items(&headers, &sections->application);
    out->headers = buf_str(&headers);
}

/* Several sequences are one list. */
static Str body_as_json(Arena *arena, const Sections *sections) {
    Buf made = {0}, json = {.arena = arena};
    Header whole = {STR(""), HEADER_LIST};
    if (sections->body.descriptor == IS_VALUE) {
        header_put_datum(&made, STR(""), &sections->body);
        header_next(&(Str){made.data, made.len}, &whole);
    } else {
        ByteReader in = {sections->from_body};
        for (Datum each; (each = datum_read(&in)).descriptor == IS_SEQUENCE;) headers_put_items(&made, &each);
        whole.bytes = buf_str(&made);
    }
    header_write_plain(&whole, &json);
    buf_free(&made);
    return buf_str(&json);
}

static bool is_bare(const Datum *section) {
    return is_body(section->descriptor) && section->type >= DATUM_BINARY && section->type <= DATUM_SYMBOL;
}

/* Cuts the text or the bytes out of the sections. */
static void read_bare_body(Arena *arena, const Sections *sections, Str *rest, Buf *native, Message *out) {
    Buf joined = {.arena = arena};
    ByteReader in = {sections->from_body};
    for (Datum each; (each = datum_read(&in)).descriptor == sections->body.descriptor;) {
        if (!each.bytes.len) continue;
        size_t at = (size_t)(each.bytes.data - rest->data);
        put_sized(native, str_slice(*rest, 0, at));
        put_varint(native, each.bytes.len);
        *rest = str_from(*rest, at + each.bytes.len);
        if (out->body.len && !joined.len) buf_put(&joined, out->body);
        if (out->body.len) buf_put(&joined, each.bytes);
        out->body = joined.len ? buf_str(&joined) : each.bytes;
    }
    out->is_text = datum_text(&sections->body).data && utf8_valid(out->body);
}

static void read_body(Arena *arena, const Sections *sections, Message *out) {
    const Datum *body = &sections->body;
    Buf native = {.arena = arena};
    Str rest = sections->kept;
    put_u8(&native, NATIVE_VERSION);
    out->body = STR("");
    if (is_bare(body) || body->descriptor == IS_DATA) {
        read_bare_body(arena, sections, &rest, &native, out);
    } else if (body->type != DATUM_NULL) {
        out->body = body_as_json(arena, sections);
        out->is_text = utf8_valid(out->body);
        if (!out->content_type.data && body->type >= DATUM_LIST) out->content_type = STR("application/json");
    }
    if (rest.len) put_sized(&native, rest);
    if (rest.len) put_varint(&native, 0);
    out->native = buf_str(&native);
}

bool message_of_sections(Arena *arena, const Sections *sections, Message *out, Error *err) {
    if (!check_annotations(&sections->annotations, err)) return false;
    if (sections->properties.bytes.len + sections->application.bytes.len > MOST_PROPERTY_BYTES)
        return error_set(err, ERR_LIMIT, "a message's properties are past the limit of %d KB",
                         MOST_PROPERTY_BYTES >> 10);
    Datum properties[PROPERTY_FIELDS];
    datum_fields(&sections->properties, properties, PROPERTY_FIELDS);
    *out = (Message){0};
    read_header(&sections->header, &properties[PROPERTY_EXPIRY], out);
    read_properties(arena, sections, properties, out);
    read_body(arena, sections, out);
    return true;
}
