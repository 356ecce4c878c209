/* check.c: `weir check`. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/flags.h"
#include "engine/folder.h"

static void print_fault(void *context, const Error *fault) {
    ++*(size_t *)context;
    puts(fault->message);
}

static void print_remark(void *context UNUSED, const char *text) { puts(text); }

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

int command_check(int argc, char **argv) {
    Error err = {0};
    int first = flags_parse(argc, argv,
                            "Usage: weir check DIR\n\n"
                            "Verifies a state folder or a server's data folder, and changes nothing.",
                            (const Flag[]){{0}}, NULL, &err);
    if (first >= 0 && argc - first != 1) error_set(&err, ERR_USAGE, "weir check takes one folder");
    if (err.code) return report_error(&err, (Str){0}, EXIT_WRONG_USE);

    size_t faults = 0;
    LogTotals totals = {0};
    if (!folder_check(disk_system(), argv[first], &(Findings){&faults, print_fault, print_remark}, &totals, &err))
        return report_error(&err, (Str){0}, EXIT_JOB_FAILED);
    if (faults)
        printf("%s has %zu fault%s. Nothing was changed.\n", argv[first], faults, plural(faults));
    else
        printf("%s is sound: %" PRIu64 " file%s, %" PRIu64 " bytes, %" PRIu64 " record%s.\n", argv[first], totals.files,
               plural(totals.files), totals.bytes, totals.records, plural(totals.records));
    return faults ? EXIT_JOB_FAILED : EXIT_SUCCESS;
}
