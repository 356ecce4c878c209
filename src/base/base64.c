/* base64.c: Base64, on OpenSSL. */
#include "base/base64.h"

#include <openssl/evp.h>

void write_base64(Str bytes, Buf *out) {
    enum { PIECE = 3 << 20 }; /* the library counts in ints; a multiple of three needs no padding */
    for (size_t at = 0; at < bytes.len; at += PIECE) {
        size_t len = MIN(bytes.len - at, PIECE);
        uint8_t *to = (uint8_t *)buf_reserve(out, (len + 2) / 3 * 4 + 1);
        out->len += (size_t)EVP_EncodeBlock(to, (const uint8_t *)bytes.data + at, (int)len);
    }
}

bool parse_base64(Arena *arena, Str text, Str *bytes) {
    size_t padding = (size_t)str_ends_with(text, STR("=")) + (size_t)str_ends_with(text, STR("=="));
    char *decoded = arena_alloc(arena, text.len / 4 * 3);
    /* The library reads '=' as zero bits wherever it stands, and counts them. */
    bool framed = text.len % 4 == 0 && (!text.len || !memchr(text.data, '=', text.len - padding));
    int len = framed && text.len ? EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)text.data, (int)text.len) : 0;
    if (!framed || len != (int)(text.len / 4 * 3)) return false;
    *bytes = (Str){decoded, (size_t)len - padding};
    return true;
}
