/* client.h: one MQTT connection, as this folder's files share it. An idle one has no buffer. */
#pragma once

#include "protocol/messenger.h"
#include "protocol/mqtt/flights.h"
#include "protocol/mqtt/sessions.h"
#include "protocol/mqtt/translation.h"
#include "protocol/websocket.h"

enum {
    RECEIVE_MAXIMUM = 4096, /* the server's; and it never has more deliveries unacknowledged */
    MOST_ALIASES = 256,     /* in each direction */
};

typedef struct MqttRequest MqttRequest;

struct MqttClient {
    Messenger messenger;
    MqttSessions *all;
    MqttSession *session; /* from its CONNECT until it is closing */
    WebSocket *websocket; /* NULL for plain MQTT */
    enum { AWAITS_FIRST_BYTE, AWAITS_FIRST_PLAIN_BYTE, AWAITS_CONNECT, CONNECTED, CLOSING } phase;
    uint8_t version;   /* 0 until it is known */
    bool is_greeted;   /* its CONNACK is no longer held */
    bool wants_causes; /* in acknowledgements */
    Reason cancelled;  /* why the router has closed one of its consumers, or 0 */
    uint32_t most_packet_bytes;

    int64_t most_silence; /* in microseconds; 0 for no limit */
    Timestamp heard_at, alarm_at;
    size_t unused;            /* input that the last advance left */
    MqttRequest *request;     /* a SUBSCRIBE or UNSUBSCRIBE that is partly done */
    uint32_t inherited_count; /* of its session's received ids: earlier connections', which its quota leaves out */

    Buf held;            /* replies.c's */
    size_t last_run;     /* in that */
    Receipt gate;        /* that of a SUBACK that is held, or 0 */
    size_t unread_bytes; /* of replies, since the peer has been full */

    Consumer consumer; /* of its session's queue */
    bool is_stalled;   /* a consumer of its has turned an offer down */
    Flights flights;   /* outbound.c's */
    uint16_t window, last_shared_id;

    Tree keys_by_alias, aliases_by_key; /* the client's aliases, and the server's */
    uint16_t alias_count, most_aliases; /* of the server's */
};

static inline Peer *peer_of(const MqttClient *self) { return messenger_peer(&self->messenger); }
static inline RouterClient *router_client_of(MqttClient *self) { return &self->messenger.client; }

/* A packet's handler gives false if it must wait, and is then given the packet again. */
bool mqtt_take_connect(MqttClient *self, Packet *packet);
bool mqtt_take_disconnect(MqttClient *self, Packet *packet);
bool mqtt_take_publish(MqttClient *self, Packet *packet);
bool mqtt_take_subscribe(MqttClient *self, Packet *packet);
bool mqtt_take_unsubscribe(MqttClient *self, Packet *packet);

/* mqtt.c */
/* The end of an acknowledgement or DISCONNECT, which may be left out. False if it has refused the client. */
bool mqtt_read_reason(MqttClient *self, Packet *packet, Reason *reason, Properties *properties);
bool mqtt_gives_way(MqttClient *self); /* true if it has had its turn. It is then woken for another */

/* connect.c */
void mqtt_leave(MqttClient *self); /* its session, if it has one. It closes once its held replies are sent */
/* Logs why, tells the client as far as its version can, and leaves. These three give true, as a handler then does. */
PRINTF_LIKE(3, 4) bool mqtt_refuse(MqttClient *self, Reason reason, const char *format, ...);
bool mqtt_refuse_malformed(MqttClient *self, const Packet *packet);
bool mqtt_refuse_properties(MqttClient *self, const Packet *packet);
Reason mqtt_reason_of(const Error *err); /* for one of the router's */

/* replies.c */
void mqtt_begin_packet(MqttClient *self, Buf *out, uint8_t first_byte, size_t body_len);
/* It is sent once the receipt, which may be 0, is done and the replies before it are sent. */
void mqtt_reply(MqttClient *self, Receipt receipt, PacketType type, Str body);
void mqtt_reply_at_once(MqttClient *self, PacketType type); /* it has no body, and waits only for CONNACK */
void mqtt_acknowledge(MqttClient *self, Receipt receipt, PacketType type, uint16_t id, Reason reason, Str cause);
/* For MQTT 5: a list of properties with the cause, if there is one and the packet, with `more` to come, has room. */
void mqtt_put_cause(const MqttClient *self, Buf *body, Str cause, size_t more);
void mqtt_release_replies(MqttClient *self);

/* inbound.c */
bool mqtt_may_add(MqttClient *self, const Packet *packet); /* to the router's batch. If not, it is woken when it may */
void mqtt_note_added(MqttClient *self, size_t bytes);
void mqtt_take_release(MqttClient *self, uint16_t id);

/* outbound.c */
bool mqtt_consume(MqttClient *self, Queue *queue, Error *err); /* its session's */
bool mqtt_consume_share(Membership *membership, Queue *queue, Error *err);
void mqtt_take_receipt(MqttClient *self, PacketType type, uint16_t id, Reason reason); /* PUBACK, PUBREC or PUBCOMP */
void mqtt_resend_releases(MqttClient *self);
void mqtt_resume_deliveries(MqttClient *self);
void mqtt_stop_deliveries(MqttClient *self); /* gives back what is not acknowledged */

/* delivery.c */
typedef struct {
    uint8_t qos;
    uint16_t id;
    bool is_duplicate;
} Sending;
bool mqtt_send_message(MqttClient *self, const Message *message, Str notes, Sending how); /* false if it is too large */

/* subscribe.c */
void mqtt_forget_request(MqttClient *self);
void mqtt_resume_subscriptions(MqttClient *self);
bool mqtt_may_receive(MqttClient *self, const Message *message);
