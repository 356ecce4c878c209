/* lookup.c: finds the record, and the lines of the two lists that name it. src/job/reports.c writes those. */
#include <inttypes.h>

#include "base/json.h"
#include "column/number_text.h"
#include "engine/trace/trace.h"

enum { READ_BYTES = 256 << 10 };

static int64_t number_of(JsonValue value) {
    int64_t number = 0;
    parse_i64(value.text, &number);
    return number;
}

static void take_line(Trace *trace, Str line, bool late) {
    Listed listed = {late, .id = SIZE_MAX};
    bool same_job = false, same_table = false;
    JsonScanner scanner = json_scanner(arena_str(trace->arena, line));
    if (json_peek(&scanner) != JSON_OBJECT) return;
    json_enter(&scanner);
    for (JsonValue key, value; json_next_member(&scanner, &key) && json_value(&scanner, &value);) {
        Str name = json_string(trace->arena, key);
        Str text = value.kind == JSON_STRING ? json_string(trace->arena, value) : value.text;
        if (str_equal(name, STR("job"))) same_job = str_equal_nocase(text, trace->definition->name);
        if (str_equal(name, STR("source"))) same_table = str_equal(text, trace->reading.sources[0]->table->name);
        if (str_equal(name, STR("operator"))) listed.id = (size_t)number_of(value) - 1;
        if (str_equal(name, STR("input"))) listed.input = (size_t)number_of(value);
        if (str_equal(name, STR("missed_by_ms"))) listed.missed_by = number_of(value) * MICROS_PER_MILLI;
        if (str_equal(name, STR("used"))) listed.used = str_equal(text, STR("true"));
        if (str_equal(name, STR("error"))) listed.error = text;
        if (str_equal(name, STR("record")) && value.kind == JSON_STRING) listed.record = text;
    }
    if (same_job && same_table) BUF_PUSH(&trace->listed, Listed, listed);
}

/* Within a JSON string a quote is escaped, so the text that is looked for can only be the line's own members. */
static bool search_list(Trace *trace, bool late, const JobControl *control, Error *err) {
    const Feed *list = late ? trace->late_list : trace->rejected_list;
    int64_t next = late ? trace->definition->late_from : trace->definition->rejected_from;
    int64_t end = late ? trace->late_end : trace->rejected_end;
    Str place = arena_printf(trace->arena, "\"source_partition\":%" PRIu32 ",\"source_offset\":%" PRId64 ",",
                             trace->partition, trace->offset);
    Arena scratch = {0};
    bool ok = true;
    for (; ok && next < end; arena_reset(&scratch)) {
        LogRecords lines = {0};
        hub_lock(list->hub);
        int64_t start = topic_extent(list->topic, 0).start;
        trace->list_is_whole &= !late || start <= next;
        ok = start >= end || log_read(list->topic, 0, MAX(start, next), end, READ_BYTES, &scratch, &lines, err);
        hub_unlock(list->hub);
        for (size_t i = 0; ok && i < lines.count; i++) {
            Str line = lines.items[i].value;
            if (memmem(line.data, line.len, place.data, place.len)) take_line(trace, line, late);
        }
        next = ok && lines.count ? lines.items[lines.count - 1].offset + 1 : end;
        if (control->cancelled) ok = error_set(err, ERR_CANCELLED, "the statement was cancelled");
    }
    arena_free(&scratch);
    return ok;
}

/* A delete has only its key. */
static bool read_record(Trace *trace, Error *err) {
    const Feed *feed = trace->feed;
    LogRecords found = {0};
    hub_lock(feed->hub);
    bool ok = feed->dropped ? feed_refuse_dropped(feed, err)
                            : trace->offset < topic_extent(feed->topic, trace->partition).start ||
                                  log_read(feed->topic, trace->partition, trace->offset, trace->offset + 1, 1,
                                           trace->arena, &found, err);
    hub_unlock(feed->hub);
    trace->has_record = ok && found.count;
    if (trace->has_record) trace->record = found.items->value.data ? found.items->value : found.items->key;
    return ok;
}

bool trace_look_up(Trace *trace, const JobControl *control, Error *err) {
    bool was_read = false;
    for (size_t i = 0; i < trace->routes.count; i++) was_read |= trace_was_read(trace, &trace->routes.items[i]);
    trace->listed = (Buf){.arena = trace->arena};
    trace->list_is_whole = true;
    if (!read_record(trace, err) ||
        (was_read && !(search_list(trace, true, control, err) && search_list(trace, false, control, err))))
        return false;
    BUF_EACH(Listed, listed, &trace->listed)
        if (!trace->record.len) trace->record = listed->record;
    return true;
}
