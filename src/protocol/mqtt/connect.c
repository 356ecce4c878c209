/* connect.c: how a connection gets its session, and how it leaves it. */
#include <openssl/rand.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "broker/router/subject.h"
#include "protocol/mqtt/client.h"

enum {
    RESERVED = 1,
    CLEAN_START = 2,
    HAS_WILL = 4,
    WILL_QOS_SHIFT = 3,
    WILL_RETAIN = 32,
    HAS_PASSWORD = 64,
    HAS_USER = 128,
};

typedef struct {
    uint8_t flags;
    uint16_t keep_alive;
    Properties properties, will_properties;
    Str id, will_topic, user, password;
    Message will;
    bool has_good_properties;
} Connect;

static const char *const version_names[] = {[MQTT_3_1] = "MQTT 3.1", "MQTT 3.1.1", "MQTT 5"};

void mqtt_leave(MqttClient *self) {
    MqttSession *session = self->session;
    self->phase = CLOSING;
    if (!session) return;
    mqtt_stop_deliveries(self);
    self->session = NULL;
    router_client_of(self)->name = (Str){0};
    mqtt_session_detach(session);
}

/* CONNACK's code before MQTT 5, or 0 if there is none and so no answer. */
static uint8_t old_code_of(Reason reason) {
    switch (reason) {
    case REASON_UNSUPPORTED_VERSION: return 1;
    case REASON_BAD_CLIENT_ID: return 2;
    case REASON_UNAVAILABLE:
    case REASON_QUOTA: return 3;
    case REASON_BAD_LOGIN: return 4;
    case REASON_NOT_AUTHORIZED: return 5;
    default: return 0;
    }
}

