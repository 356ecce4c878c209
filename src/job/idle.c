/* idle.c: a table's watermark is the least of its partitions that are not idle. When all of them are, it follows the
 * tables that it is joined or united with, so the operators need not know of idleness. When those are all idle too,
 * none holds another back, and they go as far as the furthest has got. */
#include "job/idle.h"

static Reader *leader_of(Reader *reader) {
    while (reader->leader != reader) reader = reader->leader = reader->leader->leader;
    return reader;
}

static Reader *reader_of(const Intake *intake, const PlanSource *source) {
    Reader *reader = intake->readers;
    while (reader->plan != source) reader++;
    return reader;
}

/* Puts the tables that `node` reads in the group of `leader`. */
static void gather(const Intake *intake, const PlanNode *node, Reader *leader) {
    if (node->kind == PLAN_SCAN) leader_of(reader_of(intake, node->source))->leader = leader_of(leader);
    for (size_t i = 0; i < node->input_count; i++) gather(intake, node->inputs[i], leader);
}

static void form_groups(const Intake *intake) {
    Reader *end = intake->readers + intake->reader_count;
    for (Reader *reader = intake->readers; reader < end; reader++) reader->leader = reader;
    for (Reader *reader = intake->readers; reader < end; reader++)
        for (size_t i = 0; i < reader->scan_count; i++) {
            const Op *last = reader->scans[i];
            while (last->next) last = last->next;
            gather(intake, last->node, reader);
        }
    for (Reader *reader = intake->readers; reader < end; reader++) reader->leader = leader_of(reader);
}

/* TIME_END if every partition has ended or is idle. */
static Timestamp active_watermark(const Reader *reader) { return MIN(reader_watermark(reader), reader->dry_watermark); }

static bool has_idle_waiting(Reader *reader) {
    size_t i = reader->idle_may_wait ? reader->waiting_count : 0;
    while (i && !reader->partitions[reader->waiting[i - 1]].idle) i--;
    return reader->idle_may_wait = i > 0;
}

static bool advances(const Reader *reader) {
    return reader->policy.idle_advance && reader_awaits(reader) && reader->lead != TIME_BEGINNING &&
           !reader_has_unread_time(reader);
}

static Timestamp idle_watermark(const Intake *intake, const Reader *idle, bool *on_clock) {
    Timestamp active = TIME_END, furthest = TIME_BEGINNING;
    bool advancing = false;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++) {
        if (reader->leader != idle->leader || !reader->plan->watermark || !reader_is_live(reader)) continue;
        Timestamp own = active_watermark(reader);
        active = MIN(active, own);
        if (reader != idle && reader->lead >= TIMESTAMP_MAX) continue; /* a view whose job has ended */
        bool moves = advances(reader);
        furthest = MAX(furthest, reader->lead + (moves ? intake->runtime->now - reader->heard : 0));
        advancing |= moves;
    }
    *on_clock = advancing && active == TIME_END;
    return active == TIME_END ? furthest : MAX(active, idle->lead);
}

void idle_set_promises(Intake *intake) {
    if (intake->reader_count && !intake->readers->leader) form_groups(intake);
    for (Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++) {
        if (intake->holds_time && (reader->waiting_count || reader_awaits(reader))) continue;
        Timestamp watermark = active_watermark(reader);
        reader->on_clock = false;
        if (watermark == TIME_END && reader_awaits(reader))
            watermark = idle_watermark(intake, reader, &reader->on_clock);
        reader->promised = MAX(reader->promised, watermark);
        /* After a recovery or a wake, an idle partition holds time back until it is seen to be still silent. */
        if (has_idle_waiting(reader)) runtime_wake_by(intake->runtime, intake->runtime->now);
    }
}
