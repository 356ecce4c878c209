/* listing.c: a row is over when each column has had a value. */
#include "engine/statements/listing.h"

#include "base/utf8.h"
#include "column/row.h"
#include "column/time_text.h"
#include "sql/parser.h"

Lister lister_new(Arena *arena, const Type *row) {
    return (Lister){arena, {row, {0, columns_empty(arena, row, 0), row->field_count}}};
}

const Type *row_of_columns(Arena *arena, const char *columns) {
    const Type *row = sql_parse_type(arena, arena_printf(arena, "ROW<%s>", columns), &(Error){0});
    assert(row);
    return row;
}

static Column *next_column(Lister *lister) {
    Batch *rows = &lister->listing.rows;
    Column *column = &rows->columns[lister->column];
    lister->column = (lister->column + 1) % rows->column_count;
    rows->len += !lister->column;
    return column;
}

void list_null(Lister *lister) { column_append_null(lister->arena, next_column(lister)); }

void list_text(Lister *lister, Str text) {
    Excerpt escaped = excerpt(text);
    *(Str *)column_append(lister->arena, next_column(lister)) =
        arena_str(lister->arena, utf8_valid(text) ? text : str_of(escaped.text));
}

void list_text_or_null(Lister *lister, Str text) { text.len ? list_text(lister, text) : list_null(lister); }
void list_number(Lister *lister, int64_t number) {
    *(int64_t *)column_append(lister->arena, next_column(lister)) = number;
}
void list_count(Lister *lister, int64_t number) { number >= 0 ? list_number(lister, number) : list_null(lister); }
void list_flag(Lister *lister, bool flag) { *(uint8_t *)column_append(lister->arena, next_column(lister)) = flag; }

void list_time(Lister *lister, Timestamp time) {
    timestamp_in_range(time) && time < TIMESTAMP_MAX ? list_number(lister, time_truncate(time, 3)) : list_null(lister);
}