bool mqtt_refuse(MqttClient *self, Reason reason, const char *format, ...) {
    if (self->phase == CLOSING) return true;
    char cause[sizeof((Error *)NULL)->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    if (reason != REASON_BAD_LOGIN && reason != REASON_SHUTTING_DOWN) /* those are logged already */
        peer_of(self)->report(peer_of(self), arena_printf(&self->all->scratch, "closed, since %s", cause).data);
    bool was_connected = self->is_greeted || self->held.len;
    mqtt_leave(self);
    uint8_t code = self->version == MQTT_5 ? reason : was_connected ? 0 : old_code_of(reason);
    if (!code) return true;
    Buf body = {.arena = &self->all->scratch};
    if (!was_connected) put_u8(&body, 0);
    put_u8(&body, code);
    mqtt_put_cause(self, &body, str_of(cause), 0);
    mqtt_reply(self, 0, was_connected ? PACKET_DISCONNECT : PACKET_CONNACK, buf_str(&body));
    return true;
}

bool mqtt_refuse_malformed(MqttClient *self, const Packet *packet) {
    return mqtt_refuse(self, REASON_MALFORMED, "its %s is malformed", mqtt_packet_name(packet->type));
}

bool mqtt_refuse_properties(MqttClient *self, const Packet *packet) {
    return mqtt_refuse(self, REASON_PROTOCOL_ERROR, "its %s has a property that is repeated or not allowed",
                       mqtt_packet_name(packet->type));
}

Reason mqtt_reason_of(const Error *err) {
    return err->code == ERR_DENIED ? REASON_NOT_AUTHORIZED : err->code == ERR_LIMIT ? REASON_QUOTA : REASON_UNSPECIFIED;
}

static bool read_version(MqttClient *self, Packet *packet) {
    Str name = mqtt_read_binary(&packet->body);
    uint8_t version = read_u8(&packet->body);
    bool is_old = str_equal(name, STR("MQIsdp"));
    if (packet->body.failed || (!is_old && !str_equal(name, STR("MQTT")))) return !mqtt_refuse_malformed(self, packet);
    if (is_old ? version != MQTT_3_1 : version != MQTT_3_1_1 && version != MQTT_5)
        return !mqtt_refuse(self, REASON_UNSUPPORTED_VERSION, "level %d of MQTT is not supported", version);
    self->version = version;
    return true;
}

static bool read_connect(MqttClient *self, ByteReader *in, Connect *out) {
    Arena *scratch = &self->all->scratch;
    uint8_t flags = out->flags = read_u8(in);
    out->keep_alive = mqtt_read_u16(in);
    out->has_good_properties = mqtt_read_properties(in, self->version, PACKET_CONNECT, scratch, &out->properties);
    out->id = mqtt_read_text(in);
    out->will = (Message){.qos = flags >> WILL_QOS_SHIFT & 3, .is_retained = flags & WILL_RETAIN};
    if (flags & HAS_WILL) {
        out->has_good_properties &= mqtt_read_properties(in, self->version, IN_WILL, scratch, &out->will_properties) &&
                                    mqtt_take_properties(&out->will_properties, scratch, &out->will);
        out->will_topic = mqtt_read_text(in);
        out->will.key = mqtt_key_of(scratch, out->will_topic);
        out->will.body = mqtt_read_binary(in);
    }
    if (flags & HAS_USER) out->user = mqtt_read_text(in);
    if (flags & HAS_PASSWORD) out->password = mqtt_read_binary(in);
    return read_all(in) && !(flags & RESERVED) && out->will.qos <= 2 &&
           (flags & HAS_WILL || (!out->will.qos && !out->will.is_retained)) &&
           (self->version == MQTT_5 || flags & HAS_USER || !(flags & HAS_PASSWORD));
}

static void take_limits(MqttClient *self, const Properties *properties) {
    uint32_t packet_bytes = property_number(properties, PROPERTY_MAXIMUM_PACKET_SIZE, MOST_PACKET_BYTES);
    uint32_t window = property_number(properties, PROPERTY_RECEIVE_MAXIMUM, RECEIVE_MAXIMUM);
    uint32_t aliases = property_number(properties, PROPERTY_TOPIC_ALIAS_MAXIMUM, 0);
    self->most_packet_bytes = MIN(packet_bytes, MOST_PACKET_BYTES);
    self->window = (uint16_t)MIN(window, RECEIVE_MAXIMUM);
    self->most_aliases = (uint16_t)MIN(aliases, MOST_ALIASES);
    self->wants_causes = property_number(properties, PROPERTY_REQUEST_PROBLEM_INFORMATION, 1);
}

/* These two give true if they have refused it. */
static bool refuses_request(MqttClient *self, const Connect *connect) {
    Str method = property_bytes(&connect->properties, PROPERTY_AUTHENTICATION_METHOD);
    if (method.data)
        return mqtt_refuse(self, REASON_BAD_AUTHENTICATION_METHOD,
                           "enhanced authentication, as by \"%s\", is not supported", excerpt(method).text);
    if (has_property(&connect->properties, PROPERTY_AUTHENTICATION_DATA))
        return mqtt_refuse(self, REASON_PROTOCOL_ERROR, "it sent Authentication Data without a method");
    if (connect->flags & HAS_WILL && !subject_is_valid(connect->will_topic))
        return mqtt_refuse(self, REASON_BAD_TOPIC, "\"%s\" is no topic for a will", excerpt(connect->will_topic).text);
    if (!connect->id.len && self->version != MQTT_5 && !(connect->flags & CLEAN_START))
        return mqtt_refuse(self, REASON_BAD_CLIENT_ID, "a session that is kept needs a client id");
    if (connect->id.len > MOST_CLIENT_ID_BYTES)
        return mqtt_refuse(self, REASON_BAD_CLIENT_ID, "a client id has up to %d bytes", MOST_CLIENT_ID_BYTES);
    if (router_has_failed(self->all->router))
        return mqtt_refuse(self, REASON_UNAVAILABLE, "the server can store no more messages");
    return peer_of(self)->is_one_too_many && mqtt_refuse(self, REASON_QUOTA, "there are too many clients already");
}

static bool refuses_user(MqttClient *self, const Connect *connect, const MqttSession *found) {
    RouterClient *client = router_client_of(self);
    Error err;
    if (connect->flags & HAS_WILL && !router_may_publish(client, TOPIC_EXCHANGE, connect->will.key, &err))
        return mqtt_refuse(self, mqtt_reason_of(&err), "its will is refused: %s", err.message);
    if (found && !str_equal(found->user, client->user) && database_has_user(self->all->database, found->user))
        return mqtt_refuse(self, REASON_NOT_AUTHORIZED, "the session \"%s\" is another user's",
                           excerpt(found->id).text);
    return !found && self->all->count >= MOST_SESSIONS &&
           mqtt_refuse(self, REASON_QUOTA, "the server has %d sessions, which is the limit", MOST_SESSIONS);
}

static Str random_id(Arena *arena) {
    uint64_t random;
    if (RAND_bytes((unsigned char *)&random, sizeof random) != 1) abort();
    return arena_printf(arena, "weir%016llx", (unsigned long long)random);
}

/* Gives the session if it is to be resumed. */
static MqttSession *take_over(MqttClient *self, MqttSession *found, const Connect *connect) {
    MqttClient *former = found->client;
    if (former) {
        mqtt_refuse(former, REASON_TAKEN_OVER, "another connection has taken the client id \"%s\"",
                    excerpt(found->id).text);
        messenger_wake(&former->messenger);
        if (!(found = pointer_find(&self->all->heap, self->all->by_id, connect->id))) return NULL;
    }
    if (!(connect->flags & CLEAN_START) && str_equal(found->user, router_client_of(self)->user)) return found;
    mqtt_session_end(found);
    return NULL;
}

static void attach(MqttClient *self, MqttSession *resumed, Str id, Connect *connect) {
    RouterClient *client = router_client_of(self);
    LoginKind login = peer_of(self)->login_kind(peer_of(self), client->user);
    bool is_kept = self->version != MQTT_5 && !(connect->flags & CLEAN_START);
    uint32_t expiry = property_number(&connect->properties, PROPERTY_SESSION_EXPIRY, is_kept ? NEVER_EXPIRES : 0);
    MqttSession *session = resumed ? resumed : mqtt_session_new(self->all, id, client->user, login, expiry > 0);
    mqtt_session_attach(session, self, expiry);
    session->login = login;
    if (connect->flags & HAS_WILL) {
        connect->will.origin = session->queue_name;
        message_put(&session->will, &connect->will);
        session->will_delay = property_number(&connect->will_properties, PROPERTY_WILL_DELAY, 0);
    }
    mqtt_session_store(session);
    self->session = session;
    self->inherited_count = session->received_count;
    self->phase = CONNECTED;
    client->name = session->id;
}

/* Only MQTT 5 can tell a client to use another. */
static uint16_t keep_alive_for(const MqttClient *self, uint16_t asked) {
    uint16_t most = self->version == MQTT_5 ? peer_of(self)->most_keep_alive : 0;
    return most && (!asked || asked > most) ? most : asked;
}

static void greet(MqttClient *self, const Connect *connect, bool is_resumed, Receipt receipt) {
    Buf body = {.arena = &self->all->scratch}, properties = body;
    uint16_t keep_alive = keep_alive_for(self, connect->keep_alive);
    self->most_silence = keep_alive * (MICROS_PER_SECOND * 3 / 2);
    put_u8(&body, is_resumed && self->version != MQTT_3_1);
    put_u8(&body, REASON_SUCCESS);
    mqtt_put_number_property(&properties, PROPERTY_RECEIVE_MAXIMUM, RECEIVE_MAXIMUM);
    mqtt_put_number_property(&properties, PROPERTY_TOPIC_ALIAS_MAXIMUM, MOST_ALIASES);
    if (peer_of(self)->message_bytes <= MOST_VARINT)
        mqtt_put_number_property(&properties, PROPERTY_MAXIMUM_PACKET_SIZE, (uint32_t)peer_of(self)->message_bytes);
    if (!connect->id.len) mqtt_put_bytes_property(&properties, PROPERTY_ASSIGNED_CLIENT_ID, self->session->id);
    if (keep_alive != connect->keep_alive)
        mqtt_put_number_property(&properties, PROPERTY_SERVER_KEEP_ALIVE, keep_alive);
    if (self->version == MQTT_5) put_sized(&body, buf_str(&properties));
    mqtt_reply(self, receipt, PACKET_CONNACK, buf_str(&body));
}

static void begin_session(MqttClient *self, Connect *connect) {
    MqttSessions *all = self->all;
    Str id = connect->id.len ? connect->id : random_id(&all->scratch);
    MqttSession *found = pointer_find(&all->heap, all->by_id, id);
    if (refuses_user(self, connect, found)) return;
    bool was_durable = found && found->is_durable;
    MqttSession *resumed = found ? take_over(self, found, connect) : NULL;
    attach(self, resumed, id, connect);
    /* On a full disk a subscriber must be able to come back, since only that may make room. */
    bool waits = resumed ? !router_is_out_of_disk(all->router)
                         : was_durable || self->session->is_durable || self->session->will.len;
    greet(self, connect, resumed, waits ? router_receipt(all->router) : 0);
    if (resumed && self->session) mqtt_resend_releases(self);
    if (resumed && self->session) mqtt_resume_subscriptions(self);
}

bool mqtt_take_connect(MqttClient *self, Packet *packet) {
    Connect connect = {0};
    if (self->phase == CONNECTED) return mqtt_refuse(self, REASON_PROTOCOL_ERROR, "it sent a second CONNECT");
    if (!read_version(self, packet)) return true;
    if (!read_connect(self, &packet->body, &connect)) return mqtt_refuse_malformed(self, packet);
    if (!connect.has_good_properties) return mqtt_refuse_properties(self, packet);
    take_limits(self, &connect.properties);
    if (refuses_request(self, &connect)) return true;
    Error err;
    PasswordVerdict verdict =
        messenger_log_in(&self->messenger, version_names[self->version], connect.user, connect.password, &err);
    if (verdict == PASSWORD_PENDING) return false;
    if (verdict != PASSWORD_RIGHT) return mqtt_refuse(self, REASON_BAD_LOGIN, "%s", err.message);
    begin_session(self, &connect);
    return true;
}

bool mqtt_take_disconnect(MqttClient *self, Packet *packet) {
    MqttSession *session = self->session;
    Properties properties;
    Reason reason;
    if (!mqtt_read_reason(self, packet, &reason, &properties)) return true;
    uint32_t expiry = property_number(&properties, PROPERTY_SESSION_EXPIRY, session->expiry);
    if (expiry && !session->expiry) return mqtt_refuse_properties(self, packet);
    session->expiry = expiry;
    if (reason == REASON_SUCCESS) buf_free(&session->will);
    mqtt_leave(self);
    return true;
}
