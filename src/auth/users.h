/* users.h: who may log in, and what each may do. Users' names match exactly. It touches no file and takes no lock. */
#pragma once

#include "auth/scram.h"

/* ADMINISTER includes the other two. WRITE does not include READ. */
typedef enum { RIGHT_READ = 1, RIGHT_WRITE = 2, RIGHT_ADMINISTER = 4 } Right;

/* In a pattern, * stands for any text, and letters match in any case. A name that begins with "weir." is matched only
 * by "*" and by patterns that begin so too. */
typedef struct {
    Str pattern;
    unsigned rights;
} Grant;

typedef struct {
    Str name;
    Credential credential;
    Grant *grants;
    size_t grant_count;
} User;

/* A zeroed Users has none. A User is good until the next change. */
typedef struct {
    User *items; /* in the order of their names */
    size_t count;
} Users;

const User *users_find(const Users *users, Str name);
void users_put(Users *users, Str name, const Credential *credential); /* adds the user, or changes the password */
void users_remove(Users *users, Str name);
void users_grant(Users *users, Str name, Str pattern, unsigned rights);
bool users_revoke(Users *users, Str name, Str pattern, unsigned rights); /* false if that very pattern gave none */
void users_free(Users *users);

/* As bytes that every later version must read. */
void users_save(const Users *users, Buf *out);
bool users_load(Users *users, Str saved); /* into a zeroed one; false if the bytes make no sense */

bool user_may(const User *user, Right right, Str name);
bool user_is_administrator(const User *user); /* has ADMINISTER on "*" */
