/* call.c: makes a call: finds the entry that the arguments fit, binds it, and folds it if they are all literals. */
#include "function/call.h"

#include "base/suggest.h"
#include "function/aggregate.h"
#include "function/awaited.h"

static const Type any_array = {.kind = TYPE_ARRAY, .fields = (const Field[]){{.type = &type_null}}, .field_count = 1};
static const Type any_map = {
    .kind = TYPE_MAP, .fields = (const Field[]){{.type = &type_null}, {.type = &type_null}}, .field_count = 2};

static const struct {
    const char *word;
    TypeKind first, last; /* the kinds that it takes as they are */
    const Type *usual;    /* what anything else is made into */
} parameters[] = {
    [ARG_ANY] = {"any", TYPE_NULL, TYPE_MAP, &type_null},
    [ARG_BOOLEAN] = {"BOOLEAN", TYPE_BOOLEAN, TYPE_BOOLEAN, &type_boolean},
    [ARG_INTEGER] = {"integer", TYPE_TINYINT, TYPE_BIGINT, &type_int},
    [ARG_NUMBER] = {"number", TYPE_TINYINT, TYPE_DOUBLE, &type_int},
    [ARG_DOUBLE] = {"number", TYPE_DOUBLE, TYPE_DOUBLE, &type_double},
    [ARG_STRING] = {"STRING", TYPE_STRING, TYPE_STRING, &type_string},
    [ARG_BYTES] = {"BYTES", TYPE_BYTES, TYPE_BYTES, &type_bytes},
    [ARG_DATE] = {"DATE", TYPE_DATE, TYPE_DATE, &type_date},
    [ARG_TIME] = {"TIME", TYPE_TIME, TYPE_TIME, &type_time},
    [ARG_TIMESTAMP] = {"TIMESTAMP", TYPE_TIMESTAMP, TYPE_TIMESTAMP_LTZ, &type_timestamp},
    [ARG_INTERVAL] = {"INTERVAL", TYPE_INTERVAL, TYPE_INTERVAL, &type_interval},
    [ARG_INTERVAL_MONTH] = {"INTERVAL MONTH", TYPE_INTERVAL_MONTH, TYPE_INTERVAL_MONTH, &type_interval_month},
    [ARG_ARRAY] = {"ARRAY", TYPE_ARRAY, TYPE_ARRAY, &any_array},
    [ARG_MAP] = {"MAP", TYPE_MAP, TYPE_MAP, &any_map},
};

bool function_next_spelling(const char **names, Str *out) {
    if (!**names) return false;
    *out = function_first_name(*names);
    *names += out->len + ((*names)[out->len] == '|');
    return true;
}

bool function_is_named(const Function *function, Str name) {
    Str spelling;
    for (const char *rest = function->name; function_next_spelling(&rest, &spelling);)
        if (spelling.len == name.len && str_equal_nocase(spelling, name)) return true;
    return false;
}

void write_capitals(Str name, Buf *out) {
    for (size_t i = 0; i < name.len; i++) {
        char c = name.data[i];
        buf_putc(out, (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c));
    }
}

void function_write_name(const Function *function, Buf *out) {
    write_capitals(function_first_name(function->name), out);
}

static size_t parameter_count(const Function *function) {
    size_t count = 0;
    while (count < FUNCTION_MAX_PARAMETERS && function->args[count] != ARG_END) count++;
    return count;
}

static bool takes_as_it_is(ArgKind parameter, const Type *type) {
    return type->kind >= parameters[parameter].first && type->kind <= parameters[parameter].last;
}

/* The argument as the parameter takes it, or NULL. */
static Expr *fit_argument(const ExprContext *context, ArgKind parameter, Expr *arg, bool may_cast) {
    if (takes_as_it_is(parameter, arg->type)) return arg;
    if (!may_cast) return NULL;
    if (awaited_is_untyped(arg)) return arg;
    const Type *usual = parameters[parameter].usual;
    Error ignored;
    if (literal_is_quoted(arg)) {
        arg = literal_read_as(context, arg, usual, &ignored);
        if (!arg || takes_as_it_is(parameter, arg->type)) return arg;
    }
    TypeKind kind = arg->type->kind;
    bool widens = kind == TYPE_NULL || (parameter == ARG_DOUBLE && type_is_number(arg->type)) ||
                  (parameter == ARG_TIMESTAMP && kind == TYPE_DATE);
    return widens ? expr_cast(context, arg, usual, CAST_IMPLICIT, arg->position, &ignored) : NULL;
}

