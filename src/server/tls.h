/* tls.h: the server's side of TLS 1.2 and later, from bytes to bytes. It has no socket. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

typedef struct TlsIdentity TlsIdentity;

/* Both are PEM files; the first may hold a chain. */
TlsIdentity *tls_identity_load(const char *certificate, const char *key, Error *err);
/* The tls-server-end-point of RFC 5929. It is empty if the certificate's signature names no hash, as with Ed25519. */
Str tls_identity_binding(const TlsIdentity *identity);
void tls_identity_free(TlsIdentity *identity);

typedef struct Tls Tls;

/* All that must go to the client is appended to `wire`, which must outlive it. */
Tls *tls_new(TlsIdentity *identity, Buf *wire);
void tls_free(Tls *tls);

typedef enum { TLS_OPEN, TLS_ENDED, TLS_FAILED } TlsState;

TlsState tls_decrypt(Tls *tls, Str received, Buf *plain, Error *err); /* uses all of `received` */
bool tls_encrypt(Tls *tls, Str plain); /* false, and takes nothing, before the handshake is over or after a failure */
void tls_end(Tls *tls);                /* tells the client that nothing follows */
