/* librdkafka.c: finds librdkafka's functions. */
#include "connector/kafka/librdkafka.h"

#include <dlfcn.h>

#include "base/once.h"

Librdkafka rdkafka;

static bool find_functions(Error *err) {
    void *library = dlopen("librdkafka.so.1", RTLD_LAZY);
#define FIND(name) &&(rdkafka.name = dlsym(library, "rd_kafka_" #name)) /* NOLINT(bugprone-macro-parentheses) */
    if (library LIBRDKAFKA_FUNCTIONS(FIND)) return true;
    error_set(err, ERR_IO, "cannot load librdkafka: %s", dlerror());
    return error_hint(err, "It takes version 2.0 or later. On Debian it is the package librdkafka1.");
}

bool librdkafka_load(Error *err) {
    static bool is_loaded;
    return succeed_once(&is_loaded, find_functions, err);
}
