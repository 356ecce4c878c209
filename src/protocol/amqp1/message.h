/* message.h: between the sections of an AMQP 1.0 message (part 3.2 of the standard) and the router's Message.
 *
 * Message.native keeps the sections from the message annotations on, as they came, but for the bytes that are in
 * Message.body. The header is not kept, since each hop writes its own.
 *
 *     native   version:u8  piece...
 *     piece    bytes:sized  len:varint          these bytes, and then the next `len` of the body */
#pragma once

#include "broker/router/consumer.h"
#include "protocol/amqp1/datum.h"

#define DESTINATION_KIND STR("x-opt-jms-dest")
#define REPLY_KIND STR("x-opt-jms-reply-to")
#define GROUP_ID STR("JMSXGroupID")
#define GROUP_SEQUENCE STR("JMSXGroupSeq")

enum { NATIVE_VERSION = 1, USUAL_PRIORITY = 4 };
enum { JMS_QUEUE, JMS_TOPIC, JMS_TEMPORARY_QUEUE, JMS_TEMPORARY_TOPIC };

enum {
    PROPERTY_MESSAGE_ID,
    PROPERTY_USER_ID,
    PROPERTY_TO,
    PROPERTY_SUBJECT,
    PROPERTY_REPLY_TO,
    PROPERTY_CORRELATION_ID,
    PROPERTY_CONTENT_TYPE,
    PROPERTY_CONTENT_ENCODING,
    PROPERTY_EXPIRY,
    PROPERTY_CREATED,
    PROPERTY_GROUP_ID,
    PROPERTY_GROUP_SEQUENCE,
    PROPERTY_REPLY_GROUP_ID,
    PROPERTY_FIELDS
};

/* Those that the message lacks are null. */
typedef struct {
    Datum header, annotations, properties, application;
    Datum body;    /* the first of its sections */
    Str kept;      /* from the message annotations to the end */
    Str from_body; /* likewise */
} Sections;

bool sections_read(Str bytes, Sections *out, Error *err);

/* Sets all but the exchange, the key and the origin. It borrows from the sections' bytes. */
bool message_of_sections(Arena *arena, const Sections *sections, Message *out, Error *err);
/* Where the message itself says that it goes. .data is NULL if it does not. */
Str sections_address(const Sections *sections, bool *is_topic);
void sections_put(Buf *out, Arena *scratch, const Offer *offer);

/* An id of any type as text, and back. Those that are not strings are spelt as JMS spells them. */
Str message_id_text(Arena *arena, const Datum *id);
void message_id_put(Buf *out, Arena *scratch, Str text);
