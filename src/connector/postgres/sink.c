/* sink.c: the 'postgres' connector, which is also Flink's 'jdbc'. A delivery is one transaction in two round trips:
 * the position and the rows, and then, if the position was what it should be, the COMMIT. */
#include <openssl/rand.h>

#include "connector/connector_type.h"
#include "connector/postgres/position.h"
#include "format/change.h"

enum { FORGET_MICROS = 5 * MICROS_PER_SECOND };

typedef struct {
    Sink sink;
    ChangeShape shape;
    TargetName name;
    const Zone *zone;
    const char *zone_setting;

    /* The courier's. */
    Dialog dialog;
    Position position;
    Target target;
    Arena connected; /* holds what the last two say of the target */
} PostgresSink;

typedef struct {
    Str table_name, driver;
} Config;

static const Option options[] = {
    {"table-name", OPTION_TEXT, offsetof(Config, table_name), .required = true,
     .help = "The table in PostgreSQL, with its schema if need be."},
    {"driver", OPTION_TEXT, offsetof(Config, driver), .fallback = "org.postgresql.Driver",
     .help = "Flink's JDBC driver, which can only be PostgreSQL's."},
    {0},
};

/* These tune how Flink writes the table, or how it would read it. */
static const Option tuning_options[] = {
    {.name = "connection.max-retry-timeout"},
    {.name = "sink.buffer-flush.max-rows"},
    {.name = "sink.buffer-flush.interval"},
    {.name = "sink.max-retries"},
    {.name = "scan.partition.column"},
    {.name = "scan.partition.num"},
    {.name = "scan.partition.lower-bound"},
    {.name = "scan.partition.upper-bound"},
    {.name = "scan.fetch-size"},
    {.name = "scan.auto-commit"},
    {.name = "filter.handling.policy"},
    {.name = "lookup.cache"},
    {.name = "lookup.cache.max-rows"},
    {.name = "lookup.cache.ttl"},
    {.name = "lookup.cache.caching-missing-key"},
    {.name = "lookup.partial-cache.max-rows"},
    {.name = "lookup.partial-cache.expire-after-write"},
    {.name = "lookup.partial-cache.expire-after-access"},
    {.name = "lookup.partial-cache.cache-missing-key"},
    {.name = "lookup.max-retries"},
    {0},
};

/* For each transaction, since a pooler may give the next one another session. The commit must be durable, and a
 * stricter setting stays. A wait for a lock shows as trouble, and a weir that hangs or vanishes loses its locks. */
static const char settings_sql[] =
    "SELECT set_config(name, value, true) FROM (VALUES ('TimeZone', $1, NULL), ('search_path', $2, NULL),"
    " ('synchronous_commit', 'on', 'off'), ('lock_timeout', '10s', '0'),"
    " ('idle_in_transaction_session_timeout', '60s', '0'), ('tcp_keepalives_idle', '20', NULL),"
    " ('tcp_keepalives_interval', '5', NULL)) AS s (name, value, instead_of)"
    " WHERE value IS NOT NULL AND (instead_of IS NULL OR current_setting(name) = instead_of)";

static void queue_begin(PostgresSink *self) {
    dialog_queue(&self->dialog, "BEGIN ISOLATION LEVEL READ COMMITTED");
    DIALOG_QUEUE(&self->dialog, settings_sql, self->zone_setting, self->dialog.address.search_path);
}

static bool run(Dialog *dialog, const char *sql, Error *err) {
    dialog_queue(dialog, sql);
    return dialog_run(dialog, err);
}

/* After a failure, so that no lock is held until the next try. */
static bool hang_up(PostgresSink *self) {
    dialog_close(&self->dialog);
    return false;
}

static bool postgres_connect(Sink *sink, Trip *trip, int64_t *position, Error *err) {
    PostgresSink *self = (PostgresSink *)sink;
    Dialog *dialog = &self->dialog;
    arena_reset(&self->connected);
    if (!dialog_open(dialog, trip, err)) return hang_up(self);
    queue_begin(self);
    return (target_find(dialog, &self->connected, &self->name, &self->shape, &self->target, err) &&
            position_claim(&self->position, dialog, &self->connected, &self->target, position, err) &&
            run(dialog, "COMMIT", err)) ||
           hang_up(self);
}

