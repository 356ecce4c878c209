/* percentile.c: PERCENTILE, from a count of each value, and APPROX_PERCENTILE, which first rounds each value to eight
 * significant bits. That makes 128 buckets for each doubling, with a relative error of at most 2^-8. */
#include <endian.h>
#include <math.h>

#include "function/aggregate/tally.h"
#include "function/awaited.h"

typedef struct {
    const double *fractions;
    size_t count;
    bool approximate;
} Percentiles;

static double to_bucket(double value) {
    const uint64_t step = UINT64_C(1) << 45;
    if (!isnormal(value)) return value;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + step / 2) & -step;
    if ((bits >> 52 & 0x7ff) == 0x7ff) bits -= step; /* a finite value stays finite */
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void percentile_add(const Aggregate *aggregate, Heap *heap, const AggregateRows *rows) {
    Feed feed = feed_of(rows, true);
    const double *values = column_f64(rows->args.columns);
    const Column *frequencies = aggregate->arg_count > 1 ? &rows->args.columns[1] : NULL;
    bool approximate = ((const Percentiles *)aggregate->prepared)->approximate;
    for (size_t i = 0; i < feed.len; i++) {
        int64_t frequency = frequencies ? column_valid(frequencies, i) * column_i64(frequencies)[i] : 1;
        if (feed_skips(feed, i) || frequency <= 0) continue;
        uint64_t key = htobe64(rank_of_double(approximate ? to_bucket(values[i]) : values[i]));
        tally_change(heap, feed_state(feed, i), (Str){(const char *)&key, sizeof key},
                     frequency * feed_weight(feed, i));
    }
}

static double value_of(const Heap *heap, Ref entry) {
    uint64_t key;
    memcpy(&key, tree_key(heap, entry).data, sizeof key);
    return double_of_rank(be64toh(key));
}

static double percentile_of(const Heap *heap, const Tally *tally, double fraction) {
    double position = fraction * (double)(tally->total - 1), lower = floor(position);
    int64_t index = MIN((int64_t)lower, tally->total - 1);
    TreeCursor cursor;
    tree_seek(&cursor, heap, tally->counts, (Str){0});
    Ref entry = tally_next(&cursor);
    for (; index >= tally_count(heap, entry); entry = tally_next(&cursor)) index -= tally_count(heap, entry);
    Ref next = position > lower && index + 1 == tally_count(heap, entry) ? tally_next(&cursor) : 0;
    if (!next) return value_of(heap, entry);
    return (lower + 1 - position) * value_of(heap, entry) + (position - lower) * value_of(heap, next);
}

static bool percentile_result(const Aggregate *aggregate, const Heap *heap, const void *state, Arena *arena,
                              Column *out, UNUSED Error *err) {
    const Tally *tally = state;
    const Percentiles *wanted = aggregate->prepared;
    if (tally->total <= 0 || !wanted->count) return give_null(arena, out);
    if (aggregate->type->kind != TYPE_ARRAY)
        return give_f64(arena, out, percentile_of(heap, tally, *wanted->fractions));
    size_t start = out->children[0].len;
    for (size_t i = 0; i < wanted->count; i++)
        give_f64(arena, &out->children[0], percentile_of(heap, tally, wanted->fractions[i]));
    column_append_list(arena, out, start);
    return true;
}

/* Sets the result's type too, which has the shape of the fractions. */
static bool read_fractions(const ExprContext *context, Aggregate *aggregate, Percentiles *out, Error *err) {
    const char *wanted = "a constant from 0 to 1";
    Expr *given = aggregate->args[1];
    bool several = given->type->kind == TYPE_ARRAY;
    aggregate->type = several ? type_array(context->arena, &type_double) : &type_double;
    if (awaited_constant(given, &type_double)) return true;
    if (!type_is_number(several ? given->type->fields[0].type : given->type))
        return aggregate_refuse_arg(aggregate, 1, wanted, err);
    const Expr *cast = expr_cast(context, given, aggregate->type, CAST_EXPLICIT, given->position, err);
    if (!cast) return false;
    if (cast->kind != EXPR_LITERAL || column_is_null(&cast->value, 0))
        return aggregate_refuse_arg(aggregate, 1, wanted, err);

    Range range = several ? column_range(&cast->value)[0] : (Range){0, 1};
    const Column *fractions = several ? cast->value.children : &cast->value;
    out->fractions = column_f64(fractions) + range.start;
    out->count = range.len;
    for (size_t i = 0; i < range.len; i++)
        if (column_is_null(fractions, range.start + i) || !(out->fractions[i] >= 0 && out->fractions[i] <= 1))
            return error_at(err, ERR_DATA, given->position,
                            "a percentile's fraction must be from 0 to 1, such as 0.95");
    return true;
}

static bool bind_percentiles(const ExprContext *context, Aggregate *aggregate, bool approximate, Error *err) {
    static const Accumulator counts = {sizeof(Tally), percentile_add, tally_merge, percentile_result, tally_release};
    Percentiles *percentiles = ARENA_NEW(context->arena, Percentiles);
    percentiles->approximate = approximate;
    aggregate->prepared = percentiles;
    aggregate->accumulator = &counts;
    if (!aggregate_needs_number(context, aggregate, err) || !read_fractions(context, aggregate, percentiles, err))
        return false;
    if (aggregate->arg_count == 3) {
        if (!type_is_integer(aggregate->args[2]->type)) return aggregate_refuse_arg(aggregate, 2, "an integer", err);
        aggregate->args[1] = aggregate->args[2];
        /* Frequencies that fit an INT keep their total within a BIGINT. */
        if (!aggregate_cast_arg(context, aggregate, 1, &type_int, err)) return false;
    }
    aggregate->arg_count--;
    return aggregate_cast_arg(context, aggregate, 0, &type_double, err);
}

bool bind_percentile(const ExprContext *context, Aggregate *aggregate, Error *err) {
    return bind_percentiles(context, aggregate, false, err);
}

bool bind_approx_percentile(const ExprContext *context, Aggregate *aggregate, Error *err) {
    return bind_percentiles(context, aggregate, true, err);
}
