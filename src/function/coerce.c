/* coerce.c: which types may be cast to which, and the type that several have in common. */
#include "column/interval_text.h"
#include "column/time_text.h"
#include "function/awaited.h"
#include "function/call.h"
#include "function/cast.h"

const Type *type_as_decimal(Arena *arena, const Type *exact) {
    static const int digits[] = {[TYPE_TINYINT] = 3, [TYPE_SMALLINT] = 5, [TYPE_INT] = 10, [TYPE_BIGINT] = 19};
    return type_is_integer(exact) ? type_decimal(arena, digits[exact->kind], 0) : exact;
}

/* `b` is of the later kind. Past 38 digits the fraction gives way, as in Flink. */
static const Type *common_number(Arena *arena, const Type *a, const Type *b) {
    if (a->kind == TYPE_DECIMAL && b->kind == TYPE_FLOAT) return &type_double;
    if (b->kind != TYPE_DECIMAL) return b;
    a = type_as_decimal(arena, a);
    int whole = MAX(a->precision - a->scale, b->precision - b->scale);
    int scale = MIN(MAX(a->scale, b->scale), DECIMAL_MAX_PRECISION - whole);
    return type_decimal(arena, whole + scale, scale);
}

static const Type *common_nested(Arena *arena, const Type *a, const Type *b) {
    if (a->field_count != b->field_count) return NULL;
    Field *fields = ARENA_RAW(arena, Field, a->field_count);
    for (size_t i = 0; i < a->field_count; i++) {
        fields[i] = (Field){a->fields[i].name, type_common(arena, a->fields[i].type, b->fields[i].type)};
        if (!fields[i].type) return NULL;
    }
    Type *common = arena_copy(arena, a, sizeof *a);
    common->fields = fields;
    return common;
}

const Type *type_common(Arena *arena, const Type *a, const Type *b) {
    if (type_equal(a, b)) return a;
    if (a->kind > b->kind) return type_common(arena, b, a);
    if (a->kind == TYPE_NULL) return b;
    if (type_is_number(a) && type_is_number(b)) return common_number(arena, a, b);
    bool dated = type_is_timestamp(b) && (a->kind == TYPE_DATE || type_is_timestamp(a));
    if (dated || (a->kind == TYPE_TIME && b->kind == TYPE_TIME))
        return type_temporal(arena, b->kind, MAX(a->precision, b->precision));
    if (a->kind != b->kind) return NULL;
    if (type_is_nested(a)) return common_nested(arena, a, b);
    return a->kind == TYPE_STRING ? &type_string : a->kind == TYPE_BYTES ? &type_bytes : a;
}

static bool may_cast_time(const Type *from, const Type *to, CastMode mode) {
    if (type_is_timestamp(to)) return from->kind != TYPE_TIME || mode >= CAST_EXPLICIT;
    return type_is_timestamp(from) && mode >= CAST_ASSIGN;
}

/* An array that text such as '{1,2}' can stand for. */
static bool is_plain_array(const Type *type) {
    if (type->kind != TYPE_ARRAY) return false;
    const Type *element = type->fields[0].type;
    return !type_is_nested(element) && element->kind != TYPE_BYTES;
}

static bool may_cast(const Type *from, const Type *to, CastMode mode) {
    if (from->kind == TYPE_NULL) return true;
    if (from->kind == to->kind) {
        if (from->field_count != to->field_count) return false;
        for (size_t i = 0; i < from->field_count; i++)
            if (!may_cast(from->fields[i].type, to->fields[i].type, mode)) return false;
        return true;
    }
    if (type_is_number(from) && type_is_number(to)) return from->kind < to->kind || mode >= CAST_ASSIGN;
    if (type_is_temporal(from) && type_is_temporal(to)) return may_cast_time(from, to, mode);
    if (mode < CAST_EXPLICIT) return false;
    if (to->kind == TYPE_STRING) return true;
    if (from->kind == TYPE_STRING)
        return (to->kind >= TYPE_BOOLEAN && to->kind <= TYPE_INTERVAL_MONTH) ||
               (is_plain_array(to) && to->fields[0].type->kind != TYPE_NULL);
    return (from->kind == TYPE_BOOLEAN && type_is_number(to)) || (type_is_number(from) && to->kind == TYPE_BOOLEAN);
}

static void refuse_cast(const Type *from, const Type *to, CastMode mode, Span position, Error *err) {
    if (mode < CAST_EXPLICIT)
        error_at(err, ERR_TYPE, position, "expected %s, but this is %s", type_name(to).text, type_name(from).text);
    else
        error_at(err, ERR_TYPE, position, "cannot cast %s to %s", type_name(from).text, type_name(to).text);
    if (may_cast(from, to, CAST_EXPLICIT))
        error_hint(err, "Convert it with CAST(... AS %s).", type_name(to).text);
    else if (type_is_number(from) && type_is_timestamp(to))
        error_hint(err,
                   "Use TO_TIMESTAMP_LTZ(n, 0) for seconds since 1970, or TO_TIMESTAMP_LTZ(n, 3) for milliseconds.");
    else if (type_is_timestamp(from) && type_is_number(to))
        error_hint(err, "Use EXTRACT(EPOCH FROM ...) for seconds since 1970.");
    else if (type_is_number(from) && type_is_interval(to))
        error_hint(err, "Multiply by a unit, as in n * INTERVAL '1' SECOND.");
    else if (type_is_interval(from) && type_is_number(to))
        error_hint(err, "Use EXTRACT or TIMESTAMPDIFF, which name the unit.");
}

