/* sql_dump.h: writes a syntax tree as one line, for the parser's tests to compare and its fuzzer to walk.
 * It asserts that every position lies inside the text. */
#pragma once

#include <inttypes.h>

#include "sql/parser.h"

typedef struct {
    Buf *out;
    size_t sql_len;
} Dump;

static void dump_expr(Dump *d, const AstExpr *expr);
static void dump_query(Dump *d, const AstQuery *query);
static void dump_table(Dump *d, const AstTable *table);

static void dump_position(const Dump *d, Span position) { assert((size_t)position.start + position.len <= d->sql_len); }

static void dump_flag(Dump *d, bool flag, const char *text) {
    if (flag) buf_puts(d->out, text);
}

static void dump_name(Dump *d, const char *before, AstName name) {
    dump_position(d, name.position);
    if (name.text.len) buf_printf(d->out, "%s%.*s", before, STR_ARG(name.text));
}

static void dump_names(Dump *d, const char *before, AstNames names, const char *between) {
    dump_position(d, names.position);
    for (size_t i = 0; i < names.count; i++) dump_name(d, i ? between : before, names.items[i]);
}

static void dump_clause(Dump *d, const char *before, const AstExpr *expr) {
    if (!expr) return;
    buf_puts(d->out, before);
    dump_expr(d, expr);
}

static void dump_exprs(Dump *d, const char *before, AstExprs list) {
    for (size_t i = 0; i < list.count; i++) dump_clause(d, i ? ", " : before, list.items[i]);
}

static void dump_items(Dump *d, const char *before, AstItems list) {
    for (size_t i = 0; i < list.count; i++) {
        dump_clause(d, i ? ", " : before, list.items[i].expr);
        dump_name(d, " as ", list.items[i].alias);
    }
}

static void dump_order(Dump *d, AstOrder order) {
    for (size_t i = 0; i < order.count; i++) {
        dump_clause(d, i ? ", " : " order ", order.items[i].expr);
        dump_flag(d, order.items[i].descending, " desc");
        buf_puts(d->out, (const char *[]){"", " nulls-first", " nulls-last"}[order.items[i].nulls]);
    }
}

static void dump_settings(Dump *d, Settings settings) {
    dump_position(d, settings.position);
    for (size_t i = 0; i < settings.count; i++) {
        const Setting *s = &settings.items[i];
        dump_name(d, " ", (AstName){s->key, s->key_position});
        dump_name(d, "=", (AstName){s->value, s->value_position});
    }
}

static void dump_hints(Dump *d, AstHints hints) {
    for (size_t i = 0; i < hints.count; i++) {
        dump_name(d, " <", hints.items[i].name);
        dump_settings(d, hints.items[i].settings);
        buf_putc(d->out, '>');
    }
}

static void dump_bound(Dump *d, AstBound bound) {
    dump_clause(d, " ", bound.offset);
    buf_puts(d->out, (const char *[]){" start", " preceding", " current", " following", " end"}[bound.kind]);
}

static void dump_window(Dump *d, const AstWindow *window) {
    dump_position(d, window->position);
    buf_puts(d->out, " [window");
    dump_name(d, " ", window->name);
    dump_name(d, " base ", window->base);
    dump_exprs(d, " partition ", window->partition);
    dump_order(d, window->order);
    if (window->frame != AST_FRAME_NONE) {
        buf_puts(d->out, window->frame == AST_FRAME_ROWS ? " rows" : " range");
        dump_bound(d, window->start);
        dump_bound(d, window->end);
    }
    buf_putc(d->out, ']');
}

static void dump_call(Dump *d, const AstExpr *expr) {
    const AstCall *call = &expr->call;
    buf_puts(d->out, (const char *[]){"", "running ", "final "}[call->semantics]);
    dump_flag(d, expr->kind == AST_GROUPING, "#");
    buf_printf(d->out, "%.*s(%s", STR_ARG(expr->text), call->distinct ? "distinct " : "");
    dump_exprs(d, "", expr->args);
    dump_flag(d, call->ignore_nulls, " ignore-nulls");
    dump_flag(d, call->respect_nulls, " respect-nulls");
    dump_order(d, call->order);
    dump_clause(d, " filter ", call->filter);
    if (call->over) dump_window(d, call->over);
    buf_putc(d->out, ')');
}

