/* libpq.c: finds libpq's functions. */
#include "cli/sql/libpq.h"

#include <dlfcn.h>

Libpq pq;

bool libpq_load(Error *err) {
    void *library = dlopen("libpq.so.5", RTLD_LAZY);
#define LIBPQ_FIND(name) &&(pq.name = dlsym(library, "PQ" #name)) /* NOLINT(bugprone-macro-parentheses) */
    if (library LIBPQ_FUNCTIONS(LIBPQ_FIND)) return true;
    error_set(err, ERR_IO, "cannot load PostgreSQL's client library: %s", dlerror());
    return error_hint(err, "On Debian it is the package libpq5.");
}
