/* narrowing_test.c: the bounds that queries put on their first source. */
#include "plan_kit.h"

#include "base/hash.h"
#include "column/key.h"
#include "column/value_text.h"
#include "plan/narrowing.h"

#define NOW (INT64_C(1772438400) * MICROS_PER_SECOND) /* 2026-03-02 08:00:00 */

static const char tables[] = "CREATE TABLE t (id INT, s VARCHAR(9), price DECIMAL(5, 2), x DOUBLE, d DATE, ts "
                             "TIMESTAMP(3), WATERMARK FOR ts AS ts);"
                             "CREATE TABLE keyed (id INT PRIMARY KEY NOT ENFORCED, n INT);";

static void write_end(Arena *arena, const Type *type, int64_t end, Buf *out) {
    if (type_is_timestamp(type)) type = type_temporal(arena, TYPE_TIMESTAMP, end % MICROS_PER_SECOND ? 6 : 0);
    if (end != INT64_MIN && end != INT64_MAX)
        write_value(&expr_i64(arena, type, end, (Span){0})->value, 0, zone_utc(), out);
}

static const char *narrowed(Arena *arena, const char *sql) {
    Error err = {0};
    const Plan *plan = plan_script(arena, arena_printf(arena, "%s%s", tables, sql), &err);
    if (!plan) return arena_str(arena, str_of(err.message)).data;
    const Type *row = plan->sources[0]->row;
    bool judged;
    const ColumnBounds *bounds = plan_narrowing(arena, plan, plan->sources[0], NOW, &judged);
    Buf out = {.arena = arena};
    for (size_t i = 0; i < row->field_count; i++) {
        if (!bounds[i].equal && !bounds[i].ranged) continue;
        buf_printf(&out, "%s%.*s ", out.len ? ", " : "", STR_ARG(row->fields[i].name));
        if (bounds[i].equal) {
            assert_true(type_equal(bounds[i].equal->type, row->fields[i].type));
            write_value(bounds[i].equal, 0, zone_utc(), &out);
            continue;
        }
        write_end(arena, row->fields[i].type, bounds[i].least, &out);
        buf_puts(&out, "..");
        write_end(arena, row->fields[i].type, bounds[i].most, &out);
    }
    if (judged) buf_puts(&out, " (judged)");
    return buf_cstr(&out);
}

#define EIGHT "TIMESTAMP '2026-03-02 08:00:00'"
#define WINDOWS(call)                                                                                                  \
    "SELECT * FROM (SELECT window_start, window_end, COUNT(*) n FROM " call " GROUP BY window_start, window_end) "     \
    "WHERE "

