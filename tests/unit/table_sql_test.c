/* table_sql_test.c: tables written as SQL parse back the same, and ALTER TABLE keeps stored rows readable. */
#include "unit.h"

#include "base/hash.h"
#include "plan/alter_table.h"
#include "plan/settings.h"
#include "sql/parser.h"
#include "sql/write_table.h"

typedef struct {
    Arena *arena;
    uint64_t state;
} Dice;

static size_t roll(Dice *dice, size_t sides) { return hash_mix(dice->state += 0x9e3779b97f4a7c15U) % sides; }

static Str odd_text(Dice *dice) {
    static const char *const parts[] = {
        "a",     "B",      "_",      "7",          "$",         " ",       "`",      "\"",        "'",
        "\\",    "\n",     "\r",     "--",         "/*",        "é",       "\u00A0", "\u2019",    ".",
        "key",   "for",    "select", "constraint", "watermark", "primary", "unique", "if",        "null",
        "table", "values", "check",  "interval",   "comment",   "array",   "like",   "localtime", "${x}"};
    Buf text = {.arena = dice->arena};
    for (size_t n = roll(dice, 2) ? 1 : 1 + roll(dice, 4); n; n--) {
        buf_puts(&text, parts[roll(dice, COUNT_OF(parts))]);
        if (!roll(dice, 40)) buf_putc(&text, '\0');
    }
    return buf_str(&text);
}

static const Type *any_type(Dice *dice, int depth) {
    Arena *arena = dice->arena;
    Type *type = ARENA_NEW(arena, Type);
    type->kind = (TypeKind)(TYPE_BOOLEAN + roll(dice, (depth ? TYPE_MAP + 1 : TYPE_ROW) - TYPE_BOOLEAN));
    if (type->kind == TYPE_ARRAY) return type_array(arena, any_type(dice, depth - 1));
    if (type->kind == TYPE_MAP) return type_map(arena, any_type(dice, 0), any_type(dice, depth - 1));
    if (type->kind == TYPE_ROW) {
        Field fields[] = {{odd_text(dice), any_type(dice, depth - 1)}, {STR("second"), any_type(dice, depth - 1)}};
        return type_row(arena, fields, 1 + roll(dice, 2));
    }
    if (type->kind == TYPE_DECIMAL) {
        type->precision = 1 + (int)roll(dice, DECIMAL_MAX_PRECISION);
        type->scale = (int)roll(dice, (size_t)type->precision + 1);
    } else if (type_layout(type) == LAYOUT_STR) {
        type->length = (int)roll(dice, 3);
        type->padded = type->length && roll(dice, 2);
    } else if (type_is_temporal(type) && type->kind != TYPE_DATE) {
        type->precision = (int)roll(dice, 10);
    }
    return type;
}

static Str any_expression(Dice *dice) {
    static const char *const texts[] = {"a + -- one\n 1", "unique", "ts - INTERVAL '1' SECOND", "'it''s'", "key"};
    return str_of(texts[roll(dice, COUNT_OF(texts))]);
}

static AstColumn any_column(Dice *dice) {
    AstColumn column = {.kind = (AstColumnKind)roll(dice, 3), .name = {odd_text(dice)}};
    if (roll(dice, 2)) column.comment = odd_text(dice);
    if (column.kind == AST_COLUMN_COMPUTED) {
        column.expr_sql = any_expression(dice);
        return column;
    }
    column.type = any_type(dice, 3);
    column.not_null = roll(dice, 2);
    if (column.kind == AST_COLUMN_METADATA) {
        column.metadata_key.text = roll(dice, 2) ? column.name.text : odd_text(dice);
        column.is_virtual = roll(dice, 2);
    }
    return column;
}

