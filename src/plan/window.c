/* window.c: checks a window's intervals and its time column. */
#include "plan/window.h"

#include "function/awaited.h"
#include "plan/size.h"

#define LONGEST_INTERVAL (MICROS_PER_DAY * 366 * 1000)

const WindowFunction window_functions[] = {
    {"TUMBLE",
     WINDOW_TUMBLE,
     {PARAMETER_SIZE, PARAMETER_OFFSET},
     "TUMBLE(TABLE t, DESCRIPTOR(time), size [, offset])",
     "TUMBLE(time, size)"},
    {"HOP",
     WINDOW_HOP,
     {PARAMETER_SLIDE, PARAMETER_SIZE, PARAMETER_OFFSET},
     "HOP(TABLE t, DESCRIPTOR(time), slide, size [, offset])",
     "HOP(time, slide, size)"},
    {"CUMULATE",
     WINDOW_CUMULATE,
     {PARAMETER_STEP, PARAMETER_SIZE, PARAMETER_OFFSET},
     "CUMULATE(TABLE t, DESCRIPTOR(time), step, size [, offset])",
     NULL},
    {"SESSION",
     WINDOW_SESSION,
     {PARAMETER_GAP},
     "SESSION(TABLE t [PARTITION BY key], DESCRIPTOR(time), gap)",
     "SESSION(time, gap)"},
    {0},
};

const WindowFunction *window_function_find(Str name) {
    for (const WindowFunction *function = window_functions; function->name; function++)
        if (str_equal_nocase(name, str_of(function->name))) return function;
    return NULL;
}

const WindowFunction *window_function_of(WindowKind kind) {
    for (const WindowFunction *function = window_functions; function->name; function++)
        if (function->kind == kind) return function;
    return NULL;
}

const char *window_parameter_name(WindowParameter parameter) {
    static const char *const names[] = {"", "size", "slide", "step", "gap", "offset"};
    return names[parameter];
}

int64_t *window_interval(Window *window, WindowParameter parameter) {
    if (parameter == PARAMETER_OFFSET) return &window->offset;
    return parameter == PARAMETER_SLIDE || parameter == PARAMETER_STEP ? &window->slide : &window->size;
}

size_t window_required_intervals(const WindowFunction *function) {
    return function->kind == WINDOW_HOP || function->kind == WINDOW_CUMULATE ? 2 : 1;
}

enum { AWAITED_INTERVAL = 1 }; /* for a parameter in a trial; no real one is shorter than a millisecond */

bool bind_interval(Planning *planning, const char *what, bool any_sign, const AstExpr *ast, int64_t *out, Error *err) {
    Binder binder = planning_binder(planning, &(Scope){0}, what);
    const Expr *value = ast->kind == AST_COLUMN ? NULL : bind_expr(&binder, ast, err);
    if (!value && ast->kind != AST_COLUMN) return false;
    if (value && awaited_constant(value, &type_interval)) {
        *out = AWAITED_INTERVAL;
        return true;
    }
    const char *fault = NULL, *hint = NULL;
    if (value && value->type->kind == TYPE_INTERVAL_MONTH) {
        fault = "cannot be in months or years";
        hint = "Their lengths vary. Use days, or GROUP BY FLOOR(time TO MONTH) on input that ends.";
    } else if (!value || value->kind != EXPR_LITERAL || value->type->kind != TYPE_INTERVAL ||
               column_is_null(&value->value, 0)) {
        fault = "must be a constant interval";
        hint = "Write it like INTERVAL '10' MINUTE.";
    } else {
        *out = column_i64(&value->value)[0];
        if (*out <= 0 && !any_sign)
            fault = "must be more than zero";
        else if (*out % MICROS_PER_MILLI)
            fault = "must be a whole number of milliseconds";
        else if (*out > LONGEST_INTERVAL || *out < -LONGEST_INTERVAL)
            fault = "cannot be more than 1000 years";
    }
    if (!fault) return true;
    error_at(err, ERR_TYPE, ast->position, "%s %s", what, fault);
    if (hint) error_hint(err, "%s", hint);
    return false;
}

static bool check_proportions(const Window *window, const AstExpr *const intervals[], Error *err) {
    if (window->size == AWAITED_INTERVAL || window->slide == AWAITED_INTERVAL) return true;
    if (window->kind == WINDOW_TUMBLE && llabs(window->offset) >= window->size)
        return error_at(err, ERR_TYPE, intervals[1]->position, "the offset of TUMBLE must be less than its size");
    if (window->kind == WINDOW_CUMULATE && window->size % window->slide) {
        error_at(err, ERR_TYPE, intervals[1]->position, "the size of CUMULATE must be a multiple of its step");
        return error_hint(err, "The step comes first, then the size.");
    }
    if (window->size / window->slide <= PLAN_MAX_WINDOWS_PER_ROW) return true;
    error_at(err, ERR_LIMIT, intervals[0]->position, "each row would be in more than %d windows",
             PLAN_MAX_WINDOWS_PER_ROW);
    return error_hint(err, "Use a longer %s or a shorter size.", window->kind == WINDOW_HOP ? "slide" : "step");
}

