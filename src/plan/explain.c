/* explain.c: prints a plan as a tree, from the result down. */
#include "plan/aggregate/fill.h"
#include "plan/changes/changelog.h"
#include "plan/changes/upsert.h"
#include "plan/join/join_node.h"
#include "plan/over/over.h"
#include "plan/pattern/match.h"
#include "plan/printer.h"
#include "plan/rank/deduplicate.h"
#include "plan/rank/rank.h"
#include "plan/set_operation.h"
#include "plan/window.h"

static void write_window(const Window *window, const PlanNode *input, Buf *out) {
    if (window->kind == WINDOW_ATTACHED) {
        buf_puts(out, "the one that each row carries, ending at ");
        write_name(input, window->time, out);
        return;
    }
    const WindowFunction *function = window_function_of(window->kind);
    Window intervals = *window;
    buf_printf(out, "%s on ", function->name);
    write_name(input, window->time, out);
    for (size_t i = 0; i < WINDOW_MAX_INTERVALS && function->intervals[i]; i++) {
        int64_t micros = *window_interval(&intervals, function->intervals[i]);
        if (!micros) continue;
        buf_printf(out, ", %s ", window_parameter_name(function->intervals[i]));
        write_duration(micros, out);
    }
    if (window->zone) buf_printf(out, ", in %s", zone_name(window->zone));
}

static void write_named(const Expr *value, Str name, const Type *input, Buf *out) {
    expr_write(value, input, out);
    if (value->kind != EXPR_COLUMN || !str_equal(input->fields[value->index].name, name))
        buf_printf(out, " AS %.*s", STR_ARG(name));
}

static bool is_cut(const Type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (is_cut(type->fields[i].type)) return true;
    return type->kind == TYPE_UNUSED;
}

/* The fields that are read, as in `id, customer(address(city))`; those of a list's entries stand for the list's. */
static size_t write_read_fields(const Type *row, Buf *out) {
    size_t count = 0;
    for (size_t i = 0; i < row->field_count; i++) {
        const Type *type = row->fields[i].type;
        if (type->kind == TYPE_UNUSED) continue;
        begin_item(out, &count);
        buf_put(out, row->fields[i].name);
        if (!is_cut(type)) continue;
        while (type->kind != TYPE_ROW) type = type->fields[type->field_count - 1].type;
        buf_putc(out, '(');
        write_read_fields(type, out);
        buf_putc(out, ')');
    }
    return count;
}

static void explain_scan(const Printer *printer, const PlanNode *node) {
    const PlanSource *source = node->source;
    Buf *out = printer->out;
    const PlanTable *table = source->table;
    buf_printf(out, table->inferred ? "Scan '%.*s'" : "Scan %.*s", STR_ARG(table->name));
    buf_puts(out, node->bounded ? ", which ends" : ", which does not end");
    begin_detail(printer, "reads");
    size_t count = write_read_fields(source->read, out), width = source->read->field_count;
    buf_printf(out, "%s (%zu of %zu column%s)", count ? "" : "nothing", count, width, width == 1 ? "" : "s");
    for (size_t i = 0; i < source->row->field_count; i++) {
        const Expr *value = source->columns[i];
        Str name = source->row->fields[i].name;
        if (!value || (value->kind == EXPR_COLUMN && str_equal(source->read->fields[value->index].name, name)))
            continue;
        begin_detail(printer, "computes");
        write_named(value, name, source->read, out);
    }
    if (source->watermark) {
        begin_detail(printer, "watermark");
        expr_write(source->watermark, source->read, out);
    }
    begin_detail(printer, "after a crash");
    buf_puts(out, table->kept ? "comes from a copy in the state folder" : "is read again and checked");
}

static void explain_project(const PlanNode *node, Buf *out) {
    buf_puts(out, "Project ");
    size_t count = 0;
    for (size_t i = 0; i < node_width(node); i++) {
        if (!node->columns[i]) continue;
        begin_item(out, &count);
        write_named(node->columns[i], node->row->fields[i].name, node->inputs[0]->row, out);
    }
    if (!count) buf_puts(out, "nothing");
}

