/* topics.h: a database's topics as a messaging client sees them: those of its tables and views, and those that have
 * neither. Their names match exactly. For the loop's thread. */
#pragma once

#include "auth/users.h"
#include "broker/broker.h"
#include "engine/session.h"

Broker *database_broker(Database *database);

/* Whether the session's user has any of `rights` on a name that no table need have, such as a consumer group's. */
bool session_may(const Session *session, unsigned rights, Str name);
uint64_t topics_last_change(const Session *session); /* a commit, after which none has been made, changed or dropped */

/* The rest need the hub's lock. */

/* It takes any of `rights`. ERR_NAME for a name that no topic can have, ERR_DENIED, or ERR_NO_TABLE. Nobody may write
 * a view's. */
Topic *topic_for(const Session *session, Str name, unsigned rights, Error *err);
Topic *topic_after(const Session *session,
                   const Topic *topic); /* among those that it sees; NULL before and after them */
Topic *topic_create_usual(Session *session, Str name, Error *err); /* it lets go of the lock meanwhile */

bool topics_open(Database *database, Error *err); /* for database_open, without the lock */
