/* following.c: judges by the tables' paths and by the plan, before anything is written. */
#include "job/following.h"

bool following_covers(const Intake *intake, const char *path) {
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        if (reader->source->grows && !reader->plan->table->home &&
            path_covers(connector_path(&reader->plan->table->settings), str_of(path)))
            return true;
    return false;
}

static bool goes_on_for_ever(const Intake *intake, const PlanNode *node) {
    if (node->kind == PLAN_SORT && node->sort.limit >= 0) return false;
    for (size_t i = 0; node->kind == PLAN_SCAN && i < intake->reader_count; i++)
        if (intake->readers[i].plan == node->source) return intake->readers[i].source->grows;
    for (size_t i = 0; i < node->input_count; i++)
        if (goes_on_for_ever(intake, node->inputs[i])) return true;
    return false;
}

bool following_never_ends(const Intake *intake, const Plan *plan) {
    while (plan && !goes_on_for_ever(intake, plan->root)) plan = plan->next;
    return plan != NULL;
}

bool following_check_sink(const Intake *intake, bool never_ends, const Plan *plan, const Sink *sink, Error *err) {
    Excerpt path = excerpt(connector_path(&plan->sink->settings));
    if (never_ends && (sink->file || (sink->typical_part && plan->overwrite))) {
        error_at(err, ERR_USAGE, plan->sink->position,
                 "%s would show only when the job ends, and a job that follows files never does", path.text);
        return error_hint(err, "INSERT INTO a folder, whose part files show as the job goes on.");
    }
    if (!sink->typical_part || !following_covers(intake, sink->typical_part)) return true;
    error_at(err, ERR_USAGE, plan->sink->position,
             "%s lies among the files that this job follows, so it would read its own output", path.text);
    return error_hint(err, "Write to a folder elsewhere, or to one whose name begins with _.");
}
