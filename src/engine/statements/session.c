/* session.c: opening a session, and its settings. */
#include <stdarg.h>
#include <stdio.h>

#include "engine/statements/unseen.h"

Session *session_open(Database *database, const SessionConfig *config) {
    Session *session = mem_zalloc(sizeof *session + config->user.len + config->address.len);
    Buf names = {(char *)(session + 1), 0, SIZE_MAX};
    buf_put(&names, config->user);
    buf_put(&names, config->address);
    Principal who = {config->login, str_slice(buf_str(&names), 0, config->user.len),
                     str_from(buf_str(&names), config->user.len)};
    *session = (Session){database, *config, who};
    LIST_INSERT_HEAD(&database->principals, &session->who, link);
    session_settings_reset(&session->settings);
    return session;
}

void session_close(Session *session) {
    if (!session) return;
    LIST_REMOVE(&session->who, link);
    staged_clear(&session->held);
    unseen_free(session);
    arena_free(&session->settings.arena);
    free(session);
}

bool session_set(Session *session, Str name, Str value, Error *err) {
    session->edition++;
    return session_settings_set(&session->settings, &(Setting){name, value},
                                principal_is_administrator(session->database, &session->who), err);
}

const Zone *session_zone(const Session *session) { return session->settings.zone; }

int64_t session_timeout(const Session *session) { return session->settings.limits.query_timeout; }

void session_reset(Session *session) {
    session->edition++;
    session_settings_reset(&session->settings);
}

void session_notice(const Session *session, bool warning, const char *format, ...) {
    char sentence[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(sentence, sizeof sentence, format, args);
    va_end(args);
    if (session->config.notice) session->config.notice(session->config.context, warning, sentence);
}

Binding *session_bind(Session *session, Str sql, Error *err) {
    Binding *binding = binding_new(session->database, &session->settings.given);
    binding->who = &session->who;
    binding->protocol = &session->config;
    bool ok = binding_parse(binding, sql, err);
    if (ok && binding->statement->kind == STATEMENT_QUERY && session->config.rewrite)
        ok = session->config.rewrite(session->config.context, &binding->arena, binding->statement, err);
    if (ok) return binding;
    binding_free(binding);
    return NULL;
}
