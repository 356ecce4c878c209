/* json_format_test.c: what JSON records mean, how streams are framed, inferred types, and writing.
 * The cases have ' for each double quote. */
#include "format_kit.h"
#include "json_stream.h"

static Arena arena;

static const char *quoted(const char *text) {
    char *copy = (char *)arena_str(&arena, str_of(text)).data;
    for (char *c = copy; (c = strchr(c, '\'')); c++) *c = '"';
    return copy;
}

static const Settings *setting(const char *key, const char *value) {
    Settings *settings = ARENA_NEW(&arena, Settings);
    if (key) ARENA_PUSH(&arena, settings->items, settings->count, (Setting){str_of(key), str_of(value)});
    return settings;
}

/* Trailing blank lines make the chunk long enough for the vector path. */
static void check_with(FormatSpec spec, const char *input, const char *expected) {
    for (int blank = 0; blank <= 2000; blank += 2000) {
        Buf text = {.arena = &arena};
        buf_puts(&text, quoted(input));
        buf_fill(&text, '\n', (size_t)blank);
        const char *actual =
            arena_str(&arena, str_trim(str_of(read_stream(&arena, (Reading){spec}, buf_str(&text))))).data;
        if (!kit_agrees(quoted(actual), quoted(expected))) fail_msg("%s\ngave %s\nnot  %s", input, actual, expected);
    }
}

static void check(const char *columns, const char *input, const char *expected) {
    check_with((FormatSpec){.row = kit_row(&arena, columns)}, input, expected);
}

static void check_value(const char *type, const char *value, const char *expected) {
    check(arena_printf(&arena, "v:%s", type).data, arena_printf(&arena, "{'v':%s}", value).data,
          expected[0] == '!' ? expected : arena_printf(&arena, "{'v':%s}", expected).data);
}

