/* selector_test.c: JMS selectors, by section 3.8.1 of JMS 2.0. */
#include "broker/router/selector.h"

#include <math.h>

#include "broker/router/selector_parts.h"
#include "unit.h"

typedef enum { NO, YES, UNKNOWN } Verdict;

typedef struct {
    const char *text;
    Verdict verdict;
} Case;

static Selector *accepted(Str text) {
    Error err = {0};
    Selector *selector = selector_new(text, &err);
    if (!selector) fail_msg("%s", err.message);
    return selector;
}

static bool matches(Str text, const Message *message, uint32_t attempts) {
    Selector *selector = accepted(text);
    bool result = selector_matches(selector, message, attempts);
    selector_free(selector);
    return result;
}

/* Unknown is what matches neither as it is nor negated. */
static void check_cases(const Case cases[], size_t count, const Message *message, uint32_t attempts) {
    Arena arena = {0};
    for (const Case *each = cases; each < cases + count; each++) {
        bool holds = matches(str_of(each->text), message, attempts);
        bool fails = matches(arena_printf(&arena, "NOT (%s)", each->text), message, attempts);
        if (holds != (each->verdict == YES) || fails != (each->verdict == NO))
            fail_msg("%s gives %d, and its opposite %d", each->text, holds, fails);
    }
    arena_free(&arena);
}

static void check_on_properties(const Case cases[], size_t count) {
    const Header properties[] = {
        {STR("n"), HEADER_I32, .integer = 57},
        {STR("n"), HEADER_I32, .integer = 58},
        {STR("zero"), HEADER_I8},
        {STR("big"), HEADER_I64, .integer = INT64_MAX},
        {STR("f"), HEADER_F32, .real = 1.1F},
        {STR("d"), HEADER_F64, .real = 2.5},
        {STR("nan"), HEADER_F64, .real = NAN},
        {STR("price"), HEADER_DECIMAL, .integer = 1999, .scale = 2},
        {STR("at"), HEADER_TIME, .integer = 1000},
        {STR("yes"), HEADER_BOOL, .integer = 1},
        {STR("void"), HEADER_NULL},
        {STR("raw"), HEADER_BYTES, STR("it's")},
        text_header(STR("s"), STR("it's")),
        text_header(STR("digits"), STR("57")),
        text_header(STR("empty"), STR("")),
        text_header(STR("path"), STR("a\\_é%")),
        text_header(STR("broken"), STR("a\xff")),
        text_header(STR("$é_1"), STR("x")),
        text_header(STR("select"), STR("x")),
        text_header(STR("date"), STR("x")),
        text_header(STR("current_date"), STR("x")),
        text_header(STR("JMSXGroupID"), STR("x")),
    };
    Buf headers = {0};
    for (size_t i = 0; i < COUNT_OF(properties); i++) header_put(&headers, properties[i]);
    check_cases(cases, count, &(Message){.headers = buf_str(&headers)}, 0);
    buf_free(&headers);
}

static void names_are_as_in_java(void **state UNUSED) {
    static const Case cases[] = {
        {"n = 57", YES},
        {"N = 57", UNKNOWN},
        {"$é_1 = 'x' and select = 'x' AnD date = current_date AND JMSXGroupID = 'x'", YES},
        {"type IS NULL AND value IS NULL AND year IS NULL AND count IS NULL AND case IS NULL", YES},
        {"interval - 1 = 0 OR n BETWEEN symmetric AND any", UNKNOWN},
        {"\tn\f=\r\n57", YES},
    };
    check_on_properties(cases, COUNT_OF(cases));
}

static void literals_are_as_in_java(void **state UNUSED) {
    static const Case cases[] = {
        {"n = 57L AND n = +57 AND n = 0x39 AND n = 071 AND n = 0b11_1001 AND n = 5__7l AND zero = 0", YES},
        {"n = 57. AND n = 5.7E1 AND n = .57e+2 AND n = 570e-1D AND n = 57f AND n = 0x1.c8p5 AND n = 057.0 + 0", YES},
        {"7E3 = 7000 AND 0x1F = 31 AND 0x1e+1 = 31 AND 0xFFFFFFFFFFFFFFFFL = -1", YES},
        {"big = 9223372036854775807 AND -9223372036854775808 < -big", YES},
        {"s = 'it''s' AND empty = '' AND yes = true AND yes <> FALSE", YES},
        {"n--3 = 60", YES},
    };
    check_on_properties(cases, COUNT_OF(cases));
}

