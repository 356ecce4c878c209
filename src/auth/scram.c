/* scram.c: credentials and the exchange, on OpenSSL. Names in capitals are those of RFC 5802, section 3.
 *
 *     client  n,,n=USER,r=NONCE                  "n,," is the header; "y,," and "p=tls-server-end-point,," too
 *     server  r=NONCE+MORE,s=SALT,i=ITERATIONS
 *     client  c=HEADER+BINDING,r=NONCE+MORE,p=PROOF
 *     server  v=SIGNATURE */
#include "auth/scram.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <unicode/usprep.h>
#include <unicode/ustring.h>

#include "base/base64.h"
#include "base/utf8.h"
#include "column/number_text.h"

enum {
    ITERATIONS = 4096,
    MOST_ITERATIONS = 1000000,
    SALT_BYTES = 16,
    NONCE_BYTES = 18,
    MOST_PASSWORD_BYTES = 1024,
    NFKC_MOST_GROWTH = 18, /* U+FDFA */
};

#define BYTES(array) ((Str){(const char *)(array), sizeof(array)})

typedef uint8_t Key[SCRAM_KEY_BYTES];

/* For library calls that fail only when memory or entropy has run out. */
static void must(bool done) {
    if (!done) abort();
}

static void hmac(Str key, Str text, Key out) {
    must(HMAC(EVP_sha256(), key.len ? key.data : "", (int)key.len, (const uint8_t *)text.data, text.len, out, NULL));
}

static Str key_bytes(const Key key) { return (Str){(const char *)key, SCRAM_KEY_BYTES}; }

/* SASLprep. As in PostgreSQL, a password that it does not allow is used as it is. */
static Str prepare(Arena *arena, Str password) {
    if (utf8_is_ascii(password)) return password;
    int32_t room = (int32_t)password.len * NFKC_MOST_GROWTH, len = 0;
    UChar *given = ARENA_RAW(arena, UChar, room), *prepared = ARENA_RAW(arena, UChar, room);
    char *text = arena_alloc(arena, (size_t)room * 3);
    UErrorCode status = U_ZERO_ERROR; /* after a failure, the later calls do nothing */
    UStringPrepProfile *profile = usprep_openByType(USPREP_RFC4013_SASLPREP, &status);
    must(U_SUCCESS(status));
    u_strFromUTF8(given, room, &len, password.data, (int32_t)password.len, &status);
    len = usprep_prepare(profile, given, len, prepared, room, USPREP_DEFAULT, NULL, &status);
    u_strToUTF8(text, room * 3, &len, prepared, len, &status);
    usprep_close(profile);
    return U_SUCCESS(status) && len ? (Str){text, (size_t)len} : password;
}

/* Fills in the keys of a credential that has its salt and iterations. */
static void derive_keys(Str password, Credential *credential) {
    Arena arena = {0};
    Key salted, client_key;
    password = prepare(&arena, password);
    must(PKCS5_PBKDF2_HMAC(password.data, (int)password.len, credential->salt, credential->salt_len,
                           (int)credential->iterations, EVP_sha256(), sizeof salted, salted));
    hmac(BYTES(salted), STR("Client Key"), client_key);
    must(SHA256(client_key, sizeof client_key, credential->stored_key));
    hmac(BYTES(salted), STR("Server Key"), credential->server_key);
    arena_free(&arena);
}

bool credential_assemble(uint64_t iterations, Str salt, Str stored_key, Str server_key, Credential *out) {
    if (!iterations || iterations > MOST_ITERATIONS || !salt.len || salt.len > SCRAM_MOST_SALT_BYTES ||
        stored_key.len != SCRAM_KEY_BYTES || server_key.len != SCRAM_KEY_BYTES)
        return false;
    *out = (Credential){.iterations = (uint32_t)iterations, .salt_len = (uint8_t)salt.len};
    memcpy(out->salt, salt.data, salt.len);
    memcpy(out->stored_key, stored_key.data, SCRAM_KEY_BYTES);
    memcpy(out->server_key, server_key.data, SCRAM_KEY_BYTES);
    return true;
}

/* ITERATIONS:SALT$STORED_KEY:SERVER_KEY */
static bool parse_verifier(Str text, Credential *out) {
    Arena arena = {0};
    Str count, salt, stored_key, server_key;
    int64_t iterations;
    bool ok = str_next_part(&text, ':', &count) && parse_i64(count, &iterations) == NUMBER_OK &&
              str_next_part(&text, '$', &salt) && parse_base64(&arena, salt, &salt) &&
              str_next_part(&text, ':', &stored_key) && parse_base64(&arena, stored_key, &stored_key) &&
              parse_base64(&arena, text, &server_key) &&
              credential_assemble((uint64_t)iterations, salt, stored_key, server_key, out);
    arena_free(&arena);
    return ok;
}

