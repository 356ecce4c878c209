/* distinct.c: a counted set of the arguments' values. Adding only notes each batch's different values in a list.
 * Merging puts them in the set, and tells the accumulator of each value that comes or goes, so a result is always at
 * hand; but one that depends on order is fed only when it is asked, since a value's first row is not known until then.
 */
#include "operator/aggregate/distinct.h"

#include "base/hash.h"
#include "base/sort.h"
#include "column/row.h"
#include "operator/aggregate/groups.h"
#include "state/table.h"

typedef struct {
    Table members;
    Ref notes;
    uint32_t notes_len, notes_capacity; /* in bytes */
    int64_t accumulator[];
} Distinct;
STORED_LAYOUT(Distinct, 40);

typedef struct {
    int64_t count;
    RowOrder first; /* held only for an ordered call */
} Member;
STORED_LAYOUT(Member, 32);

/* Followed by a Member, and then the value, padded to a multiple of 8 bytes. */
typedef struct {
    uint64_t hash, value_len;
} Note;
STORED_LAYOUT(Note, 16);

static bool is_count(const Aggregate *call) { return call->function == &aggregate_functions[0]; }
static size_t member_size(const Aggregate *call) { return call->function->ordered ? sizeof(Member) : sizeof(int64_t); }

static size_t note_size(const Aggregate *call, size_t value_len) {
    return sizeof(Note) + member_size(call) + ((value_len + 7) & ~(size_t)7);
}

size_t distinct_size(const Aggregate *call) { return sizeof(Distinct) + call->accumulator->size; }

/* Returns +1 if the value has come to be in the set, -1 if it has ceased to be, or else 0. */
static int count_member(const Aggregate *call, Heap *heap, Table *members, uint64_t hash, Str value, int64_t count,
                        const RowOrder *order) {
    Ref entry = table_insert(heap, members, hash, value, member_size(call));
    char *member = heap_write(heap, entry);
    int64_t *held = (int64_t *)member, before = *held, after = *held += count;
    if (call->function->ordered && count > 0) {
        RowOrder *first = (RowOrder *)(member + offsetof(Member, first));
        if (before <= 0 || row_order_compare(*order, *first) < 0) *first = *order;
    }
    if (!after) table_remove(heap, members, entry);
    return (after > 0) - (before > 0);
}

static bool has_null(const Batch *args, size_t row) {
    for (size_t i = 0; i < args->column_count; i++)
        if (column_is_null(&args->columns[i], row)) return true;
    return false;
}

static void add_note(const Aggregate *call, Heap *heap, Distinct *set, Str value, const Member *member) {
    size_t size = note_size(call, value.len);
    if (set->notes_len + size > set->notes_capacity) {
        size_t capacity = MAX(4 * (size_t)set->notes_capacity, set->notes_len + size);
        assert(capacity <= UINT32_MAX);
        set->notes = heap_resize(heap, set->notes, set->notes_capacity, capacity);
        set->notes_capacity = (uint32_t)capacity;
    }
    Note *note = (Note *)((char *)heap_write(heap, set->notes) + set->notes_len);
    *note = (Note){hash_bytes(value), value.len};
    memcpy((char *)mempcpy(note + 1, member, member_size(call)), value.data, value.len);
    set->notes_len += (uint32_t)size;
}

void distinct_add(const Aggregate *call, Arena *scratch, Heap *heap, const AggregateRows *rows) {
    const Batch *args = &rows->args;
    size_t *columns = ARENA_RAW(scratch, size_t, args->column_count);
    for (size_t i = 0; i < args->column_count; i++) columns[i] = i;
    int64_t *sets = ARENA_RAW(scratch, int64_t, args->len);
    for (size_t i = 0; i < args->len; i++) sets[i] = rows->groups[i];
    Groups alike = groups_make(scratch, args, columns, args->column_count, (const int64_t *[]){sets}, 1);

    Member *members = ARENA_RAW(scratch, Member, alike.count);
    for (size_t i = 0; i < alike.count; i++) members[i] = (Member){.first.watermark = TIME_NEVER};
    for (size_t i = 0; i < args->len; i++) {
        Member *member = &members[alike.of_row[i]];
        member->count += batch_weight(args, i);
        if (call->function->ordered && batch_weight(args, i) > 0 &&
            row_order_compare(batch_order(args, i), member->first) < 0)
            member->first = batch_order(args, i);
    }
    Buf value = {.arena = scratch};
    for (size_t i = 0; i < alike.count; i++) {
        size_t row = alike.first_row[i];
        if (!members[i].count || (is_count(call) && has_null(args, row))) continue;
        value.len = 0;
        for (size_t arg = 0; arg < args->column_count; arg++) key_encode(&args->columns[arg], row, &value);
        add_note(call, heap, (Distinct *)(rows->states + rows->groups[row] * rows->stride), buf_str(&value),
                 &members[i]);
    }
}

