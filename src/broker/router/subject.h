/* subject.h: the two spellings of one name. MQTT and SQL write the subject `sensors/v1.2/temp`, whose key on amq.topic
 * is `sensors.v1/2.temp`: slashes and dots change places, so each has the same levels.
 * A filter is a subject in which + stands for one level, and a last # for any number, none included. */
#pragma once

#include "base/buf.h"

enum { MOST_SUBJECT_BYTES = 65535, MOST_FILTER_LEVELS = 256 };

void subject_put_swapped(Buf *out, Str text); /* from either spelling to the other */
/* How many bytes are UTF-8 without control characters and Unicode's non-characters. MQTT lets a client hang up on those
 * (version 5, section 1.5.4). Mosquitto's do, and would again at every resend. */
size_t safe_text_prefix(Str text);
/* A key's subject. Its + and #, and bytes that are not safe text, are spelt as %XX. */
void subject_put_of_key(Buf *out, Str key);

bool subject_is_valid(Str subject);
bool filter_is_valid(Str filter);
bool filter_matches_key(Str filter, Str key);
/* Whatever its levels: an empty key is no subject, and one that begins with $ is not for a filter's first wildcard. */
bool filter_passes_over(Str filter, Str key);

/* Takes the levels of a text in turn. An empty text has none, and "a." has two. */
typedef struct {
    Str rest;
    char separator;
    bool has_more;
} Levels;

static inline Levels levels_of(Str text, char separator) { return (Levels){text, separator, text.len > 0}; }

static inline bool levels_next(Levels *self, Str *level) {
    if (!self->has_more) return false;
    const char *end = memchr(self->rest.data, self->separator, self->rest.len);
    *level = (Str){self->rest.data, end ? (size_t)(end - self->rest.data) : self->rest.len};
    self->has_more = end != NULL;
    self->rest = str_from(self->rest, level->len + self->has_more);
    return true;
}
