/* target.c: values travel as text, and are cast to their column's type without its length or its domain. An explicit
 * cast to those would cut a long value short, where the assignment that follows refuses it. */
#include "connector/postgres/target.h"

#include <ctype.h>

#include "base/names.h"

static const char table_sql[] =
    "SELECT c.oid, quote_ident(nspname), format('%I.%I', nspname, relname)"
    " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
    " WHERE relkind IN ('r', 'p', 'v') AND relname IN ($1::name, $2::name)"
    " AND CASE WHEN $3::name IS NULL THEN pg_table_is_visible(c.oid) ELSE nspname IN ($3, $4::name) END"
    " ORDER BY nspname <> $3, relname <> $1 LIMIT 1";

/* A key that is to be deleted is rounded as it was when it was stored, if it is a number, a time or an interval. */
enum { COLUMN_NAME, COLUMN_QUOTED, COLUMN_TYPE, COLUMN_KEY_TYPE };
static const char columns_sql[] =
    "WITH RECURSIVE c (name, type, modifier) AS ("
    " SELECT attname, atttypid, atttypmod FROM pg_catalog.pg_attribute"
    " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped"
    " UNION ALL SELECT name, typbasetype, typtypmod FROM c JOIN pg_catalog.pg_type t ON t.oid = type"
    " WHERE typtype = 'd')"
    " SELECT name, quote_ident(name), format_type(type, -1),"
    " format_type(type, CASE WHEN typcategory IN ('N', 'D', 'T') THEN modifier ELSE -1 END)"
    " FROM c JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype <> 'd'";

const char target_types_sql[] = "SELECT (ARRAY(SELECT (attname, atttypid, atttypmod) FROM pg_catalog.pg_attribute"
                                " WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum),"
                                " (SELECT relpersistence FROM pg_catalog.pg_class WHERE oid = $1))";

/* Among a table, its partitions, and what a view is made of. */
static const char unlogged_sql[] =
    "WITH RECURSIVE r (id) AS (SELECT $1::regclass::oid UNION SELECT part FROM r, LATERAL ("
    " SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = id"
    " UNION ALL SELECT refobjid FROM pg_catalog.pg_rewrite w JOIN pg_catalog.pg_depend ON objid = w.oid"
    " WHERE ev_class = id AND classid = w.tableoid AND refclassid = 'pg_catalog.pg_class'::regclass) p (part))"
    " SELECT id::regclass FROM r JOIN pg_catalog.pg_class ON oid = id WHERE relkind = 'r' AND relpersistence = 'u'";

static bool take_name_part(Arena *arena, Str *rest, NamePart *out) {
    Buf written = {.arena = arena}, folded = {.arena = arena};
    bool is_quoted = false;
    size_t at = 0;
    for (; at < rest->len && (is_quoted || rest->data[at] != '.'); at++) {
        char c = rest->data[at];
        if (is_quoted && str_starts_with(str_from(*rest, at), STR("\"\""))) {
            at++;
        } else if (c == '"') {
            is_quoted = !is_quoted;
            continue;
        }
        buf_putc(&written, c);
        buf_putc(&folded, (char)(is_quoted ? c : tolower((uint8_t)c)));
    }
    *rest = str_from(*rest, at);
    *out = (NamePart){buf_cstr(&folded), buf_cstr(&written)};
    return written.len && !is_quoted && strlen(out->written) == written.len;
}

bool target_name_read(Arena *arena, const Setting *setting, TargetName *out, Error *err) {
    Str rest = setting->value;
    *out = (TargetName){.text = arena_str(arena, rest)};
    bool ok = take_name_part(arena, &rest, &out->table);
    if (ok && rest.len) {
        out->schema = out->table;
        rest = str_from(rest, 1);
        ok = take_name_part(arena, &rest, &out->table);
    }
    if (ok && !rest.len) return true;
    error_at(err, ERR_USAGE, setting->value_position, "'%s' is not the name of a table", excerpt(out->text).text);
    return error_hint(err, "Write orders or shop.orders, with double quotes around a part that holds a dot.");
}

static const char *copied(Arena *arena, const PGresult *result, int column) {
    return arena_str(arena, str_of(pq.getvalue(result, 0, column))).data;
}

