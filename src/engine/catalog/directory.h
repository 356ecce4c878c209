/* directory.h: the objects of a server's catalog, by name and by id. Only the loop's thread uses it.
 * Names match in any letter case. Tables and views share one set of them, materialized views and jobs another, and
 * functions and macros a third. */
#pragma once

#include "base/list.h"
#include "engine/catalog/definition.h"
#include "engine/storage/feed.h"
#include "sql/ast.h"

typedef struct Crossing Crossing;
typedef struct Indexer Indexer;
typedef struct Runner Runner;

enum { FIRST_USER_ID = 1000 }; /* those below are weir's own tables */

typedef struct {
    Definition definition;
    Arena arena; /* of that */
    uint64_t name_hash;
    Feed *feed;         /* of a materialized view, or of a table over a topic */
    Shape *shape;       /* of a materialized view */
    Runner *runner;     /* of that or of a job */
    Indexer *indexer;   /* of a table over a topic, unless it is known to need none */
    Crossing *crossing; /* of one that has 'subjects' or 'publish' */
} Object;

/* A zeroed one is empty. */
typedef struct {
    Buf objects; /* Object *, by id */
    size_t routine_count;
    uint64_t edition; /* rises with each change */
} Directory;

#define EACH_OBJECT(object, directory)                                                                                 \
    for (Object **each = BUF_ITEMS(&(directory)->objects, Object *), *(object);                                        \
         each && (char *)each < (directory)->objects.data + (directory)->objects.len && ((object) = *each); each++)

typedef enum { NAMES_OF_RELATIONS, NAMES_OF_JOBS, NAMES_OF_ROUTINES } Namespace;

bool kind_is_named_in(ObjectKind kind, Namespace space);
/* These give NULL if there is none. */
Object *directory_find(const Directory *directory, Namespace space, Str name);
Object *directory_find_id(const Directory *directory, uint64_t id);
Object *directory_get(const Directory *directory, Namespace space, const AstNames *path, Error *err);

/* Splits [[catalog.]schema.]name. The schema is empty for the user's own objects, however they were named. */
bool path_split(const AstNames *path, Str *schema, AstName *name, Error *err);

/* Adds an object, or replaces its definition. Its feed and runner are the caller's business. */
Object *directory_put(Directory *directory, Str stored, Error *err);
void directory_remove(Directory *directory, Object *object);
void directory_free(Directory *directory);
