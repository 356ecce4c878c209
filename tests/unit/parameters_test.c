/* parameters_test.c: the types that parameters are given, and the plans that their values make. */
#include "plan_kit.h"

#include "plan/parameters.h"

static const char table[] = "CREATE TABLE t (id BIGINT, n INT, s VARCHAR(9), ok BOOLEAN, price DECIMAL(5, 2), "
                            "ts TIMESTAMP(3), tags ARRAY<INT>, WATERMARK FOR ts AS ts);";

typedef struct {
    Arena arena;
    Planner *planner;
    Statement *statement;
    Error err;
} Trial;

static void begin(Trial *trial, const char *sql) {
    Script script;
    Arena *arena = &trial->arena;
    arena_reset(arena);
    if (!sql_parse_script(arena, arena_printf(arena, "%s%s", table, sql), &script, &trial->err))
        fail_msg("%s: %s", sql, trial->err.message);
    trial->planner = planner_new(arena, (TableService){arena, fake_check_table, fake_infer_table});
    assert_true(planner_take(trial->planner, &script.statements[0], &(Planned){0}, &trial->err));
    trial->statement = &script.statements[1];
}

static const Plan *plan(Trial *trial) {
    Planned planned;
    return planner_take(trial->planner, trial->statement, &planned, &trial->err) ? planned.plan : NULL;
}

/* "parameters -> result", or the error. */
static const char *probe(Trial *trial, const Type *const given[], size_t given_count) {
    ParameterTypes *types = parameters_probe(&trial->arena, trial->statement, given, given_count);
    const Plan *planned = plan(trial);
    if (!planned) return trial->err.message;
    Buf out = {.arena = &trial->arena};
    for (size_t i = 0; i < trial->statement->parameter_count; i++)
        buf_printf(&out, "%s%s", i ? ", " : "", type_name(parameters_inferred(types)[i]).text);
    for (size_t i = 0; !planned->sink && i < planned->root->row->field_count; i++)
        buf_printf(&out, "%s%s", i ? ", " : " -> ", type_name(planned->root->row->fields[i].type).text);
    return buf_cstr(&out);
}

