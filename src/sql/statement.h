/* statement.h: what can be said of a statement from its syntax alone. */
#pragma once

#include "sql/ast.h"

const char *statement_title(const Statement *statement); /* its first keywords, such as "DROP JOB" */
bool statement_is_for_router(const Statement *statement);
/* Refuses, by name, a statement that only a server takes. */
bool statement_check_local(const Statement *statement, Error *err);
