/* lookup.c: matches the syntax tree, and copies the row out under the lock. */
#include "engine/statements/lookup.h"

#include "column/key.h"
#include "column/number_text.h"
#include "column/row.h"
#include "engine/statements/vantage.h"
#include "plan/bind.h"

typedef struct {
    bool is_set;
    size_t parameter; /* from 1; 0 for a literal */
    Str encoded;
} KeyPart;

struct Lookup {
    uint64_t id;
    Feed *view;
    Shape *shape;
    const Type *row, *read; /* the result's columns, and the view's with the others unused */
    size_t *columns;
    KeyPart *key;
};

typedef struct {
    Arena *arena;
    Lookup *lookup;
    Str table; /* the name by which columns may be qualified */
    const Type **types;
} Match;

static ptrdiff_t column_of(const Match *match, const AstExpr *ast) {
    const AstNames *path = &ast->path;
    const Type *row = match->lookup->shape->rows.row;
    if (ast->kind != AST_COLUMN || path->count > 2) return -1;
    if (path->count == 2 &&
        (!str_equal_nocase(path->items[0].text, match->table) || type_find_field(row, match->table) >= 0))
        return -1;
    Str name = path->items[path->count - 1].text;
    ptrdiff_t found = type_find_field(row, name);
    for (size_t i = 0; found >= 0 && !str_equal(row->fields[found].name, name) && i < row->field_count; i++)
        if ((ptrdiff_t)i != found && str_equal_nocase(row->fields[i].name, name)) return -1;
    return found;
}

static bool compares_as_bytes(const Type *key, const Type *value) {
    if (type_is_integer(key)) return type_is_integer(value);
    bool is_plain =
        key->kind == TYPE_STRING || key->kind == TYPE_BYTES || key->kind == TYPE_BOOLEAN || type_is_temporal(key);
    return is_plain && !key->padded && value->kind == key->kind;
}

static bool match_value(const Match *match, const Type *key, const AstExpr *ast, KeyPart *part) {
    if (ast->kind == AST_PARAMETER) {
        const Type **type = &match->types[ast->value - 1];
        if (!*type) *type = key;
        part->parameter = (size_t)ast->value;
        return compares_as_bytes(key, *type);
    }
    int64_t number = ast->value;
    Str text = ast->text;
    Column value = {ast->kind == AST_STRING     ? &type_string
                    : ast->kind == AST_TEMPORAL ? ast->type
                                                : &type_bigint,
                    1, .data = ast->kind == AST_STRING ? (void *)&text : &number};
    if (ast->kind != AST_STRING && ast->kind != AST_TEMPORAL &&
        (ast->kind != AST_NUMBER || parse_i64(text, &number) != NUMBER_OK))
        return false;
    Buf encoded = {.arena = match->arena};
    key_encode(&value, 0, &encoded);
    part->encoded = buf_str(&encoded);
    return compares_as_bytes(key, value.type);
}

static bool match_condition(const Match *match, const AstExpr *ast) {
    const AstExprs *args = &ast->args;
    if (ast_is_call(ast, "and")) {
        for (size_t i = 0; i < args->count; i++)
            if (!match_condition(match, args->items[i])) return false;
        return true;
    }
    if (!ast_is_call(ast, "=") || args->count != 2) return false;
    size_t side = args->items[0]->kind != AST_COLUMN;
    ptrdiff_t column = column_of(match, args->items[side]);
    const RowShape *shape = &match->lookup->shape->rows;
    for (size_t i = 0; i < shape->key_count; i++) {
        KeyPart *part = &match->lookup->key[i];
        if ((ptrdiff_t)shape->key[i] != column || part->is_set) continue;
        part->is_set = true;
        return match_value(match, shape->row->fields[column].type, args->items[!side], part);
    }
    return false;
}

