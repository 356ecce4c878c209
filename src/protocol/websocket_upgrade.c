/* websocket_upgrade.c: a browser lets any page open a WebSocket to any address. So while clients get in without a
 * password, only pages from this machine or the server's own are let in. A name proves nothing by being the Host too,
 * since its owner can point it here. */
#include "protocol/websocket_upgrade.h"

#include <arpa/inet.h>
#include <http_parser.h>
#include <openssl/sha.h>

#include "base/base64.h"

#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { KEY_BYTES = 16 };

typedef enum { FIELD_HOST, FIELD_ORIGIN, FIELD_UPGRADE, FIELD_KEY, FIELD_VERSION, FIELD_PROTOCOL, FIELDS } HttpField;

static const char *const field_names[FIELDS] = {
    "Host", "Origin", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version", "Sec-WebSocket-Protocol"};

typedef struct {
    Arena arena;
    Buf fields[FIELDS]; /* one that is repeated is joined by commas; .data is NULL if it is absent */
    HttpField at;
} Request;

static int on_name(http_parser *parser, const char *data, size_t len) {
    Request *self = parser->data;
    for (self->at = 0; self->at < FIELDS; self->at++)
        if (str_equal_nocase((Str){data, len}, str_of(field_names[self->at]))) break;
    return 0;
}

static int on_value(http_parser *parser, const char *data, size_t len) {
    Request *self = parser->data;
    if (self->at == FIELDS) return 0;
    Buf *field = &self->fields[self->at];
    if (field->data) buf_putc(field, ',');
    field->arena = &self->arena;
    buf_reserve(field, len);
    buf_put(field, str_trim((Str){data, len}));
    return 0;
}

static Str field_of(const Request *self, HttpField field) { return buf_str(&self->fields[field]); }

/* The first of a list with commas that is among "a|b"; empty if there is none. */
static Str first_among(Str list, const char *choices) {
    for (Str item; str_next_part(&list, ',', &item);)
        for (Str rest = str_of(choices), choice; str_next_part(&rest, '|', &choice);)
            if (str_equal_nocase(str_trim(item), choice)) return str_trim(item);
    return (Str){0};
}

/* Empty if it makes no sense, as the Origin "null" does not. */
static const char *host_of(Arena *arena, const char *scheme, Str text) {
    Str url = arena_printf(arena, "%s%.*s", scheme, STR_ARG(text));
    struct http_parser_url parts;
    http_parser_url_init(&parts);
    if (http_parser_parse_url(url.data, url.len, false, &parts) != 0) return "";
    return arena_str(arena, (Str){url.data + parts.field_data[UF_HOST].off, parts.field_data[UF_HOST].len}).data;
}

static bool is_address(const char *host) {
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

static bool is_loopback(const char *host) {
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (str_starts_with(str_of(host), STR("127.")) && is_address(host));
}

static bool is_own(const Peer *peer, const char *host) {
    return is_loopback(host) || (*host && strcasecmp(host, peer->own_host) == 0);
}

static bool check_source(Request *self, const Peer *peer, Error *err) {
    LoginKind kind = peer->login_kind(peer, STR("anonymous"));
    Str origin = field_of(self, FIELD_ORIGIN);
    const char *host = host_of(&self->arena, "ws://", field_of(self, FIELD_HOST));
    const char *page = host_of(&self->arena, "", origin);
    if (kind == LOGIN_OPEN && !is_own(peer, host))
        return error_set(err, ERR_DENIED, "a server without users takes no WebSocket for the Host \"%s\"",
                         excerpt(field_of(self, FIELD_HOST)).text);
    return kind == LOGIN_USER || !origin.data || is_own(peer, page) || (is_address(page) && strcmp(page, host) == 0) ||
           error_set(err, ERR_DENIED, "a server that needs no password takes no WebSocket from the Origin \"%s\"",
                     excerpt(origin).text);
}

static bool check_request(Request *self, Str head, const char *subprotocols, Error *err) {
    http_parser parser;
    http_parser_init(&parser, HTTP_REQUEST);
    parser.data = self;
    http_parser_settings settings = {.on_header_field = on_name, .on_header_value = on_value};
    Str key;
    if (http_parser_execute(&parser, &settings, head.data, head.len) != head.len || parser.http_errno != HPE_OK)
        return error_set(err, ERR_DATA, "its HTTP request is malformed");
    if (parser.method != HTTP_GET || !parser.upgrade || !first_among(field_of(self, FIELD_UPGRADE), "websocket").len)
        return error_set(err, ERR_UNSUPPORTED, "this port takes HTTP only to open a WebSocket");
    if (!str_equal(field_of(self, FIELD_VERSION), STR("13")))
        return error_set(err, ERR_UNSUPPORTED, "only version 13 of WebSocket is supported");
    if (!field_of(self, FIELD_HOST).len || !parse_base64(&self->arena, field_of(self, FIELD_KEY), &key) ||
        key.len != KEY_BYTES)
        return error_set(err, ERR_DATA, "its request lacks a Host or a Sec-WebSocket-Key of 16 bytes");
    return first_among(field_of(self, FIELD_PROTOCOL), subprotocols).len ||
           error_set(err, ERR_DATA, "it did not ask for the WebSocket subprotocol %.*s",
                     (int)strcspn(subprotocols, "|"), subprotocols);
}

static void accept_request(Request *self, Peer *peer, const char *subprotocols) {
    Str proof = arena_printf(&self->arena, "%.*s" ACCEPT_SUFFIX, STR_ARG(field_of(self, FIELD_KEY)));
    Str subprotocol = first_among(field_of(self, FIELD_PROTOCOL), subprotocols);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)proof.data, proof.len, digest);
    buf_printf(&peer->out,
               "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
               "Sec-WebSocket-Protocol: %.*s\r\nSec-WebSocket-Accept: ",
               STR_ARG(subprotocol));
    write_base64((Str){(const char *)digest, sizeof digest}, &peer->out);
    buf_puts(&peer->out, "\r\n\r\n");
}

static Upgrade refuse(Peer *peer, Error *err) {
    const char *status = err->code == ERR_DENIED ? "403 Forbidden"
                         : err->code == ERR_UNSUPPORTED
                             ? "426 Upgrade Required\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13"
                         : err->code == ERR_LIMIT ? "431 Request Header Fields Too Large"
                                                  : "400 Bad Request";
    buf_printf(&peer->out,
               "HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\n"
               "X-Content-Type-Options: nosniff\r\nContent-Length: %zu\r\n\r\n%s\n",
               status, strlen(err->message) + 1, err->message);
    error_prefix(err, "closed, since ");
    peer->report(peer, err->message);
    return UPGRADE_REFUSED;
}

Upgrade websocket_upgrade(Peer *peer, const char *subprotocols, Str *input) {
    Error err;
    const char *end = input->len ? memmem(input->data, MIN(input->len, peer->message_bytes), "\r\n\r\n", 4) : NULL;
    if (!end && input->len < peer->message_bytes) return UPGRADE_PARTIAL;
    if (!end) {
        error_set(&err, ERR_LIMIT, "its HTTP request is past the limit of %zu bytes", peer->message_bytes);
        return refuse(peer, &err);
    }
    Str head = str_slice(*input, 0, (size_t)(end - input->data) + 4);
    Request request = {.at = FIELDS};
    *input = str_from(*input, head.len);
    bool ok = check_request(&request, head, subprotocols, &err) && check_source(&request, peer, &err);
    if (ok) accept_request(&request, peer, subprotocols);
    arena_free(&request.arena);
    return ok ? UPGRADE_DONE : refuse(peer, &err);
}
