/* auth_test.c: SCRAM against the RFCs' examples, and users with their grants. */
#include "unit.h"

#include "auth/users.h"

/* The exchange of RFC 7677, section 3, in which the password is "pencil". */
#define VERIFIER                                                                                                       \
    "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$"                                                                     \
    "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
#define SERVER_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define NONCE "r=rOprNGfwEbeRWgbNEkqO" SERVER_NONCE
#define BARE "n=user,r=rOprNGfwEbeRWgbNEkqO"
#define PROOF "p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
#define LAST "c=biws," NONCE "," PROOF
/* The same over a channel whose binding is "certificate", worked out with Python's hashlib. */
#define BOUND_FIRST "p=tls-server-end-point,," BARE
#define BOUND_LAST                                                                                                     \
    "c=cD10bHMtc2VydmVyLWVuZC1wb2ludCwsY2VydGlmaWNhdGU=," NONCE ",p=V+JiB89Rsb1r91vCvwpDqFw+K/EG0IMIJm2hGy6NLa4="

static Credential make(const char *password) {
    Credential credential;
    Error err;
    if (!credential_make(str_of(password), &credential, &err)) fail_msg("%s", err.message);
    return credential;
}

/* Gives the server's last message, or else the error. */
static Str exchange(Arena *arena, const Credential *credential, const char *binding, bool bound, Str first, Str last) {
    Scram *scram = scram_new(str_of(binding), bound);
    Buf challenge = {.arena = arena}, reply = {.arena = arena};
    Error err;
    Str user;
    scram_set_nonce(scram, STR(SERVER_NONCE));
    bool ok = scram_begin(scram, first, &user, &err);
    if (ok) scram_challenge(scram, credential, &challenge);
    if (!ok || !scram_finish(scram, last, credential, &reply, &err)) buf_puts(&reply, err.message);
    scram_free(scram);
    return buf_str(&reply);
}

