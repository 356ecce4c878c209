/* mqtt.c: MQTT clients are turned away. */
#include "protocol/protocol.h"

static Conversation *turn_away(Peer *peer) {
    peer->report(peer, "closed, since MQTT is not supported");
    peer->close(peer);
    return mem_zalloc(sizeof(Conversation));
}

static size_t take_nothing(Conversation *conversation UNUSED, Str input UNUSED) { return 0; }
static void forget(Conversation *conversation) { free(conversation); }

const ProtocolType protocol_mqtt = {"MQTT", .open = turn_away, .advance = take_nothing, .close = forget};