static void numbers_are_promoted(void **state UNUSED) {
    static const Case cases[] = {
        {"n / 2 = 28 AND n / 2.0 = 28.5 AND -n / 2 = -28 AND 1 + n * 2 = 115 AND d * 2 = 5", YES},
        {"f = 1.1f AND f * 3 = 3.3000002f AND f + 0.0 > 1.1", YES},
        {"f = 1.1", NO},
        {"big = 9223372036854775808.0", YES},
        {"price = 19.99 AND at = 1000", YES},
        {"n / zero = 1", UNKNOWN},
        {"n / 0 = 1 OR yes", YES},
        {"d / zero > big", YES},
        {"nan = nan OR nan < 1 OR nan BETWEEN 1 AND 2 OR nan NOT BETWEEN 1 AND 2", NO},
        {"big + 1 < 0", UNKNOWN},
    };
    check_on_properties(cases, COUNT_OF(cases));
}

static void unlike_types_compare_false(void **state UNUSED) {
    static const Case cases[] = {
        {"digits = 57", NO},
        {"digits <> 57", NO},
        {"digits > 1", NO},
        {"n = '57'", NO},
        {"yes = 1 OR yes = 'true' OR 1 = 'a'", NO},
        {"s > digits OR s < digits OR yes >= yes", NO},
        {"raw = s OR raw = raw OR raw IS NULL OR broken LIKE 'a%'", NO},
        {"n IN ('57') OR n LIKE '57'", NO},
        {"digits BETWEEN 1 AND 99", NO},
        {"digits NOT BETWEEN 1 AND 2", NO},
        {"digits + 1 = 58", UNKNOWN},
        {"n", UNKNOWN},
    };
    check_on_properties(cases, COUNT_OF(cases));
}

static void logic_has_three_values(void **state UNUSED) {
    static const Case cases[] = {
        {"yes", YES},
        {"gone", UNKNOWN},
        {"gone = 1 OR gone <> 'a' OR gone = gone OR gone + 1 > 0 OR void = 1", UNKNOWN},
        {"gone = 1 AND FALSE", NO},
        {"gone = 1 AND TRUE", UNKNOWN},
        {"gone = 1 OR TRUE", YES},
        {"gone IN ('a') OR gone NOT IN ('a') OR gone LIKE '%' OR gone NOT BETWEEN 1 AND 2", UNKNOWN},
        {"n BETWEEN gone AND 3", NO},
        {"gone IS NULL AND void IS NULL AND empty IS NOT NULL", YES},
        {"NOT n = 1 AND yes OR FALSE AND FALSE", YES},
    };
    check_on_properties(cases, COUNT_OF(cases));
}

static void ranges_lists_and_patterns(void **state UNUSED) {
    static const Case cases[] = {
        {"n BETWEEN 57 AND 57 AND n NOT BETWEEN 58 AND 60 AND d BETWEEN 2 AND n - 54", YES},
        {"n BETWEEN 60 AND 50", NO},
        {"digits IN ('1', '57') AND s NOT IN ('It''s')", YES},
        {"s LIKE 'i_''%' AND s NOT LIKE 'I%' AND empty LIKE '%' AND empty NOT LIKE '_'", YES},
        {"path LIKE 'a\\___'", YES},
        {"path LIKE 'a\\!__!%' ESCAPE '!' AND path NOT LIKE 'a!%' ESCAPE '!'", YES},
        {"path LIKE 'a\\\\\\_%' ESCAPE '\\'", YES},
    };
    check_on_properties(cases, COUNT_OF(cases));
}

