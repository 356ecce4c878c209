/* view_options.h: the WITH clause of a materialized view. */
#pragma once

#include "engine/catalog/amendment.h"

typedef struct {
    int64_t retention, retention_bytes; /* of its topic; -1 for no limit */
    int64_t subscribe_retention;
    Str restate_from, restate_until;
    bool restates_late_rows;
} ViewOptions;

extern const Option view_options[];

bool view_options_read(const Settings *settings, ViewOptions *out, Error *err);
bool view_options_restate(const ViewOptions *options); /* they ask for something that only a replacement can do */
void view_set_topics(Amendment *amendment, const Definition *view, const ViewOptions *options, bool keyed);
