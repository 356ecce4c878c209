/* plan.h: what a job computes, as a tree of typed nodes. A plan lives in one arena and does not change once made.
 * Columns are never renumbered: one that nothing above needs keeps its place with TYPE_UNUSED.
 * Only a SCAN, VALUES, AGGREGATE or SET_OPERATION may give columns that the node above it does not need. */
#pragma once

#include "base/option.h"
#include "function/aggregate.h"

/* A table's 'changelog' option, in the order of its choices. */
typedef enum {
    CHANGELOG_DEFAULT = -1,
    CHANGELOG_APPEND,
    CHANGELOG_UPSERT,
    CHANGELOG_VERSIONS,
    CHANGELOG_DELTA,
    CHANGELOG_RETRACT
} ChangelogMode;

/* A sink's 'delivery' option, in the order of its choices. */
typedef enum { EXACTLY_ONCE, AT_LEAST_ONCE, AT_MOST_ONCE } Guarantee;
const char *guarantee_name(Guarantee guarantee);

typedef struct PlanView PlanView;

typedef enum {
    METADATA_PARTITION,
    METADATA_OFFSET,
    METADATA_ARRIVAL,
    METADATA_TIMESTAMP, /* the one that a record of a topic was given; else its arrival */
    METADATA_FILE_PATH,
    METADATA_FILE_NAME,
    METADATA_KEY, /* only a topic has these */
    METADATA_HEADERS,
    METADATA_TOPIC,
    METADATA_TIMESTAMP_TYPE,
    METADATA_LEADER_EPOCH,
} MetadataKind;

/* A table as it was declared or inferred. */
typedef struct {
    Str name;
    Span position;
    const Type *stored;   /* a ROW of the columns that the connector reads or writes */
    const bool *not_null; /* for each of those; may be NULL */
    Settings settings;
    bool inferred, bounded;
    const size_t *key; /* the stored columns of its PRIMARY KEY */
    size_t key_count;
    const size_t *partition_keys; /* those that it is PARTITIONED BY */
    size_t partition_key_count;
    /* Only in the sink of an INSERT OVERWRITE whose PARTITION fixes all of those: one row of the stored columns. */
    const Column *overwritten;
    const MetadataKind *written; /* only in a sink: the last of its `stored` columns are these */
    size_t written_count;
    void *home;           /* set if a server holds the rows itself; what it points to is the server's business */
    const PlanView *view; /* set if it is a materialized view, whether read or written */
    /* The connector sets the rest, as it does `bounded`. */
    ChangelogMode changelog;
    Guarantee delivery; /* as asked for, or else the strongest that it can give */
    bool kept;          /* its input cannot be read again, so a job's state folder keeps it */
    bool updates;       /* as it is read, a row may have the weight -1 */
    bool holds_changes; /* its format has its own way to take a row back, in reading and in writing */
    bool shows_changes; /* its connector takes any change unasked, and marks every row with its kind */
    bool discards;      /* nobody can see what is written to it */
} PlanTable;

/* One reading of a table. All the scans of a table in one job share it. */
typedef struct {
    const PlanTable *table;
    const Type *read; /* table->stored, with what the job does not use marked TYPE_UNUSED at any depth */
    const Type *row;  /* the table's columns, stored and computed, in declared order; likewise marked */
    Expr **columns;   /* each of those, over `read`; NULL where unused */
    /* Over `read`, or NULL: the watermark that a row proposes, such as ts - INTERVAL '5' SECOND. It is also NULL when
     * nothing in the job waits for time or depends on the order of rows. */
    Expr *watermark;
    unsigned precedence; /* a source is read to its end before those that have less: a join looks rows up in it */
    Expr *event_time;    /* over `read`; NULL when the watermark is */
    const MetadataKind *metadata; /* `read` has a further field for each of these */
    size_t metadata_count;
    int64_t idle_timeout; /* in microseconds, as SET has it; -1 if it does not */
} PlanSource;

typedef enum {
    WINDOW_NONE, /* an aggregate over all of its input */
    WINDOW_TUMBLE,
    WINDOW_HOP,
    WINDOW_CUMULATE,
    WINDOW_SESSION,  /* only in an aggregate, whose keys are the session's */
    WINDOW_ATTACHED, /* only in an aggregate, whose input already has a row for each window */
} WindowKind;

typedef struct {
    WindowKind kind;
    size_t time;   /* the input's time column; ATTACHED: its window_end */
    size_t start;  /* ATTACHED: the input's window_start */
    int64_t size;  /* microseconds, as are the next two. CUMULATE: the full size. SESSION: the gap.
                      ATTACHED: that of all its windows, or 0 if they differ */
    int64_t slide; /* CUMULATE: the step. TUMBLE: the size */
    int64_t offset;
    const Zone *zone;  /* for a TIMESTAMP_LTZ time, whose windows follow this wall clock; else NULL */
    bool on_watermark; /* the input's watermark speaks of this time. If not, no row is late and the windows close
                          when the input ends */
    /* The PARTITION BY of a SESSION table function, which planning turns into the keys of an aggregate. */
    const size_t *partition;
    size_t partition_count;
} Window;

typedef enum {
    EMIT_DEFAULT,
    EMIT_ON_CLOSE,
    EMIT_ON_CHANGE,
    EMIT_EVERY_INTERVAL,
    EMIT_EVERY_ROWS,
    EMIT_ON_ARRIVAL
} EmitKind;

/* When an operator gives its results. For an aggregate without a window, the close is the end of its input. */
typedef struct {
    EmitKind emit;    /* DEFAULT only in a PLAN_TRIGGER, or in a node that no trigger concerns */
    int64_t every;    /* microseconds of the clock, or rows */
    int64_t lateness; /* microseconds for which a closed window still takes corrections */
} Trigger;