static void dump_expr(Dump *d, const AstExpr *expr) {
    Buf *out = d->out;
    dump_position(d, expr->position);
    dump_name(d, "", expr->label);
    dump_flag(d, expr->label.text.len, "=>");
    switch (expr->kind) {
    case AST_NULL: buf_puts(out, "NULL"); break;
    case AST_BOOLEAN: buf_puts(out, expr->value ? "TRUE" : "FALSE"); break;
    case AST_NUMBER: buf_put(out, expr->text); break;
    case AST_STRING: buf_printf(out, "'%.*s'", STR_ARG(expr->text)); break;
    case AST_BYTES: buf_printf(out, "bytes'%.*s'", STR_ARG(expr->text)); break;
    case AST_TEMPORAL:
        if (expr->type->kind >= TYPE_INTERVAL)
            buf_printf(out, "%" PRId64 "%s", expr->value, expr->type->kind == TYPE_INTERVAL ? "us" : "months");
        else
            buf_printf(out, "%s:%" PRId64, type_name(expr->type).text, expr->value);
        break;
    case AST_PARAMETER: buf_printf(out, "$%" PRId64, expr->value); break;
    case AST_COLUMN: dump_names(d, "", expr->path, "."); break;
    case AST_STAR:
        dump_names(d, "", expr->path, ".");
        buf_puts(out, expr->path.count ? ".*" : "*");
        break;
    case AST_FIELD:
        dump_exprs(d, "", expr->args);
        buf_printf(out, "->%.*s", STR_ARG(expr->text));
        break;
    case AST_CALL:
    case AST_GROUPING: dump_call(d, expr); break;
    case AST_CAST:
    case AST_TRY_CAST:
        dump_exprs(d, expr->kind == AST_CAST ? "cast(" : "try_cast(", expr->args);
        buf_printf(out, " %s)", type_name(expr->type).text);
        break;
    case AST_SUBQUERY:
    case AST_EXISTS:
    case AST_IN_QUERY:
        dump_exprs(d, "", expr->args);
        if (expr->text.len)
            buf_printf(out, " %.*s any", STR_ARG(expr->text));
        else
            buf_puts(out, expr->kind == AST_EXISTS ? "exists" : expr->kind == AST_IN_QUERY ? " in" : "scalar");
        dump_query(d, expr->query);
        break;
    case AST_DEFAULT: buf_puts(out, "DEFAULT"); break;
    case AST_DESCRIPTOR: dump_names(d, "descriptor ", expr->path, " "); break;
    case AST_TABLE_INPUT:
        buf_puts(out, "input ");
        dump_table(d, expr->table);
        dump_exprs(d, " by ", expr->args);
        break;
    }
}

static void dump_pattern(Dump *d, const AstPattern *pattern) {
    static const char *const kinds[] = {"", "seq", "alt", "permute", "exclude", "repeat", "^", "$"};
    dump_position(d, pattern->position);
    dump_name(d, "", pattern->name);
    buf_puts(d->out, kinds[pattern->kind]);
    for (size_t i = 0; i < pattern->part_count; i++) {
        buf_putc(d->out, i ? ' ' : '(');
        dump_pattern(d, pattern->parts[i]);
    }
    if (pattern->kind == AST_PATTERN_REPEAT) buf_printf(d->out, " %" PRId64 " %" PRId64, pattern->min, pattern->max);
    dump_flag(d, pattern->reluctant, " reluctant");
    dump_flag(d, pattern->part_count, ")");
}

static void dump_match(Dump *d, const AstMatch *match) {
    dump_exprs(d, " partition ", match->partition);
    dump_order(d, match->order);
    dump_items(d, " measures ", match->measures);
    dump_flag(d, match->all_rows, " all-rows");
    buf_puts(d->out, (const char *[]){"", " skip-past", " skip-next", " skip-first", " skip-last"}[match->skip]);
    dump_name(d, " ", match->skip_variable);
    buf_puts(d->out, " pattern ");
    dump_pattern(d, match->pattern);
    dump_clause(d, " within ", match->within);
    for (size_t i = 0; i < match->subset_count; i++) {
        dump_name(d, " subset ", match->subsets[i].name);
        dump_names(d, "=", match->subsets[i].members, ",");
    }
    dump_items(d, " define ", match->definitions);
}

static void dump_join(Dump *d, const AstTable *join) {
    buf_putc(d->out, '(');
    dump_table(d, join->left);
    dump_flag(d, join->natural, " natural");
    buf_puts(d->out, (const char *[]){" cross ", " inner ", " left ", " right ", " full "}[join->join]);
    dump_table(d, join->right);
    dump_clause(d, " on ", join->condition);
    dump_names(d, " using ", join->using_columns, ",");
    buf_putc(d->out, ')');
}

