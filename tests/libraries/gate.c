/* gate.c: a user function with which a test holds a job in the middle of a step. gate(n) gives n. For a negative one it
 * first waits while the file $GATES/n exists, and says so by making $GATES/n.reached. */
#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <weir_function.h>

static bool pass(WeirCall *call, const WeirValue args[], WeirValue *result) {
    (void)call;
    char gate[4096], reached[4200];
    *result = args[0];
    if (args[0].integer >= 0) return true;
    (void)snprintf(gate, sizeof gate, "%s/%lld", getenv("GATES"), (long long)args[0].integer);
    (void)snprintf(reached, sizeof reached, "%s.reached", gate);
    if (access(gate, F_OK) == 0) close(open(reached, O_WRONLY | O_CREAT, 0600));
    while (access(gate, F_OK) == 0) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return true;
}

WEIR_EXPORT const WeirFunction gate = {WEIR_FUNCTION_V1, {"BIGINT"}, "BIGINT", .scalar = pass};