static Statement any_table(Dice *dice) {
    static AstExpr watermark;
    Statement create = {.comment = roll(dice, 2) ? odd_text(dice) : (Str){0}};
    AstTableDefinition *table = &create.table;
    ARENA_PUSH(dice->arena, create.name.items, create.name.count, (AstName){odd_text(dice)});
    for (size_t n = 1 + roll(dice, 4); n; n--)
        ARENA_PUSH(dice->arena, table->columns, table->column_count, any_column(dice));
    for (size_t n = roll(dice, 4); n; n--) {
        AstNames *names = roll(dice, 2) ? &table->primary_key : &table->partitioned_by;
        ARENA_PUSH(dice->arena, names->items, names->count, (AstName){odd_text(dice)});
    }
    for (size_t n = roll(dice, 3); n; n--)
        ARENA_PUSH(dice->arena, create.settings.items, create.settings.count,
                   (Setting){odd_text(dice), odd_text(dice)});
    if (roll(dice, 2)) {
        table->watermark = &watermark;
        table->watermark_column.text = odd_text(dice);
        table->watermark_sql = any_expression(dice);
    }
    return create;
}

static bool same_type(const Type *a, const Type *b) {
    if (!a || !b) return a == b;
    bool same = type_equal(a, b);
    for (size_t i = 0; same && i < a->field_count; i++)
        same = str_equal(a->fields[i].name, b->fields[i].name) && same_type(a->fields[i].type, b->fields[i].type);
    return same;
}

static bool same_names(AstNames a, AstNames b) {
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++) same = str_equal(a.items[i].text, b.items[i].text);
    return same;
}

static bool same_column(const AstColumn *a, const AstColumn *b) {
    return a->kind == b->kind && str_equal(a->name.text, b->name.text) && same_type(a->type, b->type) &&
           a->not_null == b->not_null && a->is_virtual == b->is_virtual && str_equal(a->expr_sql, b->expr_sql) &&
           str_equal(a->metadata_key.text, b->metadata_key.text) && str_equal(a->comment, b->comment);
}

static bool same_table(const Statement *a, const Statement *b) {
    bool same = same_names(a->name, b->name) && str_equal(a->comment, b->comment) &&
                settings_equal(&a->settings, &b->settings) && a->table.column_count == b->table.column_count &&
                same_names(a->table.primary_key, b->table.primary_key) &&
                same_names(a->table.partitioned_by, b->table.partitioned_by) &&
                str_equal(a->table.watermark_column.text, b->table.watermark_column.text) &&
                str_equal(a->table.watermark_sql, b->table.watermark_sql);
    for (size_t i = 0; same && i < a->table.column_count; i++)
        same = same_column(&a->table.columns[i], &b->table.columns[i]);
    return same;
}

static Statement parse(Arena *arena, Str sql) {
    Script script;
    Error err = {0};
    if (!sql_parse_script(arena, sql, &script, &err)) fail_msg("%.*s\n%s", STR_ARG(sql), err.message);
    assert_int_equal(script.count, 1);
    return script.statements[0];
}

static Buf written(Arena *arena, const Statement *create) {
    Buf sql = {.arena = arena};
    sql_write_table(create->name.items[0].text, &create->table, &create->settings, create->comment, &sql);
    return sql;
}

static void any_table_parses_back(UNUSED void **state) {
    Arena arena = {0};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        Statement create = any_table(&(Dice){&arena, seed});
        Buf sql = written(&arena, &create);
        Statement again = parse(&arena, buf_str(&sql));
        if (!same_table(&create, &again)) fail_msg("seed %d: %s", (int)seed, buf_cstr(&sql));
        arena_reset(&arena);
    }
    arena_free(&arena);
}

static const char base[] = "CREATE TABLE t (\n"
                           "  id INT,\n"
                           "  n INT NOT NULL COMMENT 'how many',\n"
                           "  `order` ROW<price DECIMAL(5, 2)>,\n"
                           "  s VARCHAR(5),\n"
                           "  twice AS n * 2,\n"
                           "  ts TIMESTAMP(3),\n"
                           "  WATERMARK FOR ts AS ts,\n"
                           "  PRIMARY KEY (id) NOT ENFORCED\n"
                           ") WITH (\n"
                           "  'retention' = '1 d'\n"
                           ")";

/* The new table's SQL, or the error. */
static const char *altered(Arena *arena, const char *table, const char *alterations) {
    Statement create = parse(arena, str_of(table)), original = create;
    Statement alter = parse(arena, arena_printf(arena, "ALTER TABLE t %s", alterations));
    Error err = {0};
    bool ok = table_alter(arena, &alter, &create.table, &create.settings, &err);
    Buf before = written(arena, ok ? &original : &create), after = written(arena, &create);
    assert_string_equal(buf_cstr(&before), table);
    return ok ? buf_cstr(&after) : arena_str(arena, str_of(err.message)).data;
}

