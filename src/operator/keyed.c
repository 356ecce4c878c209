/* keyed.c: passes over the shards. In each round a shard works, in rank order, until it is through or has made its
 * share of rows. Rows below the lowest rank that any shard has yet to reach can then be merged and passed on. */
#include "operator/keyed.h"

#include "base/hash.h"
#include "column/row.h"

enum {
    ROWS_PER_ROUND = 4096,
    FEW_RECORDS = 256,
    FEW_SHARDS = 16,
    LOOK_AHEAD = 32,
    CACHE_LINE = 64,
    PREFETCH_BYTES = 320
};
#define RANK_DONE UINT64_MAX

typedef struct {
    const Record *record;
    uint64_t first_rank; /* of its parcel */
} Upcoming;

struct ShardWork {
    Outbox out;
    const Parcel *parcel; /* with `record`, the first record that is not yet upcoming */
    uint32_t record;
    Upcoming upcoming[LOOK_AHEAD];
    size_t next_upcoming, upcoming_count;
    uint64_t next_rank;
};

typedef struct Pass Pass;

struct Pass {
    Keyed *keyed;
    bool (*work)(const Pass *pass, size_t index, Slot *slot); /* on one shard; sets its next_rank */
    Timestamp time;
    bool ordered;
    uint8_t shards[LANE_COUNT]; /* of this round's lanes */
};

void keyed_init(Keyed *keyed, const KeyedType *type, size_t state_size, bool watched) {
    keyed->type = type;
    keyed->row = keyed->op.node->row;
    keyed->state_size = state_size;
    keyed->watched = watched;
    exchange_init(&keyed->exchange, keyed->op.runtime);
}

RowOrder slot_order(const Keyed *keyed, const Slot *slot, Timestamp watermark) {
    return (RowOrder){watermark, keyed->op.origin, (int64_t)(hash_bytes(slot->key) >> 1)};
}

typedef struct {
    size_t rows;
    ArenaMark scratch;
} Visit;

static inline Visit enter(Slot *slot, Ref entry) {
    slot->entry = entry;
    slot->state = shard_state(slot->shard, entry);
    slot->key = table_key(slot->heap, &slot->shard->keys, entry);
    return (Visit){slot->out->len, arena_mark(slot->lane->eval.arena)};
}

static inline void leave(const Pass *pass, Slot *slot, Visit visit, uint64_t rank, Str tie_break) {
    if (pass->ordered && slot->out->len > visit.rows) outbox_end_run(slot->out, visit.rows, rank, tie_break);
    if (slot->lane->eval.arena->next != visit.scratch.next) arena_rewind(slot->lane->eval.arena, visit.scratch);
    shard_leave(slot->shard, slot->entry);
}

static inline void prefetch_bytes(const char *bytes, size_t len) {
    for (size_t at = 0; bytes && at < MIN(len, PREFETCH_BYTES) + CACHE_LINE - 16; at += CACHE_LINE)
        prefetch(bytes + at);
}

static inline void prefetch_beyond(const Keyed *keyed, const Shard *shard, Ref entry) {
    Ref first =
        entry && keyed->type->starts_with_ref ? *(const Ref *)heap_read(&shard->heap, entry + shard->header_size) : 0;
    if (first) prefetch_bytes(heap_read(&shard->heap, first), 128);
}

/* Takes the shard's next records off the parcels. Each is several loads away from its state, and those would miss the
 * cache one after another, so every link is asked for on behalf of all the records before any is followed. */
static void look_ahead(const Keyed *keyed, ShardWork *work, size_t index) {
    const Shard *shard = keyed->shards[index];
    Upcoming *upcoming = work->upcoming;
    size_t count = 0;
    for (; work->parcel; work->parcel = work->parcel->next, work->record = 0) {
        const Parcel *parcel = work->parcel;
        uint32_t start = parcel->starts[index], len = parcel->starts[index + 1] - start;
        for (; work->record < len && count < LOOK_AHEAD; work->record++) {
            upcoming[count] = (Upcoming){&parcel->records[start + work->record], parcel->first_rank};
            prefetch(upcoming[count].record);
            prefetch(&upcoming[count++].record->worker);
        }
        if (count == LOOK_AHEAD) break;
    }
    work->next_upcoming = 0;
    work->upcoming_count = count;

    const Heap *heap = &shard->heap;
    for (size_t i = 0; i < count; i++) {
        table_prefetch(heap, &shard->keys, upcoming[i].record->hash);
        prefetch(upcoming[i].record->key.data);
        prefetch_bytes(upcoming[i].record->row.data, upcoming[i].record->row.len);
    }
    Ref entries[LOOK_AHEAD];
    for (size_t i = 0; i < count; i++)
        if ((entries[i] = table_guess(heap, &shard->keys, upcoming[i].record->hash)))
            prefetch_bytes(heap_read(heap, entries[i]), keyed->state_size + 48);
    for (size_t i = 0; i < count; i++) {
        prefetch_beyond(keyed, shard, entries[i]);
        if (entries[i] && keyed->type->prefetch)
            keyed->type->prefetch(keyed, heap, heap_read(heap, entries[i] + shard->header_size), upcoming[i].record);
    }
}

