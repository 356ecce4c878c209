/* address.h: IPv4 and IPv6 addresses, as --listen takes them and the log shows them. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
} AddressText;

bool address_parse(const char *text, Address *out); /* numbers, or "localhost"; no other name is looked up */
Address address_with_port(Address address, uint16_t port);
Address address_unmapped(Address address); /* IPv4, if it is that as a socket for both kinds sees it */
bool address_is_loopback(const Address *address);
uint16_t address_port(const Address *address);
AddressText address_host(const Address *address); /* "127.0.0.1", "::1" */
AddressText address_text(const Address *address); /* "127.0.0.1:7432", "[::1]:7432" */