static void alterations(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"ADD a STRING, ADD IF NOT EXISTS N DATE", "  ts TIMESTAMP(3),\n  a STRING,\n  WATERMARK"},
        {"DROP (s, twice), DROP IF EXISTS s", "DECIMAL(5, 2)>,\n  ts TIMESTAMP(3),"},
        {"ALTER N TYPE BIGINT", "  n BIGINT NOT NULL COMMENT 'how many',"},
        {"MODIFY n DECIMAL(12, 2)", "  n DECIMAL(12, 2) COMMENT 'how many',"},
        {"ALTER n DROP NOT NULL", "  n INT COMMENT"},
        {"MODIFY id INT NOT NULL COMMENT 'key'", "  id INT NOT NULL COMMENT 'key',"},
        {"MODIFY `order` ROW<tax INT, price DECIMAL(7, 3)>", "ROW<tax INT, price DECIMAL(7, 3)>"},
        {"ALTER s TYPE TEXT, MODIFY twice AS n + n", "  s STRING,\n  twice AS n + n,"},
        {"MODIFY WATERMARK FOR ts AS ts - INTERVAL '5' SECOND", "WATERMARK FOR ts AS ts - INTERVAL '5' SECOND,"},
        {"DROP WATERMARK, DROP ts", "n * 2,\n  PRIMARY KEY"},
        {"SET ('a' = 'b', 'format' = 'json'), RESET ('retention', 'format')", "WITH (\n  'a' = 'b'\n)"},
        {"ADD N INT", "column \"N\" already exists"},
        {"ADD a INT, ADD b INT NOT NULL", "column \"b\" cannot become NOT NULL"},
        {"MODIFY s STRING NOT NULL", "column \"s\" cannot become NOT NULL"},
        {"ALTER n TYPE SMALLINT", "is stored as INT, which cannot be read as SMALLINT"},
        {"ALTER n TYPE FLOAT", "cannot be read as FLOAT"},
        {"ALTER n TYPE DECIMAL(10, 1)", "cannot be read as DECIMAL(10, 1)"},
        {"ALTER s TYPE VARCHAR(4)", "cannot be read as VARCHAR(4)"},
        {"ALTER ts TYPE TIMESTAMP_LTZ(3)", "cannot be read as TIMESTAMP_LTZ(3)"},
        {"MODIFY `order` ROW<cost DECIMAL(5, 2)>", "cannot be read as ROW<cost"},
        {"DROP s, ADD s INT", "is stored as VARCHAR(5), which cannot be read as INT"},
        {"MODIFY s AS 'a'", "cannot change between stored and computed"},
        {"ALTER twice TYPE BIGINT", "is computed"},
        {"ALTER id TYPE BIGINT", "is in the PRIMARY KEY"},
        {"ALTER id DROP NOT NULL", "is in the PRIMARY KEY"},
        {"DROP id", "is in the PRIMARY KEY"},
        {"DROP ts", "is used by the watermark"},
        {"DROP n", "is used by the computed column \"twice\""},
        {"DROP nothing", "the table has no column \"nothing\""},
        {"DROP WATERMARK, DROP WATERMARK", "the table has no watermark"},
        {"SET ('format' = 'csv')", "'format' cannot change"},
        {"RESET ('a')", "the table does not set 'a'"},
    };
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *result = altered(&arena, base, cases[i][0]);
        if (!strstr(result, cases[i][1])) fail_msg("%s gave %s", cases[i][0], result);
    }
    assert_string_equal(altered(&arena, "CREATE TABLE t (\n  a INT,\n  b AS 1\n)", "DROP a"),
                        "the table would have no stored column left");
    assert_non_null(strstr(altered(&arena, "CREATE TABLE t (\n  a INT\n) WITH (\n  'format' = 'csv'\n)", "ADD b INT"),
                           "which are CSV"));
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_table_parses_back), cmocka_unit_test(alterations)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