static bool is_md5_verifier(Str text) {
    bool fits = text.len == 35 && str_starts_with(text, STR("md5"));
    for (size_t i = 3; fits && i < text.len; i++)
        fits = is_digit(text.data[i]) || (text.data[i] >= 'a' && text.data[i] <= 'f');
    return fits;
}

bool credential_make(Str password, Credential *out, Error *err) {
    const Str prefix = STR("SCRAM-SHA-256$");
    if (!password.len) return error_set(err, ERR_DATA, "a password cannot be empty");
    if (password.len > MOST_PASSWORD_BYTES)
        return error_set(err, ERR_LIMIT, "a password cannot be longer than %d bytes", MOST_PASSWORD_BYTES);
    if (is_md5_verifier(password)) {
        error_set(err, ERR_UNSUPPORTED, "an MD5 hash of a password is not supported");
        return error_hint(err, "Give the password itself, or a SCRAM-SHA-256 verifier.");
    }
    if (str_starts_with(password, prefix))
        return parse_verifier(str_from(password, prefix.len), out) ||
               error_set(err, ERR_DATA, "the SCRAM-SHA-256 verifier is malformed, or has over %d iterations",
                         MOST_ITERATIONS);
    *out = (Credential){.iterations = ITERATIONS, .salt_len = SALT_BYTES};
    must(RAND_bytes(out->salt, SALT_BYTES) == 1);
    derive_keys(password, out);
    return true;
}

bool credential_matches(const Credential *credential, Str password) {
    if (!password.len || password.len > MOST_PASSWORD_BYTES) return false;
    Credential tried = *credential;
    derive_keys(password, &tried);
    return CRYPTO_memcmp(tried.stored_key, credential->stored_key, SCRAM_KEY_BYTES) == 0;
}

/* Its StoredKey is all zeros, and nobody knows a text with that hash. */
Credential credential_decoy(Str secret, Str user) {
    Credential decoy = {.iterations = ITERATIONS, .salt_len = SALT_BYTES};
    Key salt;
    hmac(secret, user, salt);
    memcpy(decoy.salt, salt, SALT_BYTES);
    return decoy;
}

struct Scram {
    Arena arena;
    bool bound, has_challenged;
    Str binding, server_nonce;
    Buf channel;    /* what the client's last message must have as c= */
    Buf nonce;      /* the client's part, and after the challenge the server's too */
    Buf transcript; /* AuthMessage, so far */
};

Scram *scram_new(Str binding, bool bound) {
    Scram *scram = mem_zalloc(sizeof *scram);
    scram->bound = bound;
    scram->binding = arena_str(&scram->arena, binding);
    scram->channel = scram->nonce = scram->transcript = (Buf){.arena = &scram->arena};
    return scram;
}

void scram_set_nonce(Scram *scram, Str nonce) { scram->server_nonce = arena_str(&scram->arena, nonce); }

void scram_free(Scram *scram) {
    if (!scram) return;
    arena_free(&scram->arena);
    free(scram);
}

static bool malformed(Error *err, const char *fault) {
    return error_set(err, ERR_DATA, "malformed SCRAM message: %s", fault);
}

static bool next_attribute(Str *rest, char letter, Str *value) {
    if (!str_next_part(rest, ',', value) || !str_starts_with(*value, (Str){(char[]){letter, '='}, 2})) return false;
    *value = str_from(*value, 2);
    return true;
}

static bool check_binding_flag(const Scram *scram, Str flag, Error *err) {
    if (str_starts_with(flag, STR("p="))) {
        if (!scram->bound || !scram->binding.len) return malformed(err, "channel binding is not in use");
        return str_equal(flag, STR("p=tls-server-end-point")) ||
               error_set(err, ERR_UNSUPPORTED, "SCRAM channel binding of type \"%s\" is not supported",
                         excerpt(str_from(flag, 2)).text);
    }
    if (!str_equal(flag, STR("n")) && !str_equal(flag, STR("y"))) return malformed(err, "it has no header");
    if (scram->bound) return malformed(err, "SCRAM-SHA-256-PLUS needs channel binding");
    /* The client could have bound and saw no offer, so someone between has taken the offer out. */
    if (flag.data[0] == 'y' && scram->binding.len)
        return error_set(err, ERR_LOGIN, "the client did not see the server's offer of SCRAM channel binding");
    return true;
}

