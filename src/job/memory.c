/* memory.c: adds up state, and says who holds it and what would free it. */
#include "job/memory.h"

#include <stdio.h>

typedef struct {
    char text[32];
} Size;

static Size size_in_words(size_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++) amount /= 1024;
    Size size;
    snprintf(size.text, sizeof size.text, "%.4g %s", amount, units[unit]);
    return size;
}

static bool waits_for_time(const Op *op) {
    const PlanNode *node = op->node;
    if (node->kind == PLAN_AGGREGATE) return node->aggregate.window.on_watermark;
    for (size_t i = 0; i < node->row->field_count; i++)
        if (node->traits[i].role == ROLE_EVENT_TIME || node->traits[i].role == ROLE_WINDOW_TIME) return true;
    return false;
}

static const char *remedy(const Op *op) {
    if (op->node->ttl) return "shorten 'table.exec.state.ttl'";
    if (waits_for_time(op)) return "shorten its span of time or the watermark's delay";
    if (op->node->kind == PLAN_SORT) return "add a LIMIT";
    if (op->node->bounded) return "bound it by time, with a WATERMARK and a window or a time range";
    return "bound it by a window or a time range, or have idle keys forgotten with SET 'table.exec.state.ttl' = '1 h'";
}

bool memory_check(const Op *const ops[], size_t count, size_t cap, const char *option, Error *err) {
    size_t total = 0, most = 0;
    const Op *largest = NULL;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = ops[i]->type->state_bytes(ops[i]);
        total += bytes;
        if (bytes > most) largest = ops[i];
        most = MAX(most, bytes);
    }
    if (total <= cap || !largest) return true;
    error_at(err, ERR_LIMIT, largest->node->position, "state has outgrown %s %s, and \"%s\" holds the most: %s", option,
             size_in_words(cap).text, plan_node_title(largest->node).text, size_in_words(most).text);
    return error_hint(err, "Raise %s, or %s. EXPLAIN says what bounds each operator's state.", option, remedy(largest));
}
