/* lag.h: a table's 'max-lag'. While a running job has more records of it than that left to read, clients wait before
 * they write to it. A job that is paused, has failed or is still reading its history holds up nobody.
 * Whoever waits is among the database's observers. */
#pragma once

#include "engine/parts.h"

void lag_follow(Database *database, const Object *object); /* for the loop's thread: it has been made or changed */

/* The rest need the lock. */

/* For the loop's thread. If so, the waiter is alerted whenever that may have changed, until lag_forget. */
bool lag_holds_back(Database *database, const Feed *feed, Waiter *waiter);
void lag_forget(Database *database, Waiter *waiter);
void lag_note_progress(Runner *runner); /* it has committed a step */
