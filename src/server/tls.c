/* tls.c: TLS on OpenSSL. Its memory BIOs keep their buffers, so a BIO of our own reads and writes the caller's. */
#include "server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct TlsIdentity {
    SSL_CTX *context;
    BIO_METHOD *transport;
    uint8_t binding[EVP_MAX_MD_SIZE];
    unsigned binding_len;
};

struct Tls {
    SSL *ssl;
    Str received;
    Buf *wire;
};

static int transport_read(BIO *bio, char *out, size_t room, size_t *len) {
    Tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *len = MIN(room, tls->received.len);
    if (!*len) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, tls->received.data, *len);
    tls->received = str_from(tls->received, *len);
    return 1;
}

static int transport_write(BIO *bio, const char *data, size_t len, size_t *written) {
    buf_append(((Tls *)BIO_get_data(bio))->wire, data, len);
    *written = len;
    return 1;
}

static long transport_control(BIO *bio UNUSED, int command, long number UNUSED, void *pointer UNUSED) {
    return command == BIO_CTRL_FLUSH;
}

/* The first error that OpenSSL has queued, which is the cause of the others. */
static const char *take_cause(void) {
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *cause = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return cause ? cause : "unknown error";
}

static int refuse_passphrase(char *out UNUSED, int room UNUSED, int writing UNUSED, void *was_asked) {
    *(bool *)was_asked = true;
    return -1;
}

static bool load_files(SSL_CTX *context, const char *certificate, const char *key, Error *err) {
    bool is_encrypted = false, ok = false;
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &is_encrypted);
    if (!SSL_CTX_use_certificate_chain_file(context, certificate))
        error_set(err, ERR_IO, "cannot use %s as a PEM certificate: %s", certificate, take_cause());
    else if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) || !SSL_CTX_check_private_key(context))
        error_set(err, ERR_IO, "cannot use %s as the PEM key of %s: %s", key, certificate,
                  is_encrypted ? "it has a passphrase" : take_cause());
    else
        ok = true;
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return ok;
}

static void find_binding(TlsIdentity *identity) {
    X509 *certificate = SSL_CTX_get0_certificate(identity->context);
    int hash = NID_undef;
    X509_get_signature_info(certificate, &hash, NULL, NULL, NULL);
    const EVP_MD *digest = EVP_get_digestbynid(hash == NID_md5 || hash == NID_sha1 ? NID_sha256 : hash);
    if (digest) X509_digest(certificate, digest, identity->binding, &identity->binding_len);
}

TlsIdentity *tls_identity_load(const char *certificate, const char *key, Error *err) {
    TlsIdentity *identity = mem_zalloc(sizeof *identity);
    SSL_CTX *context = identity->context = SSL_CTX_new(TLS_server_method());
    identity->transport = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weir");
    bool ok = (context && identity->transport) || error_set(err, ERR_IO, "cannot set up TLS: %s", take_cause());
    if (!ok || !load_files(context, certificate, key, err)) {
        tls_identity_free(identity);
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    BIO_meth_set_read_ex(identity->transport, transport_read);
    BIO_meth_set_write_ex(identity->transport, transport_write);
    BIO_meth_set_ctrl(identity->transport, transport_control);
    find_binding(identity);
    return identity;
}

Str tls_identity_binding(const TlsIdentity *identity) {
    return (Str){(const char *)identity->binding, identity->binding_len};
}

void tls_identity_free(TlsIdentity *identity) {
    if (!identity) return;
    SSL_CTX_free(identity->context);
    BIO_meth_free(identity->transport);
    free(identity);
}

Tls *tls_new(TlsIdentity *identity, Buf *wire) {
    Tls *tls = mem_alloc(sizeof *tls);
    *tls = (Tls){.ssl = SSL_new(identity->context), .wire = wire};
    BIO *transport = BIO_new(identity->transport);
    if (!tls->ssl || !transport) abort(); /* out of memory */
    BIO_set_data(transport, tls);
    SSL_set_bio(tls->ssl, transport, transport);
    SSL_set_accept_state(tls->ssl);
    return tls;
}

void tls_free(Tls *tls) {
    if (!tls) return;
    SSL_free(tls->ssl);
    free(tls);
}

TlsState tls_decrypt(Tls *tls, Str received, Buf *plain, Error *err) {
    enum { RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH };
    ERR_clear_error();
    tls->received = received;
    for (size_t len; SSL_read_ex(tls->ssl, buf_reserve(plain, RECORD_BYTES), RECORD_BYTES, &len);) plain->len += len;
    tls->received = (Str){0};
    int outcome = SSL_get_error(tls->ssl, 0);
    if (outcome == SSL_ERROR_WANT_READ) return TLS_OPEN;
    if (outcome == SSL_ERROR_ZERO_RETURN) return TLS_ENDED;
    error_set(err, ERR_IO, "TLS failed: %s", take_cause());
    return TLS_FAILED;
}

bool tls_encrypt(Tls *tls, Str plain) {
    return SSL_is_init_finished(tls->ssl) && SSL_write_ex(tls->ssl, plain.data, plain.len, &(size_t){0});
}

void tls_end(Tls *tls) {
    if (SSL_is_init_finished(tls->ssl)) SSL_shutdown(tls->ssl);
}
