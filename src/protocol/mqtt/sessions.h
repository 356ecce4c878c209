/* sessions.h: MQTT's sessions, which may outlast their connections and the server. All of them are in memory.
 * A session's messages are the queue "mqtt/CLIENT", made at its first SUBSCRIBE, and each subscription is a binding.
 * Whatever must last changes with the router's open batch. */
#pragma once

#include "base/pointer_tree.h"
#include "broker/router/consumer.h"
#include "engine/session.h"

typedef struct MqttClient MqttClient;

enum { MOST_SESSIONS = 1000000, MOST_CLIENT_ID_BYTES = 1024 };
enum { MOST_MEMBERSHIPS = 1000 }; /* of one session. An acknowledgement may make room for any, so it asks them all */

#define NEVER_EXPIRES UINT32_MAX
#define SESSION_QUEUE_PREFIX "mqtt/"
#define ID_KEY(id) ((Str){(const char *)(uint16_t[]){htobe16(id)}, sizeof(uint16_t)})

/* What the connections share. */
typedef struct {
    Database *database;
    Hub *hub;
    Router *router;
    RouterClient janitor; /* it deletes queues when no client is there to */
    Heap heap;            /* of every Tree of this folder */
    Tree by_id;
    size_t count;
    Tree shares;       /* by the name of a shared subscription's queue, to its count of members as a size_t */
    Arena scratch;     /* for one packet or delivery */
    int64_t turn_ends; /* of the client that is being advanced, by clock_elapsed */
} MqttSessions;

typedef struct {
    MqttSessions *all;
    Str id, queue_name, user;
    LoginKind login;
    MqttClient *client; /* NULL while it has none */
    bool is_durable;    /* it began with an expiry, so its queue and what is listed below are stored */
    uint32_t expiry;    /* in seconds from `left_at` */
    Timestamp left_at;  /* 0 while it has a client */
    Waiter timer;

    Buf will; /* a whole message; empty if there is none */
    uint32_t will_delay;

    Tree received; /* the ids of the client's QoS 2 messages that await its PUBREL */
    Tree released; /* those of ours that await its PUBCOMP, each to a uint64_t that gives their order */
    uint32_t received_count, released_count;
    uint64_t last_release;
    /* A crash may bring back released ids between these two, until the receipt is done. */
    uint16_t least_completed, greatest_completed;
    Receipt completed_by;
    Tree memberships; /* by their filters, "$share/GROUP/FILTER" */
    uint32_t membership_count;
    size_t overdraft; /* what it has added to the router's batch since the disk has been full */
} MqttSession;

/* A session's part in a shared subscription. */
typedef struct {
    Consumer consumer; /* open while the session has a client */
    MqttSession *session;
    Str filter, note;
} Membership;

/* sessions.c */
MqttSessions *mqtt_sessions_open(Database *database, Error *err);
void mqtt_sessions_close(MqttSessions *all); /* when no session has a client. It stores nothing */
void mqtt_sessions_clear_scratch(MqttSessions *all);
MqttSession *mqtt_session_new(MqttSessions *all, Str id, Str user, LoginKind login, bool is_durable);
Queue *mqtt_session_queue(const MqttSession *self); /* NULL if it has none */
void mqtt_session_attach(MqttSession *self, MqttClient *client, uint32_t expiry);
void mqtt_session_detach(MqttSession *self); /* its client has gone. It may end at once */
void mqtt_session_end(MqttSession *self);    /* it has no client. A will that is left is published */

/* session_store.c: the first two store the change, and give whether there was one. */
bool mqtt_session_set_received(MqttSession *self, uint16_t id, bool is_there);
bool mqtt_session_set_released(MqttSession *self, uint16_t id, bool is_there);
void mqtt_session_store(const MqttSession *self);
void mqtt_session_store_membership(const MqttSession *self, Str filter, Str note); /* NULL data removes it */
void mqtt_session_erase(const MqttSession *self);
bool mqtt_sessions_load(MqttSessions *all, Error *err);

/* outbound.c */
void mqtt_note_purged(void *all, const Offer *offer);

/* will.c */
void mqtt_will_publish(MqttSession *session); /* if it has one, and then it has none */

/* shares.c */
bool mqtt_is_shared(Str filter);
Str mqtt_shared_filter(Str filter); /* what follows the group; empty if the whole is not valid */
Queue *mqtt_share_declare(RouterClient *client, MqttSessions *all, Str filter, Error *err); /* or finds it */
Membership *mqtt_membership_add(MqttSession *session, Str filter, Str note); /* or replaces. It is not stored */
void mqtt_membership_end(Membership *self);                                  /* the last takes the queue with it */
Membership *mqtt_membership_after(const MqttSession *session, const Membership *membership); /* NULL to NULL */
void mqtt_shares_remove_deserted(MqttSessions *all);
