/* content.h: a message as a header frame, which has its properties, and body frames.
 *
 *     header   class:u16  weight:u16  body_size:u64  flags:u16  property...        a flag for each, from the highest */
#pragma once

#include "base/error.h"
#include "broker/router/message.h"

enum { BASIC_CLASS = 60 };

/* From the flags on. The message borrows from `bytes`. ERR_DATA means that they are malformed. */
bool amqp_properties_read(Str bytes, Arena *arena, Message *out, Error *err);

typedef struct {
    uint16_t channel;
    size_t frame_max;
    uint32_t delivery_count; /* unless it is 0, the header x-delivery-count */
} ContentFraming;

/* Any message can be written, whichever protocol brought it. docs/amqp.md says what becomes of what does not fit. */
void amqp_content_put(Buf *out, const Message *message, ContentFraming framing, Arena *scratch);
