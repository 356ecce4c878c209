/* show.c: the rows of SHOW, for one of PostgreSQL's settings or for all. */
#include "protocol/postgres/connection.h"

const Type *pg_show_row(const PgSettings *settings, Arena *arena, Str name) {
    PgSetting setting;
    if (pg_settings_find(settings, name, &setting))
        return type_row(arena, &(Field){str_of(setting.name), &type_string}, 1);
    Field all[] = {{STR("name"), &type_string}, {STR("setting"), &type_string}, {STR("description"), &type_string}};
    return type_row(arena, all, COUNT_OF(all));
}

static void add_row(Arena *arena, const Str values[], Batch *rows) {
    for (size_t i = 0; i < rows->column_count; i++)
        *(Str *)column_append(arena, &rows->columns[i]) = arena_str(arena, values[i]);
    rows->len++;
}

Batch pg_show(const PgSettings *settings, Arena *arena, Str name) {
    Batch rows = {.columns = ARENA_RAW(arena, Column, 3), .column_count = name.len ? 1 : 3};
    for (size_t i = 0; i < rows.column_count; i++) rows.columns[i] = column_empty(arena, &type_string, 1);
    PgSetting setting;
    if (pg_settings_find(settings, name, &setting)) add_row(arena, &setting.value, &rows);
    for (size_t i = 0; !name.len && pg_settings_at(settings, i, &setting); i++)
        add_row(arena, (Str[]){str_of(setting.name), setting.value, str_of(setting.help)}, &rows);
    return rows;
}
