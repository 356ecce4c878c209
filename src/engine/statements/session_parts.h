/* session_parts.h: a session and its runs, as the files of this folder see them. */
#pragma once

#include "engine/catalog/binding.h"
#include "engine/statements/session_settings.h"
#include "engine/storage/staged.h"

struct Session {
    Database *database;
    SessionConfig config;
    Principal who;
    SessionSettings settings;
    uint64_t edition; /* rises when those change */

    Staged held;
    bool in_transaction, committed_early;
    uint64_t wrote;   /* its last commit, whose effect it must see */
    uint64_t settled; /* the last commit that it has waited for every job to reflect */
    Buf unseen;       /* see unseen.h */
    Setting note;     /* if it has a key: a value for the log, which goes with its next commit */
};

PRINTF_LIKE(3, 4) void session_notice(const Session *session, bool warning, const char *format, ...);
Binding *session_bind(Session *session, Str sql, Error *err); /* parsed, and ready to plan */
/* Commits the held rows now, if `feed` stems from any of them or is NULL. */
bool session_commit_early(Session *session, const Feed *feed, Error *err);
void session_note_commit(Session *session, uint64_t commit);

typedef struct {
    /* As run_next. Once it has given RUN_DONE or RUN_FAILED it is not called again. */
    RunState (*next)(Run *run, size_t most, Batch *rows, Error *err);
    bool (*cancel)(Run *run); /* false if it is past undoing; NULL if it always is */
    /* False if a thread still works for it. That then alerts its waiter, and this is called again. */
    bool (*close)(Run *run);
} RunType;

/* Each kind's own struct begins with this. */
struct Run {
    const RunType *type;
    Database *database;
    Session *session; /* NULL once it has been freed */
    Waiter waiter;
    Arena arena;
    RunSummary summary;
    bool done, cancelled;
    int64_t timeout, waited; /* microseconds; the first is 0 for none */
    int64_t waiting_since;
    Timestamp wake_at; /* `next` may set it when it waits */
};

void *run_new(Session *session, const RunType *type, const char *command, size_t size); /* zeroed past the Run */
bool run_always_cancels(Run *run);
/* With the hub's lock. RUN_DONE if the commit is synced. */
RunState run_await_sync(Run *run, uint64_t commit, Error *err);
/* Gives the next of `all`, of which `given` have gone. */
RunState rows_give(const Batch *all, size_t *given, size_t most, Arena *scratch, Batch *rows);

/* A run whose rows are known, and are given once a commit is synced. */
typedef struct {
    Run run;
    uint64_t commit;
    Batch rows; /* in the run's arena */
    size_t given;
} Reply;

Reply *reply_new(Session *session, const char *command, uint64_t commit);
