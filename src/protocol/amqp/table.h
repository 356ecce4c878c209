/* table.h: field tables, as the router's headers. The tags of their types are RabbitMQ's, not the specification's. */
#pragma once

#include "base/error.h"
#include "broker/router/headers.h"

enum { MILLIS_PER_SECOND = 1000 }; /* AMQP's times are in seconds, and the router's in milliseconds */

/* `fields` has no size before it. The result's .data is never NULL. ERR_DATA means that it is malformed. */
bool amqp_table_read(Str fields, Arena *arena, Str *headers, Error *err);
/* False, with nothing written, if a name in it is too long or it is nested too deep. */
bool amqp_table_put_field(Buf *out, const Header *header);
bool amqp_seconds_to_millis(uint64_t seconds, int64_t *millis); /* false if they overflow, as nanoseconds would */
