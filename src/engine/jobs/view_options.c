/* view_options.c: declares them, and makes a view's two topics to suit. */
#include "engine/jobs/view_options.h"

#include "connector/topic.h"

const Option view_options[] = {
    {"retention", OPTION_DURATION, offsetof(ViewOptions, retention),
     .help = "How long the view's topic keeps a change; by default for ever. The view itself keeps every row."},
    {"retention-size", OPTION_SIZE, offsetof(ViewOptions, retention_bytes), .help = "How much of that topic is kept."},
    {"subscribe-retention", OPTION_DURATION, offsetof(ViewOptions, subscribe_retention), .fallback = "1 d",
     .help = "For how long SUBSCRIBE can go on from a position."},
    {"restate-from", OPTION_TEXT, offsetof(ViewOptions, restate_from),
     .help = "With OR REPLACE: closed windows before this time stay as they were."},
    {"restate-until", OPTION_TEXT, offsetof(ViewOptions, restate_until), .help = "Likewise, those from this time on."},
    {"restate-late-rows", OPTION_BOOL, offsetof(ViewOptions, restates_late_rows), .fallback = "false",
     .help = "With OR REPLACE: the rows that came late the first time are taken in."},
    {0},
};

bool view_options_read(const Settings *settings, ViewOptions *out, Error *err) {
    *out = (ViewOptions){0};
    if (!options_check((const Option *const[]){view_options, start_options, publish_options, NULL}, settings,
                       "a materialized view", err) ||
        !options_read(view_options, settings, out, err) || !start_options_read(settings, &(StartOptions){0}, err))
        return false;
    return (out->retention && out->retention_bytes && out->subscribe_retention) ||
           error_at(err, ERR_USAGE, settings->position, "a retention cannot be 0");
}

bool view_options_restate(const ViewOptions *options) {
    return options->restate_from.data || options->restate_until.data || options->restates_late_rows;
}

void view_set_topics(Amendment *amendment, const Definition *view, const ViewOptions *options, bool keyed) {
    amendment_set_topic(
        amendment, view->name,
        &(TopicConfig){1, MAX(options->retention, 0), (uint64_t)MAX(options->retention_bytes, 0), .compacted = keyed});
    amendment_set_topic(amendment, changes_topic_name(&amendment->arena, view->id),
                        &(TopicConfig){1, options->subscribe_retention});
}
