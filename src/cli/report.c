/* report.c: an error as the user sees it: the message, the line of SQL with a caret under the place, and the hint. */
#include <stdio.h>

#include "base/utf8.h"
#include "cli/cli.h"
#include "sql/secrets.h"

enum { SHOWN_BEFORE = 70, SHOWN_AFTER = 40 }; /* characters around the place, when its line is long */

static void write_plain(Str text, Buf *out) {
    for (size_t i = 0; i < text.len; i++)
        buf_putc(out, (char)((unsigned char)text.data[i] < ' ' || text.data[i] == 0x7f ? ' ' : text.data[i]));
}

static void write_place(Str sql, size_t at, size_t line, Buf *out) {
    size_t number = 1, start = 0, end = at;
    for (size_t i = 0; i < at; i++) {
        if (sql.data[i] != '\n') continue;
        number++;
        start = i + 1;
    }
    while (end < sql.len && sql.data[end] != '\n' && sql.data[end] != '\r') end++;
    Str before = str_slice(sql, start, at), after = str_slice(sql, at, end);
    size_t hidden = MAX(utf8_length(before), SHOWN_BEFORE) - SHOWN_BEFORE;
    before = str_from(before, utf8_skip(before, hidden));
    after.len = utf8_skip(after, SHOWN_AFTER + SHOWN_BEFORE - utf8_length(before));

    size_t line_start = out->len;
    buf_printf(out, "LINE %zu: %s", line ? line : number, hidden ? "..." : "");
    int indent = (int)(out->len - line_start + utf8_length(before));
    write_plain(before, out);
    write_plain(after, out);
    buf_printf(out, "%s\n%*s^\n", at + after.len < end ? "..." : "", indent, "");
}

void write_error(const Error *err, Str sql, size_t line, Buf *out) {
    buf_puts(out, "ERROR:  ");
    write_plain(str_of(err->message), out);
    buf_putc(out, '\n');
    if ((err->position.len || err->position.start) && err->position.start <= sql.len) {
        Arena scratch = {0};
        write_place(sql_mask_secrets(&scratch, sql), err->position.start, line, out);
        arena_free(&scratch);
    }
    if (err->hint[0]) {
        buf_puts(out, "HINT:  ");
        write_plain(str_of(err->hint), out);
        buf_putc(out, '\n');
    }
}

int report_error(const Error *err, Str sql, int status) {
    Buf text = {0};
    write_error(err, sql, 0, &text);
    fputs(buf_cstr(&text), stderr);
    buf_free(&text);
    return status;
}

int status_of(const Error *err) { return err->code < ERR_IO ? EXIT_WRONG_USE : EXIT_JOB_FAILED; }