typedef struct {
    PostgresSink *self;
    Arena scratch;
    int64_t from, to;
} Delivery;

/* The types are looked at last, when the rows' lock keeps them from changing. */
static bool begin_with(Delivery *delivery, Changes changes, Error *err) {
    PostgresSink *self = delivery->self;
    Dialog *dialog = &self->dialog;
    queue_begin(self);
    size_t moved =
        position_queue_move(&self->position, dialog, &delivery->scratch, &self->target, delivery->from, delivery->to);
    target_queue(dialog, &delivery->scratch, &self->target, &self->shape, changes);
    size_t types = DIALOG_QUEUE(dialog, target_types_sql, self->target.oid);
    if (!dialog_run(dialog, err)) return false;
    if (!pq.ntuples(dialog->results[moved])) return error_set(err, ERR_IO, "another session has moved its position");
    return strcmp(pq.getvalue(dialog->results[types], 0, 0), self->target.types) == 0 ||
           error_set(err, ERR_IO, "PostgreSQL's table has been altered");
}

/* Fewer rows at a time may pass, or show which is at fault: two keys that only the target takes for one, a unique
 * value that moves between rows, a statement's timeout. */
static bool may_pass_in_parts(const Dialog *dialog, const Error *err) {
    return err->code == ERR_DATA || err->code == ERR_DENIED || dialog_failed_with(dialog, "57014");
}

static bool apply_in_parts(PostgresSink *self, Changes changes, Error *err) {
    Dialog *dialog = &self->dialog;
    Arena scratch = {0};
    dialog_queue(dialog, "SAVEPOINT part");
    target_queue(dialog, &scratch, &self->target, &self->shape, changes);
    bool ok = run(dialog, "RELEASE part", err), splits = !ok && may_pass_in_parts(dialog, err);
    if (splits && changes.count == 1 && err->code != ERR_IO)
        error_prefix(err, "cannot %s the row (%s): ", changes.items->deletes ? "delete" : "write",
                     change_describe(&self->shape, &scratch, changes.items));
    arena_free(&scratch);
    if (!splits || changes.count <= 1) return ok;
    size_t half = changes.count / 2;
    dialog_queue(dialog, "ROLLBACK TO part");
    return run(dialog, "RELEASE part", err) && apply_in_parts(self, (Changes){changes.items, half}, err) &&
           apply_in_parts(self, (Changes){changes.items + half, changes.count - half}, err);
}

static bool apply(Delivery *delivery, Changes changes, Error *err) {
    Dialog *dialog = &delivery->self->dialog;
    return begin_with(delivery, changes, err) ||
           (may_pass_in_parts(dialog, err) && run(dialog, "ROLLBACK", err) && begin_with(delivery, (Changes){0}, err) &&
            apply_in_parts(delivery->self, changes, err));
}

static bool postgres_deliver(Sink *sink, Trip *trip UNUSED, const Str records[], size_t count, int64_t first,
                             Error *err) {
    PostgresSink *self = (PostgresSink *)sink;
    Delivery delivery = {self, .from = first, .to = first + (int64_t)count};
    Changes changes;
    bool ok = changes_load(&self->shape, &delivery.scratch, records, count, &changes, err) &&
              apply(&delivery, changes, err) && run(&self->dialog, "COMMIT", err);
    arena_free(&delivery.scratch);
    if (ok) position_note_commit(&self->position);
    return ok || hang_up(self);
}

static void postgres_forget(Sink *sink, Trip *trip UNUSED) {
    PostgresSink *self = (PostgresSink *)sink;
    self->dialog.address.answer_micros = FORGET_MICROS;
    position_queue_forget(&self->position, &self->dialog, &self->connected);
    dialog_run(&self->dialog, &(Error){0});
}