static void reads_values(UNUSED void **state) {
    static const char *const cases[][3] = {
        {"bigint", "-9223372036854775808", "-9223372036854775808"},
        {"bigint", "9223372036854775808", "!field 'v': '9223372036854775808' is out of range for BIGINT"},
        {"tinyint", "-128", "-128"},
        {"tinyint", "128", "!out of range for TINYINT"},
        {"int", "3.0", "3"},
        {"int", "1.000", "1"},
        {"int", "1e3", "1000"},
        {"int", "3.5", "!field 'v': '3.5' has a fraction"},
        {"int", "' 42 '", "42"},
        {"int", "''", "null"},
        {"int", "true", "!field 'v': expected INT but found a boolean: true"},
        {"double", "-0.0", "-0.0"},
        {"double", "0.30000000000000004", "0.30000000000000004"},
        {"double", "1e999", "!out of range for DOUBLE"},
        {"double", "'NaN'", "'NaN'"},
        {"double", "'1,5'", "!has a decimal comma"},
        {"float", "0.1", "0.1"},
        {"decimal", "-1234567.8", "-1234567.80"},
        {"decimal", "0.125", "0.13"},
        {"decimal", "12345678", "!out of range for DECIMAL(9, 2)"},
        {"bool", "'TRUE'", "true"},
        {"bool", "0", "false"},
        {"bool", "2", "!not a valid BOOLEAN"},
        {"string", "'\\u00e9\\u0000\\t\\/'", "'é\\u0000\\t/'"},
        {"string", "1.50", "'1.50'"},
        {"string", "{ 'a b': [1, null] }", "'{\\'a b\\':[1,null]}'"},
        {"bytes", "'AP8='", "'AP8='"},
        {"date", "'2024-02-29'", "'2024-02-29'"},
        {"time3", "'08:00:01.5'", "'08:00:01.500'"},
        {"ts3", "'2026-03-02T08:00:00.123999'", "'2026-03-02 08:00:00.123'"},
        {"ts3", "'2026-03-02 24:00:01'", "!not a valid TIMESTAMP(3)"},
        {"ts3", "1772438400", "!expected TIMESTAMP(3) but found a number"},
        {"ltz6", "'2026-03-02 00:30:00.000001+01:00'", "'2026-03-01 23:30:00.000001Z'"},
        {"[[int]]", "[[1, null], [], null]", "[[1,null],[],null]"},
        {"[int]", "1", "!expected ARRAY<INT> but found a number"},
        {"[<int string>]", "[{'F1':'x'},{'f0':'y'}]", "!field 'v[2].f0': 'y' is not a valid INT"},
        {"-", "[1,{'a':tru}]", "!field 'v[2].a': invalid JSON: expected a value"},
        {"-", "'\xff'", "!field 'v': invalid JSON: a string that is not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) check_value(cases[i][0], cases[i][1], cases[i][2]);
}

static void matches_keys(UNUSED void **state) {
    check("id:int,été:int", "{'ÉTÉ':2,'other':[{}],'\\u0069d':1}\n{}", "{'id':1,'été':2}\n{'id':null,'été':null}");
    check("id:int", "{'id':1,'ID':'x'}\n{'ID':'x','id':null}\n{'id':'x','id':3}", "{'id':1}\n{'id':null}\n{'id':3}");
    check("a:int,A:int", "{'A':1,'a':2}", "{'a':2,'A':1}");
    check("r:<int int>", "{'r':{'f0':1},'r':{'f1':2}}", "{'r':{'f0':null,'f1':2}}");
    const Type *map = type_row(&arena, &(Field){STR("m"), type_map(&arena, &type_int, &type_string)}, 1);
    check_with((FormatSpec){map}, "{'m':{'2':'a','1':'b','02':'c'}}", "{'m':{'2':'c','1':'b'}}");
    check_with((FormatSpec){map}, "{'m':{'x':'a'}}", "!field 'm.x': 'x' is not a valid INT");

    FormatSpec strict = {kit_row(&arena, "a:int,b:int"), setting("json.fail-on-missing-field", "true")};
    check_with(strict, "{'a':1,'b':null}", "{'a':1,'b':null}");
    check_with(strict, "{'a':1}", "!field 'b': it is missing");
    check_with((FormatSpec){strict.row, .inferred = true}, "{'c':1}", "!field 'c': it is not in the first rows");
}

static void reads_bare_values(UNUSED void **state) {
    check("t:double", "21.5\n{'t':3}\n'4'\nnull", "{'t':21.5}\n{'t':3.0}\n{'t':4.0}\n{'t':null}");
    check("t:int", "[1, 2]", "{'t':1}\n{'t':2}");
    check("t:[int]", "[1, 2]\n[]", "{'t':[1,2]}\n{'t':[]}");
    check("t:[int]", "[{'t':[1]}]", "{'t':[1]}");
    check("a:int,b:int", "21.5", "!expected an object, for 2 stored columns, but found a number: 21.5");
}

static void frames_records(UNUSED void **state) {
    static const char *const both[] = {
        "\r\n {'a':1} \r\n\r\n{'a':2}",
        "[{'a':1},{'a':2}]",
        " [\n {\n  'a': 1\n } ,\n {'b':'],','a':2}\n]",
        "[]\n[{'a':1}][ ][{'a':2}]",
        "{\n 'a': 1\n}\n{\n 'a': 2\n}",
        "{'b':[1,\n2],'a':1}\n{'a':2}",
    };
    for (size_t i = 0; i < COUNT_OF(both); i++) check("a:int", both[i], "{'a':1}\n{'a':2}");
    check("a:int,b:int", "[1,2]\n{'a':3}",
          "!expected an object, for 2 stored columns, but found an array: [1,2]\n{'a':3,'b':null}");
    check("a:int", "", "");
    check("a:int", " [ ] ", "");
    check("a:int", "{'a':\n{'a':2}\n{'a':3}", "!field 'a': invalid JSON: it ends too soon\n{'a':2}\n{'a':3}");
    check("a:int", "{\n{'a':2}", "!it ends too soon\n{'a':2}");
    check("a:int", "{'a':1}{'a':2}", "!more text after the value");
    check("a:int", "[{'a':1},{'a':x},{'a':3}]", "!field 'a': invalid JSON*\n{'a':3}");
    check("a:int", "[{'a':1},", "!has no closing ']'");
    check("a:int", "[{'a':1}", "!has no closing ']'");
    check("a:int", "[{'a':1},]", "!a comma too many");
    check("a:int", "[{'a':1}] 2", "!more text after the array");
    check("a:int", "[{'a':1} {'a':2}]", "!more text after the value");

    Reading reading = {{kit_row(&arena, "a:int")}, .places = true};
    assert_string_equal(read_stream(&arena, reading, STR("\n[{\"a\":\n1},\r\n 2 ]\n")),
                        "2:2+8 {\"a\":1}\n4:14+1 {\"a\":2}\n4 line ends\n");
}

static void begins_as_soon_as_it_can(UNUSED void **state) {
    static const struct {
        const char *head;
        bool known;
    } cases[] = {{" \n", false}, {"{'a':1}", false}, {"{'a':1}\n", true}, {"{'a':\n", false}, {"{\n 'a", true},
                 {"[ ", false},  {"[{", true},       {"[]\n", false},     {"2", true},        {"{x\n", true}};
    Error err;
    const Decoder *decoder =
        format_json.decoder_new(&arena, &(FormatSpec){kit_row(&arena, "a:int"), setting(NULL, NULL)}, &err);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        StreamStart start;
        assert_true(format_json.begin(decoder, &arena, str_of(quoted(cases[i].head)), false, &start, &err));
        if ((start.layout != NULL) != cases[i].known) fail_msg("%s", cases[i].head);
    }
}

static void limits_depth_in_any_field(UNUSED void **state) {
    for (size_t depth = JSON_MAX_DEPTH - 1; depth <= JSON_MAX_DEPTH; depth++) {
        Buf text = {.arena = &arena};
        buf_puts(&text, "{'a':1,'b':");
        buf_fill(&text, '[', depth);
        buf_fill(&text, ']', depth);
        buf_putc(&text, '}');
        check("a:int", buf_cstr(&text), depth < JSON_MAX_DEPTH ? "{'a':1}" : "!nested more than 1000 levels");
    }
}

static void check_inferred(const char *sample, bool whole, const char *expected) {
    Error err;
    const Type *row = format_json.infer(&arena, setting(NULL, NULL), (Str[]){str_of(quoted(sample))}, &whole, 1, &err);
    Buf actual = {.arena = &arena};
    if (row)
        type_write(row, &actual);
    else
        buf_printf(&actual, "!%s", err.message);
    if (!kit_agrees(buf_cstr(&actual), expected)) fail_msg("%.200s\ngave %s\nnot  %s", sample, actual.data, expected);
}

static void infers_types(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"{'b':1,'a':true}\n{'c':'x','b':2.5}", "ROW<b DOUBLE, a BOOLEAN, c STRING>"},
        {"[{'a':{'x':[1]}},{'a':{'y':[]}},{'a':null}]", "ROW<a ROW<x ARRAY<BIGINT>, y ARRAY<STRING>>>"},
        {"{'a':'2026-03-02','b':'2026-03-02 08:00:00','c':'2026-03-02T08:00:00.000001Z'}",
         "ROW<a DATE, b TIMESTAMP(3), c TIMESTAMP_LTZ(6)>"},
        {"{'a':'12','b':1,'c':1,'d':1,'e':[1]}\n{'b':'2','c':'007','d':true,'e':{}}",
         "ROW<a BIGINT, b BIGINT, c STRING, d STRING, e STRING>"},
        {"{'a':null,'b':{},'c':18446744073709551615}", "ROW<a STRING, b STRING, c DECIMAL(38, 0)>"},
        {"{'id':1}\n{'ID':2}", "ROW<id BIGINT>"},
        {"{'id':1,'ID':'x'}", "ROW<id BIGINT, ID STRING>"},
        {"{'a':1}\n{'b':2,'a':'x'\n", "ROW<a BIGINT>"},
        {"21.5\n22\n", "ROW<value DOUBLE>"},
        {"\nid,name\n", "!line 2: invalid JSON"},
        {"[]", "!cannot be inferred"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) check_inferred(cases[i][0], true, cases[i][1]);
    check_inferred("[{'a':1},{'a':2.5},{'a':'x", false, "ROW<a DOUBLE>");
    check_inferred("{'events':[{'a':1},", false, "!the first record is too long");

    Buf nested = {.arena = &arena}, flat = {.arena = &arena};
    for (int i = 0; i < 12000; i++) {
        buf_printf(&nested, "{'a':%d,'m':{'k%d':1}}\n", i, i);
        buf_printf(&flat, "{'k%d':1}\n", i);
    }
    check_inferred(buf_cstr(&nested), true, "ROW<a BIGINT, m MAP<STRING, STRING>>");
    check_inferred(buf_cstr(&flat), true, "!more than 10000 different keys");
    FormatSpec spec = {kit_row(&arena, "k11999:int")};
    assert_true(str_ends_with(str_of(read_stream(&arena, (Reading){spec}, str_of(quoted(flat.data)))),
                              STR("null}\n{\"k11999\":1}\n")));
}

