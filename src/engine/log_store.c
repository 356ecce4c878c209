/* log_store.c: JobStore's functions, in the log's terms. */
#include "engine/log_store.h"

#include <inttypes.h>
#include <stdio.h>

enum { READ_BYTES = 1 << 20, SEGMENT_BYTES = 32 << 20 };

typedef struct {
    JobStore store;
    LogWriter *writer;
    Str name;
    Topic *topic; /* NULL until the job is established */
} LogStore;

LogWrite *log_writer_write(LogWriter *writer) {
    if (!writer->write) writer->write = log_begin(writer->log);
    return writer->write;
}

bool log_writer_commit(LogWriter *writer, Error *err) {
    if (!writer->write) return true;
    uint64_t number = writer->commit ? writer->commit(writer, writer->write, err) : log_commit(writer->write, err);
    writer->write = NULL;
    writer->committed = MAX(writer->committed, number);
    return number != 0;
}

static LogWriter *writer_of(JobStore *store) { return ((LogStore *)store)->writer; }
static Topic *topic_of(JobStore *store) { return ((LogStore *)store)->topic; }

static LogWriter *enter(JobStore *store) {
    if (writer_of(store)->hub) hub_lock(writer_of(store)->hub);
    return writer_of(store);
}

static bool leave(JobStore *store, bool result) {
    if (writer_of(store)->hub) hub_unlock(writer_of(store)->hub);
    return result;
}

static bool store_commit(JobStore *store, Error *err) { return log_writer_commit(writer_of(store), err); }

static bool store_sync(JobStore *store, bool wait, Error *err) {
    LogWriter *writer = enter(store);
    return leave(store, writer->hub ? hub_sync(writer->hub, writer->committed, wait, err)
                                    : log_sync(writer->log, writer->committed, wait, err));
}

static bool store_tend(JobStore *store, Error *err) {
    return writer_of(store)->hub || log_sync(writer_of(store)->log, 0, false, err);
}

static bool store_establish(JobStore *store, size_t stream_count, Error *err) {
    LogStore *self = (LogStore *)store;
    if (!store_commit(store, err) || !store_sync(store, true, err)) return false;
    TopicConfig config = {(uint32_t)stream_count, .segment_bytes = SEGMENT_BYTES};
    LogWriter *writer = enter(store);
    if (!self->topic) self->topic = log_create_topic(writer->log, self->name, &config, err);
    return leave(store, self->topic != NULL);
}

static bool store_append(JobStore *store, size_t stream, Str record, Error *err) {
    Clock *clock = writer_of(store)->config->clock;
    LogRecord one = {.time = floor_div(clock->now(clock), MICROS_PER_MILLI), .value = record};
    return leave(store, log_append(log_writer_write(enter(store)), topic_of(store), (uint32_t)stream, &one, 1, err));
}

typedef struct {
    char text[64];
} ValueName;

static Str value_name(JobStore *store, Str name, ValueName *room) {
    snprintf(room->text, sizeof room->text, "%s/%.*s", ((LogStore *)store)->name.data, STR_ARG(name));
    return str_of(room->text);
}

static void store_put(JobStore *store, Str name, Str value) {
    log_put(log_writer_write(enter(store)), value_name(store, name, &(ValueName){0}), value);
    leave(store, true);
}

static Str store_get(JobStore *store, Str name) {
    Str value = log_get(enter(store)->log, value_name(store, name, &(ValueName){0}));
    leave(store, true);
    return value;
}

static StreamBounds store_bounds(JobStore *store, size_t stream) {
    if (!topic_of(store)) return (StreamBounds){0};
    enter(store);
    Extent extent = topic_extent(topic_of(store), (uint32_t)stream);
    leave(store, true);
    return (StreamBounds){extent.start, extent.synced, extent.end};
}

static void store_trim(JobStore *store, size_t stream, int64_t start) {
    if (start <= store_bounds(store, stream).start) return;
    log_trim(log_writer_write(enter(store)), topic_of(store), (uint32_t)stream, start);
    leave(store, true);
}

static void store_abort(JobStore *store) {
    if (writer_of(store)->abort) writer_of(store)->abort(writer_of(store));
    LogWriter *writer = enter(store);
    if (writer->write) log_abort(writer->write);
    writer->write = NULL;
    leave(store, true);
}

static bool store_read(JobStore *store, size_t stream, int64_t from, int64_t until, Arena *arena, StreamRecords *out,
                       Error *err) {
    LogRecords records;
    enter(store);
    if (!leave(store, log_read(topic_of(store), (uint32_t)stream, from, until, READ_BYTES, arena, &records, err)))
        return false;
    if (!records.count || records.items[records.count - 1].offset != from + (int64_t)records.count - 1)
        return store_malformed(store, "the log", err);
    *out = (StreamRecords){ARENA_RAW(arena, Str, records.count), records.count};
    for (size_t i = 0; i < records.count; i++) out->items[i] = records.items[i].value;
    return true;
}

Str job_topic_name(Arena *arena, uint64_t job) { return arena_printf(arena, "job/%" PRIu64, job); }

const char *job_folder_name(Arena *arena, const char *folder, const FolderKind *kind, uint64_t job) {
    return arena_printf(arena, "%s/%s/%" PRIu64, folder, kind->jobs, job).data;
}

JobStore *log_store_new(Arena *arena, LogWriter *writer, const FolderKind *kind, uint64_t job) {
    const LogConfig *config = writer->config;
    LogStore *self = ARENA_NEW(arena, LogStore);
    self->writer = writer;
    self->name = job_topic_name(arena, job);
    self->topic = log_topic(enter(&self->store)->log, self->name);
    leave(&self->store, true);
    self->store = (JobStore){.disk = config->disk,
                             .scheduler = config->scheduler,
                             .folder = config->folder,
                             .snapshots = job_folder_name(arena, config->folder, kind, job),
                             .establish = store_establish,
                             .append = store_append,
                             .put = store_put,
                             .trim = store_trim,
                             .commit = store_commit,
                             .abort = store_abort,
                             .sync = store_sync,
                             .tend = store_tend,
                             .bounds = store_bounds,
                             .get = store_get,
                             .read = store_read};
    return &self->store;
}
