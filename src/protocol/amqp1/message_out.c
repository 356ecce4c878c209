/* message_out.c: from a Message to a receiver's sections. */
#include "base/base64.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "protocol/amqp1/message.h"
#include "protocol/amqp1/node.h"
#include "protocol/amqp1/typed_headers.h"

enum { JMS_BYTES_MESSAGE = 3 };

static void put_number_if(Buf *out, bool is_given, DatumType type, int64_t value) {
    datum_put_number(out, is_given ? type : DATUM_NULL, (uint64_t)value);
}

static void put_header(Buf *out, const Offer *offer) {
    const Message *message = &offer->message;
    int64_t left = message->has_ttl ? (message_expiry(message) - clock_now()) / MICROS_PER_MILLI : INT64_MAX;
    uint32_t failures = MAX(offer->attempts, offer->is_redelivered);
    Compound fields = compound_begin(out, IS_HEADER, DATUM_LIST);
    datum_put_number(next_in(&fields), DATUM_BOOL, message->qos > 0);
    put_number_if(next_in(&fields), message->has_priority, DATUM_UBYTE, message->priority);
    put_number_if(next_in(&fields), left <= UINT32_MAX, DATUM_UINT, MAX(left, 1));
    if (failures) {
        datum_put_null(next_in(&fields)); /* first-acquirer */
        datum_put_number(next_in(&fields), DATUM_UINT, failures);
    }
    compound_end(&fields);
}

/* False, with nothing added, if it came by another protocol. */
static bool put_native(Buf *out, const Message *message) {
    ByteReader in = {message->native}, body = {message->body};
    size_t start = out->len;
    if (read_u8(&in) != NATIVE_VERSION) return false;
    while (in.rest.len && !in.failed) {
        buf_put(out, read_sized(&in));
        buf_put(out, read_bytes(&body, read_varint(&in)));
    }
    if (in.failed || body.failed) out->len = start;
    return !in.failed && !body.failed;
}

static void put_property(Compound *map, Arena *scratch, const Header *header) {
    Buf spelt = {.arena = scratch};
    if (!utf8_valid(header->name)) write_base64(header->name, &spelt);
    datum_put_bytes(next_in(map), DATUM_STRING, spelt.len ? buf_str(&spelt) : header->name);
    datum_put_header(next_in(map), scratch, header);
}

static bool tells_of_death(Str name) {
    return str_equal(name, STR("x-death")) || str_starts_with(name, STR("x-first-death-")) ||
           str_starts_with(name, STR("x-last-death-"));
}

static bool has_died(const Message *message) {
    Header deaths;
    return header_find(message->headers, STR("x-death"), &deaths) && deaths.type == HEADER_LIST;
}

/* It loses its time of expiry, or a JMS client would drop it, and gains its history. */
static bool put_dead_native(Buf *out, Arena *scratch, const Message *message) {
    Buf whole = {.arena = scratch};
    Sections sections;
    if (!put_native(&whole, message) || !sections_read(buf_str(&whole), &sections, &(Error){0})) return false;
    buf_put(out, sections.annotations.encoded);

    Datum properties[PROPERTY_FIELDS];
    datum_fields(&sections.properties, properties, PROPERTY_FIELDS);
    properties[PROPERTY_EXPIRY] = (Datum){0};
    Compound fields = compound_begin(out, IS_PROPERTIES, DATUM_LIST);
    for (size_t i = 0; i < PROPERTY_FIELDS; i++) datum_put_copy(next_in(&fields), &properties[i]);
    compound_end(&fields);

    Compound map = compound_begin(out, IS_APPLICATION_PROPERTIES, DATUM_MAP);
    DatumItems items = datum_items(&sections.application);
    for (Datum name, value; datum_next(&items, &name) && datum_next(&items, &value);) {
        if (tells_of_death(datum_text(&name))) continue;
        datum_put_copy(next_in(&map), &name);
        datum_put_copy(next_in(&map), &value);
    }
    Str rest = message->headers;
    for (Header each; header_next(&rest, &each);)
        if (tells_of_death(each.name)) put_property(&map, scratch, &each);
    compound_end(&map);
    buf_put(out, sections.from_body);
    return true;
}

