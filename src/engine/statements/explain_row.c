/* explain_row.c: plans the job anew from its definition, waits for it, and hands a trace to a query's thread. */
#include "engine/statements/explain_row.h"

#include <inttypes.h>

#include "engine/jobs/runner.h"
#include "engine/statements/listing.h"
#include "engine/statements/query.h"
#include "engine/trace/trace.h"
#include "plan/parameters.h"

enum { LOOK_MICROS = MICROS_PER_MILLI, GRACE_MICROS = MICROS_PER_SECOND };

/* It lives in its binding's arena. */
typedef struct {
    Inquiry inquiry;
    Binding *binding;
    Definition definition;
    Trace trace;
    Cut *cut; /* which the job holds until it has read all that was there */
    Timestamp gives_up_at;
    bool has_looked;
    uint64_t commit; /* that must be synced before the answer is shown */
} RowInquiry;

static bool copy_summary(RowInquiry *self, const Runner *runner, Error *err) {
    Trace *trace = &self->trace;
    Summary *copy = &trace->summary;
    Arena *arena = &self->binding->arena;
    if (!runner->fresh && BUF_COUNT(&runner->summary.operators, OperatorSummary) != trace->routes.operator_count) {
        error_set(err, ERR_NOT_NOW,
                  "how far job \"%s\" has got is not known, since it has not run since the server began",
                  excerpt(self->definition.name).text);
        return error_hint(err, "RESUME it.");
    }
    *copy = runner->summary;
    copy->operators = copy->partitions = copy->titles = (Buf){.arena = arena};
    buf_put(&copy->operators, buf_str(&runner->summary.operators));
    buf_put(&copy->partitions, buf_str(&runner->summary.partitions));
    BUF_EACH(OperatorSummary, op, &copy->operators) op->node = NULL;
    summary_move(copy, runner->plan, trace->plan);
    return true;
}

static bool look_at_job(RowInquiry *self, const Runner *runner, Error *err) {
    Trace *trace = &self->trace;
    trace->state = runner_state(runner);
    if (runner->failure) trace->failure = arena_str(&self->binding->arena, str_of(runner->failure->message));
    trace->late_list = runner->database->lists[LIST_LATE];
    trace->rejected_list = runner->database->lists[LIST_REJECTED];
    trace->late_end = topic_extent(trace->late_list->topic, 0).end;
    trace->rejected_end = topic_extent(trace->rejected_list->topic, 0).end;
    self->commit = MAX(trace->late_list->commit, trace->rejected_list->commit);
    self->has_looked = true;
    return copy_summary(self, runner, err);
}

/* As for a read of a view: the session's own commits are waited for however long that takes, and others briefly. */
static void send_cut(RowInquiry *self, Runner *runner, const Session *session) {
    self->cut = cut_new(&runner->database->hub, NULL);
    self->cut->wants_figures = true;
    runner_take_cut(runner, self->cut);
    bool is_owed = session->wrote > (runner->view ? runner->view->reflects : 0);
    self->gives_up_at = is_owed ? TIME_NEVER : clock_now() + GRACE_MICROS;
}

static bool is_ready(const RowInquiry *self, Runner *runner) {
    if (self->cut->holders > 1 && clock_now() < self->gives_up_at) return false;
    return runner_summary(runner)->made_at || runner->fresh || (runner_is_halted(runner) && !runner->leaving);
}

static RunState await_job(Inquiry *inquiry, Run *run, Error *err) {
    RowInquiry *self = (RowInquiry *)inquiry;
    if (self->has_looked) return run_await_sync(run, self->commit, err);
    const Object *object = directory_find_id(&run->database->directory, self->definition.id);
    if (!object || !object->runner || object->definition.job != self->definition.job) {
        error_set(err, ERR_CHANGED, "job \"%s\" was dropped or replaced while the statement waited for it",
                  excerpt(self->definition.name).text);
        return RUN_FAILED;
    }
    if (!self->cut) send_cut(self, object->runner, run->session);
    if (is_ready(self, object->runner))
        return look_at_job(self, object->runner, err) ? run_await_sync(run, self->commit, err) : RUN_FAILED;
    run->wake_at = clock_now() + LOOK_MICROS;
    return RUN_WAITING;
}

