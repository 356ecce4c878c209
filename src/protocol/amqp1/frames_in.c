/* frames_in.c: each frame is checked, given to Proton and acted on before the next. Proton trusts its peer to keep to
 * the rules on channels and handles, and ends the process over some that are broken, so they are kept here. */
#include "protocol/amqp1/frames_in.h"

#include "base/list.h"
#include "protocol/amqp1/coordinator.h"

/* Credit that a link already has is honoured this far, so that the connection's consumers go on meanwhile. */
enum { MOST_OVERDRAFT_BYTES = 256 << 10 };

typedef struct {
    uint64_t key;
    Link *link;
} Handle;

static pn_session_t *session_of(const Container *self, const WireFrame *frame) {
    bool is_known = frame->channel < BUF_COUNT(&self->sessions, pn_session_t *);
    return is_known ? BUF_ITEMS(&self->sessions, pn_session_t *)[frame->channel] : NULL;
}

/* NULL if it is about no link. */
static const Datum *handle_in(const WireFrame *frame) {
    switch (frame->performative.descriptor) {
    case IS_ATTACH: return &frame->fields[ATTACH_HANDLE];
    case IS_TRANSFER: return &frame->fields[TRANSFER_HANDLE];
    case IS_DETACH: return &frame->fields[DETACH_HANDLE];
    case IS_FLOW: return frame->fields[FLOW_HANDLE].type == DATUM_NULL ? NULL : &frame->fields[FLOW_HANDLE];
    default: return NULL;
    }
}

static uint64_t key_of(uint32_t channel, uint64_t handle) { return (uint64_t)channel << 32 | handle; }

static size_t place_of(const Container *self, uint64_t key) {
    size_t at;
    BISECT(at, BUF_COUNT(&self->handles, Handle), BUF_ITEMS(&self->handles, Handle)[at].key >= key);
    return at;
}

static Link *link_of(const Container *self, const WireFrame *frame) {
    const Datum *handle = handle_in(frame);
    if (!handle) return NULL;
    uint64_t key = key_of(frame->channel, handle->bits);
    size_t at = place_of(self, key);
    const Handle *handles = BUF_ITEMS(&self->handles, Handle);
    return at < BUF_COUNT(&self->handles, Handle) && handles[at].key == key ? handles[at].link : NULL;
}

static void forget_handles(Container *self, uint64_t from, uint64_t to) {
    size_t first = place_of(self, from);
    buf_cut(&self->handles, first * sizeof(Handle), (place_of(self, to) - first) * sizeof(Handle));
}

/* An end waits for all answers, since Proton would settle the sends that are not yet stored. */
bool container_may_take(Container *self, const WireFrame *frame) {
    RouterClient *client = container_client(self);
    uint64_t kind = frame->performative.descriptor;
    if (kind == IS_TRANSFER && router_has_room(client)) self->overdraft = 0;
    if (kind == IS_TRANSFER) return self->overdraft < MOST_OVERDRAFT_BYTES;
    const Link *link = kind == IS_DETACH ? link_of(self, frame) : NULL;
    return router_is_done(client, link ? link->awaited : kind == IS_END || kind == IS_CLOSE ? self->awaited : 0);
}

/* NULL if it may come now, and otherwise what is wrong with it. */
static const char *fault_of(const Container *self, const WireFrame *frame, const Link *link) {
    uint64_t kind = frame->performative.descriptor;
    if ((kind == IS_OPEN) == self->is_open) return "an open must come first, and only once";
    if (kind == IS_OPEN || kind == IS_CLOSE) return NULL;
    if (kind == IS_BEGIN)
        return session_of(self, frame)                                  ? "a channel is in use"
               : frame->channel >= MOST_SESSIONS                        ? "a channel is past the limit"
               : frame->fields[BEGIN_REMOTE_CHANNEL].type != DATUM_NULL ? "a begin answers none"
                                                                        : NULL;
    if (!session_of(self, frame)) return "a channel has no session";
    if (kind == IS_ATTACH && handle_in(frame)->bits > INT32_MAX) return "a handle is past the limit";
    if (kind == IS_ATTACH) return link ? "a handle is in use" : NULL;
    if (handle_in(frame) && !link) return "a handle has no link";
    if (kind != IS_TRANSFER) return NULL;
    if (link->type == &outgoing_link) return "a receiver sent a transfer";
    bool has_id = frame->fields[TRANSFER_ID].type != DATUM_NULL;
    return has_id || incoming_is_partial(link) ? NULL : "a transfer has no delivery-id";
}

/* NULL once there are no more. Those of other types are dropped. */
static pn_event_t *next_event(Container *self, pn_event_type_t type) {
    pn_event_t *event;
    while ((event = pn_connection_driver_next_event(&self->driver)) && pn_event_type(event) != type) {
    }
    return event;
}

static void begin_session(Container *self, const WireFrame *frame) {
    while (BUF_COUNT(&self->sessions, pn_session_t *) <= frame->channel)
        BUF_PUSH(&self->sessions, pn_session_t *, NULL);
    pn_session_t *session = pn_event_session(next_event(self, PN_SESSION_REMOTE_OPEN));
    BUF_ITEMS(&self->sessions, pn_session_t *)[frame->channel] = session;
    pn_session_open(session);
}