static const char *const cases[][2] = {
    {"SELECT * FROM t WHERE id = 7 AND 'a' = s AND price = 1.5 AND x = 1", "id 7, s a, price 1.50"},
    {"SELECT * FROM t WHERE id > 1 AND 9 >= id AND id <> 5 AND s > 'a' AND price < 2", "id 2..9"},
    {"SELECT * FROM t WHERE id IN (5, 3, 8) AND s IN ('a', 'b')", "id 3..8"},
    {"SELECT * FROM t WHERE id = 7.0", "id 7"},
    {"SELECT * FROM t WHERE id = 5000000000", "id 5000000000..5000000000"},
    {"SELECT * FROM t WHERE CAST(id AS BIGINT) BETWEEN 1 AND 2", "id 1..2"},
    {"SELECT * FROM t WHERE id = 1 OR s = 'a'", ""},
    {"SELECT * FROM t WHERE NOT id = 1 AND id NOT IN (2) AND id BETWEEN SYMMETRIC 9 AND 3 AND id IN (1, id + 1)", ""},
    {"SELECT * FROM t WHERE CAST(s AS VARCHAR(1)) = 'a' AND CAST(price AS INT) = 1 AND CAST(id AS STRING) = '1'", ""},
    {"SELECT * FROM t WHERE CAST(price AS DECIMAL(9, 0)) = 1 AND CAST(ts AS TIMESTAMP(0)) = " EIGHT, ""},
    {"SELECT * FROM t WHERE d >= " EIGHT, "d 2026-03-03.."},
    {"SELECT * FROM t WHERE ts BETWEEN '2026-03-02T08:00:00Z' AND '2026-03-02T09:00:00Z'",
     "ts 2026-03-02 08:00:00..2026-03-02 09:00:00"},
    {"SELECT * FROM t WHERE ts BETWEEN NOW() - INTERVAL '5' MINUTE AND NOW()", "ts 2026-03-02 07:55:00.."},
    {"SELECT * FROM t WHERE ts >= DATE_TRUNC('day', NOW()) AND d >= CURRENT_DATE - 1",
     "d 2026-03-01.., ts 2026-03-02 00:00:00.."},
    {"SELECT * FROM t WHERE ts > NOW() - INTERVAL '1' MONTH AND ts < NOW() AND id > RAND_INTEGER(9)", ""},
    {"SET 'table.local-time-zone' = 'Asia/Tokyo'; SELECT * FROM t WHERE ts >= NOW()", "ts 2026-03-01 05:00:00.."},
    {"SELECT * FROM (SELECT id AS a, id + 1 AS b FROM t ORDER BY 1) WHERE a < 9 AND b = 2", "id ..8"},
    {"SELECT * FROM (SELECT id FROM t LIMIT 5) WHERE id = 1", ""},
    {"SELECT id FROM t WHERE id = 1 LIMIT 5", "id 1"},
    {"SELECT id FROM t WHERE id = 1 AND s = 'a' UNION ALL SELECT id FROM t WHERE id = 4 AND s = 'a'", "id 1..4, s a"},
    {"SELECT id FROM t WHERE id = 1 UNION ALL SELECT id FROM t", ""},
    {"SELECT * FROM (SELECT id FROM t EXCEPT SELECT id FROM t WHERE x > 0) WHERE id = 1", "id 1"},
    {"SELECT s, MAX(id) FROM t GROUP BY s HAVING s = 'a' AND MAX(id) = 1", "s a"},
    {"SELECT s, COUNT(*) FROM t GROUP BY ROLLUP (s) HAVING s IS NULL", ""},
    {"SELECT * FROM keyed WHERE id = 1 AND n = 2", "id 1"},
    {"SELECT * FROM t LEFT JOIN keyed k ON t.id = k.id WHERE s = 'a'", "s a"},
    {"SELECT * FROM t LEFT JOIN keyed k ON t.id = k.id AND s = 'a'", ""},
    {"SELECT * FROM (SELECT DISTINCT s FROM t FULL JOIN keyed k ON t.id = k.id) WHERE s = 'a'", "s a"},
    {"SELECT * FROM t WHERE id = 1 AND id NOT IN (SELECT id FROM t)", ""},
    {"SELECT * FROM (SELECT *, SUM(x) OVER (PARTITION BY s ORDER BY id) FROM t) WHERE s = 'a' AND id = 1", "s a"},
    {"SELECT * FROM (SELECT *, RANK() OVER (PARTITION BY s ORDER BY x) r FROM t) WHERE r = 1 AND s = 'a' AND id = 1",
     "s a"},
    {WINDOWS("tumble(t, ts, INTERVAL '1' HOUR)") "window_start = " EIGHT,
     "ts 2026-03-02 08:00:00..2026-03-02 08:59:59.999999 (judged)"},
    {WINDOWS("hop(t, ts, INTERVAL '1' HOUR, INTERVAL '3' HOUR)") "window_end = " EIGHT,
     "ts 2026-03-02 05:00:00..2026-03-02 07:59:59.999999 (judged)"},
    {WINDOWS("TABLE(SESSION(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR))") "window_start >= " EIGHT, " (judged)"},
    {"SELECT window_start, COUNT(*) FROM tumble(t, ts, INTERVAL '1' HOUR) WHERE window_start >= " EIGHT
     " GROUP BY window_start, window_end",
     "ts 2026-03-02 08:00:00.. (judged)"},
};

static void bounds_of_queries(UNUSED void **state) {
    Arena arena = {0};
    int wrong = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *got = narrowed(&arena, cases[i][0]);
        if (strcmp(got, cases[i][1]) == 0) continue;
        print_error("%s\n    %s\n", cases[i][0], got);
        wrong++;
    }
    arena_free(&arena);
    assert_int_equal(wrong, 0);
}

static size_t roll(uint64_t *dice, size_t sides) { return hash_mix(*dice += 0x9e3779b97f4a7c15U) % sides; }

/* Things that may be compared with each other. */
typedef struct {
    const char *type, *values[5], *operands[5], *constants[5];
} Family;

