/* rewrite.c: PostgreSQL's functions about the connection and the catalog, written out in a query's tree. */
#include <ctype.h>

#include "protocol/postgres/catalog/rows.h"
#include "protocol/postgres/catalog/walk.h"
#include "sql/parser.h"
#include "sql/write_table.h"

enum { MOST_NESTED = 3 }; /* a body may repeat its argument, so each level multiplies the size of the tree */

typedef struct {
    Walk walk;
    const PgAsker *asker;
    Arena *arena;
    AstExprs *parameters; /* the statement's */
    int nested;
    bool failed;
    Error *err;
} Rewrite;

/* What a call stands for, as weir's SQL, in which $n is an argument. It is given a string literal, if it takes one. */
typedef bool Writer(Rewrite *r, Str literal, Buf *sql);

typedef struct {
    const char *name;
    size_t least, most; /* arguments */
    const char *sql;
    Writer *write; /* where the SQL is not fixed */
    bool literal;  /* its argument must be one */
    bool bare;     /* may be written without parentheses */
} CatalogFunction;

static bool write_string(Str text, Buf *sql) {
    sql_write_string(text, sql);
    return true;
}

static bool write_user(Rewrite *r, UNUSED Str literal, Buf *sql) {
    return write_string(pg_settings_user(r->asker->settings), sql);
}

static bool write_database(Rewrite *r, UNUSED Str literal, Buf *sql) {
    return write_string(pg_settings_database(r->asker->settings), sql);
}

static bool write_pid(Rewrite *r, UNUSED Str literal, Buf *sql) {
    buf_printf(sql, "%d", r->asker->pid);
    return true;
}

static bool write_setting(Rewrite *r, Str name, Buf *sql) {
    PgSetting setting;
    if (pg_settings_find(r->asker->settings, name, &setting)) return write_string(setting.value, sql);
    return error_set(r->err, ERR_NAME, "there is no setting \"%s\"", excerpt(name).text);
}

static bool write_quoting(UNUSED Rewrite *r, UNUSED Str literal, Buf *sql) {
    buf_printf(sql,
               "IF(REGEXP($1, '^(?!(?i:%s|current_.*|localtime.*|session_user)$)[a-z_][a-z0-9_]*\\z'), $1, "
               "'\"' || REPLACE($1, '\"', '\"\"') || '\"')",
               reserved_words);
    return true;
}

static bool is_quoted(AstName name) { return name.position.len != name.text.len; }

static const AstNames *parse_name(Rewrite *r, Str text) {
    const AstExpr *name = sql_parse_expression(r->arena, text, r->err);
    if (name && name->kind == AST_COLUMN) return &name->path;
    error_set(r->err, ERR_DATA, "\"%s\" is not a name", excerpt(text).text);
    return NULL;
}

static bool write_parts(Rewrite *r, Str text, Buf *sql) {
    const AstNames *path = parse_name(r, text);
    for (size_t i = 0; path && i < path->count; i++) {
        buf_puts(sql, i ? ", " : "ARRAY[");
        buf_puts(sql, is_quoted(path->items[i]) ? "(" : "LOWER(");
        write_string(path->items[i].text, sql);
        buf_puts(sql, i + 1 < path->count ? ")" : ")]");
    }
    return path;
}

/* 0 if there is none. */
static int64_t find_relation(Rewrite *r, const AstNames *path) {
    if (path->count > 2) return 0;
    Str name = path->items[path->count - 1].text, schema = path->count == 2 ? path->items[0].text : (Str){0};
    const CatalogTable *table = catalog_table_find(schema, name);
    if (table) return table->oid;
    Rows rows = {.relations = session_relations(r->asker->session, r->arena)};
    EACH_RELATION(relation, &rows) {
        bool in_schema = schema.len ? str_equal_nocase(schema, str_of(relation_schema(relation))) : !relation->system;
        if (in_schema && str_equal_nocase(name, relation->name)) return relation_oid(relation);
    }
    return 0;
}

static bool write_oid_or_null(Rewrite *r, Str text, Buf *sql) {
    const AstNames *path = parse_name(r, text);
    if (path) buf_printf(sql, "NULLIF(CAST(%lld AS BIGINT), 0)", (long long)find_relation(r, path));
    return path;
}

