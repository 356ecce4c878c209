/* join_from.c: a JOIN in FROM: its names, USING and NATURAL, and its STATE_TTL hints. */
#include "plan/join/joining.h"
#include "plan/subquery/lateral.h"

bool hint_is_state_ttl(const AstHint *hint) { return str_equal_nocase(hint->name.text, STR("STATE_TTL")); }

static bool check_ttl_hints(const AstSelect *select, const Scope *scope, Error *err) {
    const AstHints *hints = &select->hints;
    for (size_t i = 0; i < hints->count; i++) {
        const AstHint *hint = &hints->items[i];
        if (hint_is_state_ttl(hint) && select->from->kind != AST_TABLE_JOIN && !select->group_by.count) {
            error_unsupported(err, hint->name.position, "the hint STATE_TTL without a JOIN or GROUP BY");
            return error_hint(err, "SET 'table.exec.state.ttl' instead.");
        }
        for (size_t j = 0; hint_is_state_ttl(hint) && j < hint->settings.count; j++) {
            const Setting *setting = &hint->settings.items[j];
            if (!scope_find_relation(scope, setting->key))
                return error_at(err, ERR_NO_TABLE, hint->name.position, "STATE_TTL names \"%s\", which is not in FROM",
                                excerpt(setting->key).text);
            if (parse_duration(setting->value, &(int64_t){0})) continue;
            error_at(err, ERR_TYPE, hint->name.position, "STATE_TTL needs a duration for \"%s\"",
                     excerpt(setting->key).text);
            return error_hint(err, "Write it like STATE_TTL('%s' = '1 d').", excerpt(setting->key).text);
        }
    }
    return true;
}

bool plan_hinted_from(Planning *planning, const AstSelect *select, Relation *out, Error *err) {
    const AstHints *outer = planning->hints;
    planning->hints = &select->hints;
    bool ok = plan_from(planning, select->from, out, err) && check_ttl_hints(select, &out->scope, err);
    planning->hints = outer;
    return ok;
}

int64_t hinted_ttl(const AstHints *hints, const AstTable *table, const Scope *scope) {
    int64_t ttl = TTL_UNSET;
    for (size_t i = 0; hints && table && table->kind != AST_TABLE_JOIN && i < hints->count; i++) {
        const AstHint *hint = &hints->items[i];
        for (size_t j = 0; hint_is_state_ttl(hint) && j < hint->settings.count; j++)
            if (scope_find_relation(scope, hint->settings.items[j].key) &&
                !parse_duration(hint->settings.items[j].value, &ttl))
                ttl = TTL_UNSET;
    }
    return ttl;
}

/* Adds the relations of `from`, whose columns now begin at `first`. */
static bool add_relations(Arena *arena, Scope *scope, const Scope *from, size_t first, Span position, Error *err) {
    for (size_t i = 0; i < from->relation_count; i++) {
        ScopeRelation relation = from->relations[i];
        const ScopeRelation *other = relation.name.len ? scope_find_relation(scope, relation.name) : NULL;
        if (other && str_equal(other->name, relation.name)) {
            error_at(err, ERR_NAME, position, "FROM has two tables called \"%s\"", excerpt(relation.name).text);
            return error_hint(err, "Give one of them another name, with AS.");
        }
        relation.first += first;
        if (relation.values && first) {
            relation.values = ARENA_ARRAY(arena, Expr *, relation.row->field_count);
            for (size_t j = 0; j < relation.row->field_count; j++)
                relation.values[j] = expr_shift(arena, from->relations[i].values[j], 0, (ptrdiff_t)first);
        }
        ARENA_PUSH(arena, scope->relations, scope->relation_count, relation);
    }
    return true;
}

