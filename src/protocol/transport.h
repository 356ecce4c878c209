/* transport.h: for protocols in which the client speaks first, so that one port takes clients with TLS and without. */
#pragma once

#include "protocol/protocol.h"

/* By the client's first byte: starts TLS, or closes the connection if it must or cannot have that. False if what the
 * client has sent so far is not for the protocol, whose `advance` then returns 0. */
bool transport_choose(Peer *peer, char first);
