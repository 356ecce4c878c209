/* crossing.h: a table's 'subjects' and a table's or view's 'publish', through which messages become rows and rows
 * messages. It is for the loop's thread. */
#pragma once

#include "engine/catalog/amendment.h"
#include "engine/messaging/template.h"

typedef struct {
    Str *filters;
    size_t filter_count;
    Template subject;
    bool retains;
} CrossingSpec;

bool crossing_spec_read(Arena *arena, const Settings *settings, CrossingSpec *out, Error *err);
CrossingSpec crossing_spec_of(Arena *arena, const Definition *definition); /* which has been checked */
bool crossing_specs_publish_alike(const CrossingSpec *a, const CrossingSpec *b);

typedef struct Publisher Publisher;

/* An object has one while it has either option. */
struct Crossing {
    Arena arena;
    CrossingSpec spec;
    Publisher *publisher; /* NULL unless it publishes */
    Buf dead_sources;     /* circles.c's, in the arena: whose dead letters have come to the table */
    uint64_t edition;     /* of the catalog, for which those were judged */
};

static inline Publisher *object_publisher(const Object *object) {
    return object && object->crossing ? object->crossing->publisher : NULL;
}

void crossing_follow(Database *database, Object *object); /* it has been loaded, made or changed */
void crossing_leave(Database *database, Object *object, bool is_dropped);