static bool match_items(const Match *match, const AstItems *items) {
    Lookup *lookup = match->lookup;
    const Type *all = lookup->shape->rows.row;
    bool is_star = items->count == 1 && items->items[0].expr->kind == AST_STAR && !items->items[0].expr->path.count;
    size_t count = is_star ? all->field_count : items->count;
    if (count > all->field_count) return false;
    Field *fields = ARENA_RAW(match->arena, Field, count), *read = ARENA_RAW(match->arena, Field, all->field_count);
    lookup->columns = ARENA_RAW(match->arena, size_t, count);
    for (size_t i = 0; i < all->field_count; i++) read[i] = (Field){all->fields[i].name, &type_unused};
    for (size_t i = 0; i < count; i++) {
        const AstItem *item = &items->items[is_star ? 0 : i];
        ptrdiff_t column = is_star ? (ptrdiff_t)i : column_of(match, item->expr);
        if (column < 0) return false;
        lookup->columns[i] = (size_t)column;
        fields[i] = read[column] = all->fields[column];
        if (item->alias.text.len) fields[i].name = arena_str(match->arena, item->alias.text);
        if (!is_star && !item->alias.text.len &&
            !str_equal(fields[i].name, item->expr->path.items[item->expr->path.count - 1].text))
            return false;
        for (size_t earlier = 0; !is_star && earlier < i; earlier++)
            if (str_equal_nocase(fields[earlier].name, fields[i].name)) return false;
    }
    lookup->row = type_row(match->arena, fields, count);
    lookup->read = type_row(match->arena, read, all->field_count);
    return true;
}

static bool is_plain_select(const AstQuery *query) {
    const AstSelect *select = &query->select;
    const AstTable *from = select->from;
    return query->kind == AST_QUERY_SELECT && !query->cte_count && !query->order.count && !query->limit &&
           !query->offset && !query->trigger.position.len && !select->hints.count && !select->distinct &&
           !select->grouped && !select->having && !select->window_count && !select->qualify && select->where && from &&
           from->kind == AST_TABLE_NAME && !from->hints.count && !from->column_aliases.count && !from->as_of;
}

static void release_view(void *lookup) {
    feed_release(((Lookup *)lookup)->view);
    shape_release(((Lookup *)lookup)->shape);
}

const Lookup *lookup_match(Session *session, Arena *arena, const Statement *statement, const Type *types[]) {
    if (statement->kind != STATEMENT_QUERY || statement->explain || !is_plain_select(statement->query)) return NULL;
    const AstSelect *select = &statement->query->select;
    Error ignored;
    const Object *view =
        directory_get(&session->database->directory, NAMES_OF_RELATIONS, &select->from->name, &ignored);
    if (!view || !view->shape || !view->shape->rows.key_count ||
        !principal_may(session->database, &session->who, RIGHT_READ, view->definition.name, view->definition.owner))
        return NULL;
    size_t key_count = view->shape->rows.key_count;
    Lookup *lookup = ARENA_NEW(arena, Lookup);
    *lookup = (Lookup){view->definition.id, feed_hold(view->feed), shape_hold(view->shape),
                       .key = ARENA_ARRAY(arena, KeyPart, key_count)};
    arena_defer(arena, release_view, lookup);
    Match match = {arena, lookup, select->from->alias.text.len ? select->from->alias.text : view->definition.name,
                   types};
    if (!match_condition(&match, select->where) || !match_items(&match, &select->items)) return NULL;
    for (size_t i = 0; i < key_count; i++)
        if (!lookup->key[i].is_set) return NULL;
    for (size_t i = 0; i < statement->parameter_count; i++)
        if (!types[i]) return NULL;
    return lookup;
}

bool lookup_still_holds(const Session *session, const Lookup *lookup) {
    const Object *view = directory_find_id(&session->database->directory, lookup->id);
    return view && shapes_share_rows(view->shape, lookup->shape) &&
           principal_may(session->database, &session->who, RIGHT_READ, view->definition.name, view->definition.owner);
}

const Type *lookup_row(const Lookup *lookup) { return lookup->row; }

