/* bind.c: the expression binder. Names go to the scope, calls and casts to the function registry. */
#include "plan/bind.h"

#include "column/interval_text.h"
#include "function/call.h"
#include "function/user/user.h"
#include "plan/macro.h"
#include "plan/parameters.h"
#include "plan/planner.h"
#include "plan/size.h"
#include "sql/parser.h"

bool ast_is_call(const AstExpr *ast, const char *name) {
    return ast->kind == AST_CALL && str_equal_nocase(ast->text, str_of(name));
}

Excerpt ast_call_name(const AstExpr *call) {
    Excerpt name = excerpt(call->text);
    for (char *c = name.text; *c; c++)
        if (*c >= 'a' && *c <= 'z') *c = (char)(*c - 'a' + 'A');
    return name;
}

bool error_unsupported(Error *err, Span position, const char *construct) {
    return error_at(err, ERR_UNSUPPORTED, position, "%s is not supported", construct);
}

bool bind_check_terms(size_t terms, Span position, Error *err) {
    if (terms <= PLAN_MAX_TERMS) return true;
    error_at(err, ERR_LIMIT, position, "the query is too large: it has more than %d columns and terms", PLAN_MAX_TERMS);
    return error_hint(err, "A view or WITH query counts once for each use, and the x of CASE x once for each WHEN.");
}

Expr **bind_exprs(const Binder *binder, const AstExprs *list, Error *err) {
    Expr **bound = ARENA_ARRAY(binder->context->arena, Expr *, list->count);
    for (size_t i = 0; i < list->count; i++) {
        bound[i] = bind_expr(binder, list->items[i], err);
        if (!bound[i]) return NULL;
    }
    return bound;
}

const char *aggregate_modifier(const AstCall *call) {
    if (call->distinct) return "DISTINCT";
    if (call->filter) return "FILTER";
    if (call->order.count) return "ORDER BY";
    if (call->ignore_nulls) return "IGNORE NULLS";
    return call->respect_nulls ? "RESPECT NULLS" : NULL;
}

/* Refuses the calls that only a context can give a meaning, since none has claimed this one. */
static bool check_scalar_call(const Binder *binder, const AstExpr *ast, Error *err) {
    if (ast->call.over) {
        error_at(err, ERR_TYPE, ast->position, "OVER is not allowed in %s", binder->place);
        return error_hint(err, "Compute it in a subquery, or filter on it with QUALIFY.");
    }
    if (ast->call.semantics != AST_SEMANTICS_DEFAULT)
        return error_at(err, ERR_TYPE, ast->position, "RUNNING and FINAL belong in MATCH_RECOGNIZE");
    if (ast_is_call(ast, "grouping") || ast_is_call(ast, "grouping_id"))
        return error_at(err, ERR_TYPE, ast->position, "%s is not allowed in %s", ast_call_name(ast).text,
                        binder->place);
    if (ast_is_call(ast, "current_watermark")) return error_unsupported(err, ast->position, ast_call_name(ast).text);
    if (routines_find_aggregate(binder->routines, ast->text)) {
        error_at(err, ERR_TYPE, ast->position, "aggregate function %s is not allowed in %s", ast_call_name(ast).text,
                 binder->place);
        if (strcmp(binder->place, "WHERE") == 0) error_hint(err, "Put a condition on an aggregate in HAVING.");
        return false;
    }
    const char *modifier = aggregate_modifier(&ast->call);
    if (modifier)
        return error_at(err, ERR_TYPE, ast->position, "%s is for aggregate functions, and %s is not one", modifier,
                        ast_call_name(ast).text);
    return true;
}

static Expr *bind_call(const Binder *binder, const AstExpr *ast, Error *err) {
    const Routine *routine = routines_find(binder->routines, ast->text);
    if (!routines_check_known(binder->routines, ast, err) || !check_scalar_call(binder, ast, err)) return NULL;
    if (routine && routine->macro) return macro_bind(binder, routine->macro, ast, err);
    Expr **args = bind_exprs(binder, &ast->args, err);
    if (!args) return NULL;
    if (routine) return user_call(binder->context, routine->scalar, args, ast->args.count, ast->position, err);
    return expr_call(binder->context, ast->text, args, ast->args.count, ast->position, err);
}

/* PostgreSQL has one type for all intervals, and a NUMERIC that keeps whatever digits it is given. */
static const Type *cast_type(Arena *arena, const AstExpr *cast, const Expr *value) {
    Str text;
    bool quoted = expr_literal_str(value, &text);
    IntervalAmount amount = {0};
    if (cast->type->kind == TYPE_INTERVAL && quoted && interval_read_any(text, &amount) && !amount.has_micros)
        return &type_interval_month;
    if (!cast->value || type_is_integer(cast->type)) return cast->type;
    const Expr *number = quoted ? expr_number(arena, str_trim(text), value->position, &(Error){0}) : value;
    bool exact = number && type_is_number(number->type) && !type_is_floating(number->type);
    return exact ? type_as_decimal(arena, number->type) : cast->type;
}

