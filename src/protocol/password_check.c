/* password_check.c: whichever of the worker and the caller is done last frees the check. */
#include "protocol/password_check.h"

struct PasswordCheck {
    Task task;
    Hub *hub;
    Waiter *waiter; /* NULL once the caller has gone. It is under the lock, as is the next */
    PasswordVerdict verdict;
    Credential credential;
    size_t password_len;
    char password[];
};

static void run_check(Task *task) {
    PasswordCheck *self = OWNER_OF(task, PasswordCheck, task);
    Hub *hub = self->hub;
    hub_lock(hub);
    bool is_wanted = self->waiter;
    hub_unlock(hub);
    bool matches = is_wanted && credential_matches(&self->credential, (Str){self->password, self->password_len});
    explicit_bzero(self->password, self->password_len);
    hub_lock(hub);
    self->verdict = matches ? PASSWORD_RIGHT : PASSWORD_WRONG;
    if (self->waiter)
        hub_alert(hub, self->waiter);
    else
        free(self);
    hub_unlock(hub);
}

PasswordCheck *password_check_start(Hub *hub, Waiter *waiter, const Credential *credential, Str password) {
    PasswordCheck *self = mem_alloc(sizeof *self + password.len);
    *self = (PasswordCheck){{run_check}, hub, waiter, PASSWORD_PENDING, *credential, password.len};
    memcpy(self->password, password.data, password.len);
    crew_give(hub->background.crew, &self->task);
    return self;
}

PasswordVerdict password_check_verdict(PasswordCheck *check, const Credential *current) {
    if (memcmp(check->credential.stored_key, current->stored_key, SCRAM_KEY_BYTES) != 0) return PASSWORD_WRONG;
    hub_lock(check->hub);
    PasswordVerdict verdict = check->verdict;
    hub_unlock(check->hub);
    return verdict;
}

void password_check_free(PasswordCheck *check) {
    if (!check) return;
    Hub *hub = check->hub;
    hub_lock(hub);
    check->waiter = NULL;
    if (check->verdict != PASSWORD_PENDING) free(check);
    hub_unlock(hub);
}
