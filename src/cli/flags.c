/* flags.c: tables of options, on getopt_long. */
#include "cli/flags.h"

#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/suggest.h"
#include "column/number_text.h"

enum { FIRST_CODE = 256 }; /* getopt's code for a flag is this plus its index, unless it has a letter */
enum { MOST_THREADS = 256, USUAL_MOST_THREADS = 32, HELP_COLUMN = 32 };

static void print_help(const char *usage, const Flag *flags) {
    printf("%s\n\n", usage);
    for (const Flag *flag = flags; flag->name; flag++) {
        if (!flag->help) continue;
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", flag->help);
    }
}

static int code_of(const Flag *flags, size_t index) {
    return flags[index].letter ? flags[index].letter : FIRST_CODE + (int)index;
}

static bool refuse_unknown(Arena *arena, const char *command, const Flag *flags, const char *given, Error *err) {
    Suggestion suggestion = {.wanted = {given, strcspn(given, "=")}};
    for (const Flag *flag = flags; flag->name; flag++)
        suggest_offer(&suggestion, arena_printf(arena, "--%s", flag->name));
    error_set(err, ERR_USAGE, "weir %s has no option %s", command, excerpt(str_of(given)).text);
    error_hint(err, "`weir %s --help` lists the options.", command);
    return suggest_hint(&suggestion, err);
}

int flags_parse(int argc, char **argv, const char *usage, const Flag *flags, void *target, Error *err) {
    Arena arena = {0};
    struct option *options = NULL;
    size_t count = 0;
    Buf letters = {.arena = &arena};
    buf_puts(&letters, ":h");
    for (const Flag *flag = flags; flag->name; flag++) {
        ARENA_PUSH(&arena, options, count,
                   (struct option){flag->name, flag->value != NULL, NULL, code_of(flags, count)});
        if (flag->letter) buf_printf(&letters, "%c%s", flag->letter, flag->value ? ":" : "");
    }
    size_t flag_total = count;
    ARENA_PUSH(&arena, options, count, (struct option){"help", no_argument, NULL, 'h'});
    ARENA_PUSH(&arena, options, count, (struct option){0});

    bool ok = true;
    for (int code; ok && (code = getopt_long(argc, argv, buf_cstr(&letters), options, NULL)) != -1;) {
        size_t index = 0;
        while (index < flag_total && code_of(flags, index) != code) index++;
        if (index < flag_total) {
            ok = flags[index].take(target, optarg, err);
        } else if (code == 'h') {
            print_help(usage, flags);
            arena_free(&arena);
            exit(EXIT_SUCCESS);
        } else if (code == ':') {
            ok = error_set(err, ERR_USAGE, "%s needs a value", argv[optind - 1]);
        } else {
            ok = refuse_unknown(&arena, argv[0], flags,
                                optopt && optopt < FIRST_CODE ? (char[]){'-', (char)optopt, 0} : argv[optind - 1], err);
        }
    }
    arena_free(&arena);
    return ok ? optind : -1;
}

bool flag_count(const char *name, const char *value, size_t most, size_t *out, Error *err) {
    int64_t number;
    if (parse_i64(str_of(value), &number) != NUMBER_OK || number < 1 || (uint64_t)number > most)
        return error_set(err, ERR_USAGE, "--%s takes a number from 1 to %zu, not \"%s\"", name, most,
                         excerpt(str_of(value)).text);
    *out = (size_t)number;
    return true;
}

bool flag_threads(const char *value, size_t *out, Error *err) {
    return flag_count("threads", value, MOST_THREADS, out, err);
}

size_t usual_threads(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)MIN(CPU_COUNT(&cores), USUAL_MOST_THREADS) : 1;
}

bool flag_format(const char *value, ResultFormat *out, Error *err) {
    static const char *const names[] = {[RESULT_TABLE] = "table", [RESULT_JSON] = "json", [RESULT_CSV] = "csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!str_equal_nocase(str_of(value), str_of(names[i]))) continue;
        *out = (ResultFormat)i;
        return true;
    }
    return error_set(err, ERR_USAGE, "--format takes table, json or csv, not \"%s\"", excerpt(str_of(value)).text);
}

ResultFormat usual_format(void) { return isatty(STDOUT_FILENO) ? RESULT_TABLE : RESULT_JSON; }

bool flag_port(const char *name, const char *value, uint16_t *out, Error *err) {
    int64_t number;
    if (parse_i64(str_of(value), &number) != NUMBER_OK || number < 0 || number > UINT16_MAX)
        return error_set(err, ERR_USAGE, "--%s takes a number from 0 to %d, not \"%s\"", name, UINT16_MAX,
                         excerpt(str_of(value)).text);
    *out = (uint16_t)number;
    return true;
}

bool flag_path(const char *name, const char *value, const char **out, Error *err) {
    *out = value;
    return *value || error_set(err, ERR_USAGE, "--%s takes a path, which cannot be empty", name);
}