/* Empty if a part is NULL, which equals nothing. */
static Str encode_key(const Lookup *lookup, const Column parameters[], Arena *arena) {
    Buf key = {.arena = arena};
    for (const KeyPart *part = lookup->key; part < lookup->key + lookup->shape->rows.key_count; part++) {
        if (part->parameter && column_is_null(&parameters[part->parameter - 1], 0)) return (Str){0};
        if (part->parameter) key_encode(&parameters[part->parameter - 1], 0, &key);
        buf_put(&key, part->encoded);
    }
    return buf_str(&key);
}

typedef struct {
    Run run;
    Lookup lookup; /* its own copy of what it needs */
    Str key;
    Vantage vantage;
    bool has_looked;
    uint64_t commit;
    Batch rows;
    size_t given;
} LookingUp;

/* With the lock. */
static bool look(LookingUp *self, Error *err) {
    const Lookup *lookup = &self->lookup;
    const Contents *contents = feed_contents(lookup->view);
    Arena *arena = &self->run.arena;
    size_t width = lookup->row->field_count, row;
    self->has_looked = true;
    self->commit = lookup->view->commit;
    if (contents->shape != lookup->shape && !shapes_share_rows(contents->shape, lookup->shape))
        return error_set(err, ERR_CHANGED, "the view was given other columns while the query waited for it");
    if (!self->key.len || !row_table_find(contents->table, self->key, &row)) return true;
    Batch stored = row_table_read(contents->table, arena, lookup->read, row, 1);
    Str found = *rows_encode(arena, &stored, lookup->columns, width);
    self->rows = (Batch){1, columns_empty(arena, lookup->row, 1), width};
    row_decode(arena, &found, self->rows.columns, width);
    return true;
}

static RunState reach(LookingUp *self, Error *err) {
    Feed *view = self->lookup.view;
    if (!self->has_looked && !self->vantage.cut && !session_may_read_at_once(self->run.session, view))
        vantage_open(&self->vantage, &self->run, &self->lookup.view, 1, false);
    RunState state = self->vantage.cut ? vantage_reach(&self->vantage, err) : RUN_DONE;
    if (state != RUN_DONE) return state;
    vantage_close(&self->vantage);
    return self->has_looked || look(self, err) ? run_await_sync(&self->run, self->commit, err) : RUN_FAILED;
}

static RunState lookup_next(Run *run, size_t most, Batch *rows, Error *err) {
    LookingUp *self = (LookingUp *)run;
    if (self->given) return RUN_DONE;
    hub_lock(&run->database->hub);
    RunState state = reach(self, err);
    hub_unlock(&run->database->hub);
    if (state != RUN_DONE) return state;
    vantage_give_notices(run->session, self->lookup.view, false);
    return rows_give(&self->rows, &self->given, most, &run->arena, rows);
}

static bool lookup_close(Run *run) {
    LookingUp *self = (LookingUp *)run;
    if (self->vantage.cut) {
        hub_lock(&run->database->hub);
        vantage_close(&self->vantage);
        hub_unlock(&run->database->hub);
    }
    release_view(&self->lookup);
    return true;
}

Run *lookup_start(Session *session, const Lookup *lookup, const Column parameters[], Error *err) {
    static const RunType type = {lookup_next, run_always_cancels, lookup_close};
    if (!session_commit_early(session, lookup->view, err)) return NULL;
    LookingUp *self = run_new(session, &type, "SELECT", sizeof *self);
    Arena *arena = &self->run.arena;
    const Type *row = lookup->row, *read = lookup->read;
    self->run.timeout = session->settings.limits.query_timeout;
    self->lookup = (Lookup){lookup->id,
                            feed_hold(lookup->view),
                            shape_hold(lookup->shape),
                            type_row(arena, row->fields, row->field_count),
                            type_row(arena, read->fields, read->field_count),
                            arena_copy(arena, lookup->columns, row->field_count * sizeof(size_t))};
    self->key = encode_key(lookup, parameters, arena);
    return &self->run;
}
