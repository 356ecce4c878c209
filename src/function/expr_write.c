/* expr_write.c: expressions as SQL, for EXPLAIN and for messages. */
#include "column/value_text.h"
#include "function/call.h"
#include "function/cast.h"

typedef enum { FORM_CALL, FORM_PREFIX, FORM_INFIX, FORM_POSTFIX, FORM_IN, FORM_BETWEEN, FORM_CASE, FORM_CAST } Form;

static Form form_of(const Expr *expr) {
    static const struct {
        const char *names;
        Form form;
    } forms[] = {
        {"and|or|is distinct from|is not distinct from|like|ilike|similar to|~", FORM_INFIX},
        {"is null|is not null|is true|is not true|is false|is not false", FORM_POSTFIX},
        {"between|between symmetric", FORM_BETWEEN},
        {"not", FORM_PREFIX},
        {"in|= any|<> any|< any|<= any|> any|>= any", FORM_IN},
        {"case", FORM_CASE},
        {"cast|try_cast", FORM_CAST},
    };
    if (expr->kind != EXPR_CALL) return FORM_CALL;
    Str name = function_first_name(expr->function->name);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (function_is_named(&(Function){.name = forms[i].names}, name)) return forms[i].form;
    if (strchr("+-*/%|=<>", expr->function->name[0])) return expr->arg_count == 1 ? FORM_PREFIX : FORM_INFIX;
    return FORM_CALL;
}

static void write_quoted(const char *keyword, Str text, Buf *out) {
    buf_printf(out, "%s'", keyword);
    for (size_t i = 0; i < text.len; i++) buf_fill(out, text.data[i], text.data[i] == '\'' ? 2 : 1);
    buf_putc(out, '\'');
}

static void write_literal(const Column *value, Buf *out) {
    static const char *const keywords[TYPE_MAP + 1] = {
        [TYPE_STRING] = "",
        [TYPE_DATE] = "DATE ",
        [TYPE_TIME] = "TIME ",
        [TYPE_TIMESTAMP] = "TIMESTAMP ",
        [TYPE_TIMESTAMP_LTZ] = "TIMESTAMP_LTZ ",
        [TYPE_INTERVAL] = "INTERVAL ",
        [TYPE_INTERVAL_MONTH] = "INTERVAL ",
    };
    TypeKind kind = column_is_null(value, 0) ? TYPE_NULL : value->type->kind;
    Buf text = {0};
    if (kind == TYPE_BYTES) {
        Str bytes = *column_str(value);
        for (size_t i = 0; i < bytes.len; i++) buf_printf(&text, "%02x", (unsigned char)bytes.data[i]);
        write_quoted("x", buf_str(&text), out);
    } else if (keywords[kind]) {
        write_value(value, 0, zone_utc(), &text);
        if (kind == TYPE_TIMESTAMP_LTZ) buf_putc(&text, 'Z');
        write_quoted(keywords[kind], buf_str(&text), out);
    } else {
        write_value(value, 0, zone_utc(), out);
    }
    buf_free(&text);
}

/* A cast that the user did not write is left out. */
static const Expr *as_written(const Expr *expr) {
    while (expr->kind == EXPR_CALL && expr->function == &cast_functions[CAST_IMPLICIT]) expr = expr->args[0];
    return expr;
}

static void write_operand(const Expr *expr, const Type *input_row, Buf *out) {
    Form form = form_of(as_written(expr));
    bool enclosed = form != FORM_CALL && form != FORM_CASE && form != FORM_CAST;
    if (enclosed) buf_putc(out, '(');
    expr_write(expr, input_row, out);
    if (enclosed) buf_putc(out, ')');
}

static void write_list(const Expr *call, size_t first, const Type *input_row, Buf *out) {
    buf_putc(out, '(');
    for (size_t i = first; i < call->arg_count; i++) {
        if (i > first) buf_puts(out, ", ");
        expr_write(call->args[i], input_row, out);
    }
    buf_putc(out, ')');
}

static void write_case(const Expr *call, const Type *input_row, Buf *out) {
    buf_puts(out, "CASE");
    for (size_t i = 0; i < call->arg_count; i++) {
        buf_puts(out, i + 1 == call->arg_count ? " ELSE " : i % 2 ? " THEN " : " WHEN ");
        expr_write(call->args[i], input_row, out);
    }
    buf_puts(out, " END");
}

/* The forms that start with their first argument. */
static void write_operation(const Expr *call, Form form, const Type *input_row, Buf *out) {
    bool chained = function_is_named(call->function, STR("and")) || function_is_named(call->function, STR("or"));
    write_operand(call->args[0], input_row, out);
    buf_putc(out, ' ');
    function_write_name(call->function, out);
    if (form == FORM_POSTFIX) return;
    buf_putc(out, ' ');
    if (form == FORM_IN) {
        write_list(call, 1, input_row, out);
        return;
    }
    for (size_t i = 1; i < call->arg_count; i++) {
        if (i > 1 && chained) {
            buf_putc(out, ' ');
            function_write_name(call->function, out);
            buf_putc(out, ' ');
        } else if (i > 1) {
            buf_puts(out, form == FORM_BETWEEN ? " AND " : " ESCAPE ");
        }
        write_operand(call->args[i], input_row, out);
    }
}

static void write_call(const Expr *call, const Type *input_row, Buf *out) {
    Form form = form_of(call);
    switch (form) {
    case FORM_CALL:
        function_write_name(call->function, out);
        write_list(call, 0, input_row, out);
        break;
    case FORM_PREFIX:
        function_write_name(call->function, out);
        if (function_is_named(call->function, STR("not"))) buf_putc(out, ' ');
        write_operand(call->args[0], input_row, out);
        break;
    case FORM_CASE: write_case(call, input_row, out); break;
    case FORM_CAST:
        function_write_name(call->function, out);
        buf_putc(out, '(');
        expr_write(call->args[0], input_row, out);
        buf_puts(out, " AS ");
        type_write(call->type, out);
        buf_putc(out, ')');
        break;
    default: write_operation(call, form, input_row, out);
    }
}

void expr_write(const Expr *expr, const Type *input_row, Buf *out) {
    expr = as_written(expr);
    switch (expr->kind) {
    case EXPR_COLUMN: buf_put(out, input_row->fields[expr->index].name); break;
    case EXPR_LITERAL: write_literal(&expr->value, out); break;
    case EXPR_FIELD:
        write_operand(expr->args[0], input_row, out);
        buf_putc(out, '.');
        buf_put(out, expr->args[0]->type->fields[expr->index].name);
        break;
    case EXPR_CALL: write_call(expr, input_row, out); break;
    }
}
