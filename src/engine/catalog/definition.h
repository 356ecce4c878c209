/* definition.h: one object of the catalog, as it is stored. A change is made to a copy of the struct, which is then
 * encoded; what the catalog holds never changes. */
#pragma once

#include "base/bytes.h"
#include "base/calendar.h"
#include "base/option.h"

/* These are stored by number. */
typedef enum {
    OBJECT_TABLE = 1,
    OBJECT_VIEW,
    OBJECT_MATERIALIZED_VIEW,
    OBJECT_JOB,
    OBJECT_FUNCTION,
    OBJECT_MACRO,
} ObjectKind;

const char *object_kind_name(ObjectKind kind); /* "materialized view" */
static inline bool kind_has_job(ObjectKind kind) { return kind == OBJECT_MATERIALIZED_VIEW || kind == OBJECT_JOB; }

/* Another object as it was when this one was made. A job is planned from these, so no later change alters its plan. */
typedef struct {
    ObjectKind kind;
    uint64_t id;
    Str name;
    Str text; /* its SQL, or a materialized view's shape */
    bool trusted;
} ObjectUse;

typedef struct {
    Timestamp time;
    Str user, sql;
} Revision;

/* Where one of a plan's sources began. Only a table's topic has offsets. */
typedef struct {
    uint64_t table;
    int64_t *offsets;
    size_t count;
    /* A job that replaced another found no row late before the first of these, and listed none before the second. */
    int64_t *judged_from, *listed_from;
} Start;

Start start_new(Arena *arena, uint64_t table, size_t count); /* with every offset 0 */

typedef struct {
    ObjectKind kind;
    uint64_t id;
    Str name, owner, comment;
    Str sql;
    bool trusted; /* the operator wrote it, so it may name any file */
    Settings column_comments;
    Revision *revisions; /* the last is `sql` */
    size_t revision_count;
    ObjectUse *uses;
    size_t use_count;

    bool has_topic, owns_topic; /* a table; it owns the topic unless that was there before */

    /* A materialized view or a job. */
    uint64_t job; /* its number, which a rebuild changes */
    Settings settings;
    Start *starts;
    size_t start_count;
    int64_t late_from, rejected_from; /* its first offsets in those two lists; what is earlier is another job's */
    bool paused;

    /* A materialized view. */
    Str shape;
    int64_t job_since, shape_since; /* the first of its changes that this job made, and that are of this shape */
    bool stale;                     /* a view that it reads has been replaced, so it waits to be rebuilt */
    bool restated_in_part;          /* outside a period, it kept the rows of the job that this one replaced */
} Definition;

Str definition_encode(Arena *arena, const Definition *definition);
/* It borrows from `stored`. */
bool definition_decode(Arena *arena, Str stored, Definition *out, Error *err);

void put_pairs(Buf *out, const Settings *pairs);
Settings read_pairs(Arena *arena, ByteReader *in); /* they borrow from its bytes */

const ObjectUse *definition_use_of(const Definition *definition, uint64_t id); /* or NULL */
void definition_revise(Arena *arena, Definition *definition, Str user,
                       Str sql); /* sets `sql`, and adds to the history */
