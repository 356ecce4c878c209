/* router_commands.h: what each statement for queues, exchanges and bindings asks of the router. */
#pragma once

#include "broker/router/router.h"
#include "engine/statements/session_parts.h"

typedef struct {
    Session *session;
    RouterClient *client;
    const Statement *statement;
    Arena *arena;
    bool is_idle; /* IF EXISTS or IF NOT EXISTS has left nothing to do */
} RouterCommand;

bool router_command_apply(RouterCommand *command, Error *err);
