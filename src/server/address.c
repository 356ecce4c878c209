/* address.c: reading and writing addresses. */
#include "server/address.h"

#include <stdio.h>
#include <uv.h>

bool address_parse(const char *text, Address *out) {
    if (strcmp(text, "localhost") == 0) text = "127.0.0.1";
    return uv_ip4_addr(text, 0, &out->v4) == 0 || uv_ip6_addr(text, 0, &out->v6) == 0;
}

static bool is_v4(const Address *address) { return address->any.sa_family == AF_INET; }

Address address_with_port(Address address, uint16_t port) {
    *(is_v4(&address) ? &address.v4.sin_port : &address.v6.sin6_port) = htons(port);
    return address;
}

Address address_unmapped(Address address) {
    if (is_v4(&address) || !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr)) return address;
    return (Address){.v4 = {AF_INET, address.v6.sin6_port, {address.v6.sin6_addr.s6_addr32[3]}}};
}

bool address_is_loopback(const Address *address) {
    Address plain = address_unmapped(*address);
    return is_v4(&plain) ? ntohl(plain.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                         : IN6_IS_ADDR_LOOPBACK(&plain.v6.sin6_addr);
}

uint16_t address_port(const Address *address) {
    return ntohs(is_v4(address) ? address->v4.sin_port : address->v6.sin6_port);
}

AddressText address_host(const Address *address) {
    AddressText host = {""};
    uv_ip_name(&address->any, host.text, sizeof host.text);
    return host;
}

AddressText address_text(const Address *address) {
    AddressText out;
    snprintf(out.text, sizeof out.text, is_v4(address) ? "%.*s:%u" : "[%.*s]:%u", INET6_ADDRSTRLEN - 1,
             address_host(address).text, address_port(address));
    return out;
}