enum { WINDOW_COLUMNS = 3 }; /* window_start and window_end, which are TIMESTAMP(3), and window_time */

typedef struct {
    size_t column;
    bool descending, nulls_first;
} SortKey;

typedef struct {
    bool except; /* else INTERSECT */
    bool all;
} SetOperation;

typedef enum {
    PLAN_SCAN, /* gives source->row */
    PLAN_VALUES,
    PLAN_FILTER, /* gives its input's columns */
    PLAN_PROJECT,
    PLAN_UNION, /* UNION ALL; the inputs have the node's types, except for columns that it does not use */

    PLAN_SET_OPERATION, /* INTERSECT or EXCEPT, of two inputs that have the node's types */

    PLAN_UNNEST,      /* its input's columns, then an entry's (an ARRAY's element, a MAP's key and value), then its
                         number from 1 as an INT */
    PLAN_WINDOW,      /* its input's columns, then WINDOW_COLUMNS; a row for each window that holds it */
    PLAN_AGGREGATE,   /* the keys, then the aggregates, then WINDOW_COLUMNS unless the window is NONE */
    PLAN_SORT,        /* ORDER BY, LIMIT and OFFSET; ties, and all rows when there are no keys, go by RowOrder */
    PLAN_TRIGGER,     /* a query's EMIT and ALLOW LATENESS, until planning hands them to the nodes below */
    PLAN_JOIN,        /* join_node.h */
    PLAN_UPSERT,      /* upsert.h */
    PLAN_CHANGELOG,   /* changelog.h */
    PLAN_FINAL,       /* the rows of an updating input that stand when it ends */
    PLAN_OVER,        /* its input's columns, then one for each call (over.h) */
    PLAN_RANK,        /* rank.h */
    PLAN_DEDUPLICATE, /* deduplicate.h */
    PLAN_MATCH,       /* match.h */
    PLAN_FILL,        /* fill.h */
    PLAN_STAMP,       /* its input, with the clock in the column `stamped` and as its watermark */
} PlanKind;

typedef enum {
    ROLE_NONE,
    ROLE_EVENT_TIME, /* the time that the watermark speaks of */
    ROLE_PROCESSING_TIME,
    ROLE_WINDOW_START, /* these three are in the order of WINDOW_COLUMNS */
    ROLE_WINDOW_END,
    ROLE_WINDOW_TIME, /* an event time too, if its window is on the watermark */
} TimeRole;

/* What planning knows of a column besides its type. */
typedef struct {
    TimeRole role;
    const Window *window; /* for a window's column: the window, within the node that made it */
} ColumnTrait;

/* What is known of a materialized view's rows, as it would be if its query stood in its place. */
struct PlanView {
    const ColumnTrait *traits;
    int64_t lateness; /* microseconds for which a closed window's row may be revised */
    bool keyed;       /* by a key that may have no columns */
    const size_t *key;
    size_t key_count;
};

/* Of a node and all below it; size.h has the limits. */
typedef struct {
    size_t operators, terms, depth;
} PlanSize;

typedef struct PlanNode {
    PlanKind kind;
    const Type *row; /* a ROW of the output's columns */
    Span position;
    struct PlanNode **inputs;
    size_t input_count;
    const ColumnTrait *traits; /* for each column */
    bool bounded;              /* its input ends */
    PlanSize size;
    /* These three are set last, by plan_changes. */
    bool updates; /* it may take rows back */
    Trigger trigger;
    int64_t ttl; /* microseconds of the clock after which a key that no row has touched is forgotten; 0 for never */
    union {
        const PlanSource *source; /* SCAN */
        struct {
            Expr **cells; /* row by row; they read no column */
            size_t row_count;
        } values;
        Expr *condition; /* FILTER */
        Expr **columns;  /* PROJECT: one for each field of `row`; NULL where unused */
        struct {
            size_t column;   /* the input's ARRAY or MAP */
            bool keep_empty; /* LEFT JOIN: an empty or NULL one gives a row of NULLs */
        } unnest;
        struct {
            size_t *keys; /* columns of the input */
            size_t key_count;
        } upsert;
        const struct Changelog *changelog;
        SetOperation set_operation;
        struct Join *join;
        Window window;  /* WINDOW */
        size_t stamped; /* STAMP */
        struct {
            Window window;
            size_t *keys; /* columns of the input */
            size_t key_count;
            Aggregate *calls; /* their arguments and filters are plain columns of the input (EXPR_COLUMN) */
            size_t call_count;
        } aggregate;
        struct {
            SortKey *keys;
            size_t key_count;
            int64_t offset, limit; /* the limit is -1 when there is none */
        } sort;
        const struct Rank *rank;
        const struct Deduplication *deduplication;
        struct Over *over;
        const struct Match *match;
        const struct Fill *fill;
    };
} PlanNode;

typedef struct Plan {
    PlanNode *root;        /* into a table, its columns are those of sink->stored */
    const PlanTable *sink; /* NULL for a bare SELECT */
    bool overwrite;
    PlanSource **sources;
    size_t source_count;
    const Zone *zone;
    int64_t trigger_interval;          /* microseconds between steps, or 0 for real time; the same for a whole job */
    const struct Changelog *changelog; /* what the sink receives */
    struct Plan *next;                 /* another INSERT of the same job; they all have the same sources and zone */
} Plan;

void plan_explain(const Plan *plan, Buf *out);
void plan_explain_node(const PlanNode *node, Buf *out); /* and all below it */
Excerpt plan_node_title(const PlanNode *node);          /* the line that that starts with */
