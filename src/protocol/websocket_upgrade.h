/* websocket_upgrade.h: the HTTP request with which a WebSocket begins, and which web pages may make one. */
#pragma once

#include "protocol/protocol.h"

typedef enum { UPGRADE_PARTIAL, UPGRADE_DONE, UPGRADE_REFUSED } Upgrade;

/* Answers the request once it is whole, and takes it off `*input`. Its path may be any. */
Upgrade websocket_upgrade(Peer *peer, const char *subprotocols, Str *input);