static bool fit_arguments(const ExprContext *context, const Function *function, Expr *const args[], size_t count,
                          bool may_cast, Expr **out) {
    size_t declared = parameter_count(function);
    if (count + function->optional < declared || (count > declared && !function->variadic)) return false;
    for (size_t i = 0; i < count; i++) {
        out[i] = fit_argument(context, function->args[MIN(i, declared - 1)], args[i], may_cast);
        if (!out[i]) return false;
    }
    return true;
}

/* Walks the entries that have a name. Start with {function_families}. */
typedef struct {
    const FunctionFamily *family;
    const Function *entry;
} Search;

static const Function *next_named(Search *search, Str name) {
    for (; search->family->functions; search->family++, search->entry = NULL) {
        search->entry = search->entry ? search->entry + 1 : search->family->functions;
        for (; search->entry->name; search->entry++)
            if (function_is_named(search->entry, name)) return search->entry;
    }
    return NULL;
}

static void offer_spellings(Suggestion *suggestion, const char *names) {
    Str spelling;
    while (function_next_spelling(&names, &spelling))
        if (spelling.data[0] >= 'a' && spelling.data[0] <= 'z') suggest_offer(suggestion, spelling);
}

bool function_exists(Str name) { return next_named(&(Search){function_families}, name) != NULL; }

bool function_refuse_name(Suggestion suggestion, Span position, Error *err) {
    for (const FunctionFamily *family = function_families; family->functions; family++)
        for (const Function *entry = family->functions; entry->name; entry++) offer_spellings(&suggestion, entry->name);
    for (const AggregateFunction *entry = aggregate_functions; entry->name; entry++)
        offer_spellings(&suggestion, entry->name);
    error_at(err, ERR_NO_FUNCTION, position, "there is no function \"%s\"", excerpt(suggestion.wanted).text);
    error_hint(err, "docs/functions.md lists the functions.");
    return suggest_hint(&suggestion, err);
}

static void write_parameters(const Function *function, Buf *out) {
    size_t count = parameter_count(function);
    buf_putc(out, '(');
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%s%s", i + function->optional >= count ? "[" : "", i ? ", " : "",
                   parameters[function->args[i]].word);
    if (function->variadic) buf_puts(out, ", ...");
    buf_fill(out, ']', function->optional);
    buf_putc(out, ')');
}

static void refuse_arguments(Arena *arena, Str name, Expr *const args[], size_t count, Span position, Error *err) {
    Buf given = {.arena = arena}, forms = {.arena = arena};
    if (name.data[0] < 'A' || name.data[0] > 'z') buf_puts(&given, "operator ");
    write_capitals(name, &given);
    buf_puts(&given, " cannot take (");
    for (size_t i = 0; i < count; i++) buf_printf(&given, "%s%s", i ? ", " : "", type_name(args[i]->type).text);
    error_at(err, ERR_TYPE, position, "%s)", buf_cstr(&given));

    Search search = {function_families};
    for (const Function *entry; (entry = next_named(&search, name));) {
        Buf form = {.arena = arena};
        write_parameters(entry, &form);
        if (strstr(buf_cstr(&forms), buf_cstr(&form))) continue;
        if (forms.len + form.len > sizeof err->hint - 48) {
            buf_puts(&forms, " and more: see docs/functions.md");
            break;
        }
        buf_printf(&forms, "%s%s", forms.len ? " or " : "", buf_cstr(&form));
    }
    error_hint(err, "It takes %s.", buf_cstr(&forms));
}

Expr *call_new(const ExprContext *context, const Function *function, Expr *const args[], size_t count, Span position) {
    Expr call = {.kind = EXPR_CALL,
                 .type = function->result,
                 .position = position,
                 .arg_count = count,
                 .function = function,
                 .kernel = function->kernel,
                 .zone = context->zone,
                 .harmless = function->harmless};
    return expr_with_args(context->arena, &call, args);
}

