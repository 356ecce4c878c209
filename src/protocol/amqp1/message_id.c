/* message_id.c: a reply from another protocol must bring a request's id back with its type. Bytes that are not UTF-8
 * stay as they are, since MQTT's correlation data is often such, and no string can be mistaken for them. */
#include <inttypes.h>

#include "base/utf8.h"
#include "function/text.h"
#include "protocol/amqp1/message.h"
#include "protocol/amqp1/typed_headers.h"

#define ULONG_ID "ID:AMQP_ULONG:"
#define UUID_ID "ID:AMQP_UUID:"

Str message_id_text(Arena *arena, const Datum *id) {
    Buf out = {.arena = arena};
    if (id->type == DATUM_ULONG) {
        buf_printf(&out, ULONG_ID "%" PRIu64, id->bits);
    } else if (id->type == DATUM_UUID) {
        buf_puts(&out, UUID_ID);
        put_uuid_text(&out, id->bytes);
    } else if (id->type == DATUM_BINARY && utf8_valid(id->bytes)) {
        put_binary_id(&out, id->bytes);
    } else {
        return id->type == DATUM_BINARY ? id->bytes : datum_text(id);
    }
    return buf_str(&out);
}

static Str bytes_of_hex(Arena *arena, Str text) {
    char *bytes = arena_alloc(arena, text.len);
    size_t len = 0;
    for (size_t i = 0; i + 1 < text.len; i++) {
        if (hex_value(text.data[i]) < 0) continue;
        bytes[len++] = (char)(hex_value(text.data[i]) * 16 + hex_value(text.data[i + 1]));
        i++;
    }
    return (Str){bytes, len};
}

/* What the text would be the spelling of. The caller checks that by spelling it again. */
static Datum guess(Arena *arena, Str text) {
    if (str_starts_with(text, STR(ULONG_ID)))
        return (Datum){DATUM_ULONG, .bits = strtoull(arena_str(arena, text).data + strlen(ULONG_ID), NULL, 10)};
    if (str_starts_with(text, STR(BINARY_ID)))
        return (Datum){DATUM_BINARY, .bytes = bytes_of_hex(arena, str_from(text, strlen(BINARY_ID)))};
    Str uuid = str_starts_with(text, STR(UUID_ID)) ? bytes_of_hex(arena, str_from(text, strlen(UUID_ID))) : (Str){0};
    return uuid.len == UUID_BYTES ? (Datum){DATUM_UUID, .bytes = uuid} : (Datum){0};
}

void message_id_put(Buf *out, Arena *scratch, Str text) {
    Datum id = guess(scratch, text);
    if (id.type == DATUM_NULL || !str_equal(message_id_text(scratch, &id), text))
        datum_put_bytes(out, utf8_valid(text) ? DATUM_STRING : DATUM_BINARY, text);
    else if (id.type == DATUM_ULONG)
        datum_put_number(out, id.type, id.bits);
    else
        datum_put_bytes(out, id.type, id.bytes);
}
