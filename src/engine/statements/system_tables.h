/* system_tables.h: the tables under `weir.`. Three are topics, which need a grant. The others are made when they are
 * read, and have only the rows of what the user has some right to. Their names here begin with "weir.". */
#pragma once

#include "engine/statements/listing.h"

bool own_lists_open(Database *database, Error *err); /* the three topics, which it makes if need be */

/* Those that are made. The name is empty past the last. */
Str system_table_name(size_t index);
Str system_table_comment(size_t index);
const Type *system_table_row(Arena *arena, size_t index);
/* Without `who` it has no rows. */
bool system_table_list(Database *database, const Principal *who, Arena *arena, Str name, Listing *out);
bool system_table_tells_of_jobs(Str name); /* for either kind */

typedef struct {
    Database *database;
    const Principal *who;
} Viewer;

/* job_tables.c. These need the hub's lock. */
void list_topics(Viewer viewer, Lister *out);
void list_jobs(Viewer viewer, Lister *out);
void list_connectors(Viewer viewer, Lister *out);
void list_operators(Viewer viewer, Lister *out);
void list_watermarks(Viewer viewer, Lister *out);
void list_time_spans(Viewer viewer, Lister *out);
bool viewer_sees_topic(Viewer viewer, Str name);

void list_consumer_groups(Viewer viewer, Lister *out); /* group_table.c; likewise */

/* router_tables.c. These are called without it. */
void list_queues(Viewer viewer, Lister *out);
void list_exchanges(Viewer viewer, Lister *out);
void list_bindings(Viewer viewer, Lister *out);
void list_subscriptions(Viewer viewer, Lister *out);
void list_consumers(Viewer viewer, Lister *out);
void list_clients(Viewer viewer, Lister *out);
