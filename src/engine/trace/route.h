/* route.h: the ways that a table's rows take through a job, each from one scan to a writer, and how far along each a
 * replay of that table alone can follow one row. */
#pragma once

#include "plan/plan.h"

/* What an operator does with a row may depend on its rivals: the other rows that take the same route. */
typedef enum {
    RIVALS_IGNORED, /* they do not matter, or a replay cannot give them as the job had them */
    RIVALS_ALL,
    RIVALS_EARLIER, /* the first to come wins, and only within one partition is it known which that was */
} Rivals;

typedef struct {
    const PlanNode *node; /* NULL for the writer */
    size_t id;            /* its place among the job's operators */
    size_t input;         /* by which the route enters it */
    const Expr **calls;   /* for each column of that input: a volatile call that it depends on, or NULL */
    Rivals rivals;
} Stop;

typedef struct {
    const Plan *plan;
    size_t source;
    Stop *stops; /* from the scan */
    size_t count;
    size_t last;     /* the stop past which the row cannot be followed */
    size_t contests; /* the rivals are needed at the stops before this one */
} Route;

typedef struct {
    Route *items; /* in the order of EXPLAIN's lines */
    size_t count;
    size_t operator_count;
} Routes;

/* `home` is the table's. Rivals are ignored unless it still `has_history`. */
Routes routes_find(Arena *arena, const Plan *plan, const void *home, bool has_history);

const Expr *stop_doubt(const Stop *stop); /* the volatile call on which a filter's verdict depends, or NULL */
bool node_drops_repeats(const PlanNode *node);
bool node_reads(const PlanNode *node, const PlanSource *source);