static void headers_have_their_jms_names(void **state UNUSED) {
    static const Case bare[] = {
        {"JMSDeliveryMode = 'NON_PERSISTENT' AND JMSPriority = 4 AND JMSXDeliveryCount = 1", YES},
        {"JMSTimestamp = 0 AND JMSExpiration = 0", YES},
        {"JMSMessageID IS NULL AND JMSCorrelationID IS NULL AND JMSType IS NULL AND JMSXUserID IS NULL", YES},
    };
    static const Case full[] = {
        {"JMSDeliveryMode = 'PERSISTENT' AND JMSPriority = 0 AND JMSXDeliveryCount = 3", YES},
        {"JMSTimestamp = 1234 AND JMSExpiration = 5060", YES},
        {"JMSMessageID = 'ID:1' AND JMSCorrelationID = '' AND JMSType = 'car' AND JMSXUserID = 'ann'", YES},
    };
    Buf forged = {0};
    header_put(&forged, text_header(STR("JMSXUserID"), STR("bob")));
    Message message = {.headers = buf_str(&forged)};
    check_cases(bare, COUNT_OF(bare), &message, 0);
    message = (Message){.headers = buf_str(&forged),
                        .message_id = STR("ID:1"),
                        .correlation_id = STR(""),
                        .type = STR("car"),
                        .user_id = STR("ann"),
                        .timestamp = 1234,
                        .ttl = 60,
                        .qos = 1,
                        .has_timestamp = true,
                        .has_ttl = true,
                        .has_priority = true,
                        .arrival = 5000000};
    check_cases(full, COUNT_OF(full), &message, 2);
    check_cases(&(Case){"JMSMessageID = 'ID:AMQP_NO_PREFIX:7a' AND JMSCorrelationID = '7a'", YES}, 1,
                &(Message){.message_id = STR("7a"), .correlation_id = STR("7a")}, 0);
    check_cases(&(Case){"JMSMessageID = 'ID:AMQP_BINARY:FE' AND JMSCorrelationID = 'ID:AMQP_BINARY:FF00'", YES}, 1,
                &(Message){.message_id = STR("\xfe"), .correlation_id = STR("\xff\0")}, 0);
    buf_free(&forged);
}

static void a_blank_selector_takes_all(void **state UNUSED) {
    assert_true(matches((Str){0}, &(Message){0}, 0));
    assert_true(matches(STR(" \n"), &(Message){0}, 0));
}

static void assert_refused(Str text, const char *why) {
    Error err = {0};
    if (selector_new(text, &err)) fail_msg("%.*s is accepted", STR_ARG(text));
    if (!strstr(err.message, why)) fail_msg("\"%s\" does not say \"%s\"", err.message, why);
}

static void only_the_grammar_of_jms_is_accepted(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"upper(s) = 'A'", "the selector \"upper(s) = 'A'\" is invalid: a function such as \"upper\" is not supported"},
        {"s IN (SELECT 'a')", "found 'a'"},
        {"s = 'a", "a string is never closed"},
        {"s = 'a''", "a string is never closed"},
        {"s = 'a'\n'b'", "between two strings"},
        {"s = '\xff'", "not UTF-8"},
        {"n != 1", "unexpected character \"!\""},
        {"n % 2 = 1", "unexpected character \"%\""},
        {"\"n\" = 1", "unexpected character"},
        {"a.b = 1", "unexpected character \".\""},
        {"n = 1 /* one */", "expected an expression"},
        {"n = 1 n", "expected an operator or nothing more, found \"n\""},
        {"n =", "expected an expression"},
        {"n = NULL", "\"NULL\" is not in the grammar of JMS"},
        {"yes IS TRUE", "is not in the grammar of JMS"},
        {"(a, b) = (1, 2)", "is not in the grammar of JMS"},
        {"escape = 1", "unexpected \"escape\""},
        {"like(s, 'a')", "unexpected \"like\""},
        {"in()", "unexpected \"in\""},
        {"n + 1", "expected a condition, found \"n + 1\""},
        {"yes AND 'a'", "expected a condition"},
        {"s > 'a'", "expected a number, found \"'a'\""},
        {"s BETWEEN 'a' AND 'b'", "expected a number"},
        {"TRUE + 1 = 2", "expected a number"},
        {"n IN (1, 2)", "expected a string in single quotes, found \"1\""},
        {"s LIKE t", "expected a string"},
        {"'a' LIKE 'a'", "expected a name"},
        {"n + 1 IS NULL", "expected a name"},
        {"s LIKE 'a' ESCAPE ''", "one character"},
        {"s LIKE 'a' ESCAPE '!!'", "one character"},
        {"s LIKE 'a!' ESCAPE '!'", "escapes nothing"},
    };
    static const char *const numbers[] = {"9223372036854775808",
                                          "0x10000000000000000",
                                          "08",
                                          "0x",
                                          "0b2",
                                          "1_",
                                          "1_.5",
                                          "0x_1",
                                          "1e",
                                          "1e999",
                                          "1e-999",
                                          "1e39f",
                                          "1.5L",
                                          "1.2.3",
                                          "0x1.8",
                                          "1x"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_refused(str_of(cases[i][0]), cases[i][1]);
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_refused(arena_printf(&arena, "n = %s", numbers[i]), "is no long, float or double");
    arena_free(&arena);
}