static void explain_trigger(const Printer *printer, const PlanNode *node) {
    Buf *out = printer->out;
    const Window *window = &node->aggregate.window;
    const Trigger *trigger = &node->trigger;
    if (window->kind != WINDOW_NONE || trigger->emit == EMIT_ON_CLOSE) {
        begin_detail(printer, "waits for");
        buf_puts(out, !window->on_watermark            ? "the end of its input"
                      : window->kind == WINDOW_SESSION ? "the watermark to pass each session's end"
                                                       : "the watermark to reach each window's end");
    }
    if (trigger->emit != EMIT_ON_CLOSE) begin_detail(printer, window->kind == WINDOW_NONE ? "emits" : "emits early");
    if (trigger->emit == EMIT_ON_CHANGE) buf_puts(out, "on each change");
    if (trigger->emit == EMIT_EVERY_ROWS) buf_printf(out, "every %lld rows", (long long)trigger->every);
    if (trigger->emit == EMIT_EVERY_INTERVAL) {
        buf_puts(out, "every ");
        write_duration(trigger->every, out);
    }
    if (!trigger->lateness) return;
    begin_detail(printer, "takes late rows for");
    write_duration(trigger->lateness, out);
}

static void explain_aggregate(const Printer *printer, const PlanNode *node) {
    Buf *out = printer->out;
    const PlanNode *input = node->inputs[0];
    const Window *window = &node->aggregate.window;
    buf_puts(out, node->aggregate.key_count ? "Aggregate by " : "Aggregate");
    write_names(input, node->aggregate.keys, node->aggregate.key_count, out);
    for (size_t i = 0; i < node->aggregate.call_count; i++) {
        begin_detail(printer, "computes");
        write_call(&node->aggregate.calls[i], input->row, out);
        buf_puts(out, " AS ");
        write_name(node, node->aggregate.key_count + i, out);
    }
    if (window->kind != WINDOW_NONE) {
        begin_detail(printer, "window");
        write_window(window, input, out);
    }
    explain_trigger(printer, node);
    if (window->kind == WINDOW_NONE && !node->aggregate.key_count)
        explain_state(printer, node, "one total", "the job ends");
    else if (window->kind == WINDOW_NONE)
        explain_state(printer, node, "totals for each key", NULL);
    else
        explain_state(printer, node, "totals for each key and window",
                      !window->on_watermark    ? "the input ends"
                      : node->trigger.lateness ? "the window's lateness runs out"
                                               : "the window closes");
}

static void explain_sort(const Printer *printer, const PlanNode *node) {
    Buf *out = printer->out;
    buf_puts(out, node->sort.key_count ? "Sort by " : "Limit");
    write_sort_keys(node->inputs[0], node->sort.keys, node->sort.key_count, out);
    if (node->sort.offset) {
        begin_detail(printer, "skips");
        buf_printf(out, "%lld", (long long)node->sort.offset);
    }
    if (node->sort.limit >= 0) {
        begin_detail(printer, "keeps");
        buf_printf(out, "%lld", (long long)node->sort.limit);
    }
    if (!node->sort.key_count) return;
    begin_detail(printer, "waits for");
    buf_puts(out, "the end of its input");
    explain_state(printer, node, node->sort.limit < 0 ? "every row" : "the first rows so far", "the input ends");
}

/* Such a node updates only if its input does, so that it appends goes without saying. */
static bool takes_rows_singly(const PlanNode *node) {
    return !node->input_count || node->kind == PLAN_FILTER || node->kind == PLAN_PROJECT || node->kind == PLAN_UNION ||
           node->kind == PLAN_UNNEST || node->kind == PLAN_WINDOW || node->kind == PLAN_STAMP;
}