/* Unlike type_equal, this minds the names of fields, which a cast gives to its result. */
static bool same_names(const Type *a, const Type *b) {
    for (size_t i = 0; i < a->field_count && a != b; i++)
        if (!str_equal(a->fields[i].name, b->fields[i].name) || !same_names(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

static Expr *cast_literal(const ExprContext *context, const Expr *literal, const Type *type, CastMode mode,
                          Error *err) {
    Column value;
    if (cast_column(context->arena, context->zone, &literal->value, type, mode, &value, err)) {
        Expr *cast = expr_literal(context->arena, value, literal->position);
        cast->awaited = literal->awaited;
        return cast;
    }
    err->code = ERR_TYPE;
    err->position = literal->position;
    return NULL;
}

static bool may_be_quoted(const Type *type) {
    return type_is_number(type) || type_is_temporal(type) || type_is_interval(type) || type->kind == TYPE_BOOLEAN ||
           is_plain_array(type);
}

bool literal_is_quoted(const Expr *expr) {
    Str text;
    return expr->type->kind == TYPE_STRING && (expr->parameter || expr->awaited || expr_literal_str(expr, &text));
}

Expr *literal_read_as(const ExprContext *context, const Expr *literal, const Type *like, Error *err) {
    if (!may_be_quoted(like)) {
        refuse_cast(literal->type, like, CAST_IMPLICIT, literal->position, err);
        return NULL;
    }
    if (like->kind == TYPE_ARRAY && like->fields[0].type->kind == TYPE_NULL)
        like = type_array(context->arena, &type_string);
    Str text;
    if (!expr_literal_str(literal, &text)) {
        Expr *null = expr_null(context->arena, like, literal->position);
        null->awaited = literal->awaited;
        return null;
    }
    text = str_trim(text);
    if (type_is_number(like)) return expr_number(context->arena, text, literal->position, err);
    if (type_is_interval(like) && !interval_names_units(text)) { /* in t - '01:00', that is a time of day */
        refuse_cast(literal->type, like, CAST_IMPLICIT, literal->position, err);
        return NULL;
    }
    ParsedTime time;
    if (like->kind == TYPE_TIME && parse_time_of_day(text, &time)) {
        like = type_temporal(context->arena, TYPE_TIME, MAX(like->precision, MIN(time.fraction_digits, 9)));
    } else if (type_is_temporal(like) && like->kind != TYPE_TIME && parse_timestamp(text, &time) && time.has_time) {
        TypeKind kind = like->kind == TYPE_DATE ? TYPE_TIMESTAMP : like->kind;
        like = type_temporal(context->arena, kind, MAX(like->precision, MIN(time.fraction_digits, 9)));
    }
    return cast_literal(context, literal, like, CAST_EXPLICIT, err);
}

Expr *expr_cast(const ExprContext *context, Expr *value, const Type *type, CastMode mode, Span position, Error *err) {
    value = awaited_settle(context->arena, value, type);
    if (mode < CAST_EXPLICIT && may_be_quoted(type) && literal_is_quoted(value)) {
        value = literal_read_as(context, value, type, err);
        if (!value) return NULL;
    }
    bool enforces_length = mode >= CAST_EXPLICIT && type->length;
    if (type_equal(value->type, type) && same_names(value->type, type) && !enforces_length) return value;
    if (!may_cast(value->type, type, mode)) {
        refuse_cast(value->type, type, mode, position, err);
        return NULL;
    }
    /* These fold even under keep_calls, so that a function still sees the literal that the user wrote. */
    if (value->kind == EXPR_LITERAL && (mode == CAST_IMPLICIT || value->type->kind == TYPE_NULL))
        return cast_literal(context, value, type, mode, err);
    Expr *call = call_new(context, &cast_functions[mode], &value, 1, position);
    call->type = type;
    call->harmless = cast_is_harmless(value->type, type);
    return call_finish(context, call, err);
}

bool call_cast_arg(const ExprContext *context, Expr *call, size_t index, const Type *type, Error *err) {
    call->args[index] = expr_cast(context, call->args[index], type, CAST_IMPLICIT, call->args[index]->position, err);
    return call->args[index] != NULL;
}

bool call_read_literals(const ExprContext *context, Expr *call, size_t first, size_t stride, Error *err) {
    const Type *like = NULL;
    for (size_t i = first; i < call->arg_count && !like; i += stride)
        if (may_be_quoted(call->args[i]->type)) like = call->args[i]->type;
    for (size_t i = first; i < call->arg_count && like; i += stride) {
        if (!literal_is_quoted(call->args[i])) continue;
        call->args[i] = literal_read_as(context, call->args[i], like, err);
        if (!call->args[i]) return error_prefix(err, "cannot mix this string with %s: ", type_name(like).text);
    }
    return true;
}

const Type *function_unify_args(const ExprContext *context, Expr *call, size_t first, size_t stride, Error *err) {
    if (!call_read_literals(context, call, first, stride, err)) return NULL;
    const Type *common = &type_null;
    for (size_t i = first; i < call->arg_count; i += stride) {
        const Expr *arg = call->args[i];
        const Type *wider = type_common(context->arena, common, arg->type);
        if (!wider) {
            error_at(err, ERR_TYPE, arg->position, "cannot mix %s with %s", type_name(common).text,
                     type_name(arg->type).text);
            error_hint(err, "Use CAST to give them the same type.");
            return NULL;
        }
        common = wider;
    }
    for (size_t i = first; i < call->arg_count && common->kind == TYPE_NULL; i += stride)
        if (awaited_is_untyped(call->args[i])) common = &type_string;
    for (size_t i = first; i < call->arg_count; i += stride)
        if (!call_cast_arg(context, call, i, common, err)) return NULL;
    return common;
}
