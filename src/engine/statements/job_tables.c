/* job_tables.c: the system tables that tell of topics and of running jobs. */
#include "engine/jobs/rebuild.h"
#include "engine/jobs/runner.h"
#include "engine/statements/system_tables.h"
#include "engine/times/time_index.h"

bool viewer_sees_topic(Viewer viewer, Str name) {
    const Object *object = directory_find(&viewer.database->directory, NAMES_OF_RELATIONS, name);
    return !memchr(name.data, '/', name.len) &&
           principal_sees(viewer.database, viewer.who, object ? &object->definition : &(Definition){.name = name});
}

void list_topics(Viewer viewer, Lister *out) {
    const Log *log = viewer.database->hub.log;
    for (const Topic *topic = log_topic_after(log, (Str){0}); topic; topic = log_topic_after(log, topic_name(topic))) {
        const TopicConfig *config = topic_config(topic);
        for (uint32_t i = 0, count = viewer_sees_topic(viewer, topic_name(topic)) ? config->partitions : 0; i < count;
             i++) {
            Extent extent = topic_extent(topic, i);
            list_text(out, topic_name(topic));
            list_number(out, i);
            list_number(out, extent.start);
            list_number(out, extent.end);
            list_number(out, (int64_t)topic_bytes(topic, i));
            list_count(out, config->retention_age ? config->retention_age / MICROS_PER_MILLI : -1);
            list_count(out, config->retention_bytes ? (int64_t)config->retention_bytes : -1);
            list_flag(out, config->compacted);
        }
    }
}

static void list_spans_of(const Object *table, uint32_t partition, Lister *out) {
    Arena scratch = {0};
    TimeIndex index = time_index_load(&scratch, table->feed->hub->log, table->definition.id, partition);
    BUF_EACH(TimeSpan, span, &index.spans) {
        if (span->end <= topic_extent(table->feed->topic, partition).start) continue;
        list_text(out, table->definition.name);
        list_number(out, partition);
        list_number(out, span->start);
        list_number(out, span->end);
        list_time(out, span->least);
        list_time(out, span->greatest);
        list_flag(out, span->flawed);
    }
    arena_free(&scratch);
}

/* The times are those of rows, so it takes the right to read them. */
void list_time_spans(Viewer viewer, Lister *out) {
    EACH_OBJECT(object, &viewer.database->directory) {
        const Definition *table = &object->definition;
        if (!table->has_topic || !principal_may(viewer.database, viewer.who, RIGHT_READ, table->name, table->owner))
            continue;
        for (uint32_t i = 0; i < object->feed->partition_count; i++) list_spans_of(object, i, out);
    }
}

static Runner *runner_for(Viewer viewer, const Object *object) {
    return principal_sees(viewer.database, viewer.who, &object->definition) ? object->runner : NULL;
}

static int64_t lag_of(const Summary *summary) {
    int64_t lag = 0;
    BUF_EACH(PartitionSummary, part, &summary->partitions)
        if (part->next >= 0)
            lag += MAX(feed_stable_end(reference_of(part->source->table)->feed, (uint32_t)part->partition) - part->next,
                       0);
    return lag;
}

static void list_job(const Definition *definition, const char *kind, Runner *runner, Lister *out) {
    const Summary *summary = runner_summary(runner);
    const Contents *contents = runner->view && !runner->shadow ? feed_contents(runner->view) : NULL;
    const Error *failure = runner->failure;
    list_text(out, definition->name);
    list_text(out, str_of(kind));
    list_text(out, str_of(runner_state(runner)));
    list_text_or_null(
        out, failure ? arena_printf(out->arena, "%s%s%s", failure->message, *failure->hint ? ". " : "", failure->hint)
                     : (Str){0});
    uint64_t counts[] = {summary->read, summary->late, summary->rejected, summary->written};
    for (size_t i = 0; i < COUNT_OF(counts); i++) list_count(out, summary->made_at ? (int64_t)counts[i] : -1);
    list_count(out, summary->made_at ? lag_of(summary) : -1);
    list_time(out, summary->made_at ? summary->watermark : TIME_NEVER);
    list_count(out, summary->made_at ? (int64_t)summary_state_bytes(summary) : -1);
    list_count(out, contents ? (int64_t)row_table_count(contents->table) : -1);
    list_count(out, contents ? (int64_t)row_table_bytes(contents->table) : -1);
}

