/* rows_tap.c: rows that need no parsing: a view's table and then its changes, or a listing. */
#include "column/key.h"
#include "engine/jobs/tap.h"

enum { ROUGH_ROW_BYTES = 32 };

/* A chunk's layout: some of the seed's rows, or else some changes. */
typedef struct {
    size_t first, count;
    const LogRecord *changes;
} Portion;

static Batch read_portion(const Tap *tap, const Portion *portion, Arena *arena) {
    const Reference *reference = reference_of(tap->plan->table);
    if (!tap->feed) return batch_slice(arena, reference->listed, portion->first, portion->count);
    if (!portion->changes)
        return row_table_read(tap->seed->contents.table, arena, tap->plan->read, portion->first, portion->count);
    return changes_decode(arena, reference->shape, portion->changes, portion->count).rows;
}

static void decode_portion(const Decoder *decoder, const StreamLayout *layout, Arena *arena, Str data UNUSED,
                           bool last UNUSED, bool stop_at_bad UNUSED, Decoded *out) {
    const Tap *tap = OWNER_OF(decoder, Tap, decoder);
    const Portion *portion = layout;
    *out = (Decoded){0};
    if (!portion || !portion->count) return;
    Batch rows = read_portion(tap, portion, arena);
    out->rows = batch_narrow(arena, &rows, tap->plan->read);
}

void rows_tap_open(Tap *tap) {
    tap->format = (FormatType){.decode = decode_portion};
    tap->decoder = (Decoder){&tap->format};
    tap->source.decoder = &tap->decoder;
}

/* Whether the bounds name one key. If so, the portion is its row or none. */
static bool look_up(Tap *tap, Portion *portion) {
    const Contents *contents = &tap->seed->contents;
    const RowShape *shape = &contents->shape->rows;
    Buf key = {.arena = &tap->step};
    for (size_t i = 0; i < shape->key_count; i++) {
        const Column *value = tap->bounds[shape->key[i]].equal;
        if (!value) return false;
        key_encode(value, 0, &key);
    }
    if (shape->key_count) portion->count = row_table_find(contents->table, buf_str(&key), &portion->first);
    return shape->key_count;
}

static bool group_may_match(const Tap *tap, size_t group) {
    const Contents *contents = &tap->seed->contents;
    for (size_t i = 0; i < contents->shape->rows.row->field_count; i++)
        if (tap->bounds[i].ranged &&
            !row_table_may_hold(contents->table, group, i, tap->bounds[i].least, tap->bounds[i].most))
            return false;
    return true;
}

static Portion take_from_seed(Tap *tap) {
    size_t count = tap_seed_count(tap);
    Portion portion = {0};
    if (tap->seed && tap->bounds && tap->seed_next < count && look_up(tap, &portion)) {
        tap->seed_next = count;
        return portion;
    }
    while (tap->seed && tap->bounds && tap->seed_next < count && !group_may_match(tap, tap->seed_next / ROW_GROUP))
        tap->seed_next = MIN(tap->seed_next + ROW_GROUP, count);
    portion = (Portion){tap->seed_next, MIN(count - tap->seed_next, ROW_GROUP)};
    tap->seed_next += MAX(portion.count, 1);
    return portion;
}

static bool take_changes(Tap *tap, int64_t until, size_t bytes, Portion *portion, Chunk *chunk, Error *err) {
    LogRecords records;
    hub_lock(tap->feed->hub);
    bool ok = tap_check_retained(tap, 0, err) &&
              log_read(tap->feed->topic, 0, tap->next[0], until, bytes, &tap->step, &records, err);
    hub_unlock(tap->feed->hub);
    if (!ok) return false;
    for (size_t i = 0; i < records.count; i++)
        chunk->has_watermark |= mark_read(records.items[i].value, &chunk->watermark);
    tap->next[0] = records.count ? records.items[records.count - 1].offset + 1 : until;
    *portion = (Portion){.count = records.count, .changes = records.items};
    return true;
}

/* `until` is 0 for the seed. */
bool rows_tap_fetch(Tap *tap, int64_t until, size_t bytes, Chunk *chunk, Error *err) {
    Portion *portion = ARENA_NEW(&tap->step, Portion);
    if (until && !take_changes(tap, until, bytes, portion, chunk, err)) return false;
    if (!until) *portion = take_from_seed(tap);
    if (!until && tap->seed && tap->seed_next > tap_seed_count(tap)) {
        chunk->has_watermark = true;
        chunk->watermark = tap->seed->contents.watermark;
    }
    chunk->has_watermark &= tap->plan->watermark != NULL;
    chunk->layout = portion;
    chunk->data.len = portion->count * ROUGH_ROW_BYTES;
    return true;
}
