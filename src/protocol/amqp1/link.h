/* link.h: a link's life, whichever way its messages go. */
#pragma once

#include "protocol/amqp1/container.h"
#include "protocol/amqp1/node.h"

typedef enum {
    ENDING_LOST,     /* by an error, or with the socket */
    ENDING_DETACHED, /* by the client, also with its session or connection */
    ENDING_CLOSED,   /* by the client, for good */
} Ending;

/* The end of a link that is the server's: the source or the target, as the client gave it. */
typedef struct {
    Str link_name;
    Datum fields[TERMINUS_FIELDS];
    const Datum *capabilities;
    pn_terminus_t *reply; /* it begins as a copy */
} Terminus;

typedef struct {
    size_t size; /* of its struct, which begins with a Link */
    bool (*start)(Link *link, const Terminus *terminus, Error *err);
    bool (*tend)(Link *link); /* true if it waits for the router or the socket, and is to be tended again */
    void (*stop)(Link *link, Ending ending); /* once, also if it has failed to start */
    void (*free)(Link *link);
} LinkType;

struct Link {
    const LinkType *type;
    Container *container;
    pn_link_t *proton;
    bool is_announced; /* the client has been sent our attach */
    bool is_stopped, has_failed, is_stirred;
    bool is_left, is_left_for_good; /* the client has detached it, and closed it */
    Receipt awaited;                /* before our attach or detach is sent */
    Buf temporary;                  /* the name of a node that ends with it */
    TAILQ_ENTRY(Link) in_all, in_stirred;
};

extern const LinkType incoming_link, coordinator_link, outgoing_link;

Link *link_attach(Container *container, pn_link_t *proton, const WireFrame *attach);
void link_detach(Link *self, Ending ending); /* as the client has. It is freed once that is answered */
void link_drop(Link *self, Ending ending);   /* frees it without a word, since its session is over */
void links_tend(Container *container);

/* These two do not call the router. `condition` is as for container_fail. */
void link_stir(Link *self);
void link_fail(Link *self, const char *condition, const Error *why);
Receipt link_await_receipt(Link *self);

bool terminus_is_of(const Terminus *self, const char *capability);
/* Reads its address, or makes a temporary node if it asks for one. The node is in the container's scratch. */
bool link_find_node(Link *self, const Terminus *terminus, Node *node, Error *err);

/* These take what Proton has just been given. */
void incoming_take(Link *link, const WireFrame *transfer);
bool incoming_is_partial(const Link *link); /* more of a message is to come */
void outgoing_take_flow(Link *link, const WireFrame *flow);
void outgoing_take_state(Link *link, pn_delivery_t *delivery, const Datum *state);
