/* tap.h: a job's or a query's place in one of the tables that the server holds itself. Its owner says how far it may
 * read, and does so only between steps. One thread at a time uses it, and it takes the hub's lock for itself. */
#pragma once

#include "connector/connector.h"
#include "engine/catalog/binding.h"
#include "plan/narrowing.h"

/* Records of a partition that a query passes over. */
typedef struct Skip {
    int64_t start, end;
    Timestamp watermark; /* that they bring the partition to, at least */
    struct Skip *next;
} Skip;

typedef struct {
    Source source;
    const PlanSource *plan;
    Feed *feed;                 /* NULL for listed rows */
    size_t partition_count;     /* its job may not have discovered them all yet */
    Arena places;               /* has the next five */
    int64_t *next, *limit;      /* offsets, for each partition */
    int64_t *saved;             /* `next` as of the latest snapshot */
    Positions needed;           /* and of the latest that is stored */
    int64_t *settled;           /* `next` as of the last step that was committed */
    Version *seed;              /* a view's rows, which come before its changes from `next` on */
    size_t seed_next;           /* among those, or among listed rows */
    const ColumnBounds *bounds; /* for a query: rows outside them may be left out. May be NULL */
    Skip **skips;               /* likewise: those still ahead, for each partition of a topic */
    Arena step;
    Decoder decoder;
    FormatType format;
} Tap;

typedef struct {
    Tap *items; /* in the order of the plan's sources, of which some may have none */
    size_t count;
} Taps;

#define EACH_TAP(tap, taps) for (Tap * (tap) = (taps)->items; (tap) < (taps)->items + (taps)->count; (tap)++)

/* These five need the hub's lock. Until the taps are freed, retention spares what is `needed`, which is at first all.
 */
Taps taps_new(Arena *arena, const Plan *plan);
void taps_free(Taps *taps);
void taps_need(Taps *taps, bool saved); /* from `saved` on, or else from `next` */
void taps_settle(Taps *taps);
void tap_grow(Tap *tap); /* takes in the partitions that its feed has gained, from their starts */

bool tap_has_more(const Tap *tap); /* short of its limits */
bool taps_have_more(const Taps *taps);
int64_t taps_backlog(const Taps *taps);  /* how many records or rows that is */
void tap_plant(Tap *tap, Version *seed); /* it holds that, and goes on from there */

/* For a job's annex: the seeds that are not used up. */
void taps_save(Taps *taps, Image *image);
void taps_restore(Taps *taps, ImageReader *reader);

Source *tap_open(Tap *tap, Arena *arena, const TableSpec *table, const FormatType *format, Error *err);

/* Between tap.c and its two kinds. A fetch gives one chunk, and notes where that ends. */
bool topic_tap_open(Tap *tap, Arena *arena, const TableSpec *table, const FormatType *format, Error *err);
bool topic_tap_fetch(Tap *tap, size_t partition, int64_t until, size_t bytes, Chunk *chunk, Error *err);
void rows_tap_open(Tap *tap);
bool rows_tap_fetch(Tap *tap, int64_t until, size_t bytes, Chunk *chunk, Error *err);
size_t tap_seed_count(const Tap *tap);
bool tap_check_retained(const Tap *tap, size_t partition, Error *err); /* with the lock */
