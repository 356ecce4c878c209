/* login.c: SaslHandshake and SaslAuthenticate, with PLAIN (RFC 4616) and SCRAM-SHA-256. A connection logs in once. */
#include "protocol/kafka/login.h"

#include "protocol/plain_login.h"

/* clang-format off */
MESSAGE(SaslHandshakeRequest,
    (String, mechanism));
MESSAGE(SaslHandshakeResponse,
    (Int16, error)
    (StringList, mechanisms));

MESSAGE(SaslAuthenticateRequest,
    (Bytes, token));
MESSAGE(SaslAuthenticateResponse,
    (Int16, error)
    (String, message, .nullable = true)
    (Bytes, token)
    (Int64, lifetime_ms, .since = 1));
/* clang-format on */

#define PLAIN STR("PLAIN")
#define SCRAM STR("SCRAM-SHA-256")
#define ANONYMOUS STR("anonymous")

struct Login {
    enum { AWAITS_PLAIN, AWAITS_SCRAM_FIRST, AWAITS_SCRAM_FINAL, LOGGED_IN } stage;
    bool has_bare_tokens;
    Scram *scram;
    Str user; /* the Scram's */
};

static void admit(Call *call, LoginKind kind, Str user) {
    Peer *peer = call->peer;
    call->session = session_open(peer->database, &(SessionConfig){kind, user, str_of(peer->address)});
    peer->logged_in(peer);
    if (call->login) call->login->stage = LOGGED_IN;
}

void login_open(Call *call) {
    LoginKind kind = call->peer->login_kind(call->peer, ANONYMOUS);
    if (kind != LOGIN_USER) admit(call, kind, ANONYMOUS);
}

void login_close(Call *call) {
    session_close(call->session);
    if (call->login) scram_free(call->login->scram);
    free(call->login);
}

/* The connection is closed after the reply. */
static Str give_up(Call *call, Str reason) {
    call->peer->report(call->peer, reason.data);
    call->is_last = true;
    return reason;
}

/* A SCRAM client wants proof that the server knows its password, which one without users cannot give. */
static CallState serve_handshake(Call *call) {
    const SaslHandshakeRequest *request = call->request;
    SaslHandshakeResponse *response = call->response;
    bool is_plain = str_equal(request->mechanism, PLAIN), is_scram = str_equal(request->mechanism, SCRAM);
    bool offers_scram = database_has_users(call->peer->database);
    LIST_ADD(call->arena, &response->mechanisms, PLAIN.data, PLAIN.len);
    if (offers_scram) LIST_ADD(call->arena, &response->mechanisms, SCRAM.data, SCRAM.len);
    if (call->login) {
        response->error = KAFKA_ILLEGAL_SASL_STATE;
        give_up(call, STR("closed, since it sent SaslHandshake twice"));
    } else if (!is_plain && !(is_scram && offers_scram)) {
        response->error = KAFKA_UNSUPPORTED_SASL_MECHANISM;
        give_up(call, arena_printf(call->arena, "the SASL mechanism \"%s\" is not supported%s",
                                   excerpt(request->mechanism).text, is_scram ? " until there are users" : ""));
    } else {
        session_close(call->session);
        call->session = NULL;
        call->login = mem_alloc(sizeof(Login));
        *call->login = (Login){is_plain ? AWAITS_PLAIN : AWAITS_SCRAM_FIRST, call->version == 0};
    }
    return CALL_ANSWERED;
}

static void leave_check(Call *call) { password_check_free(call->ticket); }

/* On CALL_FATAL, `err` says why. */
static CallState take_plain(Call *call, Str token, Error *err) {
    Str user, password;
    if (!sasl_plain_read(token, &user, &password, err)) return CALL_FATAL;
    LoginKind kind;
    PasswordCheck *check = call->ticket;
    PasswordVerdict verdict = plain_login(call->peer, call->waiter, &check, user, password, &kind);
    call->ticket = check;
    call->leave = leave_check;
    if (verdict == PASSWORD_PENDING) return CALL_PARKED;
    if (verdict == PASSWORD_WRONG) {
        refuse_password(user, err);
        return CALL_FATAL;
    }
    admit(call, kind, user);
    return CALL_ANSWERED;
}

static bool take_scram(Call *call, Str token, Buf *reply, Error *err) {
    Login *login = call->login;
    if (login->stage == AWAITS_SCRAM_FIRST) {
        login->scram = scram_new((Str){0}, false);
        if (!scram_begin(login->scram, token, &login->user, err)) return false;
    }
    Credential credential = database_credential(call->peer->database, login->user);
    if (login->stage == AWAITS_SCRAM_FIRST) {
        scram_challenge(login->scram, &credential, reply);
        login->stage = AWAITS_SCRAM_FINAL;
        return true;
    }
    if (!scram_finish(login->scram, token, &credential, reply, err))
        return err->code == ERR_LOGIN && refuse_password(login->user, err);
    admit(call, LOGIN_USER, login->user);
    return true;
}

CallState login_take_token(Call *call, Str token, Str *reply) {
    Buf out = {.arena = call->arena};
    Error err;
    CallState state = call->login->stage == AWAITS_PLAIN    ? take_plain(call, token, &err)
                      : take_scram(call, token, &out, &err) ? CALL_ANSWERED
                                                            : CALL_FATAL;
    *reply = state == CALL_FATAL ? give_up(call, arena_str(call->arena, str_of(err.message))) : buf_str(&out);
    return state;
}

bool login_takes_bare_tokens(const Call *call) {
    return call->login && call->login->has_bare_tokens && call->login->stage != LOGGED_IN;
}

static CallState serve_authenticate(Call *call) {
    const SaslAuthenticateRequest *request = call->request;
    SaslAuthenticateResponse *response = call->response;
    if (!call->login || call->login->stage == LOGGED_IN) {
        response->error = KAFKA_ILLEGAL_SASL_STATE;
        response->message = give_up(call, STR("closed, since it sent SaslAuthenticate out of turn"));
        return CALL_ANSWERED;
    }
    CallState state = login_take_token(call, request->token, &response->token);
    if (state != CALL_FATAL) return state;
    *response = (SaslAuthenticateResponse){KAFKA_SASL_AUTHENTICATION_FAILED, .message = response->token};
    return CALL_ANSWERED;
}

const Api login_apis[] = {
    API(SaslHandshake, 17, 0, 1, NEVER_FLEXIBLE, serve_handshake, .before_login = true),
    API(SaslAuthenticate, 36, 0, 2, 2, serve_authenticate, .before_login = true),
    {0},
};
