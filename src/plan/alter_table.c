/* alter_table.c: applies alterations one by one, and refuses those that would change what stored rows mean. */
#include "plan/alter_table.h"

#include "base/suggest.h"
#include "function/call.h"
#include "plan/settings.h"

typedef struct {
    Arena *arena;
    const AstTableDefinition *before;
    AstTableDefinition table;
    Settings settings;
    Span position; /* of the alteration under way */
    Error *err;
} Altering;

static const char copy_hint[] = "Create a new table, and fill it with INSERT INTO … SELECT.";

static bool number_widens(const Type *from, const Type *to) {
    if (to->kind == TYPE_DECIMAL && from->kind <= TYPE_DECIMAL) {
        Arena scratch = {0};
        from = type_as_decimal(&scratch, from);
        bool fits = to->scale >= from->scale && to->precision - to->scale >= from->precision - from->scale;
        arena_free(&scratch);
        return fits;
    }
    if (to->kind == TYPE_DOUBLE) return from->kind <= TYPE_INT || type_is_floating(from);
    return type_is_integer(to) ? from->kind <= to->kind : from->kind == to->kind;
}

static bool row_widens(const Type *from, const Type *to) {
    for (size_t i = 0; i < from->field_count; i++) {
        bool in_place = i < to->field_count && str_equal(from->fields[i].name, to->fields[i].name);
        ptrdiff_t field = in_place ? (ptrdiff_t)i : type_find_field(to, from->fields[i].name);
        if (field < 0 || !type_widens(from->fields[i].type, to->fields[field].type)) return false;
    }
    return true;
}

bool type_widens(const Type *from, const Type *to) {
    if (type_is_number(from) && type_is_number(to)) return number_widens(from, to);
    if (from->kind != to->kind) return false;
    switch (to->kind) {
    case TYPE_ROW: return row_widens(from, to);
    case TYPE_ARRAY: return type_widens(from->fields[0].type, to->fields[0].type);
    case TYPE_MAP:
        return type_equal(from->fields[0].type, to->fields[0].type) &&
               type_widens(from->fields[1].type, to->fields[1].type);
    case TYPE_STRING:
    case TYPE_BYTES:
        if (to->padded) return type_equal(from, to);
        return !to->length || (from->length && from->length <= to->length);
    default: return from->precision <= to->precision;
    }
}

static AstColumn *find_column(const AstTableDefinition *table, Str name) {
    AstColumn *found = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        if (str_equal(table->columns[i].name.text, name)) return &table->columns[i];
        if (!found && str_equal_nocase(table->columns[i].name.text, name)) found = &table->columns[i];
    }
    return found;
}

static AstColumn *get_column(const Altering *self, AstName name) {
    AstColumn *column = find_column(&self->table, name.text);
    if (column) return column;
    error_at(self->err, ERR_NO_COLUMN, name.position, "the table has no column \"%s\"", excerpt(name.text).text);
    Suggestion suggestion = {.wanted = name.text};
    for (size_t i = 0; i < self->table.column_count; i++) suggest_offer(&suggestion, self->table.columns[i].name.text);
    suggest_hint(&suggestion, self->err);
    return NULL;
}

static bool refuse(const Altering *self, const AstColumn *column, const char *why, const char *hint) {
    error_at(self->err, ERR_TYPE, self->position, "column \"%s\" %s", excerpt(column->name.text).text, why);
    return error_hint(self->err, "%s", hint);
}

static bool names_column(const Altering *self, Str name, const AstColumn *column) {
    return str_equal_nocase(name, column->name.text) && find_column(&self->table, name) == column;
}

static bool is_listed(const Altering *self, AstNames names, const AstColumn *column) {
    for (size_t i = 0; i < names.count; i++)
        if (names_column(self, names.items[i].text, column)) return true;
    return false;
}

static bool reads_column(const Altering *self, const AstExpr *expr, const AstColumn *column) {
    if (!expr) return false;
    if (expr->kind == AST_COLUMN) return names_column(self, expr->path.items[0].text, column);
    for (size_t i = 0; i < expr->args.count; i++)
        if (reads_column(self, expr->args.items[i], column)) return true;
    return false;
}

