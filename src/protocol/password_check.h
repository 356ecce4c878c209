/* password_check.h: hashes a password that a client has sent, off the loop's thread, since that takes milliseconds.
 * The loop's thread calls these, without the hub's lock. */
#pragma once

#include "auth/scram.h"
#include "log/hub.h"

typedef struct PasswordCheck PasswordCheck;
typedef enum { PASSWORD_PENDING, PASSWORD_RIGHT, PASSWORD_WRONG } PasswordVerdict;

/* It copies what it needs, and alerts the waiter when there is a verdict. */
PasswordCheck *password_check_start(Hub *hub, Waiter *waiter, const Credential *credential, Str password);
/* The password is wrong, too, if the user's `current` credential is no longer the one that was checked. */
PasswordVerdict password_check_verdict(PasswordCheck *check, const Credential *current);
void password_check_free(PasswordCheck *check); /* at any time */