bool window_bind_intervals(Planning *planning, const WindowFunction *function, const AstExpr *const intervals[],
                           Window *window, Error *err) {
    window->kind = function->kind;
    for (size_t i = 0; i < WINDOW_MAX_INTERVALS && intervals[i]; i++) {
        WindowParameter parameter = function->intervals[i];
        int64_t *member = window_interval(window, parameter);
        Str what = arena_printf(planning->arena, "the %s of %s", window_parameter_name(parameter), function->name);
        if (!bind_interval(planning, what.data, parameter == PARAMETER_OFFSET, intervals[i], member, err)) return false;
    }
    if (!window->slide) window->slide = window->size;
    return check_proportions(window, intervals, err);
}

static bool has_event_time(const PlanNode *node) {
    for (size_t i = 0; i < node_width(node); i++)
        if (trait_is_event_time(node->traits[i])) return true;
    return false;
}

/* For a node without an event time, what to do about the operator at or below it that lost one, or NULL. */
static const char *advice_on_lost_time(const PlanNode *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (!has_event_time(node->inputs[i])) continue;
        if (node->kind == PLAN_JOIN)
            return "The join before it loses event time. Bound the two times by each other, or use FOR SYSTEM_TIME AS "
                   "OF.";
        if (node->kind == PLAN_RANK)
            return "The ranking before it loses event time. Keep each key's first row by time, or use DEDUPLICATE.";
        if (node->kind == PLAN_AGGREGATE)
            return "The aggregate before it loses event time. Group by a window, and pass its window_time on.";
    }
    const char *advice = NULL;
    for (size_t i = 0; !advice && i < node->input_count; i++)
        if (!has_event_time(node->inputs[i])) advice = advice_on_lost_time(node->inputs[i]);
    return advice;
}

static bool refuse_without_watermark(const PlanNode *input, const Expr *time, Span position, Error *err) {
    Buf text = {0};
    expr_write(time, input->row, &text);
    Excerpt name = excerpt(buf_str(&text));
    buf_free(&text);
    error_at(err, ERR_TYPE, position, "%s has no watermark, so on input that does not end no window would close",
             name.text);
    for (size_t i = 0; i < node_width(input); i++)
        if (trait_is_event_time(input->traits[i]))
            return error_hint(err, "The watermark is for \"%s\". Use that column as it is.",
                              excerpt(input->row->fields[i].name).text);
    const char *advice = advice_on_lost_time(input);
    if (advice) return error_hint(err, "%s", advice);
    const char *column = time->kind == EXPR_COLUMN ? name.text : "ts";
    return error_hint(err,
                      "Add WATERMARK FOR %s AS %s - INTERVAL '5' SECOND to its CREATE TABLE, or, if the input does "
                      "end, the option 'bounded' = 'true'.",
                      column, column);
}

bool window_bind_time(Planning *planning, const PlanNode *input, const Expr *time, Span position, Window *window,
                      Error *err) {
    if (!type_is_timestamp(time->type)) {
        error_at(err, ERR_TYPE, position, "a window needs a TIMESTAMP or TIMESTAMP_LTZ column, not %s",
                 type_name(time->type).text);
        return error_hint(err, "Compute one first, with %s.",
                          type_is_number(time->type)        ? "TO_TIMESTAMP_LTZ(milliseconds, 3)"
                          : time->type->kind == TYPE_STRING ? "TO_TIMESTAMP(text, pattern)"
                                                            : "CAST(… AS TIMESTAMP(3))");
    }
    ColumnTrait trait = trait_of_expr(input, time);
    bool on_clock = trait.role == ROLE_PROCESSING_TIME;
    if (!on_clock && expr_is_volatile(time)) {
        error_at(err, ERR_TYPE, position, "a window cannot follow a time that is computed from the clock or by chance");
        return error_hint(err, "For windows on processing time, use PROCTIME() as it is.");
    }
    window->zone = time->type->kind == TYPE_TIMESTAMP_LTZ ? planning->context.zone : NULL;
    window->on_watermark = on_clock || trait_is_event_time(trait);
    return window->on_watermark || input->bounded || refuse_without_watermark(input, time, position, err);
}