static bool write_oid(Rewrite *r, Str text, Buf *sql) {
    if (text.len && is_digit(text.data[0])) {
        buf_puts(sql, "CAST($1 AS BIGINT)");
        return true;
    }
    const AstNames *path = parse_name(r, text);
    if (!path) return false;
    if (find_relation(r, path)) return write_oid_or_null(r, text, sql);
    return error_set(r->err, ERR_NO_TABLE, "there is no table or view \"%s\"", excerpt(text).text);
}

/* The `value` of the row whose two keys are those given. Its columns are renamed, lest they hide the arguments'. */
#define LOOKUP(value, table, key, given, second_key, second_given)                                                     \
    "(SELECT `=value` FROM (SELECT " value " AS `=value`, " key " AS `=key`, " second_key " AS `=second` FROM "        \
    "pg_catalog." table ") WHERE `=key` = " given " AND `=second` = " second_given ")"
#define BY_OID(value, table) LOOKUP(value, table, "oid", "$1", "0", "0")
#define DEFINITION(part) LOOKUP("definition", "pg_weir_definitions", "oid", "$1", "part", part)
#define DESCRIPTION(part) LOOKUP("description", "pg_description", "objoid", "$1", "objsubid", part)

/* A modifier is 4 more than a length, or than a precision and a scale of 16 bits each; for a time it is the digits. */
#define MODIFIER                                                                                                       \
    "CASE WHEN COALESCE($2, -1) < 0 THEN '' WHEN $1 IN (1700, 1231) THEN PRINTF('(%d,%d)', (CAST($2 AS INT) - 4) / "   \
    "65536, (CAST($2 AS INT) - 4) % 65536) ELSE PRINTF('(%d)', CAST($2 AS INT) - IF($1 IN (1042, 1043, 1014, 1015), "  \
    "4, 0)) END"

static const CatalogFunction functions[] = {
    {"array_length", 2, 2, "IF($2 = 1, NULLIF(CARDINALITY($1), 0), NULL)"},
    {"array_to_string", 2, 2, "ARRAY_JOIN($1, $2)"},
    {"col_description", 2, 2, DESCRIPTION("$2")},
    {"current_catalog", .write = write_database, .bare = true},
    {"current_database", .write = write_database},
    {"current_role", .write = write_user, .bare = true},
    {"current_schema", .sql = "'public'", .bare = true},
    {"current_schemas", 1, 1, "IF($1, ARRAY['pg_catalog', 'public'], ARRAY['public'])"},
    {"current_setting", 1, 1, .write = write_setting, .literal = true},
    {"current_user", .write = write_user, .bare = true},
    {"format_type", 2, 2, "REPLACE(" BY_OID("spelling", "pg_weir_type_names") ", '%', " MODIFIER ")"},
    {"obj_description", 1, 2, DESCRIPTION("0")},
    {"parse_ident", 1, 1, .write = write_parts, .literal = true},
    {"pg_backend_pid", .write = write_pid},
    {"pg_encoding_to_char", 1, 1, "IF($1 = 6, 'UTF8', '')"},
    {"pg_get_constraintdef", 1, 2, DEFINITION("-1")},
    {"pg_get_expr", 2, 3, "$1"},
    {"pg_get_indexdef", 1, 1, DEFINITION("0")},
    {"pg_get_indexdef", 3, 3, DEFINITION("$2")},
    {"pg_get_userbyid", 1, 1, BY_OID("name", "pg_weir_owners")},
    {"pg_get_viewdef", 1, 2, DEFINITION("0")},
    {"pg_is_in_recovery", .sql = "FALSE"},
    {"pg_table_is_visible", 1, 1, BY_OID("relnamespace = 2200", "pg_class")},
    {"pg_type_is_visible", 1, 1, BY_OID("TRUE", "pg_type")},
    {"quote_ident", 1, 1, .write = write_quoting},
    {"regclass", 1, 1, .write = write_oid, .literal = true},
    {"session_user", .write = write_user, .bare = true},
    {"shobj_description", 2, 2, DESCRIPTION("0")},
    {"to_regclass", 1, 1, .write = write_oid_or_null, .literal = true},
    {"to_regtype", 1, 1,
     "(SELECT `=oid` FROM (SELECT oid AS `=oid`, ARRAY[name, REPLACE(spelling, '%', '')] AS `=names` FROM "
     "pg_catalog.pg_weir_type_names) WHERE ARRAY_CONTAINS(`=names`, LOWER($1)))"},
    {"version", .sql = "'PostgreSQL " PG_SERVER_VERSION "'"},
};

