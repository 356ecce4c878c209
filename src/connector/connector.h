/* connector.h: sources and sinks behind one interface. A job calls each from one thread at a time, except where a
 * function says otherwise. */
#pragma once

#include "base/disk.h"
#include "base/pool.h"
#include "format/format.h"
#include "plan/plan.h"

typedef struct StandIns StandIns;
typedef struct Partitioning Partitioning;

typedef struct {
    Str name;
    const Type *row; /* the stored columns; when reading, those that the plan does not use are TYPE_UNUSED */
    const Settings *settings;
    const Zone *zone;
    bool inferred;
    const PlanTable *declared; /* its key, whether it updates, its delivery; may be NULL */
    StandIns *stand_ins;       /* may be NULL */
    bool revises;              /* for a sink: a row may correct an earlier one */
    bool continues;            /* for standard output: an earlier run has written its header */
    Disk *disk;                /* for a sink's files */
    /* Empty unless the job has a state or data folder. For a sink, 16 hex digits that no other sink or job has, and
     * that are the same in each run. They begin with the time at which that folder was made. */
    Str identity;
} TableSpec;

/* Standard input, which can be read only once: inference looks at its first bytes and the source then gets them too. */
typedef struct StandardInput StandardInput;
StandardInput *standard_input_new(void);
void standard_input_free(StandardInput *input);

/* What a topic knows of a record. */
typedef struct {
    int64_t offset;
    int64_t millis; /* its timestamp, which is whatever the producer sent */
    Timestamp arrival;
    Str key, value, headers; /* as in a LogRecord */
    bool has_append_time;
} RecordStamp;

/* A run of whole records from one partition, and how to decode it. Any thread may do that. */
typedef struct {
    Str data; /* followed by FORMAT_PADDING readable bytes. For rows that are kept as rows, only a rough length */
    const StreamLayout *layout;
    uint32_t lines_before;     /* line ends between the chunk before and this one, as in a header */
    bool last;                 /* the partition ends with it; it may then be empty */
    uint64_t first_line;       /* from 1, where a partition has several files; 0 if the lines just go on */
    const RecordStamp *stamps; /* from a topic: one for each record, which counts as a line */
    size_t stamp_count;
    Timestamp arrival;  /* likewise: that of the last; 0 if rows arrive as they are read */
    bool drains;        /* the partition has nothing more for now */
    bool has_watermark; /* the partition's watermark is at least the next once the chunk is read */
    Timestamp watermark;
} Chunk;

typedef struct {
    size_t chunk_bytes; /* the size to aim for */
    size_t max_chunks;
    size_t max_records; /* 0 for no limit */
    bool never_wait;    /* give no chunk rather than wait for one */
    Buf *note; /* NULL unless the job has a state folder: a fetch that gives chunks appends what `refetch` needs */
} FetchLimit;

typedef struct Source Source;

typedef struct {
    /* Gives the partition's next chunks, waiting for one if it must and may; but on a live stream it never waits once
     * it has a whole record. They stay good until `release`, even through further fetches. */
    bool (*fetch)(Source *source, size_t partition, FetchLimit limit, Pool *pool, Chunk chunks[], size_t *count,
                  Error *err);
    void (*release)(Source *source);                                       /* the step is over */
    const char *(*partition_name)(const Source *source, size_t partition); /* for messages: a file's path */
    /* After a fetch that gave nothing: what becomes readable when it is worth another, or -1 to try at every wake. */
    int (*descriptor)(const Source *source, size_t partition);
    void (*close)(Source *source);

    /* Only for a source that `grows`. It is called at every wake, and before any fetch in it; it may add partitions at
     * the end, and lists in `woken` those that have more. It appends to `note` only if `rediscover` will have something
     * to do. */
    bool (*discover)(Source *source, Timestamp now, Buf *note, Error *err);

    /* A job recovers by `restore` from its latest snapshot, and then `rediscover` and `refetch` for each step since.
     * Whatever is saved or noted must be read by every later version. Input that is no longer what was read is
     * ERR_CHANGED. */
    void (*save)(Source *source, Buf *out);                             /* between steps, and before the first */
    bool (*restore)(Source *source, Str saved, Pool *pool, Error *err); /* just after opening; sets partition_count */
    bool (*rediscover)(Source *source, Str note, Error *err);
    /* Gives the very chunks that the fetch gave, never waits, and leaves the source as the fetch did. */
    bool (*refetch)(Source *source, size_t partition, Str note, Pool *pool, Chunk chunks[], size_t *count, Error *err);
    /* After recovery: a file that has appeared or grown, and whose new rows will not be read; or NULL. May be NULL. */
    const char *(*left_out)(Source *source);
    /* Whether a partition that gave nothing is at its true end, and so may become idle. NULL if it always is. */
    bool (*is_silent)(const Source *source, size_t partition);
    /* Only for one that grows, and has no `watch` to tell it: whether `discover` would wake a partition. */
    bool (*has_news)(const Source *source);
} SourceType;

/* Each connector's own struct begins with this. */
struct Source {
    const SourceType *type;
    const Decoder *decoder;
    size_t partition_count;
    uint64_t bytes_read, bytes_total; /* as stored, for the progress line; the total is 0 when unknown */
    bool fresh;                       /* its rows arrive as they are read, as a pipe's do and a file's do not */
    bool kept;                        /* it may be gone at recovery, so its notes hold the input itself */
    bool grows;                       /* it has `discover`, and never ends */
    bool mid_commit;                  /* what it has given so far is only part of what belongs together */
    bool single;                      /* it grows, but never past one partition */
    int watch;                        /* if it grows: what becomes readable when `discover` has news, or -1 */
    Buf woken; /* likewise, of uint32_t: partitions worth another fetch. The job empties it after each `discover` */
    Timestamp look_at;                /* likewise: when `discover` should be called anyway */
    const Partitioning *partitioning; /* or NULL. If set, the decoder leaves out the columns that folders' names give */
    Error notice; /* if it has a code: a warning from `fetch` or `discover`, which the job shows and then clears */
};