static bool absorb_records(const Pass *pass, size_t index, Slot *slot) {
    Keyed *keyed = pass->keyed;
    ShardWork *work = &keyed->work[index];
    for (;; work->next_upcoming++) {
        if (work->next_upcoming == work->upcoming_count) look_ahead(keyed, work, index);
        if (!work->upcoming_count) break;
        const Upcoming *next = &work->upcoming[work->next_upcoming];
        work->next_rank = next->first_rank + next->record->position;
        if (slot->out->len >= ROWS_PER_ROUND) return true;
        Visit visit = enter(slot, shard_enter(slot->shard, next->record->hash, next->record->key));
        if (!keyed->type->record(keyed, slot, next->record)) return false;
        leave(pass, slot, visit, work->next_rank, (Str){0});
    }
    work->next_rank = RANK_DONE;
    return true;
}

/* Rows of one rank are sorted by key, so where order matters a shard does not stop among them. */
static bool has_room(const Pass *pass, const Outbox *out, uint64_t rank) {
    return out->len < ROWS_PER_ROUND || (pass->ordered && out->runs[out->run_count - 1].rank == rank);
}

static bool fire_timers(const Pass *pass, size_t index, Slot *slot) {
    Keyed *keyed = pass->keyed;
    Timestamp due;
    while ((due = slot->shard->due) <= pass->time && has_room(pass, slot->out, rank_of(due))) {
        Ref following;
        Visit visit = enter(slot, shard_take_due(slot->shard, &following));
        prefetch_beyond(keyed, slot->shard, following);
        if (!keyed->type->timer(keyed, slot, due)) return false;
        assert(slot->shard->due >= due);
        leave(pass, slot, visit, rank_of(due), slot->key);
    }
    keyed->work[index].next_rank = due <= pass->time ? rank_of(due) : RANK_DONE;
    return true;
}

static bool visit_marked(const Pass *pass, size_t index, Slot *slot) {
    Keyed *keyed = pass->keyed;
    while (slot->shard->marked && has_room(pass, slot->out, 0)) {
        Visit visit = enter(slot, shard_take_marked(slot->shard));
        if (!keyed->type->marked(keyed, slot)) return false;
        leave(pass, slot, visit, 0, slot->key);
    }
    keyed->work[index].next_rank = slot->shard->marked ? 0 : RANK_DONE;
    return true;
}

static bool work_on_shard(void *context, Lane *lane) {
    const Pass *pass = context;
    Keyed *keyed = pass->keyed;
    size_t index = pass->shards[lane->index];
    Shard *shard = keyed->shards[index];
    Outbox *out = &keyed->work[index].out;
    Slot slot = {.lane = lane, .shard = shard, .heap = &shard->heap, .out = out};
    if (!pass->work(pass, index, &slot)) return false;
    heap_tidy(slot.heap);
    return pass->ordered || !out->len || outbox_emit(out, &keyed->op, lane, keyed->timing);
}

static void wake(Keyed *keyed) {
    if (keyed->work) return;
    keyed->work = mem_zalloc(SHARD_COUNT * sizeof(ShardWork));
    for (size_t i = 0; i < SHARD_COUNT; i++) keyed->work[i].out.row = keyed->row;
}

/* `working` has a bit for each shard with something to do. */
static bool run_pass(Pass *pass, uint64_t working, bool worth_sharing, Error *err) {
    Keyed *keyed = pass->keyed;
    Outbox *outboxes[SHARD_COUNT];
    uint64_t pending = 0;
    if (working) wake(keyed);
    pass->ordered = op_needs_order(op_consumer(&keyed->op));
    while (working) {
        size_t count = 0;
        for (uint64_t shards = working; shards; shards &= shards - 1)
            pass->shards[count++] = (uint8_t)__builtin_ctzll(shards);
        if (!op_round(&keyed->op, count, worth_sharing, work_on_shard, pass, err)) return false;

        uint64_t horizon = RANK_DONE;
        for (size_t i = 0; i < count; i++) {
            ShardWork *work = &keyed->work[pass->shards[i]];
            uint64_t bit = UINT64_C(1) << pass->shards[i];
            outboxes[pass->shards[i]] = &work->out;
            if (work->out.len) pending |= bit;
            if (work->next_rank == RANK_DONE) working &= ~bit;
            horizon = MIN(horizon, work->next_rank);
        }
        if (pending && !outboxes_merge(outboxes, &pending, horizon, &keyed->op, keyed->timing, err)) return false;
    }
    return true;
}

