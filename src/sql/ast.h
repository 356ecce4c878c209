/* ast.h: the syntax tree of a script. It lives in the parser's arena and borrows from the SQL text.
 * An absent part is NULL, empty or false. A tree is at most a small multiple of SQL_MAX_DEPTH (parser.h) deep,
 * so it may be walked by recursion; what people write by the thousand (AND, OR, IN, CASE, VALUES, UNION) is a list. */
#pragma once

#include "base/option.h"
#include "column/type.h"

typedef struct AstExpr AstExpr;
typedef struct AstWindow AstWindow;
typedef struct AstTable AstTable;
typedef struct AstQuery AstQuery;
typedef struct AstPattern AstPattern;
typedef struct ParameterSlot ParameterSlot; /* plan/parameters.h */

typedef struct {
    Str text; /* without its quotes; empty when absent */
    Span position;
} AstName;

/* A list of names, or the parts of a dotted one. */
typedef struct {
    AstName *items;
    size_t count;
    Span position;
} AstNames;

typedef struct {
    AstExpr **items;
    size_t count;
} AstExprs;

typedef enum { AST_NULLS_DEFAULT, AST_NULLS_FIRST, AST_NULLS_LAST } AstNullOrder;

typedef struct {
    AstExpr *expr;
    bool descending;
    AstNullOrder nulls;
} AstOrderKey;

typedef struct {
    AstOrderKey *items;
    size_t count;
} AstOrder;

/* Expressions */

typedef enum {
    AST_NULL,
    AST_BOOLEAN,   /* value */
    AST_NUMBER,    /* text, as written, with its minus sign if it has one */
    AST_STRING,    /* text, valid UTF-8 */
    AST_BYTES,     /* text, the bytes themselves */
    AST_TEMPORAL,  /* type and value, as a column holds it: a DATE, TIME, TIMESTAMP or interval literal */
    AST_PARAMETER, /* value, from 1: $1, or ? */
    AST_COLUMN,    /* path: a, t.a, t.a.field */
    AST_STAR,      /* path, empty for a bare star: only as a select item or a call's argument, as in COUNT(*) */
    AST_FIELD,     /* args[0].text, where args[0] is not a name */
    AST_CALL,      /* text(args), with `call`. Operators and special syntax are named as in function/function.h */
    AST_CAST,      /* args[0] to type; also ::. With value, ::numeric keeps exact digits and ::int rounds */
    AST_TRY_CAST,
    AST_SUBQUERY,    /* query: a scalar subquery */
    AST_EXISTS,      /* query */
    AST_IN_QUERY,    /* args[0] IN (query), where (a, b) is row(a, b); with text, such as "<", args[0] < ANY (query) */
    AST_GROUPING,    /* only in GROUP BY: text is "rollup", "cube", "grouping sets" or, for (a, b) and (), "set" */
    AST_DEFAULT,     /* only as a table function's argument: DEFAULT */
    AST_DESCRIPTOR,  /* likewise: DESCRIPTOR(path…), each item being one column */
    AST_TABLE_INPUT, /* likewise: TABLE t, or a subquery, as `table`; args is its PARTITION BY */
} AstExprKind;

typedef enum { AST_SEMANTICS_DEFAULT, AST_RUNNING, AST_FINAL } AstSemantics;

/* What may decorate a call written as name(…). */
typedef struct {
    bool distinct, ignore_nulls, respect_nulls;
    AstSemantics semantics; /* RUNNING or FINAL, in MATCH_RECOGNIZE */
    AstOrder order;         /* WITHIN GROUP (ORDER BY …), or ORDER BY after the last argument */
    AstExpr *filter;
    AstWindow *over;
} AstCall;

struct AstExpr {
    AstExprKind kind;
    Span position; /* all of the expression */
    Str text;      /* a call's name is as written, or in lower case where it comes from syntax */
    AstExprs args; /* `CASE a WHEN …` shares the node of `a` among its comparisons */
    AstNames path;
    int64_t value;
    const Type *type;
    AstCall call;
    AstQuery *query;
    AstTable *table;
    AstName label;       /* label => value, as an argument */
    ParameterSlot *slot; /* PARAMETER: its value or the type that is being inferred, once it has either */
};

typedef enum {
    AST_UNBOUNDED_PRECEDING,
    AST_PRECEDING,
    AST_CURRENT_ROW,
    AST_FOLLOWING,
    AST_UNBOUNDED_FOLLOWING,
} AstBoundKind;

typedef struct {
    AstBoundKind kind;
    AstExpr *offset; /* PRECEDING, FOLLOWING */
    Span position;
} AstBound;

