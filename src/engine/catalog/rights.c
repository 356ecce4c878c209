/* rights.c: what a session may do, from how it logged in and from its user's grants as they now are. */
#include "broker/router/router.h"
#include "engine/parts.h"

const User *principal_user(const Database *database, const Principal *who) {
    return who->login == LOGIN_USER && !who->is_dropped ? users_find(&database->users, who->user) : NULL;
}

void principals_note_dropped(Database *database) {
    for (Principal *who = LIST_FIRST(&database->principals); who; who = LIST_NEXT(who, link))
        who->is_dropped = !principal_user(database, who);
    router_review_rights(database->broker.router);
}

bool principal_is_administrator(const Database *database, const Principal *who) {
    if (who->login == LOGIN_OPEN) return who->is_founder || !database->users.count;
    if (who->login != LOGIN_USER) return who->login == LOGIN_OPERATOR;
    const User *user = principal_user(database, who);
    return user && user_is_administrator(user);
}

bool principal_may(const Database *database, const Principal *who, Right right, Str name, Str owner) {
    if (who->login == LOGIN_ANONYMOUS) return right != RIGHT_ADMINISTER && !str_equal(name, STR("weir.audit"));
    if (who->login != LOGIN_USER) return principal_is_administrator(database, who);
    const User *user = principal_user(database, who);
    return user && (str_equal(owner, who->user) || user_may(user, right, name));
}

bool principal_sees(const Database *database, const Principal *who, const Definition *object) {
    return principal_may(database, who, RIGHT_READ, object->name, object->owner) ||
           principal_may(database, who, RIGHT_WRITE, object->name, object->owner);
}

bool require_right(const Database *database, const Principal *who, Right right, Str name, Str owner, Span position,
                   Error *err) {
    if (principal_may(database, who, right, name, owner)) return true;
    const char *verb = right == RIGHT_READ ? "read" : right == RIGHT_WRITE ? "write" : "administer";
    const char *word = right == RIGHT_READ ? "READ" : right == RIGHT_WRITE ? "WRITE" : "ADMINISTER";
    error_at(err, ERR_DENIED, position, "permission denied: user \"%s\" may not %s \"%s\"", excerpt(who->user).text,
             verb, excerpt(name).text);
    if (who->login == LOGIN_OPEN) return error_hint(err, "The server now has users. Connect again, as one of them.");
    return who->login == LOGIN_USER && error_hint(err, "An administrator can GRANT %s on it.", word);
}

bool require_administrator(const Database *database, const Principal *who, const char *deed, Span position,
                           Error *err) {
    return principal_is_administrator(database, who) ||
           error_at(err, ERR_DENIED, position, "permission denied: only an administrator may %s", deed);
}
