/* message_record.h: a message as a record of a table's topic, which SQL and Kafka clients read. */
#pragma once

#include "broker/router/message.h"
#include "log/record_batch.h"

/* Its value is the message's body, borrowed; the rest is in the arena. Its key is never null, and picks its partition.
 */
LogRecord message_as_record(const Message *message, Arena *arena);
