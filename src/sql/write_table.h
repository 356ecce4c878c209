/* write_table.h: writes names, strings, types and tables as SQL that parses back to the same. */
#pragma once

#include "sql/ast.h"

void sql_write_name(Str name, Buf *out); /* in backquotes only if need be */
void sql_write_string(Str text, Buf *out);
void sql_write_type(const Type *type, Buf *out);
/* A CREATE TABLE of several lines, without a semicolon. Any LIKE must have been worked in already. */
void sql_write_table(Str name, const AstTableDefinition *definition, const Settings *settings, Str comment, Buf *out);
