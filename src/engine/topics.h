/* topics.h: a database's topics as a messaging client sees them: those of its tables and views, and those that have
 * neither. Their names match exactly. For the loop's thread. */
#pragma once

#include "auth/users.h"
#include "broker/broker.h"
#include "engine/catalog/topic_settings.h"
#include "engine/session.h"

enum { USUAL_PARTITIONS = 1, MOST_TOPICS = 10000, MOST_PARTITIONS_IN_ALL = 100000 };

Broker *database_broker(Database *database);

/* Whether the session's user has any of `rights` on a name that no table need have, such as a consumer group's. */
bool session_may(const Session *session, unsigned rights, Str name);
bool session_is_current(const Session *session); /* its user is not dropped, nor its open login ended by a first one */
uint64_t topics_last_change(const Session *session); /* a commit, after which none has been made, changed or dropped */

/* The rest need the hub's lock. */

/* It takes any of `rights`. ERR_NAME for a name that no topic can have, ERR_DENIED, or ERR_NO_TABLE. Nobody may write
 * a view's. */
Topic *topic_for(const Session *session, Str name, unsigned rights, Error *err);
/* These two find only those that it sees. The first takes NULL before them, and gives NULL after them. */
Topic *topic_after(const Session *session, const Topic *topic);
Topic *topic_numbered(const Session *session, uint64_t number);
TopicSettings topic_settings_of(const Session *session, const Topic *topic, Arena *arena);

/* False while the catalog cannot change. The waiter is then alerted until it asks again, or stops waiting. */
bool topics_may_change(Session *session, Waiter *waiter);
void topics_stop_waiting(Session *session, Waiter *waiter);

/* Each is one audited commit, for which it lets go of the lock. Ask topics_may_change first. Creating takes the right
 * to write the name; the others take a topic that was found with RIGHT_ADMINISTER. ERR_RANGE is for a number of
 * partitions, and ERR_NOT_NOW for a full server and for what a table or view forbids. */
bool topic_create(Session *session, Str name, int64_t partitions, const TopicSettings *settings, bool only_checks,
                  Error *err);
Topic *topic_create_usual(Session *session, Str name, Error *err);
bool topic_configure(Session *session, Topic *topic, const TopicSettings *settings, bool only_checks, Error *err);
bool topic_grow(Session *session, Topic *topic, int64_t partitions, bool only_checks, Error *err);
bool topic_delete(Session *session, Topic *topic, Error *err);

/* Whether writers must wait, since its table is past its 'max-lag'. If so, the waiter is alerted whenever that may have
 * changed, until topics_forget. */
bool topic_holds_back(const Session *session, const Topic *topic, Waiter *waiter);
void topics_forget(const Session *session, Waiter *waiter);

bool topics_open(Database *database, Error *err); /* for database_open, without the lock */
