/* list.c: the aggregates that give every value in RowOrder: LISTAGG, ARRAY_AGG and JSON_ARRAYAGG. */
#include "column/key.h"
#include "column/value_json.h"
#include "function/aggregate/ledger.h"
#include "function/awaited.h"
#include "function/function.h"

typedef struct {
    const Str *keys;
    size_t count;
} Keys;

/* How the values become a result. */
typedef struct {
    bool (*finish)(const Aggregate *aggregate, Keys values, Arena *arena, Column *out, Error *err);
    Str separator;
    JsonStyle style;
} Listing;

/* Without retractions, values are appended as they come and sorted at the end, if they have to be.
 * Each record is a Header and then the key, padded to eight bytes. */
typedef struct {
    Ref block;
    size_t len;
} Records;
STORED_LAYOUT(Records, 16);

typedef struct {
    RowOrder order;
    size_t key_len;
} Header;
STORED_LAYOUT(Header, 32);

static size_t record_size(size_t key_len) { return sizeof(Header) + (key_len + 7) / 8 * 8; }
static size_t capacity_for(size_t len) { return len ? (size_t)1 << (64 - __builtin_clzll(len - 1)) : 0; }

static void *records_extend(Heap *heap, Records *records, size_t more) {
    size_t had = capacity_for(records->len), needs = capacity_for(records->len + more);
    if (had != needs) records->block = had ? heap_resize(heap, records->block, had, needs) : heap_alloc(heap, needs);
    records->len += more;
    return (char *)heap_write(heap, records->block) + records->len - more;
}

static void records_add(const Aggregate *aggregate, Heap *heap, const AggregateRows *rows) {
    Feed feed = feed_of(rows, !aggregate->respect_nulls);
    Buf key = {0};
    for (size_t i = 0; i < feed.len; i++) {
        if (feed_skips(feed, i)) continue;
        key.len = 0;
        key_encode(rows->args.columns, i, &key);
        Header *header = records_extend(heap, feed_state(feed, i), record_size(key.len));
        *header = (Header){batch_order(&rows->args, i), key.len};
        memcpy(header + 1, key.data, key.len);
    }
    buf_free(&key);
}

static void records_merge(UNUSED const Aggregate *aggregate, Heap *heap, void *into, const Heap *from_heap,
                          const void *from) {
    const Records *other = from;
    if (!other->len) return;
    void *room = records_extend(heap, into, other->len);
    memcpy(room, heap_read(from_heap, other->block), other->len);
}

static void records_release(UNUSED const Aggregate *aggregate, Heap *heap, void *state) {
    Records *records = state;
    heap_release(heap, records->block, capacity_for(records->len));
    *records = (Records){0};
}

/* Compares keys by the headers before them. Ties go by address, which is the order in which they were met. */
static int compare_records(const void *a, const void *b) {
    const Header *left = (const Header *)((const Str *)a)->data - 1,
                 *right = (const Header *)((const Str *)b)->data - 1;
    int order = row_order_compare(left->order, right->order);
    return order ? order : (left > right) - (left < right);
}

static Keys records_keys(const Heap *heap, const Records *records, Arena *arena) {
    Str *keys = ARENA_RAW(arena, Str, records->len / record_size(1));
    size_t count = 0;
    bool sorted = true;
    for (size_t at = 0; at < records->len; at += record_size(keys[count++].len)) {
        const Header *header = (const Header *)((const char *)heap_read(heap, records->block) + at);
        keys[count] = (Str){(const char *)(header + 1), header->key_len};
        sorted = sorted && (!count || compare_records(&keys[count - 1], &keys[count]) < 0);
    }
    if (!sorted) qsort(keys, count, sizeof *keys, compare_records);
    return (Keys){keys, count};
}

static Keys ledger_keys(const Heap *heap, const Ledger *ledger, Arena *arena) {
    Str *keys = NULL;
    size_t count = 0;
    TreeCursor cursor;
    tree_seek(&cursor, heap, ledger->sequence, (Str){0});
    for (Ref step; (step = tree_next(&cursor));) ARENA_PUSH(arena, keys, count, ledger_value(heap, step));
    return (Keys){keys, count};
}

