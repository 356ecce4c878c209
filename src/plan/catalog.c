/* catalog.c: looks up, adds and drops tables and views, which share one set of names. */
#include "plan/catalog.h"

static const char *kind_of(const CatalogEntry *entry) { return entry->table ? "table" : "view"; }

bool catalog_name(const AstNames *path, AstName *out, Error *err) {
    static const char *const containers[] = {"default_database", "default_catalog"};
    *out = path->items[path->count - 1];
    for (size_t i = 0; i + 1 < path->count; i++) {
        AstName part = path->items[path->count - 2 - i];
        if (i < COUNT_OF(containers) && str_equal_nocase(part.text, str_of(containers[i]))) continue;
        error_at(err, ERR_NAME, part.position, "there is no %s \"%s\"", i ? "catalog" : "database",
                 excerpt(part.text).text);
        return error_hint(err, "Name a table by itself, or a file in single quotes: FROM 'events.jsonl'.");
    }
    return true;
}

CatalogEntry *catalog_find(const Catalog *catalog, Str name) {
    NameMatch match = name_index_find(&catalog->names, name);
    if (match.fit == NAME_ABSENT) return NULL;
    if (catalog->entries[match.number]) return catalog->entries[match.number];
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->entries[i] && str_equal_nocase(catalog->entries[i]->name, name)) return catalog->entries[i];
    return NULL;
}

bool catalog_refuse_missing(const Catalog *catalog, AstName name, Suggestion suggestion, Error *err) {
    error_at(err, ERR_NO_TABLE, name.position, "table \"%s\" does not exist", excerpt(name.text).text);
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->entries[i]) suggest_offer(&suggestion, catalog->entries[i]->name);
    if (!suggestion.best.len && memchr(name.text.data, '.', name.text.len))
        return error_hint(err, "Name a file in single quotes: FROM '%s'.", excerpt(name.text).text);
    return suggest_hint(&suggestion, err);
}

CatalogEntry *catalog_get(const Catalog *catalog, const AstNames *path, bool to_write, Error *err) {
    if (catalog->service.get) return catalog->service.get(catalog->service.context, path, true, to_write, err);
    AstName name;
    if (!catalog_name(path, &name, err)) return NULL;
    CatalogEntry *entry = catalog_find(catalog, name.text);
    if (!entry) catalog_refuse_missing(catalog, name, (Suggestion){.wanted = name.text}, err);
    return entry;
}

CatalogEntry *catalog_entry_of(Arena *arena, const PlanTable *table) {
    size_t count = table->stored->field_count;
    CatalogEntry *entry = ARENA_NEW(arena, CatalogEntry);
    *entry = (CatalogEntry){table->name, table, {ARENA_ARRAY(arena, AstColumn, count), count}};
    for (size_t i = 0; i < count; i++)
        entry->definition.columns[i] =
            (AstColumn){.name = {table->stored->fields[i].name}, .type = table->stored->fields[i].type};
    return entry;
}

bool catalog_prepare(const Catalog *catalog, const Statement *create, AstName *name, bool *skip, Error *err) {
    if (!catalog_name(&create->name, name, err)) return false;
    NameMatch match = name_index_find(&catalog->names, name->text);
    const CatalogEntry *entry = match.fit == NAME_EXACT ? catalog->entries[match.number] : NULL;
    *skip = entry && create->if_not_exists;
    if (!entry || *skip) return true;
    bool same_kind = (entry->table != NULL) == (create->kind == STATEMENT_CREATE_TABLE);
    if (same_kind && create->or_replace) return true;
    error_at(err, ERR_EXISTS, name->position, "%s \"%s\" already exists", kind_of(entry), excerpt(name->text).text);
    return error_hint(err, same_kind ? "Drop it first, or say CREATE OR REPLACE."
                                     : "Drop it first, or choose another name.");
}

void catalog_put(Catalog *catalog, CatalogEntry *entry) {
    NameMatch match = name_index_find(&catalog->names, entry->name);
    if (match.fit == NAME_EXACT) {
        catalog->entries[match.number] = entry;
        return;
    }
    name_index_add(&catalog->names, entry->name);
    ARENA_PUSH(catalog->names.arena, catalog->entries, catalog->count, entry);
}

bool catalog_drop(Catalog *catalog, const Statement *drop, Error *err) {
    AstName name;
    if (!catalog_name(&drop->name, &name, err)) return false;
    const CatalogEntry *entry = catalog_find(catalog, name.text);
    if (!entry) return drop->if_exists || catalog_refuse_missing(catalog, name, (Suggestion){.wanted = name.text}, err);
    if ((entry->table != NULL) != (drop->kind == STATEMENT_DROP_TABLE)) {
        error_at(err, ERR_TYPE, name.position, "\"%s\" is a %s", excerpt(entry->name).text, kind_of(entry));
        return error_hint(err, "Use DROP %s.", entry->table ? "TABLE" : "VIEW");
    }
    catalog->entries[name_index_find(&catalog->names, entry->name).number] = NULL;
    return true;
}