static Shard *shard_at(Keyed *keyed, int index) {
    if (keyed->shards[index]) return keyed->shards[index];
    Shard *shard = keyed->shards[index] = ARENA_NEW(keyed->op.runtime->arena, Shard);
    *shard = shard_new(keyed->state_size, keyed->watched);
    return shard;
}

bool keyed_absorb(Op *op, Error *err) {
    Keyed *keyed = (Keyed *)op;
    uint64_t working = keyed->exchange.used_shards;
    if (!working) return true;
    size_t count;
    const Parcel *parcels = exchange_collect(&keyed->exchange, &count);
    wake(keyed);
    for (uint64_t shards = working; shards; shards &= shards - 1) {
        shard_at(keyed, __builtin_ctzll(shards));
        keyed->work[__builtin_ctzll(shards)].parcel = parcels;
    }
    bool ok = run_pass(&(Pass){keyed, absorb_records}, working, count > FEW_RECORDS, err);
    exchange_reset(&keyed->exchange);
    return ok;
}

bool keyed_fire(Keyed *keyed, Timestamp time, Error *err) {
    uint64_t working = 0;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        working |= (uint64_t)(keyed->shards[i] && keyed->shards[i]->due <= time) << i;
    if (!run_pass(&(Pass){keyed, fire_timers, time}, working, __builtin_popcountll(working) > FEW_SHARDS, err))
        return false;
    if (keyed->op.on_clock) op_await(&keyed->op, time, keyed_due(keyed));
    return true;
}

bool keyed_expire(Keyed *keyed, Error *err) {
    if (!keyed_fire(keyed, keyed->op.runtime->now, err)) return false;
    runtime_wake_by(keyed->op.runtime, keyed_due(keyed));
    return true;
}

static uint64_t marked_shards(const Keyed *keyed) {
    uint64_t shards = 0;
    for (size_t i = 0; i < SHARD_COUNT; i++) shards |= (uint64_t)(keyed->shards[i] && keyed->shards[i]->marked) << i;
    return shards;
}

bool keyed_has_marks(const Keyed *keyed) { return marked_shards(keyed) != 0; }

bool keyed_visit_marked(Keyed *keyed, Error *err) {
    uint64_t working = marked_shards(keyed);
    return run_pass(&(Pass){keyed, visit_marked}, working, __builtin_popcountll(working) > FEW_SHARDS, err);
}

Timestamp keyed_due(const Keyed *keyed) {
    Timestamp due = TIME_NEVER;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        if (keyed->shards[i]) due = MIN(due, keyed->shards[i]->due);
    return due;
}

size_t keyed_state_bytes(const Op *op) {
    const Keyed *keyed = (const Keyed *)op;
    size_t bytes = 0;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        if (keyed->shards[i]) bytes += keyed->shards[i]->heap.used;
    return bytes;
}

void keyed_rest(Op *op) {
    Keyed *keyed = (Keyed *)op;
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        if (keyed->shards[i]) heap_rest(&keyed->shards[i]->heap);
        if (keyed->work) arena_free(&keyed->work[i].out.arena);
    }
    free(keyed->work);
    keyed->work = NULL;
    exchange_free(&keyed->exchange);
}

void keyed_free(Op *op) {
    Keyed *keyed = (Keyed *)op;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        if (keyed->shards[i]) shard_free(keyed->shards[i]);
    keyed_rest(op);
}

_Static_assert(TIMING_ON_TIME == 0 && TIMING_EARLY == 1 && TIMING_LATE == 2, "a Timing is stored");

void keyed_save(Op *op, Image *image) {
    Keyed *keyed = (Keyed *)op;
    assert(!keyed->exchange.used_shards);
    uint64_t made = 0;
    for (size_t i = 0; i < SHARD_COUNT; i++) made |= (uint64_t)(keyed->shards[i] != NULL) << i;
    put_varint(&image->bytes, keyed->state_size);
    put_varint(&image->bytes, keyed->watched);
    put_u8(&image->bytes, (uint8_t)keyed->timing);
    put_u64(&image->bytes, made);
    for (; made; made &= made - 1) {
        const ShardWork *work = keyed->work ? &keyed->work[__builtin_ctzll(made)] : NULL;
        assert(!work || (!work->out.len && !work->parcel && !work->upcoming_count));
        shard_save(keyed->shards[__builtin_ctzll(made)], image);
    }
}

void keyed_restore(Op *op, ImageReader *reader) {
    Keyed *keyed = (Keyed *)op;
    image_expect(reader, keyed->state_size);
    image_expect(reader, keyed->watched);
    keyed->timing = read_u8(&reader->in);
    for (uint64_t made = read_u64(&reader->in); made; made &= made - 1)
        shard_restore(shard_at(keyed, __builtin_ctzll(made)), reader);
}
