/* publisher.h: a table's or view's 'publish'. It hands the router each stable row, and its place goes in the same
 * commit as the messages, so each row crosses once. That commit follows the rows' own, so it need not wait for their
 * sync. It is for the loop's thread. */
#pragma once

#include "engine/messaging/crossing.h"

bool publishers_check_stored(const Log *log, Error *err); /* before any is opened */
Publisher *publisher_open(Database *database, const Object *object);
/* After it is opened, and after each change to the object. It borrows the spec until the next. */
void publisher_follow(Publisher *self, const Object *object, const CrossingSpec *spec);
void publisher_close(Publisher *self, bool is_dropped); /* or NULL */

/* For the amendment that stores a definition: if it gains 'publish', it begins after the rows that are there. `old` is
 * what it replaces, or NULL. */
void publisher_note_start(Amendment *amendment, const Object *old, const Definition *definition);
void publisher_erase(Amendment *amendment, uint64_t object); /* for the one that drops it */
/* With the lock. It has published all that there is, and that is on disk. */
bool publisher_is_current(Publisher *self);