static Expr *bind_cast(const Binder *binder, const AstExpr *ast, Error *err) {
    Expr *value = bind_expr(binder, ast->args.items[0], err);
    if (value && ast->value && type_is_integer(ast->type) && type_is_number(value->type) &&
        !type_is_integer(value->type))
        value = expr_call(binder->context, type_is_floating(value->type) ? STR("rint") : STR("round"), &value, 1,
                          ast->position, err);
    if (!value) return NULL;
    CastMode mode = ast->kind == AST_TRY_CAST ? CAST_TRY : CAST_EXPLICIT;
    return expr_cast(binder->context, value, cast_type(binder->context->arena, ast, value), mode, ast->position, err);
}

static Expr *bind_field(const Binder *binder, const AstExpr *ast, Error *err) {
    Expr *row = bind_expr(binder, ast->args.items[0], err);
    if (!row) return NULL;
    return scope_field(binder->context->arena, row, (AstName){ast->text, ast->position}, ast->position, err);
}

static Expr *bind_bytes(Arena *arena, const AstExpr *ast) {
    Column value = column_new(arena, &type_bytes, 1);
    column_str(&value)[0] = ast->text;
    return expr_literal(arena, value, ast->position);
}

static Expr *bind_subquery(const Binder *binder, const AstExpr *ast, Error *err) {
    Expr *bound = NULL;
    Claim claim = binder->subqueries;
    if (claim.ask) return claim.ask(claim.context, binder, ast, &bound, err) ? bound : NULL;
    error_at(err, ERR_UNSUPPORTED, ast->position, "a subquery is not supported in %s", binder->place);
    return NULL;
}

static Expr *bind_unclaimed(const Binder *binder, const AstExpr *ast, Error *err) {
    Arena *arena = binder->context->arena;
    Span position = ast->position;
    switch (ast->kind) {
    case AST_NULL: return expr_null(arena, &type_null, position);
    case AST_BOOLEAN: return expr_bool(arena, ast->value != 0, position);
    case AST_NUMBER: return expr_number(arena, ast->text, position, err);
    case AST_STRING: return expr_string(arena, ast->text, position);
    case AST_BYTES: return bind_bytes(arena, ast);
    case AST_TEMPORAL: return expr_i64(arena, ast->type, ast->value, position);
    case AST_COLUMN: return correlation_resolve(arena, binder->correlation, binder->scope, &ast->path, NULL, err);
    case AST_FIELD: return bind_field(binder, ast, err);
    case AST_CALL: return bind_call(binder, ast, err);
    case AST_CAST:
    case AST_TRY_CAST: return bind_cast(binder, ast, err);
    case AST_STAR: error_at(err, ERR_TYPE, position, "* belongs in a SELECT list or in COUNT(*)"); break;
    case AST_PARAMETER: return parameter_expr(arena, ast, err);
    case AST_SUBQUERY:
    case AST_EXISTS:
    case AST_IN_QUERY: return bind_subquery(binder, ast, err);
    case AST_GROUPING:
    case AST_DEFAULT:
    case AST_DESCRIPTOR:
    case AST_TABLE_INPUT: error_at(err, ERR_TYPE, position, "%s needs a value here", binder->place); break;
    }
    return NULL;
}

static size_t nested_fields(const Type *type) {
    size_t count = type->field_count;
    for (size_t i = 0; i < type->field_count; i++) count += nested_fields(type->fields[i].type);
    return count;
}

/* A name may stand for a whole expression, and ROW(a, a) has twice the fields of a: either can double at each step. */
static size_t hidden_terms(const AstExpr *ast, const Expr *bound) {
    if (ast->kind == AST_COLUMN) return bound->size - 1;
    return ast->kind == AST_CALL ? nested_fields(bound->type) : 0;
}

Expr *bind_expr(const Binder *binder, const AstExpr *ast, Error *err) {
    if (!bind_check_terms(++*binder->terms, ast->position, err)) return NULL;
    for (size_t i = 0; i < ast->args.count; i++)
        if (ast->args.items[i]->label.text.len) {
            error_unsupported(err, ast->args.items[i]->label.position, "a named argument of this function");
            return NULL;
        }
    Expr *claimed = NULL;
    if (binder->claim.ask && !binder->claim.ask(binder->claim.context, binder, ast, &claimed, err)) return NULL;
    Expr *bound = claimed ? claimed : bind_unclaimed(binder, ast, err);
    return bound && bind_check_terms(*binder->terms += hidden_terms(ast, bound), ast->position, err) ? bound : NULL;
}

Expr *bind_condition(const Binder *binder, const AstExpr *ast, Error *err) {
    Expr *condition = bind_expr(binder, ast, err);
    if (!condition) return NULL;
    if (condition->type->kind != TYPE_BOOLEAN && condition->type->kind != TYPE_NULL && !condition->parameter) {
        error_at(err, ERR_TYPE, ast->position, "%s needs a BOOLEAN condition, not %s", binder->place,
                 type_name(condition->type).text);
        return NULL;
    }
    return expr_cast(binder->context, condition, &type_boolean, CAST_IMPLICIT, ast->position, err);
}

Expr *plan_expression(const ExprContext *context, Str sql, Error *err) {
    const AstExpr *ast = sql_parse_expression(context->arena, sql, err);
    if (!ast) return NULL;
    size_t terms = 0;
    Binder binder = {.context = context, .scope = &(Scope){0}, .place = "this expression", .terms = &terms};
    return bind_expr(&binder, ast, err);
}