/* The target's columns, and which of them each of the sink's is. */
typedef struct {
    const PGresult *result;
    int *rows;
} Match;

static const char *matched(const Match *match, size_t field, int what) {
    return pq.getvalue(match->result, match->rows[field], what);
}

static bool match_columns(Arena *arena, const Target *target, const ChangeShape *shape, Match *match, Error *err) {
    NameIndex names = {.arena = arena};
    for (int row = 0; row < pq.ntuples(match->result); row++)
        name_index_add(&names, str_of(pq.getvalue(match->result, row, COLUMN_NAME)));
    match->rows = ARENA_ARRAY(arena, int, shape->width);
    for (size_t i = 0; i < shape->width; i++) {
        NameMatch found = name_index_find(&names, shape->fields[i].name);
        match->rows[i] = (int)found.number;
        if (found.fit != NAME_ABSENT && !found.ambiguous) continue;
        error_set(err, ERR_DATA, "PostgreSQL's table %s has %s \"%s\"", excerpt(str_of(target->name)).text,
                  found.fit == NAME_ABSENT ? "no column" : "several columns that could be",
                  excerpt(shape->fields[i].name).text);
        return error_hint(err, "It needs a column of the same name for each that is written.");
    }
    return true;
}

static void put_value(const ChangeShape *shape, size_t field, const char *type, Buf *out) {
    const Type *own = shape->fields[field].type, *element = own->kind == TYPE_ARRAY ? own->fields[0].type : NULL;
    if (!element || type_is_nested(element) || (strcmp(type, "json") != 0 && strcmp(type, "jsonb") != 0)) {
        buf_printf(out, "u.c%zu::%s", field, type);
        return;
    }
    const char *via = type_is_number(element) ? "numeric" : element->kind == TYPE_BOOLEAN ? "boolean" : "text";
    buf_printf(out, "to_%s(u.c%zu::%s[])", type, field, via);
}

