/* frame.h: a frame of AMQP 1.0 or of its SASL layer, and where its fields are.
 *
 *     frame   size:u32  offset:u8  type:u8  channel:u16  [extension]  [performative  payload]      big-endian */
#pragma once

#include "base/error.h"
#include "protocol/amqp1/datum.h"

#define AMQP_HEADER STR("AMQP\0\1\0\0")
#define SASL_HEADER STR("AMQP\3\1\0\0")

enum { FRAME_HEADER_BYTES = 8, MOST_FRAME_FIELDS = 14 };
typedef enum { FRAME_OF_AMQP, FRAME_OF_SASL } FrameLayer;

enum { OPEN_CONTAINER, OPEN_IDLE_TIMEOUT = 4, OPEN_DESIRED = 8 };
enum { BEGIN_REMOTE_CHANNEL };
enum { ATTACH_NAME, ATTACH_HANDLE, ATTACH_IS_RECEIVER, ATTACH_SOURCE = 5, ATTACH_TARGET };
enum { FLOW_HANDLE = 4, FLOW_PROPERTIES = 10 };
enum { TRANSFER_HANDLE, TRANSFER_ID, TRANSFER_FORMAT = 3, TRANSFER_STATE = 7 };
enum { DISPOSITION_IS_RECEIVER, DISPOSITION_STATE = 4 };
enum { DETACH_HANDLE, DETACH_IS_CLOSED, DETACH_ERROR };
enum { END_ERROR }; /* and of a close */

/* Of a source. A target has the first six, and then its capabilities. */
enum {
    TERMINUS_ADDRESS,
    TERMINUS_DURABILITY,
    TERMINUS_IS_DYNAMIC = 4,
    TERMINUS_NODE_PROPERTIES,
    TARGET_CAPABILITIES,
    SOURCE_DISTRIBUTION = TARGET_CAPABILITIES,
    SOURCE_FILTERS,
    SOURCE_CAPABILITIES = 10,
    TERMINUS_FIELDS
};

typedef struct {
    size_t size; /* 0 if it has not all come */
    uint16_t channel;
    Datum performative; /* null in a frame that only shows that the client lives */
    Datum fields[MOST_FRAME_FIELDS];
    Str payload;
} WireFrame;

/* A field that has a simple type in the standard is of that type, or null. */
bool wire_frame_read(Str input, FrameLayer layer, size_t most_bytes, WireFrame *out, Error *err);
void wire_frame_header(char out[FRAME_HEADER_BYTES], FrameLayer layer, uint16_t channel, size_t body_bytes);
