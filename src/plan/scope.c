/* scope.c: resolves the names of columns and fields, and explains those that it cannot find. */
#include "plan/scope.h"

#include "base/suggest.h"

enum { HINT_LIST_BYTES = 200 };

ScopeRelation *scope_add(Arena *arena, Scope *scope, Str name, const Type *row, size_t first) {
    ARENA_PUSH(arena, scope->relations, scope->relation_count,
               (ScopeRelation){.name = name, .row = row, .columns = name_index_of_row(arena, row), .first = first});
    return &scope->relations[scope->relation_count - 1];
}

const ScopeRelation *scope_find_relation(const Scope *scope, Str name) {
    const ScopeRelation *other_case = NULL;
    for (size_t i = 0; i < scope->relation_count; i++) {
        const ScopeRelation *relation = &scope->relations[i];
        if (str_equal(relation->name, name)) return relation;
        if (!other_case && str_equal_nocase(relation->name, name)) other_case = relation;
    }
    return other_case;
}

typedef struct {
    const ScopeRelation *relation;
    NameMatch match;
} Found;

static bool is_hidden(const ScopeRelation *relation, size_t column) {
    return relation->hidden && relation->hidden[column];
}

static Found find_qualified(const ScopeRelation *relation, Str name) {
    NameMatch match = name_index_find(&relation->columns, name);
    return (Found){match.fit == NAME_ABSENT ? NULL : relation, match};
}

static Found find_column(const ScopeRelation *relations, size_t count, Str name) {
    Found best = {0};
    for (size_t i = 0; i < count; i++) {
        NameMatch match = name_index_find(&relations[i].columns, name);
        if (match.fit != NAME_ABSENT && is_hidden(&relations[i], match.number)) continue;
        if (match.fit > best.match.fit)
            best = (Found){&relations[i], match};
        else if (match.fit != NAME_ABSENT && match.fit == best.match.fit)
            best.match.ambiguous = true;
    }
    return best;
}

bool scope_has_column(const Scope *scope, Str name) {
    return find_column(scope->relations, scope->relation_count, name).relation != NULL;
}

void scope_hide(Arena *arena, Scope *scope, Str name) {
    Found found = find_column(scope->relations, scope->relation_count, name);
    ScopeRelation *relation = &scope->relations[found.relation - scope->relations];
    if (!relation->hidden) relation->hidden = ARENA_ARRAY(arena, bool, relation->row->field_count);
    relation->hidden[found.match.number] = true;
}

/* Hints at the near miss among the relations' columns, or else lists the first few. */
static bool hint_columns(Error *err, Str wanted, const ScopeRelation *relations, size_t count, const char *noun) {
    Suggestion suggestion = {.wanted = wanted};
    Buf list = {0};
    bool more = false;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < relations[i].row->field_count; j++) {
            Str name = relations[i].row->fields[j].name;
            suggest_offer(&suggestion, name);
            more = more || list.len > HINT_LIST_BYTES;
            if (!more) buf_printf(&list, "%s%s", list.len ? ", " : "", excerpt(name).text);
        }
    if (suggestion.best.len)
        suggest_hint(&suggestion, err);
    else if (list.len)
        error_hint(err, "The %s are %s%s.", noun, buf_cstr(&list), more ? " and more" : "");
    buf_free(&list);
    return false;
}

bool error_hint_columns(Error *err, const Type *row) {
    return hint_columns(err, (Str){0}, &(ScopeRelation){.row = row}, 1, "columns");
}

bool error_no_column(Error *err, AstName name, const Type *row, const char *owner) {
    error_at(err, ERR_NO_COLUMN, name.position, "%s has no column \"%s\"", owner, excerpt(name.text).text);
    return hint_columns(err, name.text, &(ScopeRelation){.row = row}, 1, "columns");
}

static bool error_no_relation(const Scope *scope, AstName name, Error *err) {
    error_at(err, ERR_NO_TABLE, name.position, "FROM has no table or column \"%s\"", excerpt(name.text).text);
    Suggestion suggestion = {.wanted = name.text};
    for (size_t i = 0; i < scope->relation_count; i++) suggest_offer(&suggestion, scope->relations[i].name);
    if (suggestion.best.len) return suggest_hint(&suggestion, err);
    return hint_columns(err, name.text, scope->relations, scope->relation_count, "columns");
}

static bool error_unresolved(Arena *arena, const Scope *scope, const AstNames *path, Error *err) {
    AstName first = path->items[0];
    if (path->count == 1) {
        error_at(err, ERR_NO_COLUMN, first.position, "column \"%s\" does not exist", excerpt(first.text).text);
        return hint_columns(err, first.text, scope->relations, scope->relation_count, "columns");
    }
    const ScopeRelation *relation = scope_find_relation(scope, first.text);
    if (!relation) return error_no_relation(scope, first, err);
    Str owner = arena_printf(arena, "table \"%s\"", excerpt(relation->name).text);
    return error_no_column(err, path->items[1], relation->row, owner.data);
}

