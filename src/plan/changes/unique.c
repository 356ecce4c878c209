/* unique.c: derives unique keys from the leaves of a plan up. */
#include "plan/changes/unique.h"

#include "function/function.h"
#include "plan/join/join_node.h"
#include "plan/rank/rank.h"

enum { MOST_KEYS = 16 }; /* joins multiply them */

bool key_has(UniqueKey key, size_t column) {
    for (size_t i = 0; i < key.count; i++)
        if (key.columns[i] == column) return true;
    return false;
}

bool keys_lie_within(UniqueKeys keys, UniqueKey columns) {
    for (const UniqueKey *key = keys.items; key < keys.items + keys.count; key++) {
        size_t found = 0;
        while (found < key->count && key_has(columns, key->columns[found])) found++;
        if (found == key->count) return true;
    }
    return false;
}

/* A cast that does not fit fails, so only one that rounds or cuts makes two values one. */
static bool is_faithful(const Type *from, const Type *to) {
    if (to->kind == TYPE_STRING) return !to->length && (type_is_number(from) || from->kind == TYPE_STRING);
    if (type_is_integer(from)) return type_is_integer(to) || to->kind == TYPE_DECIMAL;
    if (from->kind == TYPE_DECIMAL) return to->kind == TYPE_DECIMAL && to->scale >= from->scale;
    return type_is_temporal(from) && to->kind == from->kind && to->precision >= from->precision;
}

const Expr *without_faithful_casts(const Expr *value) {
    while (value->kind == EXPR_CALL && strcmp(value->function->name, "cast") == 0 &&
           is_faithful(value->args[0]->type, value->type))
        value = value->args[0];
    return value;
}

static void add_key(Arena *arena, UniqueKeys *keys, UniqueKey key) {
    if (keys->count < MOST_KEYS) ARENA_PUSH(arena, keys->items, keys->count, key);
}

UniqueKey extended_key(Arena *arena, UniqueKey key, const size_t more[], size_t count, size_t shift) {
    UniqueKey longer = {ARENA_ARRAY(arena, size_t, key.count + count), key.count + count};
    for (size_t i = 0; i < longer.count; i++)
        longer.columns[i] = i < key.count ? key.columns[i] : more[i - key.count] + shift;
    return longer;
}

static UniqueKey first_columns(Arena *arena, size_t count) {
    UniqueKey key = {ARENA_ARRAY(arena, size_t, count), count};
    for (size_t i = 0; i < count; i++) key.columns[i] = i;
    return key;
}

static UniqueKeys project_keys(Arena *arena, const PlanNode *node) {
    UniqueKeys below = unique_keys(arena, node->inputs[0]), keys = {0};
    size_t *places = ARENA_ARRAY(arena, size_t, node_width(node->inputs[0])); /* from 1; 0 for a column that is lost */
    for (size_t i = node_width(node); i-- > 0;) {
        const Expr *value = node->columns[i] ? without_faithful_casts(node->columns[i]) : NULL;
        if (value && value->kind == EXPR_COLUMN) places[value->index] = i + 1;
    }
    for (const UniqueKey *key = below.items; key < below.items + below.count; key++) {
        UniqueKey moved = {ARENA_ARRAY(arena, size_t, key->count), 0};
        for (; moved.count < key->count && places[key->columns[moved.count]]; moved.count++)
            moved.columns[moved.count] = places[key->columns[moved.count]] - 1;
        if (moved.count == key->count) add_key(arena, &keys, moved);
    }
    return keys;
}

static UniqueKeys aggregate_keys(Arena *arena, const PlanNode *node) {
    enum { START, END, TIME };
    const Window *window = &node->aggregate.window;
    UniqueKey group = first_columns(arena, node->aggregate.key_count);
    UniqueKeys keys = {0};
    if (window->kind == WINDOW_NONE) {
        add_key(arena, &keys, group);
        return keys;
    }
    size_t first = group.count + node->aggregate.call_count;
    bool one_size = window->kind != WINDOW_ATTACHED || window->size;
    add_key(arena, &keys, extended_key(arena, group, (size_t[]){START, END}, 2, first));
    for (size_t column = window->kind == WINDOW_CUMULATE ? END : START; one_size && column <= TIME; column++)
        add_key(arena, &keys, extended_key(arena, group, &column, 1, first));
    return keys;
}