static bool check_not_key(const Altering *self, const AstColumn *column) {
    if (is_listed(self, self->table.primary_key, column))
        return refuse(self, column, "is in the PRIMARY KEY, by which stored rows replace each other", copy_hint);
    if (is_listed(self, self->table.partitioned_by, column))
        return refuse(self, column, "is in PARTITIONED BY, by which the rows were stored", copy_hint);
    return true;
}

static bool check_widens(const Altering *self, const AstColumn *stored, const Type *type) {
    if (type_widens(stored->type, type)) return true;
    error_at(self->err, ERR_TYPE, self->position, "column \"%s\" is stored as %s, which cannot be read as %s",
             excerpt(stored->name.text).text, type_name(stored->type).text, type_name(type).text);
    return error_hint(self->err, "A type can only widen, as from INT to BIGINT. Add a column of another name.");
}

static Str option_value(const Settings *settings, const char *key, Str fallback) {
    const Setting *setting = settings_find(settings, key);
    return setting ? setting->value : fallback;
}

static bool check_read_by_name(const Altering *self, const AstColumn *column) {
    if (!str_equal_nocase(option_value(&self->settings, "format", STR("")), STR("csv"))) return true;
    return refuse(self, column, "would move the fields of the stored rows, which are CSV", copy_hint);
}

static bool refuse_not_null(const Altering *self, const AstColumn *column) {
    return refuse(self, column, "cannot become NOT NULL, since stored rows may have no value for it",
                  "Leave NOT NULL out. A computed column with COALESCE gives those rows a value.");
}

static bool add_column(Altering *self, const AstAlteration *alteration) {
    const AstColumn *column = &alteration->column;
    if (find_column(&self->table, column->name.text))
        return alteration->if_not_exists || error_at(self->err, ERR_EXISTS, column->name.position,
                                                     "column \"%s\" already exists", excerpt(column->name.text).text);
    if (column->kind == AST_COLUMN_PHYSICAL) {
        if (column->not_null) return refuse_not_null(self, column);
        const AstColumn *dropped = find_column(self->before, column->name.text);
        if (dropped && dropped->kind == AST_COLUMN_PHYSICAL && !check_widens(self, dropped, column->type)) return false;
        if (!check_read_by_name(self, column)) return false;
    }
    self->table.columns[self->table.column_count++] = *column;
    return true;
}

static bool check_unused(const Altering *self, const AstColumn *column) {
    const AstTableDefinition *table = &self->table;
    if (table->watermark &&
        (names_column(self, table->watermark_column.text, column) || reads_column(self, table->watermark, column)))
        return refuse(self, column, "is used by the watermark", "DROP WATERMARK first.");
    for (size_t i = 0; i < table->column_count; i++) {
        const AstColumn *other = &table->columns[i];
        if (other == column || !reads_column(self, other->expr, column)) continue;
        Str why = arena_printf(self->arena, "is used by the computed column \"%s\"", excerpt(other->name.text).text);
        return refuse(self, column, why.data, "Drop that first.");
    }
    return true;
}

static bool drop_column(Altering *self, const AstAlteration *alteration) {
    if (alteration->if_exists && !find_column(&self->table, alteration->column.name.text)) return true;
    AstColumn *column = get_column(self, alteration->column.name);
    if (!column || !check_not_key(self, column) || !check_unused(self, column)) return false;
    if (column->kind == AST_COLUMN_PHYSICAL && !check_read_by_name(self, column)) return false;
    const AstColumn *end = self->table.columns + --self->table.column_count;
    memmove(column, column + 1, (size_t)(end - column) * sizeof *column);
    return true;
}

static bool check_stored_change(const Altering *self, const AstColumn *old, const AstColumn *column) {
    if ((old->kind == AST_COLUMN_PHYSICAL) != (column->kind == AST_COLUMN_PHYSICAL))
        return refuse(self, old, "cannot change between stored and computed", "Add a column of another name.");
    if (old->kind != AST_COLUMN_PHYSICAL) return true;
    if (!type_equal(old->type, column->type) && !check_not_key(self, old)) return false;
    if (column->not_null && !old->not_null && !is_listed(self, self->table.primary_key, old))
        return refuse_not_null(self, old);
    return check_widens(self, old, column->type);
}

