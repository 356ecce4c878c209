/* events.c: writing a line of the log. */
#include "server/events.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/utf8.h"

enum { MOST_EVENT_BYTES = 2048 };

void log_event(const char *format, ...) {
    char text[MOST_EVENT_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    Buf line = {0};
    buf_puts(&line, "weir: ");
    Str event = str_of(text);
    for (size_t start = 0, end = 0; start < event.len; start = end) {
        utf8_next(event, &end);
        buf_puts(&line, excerpt(str_slice(event, start, end)).text);
    }
    buf_putc(&line, '\n');
    fputs(buf_cstr(&line), stderr);
    buf_free(&line);
}

void log_report(void *context UNUSED, const char *line) { log_event("%s", line); }