static Ending ending_of(const Datum *error) { return error->type == DATUM_NULL ? ENDING_DETACHED : ENDING_LOST; }

/* All of them if `session` is NULL. */
static void drop_links(Container *self, pn_session_t *session, Ending ending) {
    for (Link *link = TAILQ_FIRST(&self->links), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_all);
        if (!session || pn_link_session(link->proton) == session) link_drop(link, ending);
    }
}

static void end_session(Container *self, const WireFrame *frame) {
    pn_session_t *session = session_of(self, frame);
    drop_links(self, session, ending_of(&frame->fields[END_ERROR]));
    forget_handles(self, key_of(frame->channel, 0), key_of(frame->channel + 1U, 0));
    BUF_ITEMS(&self->sessions, pn_session_t *)[frame->channel] = NULL;
    pn_session_close(session);
    container_flush(self);
    pn_session_free(session);
}

static void attach(Container *self, const WireFrame *frame) {
    Error err;
    if (self->link_count == MOST_LINKS) {
        error_set(&err, ERR_LIMIT, "a connection has up to %d links", MOST_LINKS);
        container_fail(self, NULL, &err);
        return;
    }
    Handle made = {key_of(frame->channel, frame->fields[ATTACH_HANDLE].bits),
                   link_attach(self, pn_event_link(next_event(self, PN_LINK_REMOTE_OPEN)), frame)};
    size_t at = place_of(self, made.key);
    BUF_PUSH(&self->handles, Handle, made);
    Handle *handles = BUF_ITEMS(&self->handles, Handle);
    memmove(&handles[at + 1], &handles[at], self->handles.len - (at + 1) * sizeof made);
    handles[at] = made;
}

static void detach(Container *self, const WireFrame *frame, Link *link) {
    uint64_t key = key_of(frame->channel, frame->fields[DETACH_HANDLE].bits);
    Ending ending = ending_of(&frame->fields[DETACH_ERROR]);
    forget_handles(self, key, key + 1);
    link_detach(link, ending != ENDING_LOST && frame->fields[DETACH_IS_CLOSED].bits ? ENDING_CLOSED : ending);
}

/* Proton forgets a link's deliveries with the link, but a client may still settle them. */
static void take_disposition(Container *self, const WireFrame *frame) {
    const Datum *state = &frame->fields[DISPOSITION_STATE];
    bool is_known = false;
    for (pn_event_t *event; (event = next_event(self, PN_DELIVERY));) {
        Link *link = pn_link_get_context(pn_event_link(event));
        if (link && link->type == &outgoing_link) outgoing_take_state(link, pn_event_delivery(event), state);
        is_known |= link != NULL;
    }
    bool is_of_receiver = datum_is_true(&frame->fields[DISPOSITION_IS_RECEIVER]);
    if (!is_known && self->has_given_back && is_of_receiver && state->descriptor == IS_TRANSACTIONAL_STATE)
        txn_doom_as_late(self, txn_id_in(state), NULL);
}

static void act(Container *self, const WireFrame *frame, Link *link) {
    switch (frame->performative.descriptor) {
    case IS_OPEN: container_greet(self, frame); break;
    case IS_BEGIN: begin_session(self, frame); break;
    case IS_ATTACH: attach(self, frame); break;
    case IS_TRANSFER: incoming_take(link, frame); break;
    case IS_DISPOSITION: take_disposition(self, frame); break;
    case IS_DETACH: detach(self, frame, link); break;
    case IS_END: end_session(self, frame); break;
    case IS_CLOSE:
        drop_links(self, NULL, ending_of(&frame->fields[END_ERROR]));
        container_close(self);
        break;
    default:
        if (link && link->type == &outgoing_link) outgoing_take_flow(link, frame);
    }
}

/* Proton is not given a transfer's payload, since each of its pooled deliveries would keep a buffer of that size. */
static bool give_to_proton(Container *self, const WireFrame *frame) {
    char header[FRAME_HEADER_BYTES];
    wire_frame_header(header, FRAME_OF_AMQP, frame->channel, frame->performative.encoded.len);
    container_feed(self, (Str){header, sizeof header});
    container_feed(self, frame->performative.encoded);
    return frame->performative.descriptor == IS_CLOSE || !pn_transport_tail_closed(self->driver.transport);
}

void container_take(Container *self, const WireFrame *frame) {
    uint64_t kind = frame->performative.descriptor;
    bool is_frequent = kind == IS_TRANSFER || kind == IS_DISPOSITION || kind == IS_FLOW;
    if (!is_frequent) {
        links_tend(self);
        container_flush(self);
    }
    Link *link = link_of(self, frame);
    const char *fault = kind ? fault_of(self, frame, link) : NULL;
    if (fault) {
        Error err;
        error_set(&err, ERR_DATA, "%s", fault);
        container_fail(self, "amqp:not-allowed", &err);
    } else if (give_to_proton(self, frame)) {
        act(self, frame, link);
    }
    next_event(self, PN_EVENT_NONE);
    container_rest(self);
}
