/* explain.c: plans the statement as running it would. */
#include "engine/statements/explain.h"

#include "engine/statements/explain_row.h"
#include "engine/statements/listing.h"
#include "plan/bind.h"

const Type *explanation_row(Arena *arena, const Statement *statement) {
    return row_of_columns(arena, statement->kind == STATEMENT_EXPLAIN_ROW ? EXPLAIN_ROW_COLUMNS : "plan STRING");
}

const Plan *explained_plan(Session *session, Binding *binding, Error *err) {
    Statement *statement = binding->statement;
    if (statement->kind == STATEMENT_CREATE_TABLE) {
        error_unsupported(err, statement->position, "CREATE TABLE … AS in a server");
        return NULL;
    }
    binding->lasting = statement->materialized || statement->kind == STATEMENT_CREATE_JOB;
    binding->live = binding->lasting || (statement->kind != STATEMENT_QUERY && !session->settings.batch);
    return statement->materialized ? binding_plan_view(binding, err) : binding_plan(binding, err);
}

Run *explanation_start(Session *session, Binding *binding, Error *err) {
    if (binding->statement->kind == STATEMENT_EXPLAIN_ROW) {
        Run *run = explain_row_start(session, binding->statement, err);
        binding_free(binding);
        return run;
    }
    const Plan *plan = explained_plan(session, binding, err);
    Reply *reply = plan ? reply_new(session, "EXPLAIN", 0) : NULL;
    if (plan) {
        Arena *arena = &reply->run.arena;
        Lister lister = lister_new(arena, explanation_row(arena, binding->statement));
        Buf text = {.arena = &binding->arena};
        plan_explain(plan, &text);
        for (Str rest = str_trim(buf_str(&text)), line; str_next_part(&rest, '\n', &line);)
            list_text(&lister, secrets_hidden(binding->secrets, binding->secret_count, &binding->arena, line));
        reply->rows = lister.listing.rows;
    } else {
        binding_tidy_error(binding, err);
    }
    binding_free(binding);
    return reply ? &reply->run : NULL;
}
