/* websocket.h: the server's side of a WebSocket (RFC 6455) that carries another protocol's bytes in binary messages.
 * Where one message ends and the next begins means nothing. */
#pragma once

#include "protocol/protocol.h"

typedef struct WebSocket WebSocket;

static inline bool websocket_begins_with(char first) { return first == 'G'; } /* as GET does */

WebSocket *websocket_new(const char *subprotocols); /* "a|b", which it borrows. The client must ask for one of them */
void websocket_free(WebSocket *self);

/* Takes the request to upgrade and then frames, answers what it must, and gives how many bytes it used. */
size_t websocket_read(WebSocket *self, Peer *peer, Str input);
Str websocket_received(const WebSocket *self); /* what the frames have brought, until it is consumed */
void websocket_consume(WebSocket *self, size_t len);
bool websocket_has_ended(const WebSocket *self); /* the client has closed it or been refused, so no more will come */

void websocket_begin_message(Buf *out, size_t len); /* the caller appends that many bytes */
void websocket_say_goodbye(WebSocket *self, Peer *peer);