static void dump_table(Dump *d, const AstTable *table) {
    dump_position(d, table->position);
    dump_flag(d, table->lateral, "lateral ");
    dump_names(d, table->kind == AST_TABLE_FILE ? "file:" : "", table->name, ".");
    if (table->kind == AST_TABLE_QUERY) dump_query(d, table->query);
    if (table->kind == AST_TABLE_JOIN) dump_join(d, table);
    if (table->kind == AST_TABLE_FUNCTION || table->kind == AST_TABLE_UNNEST) {
        buf_puts(d->out, table->kind == AST_TABLE_UNNEST ? "unnest(" : "(");
        dump_exprs(d, "", table->args);
        buf_puts(d->out, table->with_ordinality ? ") ordinality" : ")");
    }
    if (table->kind == AST_TABLE_MATCH) {
        dump_table(d, table->left);
        buf_puts(d->out, " [match");
        dump_match(d, table->match);
        buf_putc(d->out, ']');
    }
    dump_hints(d, table->hints);
    dump_clause(d, " as-of ", table->as_of);
    dump_name(d, " as ", table->alias);
    dump_names(d, ":", table->column_aliases, ",");
}

static void dump_select(Dump *d, const AstSelect *select) {
    buf_puts(d->out, select->distinct ? "select distinct" : "select");
    dump_hints(d, select->hints);
    dump_items(d, " ", select->items);
    dump_flag(d, select->from, " from ");
    if (select->from) dump_table(d, select->from);
    dump_clause(d, " where ", select->where);
    dump_exprs(d, " group ", select->group_by);
    dump_clause(d, " having ", select->having);
    for (size_t i = 0; i < select->window_count; i++) dump_window(d, select->windows[i]);
    dump_clause(d, " qualify ", select->qualify);
}

static void dump_query(Dump *d, const AstQuery *query) {
    static const char *const kinds[] = {"", "values", "nested", "union", "intersect", "except"};
    static const char *const emits[] = {"", " on-close", " on-change", " every", " every-rows", " on-arrival"};
    dump_position(d, query->position);
    buf_putc(d->out, '{');
    for (size_t i = 0; i < query->cte_count; i++) {
        dump_name(d, "with ", query->ctes[i].name);
        dump_names(d, ":", query->ctes[i].columns, ",");
        dump_query(d, query->ctes[i].query);
    }
    if (query->kind == AST_QUERY_SELECT) dump_select(d, &query->select);
    buf_printf(d->out, "%s%s", kinds[query->kind], query->all ? "-all" : "");
    for (size_t i = 0; i < query->row_count; i++) dump_exprs(d, i ? "; " : " ", query->rows[i]);
    for (size_t i = 0; i < query->operand_count; i++) dump_query(d, query->operands[i]);
    dump_order(d, query->order);
    dump_clause(d, " limit ", query->limit);
    dump_clause(d, " offset ", query->offset);
    buf_puts(d->out, emits[query->trigger.emit]);
    dump_clause(d, " ", query->trigger.every);
    dump_clause(d, " lateness ", query->trigger.lateness);
    buf_putc(d->out, '}');
}

static void dump_columns(Dump *d, const AstColumn *columns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const AstColumn *column = &columns[i];
        buf_puts(d->out, " [");
        dump_name(d, "", column->name);
        if (column->type) buf_printf(d->out, ":%s", type_name(column->type).text);
        dump_flag(d, column->not_null, " not-null");
        dump_clause(d, " = ", column->expr);
        dump_name(d, " metadata ", column->metadata_key);
        dump_flag(d, column->is_virtual, " virtual");
        dump_name(d, " comment ", (AstName){column->comment});
        buf_putc(d->out, ']');
    }
}

static void dump_definitions(Dump *d, const AstTableDefinition *table, const AstFunctionDefinition *function) {
    static const char *const modes[] = {"+", "-", "!"};
    dump_columns(d, table->columns, table->column_count);
    dump_name(d, " watermark ", table->watermark_column);
    dump_clause(d, " = ", table->watermark);
    dump_names(d, " key ", table->primary_key, ",");
    dump_names(d, " partitioned ", table->partitioned_by, ",");
    dump_names(d, " like ", table->like, ".");
    for (size_t i = 0; i < table->like_option_count; i++)
        buf_printf(d->out, " %s%d", modes[table->like_options[i].mode], table->like_options[i].part);
    dump_flag(d, function->aggregate, " aggregate");
    dump_columns(d, function->parameters, function->parameter_count);
    if (function->returns) buf_printf(d->out, " returns %s", type_name(function->returns).text);
    dump_name(d, " symbol ", function->symbol);
    dump_name(d, " library ", function->library);
}