static const Family families[] = {
    {"INT",
     {"-1", "0", "1", "2", "300"},
     {"c", "CAST(c AS BIGINT)", "CAST(c AS DECIMAL(12, 1))", "TRY_CAST(c AS TINYINT)", "CAST(c AS DOUBLE)"},
     {"1", "1.0", "1.5", "0e0", "'2'"}},
    {"DECIMAL(4, 2)",
     {"0", "1", "1.5", "1.25", "1.26"},
     {"c", "CAST(c AS INT)", "CAST(c AS DECIMAL(9, 1))", "CAST(c AS DECIMAL(9, 3))", "c + 0"},
     {"1", "1.5", "1.3", "1.255", "1000"}},
    {"VARCHAR(3)",
     {"''", "'a'", "'a '", "'ab'", "'b'"},
     {"c", "CAST(c AS STRING)", "CAST(c AS CHAR(2))", "CAST(c AS VARCHAR(1))", "UPPER(c)"},
     {"''", "'a'", "'a '", "'ab'", "'A'"}},
    {"TIMESTAMP(3)",
     {"'2026-03-02 00:00:00'", "'2026-03-02 03:00:00'", "'2026-03-02 08:00:00'", "'2026-03-02 08:00:00.5'",
      "'2026-03-02 17:00:00'"},
     {"c", "CAST(c AS TIMESTAMP(0))", "CAST(c AS TIMESTAMP_LTZ(6))", "CAST(c AS DATE)", "CAST(c AS TIMESTAMP(6))"},
     {EIGHT, "NOW()", "LOCALTIMESTAMP - INTERVAL '1' HOUR", "CURRENT_DATE", "FLOOR(NOW() TO DAY)"}},
    {"DATE",
     {"'1969-12-31'", "'2026-03-01'", "'2026-03-02'", "'2026-03-03'", "'2026-03-04'"},
     {"c", "CAST(c AS TIMESTAMP(0))", "CAST(c AS TIMESTAMP_LTZ(3))", "c", "c + 1"},
     {EIGHT, "NOW()", "TIMESTAMP '2026-03-02 00:00:00'", "CURRENT_DATE", "TIMESTAMP '1969-12-31 00:00:00'"}},
};

static Str any_condition(Arena *arena, const Family *family, uint64_t *dice) {
    static const char *const operators[] = {"=", "<", "<=", ">", ">=", "<>"};
    const char *operand = family->operands[roll(dice, 5)], *one = family->constants[roll(dice, 5)];
    const char *other = family->constants[roll(dice, 5)], *comparison = operators[roll(dice, COUNT_OF(operators))];
    switch (roll(dice, 5)) {
    case 0: return arena_printf(arena, "%s BETWEEN %s AND %s", operand, one, other);
    case 1: return arena_printf(arena, "%s IN (%s, %s)", operand, one, other);
    case 2: return arena_printf(arena, "%s %s %s", one, comparison, operand);
    default: return arena_printf(arena, "%s %s %s", operand, comparison, one);
    }
}

static bool is_within(ColumnBounds bounds, const Column *value) {
    if (bounds.equal && key_compare(bounds.equal, 0, value, 0) != 0) return false;
    return !bounds.ranged || (*column_i64(value) >= bounds.least && *column_i64(value) <= bounds.most);
}

static void no_row_that_passes_is_out_of_bounds(UNUSED void **state) {
    static const char *const zones[] = {"UTC", "Asia/Tokyo", "America/Los_Angeles"};
    Arena arena = {0};
    Error err = {0};
    size_t skipped = 0;
    for (uint64_t seed = 0; seed < 1500; seed++, arena_reset(&arena)) {
        uint64_t dice = seed;
        const Family *family = &families[roll(&dice, COUNT_OF(families))];
        Str condition = any_condition(&arena, family, &dice);
        Str sql =
            arena_printf(&arena, "SET 'table.local-time-zone' = '%s'; CREATE TABLE u (c %s); SELECT c FROM u WHERE %s",
                         zones[roll(&dice, COUNT_OF(zones))], family->type, condition.data);
        const Plan *plan = plan_script(&arena, sql, &err);
        if (!plan) fail_msg("%s: %s", sql.data, err.message);
        const PlanNode *filter = plan->root;
        while (filter->kind != PLAN_FILTER) filter = filter->inputs[0];
        ColumnBounds bounds = plan_narrowing(&arena, plan, plan->sources[0], NOW, &(bool){0})[0];
        for (size_t i = 0; i < COUNT_OF(family->values); i++) {
            Str cast = arena_printf(&arena, "CAST(%s AS %s)", family->values[i], family->type);
            Column value = plan_expression(&(ExprContext){&arena, plan->zone}, cast, &err)->value, passes;
            Eval eval = {&arena, NOW + (int64_t)roll(&dice, 3) * 9 * MICROS_PER_HOUR};
            assert_true(expr_eval(filter->condition, &eval, &(Batch){.len = 1, .columns = &value, .column_count = 1},
                                  &passes, &err));
            if (is_within(bounds, &value)) continue;
            skipped++;
            if (column_valid(&passes, 0) && *column_bool(&passes)) fail_msg("%s loses %s", sql.data, cast.data);
        }
    }
    assert_true(skipped > 500);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(bounds_of_queries),
                                       cmocka_unit_test(no_row_that_passes_is_out_of_bounds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
