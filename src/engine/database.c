/* database.c: opening and closing a data folder. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/stored.h"
#include "broker/router/router.h"
#include "engine/catalog/amendment.h"
#include "engine/jobs/lag.h"
#include "engine/jobs/rebuild.h"
#include "engine/jobs/runner.h"
#include "engine/messaging/publisher.h"
#include "engine/statements/system_tables.h"
#include "engine/times/indexer.h"
#include "engine/topics.h"

enum { SWEEP_MICROS = 2 * MICROS_PER_SECOND };

void database_report(const Database *database, const char *format, ...) {
    char line[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (database->config.report) database->config.report(database->config.context, line);
}

static void sweep(Task *task) {
    Database *database = OWNER_OF(task, Database, sweeping);
    hub_lock(&database->hub);
    database->sweeps = false;
    hub_unlock(&database->hub);
    heap_release_spares();
}

static void start_sweep(Waiter *waiter) {
    Database *database = OWNER_OF(waiter, Database, sweeper);
    crew_give(database->hub.background.crew, &database->sweeping);
}

void database_note_garbage(Database *database) {
    if (!database->sweeps) hub_alert_at(&database->hub, &database->sweeper, clock_now() + SWEEP_MICROS);
    database->sweeps = true;
}

/* Clients could otherwise read or overwrite the log. */
static bool find_files(Database *database, Error *err) {
    const DatabaseConfig *config = &database->config;
    char files[PATH_MAX], data[PATH_MAX];
    if (!config->files) return true;
    if (!realpath(config->files, files)) return error_system(err, "cannot use --files %s", config->files);
    if (!realpath(config->folder, data)) return error_system(err, "cannot use %s", config->folder);
    database->files = arena_str(&database->arena, str_of(files)).data;
    if (!path_lies_within(files, data) && !path_lies_within(data, files)) return true;
    error_set(err, ERR_USAGE, "--files %s and the data folder %s overlap", config->files, config->folder);
    return error_hint(err, "Give each a folder of its own.");
}

static bool load(Database *database, Error *err) {
    const char *snapshots =
        arena_printf(&database->arena, "%s/%s", database->config.folder, data_folder_kind.jobs).data;
    if (!find_files(database, err) || !make_folders(disk_system(), snapshots, err) || !catalog_load(database, err) ||
        !own_lists_open(database, err) || !topics_open(database, err) ||
        !publishers_check_stored(database->hub.log, err))
        return false;
    database->last_insert = log_committed(database->hub.log);
    runners_remove_orphans(database);
    EACH_OBJECT(object, &database->directory) {
        runner_follow(database, object);
        indexer_follow(database, object);
        lag_follow(database, object);
        crossing_follow(database, object);
        if (!database->config.dormant || !object->feed) continue;
        for (uint32_t i = 0; i < object->feed->partition_count; i++) log_spare(object->feed->topic, i, 0);
    }
    rebuilds_watch(database);
    return true;
}

static void free_database(Database *database) {
    broker_close(&database->broker);
    hub_close(&database->hub);
    directory_free(&database->directory);
    directory_free(&database->own);
    users_free(&database->users);
    buf_free(&database->observers);
    arena_free(&database->described.arena);
    arena_free(&database->arena);
    free(database);
}

/* Grants would mean little if any account could read the folder. One that the operator made stays as it is. */
static bool make_private(const char *folder, Error *err) {
    if (access(folder, F_OK) == 0) return true;
    return make_folders(disk_system(), folder, err) &&
           (chmod(folder, S_IRWXU) == 0 || error_system(err, "cannot make %s private", folder));
}

Database *database_open(const DatabaseConfig *config, Error *err) {
    Database *database = mem_zalloc(sizeof *database);
    *database =
        (Database){.config = *config, .waker = {runners_wake_next}, .sweeper = {start_sweep}, .sweeping = {sweep}};
    const char *folder = database->config.folder = arena_str(&database->arena, str_of(config->folder)).data;
    if (!folder_may_be_used(&database->arena, disk_system(), folder, &data_folder_kind, err) ||
        !make_private(folder, err)) {
        arena_free(&database->arena);
        free(database);
        return NULL;
    }
    if (hub_open(&database->hub, folder, MAX(config->threads, 1), err) && load(database, err)) return database;
    free_database(database);
    return NULL;
}

Timestamp database_tend(Database *database) {
    Timestamp due = hub_tend(&database->hub);
    if (database->hub.failure.code && !database->has_reported_failure)
        database_report(database, "nothing more can be stored until the server is started again: %s",
                        database->hub.failure.message);
    database->has_reported_failure = database->hub.failure.code;
    return due;
}

int database_descriptor(const Database *database) { return database->hub.events; }

void database_wait(Database *database, Timestamp until) {
    struct pollfd events = {database->hub.events, POLLIN};
    clock_system()->wait(clock_system(), &events, 1, until, &(Error){0});
}

static bool is_quiet(Database *database) {
    hub_lock(&database->hub);
    bool has_runners = database->runner_count;
    hub_unlock(&database->hub);
    return !has_runners && !database->orphan_count;
}

static void await_quiet(Database *database) {
    for (Timestamp due; due = database_tend(database), !is_quiet(database);) database_wait(database, due);
}

bool database_close(Database *database, Error *err) {
    if (!database) return true;
    database->closing = true;
    if (database->rebuild) rebuild_cancel(database->rebuild);
    for (Timestamp due; due = database_tend(database), database->rebuild;) database_wait(database, due);
    EACH_OBJECT(object, &database->directory) {
        runner_leave(object->runner);
        object->runner = NULL;
    }
    await_quiet(database);
    EACH_OBJECT(object, &database->directory) indexer_leave(object); /* last, so that retention spares what they need */
    await_quiet(database);
    EACH_OBJECT(object, &database->directory) crossing_leave(database, object, false);
    router_stop(database->broker.router);
    hub_lock(&database->hub);
    bool ok = log_seal(database->hub.log, err);
    hub_unlock(&database->hub);
    free_database(database);
    return ok;
}

bool database_has_users(Database *database) { return database->users.count; }
bool database_has_user(Database *database, Str user) { return users_find(&database->users, user); }

Credential database_credential(Database *database, Str user) {
    const User *found = users_find(&database->users, user);
    return found ? found->credential : credential_decoy((Str){database->secret, sizeof database->secret}, user);
}