static void exchanges_end_as_they_should(UNUSED void **state) {
    static const struct {
        const char *binding;
        bool bound;
        const char *first, *last, *outcome;
    } cases[] = {
        {"", false, "n,," BARE, LAST, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="},
        {"certificate", false, "n,," BARE, LAST, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="},
        {"certificate", true, BOUND_FIRST, BOUND_LAST, "v=ly+86qv/EL3dJyWSuAu5fZElhdjVzdUVvt/QkKrnigQ="},
        {"another", true, BOUND_FIRST, BOUND_LAST, "the SCRAM channel binding does not match"},
        {"", false, "y,," BARE, LAST, "the SCRAM channel binding does not match"},
        {"certificate", false, "y,," BARE, LAST, "the client did not see the server's offer of SCRAM channel binding"},
        {"certificate", true, "n,," BARE, LAST, "malformed SCRAM message: SCRAM-SHA-256-PLUS needs channel binding"},
        {"", true, BOUND_FIRST, BOUND_LAST, "malformed SCRAM message: channel binding is not in use"},
        {"certificate", true, "p=tls-unique,," BARE, LAST,
         "SCRAM channel binding of type \"tls-unique\" is not supported"},
        {"", false, "n,a=other," BARE, LAST, "logging in as one user to act as another is not supported"},
        {"", false, "n,,m=x," BARE, LAST, "SCRAM extensions are not supported"},
        {"", false, "n,,n=a=b,r=x", LAST, "malformed SCRAM message: it has no user name"},
        {"", false, "n,,n=user,r=other", LAST, "malformed SCRAM message: it does not repeat the nonce"},
        {"", false, "n,,n=User,r=rOprNGfwEbeRWgbNEkqO", LAST, "the user name or the password is wrong"},
        {"", false, "n,," BARE, "c=biws," NONCE ",p=AAAA", "malformed SCRAM message: it has no proof"},
        {"", false, "n,," BARE, LAST ",", "malformed SCRAM message: it has no proof"},
    };
    Arena arena = {0};
    Credential credential = make(VERIFIER);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_str(exchange(&arena, &credential, cases[i].binding, cases[i].bound, str_of(cases[i].first),
                            str_of(cases[i].last)),
                   cases[i].outcome);
    arena_free(&arena);
}

static void no_message_that_is_cut_short_logs_in(UNUSED void **state) {
    Arena arena = {0};
    Credential credential = make(VERIFIER);
    const Str first = STR("n,," BARE), last = STR(LAST);
    for (size_t len = 0; len < last.len; len++) {
        Str cut_first = str_slice(first, 0, len % first.len), cut_last = str_slice(last, 0, len);
        assert_false(str_starts_with(exchange(&arena, &credential, "", false, cut_first, last), STR("v=")));
        assert_false(str_starts_with(exchange(&arena, &credential, "", false, first, cut_last), STR("v=")));
    }
    arena_free(&arena);
}

static void the_challenge_has_a_new_nonce_and_the_users_salt(UNUSED void **state) {
    Credential credential = make(VERIFIER);
    Buf replies[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        Scram *scram = scram_new((Str){0}, false);
        Str user;
        assert_true(scram_begin(scram, STR("n,a=a=2Cb=3D,n=a=2Cb=3D,r=mine"), &user, &(Error){0}));
        assert_str(user, "a,b=");
        scram_challenge(scram, &credential, &replies[i]);
        assert_true(str_matches_nocase(STR("r=mine*,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"), buf_str(&replies[i])));
        scram_free(scram);
    }
    assert_false(str_equal(buf_str(&replies[0]), buf_str(&replies[1])));
    buf_free(&replies[0]);
    buf_free(&replies[1]);
}

static void a_password_that_is_changed_during_a_login_no_longer_serves(UNUSED void **state) {
    Credential old = make(VERIFIER), current = make("pen");
    Scram *scram = scram_new((Str){0}, false);
    Buf reply = {0};
    Error err;
    scram_set_nonce(scram, STR(SERVER_NONCE));
    assert_true(scram_begin(scram, STR("n,," BARE), &(Str){0}, &err));
    scram_challenge(scram, &old, &reply);
    assert_false(scram_finish(scram, STR(LAST), &current, &reply, &err));
    assert_int_equal(err.code, ERR_LOGIN);
    buf_free(&reply);
    scram_free(scram);
}

static void passwords_are_prepared_as_rfc_4013_says(UNUSED void **state) {
    static const struct {
        const char *set, *tried;
        bool matches;
    } cases[] = {
        {VERIFIER, "pencil", true},
        {VERIFIER, VERIFIER, false},
        {"I\u00adX", "IX", true},
        {"user", "USER", false},
        {"\u00aa", "a", true},
        {"\u2168", "IX", true},
        {"a\u00a0b", "a b", true},
        {"\u00aa\a", "\u00aa\a", true}, /* the rest are not allowed, so they stay as they are */
        {"\u00aa\a", "a\a", false},
        {"\u0627\u00b9", "\u0627\x31", false},
        {"\xff", "\xff", true},
        {"\u00ad", "\u00ad\u00ad", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Credential credential = make(cases[i].set);
        if (credential_matches(&credential, str_of(cases[i].tried)) != cases[i].matches) fail_msg("case %zu", i);
    }
}

static void unusable_passwords_are_refused(UNUSED void **state) {
    static const char *const passwords[] = {"", "md5d41d8cd98f00b204e9800998ecf8427e",
                                            "SCRAM-SHA-256$4096:c2FsdA==$:", VERIFIER "AAAA"};
    for (size_t i = 0; i < COUNT_OF(passwords); i++)
        assert_false(credential_make(str_of(passwords[i]), &(Credential){0}, &(Error){0}));
}

static void a_decoy_looks_like_a_user_and_fails_like_a_wrong_password(UNUSED void **state) {
    Credential real = make("x"), decoy = credential_decoy(STR("secret"), STR("user"));
    assert_int_equal(decoy.iterations, real.iterations);
    assert_int_equal(decoy.salt_len, real.salt_len);
    Credential same = credential_decoy(STR("secret"), STR("user")), other = credential_decoy(STR("secret"), (Str){0});
    assert_memory_equal(decoy.salt, same.salt, decoy.salt_len);
    assert_memory_not_equal(decoy.salt, other.salt, decoy.salt_len);
    Arena arena = {0};
    assert_str(exchange(&arena, &decoy, "", false, STR("n,," BARE), STR(LAST)),
               "the user name or the password is wrong");
    arena_free(&arena);
}

static void patterns_cover_the_names_that_they_should(UNUSED void **state) {
    static const struct {
        const char *pattern, *name;
        bool covers;
    } cases[] = {
        {"orders", "ORDERS", true}, {"orders", "orders2", false}, {"é*", "Été", true},      {"a*bc*d", "abbcbcd", true},
        {"a*bc*d", "abcdb", false}, {"a_*", "ab", false},         {"*", "weir.jobs", true}, {"w*", "weir.jobs", false},
        {"*s", "WEIR.jobs", false}, {"Weir.*", "weir.x", true},   {"w*", "weird", true},    {"", "a", false},
    };
    Credential credential = make(VERIFIER);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Users users = {0};
        users_put(&users, STR("u"), &credential);
        users_grant(&users, STR("u"), str_of(cases[i].pattern), RIGHT_READ);
        if (user_may(users.items, RIGHT_READ, str_of(cases[i].name)) != cases[i].covers) fail_msg("case %zu", i);
        users_free(&users);
    }
}

static void rights_are_granted_and_revoked_by_pattern(UNUSED void **state) {
    Credential credential = make(VERIFIER);
    Users users = {0};
    const Str name = STR("u");
    users_put(&users, name, &credential);
    assert_null(users_find(&users, STR("U")));
    const User *user = users_find(&users, name);
    users_grant(&users, name, STR("*"), RIGHT_WRITE);
    users_grant(&users, name, STR("a*"), RIGHT_ADMINISTER);
    assert_true(user_may(user, RIGHT_WRITE, STR("b")) && user_may(user, RIGHT_READ, STR("ab")));
    assert_false(user_may(user, RIGHT_READ, STR("b")) || user_is_administrator(user));
    users_grant(&users, name, STR("*"), RIGHT_ADMINISTER);
    assert_true(user_is_administrator(user));
    assert_false(users_revoke(&users, name, STR("b"), RIGHT_WRITE) || users_revoke(&users, name, STR("*"), RIGHT_READ));
    assert_true(users_revoke(&users, name, STR("*"), RIGHT_WRITE | RIGHT_ADMINISTER));
    assert_int_equal(user->grant_count, 1);
    assert_true(users_revoke(&users, name, STR("A*"), RIGHT_ADMINISTER));
    assert_false(user_may(user, RIGHT_READ, STR("ab")));
    users_free(&users);
}

static void the_saved_form_is_fixed_and_damage_is_noticed(UNUSED void **state) {
#define KEYS "sssssssssssssssssssssssssssssssskkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"
    const Str saved = STR("\1\2"
                          "\3ann\0\x10\0\0\4salt" KEYS "\2\1*\1\2x*\6"
                          "\3bob\0\x10\0\0\1s" KEYS "\0");
    Users users = {0};
    for (size_t len = 0; len < saved.len; len++) assert_false(users_load(&users, str_slice(saved, 0, len)));
    assert_true(users_load(&users, saved));
    assert_true(user_may(users_find(&users, STR("ann")), RIGHT_ADMINISTER, STR("xy")));
    Credential credential = make(VERIFIER);
    users_put(&users, STR("art"), &credential);
    assert_str(users.items[1].name, "art");
    users_remove(&users, STR("art"));
    Buf again = {0};
    users_save(&users, &again);
    assert_true(str_equal(buf_str(&again), saved));
    buf_free(&again);
    users_free(&users);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exchanges_end_as_they_should),
        cmocka_unit_test(no_message_that_is_cut_short_logs_in),
        cmocka_unit_test(the_challenge_has_a_new_nonce_and_the_users_salt),
        cmocka_unit_test(a_password_that_is_changed_during_a_login_no_longer_serves),
        cmocka_unit_test(passwords_are_prepared_as_rfc_4013_says),
        cmocka_unit_test(unusable_passwords_are_refused),
        cmocka_unit_test(a_decoy_looks_like_a_user_and_fails_like_a_wrong_password),
        cmocka_unit_test(patterns_cover_the_names_that_they_should),
        cmocka_unit_test(rights_are_granted_and_revoked_by_pattern),
        cmocka_unit_test(the_saved_form_is_fixed_and_damage_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
