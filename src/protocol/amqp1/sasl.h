/* sasl.h: all that comes before a client's AMQP header: SASL PLAIN or ANONYMOUS, or nothing. */
#pragma once

#include "protocol/messenger.h"

typedef enum { SASL_AT_START, SASL_AWAITS_INIT, SASL_AWAITS_RESPONSE, SASL_DONE, SASL_REFUSED } SaslPhase;

extern const char amqp1_protocol_name[];

/* Returns how many bytes it used. Once it is done the client has logged in; if refused, the connection is closing. */
size_t amqp1_log_in(Messenger *messenger, SaslPhase *phase, Str input);
