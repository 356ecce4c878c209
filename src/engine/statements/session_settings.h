/* session_settings.h: what SET has given in a session: the planner's settings, and the server's limits. A job keeps
 * those of the session that made it. A zeroed one has none. */
#pragma once

#include "base/arena.h"
#include "base/option.h"
#include "base/zone.h"

typedef struct {
    int64_t query_timeout; /* microseconds; 0 for none, as for the others */
    int64_t catch_up;
    int64_t query_memory, job_memory; /* bytes of state */
    bool counts_reads, keeps_late_rows;
} Limits;

extern const Option limit_options[];
Limits limits_of(const Settings *settings);

typedef struct {
    Arena arena;
    Settings given;
    Limits limits;
    const Zone *zone;
    bool batch; /* INSERT reads topics and views as they stand, and ends */
} SessionSettings;

void session_settings_reset(SessionSettings *settings); /* which also makes a zeroed one ready */
/* A value whose data is NULL takes the setting back. */
bool session_settings_set(SessionSettings *settings, const Setting *setting, bool may_raise_limits, Error *err);
