/* users.c: the list of users, and its saved form. Counts and sizes are varints.
 *
 *     users  version:u8  count  user...
 *     user   name:sized  iterations:u32  salt:sized  stored_key[32]  server_key[32]  count  grant...
 *     grant  pattern:sized  rights:u8 */
#include "auth/users.h"

#include "base/bytes.h"
#include "base/list.h"

enum { SAVED_VERSION = 1, ALL_RIGHTS = RIGHT_READ | RIGHT_WRITE | RIGHT_ADMINISTER };

static Str copy_text(Str text) {
    Buf copy = {0};
    buf_put(&copy, text);
    return (Str){buf_cstr(&copy), text.len};
}

static void free_text(Str text) { free((char *)text.data); }

static size_t place_of(const Users *users, Str name) {
    size_t at;
    BISECT(at, users->count, str_compare(users->items[at].name, name) >= 0);
    return at;
}

static User *find_user(const Users *users, Str name) {
    size_t at = place_of(users, name);
    return at < users->count && str_equal(users->items[at].name, name) ? &users->items[at] : NULL;
}

const User *users_find(const Users *users, Str name) { return find_user(users, name); }

void users_put(Users *users, Str name, const Credential *credential) {
    User *user = find_user(users, name);
    if (user) {
        user->credential = *credential;
        return;
    }
    User added = {.name = copy_text(name), .credential = *credential};
    size_t at = place_of(users, name);
    users->items = mem_resize(users->items, (users->count + 1) * sizeof(User));
    memmove(&users->items[at + 1], &users->items[at], (users->count++ - at) * sizeof(User));
    users->items[at] = added;
}

static void free_user(User *user) {
    for (size_t i = 0; i < user->grant_count; i++) free_text(user->grants[i].pattern);
    free(user->grants);
    free_text(user->name);
}

void users_remove(Users *users, Str name) {
    User *user = find_user(users, name);
    if (!user) return;
    free_user(user);
    memmove(user, user + 1, (size_t)(&users->items[--users->count] - user) * sizeof(User));
}

static Grant *find_grant(const User *user, Str pattern) {
    for (size_t i = 0; i < user->grant_count; i++)
        if (str_equal_nocase(user->grants[i].pattern, pattern)) return &user->grants[i];
    return NULL;
}

void users_grant(Users *users, Str name, Str pattern, unsigned rights) {
    User *user = find_user(users, name);
    assert(user && rights && rights <= ALL_RIGHTS);
    Grant *grant = find_grant(user, pattern);
    if (grant) {
        grant->rights |= rights;
        return;
    }
    user->grants = mem_resize(user->grants, (user->grant_count + 1) * sizeof(Grant));
    user->grants[user->grant_count++] = (Grant){copy_text(pattern), rights};
}

bool users_revoke(Users *users, Str name, Str pattern, unsigned rights) {
    User *user = find_user(users, name);
    Grant *grant = user ? find_grant(user, pattern) : NULL;
    if (!grant || !(grant->rights & rights)) return false;
    grant->rights &= ~rights;
    if (grant->rights) return true;
    free_text(grant->pattern);
    memmove(grant, grant + 1, (size_t)(&user->grants[--user->grant_count] - grant) * sizeof(Grant));
    return true;
}

void users_free(Users *users) {
    for (size_t i = 0; i < users->count; i++) free_user(&users->items[i]);
    free(users->items);
    *users = (Users){0};
}

void users_save(const Users *users, Buf *out) {
    put_u8(out, SAVED_VERSION);
    put_varint(out, users->count);
    for (size_t i = 0; i < users->count; i++) {
        const User *user = &users->items[i];
        const Credential *credential = &user->credential;
        put_sized(out, user->name);
        put_u32(out, credential->iterations);
        put_sized(out, (Str){(const char *)credential->salt, credential->salt_len});
        buf_append(out, credential->stored_key, SCRAM_KEY_BYTES);
        buf_append(out, credential->server_key, SCRAM_KEY_BYTES);
        put_varint(out, user->grant_count);
        for (size_t j = 0; j < user->grant_count; j++) {
            put_sized(out, user->grants[j].pattern);
            put_u8(out, (uint8_t)user->grants[j].rights);
        }
    }
}

static bool load_user(Users *users, ByteReader *in) {
    Str name = read_sized(in);
    uint32_t iterations = read_u32(in);
    Str salt = read_sized(in);
    Str stored_key = read_bytes(in, SCRAM_KEY_BYTES);
    Str server_key = read_bytes(in, SCRAM_KEY_BYTES);
    Credential credential;
    if (!credential_assemble(iterations, salt, stored_key, server_key, &credential) || find_user(users, name))
        return false;
    users_put(users, name, &credential);
    for (size_t left = read_item_count(in); left; left--) {
        Str pattern = read_sized(in);
        unsigned rights = read_u8(in);
        if (!rights || rights > ALL_RIGHTS) return false;
        users_grant(users, name, pattern, rights);
    }
    return true;
}

bool users_load(Users *users, Str saved) {
    ByteReader in = {saved};
    bool ok = read_u8(&in) == SAVED_VERSION;
    for (size_t left = read_item_count(&in); ok && left; left--) ok = load_user(users, &in);
    if (ok && read_all(&in)) return true;
    users_free(users);
    return false;
}

static bool is_system_name(Str name) { return str_matches_nocase(STR("weir.*"), name); }

static bool covers(Str pattern, Str name) {
    if (is_system_name(name) && !is_system_name(pattern)) return str_equal(pattern, STR("*"));
    return str_matches_nocase(pattern, name);
}

bool user_may(const User *user, Right right, Str name) {
    for (size_t i = 0; i < user->grant_count; i++)
        if (user->grants[i].rights & (right | RIGHT_ADMINISTER) && covers(user->grants[i].pattern, name)) return true;
    return false;
}

bool user_is_administrator(const User *user) {
    const Grant *grant = find_grant(user, STR("*"));
    return grant && grant->rights & RIGHT_ADMINISTER;
}
