/* group_call.h: what the APIs of consumer groups share. Using a group in any way takes READ on its name. */
#pragma once

#include "broker/groups.h"
#include "broker/offsets.h"
#include "protocol/kafka/call.h"

int16_t group_code(GroupError error);
int16_t group_right_code(const Call *call, Str group); /* KAFKA_OK if the client may use it */

/* Lets go of the hub's lock. The reply waits until all that it may tell of is synced. */
CallState group_call_end(Call *call);

/* With the lock. Checks an offset that a client sends, and fills in its topic and time. */
int16_t offset_check(const Call *call, Str topic, Offset *offset);

static inline Str null_if_empty(Str text) { return text.len ? text : (Str){0}; }
