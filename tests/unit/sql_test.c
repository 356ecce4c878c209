/* sql_test.c: the parser, against the cases in tests/syntax and at its limits.
 *
 * A case is a line of SQL, then an indented line with the tree as sql_dump.h writes it, or with the error:
 * "KIND at <the text pointed at>: message | hint". In expressions.test the SQL is one expression. */
#include "unit.h"

#include <stdio.h>

#include "sql/secrets.h"
#include "sql_dump.h"

static const char *describe(Arena *arena, Str sql, bool expression) {
    static const char *const kinds[] = {[ERR_SYNTAX] = "SYNTAX",
                                        [ERR_NAME] = "NAME",
                                        [ERR_TYPE] = "TYPE",
                                        [ERR_LIMIT] = "LIMIT",
                                        [ERR_UNSUPPORTED] = "UNSUPPORTED"};
    Buf out = {.arena = arena};
    Dump dump = {&out, sql.len};
    Error err = {0};
    Script script = {0};
    const AstExpr *expr = expression ? sql_parse_expression(arena, sql, &err) : NULL;
    if (expr) {
        dump_expr(&dump, expr);
    } else if (!expression && sql_parse_script(arena, sql, &script, &err)) {
        dump_script(&dump, script);
    } else {
        Str place = str_slice(sql, err.position.start, err.position.start + err.position.len);
        buf_printf(&out, "%s at <%.*s>: %s%s%s", kinds[err.code], STR_ARG(place), err.message, *err.hint ? " | " : "",
                   err.hint);
    }
    return buf_cstr(&out);
}

static void check_file(const char *path, bool expressions) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    Arena arena = {0};
    char line[2048];
    Str sql = {0};
    int cases = 0, wrong = 0;
    while (fgets(line, sizeof line, file)) {
        Str text = str_trim(str_of(line));
        if (!text.len || line[0] == '#') continue;
        if (line[0] != ' ') {
            assert_int_equal(sql.len, 0);
            sql = arena_str(&arena, text);
            continue;
        }
        const char *actual = describe(&arena, sql, expressions);
        cases++;
        if (!str_equal(str_of(actual), text)) {
            print_error("%s\n    got      %s\n    expected %.*s\n", sql.data, actual, STR_ARG(text));
            wrong++;
        }
        sql = (Str){0};
    }
    fclose(file);
    arena_free(&arena);
    assert_true(cases > 0);
    assert_int_equal(wrong, 0);
}

static void expressions(UNUSED void **state) { check_file("tests/syntax/expressions.test", true); }
static void queries(UNUSED void **state) { check_file("tests/syntax/queries.test", false); }
static void statements(UNUSED void **state) { check_file("tests/syntax/statements.test", false); }
static void server(UNUSED void **state) { check_file("tests/syntax/server.test", false); }
static void errors(UNUSED void **state) { check_file("tests/syntax/errors.test", false); }

static void check(Str sql, const char *expected) {
    Arena arena = {0};
    assert_string_equal(describe(&arena, sql, false), expected);
    arena_free(&arena);
}

static void text_as_editors_save_it(UNUSED void **state) {
    check(STR("\uFEFFSELECT\u00A01 -- one\r\n, 2 // two\r/* three\n*/;;\r\n-- end"), "query{select 1, 2}");
    check(STR("SELECT 'a'\n  'b''' -- c\n 'c'"), "query{select 'ab'c'}");
    check(STR(" -- nothing\n"), "");
    check((Str){0}, "");
    check(STR("SELECT 'caf\xe9'"), "SYNTAX at <\xe9>: the SQL is not UTF-8 | Save the file as UTF-8.");
}

static void missing_quote_is_blamed_on_its_own_line(UNUSED void **state) {
    Arena arena = {0};
    Script script;
    Error err = {0};
    assert_false(sql_parse_script(&arena, STR("SET 'a' = 'b;\nSET 'c' = 'd';"), &script, &err));
    assert_int_equal(err.position.start, strlen("SET 'a' = "));
    arena_free(&arena);
}

static void passwords_are_masked(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"CREATE USER IF NOT EXISTS u PASSWORD 'ab'; SELECT 'c'",
         "CREATE USER IF NOT EXISTS u PASSWORD ****; SELECT 'c'"},
        {"alter role u with pasword ab", "alter role u with ******* **"},
        {"CRATE USER u PASSWORD 'ab'", "CRATE USER u PASSWORD ****"},
        {"CREATE USER u PASSWORD 'a;b", "CREATE USER u PASSWORD ****"},
        {"SELECT #; CREATE USER u PASSWORD 'ab'", "SELECT #; CREATE USER u PASSWORD ****"},
        {"WITH ('sasl.password' = 'ab', 'c' = 'd')", "WITH ('sasl.password' = ****, 'c' = 'd')"},
        {"WITH ('url' = 'h?password=a')", "WITH ('url' = 'h?password=*')"},
        {"('url' = 'p://u:a@/?b@h:1/d', 'c' = 'd')", "('url' = 'p://u:*****@h:1/d', 'c' = 'd')"},
        {"('url' = 'p://h:1/d?user=a@b&password=c&d&sslpassword=e=&f=g')",
         "('url' = 'p://h:1/d?user=a@b&password=***&sslpassword=**&f=g')"},
        {"('url' = 'p://u@h:1/password')", "('url' = 'p://u@h:1/password')"},
        {"SELECT password, 'a' FROM t", "SELECT password, 'a' FROM t"},
    };
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(arena_str(&arena, sql_mask_secrets(&arena, str_of(cases[i][0]))).data, cases[i][1]);
    arena_free(&arena);
}

