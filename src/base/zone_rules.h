/* zone_rules.h: what ICU knows of a named time zone. For zone.c, which calls it from one thread at a time. */
#pragma once

#include "base/calendar.h"
#include "base/error.h"

enum { ZONE_NAME_SIZE = 64 };

/* A stretch of time with one offset. It begins where the one before it ends. */
typedef struct {
    Timestamp end;
    int64_t offset;
} Period;

/* `name` may be in any letter case. The last period, which is the one at `until`, ends at INT64_MAX. NULL on failure.
 */
Period *zone_rules_load(Str name, Timestamp until, char spelt[ZONE_NAME_SIZE], size_t *period_count, Error *err);
