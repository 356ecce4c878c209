/* libpq.c: finds libpq's functions. */
#include "connector/postgres/libpq.h"

#include <dlfcn.h>

#include "base/once.h"

Libpq pq;

static bool find_functions(Error *err) {
    void *library = dlopen("libpq.so.5", RTLD_LAZY);
#define LIBPQ_FIND(name) &&(pq.name = dlsym(library, "PQ" #name)) /* NOLINT(bugprone-macro-parentheses) */
    if (library LIBPQ_FUNCTIONS(LIBPQ_FIND)) return true;
    error_set(err, ERR_IO, "cannot load PostgreSQL's client library: %s", dlerror());
    return error_hint(err, "It takes version 14 or later. On Debian it is the package libpq5.");
}

bool libpq_load(Error *err) {
    static bool is_loaded;
    return succeed_once(&is_loaded, find_functions, err);
}
