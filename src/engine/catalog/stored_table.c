/* stored_table.c: reads and writes that SQL. */
#include "engine/catalog/stored_table.h"

#include "engine/same_script.h"
#include "plan/settings.h"
#include "sql/parser.h"
#include "sql/write_table.h"

Statement *table_parse_stored(Arena *arena, Str sql) {
    Script script;
    bool parsed = sql_parse_script(arena, sql, &script, &(Error){0});
    assert(parsed && script.count == 1);
    return script.statements;
}

Str table_sql(Arena *arena, Str name, const AstTableDefinition *columns, const Settings *settings) {
    Buf sql = {.arena = arena};
    sql_write_table(name, columns, settings, (Str){0}, &sql);
    return buf_str(&sql);
}

static Str url_of(const Settings *settings) {
    const Setting *url = settings_find(settings, "url");
    if (!url) url = settings_find(settings, "properties.bootstrap.servers");
    return url ? url->value : STR("");
}

/* The credentials for a new address must not go to the old one. */
static bool reaches_job(Str key, bool has_moved) {
    return option_is_free(key) && !(has_moved && option_is_credential(key));
}

Str table_with_free_options(Arena *arena, Str frozen, Str current_sql) {
    const Settings *current = &table_parse_stored(arena, current_sql)->settings;
    Statement *table = table_parse_stored(arena, frozen);
    bool has_moved = !str_equal(url_of(current), url_of(&table->settings));
    Settings merged = {0};
    for (size_t i = 0; i < table->settings.count; i++)
        if (!reaches_job(table->settings.items[i].key, has_moved))
            ARENA_PUSH(arena, merged.items, merged.count, table->settings.items[i]);
    for (size_t i = 0; i < current->count; i++)
        if (reaches_job(current->items[i].key, has_moved))
            ARENA_PUSH(arena, merged.items, merged.count, current->items[i]);
    bool is_same = merged.count == table->settings.count;
    for (size_t i = 0; is_same && i < merged.count; i++) {
        const Setting *before = settings_find(&table->settings, arena_str(arena, merged.items[i].key).data);
        is_same = before && str_equal(before->value, merged.items[i].value);
    }
    return is_same ? frozen : table_sql(arena, table->name.items[0].text, &table->table, &merged);
}