typedef struct Sink Sink;
typedef struct RemoteType RemoteType;

typedef enum {
    ROLL_DUE,  /* the files that are old or quiet enough */
    ROLL_STOP, /* the job is stopping: all but those that must hold its whole result */
    ROLL_END,  /* it has succeeded: all */
} Roll;

/* A sink that stages its rows shows them in two moves, `roll` and `publish`. For exactly-once delivery the job puts
 * `save` between those, and syncs what that gives, with its place in the output, before it publishes. After a crash it
 * calls `restore` with what it last synced, and writes again from that place. At least once, it publishes without
 * saving first; at most once, it restores from nothing and writes nothing again.
 * After any failure, a full disk included, a sink can only be closed; the job opens another and restores that. */
typedef struct {
    /* Turns rows into bytes that only `write` need understand, in this run or any later one. Many threads call it at
     * once. */
    bool (*encode)(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err);
    bool (*write)(Sink *sink, Str encoded, Error *err); /* the output of one or more `encode` calls, in order */
    bool (*flush)(Sink *sink, Error *err);              /* a step is over: let a waiting reader see its rows */
    bool (*finish)(Sink *sink, Error *err); /* the job has succeeded and all is published; a recovery may repeat it */
    void (*close)(Sink *sink);              /* without an identity, it drops whatever was not published */

    /* These are NULL for a sink whose rows show as they are written. */
    /* Completes and syncs files. A live job, or one with a state folder, calls it after every flush and at `roll_at`;
     * any other only at its end. */
    bool (*roll)(Sink *sink, Roll which, Timestamp now, Error *err);
    bool (*publish)(Sink *sink, Error *err);        /* all that is complete */
    bool (*save)(Sink *sink, Buf *out, Error *err); /* makes all that was written safe, and says where it is */
    /* Called once, before the first write, on a sink that has an identity; until then it touches no file. It publishes
     * what was complete, goes back to where the rest stood, and drops what came later. `saved` may be empty. */
    bool (*restore)(Sink *sink, Str saved, Error *err);
} SinkType;

struct Sink {
    const SinkType *type;
    const RemoteType *remote; /* if it is in another system (remote.h). `type` then needs only `encode` and `close` */
    const char *file;         /* the one file that it will publish, if the user named that */
    const char *typical_part; /* or else, if it publishes into a folder, a path such as its files have */
    bool in_store;     /* what it is written commits with the step, so it needs only `encode`, `write` and `close` */
    bool reader_gone;  /* the other end of a pipe was closed, so the job may as well end */
    bool has_complete; /* for `publish`; a write may set it too */
    bool has_unsaved;  /* set for `restore`: there is output from after what was saved */
    Timestamp roll_at; /* set by `roll`: when a file will be due, or TIME_NEVER */
};

/* What a test puts in the place of some tables' connectors, or a server in that of the tables that have a `home`. */
struct StandIns {
    /* Given each table as it is declared. It may rewrite the options of one that it is to stand in for. */
    void (*adopt)(StandIns *self, Arena *arena, Str name, Settings *settings);
    bool (*covers)(StandIns *self, const TableSpec *table);
    Source *(*source_open)(StandIns *self, Arena *arena, const TableSpec *table, const FormatType *format, Error *err);
    Sink *(*sink_open)(StandIns *self, Arena *arena, const TableSpec *table, Error *err);
};

/* Checks a table's options when it is declared, touching no file. `also` names options that the caller reads. */
bool connector_check(const TableSpec *table, const Option *also, Error *err);
bool connector_is_bounded(const Settings *settings);
bool connector_reaches_out(const Settings *settings);            /* to other hosts */
const Setting *connector_file_setting(const Settings *settings); /* one but 'path' that names a file, or NULL */
void connector_follow(Arena *arena, Settings *settings); /* --follow: a table of files is to go on as they grow */
/* Sets `bounded`, `kept`, `delivery` and what follows from the 'changelog' option, for a table that has passed
 * connector_check. */
bool connector_describe(PlanTable *table, Error *err);

Str connector_path(const Settings *settings); /* empty if it has none */
bool paths_overlap(Str written, Str read);    /* whether a file written under one may be read under the other */
bool path_covers(Str read, Str file);         /* whether this very file would be, if it were there */

/* For FROM 'path': works out the format from the name or the content, adds 'connector', 'path' and 'format' to
 * `settings` where it lacks them, and returns the row type. The path "-" is standard input. */
const Type *connector_infer(Arena *arena, StandardInput *input, Str path, Settings *settings, bool follow, Error *err);

/* What they return lives in the arena, and must be closed before the arena is freed. */
Source *source_open(Arena *arena, StandardInput *input, const TableSpec *table, Error *err);
Sink *sink_open(Arena *arena, const TableSpec *table, bool overwrite, Error *err);

/* The result of a bare SELECT, on standard output. */
typedef enum { RESULT_TABLE, RESULT_JSON, RESULT_CSV } ResultFormat;
extern const Type result_json_text; /* for a column of a result: a STRING that is JSON already */
Sink *result_sink_open(Arena *arena, const TableSpec *result, ResultFormat format, bool live, Error *err);