/* A call that fails is kept, since its row may never come. */
static Expr *fold(Arena *arena, Expr *call) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (call->args[i]->kind != EXPR_LITERAL) return call;
    Column value;
    Error ignored = {0};
    if (!expr_eval(call, &(Eval){.arena = arena}, &(Batch){.len = 1}, &value, &ignored)) return call;
    value.type = call->type;
    Expr *literal = expr_literal(arena, value, call->position);
    literal->function = call->function;
    return literal;
}

bool expr_check_size(const Expr *expr, Error *err) {
    if (expr->size <= EXPR_MAX_SIZE && expr->depth <= EXPR_MAX_DEPTH) return true;
    error_at(err, ERR_LIMIT, expr->position, "this expression has more than %d parts or %d levels", EXPR_MAX_SIZE,
             EXPR_MAX_DEPTH);
    return error_hint(err, "Compute some of it in a subquery.");
}

Expr *call_finish(const ExprContext *context, Expr *call, Error *err) {
    expr_summarise(call);
    if (!expr_check_size(call, err)) return NULL;
    if (call->kind != EXPR_CALL) return call;
    assert(call->type && (call->kernel || call->function->evaluate));
    return context->keep_calls || call->function->is_volatile || call->awaited ? call : fold(context->arena, call);
}

static const Function *resolve(const ExprContext *context, Str name, Expr *const args[], size_t count, Expr **fitted) {
    for (int may_cast = 0; may_cast <= 1; may_cast++) {
        Search search = {function_families};
        for (const Function *entry; (entry = next_named(&search, name));)
            if (fit_arguments(context, entry, args, count, may_cast, fitted)) return entry;
    }
    return NULL;
}

static Expr *make_call(const ExprContext *context, Str name, Expr *const args[], size_t count, Span position,
                       Error *err) {
    Expr **fitted = ARENA_RAW(context->arena, Expr *, count);
    const Function *function = resolve(context, name, args, count, fitted);
    if (!function) {
        if (function_exists(name))
            refuse_arguments(context->arena, name, args, count, position, err);
        else
            function_refuse_name((Suggestion){.wanted = name}, position, err);
        return NULL;
    }
    Expr *call = call_new(context, function, fitted, count, position);
    if (!function->bind || function->bind(context, call, err)) return call_finish(context, call, err);
    if (!err->position.len) err->position = position;
    return NULL;
}

/* What a function's parameter asks of an argument that has no type. Numbers and times follow their neighbours. */
static const Type *type_asked(Arena *arena, const Function *function, ArgKind parameter, Expr *const args[],
                              size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Type *other = args[i]->type;
        if ((parameter == ARG_NUMBER || parameter == ARG_TIMESTAMP) && takes_as_it_is(parameter, other)) return other;
        if (parameter == ARG_ARRAY && other->kind == TYPE_ARRAY) return other;
        if (parameter == ARG_ARRAY && function->args[i] == ARG_ANY) return type_array(arena, other);
    }
    return parameter == ARG_NUMBER ? &type_double : parameters[parameter].usual;
}

static bool any_untyped(Expr *const args[], size_t count) {
    for (size_t i = 0; i < count; i++)
        if (awaited_is_untyped(args[i])) return true;
    return false;
}

/* Types stand-ins by the entry that the other arguments select, and the rest by the casts that its `bind` makes. */
static Expr *const *with_types(const ExprContext *context, Str name, Expr *const args[], size_t count) {
    Arena *arena = context->arena;
    Expr **typed = ARENA_RAW(arena, Expr *, count);
    const Function *function = resolve(context, name, args, count, typed);
    if (!function) return args;
    size_t declared = parameter_count(function);
    for (size_t i = 0; i < count; i++) {
        typed[i] = args[i];
        if (!awaited_is_untyped(args[i])) continue;
        typed[i] = awaited_settle(
            arena, args[i],
            type_asked(arena, function, function->args[MIN(i, declared - 1)], args, MIN(count, declared)));
    }
    if (any_untyped(typed, count)) make_call(context, name, typed, count, (Span){0}, &(Error){0});
    for (size_t i = 0; i < count; i++) typed[i] = awaited_settle(arena, typed[i], &type_null);
    return typed;
}

Expr *expr_call(const ExprContext *context, Str name, Expr *const args[], size_t count, Span position, Error *err) {
    if (any_untyped(args, count)) args = with_types(context, name, args, count);
    return make_call(context, name, args, count, position, err);
}
