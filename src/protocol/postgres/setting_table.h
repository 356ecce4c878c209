/* setting_table.h: the PostgreSQL settings that weir has, and the values that each takes. */
#pragma once

#include "protocol/postgres/settings.h"

typedef struct PgSettingType PgSettingType;

/* One value on its way to a setting. */
typedef struct {
    const PgSettingType *type;
    Session *session;
    PgBehaviour *behaviour;
    Str value;
    Buf *shown; /* takes the spelling that SHOW gives */
    PgFailure *failure;
} PgChange;

struct PgSettingType {
    const char *name, *fallback;
    /* Checks a value and puts it into effect. What it took once, it takes again. NULL if none can be set. */
    bool (*take)(const PgChange *change);
    bool reported; /* by ParameterStatus */
    const char *help;
};

enum { PG_SETTING_COUNT = 36 };
extern const PgSettingType pg_setting_types[]; /* by name */

void pg_write_zone(const Zone *zone, Buf *out); /* as the value of TimeZone */
void pg_write_millis(int64_t millis, Buf *out);
