/* plain_login.h: logging in with a name and the password itself. */
#pragma once

#include "protocol/password_check.h"
#include "protocol/protocol.h"

bool sasl_plain_read(Str token, Str *user, Str *password, Error *err); /* RFC 4616 */
bool refuse_password(Str user, Error *err);                            /* ERR_LOGIN, in the same words for all */

/* While it is pending, ask again with the same arguments once the waiter is alerted. `*check` starts as NULL, and is
 * the caller's to free. A client that needs no password is right at once, and `*kind` says as what. */
PasswordVerdict plain_login(Peer *peer, Waiter *waiter, PasswordCheck **check, Str user, Str password, LoginKind *kind);