static const char *const inferences[][2] = {
    {"SELECT $1, $3 IS NULL", "STRING, STRING, STRING -> STRING, BOOLEAN"},
    {"SELECT n FROM t WHERE id = ? AND ? < s AND price > ? AND ?", "BIGINT, STRING, DECIMAL(38, 18), BOOLEAN -> INT"},
    {"SELECT n FROM t WHERE n IN ($1, $2) AND ts BETWEEN $3 AND $4", "INT, INT, TIMESTAMP(6), TIMESTAMP(6) -> INT"},
    {"SELECT n FROM t WHERE $1 IS NULL OR id = $1", "BIGINT -> INT"},
    {"SELECT n FROM t WHERE (ts, id) > ($1, $2)", "TIMESTAMP(6), BIGINT -> INT"},
    {"SELECT n FROM t WHERE $1 IN (SELECT id FROM t)", "BIGINT -> INT"},
    {"SELECT id + $1, $2 * 1e0, ABS($3), -$4 FROM t",
     "BIGINT, DOUBLE, DOUBLE, DOUBLE -> BIGINT, DOUBLE, DOUBLE, DOUBLE"},
    {"SELECT NOW() - $1, $2 * INTERVAL '1' DAY",
     "INTERVAL DAY TO SECOND, DOUBLE -> TIMESTAMP_LTZ(3), INTERVAL DAY TO SECOND"},
    {"SELECT SUBSTRING($1, $2), $3 || $4, CONCAT(s, $5) FROM t",
     "STRING, INT, STRING, STRING, STRING -> STRING, STRING, STRING"},
    {"SELECT CASE WHEN $1 THEN $2 ELSE n END, COALESCE($3, $4), COALESCE(price, $5) FROM t",
     "BOOLEAN, INT, STRING, STRING, DECIMAL(38, 18) -> INT, STRING, DECIMAL(38, 18)"},
    {"SELECT $1::DATE, CAST($2 AS VARCHAR(2)), $3::INT[]", "DATE, STRING, ARRAY<INT> -> DATE, VARCHAR(2), ARRAY<INT>"},
    {"SELECT tags[$1], ARRAY_CONTAINS(tags, $2) FROM t", "INT, INT -> INT, BOOLEAN"},
    {"SELECT s LIKE $1, DATE_FORMAT(ts, $2), DATE_TRUNC($3, ts), CONVERT_TZ(s, $4, $5) FROM t",
     "STRING, STRING, STRING, STRING, STRING -> BOOLEAN, STRING, TIMESTAMP(3), STRING"},
    {"SELECT id = ANY($1), $2 < ALL(tags), ts = ANY(ARRAY[$3]), s ~* $4 FROM t",
     "ARRAY<BIGINT>, INT, TIMESTAMP(6), STRING -> BOOLEAN, BOOLEAN, BOOLEAN, BOOLEAN"},
    {"SELECT DATE_BIN($1, ts, $2), TO_TIMESTAMP($3) FROM t",
     "INTERVAL DAY TO SECOND, TIMESTAMP(6), DOUBLE -> TIMESTAMP(6), TIMESTAMP_LTZ(6)"},
    {"SELECT YEAR($1), JSON_VALUE($2, $3)", "TIMESTAMP(6), STRING, STRING -> BIGINT, STRING"},
    {"SELECT LISTAGG(s, $1), PERCENTILE(n, $2), MAX($3) FROM t", "STRING, DOUBLE, STRING -> STRING, DOUBLE, STRING"},
    {"SELECT price > $1, COUNT(*) FROM t GROUP BY price > $1 HAVING COUNT(*) > $2",
     "DECIMAL(38, 18), BIGINT -> BOOLEAN, BIGINT"},
    {"SELECT COUNT(*) FROM hop(t, ts, $1, INTERVAL '1' HOUR) GROUP BY window_start, window_end",
     "INTERVAL DAY TO SECOND -> BIGINT"},
    {"SELECT COUNT(*) FROM tumble(t, ts, $1::INT * INTERVAL '1' SECOND) GROUP BY window_start, window_end",
     "INT -> BIGINT"},
    {"SELECT LAG(n, $1, $2) OVER (ORDER BY ts), SUM(n) OVER (ORDER BY ts RANGE $3 PRECEDING) FROM t",
     "BIGINT, INT, INTERVAL DAY TO SECOND -> INT, INT"},
    {"SELECT n FROM t ORDER BY n LIMIT $1 OFFSET $2", "BIGINT, BIGINT -> INT"},
    {"SELECT id FROM t UNION ALL SELECT $1", "BIGINT -> BIGINT"},
    {"VALUES ($1, $2), (1, $3)", "INT, STRING, STRING -> INT, STRING"},
    {"INSERT INTO t (ok, ts) VALUES ($1, $2), ($3, $4)", "BOOLEAN, TIMESTAMP(6), BOOLEAN, TIMESTAMP(6)"},
    {"INSERT INTO t (id, n, s, ok) SELECT $1, u.*, $2 FROM (SELECT n, s FROM t) u LIMIT $3", "BIGINT, BOOLEAN, BIGINT"},
    {"SELECT n FROM t WHERE ok = $1 AND n = $1", "cannot mix INT with BOOLEAN"},
};

static void types_are_inferred(UNUSED void **state) {
    Trial trial = {0};
    int wrong = 0;
    for (size_t i = 0; i < COUNT_OF(inferences); i++) {
        begin(&trial, inferences[i][0]);
        const char *got = probe(&trial, NULL, 0);
        if (strcmp(got, inferences[i][1]) == 0) continue;
        print_error("%s\n    %s\n", inferences[i][0], got);
        wrong++;
    }
    arena_free(&trial.arena);
    assert_int_equal(wrong, 0);
}

static void given_types_stay_and_strings_convert(UNUSED void **state) {
    Trial trial = {0};
    const Type *given[] = {&type_string, NULL, &type_smallint};
    begin(&trial, "SELECT $3, n + $1 FROM t WHERE id = $1 AND ts > $2 AND $1");
    assert_string_equal(probe(&trial, given, 3), "STRING, TIMESTAMP(6), SMALLINT -> SMALLINT, INT");
    begin(&trial, "INSERT INTO t (ts, price) VALUES ($1, $1)");
    assert_string_equal(probe(&trial, given, 3), "STRING");
    arena_free(&trial.arena);
}

