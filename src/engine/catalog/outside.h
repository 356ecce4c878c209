/* outside.h: what SQL may reach beyond the data folder: files, and secrets. */
#pragma once

#include "engine/parts.h"

/* Gives the path as the connector is to see it. A relative one starts from --files. Unless it is `trusted`, it must lie
 * in that folder, even once its links are followed. */
bool path_resolve(const Database *database, Arena *arena, Str path, bool trusted, Span position, Str *out, Error *err);

bool path_lies_within(const char *path, const char *folder); /* both without links */

/* A value that is all of ${env:NAME} or ${file:PATH}. */
bool is_secret_reference(Str value);
bool has_secret_reference(const Settings *settings);
/* A file's last line end is dropped. */
bool secret_resolve(const Database *database, Arena *arena, Str reference, bool trusted, Span position, Str *out,
                    Error *err);

typedef struct {
    Str reference, value;
} Secret;

/* These put each secret's reference wherever its value shows. */
Str secrets_hidden(const Secret secrets[], size_t count, Arena *arena, Str text);
void secrets_hide(const Secret secrets[], size_t count, Error *err);
/* SQL that still parses, with one and the same text in place of each password. A reference stays as it is. */
Str sql_without_secrets(Arena *arena, Str sql);
