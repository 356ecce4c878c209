/* selector_bind.c: makes a selector an expression of SQL for properties of given types. Where SQL would convert a value
 * or refuse it, this spells out what JMS says instead, so nothing here fails. */
#include "broker/router/selector_parts.h"

typedef struct {
    Arena *arena;
    const Type *const *types;
} Binder;

static const Span nowhere;

static Expr *call(const Binder *self, Str name, Expr *const args[], size_t count) {
    Expr *bound = expr_call(&(ExprContext){self->arena}, name, args, count, nowhere, &(Error){0});
    assert(bound);
    return bound;
}

static Expr *unary(const Binder *self, Str name, Expr *a) { return call(self, name, &a, 1); }
static Expr *binary(const Binder *self, Str name, Expr *a, Expr *b) { return call(self, name, (Expr *[]){a, b}, 2); }
static Expr *unknown(const Binder *self) { return expr_null(self->arena, &type_boolean, nowhere); }

/* The value of a comparison that JMS does not allow, given whether an operand is NULL. */
static Expr *false_or_unknown(const Binder *self, Expr *has_null) {
    return binary(self, STR("and"), has_null, unknown(self));
}

/* Java's numeric promotion, in which a float is wider than a long. */
static Expr *promoted(const Binder *self, Expr *number, const Expr *other) {
    if (number->type->kind >= other->type->kind) return number;
    return expr_cast(&(ExprContext){self->arena}, number, other->type, CAST_EXPLICIT, nowhere, &(Error){0});
}

static Expr *compare(const Binder *self, Str name, Expr *a, Expr *b) {
    if (type_is_number(a->type) && type_is_number(b->type))
        return binary(self, name, promoted(self, a, b), promoted(self, b, a));
    bool is_equality = str_equal(name, STR("=")) || str_equal(name, STR("<>"));
    if (is_equality && a->type->kind == b->type->kind && a->type->kind != TYPE_BYTES) return binary(self, name, a, b);
    return false_or_unknown(self,
                            binary(self, STR("or"), unary(self, STR("is null"), a), unary(self, STR("is null"), b)));
}

static Expr *bind_value(const Binder *self, const AstExpr *ast);

static Expr *bind_condition(const Binder *self, const AstExpr *ast) {
    Expr *value = bind_value(self, ast);
    return value->type->kind == TYPE_BOOLEAN ? value : unknown(self);
}

static Expr *bind_number(const Binder *self, const AstExpr *ast) {
    Expr *value = bind_value(self, ast);
    return type_is_number(value->type) ? value : expr_null(self->arena, &type_bigint, nowhere);
}

/* With room for one more. */
static Expr **bind_each(const Binder *self, const AstExpr *ast, Expr *(*how)(const Binder *, const AstExpr *)) {
    Expr **args = ARENA_RAW(self->arena, Expr *, ast->args.count + 1);
    for (size_t i = 0; i < ast->args.count; i++) args[i] = how(self, ast->args.items[i]);
    return args;
}

static Expr *bind_arithmetic(const Binder *self, const AstExpr *ast) {
    Expr **args = bind_each(self, ast, bind_number);
    if (ast->args.count == 1) return unary(self, ast->text, args[0]);
    Expr *a = promoted(self, args[0], args[1]), *b = promoted(self, args[1], args[0]);
    if (selector_is_call(ast, "/") && type_is_integer(b->type))
        b = binary(self, STR("nullif"), b, expr_i64(self->arena, b->type, 0, nowhere));
    return binary(self, ast->text, a, b);
}

/* NOT BETWEEN is not the opposite of BETWEEN: both are false for a string. */
static Expr *bind_between(const Binder *self, const AstExpr *ast, bool is_outside) {
    Expr **args = bind_each(self, ast, bind_value);
    return binary(self, is_outside ? STR("or") : STR("and"),
                  compare(self, is_outside ? STR("<") : STR(">="), args[0], args[1]),
                  compare(self, is_outside ? STR(">") : STR("<="), args[0], args[2]));
}

static bool is_not_between(const AstExpr *ast) {
    const AstExpr *first = ast->args.items[0];
    return selector_is_call(ast, "not") && selector_is_call(first, "between") &&
           first->position.start == ast->position.start;
}

static Expr *bind_text_test(const Binder *self, const AstExpr *ast) {
    Expr **args = bind_each(self, ast, bind_value);
    size_t count = ast->args.count;
    if (args[0]->type->kind != TYPE_STRING) return false_or_unknown(self, unary(self, STR("is null"), args[0]));
    if (selector_is_call(ast, "like") && count == 2) /* SQL's default escape is a backslash */
        args[count++] = expr_string(self->arena, STR(""), nowhere);
    return call(self, ast->text, args, count);
}

static Expr *bind_call(const Binder *self, const AstExpr *ast) {
    if (is_not_between(ast)) return bind_between(self, ast->args.items[0], true);
    if (selector_is_call(ast, "between")) return bind_between(self, ast, false);
    if (selector_is_call(ast, "and|or|not"))
        return call(self, ast->text, bind_each(self, ast, bind_condition), ast->args.count);
    if (selector_is_call(ast, "+|-|*|/")) return bind_arithmetic(self, ast);
    if (selector_is_call(ast, "in|like")) return bind_text_test(self, ast);
    Expr **args = bind_each(self, ast, bind_value);
    return ast->args.count == 1 ? unary(self, ast->text, args[0]) : compare(self, ast->text, args[0], args[1]);
}

static Expr *bind_value(const Binder *self, const AstExpr *ast) {
    switch (ast->kind) {
    case AST_BOOLEAN: return expr_bool(self->arena, ast->value, nowhere);
    case AST_STRING: return expr_string(self->arena, ast->text, nowhere);
    case AST_NUMBER: return selector_number(self->arena, ast, &(Error){0});
    case AST_COLUMN: return expr_column(self->arena, (size_t)ast->value, self->types[ast->value], nowhere);
    default: return bind_call(self, ast);
    }
}

const Expr *selector_bind(Arena *arena, const AstExpr *condition, const Type *const types[]) {
    return bind_condition(&(Binder){arena, types}, condition);
}