typedef enum { AST_FRAME_NONE, AST_FRAME_ROWS, AST_FRAME_RANGE } AstFrameKind;

struct AstWindow {
    Span position;
    AstName name; /* in a WINDOW clause */
    AstName base; /* OVER w, or OVER (w …) */
    AstExprs partition;
    AstOrder order;
    AstFrameKind frame;
    AstBound start, end; /* a frame without BETWEEN ends at CURRENT ROW */
};

/* Tables */

/* OPTIONS('a' = 'b') has settings; BROADCAST(t1, t2) has settings with keys and no values. */
typedef struct {
    AstName name;
    Settings settings;
} AstHint;

typedef struct {
    AstHint *items;
    size_t count;
} AstHints;

/* expression [AS alias]: a select item, a measure, or `alias AS expression` in DEFINE. */
typedef struct {
    AstExpr *expr;
    AstName alias;
} AstItem;

typedef struct {
    AstItem *items;
    size_t count;
} AstItems;

typedef enum {
    AST_PATTERN_VARIABLE,     /* name */
    AST_PATTERN_SEQUENCE,     /* parts, two or more */
    AST_PATTERN_ALTERNATIVES, /* parts, two or more */
    AST_PATTERN_PERMUTE,      /* parts */
    AST_PATTERN_EXCLUDE,      /* {- parts[0] -} */
    AST_PATTERN_REPEAT,       /* parts[0], from min to max times */
    AST_PATTERN_START,        /* ^ */
    AST_PATTERN_END,          /* $ */
} AstPatternKind;

enum { AST_REPEAT_UNBOUNDED = -1 };

struct AstPattern {
    AstPatternKind kind;
    Span position;
    AstName name;
    AstPattern **parts;
    size_t part_count;
    int64_t min, max;
    bool reluctant;
};

typedef enum {
    AST_SKIP_DEFAULT, /* no AFTER MATCH clause */
    AST_SKIP_PAST_LAST_ROW,
    AST_SKIP_TO_NEXT_ROW,
    AST_SKIP_TO_FIRST,
    AST_SKIP_TO_LAST, /* also SKIP TO variable */
} AstSkip;

typedef struct {
    AstName name;
    AstNames members;
} AstSubset;

typedef struct {
    AstExprs partition;
    AstOrder order;
    AstItems measures, definitions;
    bool all_rows; /* ALL ROWS PER MATCH */
    AstSkip skip;
    AstName skip_variable;
    AstPattern *pattern;
    AstName absent; /* the variable after a final NOT */
    AstExpr *within;
    AstSubset *subsets;
    size_t subset_count;
} AstMatch;

typedef enum {
    AST_TABLE_NAME,     /* name, hints */
    AST_TABLE_FILE,     /* FROM 'path': name has the path as its one part; hints */
    AST_TABLE_QUERY,    /* query */
    AST_TABLE_FUNCTION, /* name(args), with or without TABLE(…). In tumble(t, ts, …), t and ts are AST_COLUMNs */
    AST_TABLE_UNNEST,   /* args, with_ordinality */
    AST_TABLE_JOIN,     /* left, right, and the rest */
    AST_TABLE_MATCH,    /* left MATCH_RECOGNIZE (match) */
} AstTableKind;

typedef enum { AST_JOIN_CROSS, AST_JOIN_INNER, AST_JOIN_LEFT, AST_JOIN_RIGHT, AST_JOIN_FULL } AstJoinKind;

struct AstTable {
    AstTableKind kind;
    Span position;
    AstName alias;
    AstNames column_aliases;
    AstExpr *as_of; /* FOR SYSTEM_TIME AS OF */
    bool lateral, with_ordinality, natural;
    AstNames name;
    AstHints hints;
    AstQuery *query;
    AstExprs args;
    AstTable *left, *right;
    AstJoinKind join; /* a comma is CROSS */
    AstExpr *condition;
    AstNames using_columns;
    AstMatch *match;
};

/* Queries */

typedef struct {
    AstHints hints;
    bool distinct;
    AstItems items;
    AstTable *from;
    AstExpr *where;
    bool grouped; /* there is a GROUP BY */
    AstExprs group_by;
    Span fill;         /* FILL EMPTY WINDOWS; empty without it */
    AstExpr *fill_for; /* its interval */
    AstExpr *having;
    AstWindow **windows;
    size_t window_count;
    AstExpr *qualify;
} AstSelect;

/* WITH name [(columns)] AS (query) */
typedef struct {
    AstName name;
    AstNames columns;
    AstQuery *query;
} AstCte;

