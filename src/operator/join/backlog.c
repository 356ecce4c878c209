/* backlog.c: a list of encoded rows. All are sent under one key, so the exchange keeps their order. */
#include "operator/join/backlog.h"

#include "column/row.h"
#include "operator/outbox.h"

enum { BATCHES_PER_ROUND = 8 };

typedef struct {
    Ref next;
    RowOrder order;
    uint32_t len;
    int8_t weight;
    char row[];
} Waiting;
STORED_LAYOUT(Waiting, 40);

void backlog_init(Backlog *backlog, Runtime *runtime, const Type *row) {
    backlog->row = row;
    exchange_init(&backlog->exchange, runtime);
}

void backlog_free(Backlog *backlog) {
    exchange_free(&backlog->exchange);
    heap_free(&backlog->heap);
}

void backlog_rest(Backlog *backlog) {
    exchange_free(&backlog->exchange);
    heap_rest(&backlog->heap);
}

void backlog_save(Backlog *backlog, Image *image) {
    assert(!backlog->exchange.used_shards);
    put_varint(&image->bytes, backlog->first);
    put_varint(&image->bytes, backlog->last);
    image_put_heap(image, &backlog->heap);
}

void backlog_restore(Backlog *backlog, ImageReader *reader) {
    backlog->first = read_varint(&reader->in);
    backlog->last = read_varint(&reader->in);
    backlog->heap = image_take_heap(reader);
}

void backlog_push(Backlog *backlog, Lane *lane, const Batch *rows) {
    Arena *arena = exchange_arena(&backlog->exchange, lane);
    Batch narrow = batch_narrow(lane->eval.arena, rows, backlog->row);
    Shipment shipment = {.rows = rows, .keys = ARENA_ARRAY(lane->eval.arena, Str, rows->len)};
    shipment.payloads = rows_encode(arena, &narrow, NULL, narrow.column_count);
    exchange_send(&backlog->exchange, lane, &shipment);
}

static void append(Backlog *backlog, const Record *record) {
    Ref ref = heap_alloc(&backlog->heap, sizeof(Waiting) + record->row.len);
    Waiting *waiting = heap_write(&backlog->heap, ref);
    *waiting = (Waiting){0, record->order, (uint32_t)record->row.len, record->weight};
    if (record->row.len) memcpy(waiting->row, record->row.data, record->row.len);
    *(backlog->first ? &((Waiting *)heap_write(&backlog->heap, backlog->last))->next : &backlog->first) = ref;
    backlog->last = ref;
}

void backlog_absorb(Backlog *backlog) {
    if (!backlog->exchange.used_shards) return;
    size_t count;
    for (const Parcel *parcel = exchange_collect(&backlog->exchange, &count); parcel; parcel = parcel->next)
        for (uint32_t i = 0; i < parcel->starts[SHARD_COUNT]; i++) append(backlog, &parcel->records[i]);
    heap_tidy(&backlog->heap);
    exchange_reset(&backlog->exchange);
}

typedef struct {
    Backlog *backlog;
    Op *op;
    size_t input;
    Outbox out;
} Release;

static bool release_some(void *context, Lane *lane) {
    Release *release = context;
    Backlog *backlog = release->backlog;
    while (backlog->first && release->out.len < (size_t)BATCHES_PER_ROUND * BATCH_ROWS) {
        Ref ref = backlog->first;
        const Waiting *waiting = heap_read(&backlog->heap, ref);
        Column *columns = outbox_row(&release->out, waiting->order, waiting->weight);
        row_decode(&release->out.arena, &(Str){waiting->row, waiting->len}, columns, backlog->row->field_count);
        backlog->first = waiting->next;
        heap_release(&backlog->heap, ref, sizeof(Waiting) + waiting->len);
    }
    return outbox_emit(&release->out, &(Op){.next = release->op, .next_input = release->input}, lane, TIMING_ON_TIME);
}

bool backlog_release(Backlog *backlog, Op *op, size_t input, Error *err) {
    Release release = {backlog, op, input, {.row = backlog->row}};
    bool ok = true;
    while (ok && backlog->first)
        ok = runtime_round(op->runtime, 1, false, release_some, &release, err) && op->type->absorb(op, err);
    arena_free(&release.out.arena);
    heap_free(&backlog->heap);
    return ok;
}
