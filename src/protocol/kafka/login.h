/* login.h: how a connection comes by its session. */
#pragma once

#include "protocol/kafka/call.h"

void login_open(Call *call); /* it has a session at once if the server takes clients without a login */
void login_close(Call *call);

/* After version 0 of SaslHandshake, each frame is a bare token, and so is its reply. */
bool login_takes_bare_tokens(const Call *call);
/* On CALL_FATAL the reply is the reason, which has been logged. */
CallState login_take_token(Call *call, Str token, Str *reply);