static bool list_result(const Aggregate *aggregate, const Heap *heap, const void *state, Arena *arena, Column *out,
                        Error *err) {
    Keys values = aggregate->retracts ? ledger_keys(heap, state, arena) : records_keys(heap, state, arena);
    return ((const Listing *)aggregate->prepared)->finish(aggregate, values, arena, out, err);
}

static bool finish_array(UNUSED const Aggregate *aggregate, Keys values, Arena *arena, Column *out, UNUSED Error *err) {
    if (!values.count) return give_null(arena, out);
    size_t start = out->children[0].len;
    for (size_t i = 0; i < values.count; i++) give_key(arena, &out->children[0], values.keys[i]);
    column_append_list(arena, out, start);
    return true;
}

static Column decode_all(const Aggregate *aggregate, Keys values, Arena *arena) {
    Column column = column_empty(arena, aggregate->args[0]->type, values.count);
    for (size_t i = 0; i < values.count; i++) give_key(arena, &column, values.keys[i]);
    return column;
}

static bool finish_text(const Aggregate *aggregate, Keys values, Arena *arena, Column *out, Error *err) {
    if (!values.count) return give_null(arena, out);
    Column parts = decode_all(aggregate, values, arena);
    Buf text = {.arena = arena};
    for (size_t i = 0; i < parts.len && text.len <= STRING_MAX_BYTES; i++) {
        if (i) buf_put(&text, ((const Listing *)aggregate->prepared)->separator);
        buf_put(&text, column_str(&parts)[i]);
    }
    return give_text(aggregate, arena, out, buf_str(&text), err);
}

static bool finish_json(const Aggregate *aggregate, Keys values, Arena *arena, Column *out, Error *err) {
    Column items = decode_all(aggregate, values, arena);
    Buf text = {.arena = arena};
    buf_putc(&text, '[');
    for (size_t i = 0; i < items.len; i++) {
        if (i) buf_putc(&text, ',');
        write_json_value(&items, i, &((const Listing *)aggregate->prepared)->style, &text);
    }
    buf_putc(&text, ']');
    return give_text(aggregate, arena, out, buf_str(&text), err);
}

static bool bind_listing(const ExprContext *context, Aggregate *aggregate, const Type *type, Listing listing) {
    static const Accumulator records = {sizeof(Records), records_add, records_merge, list_result, records_release};
    static const Accumulator ledger = {sizeof(Ledger), ledger_add,     ledger_merge,
                                       list_result,    ledger_release, ledger_settle};
    aggregate->type = type;
    aggregate->accumulator = aggregate->retracts ? &ledger : &records;
    aggregate->prepared = arena_copy(context->arena, &listing, sizeof listing);
    return true;
}

bool bind_listagg(const ExprContext *context, Aggregate *aggregate, Error *err) {
    Listing listing = {.finish = finish_text, .separator = STR(",")};
    if (aggregate->arg_count == 2 && !awaited_constant(aggregate->args[1], &type_string) &&
        !expr_literal_str(aggregate->args[1], &listing.separator))
        return aggregate_refuse_arg(aggregate, 1, "a constant string", err);
    aggregate->arg_count = 1;
    aggregate->respect_nulls = false;
    return aggregate_cast_arg(context, aggregate, 0, &type_string, err) &&
           bind_listing(context, aggregate, &type_string, listing);
}

bool bind_array_agg(const ExprContext *context, Aggregate *aggregate, UNUSED Error *err) {
    aggregate->respect_nulls = !aggregate->ignore_nulls;
    const Type *type = type_array(context->arena, aggregate->args[0]->type);
    return bind_listing(context, aggregate, type, (Listing){.finish = finish_array});
}

bool bind_json_arrayagg(const ExprContext *context, Aggregate *aggregate, Error *err) {
    if (!aggregate_take_null_mode(aggregate, err)) return false;
    return bind_listing(context, aggregate, &type_string,
                        (Listing){.finish = finish_json, .style = {.time_separator = 'T'}});
}
