/* indexer.h: keeps a table's time index up with its topic, on a background thread. Until records are in the index,
 * retention spares them. These are for the loop's thread, without the lock. */
#pragma once

#include "engine/parts.h"

void indexer_follow(Database *database, Object *object); /* any object that is new, loaded or changed */
void indexer_leave(Object *object);                      /* before it is dropped, or the database closed */
