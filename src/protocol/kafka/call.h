/* call.h: one request of a Kafka client, as the file that serves its API sees it.
 * Replies leave in the order of their requests. One that only waits for a sync holds up no later request; a call that
 * is parked holds up all of them, as in Kafka. */
#pragma once

#include "broker/broker.h"
#include "engine/topics.h"
#include "protocol/kafka/codes.h"
#include "protocol/kafka/message.h"
#include "protocol/protocol.h"

enum { NODE_ID = 1, LEADER_EPOCH = 0 }; /* there is one node, and it has always led */

typedef enum {
    CALL_ANSWERED,
    CALL_SILENT, /* the client expects no reply */
    CALL_PARKED, /* it is served again, from the same bytes, when its waiter is alerted or the client sends more */
    CALL_FATAL,  /* the connection is closed, after the earlier replies */
} CallState;

typedef struct Login Login;
typedef struct Call Call;
struct Call {
    Peer *peer;
    Session *session; /* NULL until the client has logged in */
    Broker *broker;
    Hub *hub;
    Waiter *waiter;
    Login *login; /* NULL before SaslHandshake */
    bool is_last; /* set it to have the connection closed after the reply */

    /* These are made anew each time that it is served. */
    Arena *arena;
    int16_t version;
    Str client_id;
    const void *request;
    void *response;  /* zeroed */
    uint64_t commit; /* set it if the reply tells of one, and may leave only when that is synced */
    Timestamp due;   /* set it to be served again by then, if it parks */

    /* These last while it is parked. */
    bool was_parked;
    Timestamp began; /* when it was first served */
    void *ticket;
    void (*leave)(Call *call); /* if set, it is called when the call ends in any way, as when the client goes */
};

/* With the hub's lock. If the call parks, it is served again when more of the topic is synced, or that is dropped. */
void call_watch(Call *call, Topic *topic);

enum { NEVER_FLEXIBLE = INT16_MAX };

typedef struct {
    const char *name;
    int16_t key, oldest, newest, flexible_since;
    const WireType *(*request)(void), *(*response)(void);
    CallState (*serve)(Call *call); /* without the hub's lock */
    bool before_login;
} Api;

/* It is made of NameRequest and NameResponse. */
#define API(Name, key, oldest, newest, flexible_since, ...)                                                            \
    { #Name, key, oldest, newest, flexible_since, WIRE_TYPE(Name##Request), WIRE_TYPE(Name##Response), __VA_ARGS__ }

const Api *api_find(int16_t key); /* or NULL */

enum { KEY_API_VERSIONS = 18 };
CallState api_versions_refuse(Call *call); /* the answer to one that is too new, at version 0 */
