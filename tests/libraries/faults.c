/* faults.c: loaded with LD_PRELOAD, it kills the process or fails a call at a chosen point of its work on files.
 * A call is named by its verb and its file, such as "sync /tmp/state/checkpoint".
 *
 *     FAULT_CALLS    a pattern, as for the shell's names, for the calls that count
 *     FAULT_AT       the fault comes just before this one of them, from 1
 *     FAULT          "kill", "stop" for a SIGTERM, or "fail" or "full" for an I/O error or a full disk in that one call
 *     FAULT_WHILE    a file: instead of one call, all that count fail while it exists
 *     FAULT_MICROS   the kernel kills this much later, though before the next call that counts
 *     FAULT_TRACE    a file to which each call's name is added */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#pragma GCC visibility push(default)

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static long number(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static void trace(const char *call) {
    const char *path = getenv("FAULT_TRACE");
    if (!path) return;
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    dprintf(fd, "%s\n", call);
    close(fd);
}

static void kill_in(long micros) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec due = {.it_value = {micros / 1000000, micros % 1000000 * 1000}};
    if (!micros || timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &due, NULL)) raise(SIGKILL);
}

static bool allows(const char *verb, const char *path) {
    static atomic_long count;
    char call[PATH_MAX + 16];
    snprintf(call, sizeof call, "%s %s", verb, path);
    const char *calls = getenv("FAULT_CALLS"), *fault = getenv("FAULT");
    long past = calls && fault && !fnmatch(calls, call, FNM_EXTMATCH) ? ++count - number("FAULT_AT") : -1;
    const char *sign = getenv("FAULT_WHILE");
    if (past >= 0 && sign) past = access(sign, F_OK);
    if (past >= 0 && strcmp(fault, "kill") == 0) kill_in(past ? 0 : number("FAULT_MICROS"));
    if (!past && strcmp(fault, "stop") == 0) kill(getpid(), SIGTERM);
    trace(call);
    if (past || (strcmp(fault, "fail") != 0 && strcmp(fault, "full") != 0)) return true;
    errno = strcmp(fault, "full") == 0 ? ENOSPC : EIO;
    return false;
}

static bool allows_on(const char *verb, int fd) {
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) < 0 || allows(verb, path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int fd, void *into, size_t len, off_t at) {
    return allows_on("read", fd) ? syscall(SYS_pread64, fd, into, len, at) : -1;
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t at) {
    return allows_on("write", fd) ? syscall(SYS_pwritev, fd, parts, count, at, 0L) : -1;
}

int ftruncate(int fd, off_t size) { return allows_on("cut", fd) ? (int)syscall(SYS_ftruncate, fd, size) : -1; }
int fdatasync(int fd) { return allows_on("sync", fd) ? (int)syscall(SYS_fdatasync, fd) : -1; }
int fsync(int fd) { return allows_on("sync", fd) ? (int)syscall(SYS_fsync, fd) : -1; }

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    return allows("rename", to) ? (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags) : -1;
}

int rename(const char *from, const char *to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }

int remove(const char *path) {
    if (!allows("remove", path)) return -1;
    return unlink(path) == 0 ? 0 : errno == EISDIR ? rmdir(path) : -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
