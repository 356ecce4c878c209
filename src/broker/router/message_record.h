/* message_record.h: a message as a record of a table's topic, which SQL and Kafka clients read, and the reverse. */
#pragma once

#include "broker/router/message.h"
#include "log/record_batch.h"

/* Its value is the message's body, borrowed; the rest is in the arena. Its key is the subject, and picks its partition.
 * Neither is ever null. */
LogRecord message_as_record(const Message *message, Arena *arena);
/* Its body, time, headers and properties, which borrow from the record and the arena. Where it goes is left unsaid. */
Message record_as_message(const LogRecord *record, Arena *arena);