static void explain_node(const PlanNode *node, size_t depth, Buf *out) {
    Printer printer = {out, depth};
    buf_fill(out, ' ', depth * 2);
    switch (node->kind) {
    case PLAN_SCAN: explain_scan(&printer, node); break;
    case PLAN_VALUES:
        buf_printf(out, "Values, %zu row%s", node->values.row_count, node->values.row_count == 1 ? "" : "s");
        break;
    case PLAN_FILTER:
        buf_puts(out, "Filter ");
        expr_write(node->condition, node->inputs[0]->row, out);
        break;
    case PLAN_PROJECT: explain_project(node, out); break;
    case PLAN_UNION: buf_puts(out, "Union all"); break;
    case PLAN_SET_OPERATION: set_operation_explain(&printer, node); break;
    case PLAN_UNNEST:
        buf_puts(out, "Unnest ");
        write_name(node->inputs[0], node->unnest.column, out);
        if (node->unnest.keep_empty) buf_puts(out, ", keeping rows that have no entry");
        break;
    case PLAN_WINDOW:
        buf_puts(out, "Window ");
        write_window(&node->window, node->inputs[0], out);
        break;
    case PLAN_AGGREGATE: explain_aggregate(&printer, node); break;
    case PLAN_MATCH: explain_match(&printer, node); break;
    case PLAN_FILL: explain_fill(&printer, node); break;
    case PLAN_OVER: over_explain(&printer, node); break;
    case PLAN_RANK: rank_explain(&printer, node); break;
    case PLAN_DEDUPLICATE: deduplicate_explain(&printer, node); break;
    case PLAN_SORT: explain_sort(&printer, node); break;
    case PLAN_FINAL:
        buf_puts(out, "Final table");
        explain_state(&printer, node, "every row that stands", "the input ends");
        break;
    case PLAN_JOIN: join_explain(&printer, node); break;
    case PLAN_UPSERT: upsert_explain(&printer, node); break;
    case PLAN_CHANGELOG: changelog_explain_node(&printer, node); break;
    case PLAN_STAMP:
        buf_puts(out, "Follow the clock in ");
        write_name(node, node->stamped, out);
        break;
    case PLAN_TRIGGER: break;
    }
    if (node->updates || (!takes_rows_singly(node) && node->kind != PLAN_CHANGELOG)) {
        begin_detail(&printer, node->updates ? "updates" : "only appends");
        buf_puts(out, node->updates ? "its rows" : "rows");
    }
    buf_putc(out, '\n');
    for (size_t i = 0; i < node->input_count; i++) explain_node(node->inputs[i], depth + 1, out);
}

const char *guarantee_name(Guarantee guarantee) {
    static const char *const names[] = {"exactly-once", "at-least-once", "at-most-once"};
    return names[guarantee];
}

static void explain_delivery(const Printer *printer, const Plan *plan) {
    const PlanTable *sink = plan->sink;
    if (sink && sink->partition_key_count) {
        begin_detail(printer, "partitioned by");
        write_names(plan->root, sink->partition_keys, sink->partition_key_count, printer->out);
    }
    begin_detail(printer, "delivery");
    buf_printf(printer->out, "%s (across crashes, with --state)",
               guarantee_name(sink ? sink->delivery : AT_LEAST_ONCE));
    if (!plan->trigger_interval) return;
    begin_detail(printer, "takes a step every");
    write_duration(plan->trigger_interval, printer->out);
}

void plan_explain(const Plan *plan, Buf *out) {
    if (plan->sink)
        buf_printf(out, "%s %.*s (", plan->overwrite ? "Overwrite" : "Insert into", STR_ARG(plan->sink->name));
    else
        buf_puts(out, "Result (");
    const Type *row = (plan->root->kind == PLAN_CHANGELOG ? plan->root->inputs[0] : plan->root)->row;
    for (size_t i = 0, count = 0; i < row->field_count; i++) {
        begin_item(out, &count);
        buf_printf(out, "%.*s ", STR_ARG(row->fields[i].name));
        type_write(row->fields[i].type, out);
    }
    buf_putc(out, ')');
    changelog_explain_sink(&(Printer){out, 0}, plan);
    explain_delivery(&(Printer){out, 0}, plan);
    buf_putc(out, '\n');
    explain_node(plan->root, 1, out);
    if (!plan->next) return;
    buf_puts(out, "In the same job, reading each table once:\n");
    plan_explain(plan->next, out);
}

void plan_explain_node(const PlanNode *node, Buf *out) { explain_node(node, 0, out); }

Excerpt plan_node_title(const PlanNode *node) {
    Buf text = {0};
    plan_explain_node(node, &text);
    Excerpt title = excerpt((Str){text.data, strcspn(buf_cstr(&text), "\n")});
    buf_free(&text);
    return title;
}
