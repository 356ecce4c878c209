/* main.c: picks the subcommand. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/cli.h"
#include "connector/unfinished.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"run", command_run, "Run SQL over files or standard input"},
    {"explain", command_explain, "Show how that SQL would be run"},
    {"serve", command_serve, "Keep tables and live views, for PostgreSQL clients"},
    {"sql", command_sql, "Run SQL on a server"},
    {"user", command_user, "Change the users of a server that is stopped"},
    {"test", command_test, "Test jobs against files of rows and expected results"},
    {"check", command_check, "Verify a state folder"},
};

static void print_usage(FILE *to) {
    fputs("weir keeps SQL results over event streams current, on event time.\n\nUsage: weir COMMAND [OPTIONS]\n\n", to);
    for (size_t i = 0; i < COUNT_OF(commands); i++) fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].help);
    fputs("\n`weir COMMAND --help` lists a command's options, and `weir --version` gives the version.\n", to);
}

/* Or a stored file could get the number of a closed one, and results or messages would be written into it. Each is
 * opened the wrong way round, so that using it still fails. */
static void occupy_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
    occupy_standard_descriptors();
    signal(SIGPIPE, SIG_IGN); /* a sink sees the closed pipe as an error, and the job ends in order */
    signal(SIGXFSZ, SIG_IGN);
    unfinished_remove_on_signal();
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_WRONG_USE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        puts("weir " WEIR_VERSION);
        return EXIT_SUCCESS;
    }
    Suggestion suggestion = {.wanted = str_of(name)};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) return commands[i].run(argc - 1, argv + 1);
        suggest_offer(&suggestion, str_of(commands[i].name));
    }
    Error err;
    error_set(&err, ERR_USAGE, "weir has no command \"%s\"", excerpt(str_of(name)).text);
    error_hint(&err, "`weir --help` lists the commands.");
    suggest_hint(&suggestion, &err);
    return report_error(&err, (Str){0}, EXIT_WRONG_USE);
}
