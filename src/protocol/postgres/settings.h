/* settings.h: a connection's PostgreSQL settings, such as TimeZone. A value that weir cannot honour is refused. */
#pragma once

#include "engine/session.h"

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
