/* selector.c: selectors are refused. */
#include "broker/router/selector.h"

Selector *selector_new(Str text UNUSED, Error *err) {
    error_set(err, ERR_UNSUPPORTED, "selectors are not supported");
    return NULL;
}

bool selector_matches(Selector *selector UNUSED, const Message *message UNUSED, uint32_t attempts UNUSED) { abort(); }

void selector_free(Selector *selector UNUSED) {}
