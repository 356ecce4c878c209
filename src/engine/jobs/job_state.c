/* job_state.c: removes what a job that is no longer in the catalog has left: its topic, its values and its snapshots.
 * Whatever a failure or a crash leaves of those is removed at the next start. */
#include "column/number_text.h"
#include "engine/jobs/runner.h"
#include "job/remote_outlet.h"

static void remove_from_log(Hub *hub, Arena *arena, uint64_t job) {
    Str name = job_topic_name(arena, job), prefix = arena_printf(arena, "%s/", name.data), value;
    hub_lock(hub);
    LogWrite *write = log_begin(hub->log);
    Topic *topic = log_topic(hub->log, name);
    if (topic) log_drop_topic(write, topic);
    for (Str at = prefix; log_value_after(hub->log, at, &at, &value) && str_starts_with(at, prefix);)
        log_put(write, at, (Str){0});
    hub_note_commit(hub, log_commit(write, &(Error){0}), true);
    hub_unlock(hub);
}

static void report_backlogs(Database *database, Arena *arena, uint64_t job, Str name) {
    Hub *hub = &database->hub;
    hub_lock(hub);
    const Topic *topic = log_topic(hub->log, job_topic_name(arena, job));
    size_t streams = topic ? topic_config(topic)->partitions : 0;
    hub_unlock(hub);
    LogWriter writer = {hub->log, &hub->config, .hub = hub};
    JobStore *store = log_store_new(arena, &writer, &data_folder_kind, job);
    for (size_t stream = STREAM_FIRST_SINK; stream < streams; stream++) {
        Str table = remote_table_with_backlog(store, stream);
        if (table.len)
            database_report(database, "job \"%s\" was dropped with rows that table \"%s\" had not taken",
                            excerpt(name).text, excerpt(table).text);
    }
}

void job_remove_state(Database *database, uint64_t job, Str name) {
    Arena arena = {0};
    Disk *disk = database->hub.config.disk;
    const char *folder = job_folder_name(&arena, database->config.folder, &data_folder_kind, job);
    FileNames files = {0};
    Error ignored;
    report_backlogs(database, &arena, job, name);
    remove_from_log(&database->hub, &arena, job);
    disk->list(disk, &arena, folder, &files, &ignored);
    for (size_t i = 0; i < files.count; i++)
        disk->remove(disk, arena_printf(&arena, "%s/%s", folder, files.items[i]).data, &ignored);
    disk->remove(disk, folder, &ignored);
    arena_free(&arena);
}

static void remove_if_orphan(Database *database, Str number) {
    int64_t job;
    if (parse_i64(number, &job) != NUMBER_OK) return;
    EACH_OBJECT(object, &database->directory) {
        if (object->definition.job == (uint64_t)job) return;
    }
    database->next_id = MAX(database->next_id, (uint64_t)job + 1); /* in case some of it cannot be removed now */
    job_remove_state(database, (uint64_t)job, number);
}

void runners_remove_orphans(Database *database) {
    Arena arena = {0};
    Disk *disk = database->hub.config.disk;
    FileNames folders = {0};
    disk->list(disk, &arena, arena_printf(&arena, "%s/%s", database->config.folder, data_folder_kind.jobs).data,
               &folders, &(Error){0});
    for (size_t i = 0; i < folders.count; i++) remove_if_orphan(database, str_of(folders.items[i]));
    Str prefix = STR("job/"), name = prefix;
    for (const Topic *topic; (topic = log_topic_after(database->hub.log, name));) {
        name = arena_str(&arena, topic_name(topic));
        if (!str_starts_with(name, prefix)) break;
        remove_if_orphan(database, str_from(name, prefix.len));
    }
    arena_free(&arena);
}
