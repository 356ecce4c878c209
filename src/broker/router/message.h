/* message.h: a message as the router holds it, whichever protocol brought it. It borrows all that it points to.
 * A zeroed one has no properties: a text is absent while its .data is NULL. */
#pragma once

#include "base/calendar.h"
#include "broker/router/headers.h"

#define TOPIC_EXCHANGE STR("amq.topic")

typedef struct {
    Str exchange, key; /* where it was published. The exchange without a name takes a queue's name for a key */
    Str body;
    Str headers;

    Str content_type, content_encoding, correlation_id, message_id, type, user_id, app_id, cluster_id;
    Str reply_to; /* a queue's name; or with `replies_by_topic` a key on amq.topic */
    Str origin;   /* who sent it, for subscriptions that leave out their own. Each protocol has a prefix */
    Str native;   /* what AMQP 1.0 needs beside the body to give back the very bytes that it was sent */
    Str odd_time; /* an AMQP 0-9-1 timestamp that is too large to count seconds, as it was sent */

    int64_t timestamp; /* the sender's, in milliseconds since 1970 */
    int64_t ttl;       /* in milliseconds from its arrival */
    uint8_t priority;
    uint8_t qos; /* as MQTT's: 0 is transient, and any other is synced before it is acknowledged or seen */
    bool has_timestamp, has_ttl, has_priority;
    bool says_transient; /* the sender asked for that outright */
    bool replies_by_topic;
    bool is_text;     /* the sender says that the body is UTF-8 */
    bool is_retained; /* on amq.topic: it is kept for later subscribers, or with no body ends that */

    Timestamp arrival; /* the router sets it */
} Message;

/* An envelope is all but the body, as it is stored. */
void message_put_envelope(Buf *out, const Message *message);
bool message_read_envelope(Str envelope, Str body, Message *out); /* false if it makes no sense */
void message_put(Buf *out, const Message *message);               /* whole */
bool message_read_whole(Str stored, Message *out);

#define BINARY_ID "ID:AMQP_BINARY:"
void put_binary_id(Buf *out, Str bytes); /* as JMS spells an id that is bytes */

Timestamp message_expiry(const Message *message); /* by its own time to live; or TIME_NEVER */
/* TIME_NEVER if they are negative, or as good as for ever. */
Timestamp time_after_millis(Timestamp start, int64_t millis);