typedef struct {
    const char *head, *before, *middle, *after;
} Shape;

static ErrorCode parse_repeated(Shape shape, size_t times) {
    Arena arena = {0};
    Buf sql = {0}, out = {0};
    buf_puts(&sql, shape.head);
    for (size_t i = 0; i < times; i++) buf_puts(&sql, shape.before);
    buf_puts(&sql, shape.middle);
    for (size_t i = 0; i < times; i++) buf_puts(&sql, shape.after);
    Script script;
    Error err = {0};
    if (sql_parse_script(&arena, buf_str(&sql), &script, &err)) dump_script(&(Dump){&out, sql.len}, script);
    buf_free(&sql);
    buf_free(&out);
    arena_free(&arena);
    return err.code;
}

static void depth_is_limited(UNUSED void **state) {
    static const Shape shapes[] = {
        {"SELECT ", "(", "1", ")"},
        {"", "(", "SELECT 1", ")"},
        {"SELECT ", "(SELECT ", "1", ")"},
        {"SELECT ", "f(", "1", ")"},
        {"SELECT ", "- ", "a", ""},
        {"SELECT ", "NOT ", "a", ""},
        {"SELECT ", "", "1", "+1"},
        {"SELECT ", "", "a", " IS NULL"},
        {"SELECT ", "", "a", "[1]"},
        {"SELECT ", "", "a", ".b"},
        {"SELECT ", "", "a", "::int"},
        {"SELECT ", "CASE WHEN a THEN ", "1", " END"},
        {"SELECT ", "INTERVAL (", "1", ") DAY"},
        {"SELECT ", "f() OVER (ORDER BY ", "1", ")"},
        {"SELECT * FROM ", "(", "t", ")"},
        {"SELECT * FROM ", "(SELECT * FROM ", "t", ")"},
        {"SELECT * FROM ", "f((SELECT * FROM ", "t", "))"},
        {"SELECT * FROM ", "", "t", " JOIN t ON a"},
        {"SELECT * FROM ", "", "t", ", t"},
        {"", "", "SELECT 1", " UNION SELECT 1 EXCEPT SELECT 1"},
        {"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
        {"SELECT 1 GROUP BY ", "GROUPING SETS (", "a", ")"},
        {"CREATE MACRO m() AS CAST(a AS ", "ARRAY<", "INT", ">"},
        {"SELECT a::", "", "INT", " ARRAY"},
        {"SELECT * FROM t MATCH_RECOGNIZE (PATTERN (", "(", "A", ")+"},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        assert_int_not_equal(parse_repeated(shapes[i], 90), ERR_LIMIT);
        assert_int_equal(parse_repeated(shapes[i], SQL_MAX_DEPTH + 1), ERR_LIMIT);
        assert_int_equal(parse_repeated(shapes[i], 3000), ERR_LIMIT);
    }
    assert_int_equal(parse_repeated((Shape){"SELECT ", "", "1", "+1"}, SQL_MAX_DEPTH - 10), ERR_NONE);
    /* No chain here is long, but each stands on the one before it. */
    assert_int_equal(parse_repeated((Shape){"SELECT ", "(", "1", "+1+1+1+1+1+1+1+1+1+1)"}, 60), ERR_LIMIT);
}

static void lists_may_be_long(UNUSED void **state) {
    static const Shape shapes[] = {
        {"SELECT ", "a = 1 AND b OR ", "c", ""},         {"SELECT a IN (", "1, ", "1)", ""},
        {"VALUES ", "(1, 2), ", "(1, 2)", ""},           {"", "SELECT 1 UNION ALL ", "SELECT 1", ""},
        {"SELECT CASE a ", "WHEN 1 THEN 2 ", "END", ""}, {"", "SELECT 1;", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) assert_int_equal(parse_repeated(shapes[i], 3000), ERR_NONE);
}

static void size_is_limited(UNUSED void **state) {
    assert_int_equal(parse_repeated((Shape){"", "        ", ";", ""}, SQL_MAX_BYTES / 8), ERR_LIMIT);
    assert_int_equal(parse_repeated((Shape){"SELECT ", "CASE ", "a", " WHEN 1 THEN 1 WHEN 2 THEN 2 END"}, 60),
                     ERR_LIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions),
        cmocka_unit_test(queries),
        cmocka_unit_test(statements),
        cmocka_unit_test(server),
        cmocka_unit_test(errors),
        cmocka_unit_test(passwords_are_masked),
        cmocka_unit_test(text_as_editors_save_it),
        cmocka_unit_test(missing_quote_is_blamed_on_its_own_line),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(lists_may_be_long),
        cmocka_unit_test(size_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