static bool unescape_name(Arena *arena, Str text, Str *name) {
    Buf out = {.arena = arena};
    for (size_t at = 0; at < text.len; at++) {
        char c = text.data[at];
        if (c == '=') {
            if (str_starts_with(str_from(text, at), STR("=2C")))
                c = ',';
            else if (!str_starts_with(str_from(text, at), STR("=3D")))
                return false;
            at += 2;
        }
        buf_putc(&out, c);
    }
    *name = buf_str(&out);
    return true;
}

static bool is_nonce(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~') return false;
    return text.len > 0;
}

bool scram_begin(Scram *scram, Str message, Str *user, Error *err) {
    Str bare = message, flag, acting_as, other, name, nonce;
    if (!str_next_part(&bare, ',', &flag) || !str_next_part(&bare, ',', &acting_as))
        return malformed(err, "it has no header");
    if (!check_binding_flag(scram, flag, err)) return false;
    if (str_starts_with(bare, STR("m="))) return error_set(err, ERR_UNSUPPORTED, "SCRAM extensions are not supported");
    Str rest = bare;
    if (!next_attribute(&rest, 'n', &name) || !unescape_name(&scram->arena, name, user))
        return malformed(err, "it has no user name");
    if (!next_attribute(&rest, 'r', &nonce) || !is_nonce(nonce)) return malformed(err, "it has no nonce");
    if (acting_as.len && !(next_attribute(&acting_as, 'a', &other) && str_equal(other, name)))
        return error_set(err, ERR_UNSUPPORTED, "logging in as one user to act as another is not supported");
    buf_append(&scram->channel, message.data, message.len - bare.len);
    if (scram->bound) buf_put(&scram->channel, scram->binding);
    buf_put(&scram->nonce, nonce);
    buf_put(&scram->transcript, bare);
    return true;
}

void scram_challenge(Scram *scram, const Credential *credential, Buf *reply) {
    assert(scram->nonce.len);
    scram->has_challenged = true;
    if (scram->server_nonce.len) {
        buf_put(&scram->nonce, scram->server_nonce);
    } else {
        uint8_t random[NONCE_BYTES];
        must(RAND_bytes(random, sizeof random) == 1);
        write_base64(BYTES(random), &scram->nonce);
    }
    size_t start = reply->len;
    buf_printf(reply, "r=%s,s=", buf_cstr(&scram->nonce));
    write_base64((Str){(const char *)credential->salt, credential->salt_len}, reply);
    buf_printf(reply, ",i=%u", credential->iterations);
    buf_printf(&scram->transcript, ",%.*s,", STR_ARG(str_from(buf_str(reply), start)));
}

static bool proof_holds(const Scram *scram, const Credential *credential, Str proof) {
    Key client_key, stored_key;
    hmac(key_bytes(credential->stored_key), buf_str(&scram->transcript), client_key);
    for (size_t i = 0; i < SCRAM_KEY_BYTES; i++) client_key[i] ^= (uint8_t)proof.data[i];
    must(SHA256(client_key, sizeof client_key, stored_key));
    return CRYPTO_memcmp(stored_key, credential->stored_key, SCRAM_KEY_BYTES) == 0;
}

bool scram_finish(Scram *scram, Str message, const Credential *current, Buf *reply, Error *err) {
    assert(scram->has_challenged);
    Str rest = message, channel, nonce, proof;
    if (!next_attribute(&rest, 'c', &channel) || !parse_base64(&scram->arena, channel, &channel))
        return malformed(err, "it does not repeat the header");
    if (!str_equal(channel, buf_str(&scram->channel)))
        return error_set(err, ERR_LOGIN, "the SCRAM channel binding does not match");
    /* librdkafka before 2.6.1 puts its own part in front once more. The proof covers that too. */
    if (!next_attribute(&rest, 'r', &nonce) || !str_ends_with(nonce, buf_str(&scram->nonce)))
        return malformed(err, "it does not repeat the nonce");
    size_t signed_len = (size_t)((const char *)memrchr(message.data, ',', message.len) - message.data);
    rest = str_from(message, signed_len + 1);
    if (!next_attribute(&rest, 'p', &proof) || !parse_base64(&scram->arena, proof, &proof) ||
        proof.len != SCRAM_KEY_BYTES)
        return malformed(err, "it has no proof");
    buf_append(&scram->transcript, message.data, signed_len);
    if (!proof_holds(scram, current, proof)) return error_set(err, ERR_LOGIN, "the user name or the password is wrong");
    Key signature;
    hmac(key_bytes(current->server_key), buf_str(&scram->transcript), signature);
    buf_puts(reply, "v=");
    write_base64(BYTES(signature), reply);
    return true;
}
