/* explain.h: EXPLAIN, which gives a plan as a row for each line, and EXPLAIN ROW. */
#pragma once

#include "engine/statements/session_parts.h"

static inline bool is_explanation(const Statement *statement) {
    return statement->explain || statement->kind == STATEMENT_EXPLAIN_ROW;
}

const Type *explanation_row(Arena *arena, const Statement *statement);
const Plan *explained_plan(Session *session, Binding *binding, Error *err);
Run *explanation_start(Session *session, Binding *binding, Error *err); /* takes the binding */