static bool has_history(const Trace *trace) {
    for (size_t i = 0; i < trace->routes.count; i++) {
        const Start *start = trace_start(trace, &trace->routes.items[i]);
        for (uint32_t p = 0; p < start->count; p++)
            if (topic_extent(trace->feed->topic, p).start > start->offsets[p]) return false;
    }
    return true;
}

/* The job has read the partitions that the table gained after it was made from their starts. */
static void widen_starts(RowInquiry *self, const Tap *tap) {
    for (size_t i = 0; i < self->definition.start_count; i++) {
        Start *start = &self->definition.starts[i], narrow = *start;
        if (start->table != reference_of(tap->plan->table)->use.id) continue;
        *start = start_new(&self->binding->arena, narrow.table, tap->partition_count);
        memcpy(start->offsets, narrow.offsets, narrow.count * sizeof(int64_t));
        memcpy(start->judged_from, narrow.judged_from, narrow.count * sizeof(int64_t));
        memcpy(start->listed_from, narrow.listed_from, narrow.count * sizeof(int64_t));
    }
}

static bool aim(Inquiry *inquiry, Taps *taps, Error *err) {
    RowInquiry *self = (RowInquiry *)inquiry;
    Trace *trace = &self->trace;
    int64_t end = taps->items->limit[trace->partition];
    if (trace->offset >= end) {
        error_set(err, ERR_NOT_NOW, "\"%s\", partition %" PRIu32 ", has no offset %" PRId64 ": its next is %" PRId64,
                  excerpt(trace->feed->name).text, trace->partition, trace->offset, end);
        return error_hint(err, "Select _partition and _offset from the table to find a row's place.");
    }
    widen_starts(self, taps->items);
    trace->has_history = has_history(trace);
    if (!trace->has_history)
        trace->routes = routes_find(&self->binding->arena, trace->plan, trace->reading.sources[0]->table->home, false);
    trace_aim(trace, taps);
    return true;
}

static void let_go(Inquiry *inquiry) { cut_release(((RowInquiry *)inquiry)->cut, NULL); }

static void list_verdict(const RowInquiry *self, size_t route, Lister *out) {
    static const char *const fates[] = {"", "used", "filtered", "late", "rejected", "waiting", "unread"};
    const Binding *binding = self->binding;
    Verdict verdict = trace_verdict(&self->trace, route);
    Excerpt title = !verdict.stop        ? (Excerpt){""}
                    : verdict.stop->node ? plan_node_title(verdict.stop->node)
                                         : (Excerpt){"Write"};
    list_number(out, (int64_t)route + 1);
    list_text_or_null(out, str_of(fates[verdict.fate]));
    list_text_or_null(out, secrets_hidden(binding->secrets, binding->secret_count, out->arena, str_of(title.text)));
    list_text(out, secrets_hidden(binding->secrets, binding->secret_count, out->arena, verdict.reason));
    list_text_or_null(out, self->trace.record);
}

static bool answer(Inquiry *inquiry, Arena *arena, const JobConfig *config, Batch *rows, Error *err) {
    RowInquiry *self = (RowInquiry *)inquiry;
    Trace *trace = &self->trace;
    trace->arena = arena;
    if (!trace_look_up(trace, config->control, err) || !trace_replay(trace, config, err)) {
        err->position = (Span){0}; /* it is in the job's text */
        return false;
    }
    Lister lister = lister_new(arena, inquiry->row);
    for (size_t i = 0; i < trace->routes.count; i++) list_verdict(self, i, &lister);
    *rows = lister.listing.rows;
    return true;
}

static const Object *find_readable(const Session *session, Namespace space, const AstNames *path, Error *err) {
    const Object *object = directory_get(&session->database->directory, space, path, err);
    return object && require_right(session->database, &session->who, RIGHT_READ, object->definition.name,
                                   object->definition.owner, path->position, err)
               ? object
               : NULL;
}

