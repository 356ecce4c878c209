/* plain_login.c: what Kafka, MQTT and AMQP share of a login. */
#include "protocol/plain_login.h"

#include "engine/topics.h"

bool sasl_plain_read(Str token, Str *user, Str *password, Error *err) {
    Str acting_as;
    *password = token;
    if (!str_next_part(password, 0, &acting_as) || !str_next_part(password, 0, user) || !user->len ||
        memchr(password->data, 0, password->len))
        return error_set(err, ERR_DATA, "malformed PLAIN message");
    return !acting_as.len || str_equal(acting_as, *user) ||
           error_set(err, ERR_UNSUPPORTED, "logging in as one user to act as another is not supported");
}

bool refuse_password(Str user, Error *err) {
    return error_set(err, ERR_LOGIN, "password authentication failed for user \"%s\"", excerpt(user).text);
}

PasswordVerdict plain_login(Peer *peer, Waiter *waiter, PasswordCheck **check, Str user, Str password,
                            LoginKind *kind) {
    if ((*kind = peer->login_kind(peer, user)) != LOGIN_USER) return PASSWORD_RIGHT;
    Credential current = database_credential(peer->database, user);
    Hub *hub = database_broker(peer->database)->hub;
    if (!*check) *check = password_check_start(hub, waiter, &current, password.data ? password : STR(""));
    return password_check_verdict(*check, &current);
}
