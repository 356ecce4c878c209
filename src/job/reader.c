/* reader.c: opens a table and keeps its partitions in order of watermark. */
#include "job/reader.h"

#include "function/function.h"
#include "plan/metadata.h"

const Option job_table_options[] = {
    {"on-error", OPTION_ENUM, offsetof(TablePolicy, on_error), "fail|divert", "fail",
     .help = "Whether a row that cannot be read or computed stops the job, or is set aside."},
    {"late-rows", OPTION_ENUM, offsetof(TablePolicy, late_rows), "divert|drop", "divert",
     .help = "Whether late rows are listed, or only counted."},
    {"idle-timeout", OPTION_DURATION, offsetof(TablePolicy, idle_timeout),
     .help = "How long a silent live partition holds the others back: 5 s by default, and for ever if 0."},
    {"scan.watermark.idle-timeout", OPTION_DURATION, offsetof(TablePolicy, flink_idle_timeout),
     .help = "Flink's name for 'idle-timeout'."},
    {"idle-advance", OPTION_BOOL, offsetof(TablePolicy, idle_advance),
     .help = "Whether event time moves on with the clock while every partition is idle."},
    {"max-future", OPTION_DURATION, offsetof(TablePolicy, max_future),
     .help = "How long after its arrival a row may be dated."},
    {0},
};

bool job_check_table_options(const Settings *settings, Error *err) {
    return options_read(job_table_options, settings, &(TablePolicy){0}, err);
}

bool reader_has_unread_time(const Reader *reader) {
    const Source *source = reader->source;
    if (!source->type->is_silent || !reader->plan->table->home || reader->plan->table->view ||
        !metadata_time_is_arrival(reader->plan))
        return false;
    for (size_t i = 0; i < reader->partition_count; i++)
        if (!source->type->is_silent(source, i)) return true;
    return false;
}

/* No time zone is more than 14 hours ahead of UTC. */
static int64_t usual_max_future(const Type *time) {
    return time->kind == TYPE_TIMESTAMP_LTZ ? 5 * MICROS_PER_MINUTE : 15 * MICROS_PER_HOUR;
}

static void fill_time_policy(Reader *reader) {
    TablePolicy *policy = &reader->policy;
    const PlanSource *plan = reader->plan;
    if (!plan->watermark) {
        policy->idle_timeout = 0;
        policy->max_future = -1;
        return;
    }
    if (policy->idle_timeout < 0) policy->idle_timeout = policy->flink_idle_timeout;
    if (policy->idle_timeout < 0) policy->idle_timeout = plan->idle_timeout;
    if (policy->idle_timeout < 0) policy->idle_timeout = 5 * MICROS_PER_SECOND;
    policy->idle_timeout = MIN(policy->idle_timeout, TIMESTAMP_MAX);
    if (!settings_find(&plan->table->settings, "idle-advance")) policy->idle_advance = metadata_time_is_arrival(plan);
    if (policy->max_future < 0 && reader->source->fresh && (reader_is_live(reader) || plan->table->home))
        policy->max_future = usual_max_future(plan->event_time->type);
    policy->max_future = MIN(policy->max_future, TIMESTAMP_MAX);
}

static size_t width_of(const Type *type) {
    if (type->kind != TYPE_ROW) return type->kind != TYPE_UNUSED;
    size_t width = 0;
    for (size_t i = 0; i < type->field_count; i++) width += width_of(type->fields[i].type);
    return width;
}

bool reader_open(Reader *reader, Arena *arena, const Plan *plan, size_t index, const JobConfig *config, Error *err) {
    const PlanTable *table = plan->sources[index]->table;
    *reader = (Reader){.plan = plan->sources[index],
                       .origin = (uint64_t)index << 32,
                       .width = width_of(plan->sources[index]->read),
                       .zone = plan->zone,
                       .lead = TIME_BEGINNING,
                       .heard = config->clock->now(config->clock),
                       .promised = TIME_BEGINNING};
    if (!options_read(job_table_options, &table->settings, &reader->policy, err)) return false;
    const Type *stored = type_row(arena, reader->plan->read->fields, table->stored->field_count);
    TableSpec spec = {
        table->name, stored, &table->settings, plan->zone, table->inferred, table, .stand_ins = config->stand_ins};
    if (config->store) spec.identity = job_identity(arena, config->store, STREAM_STEPS);
    reader->source = source_open(arena, config->input, &spec, err);
    if (!reader->source) return false;
    if (reader->source->decoder->skip_bad_records) reader->policy.on_error = ON_ERROR_DIVERT;
    fill_time_policy(reader);

    reader->has_value = ARENA_ARRAY(arena, atomic_bool, stored->field_count);
    reader_clear_dry(reader);
    reader_grow(reader, reader->heard);
    return true;
}

void reader_close(Reader *reader) {
    if (reader->source) reader->source->type->close(reader->source);
    free(reader->partitions);
    free(reader->waiting);
    free(reader->dry);
}

