/* user_commands.c: users and grants. The change is made to a copy, which takes the place of the users once it is
 * stored. */
#include "engine/statements/command.h"

enum { LONGEST_USER = 200, MOST_USERS = 10000 };
_Static_assert((int)AST_READ == RIGHT_READ && (int)AST_WRITE == RIGHT_WRITE && (int)AST_ADMINISTER == RIGHT_ADMINISTER,
               "a statement's rights are used as they are");

static bool set_password(Command *command, Error *err) {
    const Principal *who = &command->session->who;
    AstName password = command->statement->password;
    Credential credential;
    if (is_secret_reference(password.text) &&
        (!require_administrator(command->database, who, "use the server's secrets", (Span){0}, err) ||
         !secret_resolve(command->database, &command->binding->arena, password.text, who->login == LOGIN_OPERATOR,
                         (Span){0}, &password.text, err)))
        return false;
    if (!credential_make(password.text, &credential, err)) return false;
    users_put(&command->users, command->statement->user.text, &credential);
    return true;
}

static bool remove_user(Command *command, Error *err) {
    Str name = command->statement->user.text;
    EACH_OBJECT(object, &command->database->directory) {
        const Definition *owned = &object->definition;
        if (!str_equal(owned->owner, name)) continue;
        error_set(err, ERR_NOT_NOW, "cannot drop user \"%s\", who owns %s \"%s\"", excerpt(name).text,
                  object_kind_name(owned->kind), excerpt(owned->name).text);
        return error_hint(err, "Give that to another user with ALTER … OWNER TO, or drop it.");
    }
    users_remove(&command->users, name);
    return true;
}

static bool apply(Command *command, Error *err) {
    const Statement *statement = command->statement;
    Str user = statement->user.text, pattern = statement->pattern.text;
    switch (statement->kind) {
    case STATEMENT_DROP_USER: return remove_user(command, err);
    case STATEMENT_GRANT: users_grant(&command->users, user, pattern, statement->rights); return true;
    case STATEMENT_REVOKE:
        if (users_revoke(&command->users, user, pattern, statement->rights)) return true;
        error_set(err, ERR_NAME, "user \"%s\" has no such grant on '%s'", excerpt(user).text, excerpt(pattern).text);
        return error_hint(err, "A grant is revoked by the pattern that it was given with. SHOW GRANTS lists them.");
    default: return set_password(command, err);
    }
}

static bool has_administrator(const Users *users) {
    for (size_t i = 0; i < users->count; i++)
        if (user_is_administrator(&users->items[i])) return true;
    return false;
}

static bool keeps_an_administrator(const Command *command, Error *err) {
    if (!command->users.count || has_administrator(&command->users) || command->session->who.login == LOGIN_OPERATOR)
        return true;
    if (has_administrator(&command->database->users)) {
        error_set(err, ERR_NOT_NOW, "that would leave the server without an administrator");
        return error_hint(err, "First GRANT ADMINISTER ON '*' to another user.");
    }
    session_notice(command->session, true,
                   "Clients must now log in, and no user is an administrator. Before this session "
                   "ends, GRANT ADMINISTER ON '*' to one.");
    return true;
}

/* False, and no error, if IF EXISTS or IF NOT EXISTS leaves nothing to do. */
static bool check_user(const Command *command, Error *err) {
    const Statement *statement = command->statement;
    AstName user = statement->user;
    bool exists = users_find(&command->database->users, user.text), creates = statement->kind == STATEMENT_CREATE_USER;
    *err = (Error){0};
    if (exists == creates)
        return !statement->if_exists && !statement->if_not_exists &&
               error_set(err, exists ? ERR_EXISTS : ERR_NAME, "user \"%s\" %s", excerpt(user.text).text,
                         exists ? "already exists" : "does not exist");
    if (creates && str_equal(user.text, STR("anonymous")))
        return error_set(err, ERR_NAME, "the name \"anonymous\" is for clients that do not log in");
    if (user.text.len > LONGEST_USER || statement->pattern.text.len > LONGEST_USER)
        return error_set(err, ERR_LIMIT, "a name or a pattern has at most %d bytes", LONGEST_USER);
    return !creates || command->database->users.count < MOST_USERS ||
           error_set(err, ERR_LIMIT, "a server has at most %d users", MOST_USERS);
}

bool change_users(Command *command, Error *err) {
    const Principal *who = &command->session->who;
    const Statement *statement = command->statement;
    bool is_own_password = statement->kind == STATEMENT_ALTER_USER && principal_user(command->database, who) &&
                           str_equal(statement->user.text, who->user);
    if (!is_own_password && !require_administrator(command->database, who, "change users and grants", (Span){0}, err))
        return false;
    err->code = ERR_NONE;
    if (!check_user(command, err)) return !err->code;
    Buf saved = {.arena = &command->binding->arena};
    users_save(&command->database->users, &saved);
    users_load(&command->users, buf_str(&saved));
    if (!apply(command, err) || !keeps_an_administrator(command, err)) return false;
    saved.len = 0;
    users_save(&command->users, &saved);
    amendment_set(&command->amendment, STR("users"), buf_str(&saved));
    command->changes_users = true;
    command->object = statement->user.text;
    return true;
}