void list_jobs(Viewer viewer, Lister *out) {
    Runner *shadow = rebuild_shadow(viewer.database->rebuild);
    EACH_OBJECT(object, &viewer.database->directory) {
        const Definition *definition = &object->definition;
        if (!runner_for(viewer, object)) continue;
        list_job(definition, object_kind_name(definition->kind), object->runner, out);
        if (shadow && shadow->definition.id == definition->id) list_job(definition, "rebuild", shadow, out);
    }
}

void list_operators(Viewer viewer, Lister *out) {
    EACH_OBJECT(object, &viewer.database->directory) {
        if (!runner_for(viewer, object)) continue;
        const Summary *summary = runner_summary(object->runner);
        const Buf *operators = &summary->operators;
        BUF_EACH(OperatorSummary, op, operators) {
            Excerpt title = summary_title(summary, op);
            list_text(out, object->definition.name);
            list_number(out, op - BUF_ITEMS(operators, OperatorSummary) + 1);
            list_count(out, op->consumer == SIZE_MAX ? -1 : (int64_t)op->consumer + 1);
            list_text(out, str_of(title.text));
            list_count(out, op->has_state ? (int64_t)op->state_bytes : -1);
            list_time(out, op->watermark);
            list_time(out, op->window_due);
        }
    }
}

static bool counts_for_time(const PartitionSummary *part) {
    return part->source->watermark && !part->idle && !part->ended;
}

void list_watermarks(Viewer viewer, Lister *out) {
    EACH_OBJECT(object, &viewer.database->directory) {
        if (!runner_for(viewer, object)) continue;
        const Buf *partitions = &runner_summary(object->runner)->partitions;
        Timestamp least = TIME_NEVER, most = TIME_BEGINNING;
        BUF_EACH(PartitionSummary, part, partitions) {
            if (counts_for_time(part)) least = MIN(least, part->watermark);
            most = MAX(most, part->watermark);
        }
        BUF_EACH(PartitionSummary, part, partitions) {
            if (!part->source->watermark) continue;
            list_text(out, object->definition.name);
            list_text(out, part->source->table->name);
            list_number(out, (int64_t)part->partition);
            list_count(out, part->next);
            list_time(out, part->watermark);
            list_flag(out, part->idle);
            /* When all are idle, time stands where the furthest has got. */
            list_flag(out, least == TIME_NEVER ? part->watermark == most
                                               : counts_for_time(part) && part->watermark == least);
            list_time(out, part->moved_at);
        }
    }
}

static void list_sink(const Object *object, const SinkSummary *sink, Lister *out) {
    const Runner *runner = object->runner;
    bool is_retrying = sink->trouble.code && !runner_is_halted(runner);
    Error trouble = runner->failure ? *runner->failure : sink->trouble;
    binding_tidy_error(runner->binding, &trouble);
    list_text(out, object->definition.name);
    list_text(out, str_of(sink->table.text));
    list_text(out, str_of(is_retrying ? "retrying" : runner_is_halted(runner) ? runner_state(runner) : "running"));
    list_text_or_null(out, is_retrying || runner->failure ? arena_str(out->arena, str_of(trouble.message)) : (Str){0});
    list_time(out, is_retrying ? sink->troubled_since : TIME_NEVER);
    list_count(out, sink->backlog);
    list_count(out, (int64_t)sink->diverted);
}

void list_connectors(Viewer viewer, Lister *out) {
    EACH_OBJECT(object, &viewer.database->directory) {
        if (!runner_for(viewer, object)) continue;
        const Summary *summary = runner_summary(object->runner);
        BUF_EACH(SinkSummary, sink, &summary->sinks) list_sink(object, sink, out);
    }
}