typedef enum {
    AST_EMIT_DEFAULT,
    AST_EMIT_ON_CLOSE,
    AST_EMIT_ON_CHANGE,
    AST_EMIT_EVERY_INTERVAL,
    AST_EMIT_EVERY_ROWS,
    AST_EMIT_ON_ARRIVAL,
} AstEmit;

typedef struct {
    Span position; /* empty when the query has neither EMIT nor ALLOW LATENESS */
    AstEmit emit;
    AstExpr *every;    /* an AST_TEMPORAL interval, or an AST_NUMBER of rows */
    AstExpr *lateness; /* an AST_TEMPORAL interval */
} AstTrigger;

typedef enum {
    AST_QUERY_SELECT, /* select; `TABLE t` is SELECT * FROM t */
    AST_QUERY_VALUES, /* rows */
    AST_QUERY_NESTED, /* operands[0], in parentheses, where both it and this query have a WITH or a suffix */
    AST_QUERY_UNION,  /* operands, two or more, combined from the left */
    AST_QUERY_INTERSECT,
    AST_QUERY_EXCEPT,
} AstQueryKind;

struct AstQuery {
    AstQueryKind kind;
    Span position;
    AstCte *ctes;
    size_t cte_count;
    AstSelect select;
    AstExprs *rows; /* of any lengths */
    size_t row_count;
    AstQuery **operands;
    size_t operand_count;
    bool all; /* UNION ALL and the like */
    AstOrder order;
    AstExpr *limit, *offset; /* AST_NUMBERs of digits alone, or AST_PARAMETERs; FETCH is a limit */
    AstTrigger trigger;
};

/* Statements */

typedef enum { AST_COLUMN_PHYSICAL, AST_COLUMN_COMPUTED, AST_COLUMN_METADATA } AstColumnKind;

/* Also a function's parameter. */
typedef struct {
    AstColumnKind kind;
    AstName name;
    const Type *type; /* NULL when computed. NOT NULL inside a nested type is not kept */
    bool not_null, is_virtual;
    bool unlisted;        /* nobody declared it, and * leaves it out */
    AstExpr *expr;        /* COMPUTED */
    Str expr_sql;         /* that, as it was written */
    AstName metadata_key; /* METADATA: what follows FROM, or else the column's name */
    Str comment;
} AstColumn;

typedef enum { AST_INCLUDING, AST_EXCLUDING, AST_OVERWRITING } AstLikeMode;

typedef enum {
    AST_LIKE_ALL,
    AST_LIKE_CONSTRAINTS,
    AST_LIKE_DISTRIBUTION,
    AST_LIKE_GENERATED,
    AST_LIKE_METADATA,
    AST_LIKE_OPTIONS,
    AST_LIKE_PARTITIONS,
    AST_LIKE_WATERMARKS,
} AstLikePart;

typedef struct {
    AstLikeMode mode;
    AstLikePart part;
    Span position;
} AstLikeOption;

typedef struct {
    AstColumn *columns;
    size_t column_count;
    AstName watermark_column;
    AstExpr *watermark;
    Str watermark_sql;    /* that, as it was written */
    AstNames primary_key; /* from the column or from the table's constraint */
    AstNames partitioned_by;
    AstNames like;
    AstLikeOption *like_options;
    size_t like_option_count;
} AstTableDefinition;

typedef struct {
    bool aggregate;
    AstColumn *parameters; /* a name may be absent */
    size_t parameter_count;
    const Type *returns;
    AstName symbol, library;
} AstFunctionDefinition;

typedef enum {
    AST_ADD_COLUMN,    /* column, if_not_exists */
    AST_DROP_COLUMN,   /* column.name, if_exists */
    AST_MODIFY_COLUMN, /* column, declared anew */
    AST_RETYPE_COLUMN, /* column.name and column.type */
    AST_DROP_NOT_NULL, /* column.name */
    AST_SET_WATERMARK, /* column.name, and the watermark as column.expr and expr_sql */
    AST_DROP_WATERMARK,
    AST_SET_OPTIONS,   /* settings */
    AST_RESET_OPTIONS, /* settings, of keys alone */
} AstAlterationKind;

typedef struct {
    AstAlterationKind kind;
    Span position;
    AstColumn column;
    bool if_exists, if_not_exists;
    Settings settings;
} AstAlteration;

