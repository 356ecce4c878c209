/* feed.h: a table's topic or a materialized view, as the threads that read and write it share it.
 * Except for holding and releasing, all of it needs the hub's lock. */
#pragma once

#include "engine/storage/shape.h"
#include "log/hub.h"

/* A view's rows. */
typedef struct {
    Shape *shape;
    RowTable *table;
    int64_t end; /* of the changes that it reflects */
    Timestamp watermark;
    bool whole; /* the last of those is a mark */
} Contents;

Contents contents_new(Shape *shape);
Contents contents_pin(Contents *contents);
void contents_free(Contents *contents);
void contents_apply(Contents *contents, const LogRecord records[], size_t count); /* it leaves `end` to the caller */
void contents_save(Contents *contents, Image *image);
void contents_restore(Contents *contents, ImageReader *reader); /* on new ones */

/* Contents that stay as they are. Any thread may read them. */
typedef struct {
    atomic_size_t holders;
    Contents contents;
} Version;

Version *version_take(Contents contents);
Version *version_hold(Version *version);
void version_release(Version *version);

/* An offset in each partition. It is 0 in those that the topic has gained since, which were then as good as empty. */
typedef struct {
    int64_t *offsets;
    size_t count;
} Positions;

static inline int64_t position_in(const Positions *self, size_t partition) {
    return partition < self->count ? self->offsets[partition] : 0;
}

void positions_widen(Positions *self, size_t count); /* for offsets that are on the heap */

typedef struct {
    atomic_size_t holders;
    Hub *hub;
    Str name;
    Topic *topic;                     /* a table's records, or a view's changes */
    _Atomic uint32_t partition_count; /* it only rises, and may be read without the lock */
    bool dropped;
    atomic_size_t next_partition; /* for records without a key */
    uint64_t commit;              /* that must be synced before it is shown */
    uint64_t reflects;            /* it shows the effect of every commit up to this one */
    Timestamp lags_until;         /* a reader has given up waiting for that, so until then none tries */
    int64_t max_lag;              /* as lag.h has it; 0 for no limit */

    Buf writers;   /* Runner *: the jobs that write it */
    Buf followers; /* Waiter *: alerted when there is more to read */
    /* These are of Positions *. */
    Buf needs; /* from where a reader may have to read again, which retention spares */
    Buf bars;  /* where a job's part of a commit begins, which nobody reads yet */

    /* A view's. */
    Topic *published; /* its changes as other programs read them; NULL for a table */
    Contents *live;   /* its job's, while those are whole and change only under the lock */
    Version *pinned;  /* or else what it last showed; or a copy of those */
    bool idle;        /* all of its job's inputs are */
    size_t timed_readers;
} Feed;

Feed *feed_new(Hub *hub, Str name, Topic *topic, Topic *published);
Feed *feed_hold(Feed *feed);
void feed_release(Feed *feed);

static inline bool feed_is_view(const Feed *feed) { return feed->published != NULL; }
int64_t feed_stable_end(const Feed *feed, uint32_t partition); /* how far it may be read */
void feed_spare_needs(Feed *feed);                             /* after any change to them */
void feed_follow_topic(Feed *feed);                            /* which may have gained partitions */
void feed_drop(Feed *feed); /* nothing is spared for it any more, in a topic that outlives it */
bool feed_refuse_dropped(const Feed *feed, Error *err);

const Contents *feed_contents(const Feed *feed); /* NULL if the view has shown nothing yet, as for the next */
Version *feed_version(Feed *feed);               /* held */
void feed_freeze(Feed *feed);                    /* it goes on showing what it does, and lets go of `live` */
void feed_show(Feed *feed, Contents *live);      /* call it before `live` changes under the lock, too */
