/* libcurl.h: libcurl, loaded only when a table needs it. It brings some thirty libraries with it, which would slow the
 * start of every command and enlarge the server. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"

// clang-format off
#define LIBCURL_FUNCTIONS(X)                                                                                           \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(free)                \
    X(multi_init) X(multi_setopt) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_poll)            \
    X(multi_info_read) X(multi_strerror) X(multi_cleanup) X(url) X(url_set) X(url_get) X(url_strerror) X(url_cleanup)
// clang-format on

/* curl.easy_init is curl_easy_init, and so on. */
typedef struct {
#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
#undef LIBCURL_MEMBER
} Libcurl;

extern Libcurl curl;

bool libcurl_load(Error *err); /* any thread may call it, and may use `curl` once it has succeeded */
