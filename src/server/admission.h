/* admission.h: who may come in without a password. */
#pragma once

#include "engine/session.h"

typedef struct {
    bool is_loopback; /* the address that the server listens on, so that no other machine can reach it */
    bool allows_anonymous;
} Admission;

static inline LoginKind admission_kind(Admission admission, bool has_users, Str user) {
    if (admission.is_loopback && !has_users) return LOGIN_OPEN;
    if (admission.allows_anonymous && (!has_users || str_equal(user, STR("anonymous")))) return LOGIN_ANONYMOUS;
    return LOGIN_USER;
}