/* `fields` is NULL for all in order. In a select list, unnest does not gather its rows first. */
static void put_arrays(const size_t *fields, size_t count, Buf *out) {
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%sunnest($%zu::text[]) c%zu", i ? ", " : "(SELECT ", i + 1, fields ? fields[i] : i);
    buf_puts(out, ") u");
}

static void put_conflict(Arena *arena, const ChangeShape *shape, const Match *match, Buf *out) {
    bool *in_key = ARENA_ARRAY(arena, bool, shape->width);
    for (size_t i = 0; i < shape->key_count; i++) {
        buf_printf(out, "%s%s", i ? ", " : " ON CONFLICT (", matched(match, shape->key[i], COLUMN_QUOTED));
        in_key[shape->key[i]] = true;
    }
    size_t updated = 0;
    for (size_t i = 0; i < shape->width; i++) {
        const char *name = matched(match, i, COLUMN_QUOTED);
        if (!in_key[i]) buf_printf(out, "%s%s = excluded.%s", updated++ ? ", " : ") DO UPDATE SET ", name, name);
    }
    if (!updated) buf_puts(out, ") DO NOTHING");
}

static const char *write_sql(Arena *arena, const Target *target, const ChangeShape *shape, const Match *match) {
    Buf out = {.arena = arena};
    buf_printf(&out, "INSERT INTO %s AS t", target->name);
    for (size_t i = 0; i < shape->width; i++)
        buf_printf(&out, "%s%s", i ? ", " : " (", matched(match, i, COLUMN_QUOTED));
    for (size_t i = 0; i < shape->width; i++) {
        buf_puts(&out, i ? ", " : ") SELECT ");
        put_value(shape, i, matched(match, i, COLUMN_TYPE), &out);
    }
    buf_puts(&out, " FROM ");
    put_arrays(NULL, shape->width, &out);
    if (shape->key_count) put_conflict(arena, shape, match, &out);
    return buf_cstr(&out);
}

static const char *delete_sql(Arena *arena, const Target *target, const ChangeShape *shape, const Match *match) {
    Buf out = {.arena = arena};
    buf_printf(&out, "DELETE FROM %s AS t USING ", target->name);
    put_arrays(shape->key, shape->key_count, &out);
    for (size_t i = 0; i < shape->key_count; i++) {
        buf_printf(&out, " %s t.%s = ", i ? "AND" : "WHERE", matched(match, shape->key[i], COLUMN_QUOTED));
        put_value(shape, shape->key[i], matched(match, shape->key[i], COLUMN_KEY_TYPE), &out);
    }
    return buf_cstr(&out);
}

static void queue_with_arrays(Dialog *dialog, Arena *arena, const char *sql, const size_t *fields, size_t count,
                              Changes changes) {
    const char **values = ARENA_ARRAY(arena, const char *, count);
    int *lengths = ARENA_ARRAY(arena, int, count);
    for (size_t i = 0; i < count; i++) {
        Str array = changes_array(arena, changes, fields ? fields[i] : i);
        values[i] = array.data;
        lengths[i] = (int)array.len;
    }
    dialog_queue_binary(dialog, sql, count, values, lengths);
}

/* EXPLAIN checks rights and looks for the unique index, and fires no trigger. */
static bool try_statements(Dialog *dialog, Arena *arena, const Target *target, const ChangeShape *shape, Error *err) {
    queue_with_arrays(dialog, arena, arena_printf(arena, "EXPLAIN %s", target->write_sql).data, NULL, shape->width,
                      (Changes){0});
    if (shape->has_deletes)
        queue_with_arrays(dialog, arena, arena_printf(arena, "EXPLAIN %s", target->delete_sql).data, shape->key,
                          shape->key_count, (Changes){0});
    if (dialog_run(dialog, err)) return true;
    if (!dialog_failed_with(dialog, "42P10")) return false;
    error_set(err, ERR_DATA, "PostgreSQL's table %s has no unique index on just the columns of the PRIMARY KEY",
              excerpt(str_of(target->name)).text);
    return error_hint(err, "Give it a primary key or a unique index on them.");
}

bool table_is_logged(Dialog *dialog, const char *table, Error *err) {
    size_t found = DIALOG_QUEUE(dialog, unlogged_sql, table);
    if (!dialog_run(dialog, err)) return false;
    if (!pq.ntuples(dialog->results[found])) return true;
    error_set(err, ERR_DATA, "PostgreSQL's table %s is UNLOGGED, which is not supported",
              excerpt(str_of(pq.getvalue(dialog->results[found], 0, 0))).text);
    return error_hint(err, "A crash of PostgreSQL would empty it. Use ALTER TABLE ... SET LOGGED.");
}

bool target_find(Dialog *dialog, Arena *arena, const TargetName *name, const ChangeShape *shape, Target *out,
                 Error *err) {
    size_t table = DIALOG_QUEUE(dialog, table_sql, name->table.folded, name->table.written, name->schema.folded,
                                name->schema.written);
    if (!dialog_run(dialog, err)) return false;
    const PGresult *found = dialog->results[table];
    if (!pq.ntuples(found)) {
        error_set(err, ERR_DATA, "PostgreSQL has no table '%s'", excerpt(name->text).text);
        return error_hint(err, "Create it there, or put its schema in 'table-name'.");
    }
    *out = (Target){copied(arena, found, 0), copied(arena, found, 1), copied(arena, found, 2)};
    if (!table_is_logged(dialog, out->name, err)) return false;
    size_t types = DIALOG_QUEUE(dialog, target_types_sql, out->oid);
    size_t columns = DIALOG_QUEUE(dialog, columns_sql, out->oid);
    if (!dialog_run(dialog, err)) return false;
    out->types = copied(arena, dialog->results[types], 0);
    Match match = {dialog->results[columns]};
    if (!match_columns(arena, out, shape, &match, err)) return false;
    out->write_sql = write_sql(arena, out, shape, &match);
    if (shape->key_count) out->delete_sql = delete_sql(arena, out, shape, &match);
    return try_statements(dialog, arena, out, shape, err);
}

void target_queue(Dialog *dialog, Arena *scratch, const Target *target, const ChangeShape *shape, Changes changes) {
    Changes deletes, writes;
    changes_settle(shape, scratch, changes, &deletes, &writes);
    if (deletes.count) queue_with_arrays(dialog, scratch, target->delete_sql, shape->key, shape->key_count, deletes);
    if (writes.count) queue_with_arrays(dialog, scratch, target->write_sql, NULL, shape->width, writes);
}
