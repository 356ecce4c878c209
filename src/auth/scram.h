/* scram.h: SCRAM-SHA-256 (RFC 5802 and 7677), the server's side, for any protocol that carries SASL. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { SCRAM_KEY_BYTES = 32, SCRAM_MOST_SALT_BYTES = 64 };

/* What is kept in place of a password. It is not enough to log in with. */
typedef struct {
    uint32_t iterations;
    uint8_t salt[SCRAM_MOST_SALT_BYTES], salt_len;
    uint8_t stored_key[SCRAM_KEY_BYTES], server_key[SCRAM_KEY_BYTES];
} Credential;

/* From a password, or from a verifier in PostgreSQL's spelling, as psql's \password sends. It takes milliseconds. */
bool credential_make(Str password, Credential *out, Error *err);
/* From its parts; false if one has the wrong size. */
bool credential_assemble(uint64_t iterations, Str salt, Str stored_key, Str server_key, Credential *out);
bool credential_matches(const Credential *credential, Str password); /* for protocols that send the password itself */
/* For a user who does not exist: it fits no password, and its salt is the same for the same name and secret. */
Credential credential_decoy(Str secret, Str user);

typedef struct Scram Scram;

/* `binding` is the TLS channel's tls-server-end-point, or empty if the -PLUS mechanism was not offered; `bound` says
 * that the client chose that mechanism. */
Scram *scram_new(Str binding, bool bound);
/* Takes the client's first message, and gives the user that it names. PostgreSQL's clients name none. */
bool scram_begin(Scram *scram, Str message, Str *user, Error *err);
void scram_challenge(Scram *scram, const Credential *credential, Buf *reply);
void scram_set_nonce(Scram *scram, Str nonce); /* the server's part, in place of a random one: for test vectors */
/* ERR_LOGIN for a wrong password, or if the user's `current` credential is no longer the one that was challenged. */
bool scram_finish(Scram *scram, Str message, const Credential *current, Buf *reply, Error *err);
void scram_free(Scram *scram);