static void feed(const Aggregate *call, Arena *scratch, Heap *heap, void *accumulator, Str value, RowOrder order,
                 int8_t weight) {
    ArenaMark mark = arena_mark(scratch);
    Column *args = ARENA_RAW(scratch, Column, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) args[i] = column_empty(scratch, call->args[i]->type, 1);
    row_decode(scratch, &value, args, call->arg_count);
    Batch row = {1, args, call->arg_count, &order.watermark, &order.offset, order.origin};
    if (weight < 0) row.weights = &weight;
    call->accumulator->add(call, heap, &(AggregateRows){row, &(uint32_t){0}, accumulator, 0});
    arena_rewind(scratch, mark);
}

static void merge_member(const Aggregate *call, Arena *scratch, Heap *heap, Distinct *set, uint64_t hash, Str value,
                         const void *held) {
    Member member = {.count = *(const int64_t *)held};
    if (call->function->ordered) memcpy(&member, held, sizeof member);
    int change = count_member(call, heap, &set->members, hash, value, member.count, &member.first);
    if (is_count(call))
        set->accumulator[0] += change;
    else if (change && !call->function->ordered)
        feed(call, scratch, heap, set->accumulator, value, member.first, (int8_t)change);
}

static const Note *note_at(const Heap *heap, const Distinct *set, size_t at) {
    return (const Note *)((const char *)heap_read(heap, set->notes) + at);
}

void distinct_prefetch(const Heap *heap, const void *into, const Heap *from_heap, const void *from) {
    if (((const Distinct *)from)->notes)
        table_prefetch(heap, &((const Distinct *)into)->members, note_at(from_heap, from, 0)->hash);
}

void distinct_merge(const Aggregate *call, Arena *scratch, Heap *heap, void *into, const Heap *from_heap,
                    const void *from) {
    Distinct *set = into;
    const Distinct *other = from;
    for (size_t at = 0; at < other->notes_len; at += note_size(call, note_at(from_heap, other, at)->value_len))
        table_prefetch(heap, &set->members, note_at(from_heap, other, at)->hash);
    for (size_t at = 0; at < other->notes_len;) {
        const Note *note = note_at(from_heap, other, at);
        at += note_size(call, note->value_len);
        merge_member(call, scratch, heap, set, note->hash,
                     (Str){(const char *)(note + 1) + member_size(call), note->value_len}, note + 1);
    }
    TableCursor cursor = {0};
    for (Ref entry; other->members.count && (entry = table_next(from_heap, &other->members, &cursor));) {
        Str value = table_key(from_heap, &other->members, entry);
        merge_member(call, scratch, heap, set, hash_bytes(value), value, heap_read(from_heap, entry));
    }
}

static bool ordered_result(const Aggregate *call, const Heap *heap, const Table *members, Arena *arena, Column *out,
                           Error *err) {
    Arena scratch = {0};
    Heap own = {0};
    SortItem *items = ARENA_RAW(&scratch, SortItem, members->count); /* by value, for rows whose order ties */
    size_t count = 0;
    TableCursor cursor = {0};
    for (Ref entry; (entry = table_next(heap, members, &cursor));)
        items[count++] = (SortItem){.bytes = table_key(heap, members, entry), .value = entry};
    sort_items(&scratch, items, count);

    void *accumulator = arena_zalloc(&scratch, call->accumulator->size);
    for (size_t i = 0; i < count; i++) {
        const Member *member = heap_read(heap, items[i].value);
        if (member->count > 0)
            feed(call, &scratch, &own, accumulator, table_key(heap, members, items[i].value), member->first, 1);
    }
    bool ok = call->accumulator->result(call, &own, accumulator, arena, out, err);
    heap_free(&own);
    arena_free(&scratch);
    return ok;
}

bool distinct_result(const Aggregate *call, const Heap *heap, const void *state, Arena *arena, Column *out,
                     Error *err) {
    const Distinct *set = state;
    if (call->function->ordered) return ordered_result(call, heap, &set->members, arena, out, err);
    return call->accumulator->result(call, heap, set->accumulator, arena, out, err);
}

void distinct_release(const Aggregate *call, Heap *heap, void *state) {
    Distinct *set = state;
    table_clear(heap, &set->members);
    heap_release(heap, set->notes, set->notes_capacity);
    if (call->accumulator->release) call->accumulator->release(call, heap, set->accumulator);
}
