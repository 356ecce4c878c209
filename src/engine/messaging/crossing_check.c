/* crossing_check.c: rights are checked when a definition is written, as a job's are. */
#include "engine/messaging/crossing_check.h"

#include "engine/messaging/crossing.h"
#include "engine/messaging/outgoing.h"
#include "plan/scope.h"

static Span position_of(const Settings *settings, const char *key) {
    const Setting *setting = settings_find(settings, key);
    return setting ? setting->value_position : (Span){0};
}

static bool has_rights(Binding *binding, const Settings *settings, const CrossingSpec *spec, Error *err) {
    for (size_t i = 0; i < spec->filter_count; i++)
        if (!require_right(binding->database, binding->who, RIGHT_READ, spec->filters[i], (Str){0},
                           position_of(settings, "subjects"), err))
            return false;
    return !spec->subject.count || require_right(binding->database, binding->who, RIGHT_WRITE,
                                                 template_as_filter(&binding->arena, &spec->subject), (Str){0},
                                                 position_of(settings, "publish"), err);
}

static bool is_in_key(const PlanTable *table, Str column) {
    for (size_t i = 0; i < table->key_count; i++)
        if (str_equal_nocase(table->stored->fields[table->key[i]].name, column)) return true;
    return false;
}

/* `table` is NULL for a view, whose changes tell all of the row that they take back. */
static bool knows_columns(const Template *subject, const Type *row, const PlanTable *table, Span position, Error *err) {
    for (size_t i = 0; i < subject->count; i++) {
        Str column = subject->levels[i].column;
        if (!column.data) continue;
        if (type_find_field(row, column) < 0) {
            error_no_column(err, (AstName){column, position}, row, table ? "the table" : "the view");
            return error_prefix(err, "'publish': ");
        }
        if (!table || !table_replaces_rows(table) || is_in_key(table, column)) continue;
        error_at(err, ERR_UNSUPPORTED, position,
                 "'publish' cannot name \"%s\", which is outside the PRIMARY KEY: a record does not tell which "
                 "subject the row that it replaces had",
                 excerpt(column).text);
        return error_hint(err, "Name only the key's columns, or publish a materialized view of the table.");
    }
    return true;
}

static bool check(Binding *binding, const Settings *settings, const Type *row, const PlanTable *table, Error *err) {
    CrossingSpec spec;
    return crossing_spec_read(&binding->arena, settings, &spec, err) &&
           knows_columns(&spec.subject, row, table, position_of(settings, "publish"), err) &&
           has_rights(binding, settings, &spec, err);
}

bool crossing_check_table(Binding *binding, const Settings *settings, const CatalogEntry *table, Error *err) {
    size_t count = table->definition.column_count;
    Field *names = ARENA_RAW(&binding->arena, Field, count);
    for (size_t i = 0; i < count; i++) names[i] = (Field){table->definition.columns[i].name.text, &type_string};
    return check(binding, settings, type_row(&binding->arena, names, count), table->table, err);
}

bool crossing_check_view(Binding *binding, const Settings *settings, const Plan *plan, Error *err) {
    return check(binding, settings, plan->sink->stored, NULL, err);
}
