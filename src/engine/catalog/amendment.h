/* amendment.h: one change to the catalog, with its topics and its line of the audit trail, as one commit. */
#pragma once

#include "engine/parts.h"
#include "engine/storage/staged.h"

/* Start with {database}, and zeros. */
typedef struct {
    Database *database;
    Arena arena;
    Buf values, topics, puts, drops;
    Staged staged; /* committed with it */
    uint64_t commit;
} Amendment;

uint64_t amendment_new_id(Amendment *amendment);
void amendment_set(Amendment *amendment, Str name, Str value); /* one of the log's values; NULL data removes it */
/* A new definition, or a changed one. Its job starts or follows it. */
void amendment_put(Amendment *amendment, const Definition *definition);
void amendment_set_topic(Amendment *amendment, Str name, const TopicConfig *config); /* makes it, or changes it */
void amendment_drop_topic(Amendment *amendment, Str name);
void amendment_drop(Amendment *amendment, const Object *object);
void amendment_audit(Amendment *amendment, const Principal *who, const char *action, Str object, Str sql);

/* The first may run on any thread, without the hub's lock. No other amendment may come between the two. */
bool amendment_store(Amendment *amendment, Error *err);
void amendment_apply(Amendment *amendment);
void amendment_free(Amendment *amendment);

Str changes_topic_name(Arena *arena, uint64_t view);
bool catalog_exists(const Log *log);
/* At the start: the catalog that the log holds, or a new one. It starts no job. */
bool catalog_load(Database *database, Error *err);