static bool check_table(const Object *table, Span position, Error *err) {
    ObjectKind kind = table->definition.kind;
    if (kind == OBJECT_TABLE && table->feed) return true;
    error_at(err, ERR_UNSUPPORTED, position, "EXPLAIN ROW is not supported for a row of a %s",
             kind == OBJECT_TABLE ? "table that has a connector" : object_kind_name(kind));
    return kind != OBJECT_TABLE &&
           error_hint(err, "Name the table that \"%s\" reads.", excerpt(table->definition.name).text);
}

static bool read_place(const Statement *statement, const Feed *feed, Trace *trace, Error *err) {
    int64_t partition = 0;
    if (!ast_count(statement->partition_number, &partition, err) || !ast_count(statement->offset, &trace->offset, err))
        return false;
    trace->partition = (uint32_t)partition;
    if (statement->partition_number ? partition < feed->partition_count : feed->partition_count == 1) return true;
    error_at(err, ERR_USAGE, statement->name.position, "table \"%s\" has %" PRIu32 " partition%s",
             excerpt(feed->name).text, feed->partition_count, feed->partition_count == 1 ? "" : "s");
    return error_hint(err, "Give PARTITION and a number from 0 to %" PRIu32 " before OFFSET.",
                      feed->partition_count - 1);
}

static bool plan_job(RowInquiry *self, Error *err) {
    Binding *binding = self->binding;
    binding->frozen = &self->definition;
    binding->live = binding->lasting = true;
    if (binding_parse(binding, self->definition.sql, err))
        self->trace.plan =
            self->definition.kind == OBJECT_JOB ? binding_plan(binding, err) : binding_plan_view(binding, err);
    if (self->trace.plan)
        return self->trace.plan->source_count == self->definition.start_count ||
               error_set(err, ERR_CHANGED, "the job's plan is not the one that it was made with");
    binding_tidy_error(binding, err);
    err->position = (Span){0};
    return error_prefix(err, "job \"%s\": ", excerpt(self->definition.name).text);
}

/* The plan is this statement's own, so its tables can be made to end. */
static bool find_routes(RowInquiry *self, Span position, Error *err) {
    Trace *trace = &self->trace;
    Arena *arena = &self->binding->arena;
    Plan *reading = &trace->reading;
    *reading = (Plan){trace->plan->root, .zone = trace->plan->zone};
    for (size_t i = 0; i < trace->plan->source_count; i++) {
        PlanTable *table = (PlanTable *)trace->plan->sources[i]->table;
        if (!table->home || reference_of(table)->feed != trace->feed) continue;
        table->bounded = true;
        ARENA_PUSH(arena, reading->sources, reading->source_count, trace->plan->sources[i]);
    }
    if (!reading->source_count) {
        error_at(err, ERR_USAGE, position, "job \"%s\" does not read table \"%s\"", excerpt(self->definition.name).text,
                 excerpt(trace->feed->name).text);
        return error_hint(err, "If the rows reach it through a materialized view, name that view.");
    }
    trace->routes = routes_find(arena, trace->plan, reading->sources[0]->table->home, true);
    return true;
}

Run *explain_row_start(Session *session, const Statement *statement, Error *err) {
    AstName name = statement->job;
    const Object *table = find_readable(session, NAMES_OF_RELATIONS, &statement->name, err);
    const Object *job = table ? find_readable(session, NAMES_OF_JOBS, &(AstNames){&name, 1, name.position}, err) : NULL;
    if (!job || !check_table(table, statement->name.position, err)) return NULL;

    Binding *binding = binding_new(session->database, &job->definition.settings);
    Arena *arena = &binding->arena;
    RowInquiry *self = ARENA_NEW(arena, RowInquiry);
    *self = (RowInquiry){{row_of_columns(arena, EXPLAIN_ROW_COLUMNS), await_job, aim, let_go, answer},
                         binding,
                         .trace = {.definition = &self->definition, .feed = table->feed}};
    if (definition_decode(arena, definition_encode(arena, &job->definition), &self->definition, err) &&
        read_place(statement, table->feed, &self->trace, err) && plan_job(self, err) &&
        find_routes(self, statement->name.position, err) && session_commit_early(session, NULL, err))
        return query_inquire(session, binding, &self->trace.reading, &self->inquiry, err);
    binding_free(binding);
    return NULL;
}