static Expr *column_of(Arena *arena, const ScopeRelation *relation, size_t number, Span position) {
    if (relation->values) return relation->values[number];
    return expr_column(arena, relation->first + number, relation->row->fields[number].type, position);
}

Expr *scope_field(Arena *arena, Expr *row, AstName field, Span position, Error *err) {
    if (row->type->kind != TYPE_ROW) {
        error_at(err, ERR_TYPE, field.position, "a value of type %s has no field \"%s\"", type_name(row->type).text,
                 excerpt(field.text).text);
        if (row->type->kind == TYPE_ARRAY) error_hint(err, "Take one element first, as in a[1], or all with UNNEST.");
        if (row->type->kind == TYPE_MAP) error_hint(err, "Look a key up with ['%s'].", excerpt(field.text).text);
        return NULL;
    }
    ptrdiff_t index = type_find_field(row->type, field.text);
    if (index >= 0) return expr_field(arena, row, (size_t)index, position);
    error_at(err, ERR_NO_COLUMN, field.position, "this ROW has no field \"%s\"", excerpt(field.text).text);
    hint_columns(err, field.text, &(ScopeRelation){.row = row->type}, 1, "fields");
    return NULL;
}

Expr *scope_resolve(Arena *arena, const Scope *scope, const AstNames *path, Str *spelling, Error *err) {
    /* In a.b, a table called a goes before a column called a. */
    const ScopeRelation *named = path->count > 1 ? scope_find_relation(scope, path->items[0].text) : NULL;
    Found found = named ? find_qualified(named, path->items[1].text) : (Found){0};
    size_t part = found.relation ? 1 : 0;
    if (!found.relation) found = find_column(scope->relations, scope->relation_count, path->items[0].text);
    if (!found.relation) {
        error_unresolved(arena, scope, path, err);
        return NULL;
    }
    if (found.match.ambiguous) {
        AstName name = path->items[part];
        error_at(err, ERR_NAME, name.position, "column \"%s\" is ambiguous", excerpt(name.text).text);
        error_hint(err, found.match.fit == NAME_EXACT ? "Put its table's name or alias before it."
                                                      : "Spell it in its exact letter case, after its table's name.");
        return NULL;
    }
    Str declared = found.relation->row->fields[found.match.number].name;
    Expr *value = column_of(arena, found.relation, found.match.number, path->position);
    while (++part < path->count) {
        const Type *row = value->type;
        value = scope_field(arena, value, path->items[part], path->position, err);
        if (!value) return NULL;
        declared = row->fields[type_find_field(row, path->items[part].text)].name;
    }
    if (spelling) *spelling = declared;
    return value;
}

static void expand_relation(Arena *arena, const ScopeRelation *relation, bool qualified, Span position,
                            NamedExpr **items, size_t *count) {
    for (size_t i = 0; i < relation->row->field_count; i++)
        if ((qualified || !is_hidden(relation, i)) && !relation->row->fields[i].unlisted)
            ARENA_PUSH(arena, *items, *count,
                       (NamedExpr){relation->row->fields[i].name, column_of(arena, relation, i, position)});
}

bool scope_expand_star(Arena *arena, const Scope *scope, const AstExpr *star, NamedExpr **items, size_t *count,
                       Error *err) {
    const AstNames *path = &star->path;
    if (!path->count) {
        if (!scope->relation_count) return error_at(err, ERR_NAME, star->position, "SELECT * needs a FROM clause");
        for (size_t i = 0; i < scope->relation_count; i++)
            expand_relation(arena, &scope->relations[i], false, star->position, items, count);
        return true;
    }
    if (path->count == 1) {
        const ScopeRelation *relation = scope_find_relation(scope, path->items[0].text);
        if (relation) {
            expand_relation(arena, relation, true, star->position, items, count);
            return true;
        }
        if (!scope_has_column(scope, path->items[0].text)) return error_no_relation(scope, path->items[0], err);
    }
    Expr *row = scope_resolve(arena, scope, path, NULL, err);
    if (!row) return false;
    if (row->type->kind != TYPE_ROW)
        return error_at(err, ERR_TYPE, star->position, ".* needs a table or a ROW, not %s", type_name(row->type).text);
    for (size_t i = 0; i < row->type->field_count; i++)
        ARENA_PUSH(arena, *items, *count,
                   (NamedExpr){row->type->fields[i].name, expr_field(arena, row, i, star->position)});
    return true;
}