/* The word that a statement puts before a name. */
typedef enum {
    AST_ANY_OBJECT,
    AST_OBJECT_TABLE,
    AST_OBJECT_VIEW,
    AST_OBJECT_MATERIALIZED_VIEW,
    AST_OBJECT_JOB,
    AST_OBJECT_COLUMN, /* this and the rest are only in COMMENT ON, SHOW or the router's statements */
    AST_OBJECT_FUNCTION,
    AST_OBJECT_MACRO,
    AST_OBJECT_TOPIC,
    AST_OBJECT_USER,
    AST_OBJECT_GRANT,
    AST_OBJECT_QUEUE,
    AST_OBJECT_EXCHANGE,
    AST_OBJECT_BINDING,
    AST_OBJECT_SUBSCRIPTION,
} AstObject;

enum { AST_READ = 1, AST_WRITE = 2, AST_ADMINISTER = 4 };

typedef enum {
    STATEMENT_QUERY,           /* query */
    STATEMENT_INSERT,          /* name, hints, columns, overwrite, query */
    STATEMENT_STATEMENT_SET,   /* inserts */
    STATEMENT_CREATE_TABLE,    /* name, table, settings; query for AS SELECT */
    STATEMENT_CREATE_VIEW,     /* name, columns, query; materialized, with its settings */
    STATEMENT_CREATE_FUNCTION, /* name, function */
    STATEMENT_CREATE_MACRO,    /* name, columns (its parameters), body */
    STATEMENT_DROP_TABLE,      /* name */
    STATEMENT_DROP_VIEW,
    STATEMENT_DROP_FUNCTION,
    STATEMENT_DROP_MACRO,
    STATEMENT_SET,   /* settings, with one item */
    STATEMENT_RESET, /* settings, with one key, or none for all */
    /* Only a server takes the rest. */
    STATEMENT_CREATE_JOB,  /* name, inserts */
    STATEMENT_DROP_JOB,    /* name */
    STATEMENT_PAUSE,       /* object, name */
    STATEMENT_RESUME,      /* object, name */
    STATEMENT_ALTER_TABLE, /* name, alterations */
    STATEMENT_SET_OWNER,   /* object, name, user */
    STATEMENT_COMMENT,     /* object, name, comment; for a column, `columns` has its name and `name` its table's */
    STATEMENT_SHOW,        /* object, and any pattern (LIKE) or user (GRANTS FOR) */
    STATEMENT_SHOW_CREATE, /* object, name */
    STATEMENT_DESCRIBE,    /* object, name */
    STATEMENT_SUBSCRIBE,   /* name, and offset (its position) or without_snapshot */
    STATEMENT_EXPLAIN_ROW, /* name (the table), any partition_number, offset, job */
    STATEMENT_CREATE_USER, /* user, password */
    STATEMENT_ALTER_USER,  /* user, password */
    STATEMENT_DROP_USER,   /* user */
    STATEMENT_GRANT,       /* rights, pattern, user */
    STATEMENT_REVOKE,      /* likewise */
    /* The router's. Each has an object, and a name of one part. */
    STATEMENT_CREATE_QUEUE,    /* settings */
    STATEMENT_CREATE_EXCHANGE, /* settings */
    STATEMENT_DROP_QUEUE,
    STATEMENT_DROP_EXCHANGE,
    STATEMENT_PURGE,
    STATEMENT_BIND, /* source, any key and arguments */
    STATEMENT_UNBIND,
} StatementKind;

typedef struct Statement Statement;

struct Statement {
    StatementKind kind;
    Span position;
    bool explain; /* EXPLAIN before a statement that runs a query, at once or as a lasting job */
    bool temporary, or_replace, if_not_exists, if_exists, overwrite, materialized;
    AstNames name; /* [[catalog.]database.]name */
    AstNames columns;
    AstNames partition; /* of an INSERT: PARTITION (name = value, …) */
    AstExprs partition_values;
    AstHints hints;
    Settings settings; /* without a WITH clause, its position is that of the name */
    Str comment;
    AstQuery *query;
    AstExpr *body;
    AstTableDefinition table;
    AstFunctionDefinition function;
    Statement *inserts;
    size_t insert_count;
    size_t parameter_count; /* the greatest number that one has */
    AstExprs parameters;    /* each AST_PARAMETER in it, or in its inserts */

    bool explain_changes; /* EXPLAIN CHANGES before CREATE OR REPLACE MATERIALIZED VIEW; `explain` is then false */
    bool cascade, without_snapshot;
    AstObject object;
    AstAlteration *alterations;
    size_t alteration_count;
    AstName user, password, pattern, job, source, key;
    AstItems arguments; /* alias = expr, which is an AST_STRING, AST_NUMBER, AST_BOOLEAN or AST_NULL */
    unsigned rights;
    AstExpr *partition_number, *offset; /* AST_NUMBERs of digits alone, or AST_PARAMETERs */
};

typedef struct {
    Statement *statements;
    size_t count;
} Script;
