/* libcurl.c: finds libcurl's functions. */
#include "connector/http/libcurl.h"

#include <dlfcn.h>

#include "base/once.h"

Libcurl curl;

static bool start_library(Error *err) {
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
#define LIBCURL_FIND(name) &&(curl.name = dlsym(library, "curl_" #name)) /* NOLINT(bugprone-macro-parentheses) */
    if (!(library LIBCURL_FUNCTIONS(LIBCURL_FIND))) {
        error_set(err, ERR_IO, "cannot load libcurl: %s", dlerror());
        return error_hint(err, "It takes version 7.87 or later. On Debian it is the package libcurl4.");
    }
    CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK || error_set(err, ERR_IO, "cannot start libcurl: %s", curl.easy_strerror(code));
}

bool libcurl_load(Error *err) {
    static bool is_loaded;
    return succeed_once(&is_loaded, start_library, err);
}
