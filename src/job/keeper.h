/* keeper.h: a job's snapshots, which only bound how much a recovery replays. The job pins its state between two steps,
 * and an errand stores that once those steps are synced. Before a large state is pinned, another errand stocks up on
 * memory for the pages that will be copied. An image's bytes are:
 *
 *     version:varint  next step record:varint  (length:varint, what it saved) for each source  the graph  any annex */
#pragma once

#include "job/graph.h"
#include "state/snapshot.h"

typedef enum { KEEPER_IDLE, KEEPER_PINNED, KEEPER_STORING } KeeperPhase;

typedef struct {
    Graph *graph;
    JobStore *store;
    Snapshots *snapshots;
    KeeperPhase phase;
    Image image;
    int64_t position; /* of the latest image, in the steps */
    Errand stocking, storing;
    size_t state_bytes;     /* to stock up for */
    Error failure;          /* of storing */
    int64_t storing_micros; /* that the last one took */

    /* Since the latest image was pinned. */
    Timestamp pinned_at;
    int64_t busy_micros;
    uint64_t stored_bytes;
} Keeper;

bool keeper_image_fits(Str image, StreamBounds steps); /* a job with those steps could be recovered from its bytes */
/* Loads the latest image, if there is one, and restores the sources. `rest` is then for graph_restore. */
bool keeper_open(Keeper *keeper, Graph *graph, ImageReader *rest, Error *err);
void keeper_close(Keeper *keeper);
void keeper_save_sources(Graph *graph, Buf *out);
bool keeper_restore_sources(Graph *graph, ByteReader *in, Error *err);

bool keeper_tend(Keeper *keeper, Error *err); /* between steps: begins a snapshot if it is due, or moves one on */
bool keeper_is_current(const Keeper *keeper); /* the stored one leaves no step to replay */
Timestamp keeper_due(const Keeper *keeper);   /* when one will be, even without another step */
bool keeper_snapshot_now(Keeper *keeper, Error *err); /* and waits for it */
bool keeper_discard(Keeper *keeper, Error *err);      /* the job has finished for good, so its state can go */
