/* events.h: the operator's log, which is a line on standard error for each event. */
#pragma once

#include "base/core.h"

/* Any thread may call it. Control characters and bad UTF-8 are escaped, so users' text cannot forge a line. */
PRINTF_LIKE(1, 2) void log_event(const char *format, ...);
void log_report(void *context, const char *line); /* for a DatabaseConfig */