static bool postgres_encode(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err UNUSED) {
    const PostgresSink *self = (const PostgresSink *)sink;
    changes_store(&self->shape, rows, self->zone, scratch, out);
    return true;
}

static void postgres_close(Sink *sink) {
    PostgresSink *self = (PostgresSink *)sink;
    dialog_close(&self->dialog);
    arena_free(&self->connected);
}

static bool read_settings(Arena *arena, const Settings *settings, PostgresSink *self, Error *err) {
    Config config;
    if (!postgres_address_read(arena, settings, &self->dialog.address, err) ||
        !options_read(options, settings, &config, err) ||
        !target_name_read(arena, settings_find(settings, "table-name"), &self->name, err))
        return false;
    return str_equal(config.driver, STR("org.postgresql.Driver")) ||
           error_at(err, ERR_UNSUPPORTED, settings_find(settings, "driver")->value_position,
                    "the driver '%s' is not supported", excerpt(config.driver).text);
}

static bool postgres_check(const TableSpec *table, Error *err) {
    Arena scratch = {0};
    bool ok = read_settings(&scratch, table->settings, &(PostgresSink){0}, err);
    arena_free(&scratch);
    return ok;
}

static bool postgres_describe(PlanTable *table, Error *err) {
    if (table->changelog != CHANGELOG_UPSERT || table->key_count) return true;
    error_at(err, ERR_USAGE, settings_find(&table->settings, "changelog")->value_position,
             "table \"%s\" needs a PRIMARY KEY to upsert into PostgreSQL", excerpt(table->name).text);
    return error_hint(err, "Declare the columns of the target's own primary key as one.");
}

static ChangeShape shape_of(const TableSpec *table) {
    const PlanTable *declared = table->declared;
    const Type *row = table->row;
    if (!declared->key_count || (declared->changelog != CHANGELOG_DEFAULT && declared->changelog != CHANGELOG_UPSERT))
        return (ChangeShape){row->fields, row->field_count};
    bool has_op = row_ends_with_op(row);
    return (ChangeShape){row->fields, row->field_count - has_op, declared->key, declared->key_count, has_op};
}

/* PostgreSQL would take the sign in "+08:00" as west, but takes a bare number of hours as east. */
static const char *zone_setting(Arena *arena, const Zone *zone) {
    if (!zone_is_fixed(zone)) return zone_name(zone);
    return arena_printf(arena, "%.9f", (double)zone_to_local(zone, 0) / (3600.0 * MICROS_PER_SECOND)).data;
}

static Str random_identity(Arena *arena) {
    unsigned long long random;
    if (RAND_bytes((unsigned char *)&random, sizeof random) != 1) abort();
    return arena_printf(arena, "run-%016llx", random);
}

static Sink *postgres_open(Arena *arena, const TableSpec *table, const FormatType *format UNUSED, bool overwrite UNUSED,
                           Error *err) {
    static const SinkType type = {.encode = postgres_encode, .close = postgres_close};
    static const RemoteType remote = {postgres_connect, postgres_deliver, postgres_forget};
    PostgresSink *self = ARENA_NEW(arena, PostgresSink);
    *self = (PostgresSink){{&type, &remote}, shape_of(table), .zone = table->zone};
    self->zone_setting = zone_setting(arena, table->zone);
    self->position.sink = (table->identity.len ? arena_str(arena, table->identity) : random_identity(arena)).data;
    return read_settings(arena, table->settings, self, err) && libpq_load(err) ? &self->sink : NULL;
}

#define POSTGRES_CONNECTOR(called)                                                                                     \
    {                                                                                                                  \
        .name = (called), .options = {postgres_address_options, options, tuning_options},                              \
        .lacking = "compatible-mode", .reaches_out = true, .delivery = EXACTLY_ONCE, .check = postgres_check,          \
        .describe = postgres_describe, .sink_open = postgres_open                                                      \
    }

const ConnectorType connector_postgres = POSTGRES_CONNECTOR("postgres"), connector_jdbc = POSTGRES_CONNECTOR("jdbc");