/* Binds a list of constants, and gives the plan or the error. */
static const char *bound(Trial *trial, const char *values) {
    Arena *arena = &trial->arena;
    const Expr *row =
        plan_expression(&(ExprContext){arena, zone_utc()}, arena_printf(arena, "ROW(%s)", values), &trial->err);
    assert_non_null(row);
    if (trial->statement->parameter_count) parameters_bind(arena, trial->statement, row->value.children);
    const Plan *planned = plan(trial);
    if (!planned) return trial->err.message;
    Buf out = {.arena = arena};
    plan_explain(planned, &out);
    return buf_cstr(&out);
}

static void values_plan_as_literals_do(UNUSED void **state) {
    static const char *const cases[][3] = {
        {"SELECT n + $2 FROM t WHERE id = $1 AND s LIKE $3", "7, 2, 'a%'",
         "SELECT n + 2 FROM t WHERE id = 7 AND s LIKE 'a%'"},
        {"SELECT n FROM t WHERE ts > ? AND id = ?", "'2026-01-01', '7'",
         "SELECT n FROM t WHERE ts > '2026-01-01' AND id = 7"},
        {"SELECT n FROM t WHERE id = $1", "CAST(NULL AS STRING)", "SELECT n FROM t WHERE id = NULL"},
        {"SELECT n FROM t WHERE id = ANY($1)", "ARRAY['1', '2']", "SELECT n FROM t WHERE id IN (1, 2)"},
        {"SELECT 1 = ANY($1) FROM t", "ARRAY[]::text[]", "SELECT FALSE FROM t"},
        {"SELECT ts - $1 FROM t", "'5 min'", "SELECT ts - INTERVAL '5' MINUTE FROM t"},
        {"SELECT n FROM t LIMIT $1 OFFSET $2", "'3', 2.0", "SELECT n FROM t LIMIT 3 OFFSET 2"},
        {"SELECT n FROM t LIMIT $1 OFFSET 2", "NULL", "SELECT n FROM t OFFSET 2"},
        {"SELECT DATE_TRUNC($1, ts) FROM t ORDER BY $2", "'day', 1",
         "SELECT DATE_TRUNC('day', ts) FROM t ORDER BY 0 + 1"},
        {"INSERT INTO t (ts, n) VALUES ($1, $2)", "'2026-01-01', '5'",
         "INSERT INTO t (ts, n) VALUES ('2026-01-01', 5)"},
    };
    Trial trial = {0}, literal = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(&trial, cases[i][0]);
        begin(&literal, cases[i][2]);
        probe(&trial, NULL, 0);
        const char *expected = bound(&literal, "1");
        assert_int_equal(literal.err.code, ERR_NONE);
        assert_string_equal(bound(&trial, cases[i][1]), expected);
    }
    begin(&trial, "SELECT n FROM t LIMIT $1");
    assert_null(plan(&trial));
    assert_string_equal(trial.err.message, "parameter $1 has no value");
    assert_string_equal(bound(&trial, "-1"), "parameter $1 must be a whole number, 0 or more");
    arena_free(&trial.arena);
    arena_free(&literal.arena);
}

static void a_position_is_a_bigint(UNUSED void **state) {
    Trial trial = {0};
    begin(&trial, "SUBSCRIBE t FROM $1");
    assert_ptr_equal(parameters_inferred(parameters_probe(&trial.arena, trial.statement, NULL, 0))[0], &type_bigint);
    assert_null(ast_parameter_value(trial.statement->offset));
    parameters_bind(&trial.arena, trial.statement, &expr_i64(&trial.arena, &type_int, 42, (Span){0})->value);
    int64_t position = 0;
    assert_true(ast_count(trial.statement->offset, &position, &trial.err));
    assert_int_equal(position, 42);
    arena_free(&trial.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_are_inferred),
        cmocka_unit_test(given_types_stay_and_strings_convert),
        cmocka_unit_test(values_plan_as_literals_do),
        cmocka_unit_test(a_position_is_a_bigint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
