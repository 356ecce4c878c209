/* explain_row.h: EXPLAIN ROW, which tells what became of one record of a table in one job. */
#pragma once

#include "engine/statements/session_parts.h"

#define EXPLAIN_ROW_COLUMNS "path INT, fate STRING, operator STRING, reason STRING, record STRING"

Run *explain_row_start(Session *session, const Statement *statement, Error *err);