static const CatalogFunction *function_of(const AstExpr *expr) {
    bool bare = expr->kind == AST_COLUMN && expr->path.count == 1 && !is_quoted(expr->path.items[0]);
    if (!bare && expr->kind != AST_CALL) return NULL;
    if (expr->call.over || expr->call.filter || expr->call.distinct || expr->call.order.count) return NULL;
    Str name = bare ? expr->path.items[0].text : expr->text;
    int initial = tolower((unsigned char)name.data[0]);
    for (const CatalogFunction *f = functions; f < functions + COUNT_OF(functions); f++)
        if ((f->bare || !bare) && initial == f->name[0] && expr->args.count >= f->least &&
            expr->args.count <= f->most && str_equal_nocase(name, str_of(f->name)))
            return f;
    return NULL;
}

static void overwrite(Rewrite *r, AstExpr *expr, const AstExpr *with) {
    *expr = *with;
    if (expr->kind == AST_PARAMETER) ARENA_PUSH(r->arena, r->parameters->items, r->parameters->count, expr);
}

typedef struct {
    Walk walk;
    Rewrite *rewrite;
    const AstExpr *call;
} Substitution;

static void substitute(Walk *walk, AstExpr *expr) {
    const Substitution *self = (Substitution *)walk;
    const AstExpr *call = self->call;
    walk_parts(walk, expr);
    expr->position = call->position;
    if (expr->query) expr->query->position = call->position;
    if (expr->kind == AST_PARAMETER) overwrite(self->rewrite, expr, call->args.items[expr->value - 1]);
}

static bool expand(Rewrite *r, const CatalogFunction *function, AstExpr *call) {
    if (r->nested >= MOST_NESTED)
        return error_set(r->err, ERR_LIMIT, "catalog functions may be nested at most %d deep", MOST_NESTED);
    Buf sql = {.arena = r->arena};
    if (function->write) {
        const AstExpr *argument = function->literal ? call->args.items[0] : NULL;
        if (argument && argument->kind != AST_STRING)
            return error_set(r->err, ERR_UNSUPPORTED, "%s takes only a string literal", function->name);
        if (!function->write(r, argument ? argument->text : (Str){0}, &sql)) return false;
    }
    AstExpr *body = sql_parse_expression(r->arena, function->sql ? str_of(function->sql) : buf_str(&sql), r->err);
    if (!body) return false;
    Substitution substitution = {{substitute}, r, call};
    substitute(&substitution.walk, body);
    overwrite(r, call, body);
    return true;
}

static void rewrite_expr(Walk *walk, AstExpr *expr) {
    Rewrite *r = (Rewrite *)walk;
    const CatalogFunction *function = function_of(expr);
    r->nested += function != NULL;
    walk_parts(walk, expr);
    r->nested -= function != NULL;
    if (!function || r->failed || expand(r, function, expr)) return;
    r->failed = true;
    r->err->position = expr->position;
}

/* PostgreSQL names a column after its function, also through casts. */
static void name_item(AstItem *item) {
    const AstExpr *expr = item->expr;
    while (expr->kind == AST_CAST) expr = expr->args.items[0];
    const CatalogFunction *function = item->alias.text.len ? NULL : function_of(expr);
    if (function) item->alias = (AstName){str_of(function->name), expr->position};
}

bool pg_catalog_rewrite(const PgAsker *asker, Arena *arena, Statement *statement, Error *err) {
    Rewrite r = {{rewrite_expr, name_item}, asker, arena, &statement->parameters, .err = err};
    walk_query(&r.walk, statement->query);
    return !r.failed;
}
