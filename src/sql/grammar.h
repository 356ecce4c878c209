/* grammar.h: the rules that the parser's files share, as does a protocol with statements of its own.
 * cursor.h says how they fail. */
#pragma once

#include "sql/cursor.h"

/* parse_name.c. `what` completes "expected …". */
AstName parse_name(Parser *p, const char *what);
AstName parse_field_name(Parser *p);                     /* where even a reserved word is a name */
AstNames parse_dotted_name(Parser *p, const char *what); /* stops before .* */
AstNames parse_name_list(Parser *p, const char *what);   /* (a, b) */
AstName parse_alias(Parser *p);                          /* [[AS] name] */
Settings parse_settings(Parser *p);                      /* ('key' = 'value', …) */
Settings parse_setting_keys(Parser *p);                  /* ('key', …) */
void parse_hints(Parser *p, AstHints *hints);            /* adds any that come next */

/* parse_literal.c */
Str unquote(Parser *p, const Token *token);
bool ahead_is_string(const Parser *p, size_t ahead);
AstName parse_string(Parser *p, const char *what);
int64_t parse_count(Parser *p, const char *what, int64_t least, int64_t most);
AstExpr *parse_count_or_parameter(Parser *p, const char *what, int64_t least);
AstExpr *new_bytes(Parser *p, Str digits, Span position); /* from hexadecimal */
AstExpr *parse_literal(Parser *p);                        /* NULL when none comes next */

/* parse_interval.c */
bool at_interval(const Parser *p);
AstExpr *parse_interval(Parser *p);
AstExpr *parse_interval_literal(Parser *p);
const Type *parse_interval_type(Parser *p); /* after INTERVAL */

/* parse_type.c. `not_null` may be NULL. */
const Type *parse_type(Parser *p, bool *not_null);

/* node.c. A node's position runs from `start` through the last token passed. */
AstExpr *new_expr(Parser *p, AstExprKind kind, Span start);
AstExpr *new_call(Parser *p, const char *name, Span start, AstExpr *first, AstExpr *second); /* either may be NULL */
AstExpr *new_keyword(Parser *p, const char *keywords, int choice); /* one of "A|B", as a lower-case string */
AstExpr *new_cast(Parser *p, AstExpr *value, const Type *type, Span start);
void push_expr(Parser *p, AstExprs *list, AstExpr *expr);
AstExpr *finish_expr(const Parser *p, AstExpr *expr); /* extends its position */

/* parse_expr.c */
AstExpr *parse_expr(Parser *p);
AstExpr *parse_value(Parser *p); /* stops before a comparison, IN and the like */
AstExprs parse_exprs(Parser *p);

/* parse_postgres.c */
void skip_pg_catalog(Parser *p);
AstExpr *parse_cast_suffix(Parser *p, AstExpr *value, Span start); /* after :: */
AstExpr *parse_regex_match(Parser *p, AstExpr *text, Span start);  /* NULL when none comes next */
void refuse_postgres_operator(Parser *p);
void rewrite_percentile_cont(Parser *p, AstExpr *call);

/* parse_primary.c */
AstExpr *parse_primary(Parser *p);
AstExpr *parse_star(Parser *p); /* * or t.*; NULL when neither comes next */

/* parse_call.c */
AstExpr *parse_call(Parser *p);
void parse_call_suffix(Parser *p, AstCall *call);
AstName parse_label(Parser *p); /* [name =>] */
AstWindow *parse_window(Parser *p);
AstExprs parse_partition_by(Parser *p); /* if it comes next */
AstOrder parse_order_by(Parser *p);     /* likewise */

/* parse_special.c, parse_json.c: functions with keywords among their arguments. NULL when none comes next. */
AstExpr *parse_special_call(Parser *p);
AstExpr *parse_json_call(Parser *p);

/* parse_query.c */
AstQuery *parse_query(Parser *p);
AstQuery *parse_subquery(Parser *p); /* with its parentheses */

/* parse_table.c */
AstTable *parse_from(Parser *p);
AstTable *parse_named_table(Parser *p);

/* parse_pattern.c */
AstMatch *parse_match(Parser *p); /* after MATCH_RECOGNIZE */

/* parse_create.c */
void parse_create(Parser *p, Statement *statement); /* after CREATE */
void parse_column(Parser *p, AstTableDefinition *table);
void parse_watermark(Parser *p, AstTableDefinition *table);
bool at_constraint(const Parser *p);

/* parse_alter.c */
void parse_alter(Parser *p, Statement *statement); /* after ALTER */

/* parse_server.c */
AstObject expect_object(Parser *p);                                    /* TABLE, VIEW, MATERIALIZED VIEW or JOB */
void parse_pause(Parser *p, Statement *statement, StatementKind kind); /* its name, unless it has one */
void parse_describe(Parser *p, Statement *statement);
void parse_show(Parser *p, Statement *statement);
void parse_comment_on(Parser *p, Statement *statement);
void parse_subscribe(Parser *p, Statement *statement);
void parse_explain_row(Parser *p, Statement *statement);

/* parse_router.c */
bool parse_router_statement(Parser *p, Statement *statement); /* false when none comes next */

/* parse_user.c */
extern const char user_keywords[], refused_user_keywords[]; /* what may follow a user's name, besides a password */
void parse_user(Parser *p, Statement *statement, StatementKind kind);  /* after USER or ROLE */
void parse_grant(Parser *p, Statement *statement, StatementKind kind); /* after GRANT or REVOKE */

/* parse_statement.c */
void parse_job(Parser *p, Statement *job); /* after its name */
Statement parse_statement(Parser *p);
void expect_statement_end(Parser *p);