static void add_keys(Arena *arena, UniqueKeys *keys, UniqueKey start, UniqueKeys more, size_t shift) {
    for (size_t i = 0; i < more.count; i++)
        add_key(arena, keys, extended_key(arena, start, more.items[i].columns, more.items[i].count, shift));
}

static UniqueKeys rank_keys(Arena *arena, const PlanNode *node) {
    const Rank *rank = node->rank;
    UniqueKey partition = extended_key(arena, (UniqueKey){0}, rank->partition, rank->partition_count, 0);
    UniqueKeys keys = {0};
    if (rank_keeps_one(rank))
        add_key(arena, &keys, partition);
    else if (rank->function == RANK_ROW_NUMBER)
        add_key(arena, &keys, extended_key(arena, partition, &(size_t){node_width(node->inputs[0])}, 1, 0));
    add_keys(arena, &keys, (UniqueKey){0}, unique_keys(arena, node->inputs[0]), 0);
    return keys;
}

/* Whether a row of the other side has at most one match on this one, whose unique keys are `keys`. */
static bool matches_once(Arena *arena, const Join *join, size_t side, UniqueKeys keys) {
    if (join->method == JOIN_TEMPORAL) return side == RIGHT_SIDE;
    UniqueKey compared = {0};
    for (size_t i = 0; i < join->key_count; i++) {
        const Expr *value = without_faithful_casts(join->sides[side].keys[i]);
        if (value->kind == EXPR_COLUMN) ARENA_PUSH(arena, compared.columns, compared.count, value->index);
    }
    return keys_lie_within(keys, compared);
}

/* A side's key is NULL in all the rows that the other side gives without a match. */
static UniqueKeys join_keys(Arena *arena, const PlanNode *node) {
    const Join *join = node->join;
    UniqueKeys left = unique_keys(arena, node->inputs[LEFT_SIDE]), keys = {0};
    if (!join_gives_pairs(join->kind)) return left;
    if (join->kind == JOIN_FULL) return keys;
    UniqueKeys right = unique_keys(arena, node->inputs[RIGHT_SIDE]);
    size_t shift = node_width(node->inputs[LEFT_SIDE]);
    if (join->kind != JOIN_RIGHT && matches_once(arena, join, RIGHT_SIDE, right))
        add_keys(arena, &keys, (UniqueKey){0}, left, 0);
    if (join->as_of) return keys; /* a right row is then not one that stands, but one that stood */
    if (join->kind != JOIN_LEFT && matches_once(arena, join, LEFT_SIDE, left))
        add_keys(arena, &keys, (UniqueKey){0}, right, shift);
    for (size_t i = 0; i < left.count; i++) add_keys(arena, &keys, left.items[i], right, shift);
    return keys;
}

UniqueKeys unique_keys(Arena *arena, const PlanNode *node) {
    UniqueKeys keys = {0};
    switch (node->kind) {
    case PLAN_UPSERT: add_key(arena, &keys, (UniqueKey){node->upsert.keys, node->upsert.key_count}); return keys;
    case PLAN_SCAN: {
        const PlanView *view = node->source->table->view;
        if (view && view->keyed)
            add_key(arena, &keys, extended_key(arena, (UniqueKey){0}, view->key, view->key_count, 0));
        return keys;
    }
    case PLAN_PROJECT: return project_keys(arena, node);
    case PLAN_AGGREGATE: return aggregate_keys(arena, node);
    case PLAN_SET_OPERATION:
        if (!node->set_operation.all) add_key(arena, &keys, first_columns(arena, node_width(node)));
        return keys;
    case PLAN_RANK: return rank_keys(arena, node);
    case PLAN_JOIN: return join_keys(arena, node);
    case PLAN_DEDUPLICATE:
    case PLAN_FILL:
    case PLAN_FILTER:
    case PLAN_OVER:
    case PLAN_SORT:
    case PLAN_FINAL: return unique_keys(arena, node->inputs[0]);
    default: return keys;
    }
}
