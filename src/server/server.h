/* server.h: the loop that owns every socket. It gives each connection to a protocol, and tends the database. */
#pragma once

#include "protocol/protocol.h"
#include "server/address.h"
#include "server/tls.h"

enum { LOGIN_MESSAGE_BYTES = 16 << 10 }; /* the limit on a message until its client has logged in */

typedef struct {
    Database *database;
    Address address;
    const char *advertised_host; /* NULL for the one that each client reached, and 0 likewise for the next */
    uint16_t advertised_port;
    bool allows_anonymous;
    TlsIdentity *identity; /* NULL for no TLS */
    bool needs_tls;
    size_t connections;     /* the most at once; lowered if the process cannot have that many descriptors */
    size_t message_bytes;   /* at least LOGIN_MESSAGE_BYTES */
    int64_t login_micros;   /* also how long a connection that is being closed may take to read the rest */
    size_t most_keep_alive; /* of an MQTT 5 client, in seconds; or 0 */
    int stop_descriptor;    /* the server stops when this is readable */
} ServerConfig;

typedef struct Server Server;

/* Refuses an address that other machines can reach, unless there are users or anonymous logins are allowed. */
Server *server_open(const ServerConfig *config, Error *err);
/* Port 0 is any free one. `bound` is where it then listens. */
bool server_listen(Server *server, const ProtocolType *protocol, uint16_t port, Address *bound, Error *err);
void server_run(Server *server);   /* until it is told to stop */
void server_close(Server *server); /* says farewell on each connection, and waits for none */
