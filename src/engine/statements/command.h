/* command.h: a statement that changes the catalog, the users or the session. It takes effect at once, whatever the
 * transaction, and is done when that is synced. Each family has a file of its own. */
#pragma once

#include "engine/catalog/amendment.h"
#include "engine/statements/session_parts.h"

Run *command_start(Session *session, Str sql);
const Type *proposed_changes_row(Binding *binding, Error *err); /* of EXPLAIN CHANGES */

/* One that is being carried out. The function fills the amendment, which is stored if it has named an `object`. */
typedef struct {
    Session *session;
    Database *database;
    Binding *binding;
    const Statement *statement;
    Str sql; /* just the statement's */
    Amendment amendment;
    Str object;
    Users users; /* if `changes_users`: what they become */
    bool changes_users;
    uint64_t pauses;  /* the object whose job must have stopped before the statement is done */
    uint64_t resumes; /* the one whose job is to be tried again */
    Rebuild *rebuild; /* that the statement waits for, in place of an amendment */
} Command;

typedef bool (*CommandFunction)(Command *command, Error *err);

bool create_table(Command *command, Error *err); /* define_table.c */
bool alter_table(Command *command, Error *err);
bool create_view(Command *command, Error *err); /* define_query.c */
bool create_materialized_view(Command *command, Error *err);
bool create_job(Command *command, Error *err);
bool create_routine(Command *command, Error *err);
bool drop_object(Command *command, Error *err); /* manage.c */
bool pause_or_resume(Command *command, Error *err);
bool set_owner(Command *command, Error *err);
bool set_comment(Command *command, Error *err);
bool change_users(Command *command, Error *err); /* user_commands.c */

/* For a CREATE. It checks the name and the user's rights. `old` is then what OR REPLACE replaces, or NULL, and
 * `definition` is the start of the new one; it has no name if IF NOT EXISTS leaves nothing to do. */
bool command_begin_create(Command *command, ObjectKind kind, AstName name, const Object **old, Definition *definition,
                          Error *err);
bool command_new_name(const Command *command, AstName *name, Error *err); /* the statement's */
/* The object that the statement names, which the user must administer. It is NULL under IF EXISTS if there is none. */
bool command_find(Command *command, AstObject word, Object **out, Error *err);
void command_put(Command *command, const Definition *definition);
/* The object that a statement such as DESCRIBE JOB j names, whatever the user's rights. */
Object *object_named(const Database *database, AstObject word, const AstNames *path, Error *err);
