/* user.c: `weir user`. */
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/flags.h"
#include "cli/operator.h"
#include "cli/script.h"
#include "server/events.h"

typedef enum { USER_ADD, USER_PASSWORD, USER_REMOVE, USER_LIST } UserAction;

typedef struct {
    Arena arena;
    const char *folder;
    bool is_admin;
    UserAction action;
    Str name, password;
} UserCommand;

static bool take_data(void *target, const char *value, Error *err) {
    return flag_path("data", value, &((UserCommand *)target)->folder, err);
}

static bool take_admin(void *target, const char *value UNUSED, Error *err UNUSED) {
    ((UserCommand *)target)->is_admin = true;
    return true;
}

static const Flag flags[] = {
    {"data", 0, "DIR", take_data, "The server's data folder (default: " USUAL_DATA_FOLDER ")"},
    {"admin", 0, NULL, take_admin, "With add or password: grants ADMINISTER on everything"},
    {0},
};

static bool sets_password(const UserCommand *command) { return command->action <= USER_PASSWORD; }

/* No argument is quoted in an error, since one of them may be a password. */
static bool take_arguments(UserCommand *command, int count, char **arguments, Error *err) {
    static const char *const actions[] = {
        [USER_ADD] = "add", [USER_PASSWORD] = "password", [USER_REMOVE] = "remove", [USER_LIST] = "list"};
    size_t action = 0;
    while (count && action < COUNT_OF(actions) && strcmp(arguments[0], actions[action]) != 0) action++;
    command->action = (UserAction)action;
    if (action == COUNT_OF(actions) || count != (action == USER_LIST ? 1 : 2) || !*arguments[count - 1]) {
        error_set(err, ERR_USAGE, "weir user takes add NAME, password NAME, remove NAME or list");
        return count > 2 && error_hint(err, "A password is asked for, or read from standard input.");
    }
    command->name = str_of(arguments[count - 1]);
    return sets_password(command) || !command->is_admin ||
           error_set(err, ERR_USAGE, "--admin goes only with add or password");
}

static Str prompt(Arena *arena, const char *question) {
    const char *answer = getpass(question);
    return arena_str(arena, str_of(answer ? answer : ""));
}

static bool read_password(UserCommand *command, Error *err) {
    Str *password = &command->password;
    if (isatty(STDIN_FILENO)) {
        *password = prompt(&command->arena, "Password: ");
        return str_equal(*password, prompt(&command->arena, "Again: ")) ||
               error_set(err, ERR_USAGE, "the two passwords differ");
    }
    if (!script_read_file(&command->arena, "-", password, err)) return false;
    while (str_ends_with(*password, STR("\n")) || str_ends_with(*password, STR("\r"))) password->len--;
    if (memchr(password->data, 0, password->len))
        return error_set(err, ERR_USAGE, "the password holds a zero byte, as UTF-16 does; it must be UTF-8");
    return (password->len && !str_count_lines(*password)) ||
           error_set(err, ERR_USAGE, "standard input must hold the password, as one line");
}

static bool act(const UserCommand *command, Database *database, Error *err) {
    switch (command->action) {
    case USER_ADD: return operator_add_user(database, command->name, command->password, err);
    case USER_PASSWORD: return operator_set_password(database, command->name, command->password, err);
    case USER_REMOVE: return operator_remove_user(database, command->name, err);
    case USER_LIST: return operator_list_users(database, err);
    }
    return false;
}

static bool change_users(UserCommand *command, Error *err) {
    if (command->action != USER_ADD && access(command->folder, F_OK) != 0)
        return error_system(err, "cannot open the data folder %s", command->folder);
    if (sets_password(command) && !read_password(command, err)) return false;
    DatabaseConfig config = {.folder = command->folder, .threads = 1, .dormant = true, .report = log_report};
    Database *database = database_open(&config, err);
    if (!database)
        return err->code == ERR_BUSY &&
               error_hint(err, "Stop the server, or give it CREATE USER, ALTER USER or DROP USER with `weir sql`.");
    bool ok = act(command, database, err) &&
              (!command->is_admin || operator_make_administrator(database, command->name, err));
    return database_close(database, ok ? err : &(Error){0}) && ok;
}

int command_user(int argc, char **argv) {
    UserCommand command = {.folder = USUAL_DATA_FOLDER};
    Error err = {0};
    int first = flags_parse(argc, argv,
                            "Usage: weir user add NAME | password NAME | remove NAME | list [OPTIONS]\n\n"
                            "Changes the users in the data folder of a server that is stopped. A password is asked\n"
                            "for, or read from standard input.",
                            flags, &command, &err);
    bool ok = first >= 0 && take_arguments(&command, argc - first, argv + first, &err) && change_users(&command, &err);
    arena_free(&command.arena);
    return ok ? EXIT_SUCCESS : report_error(&err, (Str){0}, status_of(&err));
}