static Str repeated(Arena *arena, const char *start, const char *middle, size_t count, const char *end) {
    Buf text = {.arena = arena};
    buf_puts(&text, start);
    for (size_t i = 0; i < count; i++) buf_puts(&text, middle);
    buf_puts(&text, end);
    return buf_str(&text);
}

static void size_is_bounded(void **state UNUSED) {
    Arena arena = {0};
    const Message *message = &(Message){.type = STR("car")};
    assert_true(matches(repeated(&arena, "JMSType IN (", "'bus',", 10000, "'car')"), message, 0));
    assert_true(matches(repeated(&arena, "", "n = 1 OR ", 600, "TRUE"), message, 0));
    assert_false(matches(repeated(&arena, "n", " = n", 490, ""), message, 0));
    assert_true(matches(repeated(&arena, "JMSPriority", " / 1 * 1.0", 240, " = 4"), message, 0));
    assert_refused(repeated(&arena, "TRUE", " ", MOST_SELECTOR_BYTES, ""), "longer than the limit");
    assert_refused(repeated(&arena, "", "n = 1 OR ", 700, "TRUE"), "more terms than the limit");
    assert_refused(repeated(&arena, "s LIKE '%", "a_", MOST_SELECTOR_TERMS, "%'"), "more terms than the limit");
    assert_refused(repeated(&arena, "", "(", 10000, ""), "nested deeper");
    assert_refused(repeated(&arena, "", "NOT ", 10000, "yes"), "nested deeper");
    arena_free(&arena);
}

static void write_random(uint64_t *seed, int depth, Buf *out) {
    static const char *const leaves[] = {"a", "b", "c", "a", "b", "0", "2", "1.5", "2f", "'x'", "TRUE"};
    static const char *const forms[] = {"? AND ?",    "? OR ?",     "NOT ?",    "? = ?", "? <> ?",
                                        "? < ?",      "? + ?",      "? / ?",    "-?",    "? NOT BETWEEN ? AND ?",
                                        "a IN ('x')", "b LIKE '_'", "c IS NULL"};
    if (!depth || !random_below(seed, 3)) {
        buf_puts(out, leaves[random_below(seed, COUNT_OF(leaves))]);
        return;
    }
    buf_putc(out, '(');
    for (const char *c = forms[random_below(seed, COUNT_OF(forms))]; *c; c++) {
        if (*c == '?')
            write_random(seed, depth - 1, out);
        else
            buf_putc(out, *c);
    }
    buf_putc(out, ')');
}

static Str random_properties(Arena *arena, uint64_t *seed) {
    Buf headers = {.arena = arena};
    for (const char *name = "abc"; *name; name++) {
        int64_t value = (int64_t)random_below(seed, 3);
        HeaderType type = (HeaderType)random_below(seed, HEADER_TABLE + 1);
        if (random_below(seed, 4)) header_put(&headers, (Header){{name, 1}, type, STR("x"), value, (double)value});
    }
    return buf_str(&headers);
}

static void earlier_messages_change_nothing(void **state UNUSED) {
    uint64_t seed = 7;
    size_t matched = 0;
    Arena arena = {0};
    for (int round = 0; round < 300; round++, arena_reset(&arena)) {
        Buf text = {.arena = &arena};
        write_random(&seed, 3, &text);
        Selector *used = selector_new(buf_str(&text), &(Error){0});
        for (int i = 0; used && i < 20; i++) {
            Message message = {.headers = random_properties(&arena, &seed)};
            bool expected = matches(buf_str(&text), &message, 0);
            if (selector_matches(used, &message, 0) != expected) fail_msg("%s", buf_cstr(&text));
            matched += expected;
        }
        selector_free(used);
    }
    assert_true(matched > 100);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_in_java),
        cmocka_unit_test(literals_are_as_in_java),
        cmocka_unit_test(numbers_are_promoted),
        cmocka_unit_test(unlike_types_compare_false),
        cmocka_unit_test(logic_has_three_values),
        cmocka_unit_test(ranges_lists_and_patterns),
        cmocka_unit_test(headers_have_their_jms_names),
        cmocka_unit_test(a_blank_selector_takes_all),
        cmocka_unit_test(only_the_grammar_of_jms_is_accepted),
        cmocka_unit_test(size_is_bounded),
        cmocka_unit_test(earlier_messages_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