static void put_annotation(Compound *map, Str name, int kind) {
    datum_put_bytes(next_in(map), DATUM_SYMBOL, name);
    datum_put_number(next_in(map), DATUM_BYTE, (uint64_t)kind);
}

/* A JMS client would take bytes whose content type is textual for text, and fail to read them if they are not. */
static void put_annotations(Buf *out, const Message *message, bool is_utf8) {
    Node node = {message->exchange, message->key};
    Compound map = compound_begin(out, IS_MESSAGE_ANNOTATIONS, DATUM_MAP);
    put_annotation(&map, DESTINATION_KIND, node_is_queue(&node) ? JMS_QUEUE : JMS_TOPIC);
    if (message->reply_to.len) put_annotation(&map, REPLY_KIND, message->replies_by_topic ? JMS_TOPIC : JMS_QUEUE);
    if (!is_utf8) put_annotation(&map, STR("x-opt-jms-msg-type"), JMS_BYTES_MESSAGE);
    compound_end(&map);
}

static void put_text(Buf *out, DatumType type, Str text) {
    datum_put_bytes(out, type, utf8_valid(text) ? text : (Str){0});
}

static void put_properties(Buf *out, Arena *scratch, const Message *message) {
    Node reply = {message->replies_by_topic ? TOPIC_EXCHANGE : STR(""), message->reply_to};
    Header sequence;
    bool has_sequence = header_find(message->headers, GROUP_SEQUENCE, &sequence) && header_is_integer(&sequence);
    Compound fields = compound_begin(out, IS_PROPERTIES, DATUM_LIST);
    message_id_put(next_in(&fields), scratch, message->message_id);
    datum_put_bytes(next_in(&fields), DATUM_BINARY, message->user_id);
    put_text(next_in(&fields), DATUM_STRING, node_address(scratch, &(Node){message->exchange, message->key}, true));
    put_text(next_in(&fields), DATUM_STRING, message->type);
    put_text(next_in(&fields), DATUM_STRING, reply.key.len ? node_address(scratch, &reply, false) : (Str){0});
    message_id_put(next_in(&fields), scratch, message->correlation_id);
    put_text(next_in(&fields), DATUM_SYMBOL, message->content_type);
    put_text(next_in(&fields), DATUM_SYMBOL, message->content_encoding);
    datum_put_null(next_in(&fields)); /* absolute-expiry-time: the header has the time to live */
    put_number_if(next_in(&fields), message->has_timestamp, DATUM_TIME, message->timestamp);
    put_text(next_in(&fields), DATUM_STRING, header_text(message->headers, GROUP_ID));
    put_number_if(next_in(&fields), has_sequence, DATUM_UINT, has_sequence ? sequence.integer : 0);
    compound_end(&fields);
}

/* A map's keys must differ, so the first header of each name is given. */
static void put_application_properties(Buf *out, Arena *scratch, const Message *message) {
    Buf all = {.arena = scratch};
    buf_put(&all, message->headers);
    if (message->app_id.data) header_put(&all, text_header(STR("JMSXAppID"), message->app_id));
    if (!all.len) return;
    Str rest = headers_sorted(scratch, buf_str(&all)), last = {0};
    Compound map = compound_begin(out, IS_APPLICATION_PROPERTIES, DATUM_MAP);
    for (Header each; header_next(&rest, &each); last = each.name) {
        if (last.data && str_equal(each.name, last)) continue;
        if (!str_equal(each.name, GROUP_ID) && !str_equal(each.name, GROUP_SEQUENCE))
            put_property(&map, scratch, &each);
    }
    compound_end(&map);
}

static void put_foreign(Buf *out, Arena *scratch, const Message *message) {
    bool is_utf8 = utf8_valid(message->body), is_text = message->is_text && is_utf8;
    put_annotations(out, message, is_utf8);
    put_properties(out, scratch, message);
    put_application_properties(out, scratch, message);
    datum_put_descriptor(out, is_text ? IS_VALUE : IS_DATA);
    datum_put_bytes(out, is_text ? DATUM_STRING : DATUM_BINARY, message->body.len ? message->body : STR(""));
}

void sections_put(Buf *out, Arena *scratch, const Offer *offer) {
    const Message *message = &offer->message;
    put_header(out, offer);
    if (!(has_died(message) ? put_dead_native(out, scratch, message) : put_native(out, message)))
        put_foreign(out, scratch, message);
}
