/* folder_check.c: checks a folder's log, its snapshots, and that they and a server's catalog belong together. */
#include <inttypes.h>

#include "engine/catalog/amendment.h"
#include "engine/log_store.h"
#include "engine/messaging/publisher.h"
#include "job/keeper.h"
#include "state/snapshot.h"

typedef struct {
    Disk *disk;
    const char *path;
    const FolderKind *kind;
    const Findings *findings;
    Arena arena;
    FileNames folders; /* of snapshots */
    FileNames jobs;    /* those of them that the catalog names, if it could be read */
    bool knows_jobs;
} Check;

static void pass_fault(void *context, const Error *fault) {
    const Findings *findings = ((Check *)context)->findings;
    findings->fault(findings->context, fault);
}

static void pass_remark(void *context, const char *text) {
    const Findings *findings = ((Check *)context)->findings;
    findings->remark(findings->context, text);
}

static const char *path_of(Check *check, const char *job) {
    return arena_printf(&check->arena, "%s/%s/%s", check->path, check->kind->jobs, job).data;
}

/* An index that cannot be read is reported with the rest of its folder. */
static void check_job(Check *check, const Log *log, const Definition *definition) {
    Arena *arena = &check->arena;
    const char *job = arena_printf(arena, "%" PRIu64, definition->job).data, *folder = path_of(check, job);
    const Topic *topic = log_topic(log, job_topic_name(arena, definition->job));
    Extent steps = topic ? topic_extent(topic, STREAM_STEPS) : (Extent){0};
    Str image = {0};
    Error fault;
    ARENA_PUSH(arena, check->jobs.items, check->jobs.count, job);
    if (file_names_hold(&check->folders, job) && !snapshots_peek(check->disk, folder, arena, &image, &fault)) return;
    if (keeper_image_fits(image, (StreamBounds){steps.start, steps.synced, steps.end})) return;
    error_set(&fault, ERR_DAMAGED, "the snapshot of %s \"%s\" in %s is %s", object_kind_name(definition->kind),
              excerpt(definition->name).text, folder, image.len ? "not the one that goes with the log" : "missing");
    pass_fault(check, &fault);
}

/* It is read as a server would read it. */
static void check_catalog(void *context, Log *log) {
    Check *check = context;
    if (!catalog_exists(log)) return;
    check->kind = &data_folder_kind; /* even if it has lost all of its snapshots */
    Database database = {.hub = {PTHREAD_MUTEX_INITIALIZER, .log = log}, .config = {check->path}};
    Error fault;
    check->knows_jobs = catalog_load(&database, &fault);
    if (!check->knows_jobs) pass_fault(check, &fault);
    if (!broker_check(log, &fault)) pass_fault(check, &fault);
    if (!publishers_check_stored(log, &fault)) pass_fault(check, &fault);
    EACH_OBJECT(object, &database.directory) {
        if (kind_has_job(object->definition.kind)) check_job(check, log, &object->definition);
    }
    directory_free(&database.directory);
    users_free(&database.users);
}

static bool find_snapshots(Check *check, Error *err) {
    const FolderKind *kinds[] = {&data_folder_kind, &state_folder_kind};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *root = arena_printf(&check->arena, "%s/%s", check->path, (check->kind = kinds[i])->jobs).data;
        EntryKind found;
        if (!check->disk->look(check->disk, root, &found, err)) return false;
        if (found == ENTRY_FOLDER) return check->disk->list(check->disk, &check->arena, root, &check->folders, err);
    }
    return true;
}

/* Each job of a script has one topic, made after its folder. */
static void check_script_jobs(Check *check, uint64_t count) {
    for (uint64_t job = 0; job < count; job++) {
        const char *name = arena_printf(&check->arena, "%" PRIu64, job).data;
        if (file_names_hold(&check->folders, name)) continue;
        Error fault;
        error_missing(&fault, path_of(check, name));
        pass_fault(check, &fault);
    }
}

/* A crash may have left half of what a dropped job had. */
static void check_snapshots(Check *check, const char *job, LogTotals *totals) {
    const char *folder = path_of(check, job);
    Error fault;
    if (check->knows_jobs && !file_names_hold(&check->jobs, job))
        pass_remark(check, arena_printf(&check->arena, "%s is no longer needed.", folder).data);
    else if (!snapshots_check(check->disk, folder, &totals->files, &totals->bytes, &fault))
        pass_fault(check, &fault);
}

bool folder_check(Disk *disk, const char *path, const Findings *findings, LogTotals *totals, Error *err) {
    Check check = {disk, path, .findings = findings};
    bool ok = find_snapshots(&check, err) &&
              log_check(disk, path, &(Findings){&check, pass_fault, pass_remark, check_catalog}, totals, err);
    if (ok && check.kind == &state_folder_kind) check_script_jobs(&check, totals->topics);
    for (size_t i = 0; ok && i < check.folders.count; i++) check_snapshots(&check, check.folders.items[i], totals);
    arena_free(&check.arena);
    return ok;
}
