/* query.c: the one place that dispatches on the kind of query, and the queries that go by a name: WITH and views.
 * Each of those is planned once in a statement, and its uses share the nodes. */
#include "plan/order.h"
#include "plan/planning.h"
#include "plan/size.h"

struct WithFrame {
    const WithFrame *outer;
    const AstCte *ctes;
    NameIndex names; /* of those planned so far */
    PlanNode **nodes;
};

const Type *row_with_aliases(Arena *arena, const Type *row, const AstNames *aliases, Error *err) {
    if (!aliases->count) return row;
    size_t listed = 0;
    for (size_t i = 0; i < row->field_count; i++) listed += !row->fields[i].unlisted;
    if (aliases->count != listed) {
        error_at(err, ERR_TYPE, aliases->position, "the list has %zu name%s for %zu column%s", aliases->count,
                 aliases->count == 1 ? "" : "s", listed, listed == 1 ? "" : "s");
        error_hint_columns(err, row);
        return NULL;
    }
    NameIndex names = {.arena = arena};
    Field *fields = arena_copy(arena, row->fields, row->field_count * sizeof(Field));
    for (size_t i = 0, next = 0; i < row->field_count; i++) {
        if (fields[i].unlisted) continue;
        AstName name = aliases->items[next++];
        if (name_index_find(&names, name.text).fit == NAME_EXACT) {
            error_at(err, ERR_NAME, name.position, "column \"%s\" is listed twice", excerpt(name.text).text);
            return NULL;
        }
        name_index_add(&names, name.text);
        fields[i] = (Field){name.text, row->fields[i].type};
    }
    return type_row(arena, fields, row->field_count);
}

PlanNode *plan_renamed(Planning *planning, const AstQuery *query, const AstNames *aliases, Error *err) {
    PlanNode *node = plan_query(planning, query, err);
    if (!node || !aliases->count) return node;
    const Type *row = row_with_aliases(planning->arena, node->row, aliases, err);
    if (!row) return NULL;
    Projection renamed = {.arena = planning->arena};
    for (size_t i = 0; i < row->field_count; i++)
        projection_add(&renamed, row->fields[i].name, node_column(planning->arena, node, i));
    return node_project(node, &renamed, query->position);
}

PlanNode *plan_view(Planning *planning, CatalogEntry *view, Error *err) {
    if (view->planned_for == planning->statement) {
        if (!view->planned)
            error_at(err, ERR_NAME, view->query->position, "view \"%s\" reads itself", excerpt(view->name).text);
        return view->planned;
    }
    view->planned_for = planning->statement;
    view->planned = NULL;
    const WithFrame *with = planning->with;
    Correlation *correlation = planning->correlation;
    planning->with = NULL;
    planning->correlation = NULL;
    planning->view_depth++;
    view->planned = plan_renamed(planning, view->query, &view->columns, err);
    planning->view_depth--;
    planning->with = with;
    planning->correlation = correlation;
    return view->planned;
}

static PlanNode *find_with(const WithFrame *frame, Str name) {
    for (; frame; frame = frame->outer) {
        NameMatch match = name_index_find(&frame->names, name);
        if (match.fit != NAME_ABSENT) return frame->nodes[match.number];
    }
    return NULL;
}

static CatalogEntry *find_entry(const Planning *planning, const AstNames *path, Error *err) {
    const CatalogService *service = &planning->catalog->service;
    if (service->get) return service->get(service->context, path, !planning->view_depth, false, err);
    AstName name;
    if (!catalog_name(path, &name, err)) return NULL;
    CatalogEntry *entry = catalog_find(planning->catalog, name.text);
    if (entry) return entry;
    Suggestion suggestion = {.wanted = name.text};
    for (const WithFrame *frame = planning->with; frame; frame = frame->outer)
        for (size_t i = 0; i < frame->names.count; i++) suggest_offer(&suggestion, frame->ctes[i].name.text);
    catalog_refuse_missing(planning->catalog, name, suggestion, err);
    return NULL;
}

PlanNode *plan_named(Planning *planning, const AstNames *path, const AstHints *hints, Error *err) {
    AstName name = path->items[path->count - 1];
    PlanNode *node = path->count == 1 ? find_with(planning->with, name.text) : NULL;
    CatalogEntry *entry = node ? NULL : find_entry(planning, path, err);
    if (!node && !entry) return NULL;
    if (entry && entry->table) return plan_table_scan(planning, entry, hints, name.position, err);
    if (hints->count) {
        error_at(err, ERR_TYPE, hints->items[0].name.position, "a hint needs a table, and \"%s\" is a query",
                 excerpt(name.text).text);
        return NULL;
    }
    return node ? node : plan_view(planning, entry, err);
}

static bool plan_ctes(Planning *planning, const AstQuery *query, WithFrame *frame, Error *err) {
    for (size_t i = 0; i < query->cte_count; i++) {
        const AstCte *cte = &query->ctes[i];
        if (name_index_find(&frame->names, cte->name.text).fit == NAME_EXACT)
            return error_at(err, ERR_NAME, cte->name.position, "WITH query \"%s\" is declared twice",
                            excerpt(cte->name.text).text);
        frame->nodes[i] = plan_renamed(planning, cte->query, &cte->columns, err);
        if (!frame->nodes[i]) return false;
        name_index_add(&frame->names, cte->name.text);
    }
    return true;
}

static PlanNode *plan_body(Planning *planning, const AstQuery *query, Error *err) {
    PlanNode *node = NULL;
    switch (query->kind) {
    case AST_QUERY_SELECT: return plan_select(planning, query, err);
    case AST_QUERY_VALUES: node = plan_values(planning, query, NULL, err); break;
    case AST_QUERY_NESTED: node = plan_query(planning, query->operands[0], err); break;
    case AST_QUERY_UNION:
    case AST_QUERY_INTERSECT:
    case AST_QUERY_EXCEPT: node = plan_combination(planning, query, err); break;
    }
    return node ? plan_order_of_result(planning, query, node, err) : NULL;
}

PlanNode *plan_query(Planning *planning, const AstQuery *query, Error *err) {
    if (planning->depth >= PLAN_MAX_DEPTH) {
        error_at(err, ERR_LIMIT, query->position, "the query is too deep: it nests more than %d queries and views",
                 PLAN_MAX_DEPTH);
        return NULL;
    }
    WithFrame frame = {.outer = planning->with,
                       .ctes = query->ctes,
                       .names = {.arena = planning->arena},
                       .nodes = ARENA_ARRAY(planning->arena, PlanNode *, query->cte_count)};
    planning->with = &frame;
    planning->depth++;
    PlanNode *node = plan_ctes(planning, query, &frame, err) ? plan_body(planning, query, err) : NULL;
    if (node) node = plan_trigger(planning, &query->trigger, node, err);
    planning->depth--;
    planning->with = frame.outer;
    return node && node_check_size(node, query->position, err) ? node : NULL;
}
