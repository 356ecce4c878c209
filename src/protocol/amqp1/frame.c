/* frame.c: cutting frames, and checking all that Proton will decode of them. */
#include "protocol/amqp1/frame.h"

#include <endian.h>

enum { MOST_FRAME_VALUES = 1024, OFFSET_UNIT = 4 };

/* A letter for each field: the types' are in `letters`, and * is any. */
static const char letters[] = "-oBHIL----------zSslm-";
static const struct {
    uint64_t descriptor;
    const char *name, *fields;
} performatives[] = {
    {IS_OPEN, "open", "SSIHI****m"},
    {IS_BEGIN, "begin", "HIIII**m"},
    {IS_ATTACH, "attach", "SIoBBllmoIL**m"},
    {IS_FLOW, "flow", "IIIIIIIIoom"},
    {IS_TRANSFER, "transfer", "IIzIooBlooo"},
    {IS_DISPOSITION, "disposition", "oIIolo"},
    {IS_DETACH, "detach", "Iol"},
    {IS_END, "end", "l"},
    {IS_CLOSE, "close", "l"},
    {IS_SASL_INIT, "sasl-init", "szS"},
    {IS_SASL_RESPONSE, "sasl-response", "z"},
};
_Static_assert(sizeof letters == DATUM_ARRAY + 2, "a letter for each type");

static bool is_of(const Datum *field, char letter) {
    if (letter == '*') return true;
    return (field->type == DATUM_NULL || letters[field->type] == letter) &&
           (field->type == DATUM_LIST) == (field->descriptor != 0);
}

static bool check_fields(const WireFrame *frame, FrameLayer layer, Error *err) {
    uint64_t descriptor = frame->performative.descriptor;
    for (size_t i = 0; i < COUNT_OF(performatives); i++) {
        if (performatives[i].descriptor != descriptor || (descriptor > IS_CLOSE) != (layer == FRAME_OF_SASL)) continue;
        for (size_t field = 0; performatives[i].fields[field]; field++)
            if (!is_of(&frame->fields[field], performatives[i].fields[field]))
                return error_set(err, ERR_DATA, "field %zu of a frame of %s has the wrong type", field + 1,
                                 performatives[i].name);
        return true;
    }
    return error_set(err, ERR_DATA, "a frame has an unknown or untimely performative");
}

static bool read_body(Str body, FrameLayer layer, WireFrame *out, Error *err) {
    ByteReader in = {body};
    out->performative = datum_read(&in);
    out->payload = in.rest;
    bool is_described_twice = out->performative.descriptor && datum_undescribed(&out->performative).descriptor;
    if (out->performative.type != DATUM_LIST || is_described_twice ||
        !datum_is_sound(&out->performative, &(size_t){MOST_FRAME_VALUES}))
        return error_set(err, ERR_DATA, "a frame is malformed, or has more than %d values", MOST_FRAME_VALUES);
    datum_fields(&out->performative, out->fields, MOST_FRAME_FIELDS);
    return check_fields(out, layer, err);
}

bool wire_frame_read(Str input, FrameLayer layer, size_t most_bytes, WireFrame *out, Error *err) {
    out->size = 0;
    if (input.len < FRAME_HEADER_BYTES) return true;
    ByteReader in = {input};
    size_t size = be32toh(read_u32(&in));
    uint32_t rest = be32toh(read_u32(&in));
    size_t offset = (size_t)(rest >> 24) * OFFSET_UNIT;
    if (size > most_bytes)
        return error_set(err, ERR_LIMIT, "a frame of %zu bytes is past the limit of %zu", size, most_bytes);
    if (offset < FRAME_HEADER_BYTES || offset > size || (uint8_t)(rest >> 16) != layer)
        return error_set(err, ERR_DATA, "a frame's header is malformed");
    if (input.len < size) return true;
    out->size = size;
    out->channel = (uint16_t)rest;
    out->performative = (Datum){0};
    return offset == size || read_body(str_slice(input, offset, size), layer, out, err);
}

void wire_frame_header(char out[FRAME_HEADER_BYTES], FrameLayer layer, uint16_t channel, size_t body_bytes) {
    uint32_t rest = FRAME_HEADER_BYTES / OFFSET_UNIT << 24 | (uint32_t)layer << 16 | channel;
    memcpy(out, (uint32_t[]){htobe32((uint32_t)(FRAME_HEADER_BYTES + body_bytes)), htobe32(rest)}, FRAME_HEADER_BYTES);
}
