/* window_function.c: TUMBLE, HOP, CUMULATE and SESSION as table functions, in Flink's form and the short one. */
#include "plan/rank/deduplicate.h"
#include "plan/table_arguments.h"
#include "plan/window.h"

enum { DATA, TIMECOL, FIRST_INTERVAL };

static TableSignature signature_of(const WindowFunction *function) {
    TableSignature signature = {function->name,
                                function->usage,
                                {"data", "timecol"},
                                FIRST_INTERVAL,
                                FIRST_INTERVAL + window_required_intervals(function)};
    for (size_t i = 0; i < WINDOW_MAX_INTERVALS && function->intervals[i]; i++)
        signature.parameters[signature.count++] = window_parameter_name(function->intervals[i]);
    return signature;
}

static bool bind_partition(Planning *planning, const Relation *data, const AstExpr *ast, Window *window, Error *err) {
    if (ast->kind != AST_TABLE_INPUT || !ast->args.count) return true;
    if (window->kind != WINDOW_SESSION) {
        error_at(err, ERR_TYPE, ast->args.items[0]->position, "only SESSION takes a PARTITION BY");
        return error_hint(err, "Put the key in GROUP BY.");
    }
    size_t *partition = NULL;
    for (size_t i = 0; i < ast->args.count; i++) {
        const Expr *key = table_argument_column(planning, data, ast->args.items[i], "a key of PARTITION BY", err);
        if (!key) return false;
        ARENA_PUSH(planning->arena, partition, window->partition_count, key->index);
    }
    window->partition = partition;
    return true;
}

/* Windows with gaps between them are nearly always two arguments swapped. Flink too takes them only in GROUP BY. */
static bool check_slide(const Window *window, const AstExpr *slide, Error *err) {
    if (window->slide <= window->size) return true;
    error_at(err, ERR_TYPE, slide->position, "the slide of HOP cannot be more than its size");
    return error_hint(err, "The slide comes first, then the size.");
}

static bool is_window_column_name(Str name) {
    for (size_t i = 0; i < WINDOW_COLUMNS; i++)
        if (str_equal_nocase(name, window_column_names[i])) return true;
    return false;
}

/* The columns of an earlier window give way to those of the new one. */
static PlanNode *drop_shadowed(Arena *arena, PlanNode *windowed) {
    Projection kept = {.arena = arena};
    size_t width = node_width(windowed);
    for (size_t i = 0; i < width; i++)
        if (i + WINDOW_COLUMNS >= width || !is_window_column_name(windowed->row->fields[i].name))
            projection_pass(&kept, windowed, i);
    return kept.count == width ? windowed : node_project(windowed, &kept, windowed->position);
}

static const WindowFunction *find_function(const AstTable *call, Error *err) {
    AstName name = call->name.items[call->name.count - 1];
    const WindowFunction *function = window_function_find(name.text);
    if (function) return function;
    error_at(err, ERR_NO_FUNCTION, name.position, "there is no table function \"%s\"", excerpt(name.text).text);
    Suggestion suggestion = {.wanted = name.text};
    for (function = window_functions; function->name; function++) suggest_offer(&suggestion, str_of(function->name));
    suggest_offer(&suggestion, STR("DEDUPLICATE"));
    suggest_hint(&suggestion, err);
    return NULL;
}

bool plan_table_function(Planning *planning, const AstTable *call, Relation *out, Error *err) {
    if (is_deduplicate(call)) return plan_deduplicate(planning, call, out, err);
    const WindowFunction *function = find_function(call, err);
    const AstExpr *slots[MAX_TABLE_ARGUMENTS] = {0};
    Relation data = {0};
    if (!function) return false;
    TableSignature signature = signature_of(function);
    if (!table_arguments_arrange(&signature, call, slots, err) ||
        !table_argument_data(planning, &signature, slots[DATA], &data, err))
        return false;
    const Expr *time = table_argument_column(planning, &data, slots[TIMECOL], "the time of a window", err);
    if (!time) return false;
    Window window = {.time = time->index};
    if (!window_bind_time(planning, data.node, time, slots[TIMECOL]->position, &window, err) ||
        !window_bind_intervals(planning, function, slots + FIRST_INTERVAL, &window, err) ||
        !check_slide(&window, slots[FIRST_INTERVAL], err) ||
        !bind_partition(planning, &data, slots[DATA], &window, err))
        return false;
    out->node = drop_shadowed(planning->arena, node_window(planning->arena, data.node, window, call->position));
    return relation_name(planning, out, call, data.scope.relations[0].name, out->node->row, 0, err);
}
