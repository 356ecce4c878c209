/* message_record.c: the record's key is the message's subject. */
#include "broker/router/message_record.h"

#include "broker/router/subject.h"

LogRecord message_as_record(const Message *message, Arena *arena) {
    Buf subject = {.arena = arena};
    subject_put_of_key(&subject, message->key);
    return (LogRecord){
        .time = floor_div(message->arrival, MICROS_PER_MILLI), .key = buf_str(&subject), .value = message->body};
}
