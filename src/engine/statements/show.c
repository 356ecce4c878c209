/* show.c: users' text goes into the query only as a string literal. */
#include "engine/statements/show.h"

#include "engine/statements/command.h"
#include "sql/write_table.h"

bool is_show(const Statement *statement) {
    return statement->kind == STATEMENT_SHOW || statement->kind == STATEMENT_SHOW_CREATE ||
           statement->kind == STATEMENT_DESCRIBE;
}

#define OBJECTS(condition) "SELECT name, owner, comment FROM weir.objects WHERE " condition

static void write_list(const Statement *show, Buf *sql) {
    static const char *const queries[] = {
        [AST_OBJECT_TABLE] = OBJECTS("kind = 'table'"),
        [AST_OBJECT_VIEW] = "SELECT name, kind, owner, comment FROM weir.objects WHERE kind LIKE '%view'",
        [AST_OBJECT_MATERIALIZED_VIEW] = OBJECTS("kind = 'materialized view'"),
        [AST_OBJECT_FUNCTION] = OBJECTS("kind = 'function'"),
        [AST_OBJECT_MACRO] = OBJECTS("kind = 'macro'"),
        [AST_OBJECT_JOB] = "SELECT name, kind, state, lag, watermark, error FROM weir.jobs WHERE TRUE",
        [AST_OBJECT_TOPIC] =
            "SELECT * FROM (SELECT name, COUNT(*) AS partitions, SUM(end_offset - start_offset) AS records, "
            "SUM(bytes) AS bytes FROM weir.topics GROUP BY name) WHERE TRUE",
        [AST_OBJECT_USER] = "SELECT * FROM weir.users WHERE TRUE",
        [AST_OBJECT_GRANT] = "SELECT * FROM weir.grants WHERE TRUE",
        [AST_OBJECT_QUEUE] =
            "SELECT name, ready, unacknowledged, consumers, durable, arguments FROM weir.queues WHERE TRUE",
        [AST_OBJECT_EXCHANGE] = "SELECT * FROM weir.exchanges WHERE TRUE",
        [AST_OBJECT_BINDING] = "SELECT * FROM weir.bindings WHERE TRUE",
        [AST_OBJECT_SUBSCRIPTION] = "SELECT * FROM weir.subscriptions WHERE TRUE",
    };
    buf_puts(sql, queries[show->object]);
    if (show->user.text.len || show->pattern.position.len) {
        buf_puts(sql, show->user.text.len                  ? " AND user_name = "
                      : show->object == AST_OBJECT_BINDING ? " AND destination ILIKE "
                                                           : " AND name ILIKE ");
        sql_write_string(show->user.text.len ? show->user.text : show->pattern.text, sql);
    }
    buf_puts(sql, show->object == AST_OBJECT_GRANT          ? " ORDER BY 1, 3, 2"
                  : show->object == AST_OBJECT_BINDING      ? " ORDER BY 1, 2, 3, 4, 5, 6"
                  : show->object == AST_OBJECT_SUBSCRIPTION ? " ORDER BY 1, 2, 3"
                                                            : " ORDER BY 1");
}

#define COLUMNS "SELECT name, type, nullable, in_key, computed, comment FROM weir.columns WHERE relation = "

static bool write_own_description(Binding *binding, Buf *sql, Error *err) {
    const Reference *table = binding_refer(binding, &binding->statement->name, RIGHT_READ, err);
    if (!table) return false;
    buf_puts(sql, COLUMNS "LOWER(");
    sql_write_string(table->use.name, sql);
    buf_puts(sql, ") ORDER BY position");
    return true;
}

static bool write_description(Session *session, Binding *binding, Buf *sql, Error *err) {
    const Statement *show = binding->statement;
    const AstNames *path = &show->name;
    bool describes = show->kind == STATEMENT_DESCRIBE;
    if (describes && path->count > 1 && str_equal_nocase(path->items[path->count - 2].text, STR("weir")))
        return write_own_description(binding, sql, err);
    const Object *object = object_named(session->database, show->object, path, err);
    if (!object) return false;
    const Definition *named = &object->definition;
    if (!principal_sees(session->database, &session->who, named))
        return require_right(session->database, &session->who, RIGHT_READ, named->name, named->owner, path->position,
                             err);
    bool of_job = show->object == AST_OBJECT_JOB || named->kind == OBJECT_JOB;
    if (!describes)
        buf_printf(sql,
                   "SELECT definition FROM weir.objects WHERE kind = '%s' AND name = ", object_kind_name(named->kind));
    if (describes) buf_puts(sql, of_job ? "SELECT * FROM weir.jobs WHERE name = " : COLUMNS);
    sql_write_string(named->name, sql);
    if (describes && !of_job) buf_puts(sql, " ORDER BY position");
    return true;
}

Str show_as_query(Session *session, Binding *binding, Error *err) {
    Buf sql = {.arena = &binding->arena};
    if (binding->statement->kind == STATEMENT_SHOW) write_list(binding->statement, &sql);
    return sql.len || write_description(session, binding, &sql, err) ? buf_str(&sql) : (Str){0};
}
