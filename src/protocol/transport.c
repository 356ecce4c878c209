/* transport.c: no protocol of ours begins with the byte that TLS does. In Kafka's it would promise 369 MB. */
#include "protocol/transport.h"

enum { TLS_HANDSHAKE = 0x16 };

bool transport_choose(Peer *peer, char first) {
    bool wants_tls = first == TLS_HANDSHAKE;
    if (wants_tls ? !peer->offers_tls : peer->needs_tls) {
        peer->report(peer, wants_tls ? "closed, since it began TLS and the server has no certificate"
                                     : "closed, since this server takes only connections with TLS");
        peer->close(peer);
        return false;
    }
    if (wants_tls) peer->start_tls(peer);
    return !wants_tls;
}
