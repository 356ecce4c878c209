/* exchange.h: exchanges, and the bindings that lead from them to queues, tables and other exchanges.
 * Outside this folder the structs are only read. */
#pragma once

#include "base/tree.h"
#include "broker/router/router.h"
#include "broker/router/selector.h"

typedef struct KeyNode KeyNode;

#define SERVER_NAMED STR("amq.gen-")

enum { MOST_NAME_LENGTH = 255, MOST_EXCHANGES = 100000, MOST_BINDINGS = 1000000 };

/* These numbers are stored, as are the next. */
typedef enum { EXCHANGE_DIRECT, EXCHANGE_FANOUT, EXCHANGE_TOPIC, EXCHANGE_HEADERS, EXCHANGE_KINDS } ExchangeKind;
typedef enum { TO_QUEUE, TO_EXCHANGE, TO_INLET } DestinationKind;

extern const char *const exchange_kind_names[EXCHANGE_KINDS];

/* A Queue, a RouterExchange and a TableInlet each begin with one. */
typedef struct {
    DestinationKind kind;
    uint64_t id;
    Str name;
    bool is_stored;
    Tree bindings;  /* those that lead to it */
    uint64_t visit; /* the last routing that reached it */
    size_t target;  /* and its place among that one's targets */
} Destination;

typedef struct {
    Str name;
    ExchangeKind kind;
    bool is_durable;
    bool auto_deletes; /* when its last binding goes */
    bool is_internal;  /* only other exchanges publish to it */
    Str arguments;     /* headers. `alternate-exchange` takes what no binding does */
    /* As for a queue. `name` begins with SERVER_NAMED, and it is not durable. */
    bool is_server_named;
} ExchangeSpec;

struct RouterExchange {
    Destination destination;
    ExchangeSpec spec;
    Str alternate;
    uint64_t owner; /* if the server named it: the id of the only client that may bind to it */
    KeyNode *keys;
    LIST_HEAD(, RouterBinding) bindings; /* those that lead from it */
};

/* These two take no right. The second begins with NULL, and goes in the order of names. */
RouterExchange *router_find_exchange(const Router *router, Str name, Error *err);
RouterExchange *router_exchange_after(const Router *router, const RouterExchange *exchange);
RouterExchange *router_declare_exchange(RouterClient *client, const ExchangeSpec *spec, Error *err); /* or finds it */
bool router_delete_exchange(RouterClient *client, RouterExchange *exchange, bool only_if_unused, Error *err);

/* The first three, with its two ends, say which binding it is. */
typedef struct {
    Str key;
    bool is_filter; /* the key is a filter of subjects (subject.h), and the source is amq.topic */
    Str arguments;  /* headers */
    Str note;       /* a queue's consumer gets the notes of all the bindings by which a message came, end to end */
    Str not_from;   /* unless it is empty: no message of this origin */
    Str selector;   /* unless it is empty: only messages for which this holds (selector.h) */
} BindingSpec;

struct RouterBinding {
    uint64_t id;
    RouterExchange *source;
    Destination *destination;
    BindingSpec spec;
    Selector *selector;
    KeyNode *node;
    Ref entry; /* among its destination's */
    LIST_ENTRY(RouterBinding) in_source, in_node;
};

/* Whether the client may read what the binding brings. A consumer of a subscription, or of an exclusive queue, needs
 * that of all its bindings. */
bool router_may_follow(const RouterClient *client, const RouterBinding *binding, Error *err);
/* Makes the binding, or replaces its other members. `existed` may be NULL, here and in the next. */
bool router_bind(RouterClient *client, RouterExchange *source, Destination *destination, const BindingSpec *spec,
                 bool *existed, Error *err);
bool router_unbind(RouterClient *client, RouterExchange *source, Destination *destination, const BindingSpec *spec,
                   bool *existed, Error *err);
/* Those that lead to it, from NULL to NULL. */
RouterBinding *router_binding_after(const Router *router, const Destination *destination, const RouterBinding *binding);
