/* write_table.c: a table's definition as SQL. A server's catalog stores tables in this form. */
#include "sql/write_table.h"

#include "sql/cursor.h"
#include "sql/parser.h"

/* Good names in most places, but each starts something else in one. */
static const char ambiguous_words[] =
    "ALL|CHECK|CONSTRAINT|CURRENT_DATE|CURRENT_TIME|CURRENT_TIMESTAMP|DEFAULT|IF|INTERVAL|LATERAL|LOCALTIME|"
    "LOCALTIMESTAMP|UNIQUE|VALUES";

static bool may_be_bare(Str name) {
    for (size_t i = 0; i < name.len; i++) {
        char c = name.data[i], lower = (char)(c | 0x20);
        if (c != '_' && !(lower >= 'a' && lower <= 'z') && !(i && is_digit(c))) return false;
    }
    return name.len && !word_is_one_of(name, reserved_words) && !word_is_one_of(name, clause_words) &&
           !word_is_one_of(name, ambiguous_words);
}

static void write_quoted(Str text, char quote, Buf *out) {
    buf_putc(out, quote);
    for (size_t i = 0; i < text.len; i++) buf_fill(out, text.data[i], text.data[i] == quote ? 2 : 1);
    buf_putc(out, quote);
}

void sql_write_name(Str name, Buf *out) {
    if (may_be_bare(name))
        buf_put(out, name);
    else
        write_quoted(name, '`', out);
}

static bool is_control(char c) { return (unsigned char)c < ' ' || c == 0x7f; }

/* Control characters are escaped, so that they survive a terminal and a client that stops at a NUL. */
void sql_write_string(Str text, Buf *out) {
    size_t plain = 0;
    while (plain < text.len && !is_control(text.data[plain])) plain++;
    if (plain == text.len) {
        write_quoted(text, '\'', out);
        return;
    }
    buf_puts(out, "E'");
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (c == '\n' || c == '\t')
            buf_puts(out, c == '\n' ? "\\n" : "\\t");
        else if (is_control(c))
            buf_printf(out, "\\u%04X", (unsigned)c);
        else
            buf_fill(out, c, c == '\'' || c == '\\' ? 2 : 1);
    }
    buf_putc(out, '\'');
}

void sql_write_type(const Type *type, Buf *out) {
    if (!type_is_nested(type)) {
        type_write(type, out);
        return;
    }
    buf_puts(out, type->kind == TYPE_ROW ? "ROW<" : type->kind == TYPE_ARRAY ? "ARRAY<" : "MAP<");
    for (size_t i = 0; i < type->field_count; i++) {
        if (i) buf_puts(out, ", ");
        if (type->kind == TYPE_ROW) {
            sql_write_name(type->fields[i].name, out);
            buf_putc(out, ' ');
        }
        sql_write_type(type->fields[i].type, out);
    }
    buf_putc(out, '>');
}

static void write_comment(Str comment, Buf *out) {
    if (!comment.len) return;
    buf_puts(out, " COMMENT ");
    sql_write_string(comment, out);
}

static void write_column(const AstColumn *column, Buf *out) {
    sql_write_name(column->name.text, out);
    if (column->kind == AST_COLUMN_COMPUTED) {
        buf_puts(out, " AS ");
        buf_put(out, column->expr_sql);
    } else {
        buf_putc(out, ' ');
        sql_write_type(column->type, out);
        if (column->not_null) buf_puts(out, " NOT NULL");
    }
    if (column->kind == AST_COLUMN_METADATA) {
        buf_puts(out, " METADATA");
        if (!str_equal(column->metadata_key.text, column->name.text)) {
            buf_puts(out, " FROM ");
            sql_write_string(column->metadata_key.text, out);
        }
        if (column->is_virtual) buf_puts(out, " VIRTUAL");
    }
    write_comment(column->comment, out);
}

static void write_names(const char *before, AstNames names, const char *after, Buf *out) {
    for (size_t i = 0; i < names.count; i++) {
        buf_puts(out, i ? ", " : before);
        sql_write_name(names.items[i].text, out);
    }
    if (names.count) buf_puts(out, after);
}

void sql_write_table(Str name, const AstTableDefinition *definition, const Settings *settings, Str comment, Buf *out) {
    assert(definition->column_count);
    buf_puts(out, "CREATE TABLE ");
    sql_write_name(name, out);
    for (size_t i = 0; i < definition->column_count; i++) {
        buf_puts(out, i ? ",\n  " : " (\n  ");
        write_column(&definition->columns[i], out);
    }
    if (definition->watermark) {
        buf_puts(out, ",\n  WATERMARK FOR ");
        sql_write_name(definition->watermark_column.text, out);
        buf_puts(out, " AS ");
        buf_put(out, definition->watermark_sql);
    }
    write_names(",\n  PRIMARY KEY (", definition->primary_key, ") NOT ENFORCED", out);
    buf_puts(out, "\n)");
    write_comment(comment, out);
    write_names(" PARTITIONED BY (", definition->partitioned_by, ")", out);
    for (size_t i = 0; i < settings->count; i++) {
        buf_puts(out, i ? ",\n  " : " WITH (\n  ");
        sql_write_string(settings->items[i].key, out);
        buf_puts(out, " = ");
        sql_write_string(settings->items[i].value, out);
    }
    if (settings->count) buf_puts(out, "\n)");
}