void reader_grow(Reader *reader, Timestamp now) {
    size_t count = reader->source->partition_count;
    if (count > reader->partition_capacity) {
        size_t capacity = reader->partition_capacity = MAX(count, 2 * reader->partition_capacity);
        reader->partitions = mem_resize(reader->partitions, capacity * sizeof(Partition));
        reader->waiting = mem_resize(reader->waiting, capacity * sizeof(uint32_t));
        reader->dry = mem_resize(reader->dry, capacity * sizeof(uint32_t));
    }
    while (reader->partition_count < count) {
        reader->partitions[reader->partition_count] =
            (Partition){.watermark = TIME_BEGINNING, .heard = now, .moved_at = now};
        reader_put_back(reader, reader->partition_count++);
    }
}

void reader_requeue(Reader *reader) {
    reader->waiting_count = 0;
    reader_clear_dry(reader);
    for (size_t i = 0; i < reader->partition_count; i++)
        if (!reader->partitions[i].ended) reader_put_back(reader, i);
}

void reader_save(const Reader *reader, Buf *out) {
    put_i64(out, reader->lead);
    put_i64(out, reader->heard);
    put_i64(out, reader->promised);
    put_u8(out, reader->on_clock);
    for (size_t i = 0; i < reader->plan->table->stored->field_count; i++) put_u8(out, reader->has_value[i]);
    for (const Partition *part = reader->partitions; part < reader->partitions + reader->partition_count; part++) {
        put_i64(out, part->watermark);
        put_varint(out, (uint64_t)part->rows);
        put_varint(out, part->lines);
        put_i64(out, part->heard);
        put_varint(out, part->turn);
        put_u8(out, part->ended);
        put_u8(out, part->idle);
    }
}

void reader_restore(Reader *reader, ByteReader *in) {
    reader->partition_count = reader->waiting_count = 0;
    reader_grow(reader, reader->heard);
    reader->lead = read_i64(in);
    reader->heard = read_i64(in);
    reader->promised = read_i64(in);
    reader->on_clock = read_u8(in);
    for (size_t i = 0; i < reader->plan->table->stored->field_count; i++) reader->has_value[i] = read_u8(in);
    for (Partition *part = reader->partitions; part < reader->partitions + reader->partition_count; part++) {
        part->watermark = read_i64(in);
        part->rows = (int64_t)read_varint(in);
        part->lines = read_varint(in);
        part->heard = read_i64(in);
        part->turn = read_varint(in);
        part->ended = read_u8(in);
        part->idle = read_u8(in);
    }
}

Timestamp reader_watermark(const Reader *reader) {
    return reader->waiting_count ? reader->partitions[reader->waiting[0]].watermark : TIME_END;
}

static bool is_behind(const Reader *reader, uint32_t a, uint32_t b) {
    const Partition *x = &reader->partitions[a], *y = &reader->partitions[b];
    if (x->watermark != y->watermark) return x->watermark < y->watermark;
    return x->turn != y->turn ? x->turn < y->turn : a < b;
}

size_t reader_take(Reader *reader) {
    uint32_t *heap = reader->waiting, taken = heap[0], moved = heap[--reader->waiting_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < reader->waiting_count; at = child) {
        child += child + 1 < reader->waiting_count && is_behind(reader, heap[child + 1], heap[child]);
        if (is_behind(reader, moved, heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return taken;
}

void reader_put_back(Reader *reader, size_t partition) {
    uint32_t *heap = reader->waiting;
    size_t at = reader->waiting_count++;
    for (; at && is_behind(reader, (uint32_t)partition, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = (uint32_t)partition;
    reader->partitions[partition].rest = PARTITION_BUSY;
    reader->idle_may_wait |= reader->partitions[partition].idle;
}

Timestamp reader_idle_at(const Reader *reader, size_t partition) {
    const Partition *part = &reader->partitions[partition];
    return reader->policy.idle_timeout && !part->idle ? part->heard + reader->policy.idle_timeout : TIME_NEVER;
}

void reader_set_aside(Reader *reader, size_t partition) {
    Partition *part = &reader->partitions[partition];
    bool sleeps = reader->source->grows && (part->idle || !reader->plan->watermark);
    part->rest = sleeps ? PARTITION_ASLEEP : PARTITION_DRY;
    if (!sleeps) reader->dry[reader->dry_count++] = (uint32_t)partition;
    if (!part->idle) reader->dry_watermark = MIN(reader->dry_watermark, part->watermark);
    reader->dry_idle_at = MIN(reader->dry_idle_at, reader_idle_at(reader, partition));
}

size_t reader_clear_dry(Reader *reader) {
    size_t count = reader->dry_count;
    reader->dry_count = 0;
    reader->dry_watermark = TIME_END;
    reader->dry_idle_at = TIME_NEVER;
    return count;
}

/* In whole milliseconds, which leaves out what the planner adds for finer times. */
int64_t reader_declared_delay(const Reader *reader) {
    const Expr *time = reader->plan->watermark;
    int64_t sum = 0;
    for (; time && time->kind != EXPR_COLUMN && time->kind != EXPR_FIELD; time = time->args[0]) {
        if (time->kind != EXPR_CALL || strcmp(time->function->name, "-") != 0 || time->arg_count != 2) return -1;
        const Expr *delay = time->args[1];
        if (delay->kind != EXPR_LITERAL || delay->type->kind != TYPE_INTERVAL ||
            __builtin_add_overflow(sum, column_i64(&delay->value)[0], &sum))
            return -1;
    }
    return time ? sum - sum % MICROS_PER_MILLI : -1;
}