static void dump_alteration(Dump *d, const AstAlteration *alteration) {
    static const char *const kinds[] = {"add",       "drop",           "modify", "retype", "nullable",
                                        "watermark", "drop-watermark", "set",    "reset"};
    dump_position(d, alteration->position);
    buf_printf(d->out, " %s", kinds[alteration->kind]);
    dump_flag(d, alteration->if_exists, " if-exists");
    dump_flag(d, alteration->if_not_exists, " if-not-exists");
    dump_columns(d, &alteration->column, alteration->column.name.text.len > 0);
    dump_settings(d, alteration->settings);
}

static void dump_server_parts(Dump *d, const Statement *statement) {
    static const char *const objects[] = {
        "",      " table", " view",  " materialized-view", " job",     " column",      " function", " macro", " topic",
        " user", " grant", " queue", " exchange",          " binding", " subscription"};
    if (statement->kind > STATEMENT_DROP_JOB) buf_puts(d->out, objects[statement->object]);
    dump_flag(d, statement->cascade, " cascade");
    dump_flag(d, statement->without_snapshot, " without-snapshot");
    for (size_t i = 0; i < statement->alteration_count; i++) dump_alteration(d, &statement->alterations[i]);
    dump_flag(d, statement->rights & AST_READ, " read");
    dump_flag(d, statement->rights & AST_WRITE, " write");
    dump_flag(d, statement->rights & AST_ADMINISTER, " administer");
    dump_name(d, " pattern ", statement->pattern);
    dump_name(d, " user ", statement->user);
    dump_name(d, " password ", statement->password);
    dump_clause(d, " partition ", statement->partition_number);
    dump_clause(d, " offset ", statement->offset);
    dump_name(d, " in ", statement->job);
    dump_name(d, " source ", statement->source);
    dump_name(d, " key ", statement->key);
    for (size_t i = 0; i < statement->arguments.count; i++) {
        dump_name(d, " ", statement->arguments.items[i].alias);
        dump_clause(d, "=", statement->arguments.items[i].expr);
    }
    if (statement->kind >= STATEMENT_CREATE_JOB && statement->parameter_count)
        buf_printf(d->out, " parameters %zu", statement->parameter_count);
}

static void dump_statement(Dump *d, const Statement *statement) {
    static const char *const kinds[] = {
        "query",       "insert",        "statement-set", "table",     "view",  "function",    "macro",    "drop-table",
        "drop-view",   "drop-function", "drop-macro",    "set",       "reset", "job",         "drop-job", "pause",
        "resume",      "alter",         "owner",         "comment",   "show",  "show-create", "describe", "subscribe",
        "explain-row", "create-user",   "alter-user",    "drop-user", "grant", "revoke",      "create",   "create",
        "drop",        "drop",          "purge",         "bind",      "unbind"};
    dump_flag(d, statement->explain_changes, "explain-changes ");
    dump_position(d, statement->position);
    dump_flag(d, statement->explain, "explain ");
    buf_puts(d->out, kinds[statement->kind]);
    dump_flag(d, statement->or_replace, " or-replace");
    dump_flag(d, statement->temporary, " temporary");
    dump_flag(d, statement->materialized, " materialized");
    dump_flag(d, statement->if_not_exists, " if-not-exists");
    dump_flag(d, statement->if_exists, " if-exists");
    dump_flag(d, statement->overwrite, " overwrite");
    dump_names(d, " ", statement->name, ".");
    dump_names(d, ":", statement->columns, ",");
    dump_server_parts(d, statement);
    dump_hints(d, statement->hints);
    dump_definitions(d, &statement->table, &statement->function);
    dump_name(d, " comment ", (AstName){statement->comment});
    dump_settings(d, statement->settings);
    dump_clause(d, " = ", statement->body);
    if (statement->query) dump_query(d, statement->query);
    for (size_t i = 0; i < statement->insert_count; i++) {
        buf_putc(d->out, ' ');
        dump_statement(d, &statement->inserts[i]);
    }
}

static inline void dump_script(Dump *d, Script script) {
    for (size_t i = 0; i < script.count; i++) {
        dump_flag(d, i > 0, " ; ");
        dump_statement(d, &script.statements[i]);
    }
}
