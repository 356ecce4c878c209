/* over_window.c: resolves the names of windows, and binds frames. */
#include "plan/over/over_window.h"

#include "function/awaited.h"
#include "function/function.h"

static bool refuse_override(const AstWindow *window, const char *clause, Error *err) {
    return error_at(err, ERR_TYPE, window->position, "cannot override the %s of window \"%s\"", clause,
                    excerpt(window->base.text).text);
}

bool window_resolve(const NamedWindows *named, const AstWindow *window, AstWindow *out, Error *err) {
    *out = *window;
    if (!window->base.text.len) return true;
    NameMatch match = name_index_find(&named->names, window->base.text);
    if (match.fit == NAME_ABSENT) {
        Excerpt name = excerpt(window->base.text);
        error_at(err, ERR_NAME, window->base.position, "there is no window \"%s\"", name.text);
        return error_hint(err, "Define it after FROM, WHERE and GROUP BY: WINDOW %s AS (ORDER BY …).", name.text);
    }
    const AstWindow *base = &named->windows[match.number];
    if (window->partition.count) return refuse_override(window, "PARTITION BY", err);
    if (window->order.count && base->order.count) return refuse_override(window, "ORDER BY", err);
    if (window->frame && base->frame) return refuse_override(window, "frame", err);
    out->partition = base->partition;
    if (base->order.count) out->order = base->order;
    if (!base->frame) return true;
    out->frame = base->frame;
    out->start = base->start;
    out->end = base->end;
    return true;
}

bool named_windows_read(Arena *arena, const AstSelect *select, NamedWindows *out, Error *err) {
    *out = (NamedWindows){{.arena = arena}, ARENA_ARRAY(arena, AstWindow, select->window_count)};
    for (size_t i = 0; i < select->window_count; i++) {
        AstName name = select->windows[i]->name;
        if (name_index_find(&out->names, name.text).fit != NAME_ABSENT)
            return error_at(err, ERR_NAME, name.position, "window \"%s\" is defined twice", excerpt(name.text).text);
        if (!window_resolve(out, select->windows[i], &out->windows[i], err)) return false;
        name_index_add(&out->names, name.text);
    }
    return true;
}

bool constant_count(const Expr *value, const char *what, int64_t *out, Error *err) {
    *out = 1;
    if (awaited_constant(value, &type_bigint)) return true;
    if (type_is_integer(value->type) && expr_literal_i64(value, out) && *out >= 0) return true;
    return error_at(err, ERR_TYPE, value->position, "%s must be a constant whole number, 0 or more", what);
}

static bool bind_range(const Binder *binder, const Expr *offset, Expr **key, int64_t *out, Error *err) {
    if (!*key) return error_at(err, ERR_TYPE, offset->position, "RANGE with a distance needs an ORDER BY to measure");
    const Type *type = (*key)->type;
    if (type_is_integer(type)) return constant_count(offset, "a RANGE over whole numbers", out, err);
    if (!type_is_temporal(type)) {
        error_at(err, ERR_UNSUPPORTED, offset->position, "RANGE with a distance is not supported over %s",
                 type_name(type).text);
        return error_hint(err, "Order by a time or a whole number, or count rows with ROWS.");
    }
    bool constant =
        offset->type->kind == TYPE_INTERVAL && offset->kind == EXPR_LITERAL && column_valid(&offset->value, 0);
    *out = constant ? column_i64(&offset->value)[0] : -1;
    if (awaited_constant(offset, &type_interval)) *out = 0;
    if (*out < 0 || *out > TIMESTAMP_MAX) {
        error_at(err, ERR_TYPE, offset->position,
                 "a RANGE over time must be a constant interval of days or smaller units, from 0 to 8,000 years");
        return error_hint(err, "Write, say, INTERVAL '10' MINUTE, or count rows with ROWS.");
    }
    if (type->kind == TYPE_DATE)
        *key = expr_cast(binder->context, *key, &type_timestamp, CAST_EXPLICIT, (*key)->position, err);
    return *key != NULL;
}

static bool bind_bound(const Binder *binder, bool rows, const AstBound *bound, Expr **key, FrameBound *out,
                       Error *err) {
    *out = (FrameBound){rows ? BOUND_ROWS : bound->offset ? BOUND_RANGE : BOUND_PEERS};
    if (bound->kind == AST_UNBOUNDED_PRECEDING) out->kind = BOUND_FIRST;
    if (bound->kind == AST_UNBOUNDED_FOLLOWING) out->kind = BOUND_LAST;
    if (!bound->offset) return true;
    const Expr *offset = bind_expr(binder, bound->offset, err);
    if (!offset || !(rows ? constant_count(offset, "the number of ROWS", &out->offset, err)
                          : bind_range(binder, offset, key, &out->offset, err)))
        return false;
    if (bound->kind == AST_PRECEDING) out->offset = -out->offset;
    return true;
}

bool frame_bind(const Binder *binder, const AstWindow *window, Expr **first_key, OverFrame *out, Error *err) {
    if (!window->frame) {
        *out = (OverFrame){{BOUND_FIRST}, {*first_key ? BOUND_PEERS : BOUND_LAST}};
        return true;
    }
    bool rows = window->frame == AST_FRAME_ROWS;
    if (!bind_bound(binder, rows, &window->start, first_key, &out->start, err) ||
        !bind_bound(binder, rows, &window->end, first_key, &out->end, err))
        return false;
    bool unbounded = out->start.kind == BOUND_FIRST || out->end.kind == BOUND_LAST;
    if (out->start.kind != BOUND_LAST && out->end.kind != BOUND_FIRST &&
        (unbounded || out->start.offset <= out->end.offset))
        return true;
    return error_at(err, ERR_TYPE, window->start.position, "this frame ends before it starts");
}