static bool change_column(Altering *self, const AstAlteration *alteration) {
    AstColumn *old = get_column(self, alteration->column.name);
    if (!old) return false;
    AstColumn column = alteration->kind == AST_MODIFY_COLUMN ? alteration->column : *old;
    if (alteration->kind != AST_MODIFY_COLUMN && old->kind == AST_COLUMN_COMPUTED)
        return refuse(self, old, "is computed, and has the type of its expression", "Write MODIFY name AS expression.");
    if (alteration->kind == AST_RETYPE_COLUMN) {
        column.type = alteration->column.type;
        column.not_null |= alteration->column.not_null;
    } else if (alteration->kind == AST_DROP_NOT_NULL) {
        if (is_listed(self, self->table.primary_key, old)) return check_not_key(self, old);
        column.not_null = false;
    }
    if (!check_stored_change(self, old, &column)) return false;
    column.name = old->name;
    if (!column.comment.data) column.comment = old->comment;
    *old = column;
    return true;
}

static bool set_watermark(Altering *self, const AstColumn *watermark) {
    if (watermark->expr && !get_column(self, watermark->name)) return false;
    if (!watermark->expr && !self->table.watermark)
        return error_at(self->err, ERR_NAME, self->position, "the table has no watermark");
    self->table.watermark_column = watermark->name;
    self->table.watermark = watermark->expr;
    self->table.watermark_sql = watermark->expr_sql;
    return true;
}

static bool check_option_kept(const Altering *self, const Settings *after, const char *key, Str fallback) {
    if (str_equal_nocase(option_value(&self->settings, key, fallback), option_value(after, key, fallback))) return true;
    error_at(self->err, ERR_TYPE, self->position, "'%s' cannot change, since it says how the stored rows are read",
             key);
    return error_hint(self->err, "%s", copy_hint);
}

static bool change_options(Altering *self, const AstAlteration *alteration) {
    const Settings *named = &alteration->settings;
    bool resets = alteration->kind == AST_RESET_OPTIONS;
    for (size_t i = 0; resets && i < named->count; i++)
        if (!settings_find(&self->settings, arena_str(self->arena, named->items[i].key).data))
            return error_at(self->err, ERR_USAGE, named->items[i].key_position, "the table does not set '%s'",
                            excerpt(named->items[i].key).text);
    Settings after = settings_merge(self->arena, &self->settings, named);
    if (resets) after.count -= named->count; /* they come last */
    if (!check_option_kept(self, &after, "connector", STR("")) ||
        !check_option_kept(self, &after, "format", STR("json")))
        return false;
    self->settings = after;
    return true;
}

static bool apply(Altering *self, const AstAlteration *alteration) {
    self->position = alteration->position;
    switch (alteration->kind) {
    case AST_ADD_COLUMN: return add_column(self, alteration);
    case AST_DROP_COLUMN: return drop_column(self, alteration);
    case AST_MODIFY_COLUMN:
    case AST_RETYPE_COLUMN:
    case AST_DROP_NOT_NULL: return change_column(self, alteration);
    case AST_SET_WATERMARK:
    case AST_DROP_WATERMARK: return set_watermark(self, &alteration->column);
    case AST_SET_OPTIONS:
    case AST_RESET_OPTIONS: break;
    }
    return change_options(self, alteration);
}

static bool has_stored_column(const AstTableDefinition *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].kind == AST_COLUMN_PHYSICAL) return true;
    return false;
}

bool table_alter(Arena *arena, const Statement *alter, AstTableDefinition *definition, Settings *settings, Error *err) {
    if (alter->alteration_count > ALTER_MAX_ALTERATIONS)
        return error_at(err, ERR_LIMIT, alter->name.position, "one ALTER TABLE may make at most %d changes",
                        ALTER_MAX_ALTERATIONS);
    Altering self = {.arena = arena, .before = definition, .table = *definition, .settings = *settings, .err = err};
    self.table.columns = ARENA_ARRAY(arena, AstColumn, definition->column_count + alter->alteration_count);
    for (size_t i = 0; i < definition->column_count; i++) self.table.columns[i] = definition->columns[i];
    for (size_t i = 0; i < alter->alteration_count; i++)
        if (!apply(&self, &alter->alterations[i])) return false;
    if (!has_stored_column(&self.table)) {
        error_at(err, ERR_TYPE, self.position, "the table would have no stored column left");
        return error_hint(err, "Use DROP TABLE to be rid of it.");
    }
    *definition = self.table;
    *settings = self.settings;
    return true;
}