/* The names of the left's columns that the right has too. */
static bool common_names(Arena *arena, const Relation sides[2], Span position, AstNames *names, Error *err) {
    NamedExpr *columns = NULL;
    size_t count = 0;
    if (!scope_expand_star(arena, &sides[LEFT_SIDE].scope, &(AstExpr){.kind = AST_STAR}, &columns, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (scope_has_column(&sides[RIGHT_SIDE].scope, columns[i].name))
            ARENA_PUSH(arena, names->items, names->count, (AstName){.text = columns[i].name, .position = position});
    return true;
}

/* The column of one side, over both rows. From here on its bare name is the merged column's. */
static Expr *take_column(Arena *arena, Relation sides[2], size_t side, AstName name, Str *spelling, Error *err) {
    Scope *scope = &sides[side].scope;
    if (!scope_has_column(scope, name.text)) {
        error_at(err, ERR_NO_COLUMN, name.position, "the %s side of the join has no column \"%s\"",
                 side == LEFT_SIDE ? "left" : "right", excerpt(name.text).text);
        return NULL;
    }
    Expr *value =
        scope_resolve(arena, scope, &(AstNames){.items = &name, .count = 1, .position = name.position}, spelling, err);
    if (!value) return NULL;
    scope_hide(arena, scope, name.text);
    return side == LEFT_SIDE ? value : expr_shift(arena, value, 0, (ptrdiff_t)node_width(sides[LEFT_SIDE].node));
}

/* Equates the named columns, and puts one column for each pair at the front of `scope`. */
static bool merge_columns(Joining *joining, Relation sides[2], const AstNames *names, Scope *scope, Error *err) {
    const ExprContext *context = &joining->planning->context;
    Arena *arena = context->arena;
    JoinKind kind = joining->join.kind;
    Field *fields = ARENA_ARRAY(arena, Field, names->count);
    Expr **values = ARENA_ARRAY(arena, Expr *, names->count);
    for (size_t i = 0; i < names->count; i++) {
        Expr *left = take_column(arena, sides, LEFT_SIDE, names->items[i], &fields[i].name, err);
        Expr *right = left ? take_column(arena, sides, RIGHT_SIDE, names->items[i], NULL, err) : NULL;
        Expr *equal = expr_call2(context, "=", left, right, err);
        if (!equal) return false;
        conjuncts_add(arena, &joining->conjuncts, equal);
        values[i] = kind == JOIN_RIGHT ? right : left;
        if (kind == JOIN_FULL) values[i] = expr_call2(context, "coalesce", left, right, err);
        if (!values[i]) return false;
        fields[i].type = values[i]->type;
    }
    if (names->count) scope_add(arena, scope, (Str){0}, type_row(arena, fields, names->count), 0)->values = values;
    return true;
}

static bool bind_as_of(Joining *joining, const Scope *scope, const AstExpr *ast, Error *err) {
    Binder binder = planning_binder(joining->planning, scope, "FOR SYSTEM_TIME AS OF");
    const Expr *time = bind_expr(&binder, ast, err);
    return time && joining_as_of(joining, time, err);
}

bool plan_join(Planning *planning, const AstTable *join, Relation *out, Error *err) {
    static const JoinKind kinds[] = {[AST_JOIN_CROSS] = JOIN_INNER,
                                     [AST_JOIN_INNER] = JOIN_INNER,
                                     [AST_JOIN_LEFT] = JOIN_LEFT,
                                     [AST_JOIN_RIGHT] = JOIN_RIGHT,
                                     [AST_JOIN_FULL] = JOIN_FULL};
    if (join->right->kind == AST_TABLE_UNNEST)
        return plan_from(planning, join->left, out, err) && plan_join_unnest(planning, join, out, err);
    Arena *arena = planning->arena;
    AstTable *right = arena_copy(arena, join->right, sizeof *right);
    right->as_of = NULL;
    Relation *sides = ARENA_ARRAY(arena, Relation, 2);
    Conjuncts related = {0};
    if (!plan_from(planning, join->left, &sides[LEFT_SIDE], err)) return false;
    if (is_lateral_query(right) ? !plan_lateral(planning, join, &sides[LEFT_SIDE], &sides[RIGHT_SIDE], &related, err)
                                : !plan_from(planning, right, &sides[RIGHT_SIDE], err))
        return false;
    Joining *joining = ARENA_NEW(arena, Joining); /* off the stack, which a long FROM makes deep */
    *joining = joining_new(planning, kinds[join->join], sides[LEFT_SIDE].node, sides[RIGHT_SIDE].node, right->position);
    joining->conjuncts = related;
    joining->join.sides[LEFT_SIDE].ttl = hinted_ttl(planning->hints, join->left, &sides[LEFT_SIDE].scope);
    joining->join.sides[RIGHT_SIDE].ttl = hinted_ttl(planning->hints, right, &sides[RIGHT_SIDE].scope);
    if (join->right->as_of && !bind_as_of(joining, &sides[LEFT_SIDE].scope, join->right->as_of, err)) return false;

    AstNames merged = join->using_columns;
    if ((join->natural && !common_names(arena, sides, right->position, &merged, err)) ||
        !merge_columns(joining, sides, &merged, &out->scope, err) ||
        !add_relations(arena, &out->scope, &sides[LEFT_SIDE].scope, 0, right->position, err) ||
        !add_relations(arena, &out->scope, &sides[RIGHT_SIDE].scope, node_width(sides[LEFT_SIDE].node), right->position,
                       err))
        return false;
    if (join->condition) {
        Binder binder = planning_binder(planning, &out->scope, "ON");
        Expr *condition = bind_condition(&binder, join->condition, err);
        if (!condition) return false;
        conjuncts_add(arena, &joining->conjuncts, condition);
    }
    out->node = joining_finish(joining, err);
    return out->node != NULL;
}
