/* secrets.h: keeps passwords out of what is shown of SQL text. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A copy of the same length and lines, with * for each byte of a user's password or of the value of an option whose
 * key holds "password" or names an HTTP header, or of a password in a 'url'. It errs on the side of hiding where the
 * text does not parse. */
Str sql_mask_secrets(Arena *arena, Str sql);
/* Rewords a syntax error that would quote one of those. */
void sql_hide_secrets(Str sql, Error *err);
