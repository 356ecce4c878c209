/* directory.c: a list, in which a name is found by its hash. */
#include "engine/catalog/directory.h"

static bool is_routine(ObjectKind kind) { return kind == OBJECT_FUNCTION || kind == OBJECT_MACRO; }

bool kind_is_named_in(ObjectKind kind, Namespace space) {
    if (space == NAMES_OF_RELATIONS) return kind <= OBJECT_MATERIALIZED_VIEW;
    return space == NAMES_OF_JOBS ? kind_has_job(kind) : is_routine(kind);
}

Object *directory_find(const Directory *directory, Namespace space, Str name) {
    uint64_t hash = str_hash_nocase(name);
    EACH_OBJECT(object, directory) {
        if (object->name_hash == hash && kind_is_named_in(object->definition.kind, space) &&
            str_equal_nocase(object->definition.name, name))
            return object;
    }
    return NULL;
}

static size_t place_of(const Directory *directory, uint64_t id) {
    size_t at;
    BISECT(at, BUF_COUNT(&directory->objects, Object *),
           BUF_ITEMS(&directory->objects, Object *)[at]->definition.id >= id);
    return at;
}

Object *directory_find_id(const Directory *directory, uint64_t id) {
    size_t at = place_of(directory, id);
    if (at == BUF_COUNT(&directory->objects, Object *)) return NULL;
    Object *object = BUF_ITEMS(&directory->objects, Object *)[at];
    return object->definition.id == id ? object : NULL;
}

bool path_split(const AstNames *path, Str *schema, AstName *name, Error *err) {
    *name = path->items[path->count - 1];
    *schema = path->count > 1 ? path->items[path->count - 2].text : (Str){0};
    if (str_equal_nocase(*schema, STR("public")) || str_equal_nocase(*schema, STR("default_database")))
        *schema = (Str){0};
    return path->count <= 3 || error_at(err, ERR_NAME, path->position, "a name has at most three parts");
}

Object *directory_get(const Directory *directory, Namespace space, const AstNames *path, Error *err) {
    static const char *const words[] = {"table or view", "job", "function"};
    Str schema;
    AstName name;
    if (!path_split(path, &schema, &name, err)) return NULL;
    Object *found = schema.len ? NULL : directory_find(directory, space, name.text);
    if (found) return found;
    error_at(err, space == NAMES_OF_ROUTINES ? ERR_NO_FUNCTION : ERR_NO_TABLE, path->position,
             "%s \"%s%s%s\" does not exist", words[space], excerpt(schema).text, schema.len ? "." : "",
             excerpt(name.text).text);
    return NULL;
}

Object *directory_put(Directory *directory, Str stored, Error *err) {
    Arena arena = {.snug = true};
    Definition definition;
    Shape *shape = NULL;
    if (!definition_decode(&arena, arena_str(&arena, stored), &definition, err) ||
        (definition.shape.len && !(shape = shape_new(definition.shape)) &&
         !error_set(err, ERR_DAMAGED, "the catalog's columns of \"%s\" make no sense",
                    excerpt(definition.name).text))) {
        arena_free(&arena);
        return NULL;
    }
    Object *object = directory_find_id(directory, definition.id);
    if (!object) {
        size_t at = place_of(directory, definition.id), count = BUF_COUNT(&directory->objects, Object *);
        object = mem_zalloc(sizeof *object);
        BUF_PUSH(&directory->objects, Object *, object);
        Object **items = BUF_ITEMS(&directory->objects, Object *);
        memmove((void *)(items + at + 1), (const void *)(items + at), (count - at) * sizeof(Object *));
        items[at] = object;
        directory->routine_count += is_routine(definition.kind);
    }
    arena_free(&object->arena);
    shape_release(object->shape);
    *object = (Object){definition,      arena,           str_hash_nocase(definition.name),
                       object->feed,    shape,           object->runner,
                       object->indexer, object->crossing};
    directory->edition++;
    return object;
}

static void object_free(Object *object) {
    feed_release(object->feed);
    shape_release(object->shape);
    arena_free(&object->arena);
    free(object);
}

void directory_remove(Directory *directory, Object *object) {
    pointers_remove(&directory->objects, object);
    directory->routine_count -= is_routine(object->definition.kind);
    directory->edition++;
    object_free(object);
}

void directory_free(Directory *directory) {
    EACH_OBJECT(object, directory) object_free(object);
    buf_free(&directory->objects);
}
