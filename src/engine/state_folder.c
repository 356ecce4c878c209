/* state_folder.c: the values that tie a log to a script.
 *
 *     script       plan version:varint  identity:u64  follow:u8  changes:u8  length:varint SQL
 *     inferred/N   type  (length:varint, the value) for each of the options in `inferred_options` */
#include "engine/state_folder.h"

#include "base/bytes.h"
#include "column/type_bytes.h"
#include "engine/folder.h"
#include "engine/log_store.h"
#include "engine/same_script.h"
#include "plan/settings.h"

struct StateFolder {
    Arena *arena;
    const StateConfig *config;
    LogWriter writer;
    uint64_t identity;
    size_t job_count, inferred_count;
};

static bool refuse_malformed(const StateFolder *self, const char *what, Error *err) {
    return store_malformed(&(JobStore){.folder = self->config->log.folder}, what, err);
}

static bool adopt_script(StateFolder *self, ScriptIdentity script, Error *err) {
    if (!folder_new_identity(self->config->log.clock, &self->identity, err)) return false;
    Buf value = {.arena = self->arena};
    put_varint(&value, PLAN_VERSION);
    put_u64(&value, self->identity);
    put_u8(&value, script.follow);
    put_u8(&value, script.show_changes);
    put_sized(&value, script.sql);
    log_put(log_writer_write(&self->writer), STR("script"), buf_str(&value));
    return true;
}

static bool flag_agrees(const StateFolder *self, const char *flag, bool before, bool now, Error *err) {
    if (before == now) return true;
    error_set(err, ERR_CHANGED, "the job in %s began %s %s", self->config->log.folder, before ? "with" : "without",
              flag);
    return error_hint(err, "Run it in the same way, or begin again with a new folder.");
}

static bool check_script(StateFolder *self, Str stored, ScriptIdentity script, Error *err) {
    ByteReader in = {stored};
    if (read_varint(&in) > PLAN_VERSION) {
        error_set(err, ERR_CHANGED, "the job in %s was planned by a later weir", self->config->log.folder);
        return error_hint(err, "Use the weir that wrote it, or a later one.");
    }
    self->identity = read_u64(&in);
    bool follow = read_u8(&in);
    bool show_changes = read_u8(&in);
    Str sql = read_sized(&in);
    if (!read_all(&in)) return refuse_malformed(self, "the script", err);
    return scripts_agree(sql, script.sql, self->config->log.folder, err) &&
           flag_agrees(self, "--follow", follow, script.follow, err) &&
           flag_agrees(self, "--changes", show_changes, script.show_changes, err);
}

StateFolder *state_folder_open(Arena *arena, const StateConfig *config, ScriptIdentity script, Error *err) {
    if (!folder_may_be_used(arena, config->log.disk, config->log.folder, &state_folder_kind, err)) return NULL;
    StateFolder *self = ARENA_NEW(arena, StateFolder);
    *self = (StateFolder){arena, config, {log_open(&config->log, err), &config->log}};
    if (!self->writer.log) return NULL;
    Str stored = log_get(self->writer.log, STR("script"));
    if (stored.data ? check_script(self, stored, script, err) : adopt_script(self, script, err)) return self;
    state_folder_close(self);
    return NULL;
}

JobStore *state_folder_next_job(StateFolder *self) {
    JobStore *store = log_store_new(self->arena, &self->writer, &state_folder_kind, self->job_count);
    store->follows_another = self->job_count > 0;
    store->identity = self->identity + STREAMS_PER_JOB * self->job_count++;
    store->superseded = log_topic(self->writer.log, job_topic_name(self->arena, self->job_count)) != NULL;
    store->snapshot_steps = self->config->snapshot_steps;
    return store;
}

bool state_folder_seal(StateFolder *self, Error *err) {
    if (self->writer.write) log_abort(self->writer.write);
    self->writer.write = NULL;
    return log_seal(self->writer.log, err);
}

void state_folder_close(StateFolder *self) {
    if (self) log_close(self->writer.log);
}

static const char *const inferred_options[] = {"connector", "path", "format"};

static Str inferred_name(const StateFolder *self) {
    return arena_printf(self->arena, "inferred/%zu", self->inferred_count);
}

bool state_folder_recall_table(StateFolder *self, PlanTable *table, Error *err) {
    self->inferred_count++;
    ByteReader in = {log_get(self->writer.log, inferred_name(self))};
    if (!in.rest.data) return true;
    table->stored = read_inferred_type(self->arena, &in);
    Span position = table->settings.position;
    Settings inferred = {.position = position};
    for (size_t i = 0; i < COUNT_OF(inferred_options); i++)
        ARENA_PUSH(self->arena, inferred.items, inferred.count,
                   (Setting){str_of(inferred_options[i]), arena_str(self->arena, read_sized(&in)), position, position});
    table->settings = settings_merge(self->arena, &inferred, &table->settings);
    return read_all(&in) || refuse_malformed(self, "an inferred table", err);
}

void state_folder_remember_table(StateFolder *self, const PlanTable *table) {
    Buf value = {.arena = self->arena};
    put_inferred_type(&value, table->stored);
    for (size_t i = 0; i < COUNT_OF(inferred_options); i++)
        put_sized(&value, settings_find(&table->settings, inferred_options[i])->value);
    log_put(log_writer_write(&self->writer), inferred_name(self), buf_str(&value));
}
