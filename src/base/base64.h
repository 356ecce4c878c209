/* base64.h: Base64 as RFC 4648 has it, with padding and without white space. */
#pragma once

#include "base/buf.h"

void write_base64(Str bytes, Buf *out);
bool parse_base64(Arena *arena, Str text, Str *bytes);