static void check_written(const char *key, const char *value, const char *expected) {
    const Type *map = type_map(&arena, &type_string, &type_int);
    const Type *row =
        type_row(&arena, (Field[]){{STR("n"), &type_int}, {STR("t\n"), &type_timestamp}, {STR("m"), map}}, 3);
    Column columns[] = {column_of_nulls(&arena, &type_int, 1), column_new(&arena, &type_timestamp, 1),
                        column_empty(&arena, map, 1)};
    column_append_null(&arena, &columns[2].children[0]);
    *(int64_t *)column_append(&arena, &columns[2].children[1]) = 7;
    column_append_list(&arena, &columns[2], 0);
    Settings *settings = (Settings *)setting(key, value);
    if (key && !strstr(key, "mode"))
        ARENA_PUSH(&arena, settings->items, settings->count, (Setting){STR("json.map-null-key.mode"), STR("literal")});
    Error err;
    Buf out = {.arena = &arena};
    const Encoder *encoder = format_json.encoder_new(&arena, &(FormatSpec){row, settings}, &err);
    if (!format_json.encode(encoder, &(Batch){1, columns, 3}, &out, &err)) buf_printf(&out, "!%s", err.message);
    if (!kit_agrees(buf_cstr(&out), quoted(expected))) fail_msg("gave %s\nnot  %s", out.data, expected);
}

static void writes_by_its_options(UNUSED void **state) {
    check_written(NULL, NULL, "!column 'm' has a MAP with a NULL key");
    check_written("json.map-null-key.mode", "DROP", "{'n':null,'t\\n':'1970-01-01 00:00:00.000','m':{}}\n");
    check_written("json.map-null-key.literal", "?", "{'n':null,'t\\n':'1970-01-01 00:00:00.000','m':{'?':7}}\n");
    check_written("json.encode.ignore-null-fields", "true", "{'t\\n':'1970-01-01 00:00:00.000','m':{'null':7}}\n");
    check_written("json.timestamp-format.standard", "ISO-8601",
                  "{'n':null,'t\\n':'1970-01-01T00:00:00.000','m':{'null':7}}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_values),
        cmocka_unit_test(matches_keys),
        cmocka_unit_test(reads_bare_values),
        cmocka_unit_test(frames_records),
        cmocka_unit_test(begins_as_soon_as_it_can),
        cmocka_unit_test(limits_depth_in_any_field),
        cmocka_unit_test(infers_types),
        cmocka_unit_test(writes_by_its_options),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
