/* settings.h: a connection's PostgreSQL settings, such as TimeZone. A value that weir cannot honour is refused. */
#pragma once

#include "engine/session.h"
#include "protocol/postgres/value/value.h"

#define PG_SERVER_VERSION "15.0 (weir " WEIR_VERSION ")"

typedef struct PgSettings PgSettings;

typedef struct {
    const char *name; /* in PostgreSQL's letter case */
    Str value;        /* as SHOW gives it; good until the next change */
    const char *help;
} PgSetting;

bool pg_settings_find(const PgSettings *settings, Str name, PgSetting *out);   /* in any letter case */
bool pg_settings_at(const PgSettings *settings, size_t index, PgSetting *out); /* by name; false past the last */
Str pg_settings_user(const PgSettings *settings);
Str pg_settings_database(const PgSettings *settings); /* the name that the client asked for */

/* Copies the names. */
PgSettings *pg_settings_new(Session *session, Str user, Str database);
void pg_settings_free(PgSettings *settings);

typedef enum {
    PG_SET_DEFAULT, /* from the startup packet: RESET goes back to it. It may also be one of the engine's */
    PG_SET_SESSION,
    PG_SET_LOCAL, /* until the transaction ends */
} PgScope;

bool pg_is_setting(Str name);
/* `value` is NULL for the default. */
bool pg_settings_set(PgSettings *settings, Str name, const Str *value, PgScope scope, PgFailure *failure);
void pg_settings_reset(PgSettings *settings); /* all, and the engine's too */
void pg_settings_follow_session(
    PgSettings *settings); /* after a statement that may have set the engine's zone or timeout */
void pg_settings_end_transaction(PgSettings *settings, bool committed);
void pg_settings_report(PgSettings *settings,
                        Buf *out); /* a ParameterStatus for each that the client has yet to hear */

/* What the settings mean to the rest of the protocol. */
typedef struct {
    PgStyle style;
    bool read_only, shows_notices, shows_warnings;
    int64_t timeout;
} PgBehaviour;

const PgBehaviour *pg_settings_behaviour(const PgSettings *settings); /* always the same address */
