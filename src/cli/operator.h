/* operator.h: statements about users, run on a database that is not being served. Each call waits for its result. */
#pragma once

#include "engine/database.h"

bool operator_add_user(Database *database, Str name, Str password, Error *err);
bool operator_set_password(Database *database, Str name, Str password, Error *err);
bool operator_make_administrator(Database *database, Str name, Error *err);
bool operator_remove_user(Database *database, Str name, Error *err);
bool operator_list_users(Database *database, Error *err); /* on standard output */
