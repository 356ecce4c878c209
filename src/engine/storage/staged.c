/* staged.c: a lot's partition is a run of entries.
 *
 *     entry   flags:u8  key  value  [time:signed  headers]      those two if it has the flag for them
 *     key     its length plus one and its bytes, or 0 for null; so are the value and the headers
 *
 * An entry names no partition, so a step that is replayed gives the same bytes even if its table has gained some. */
#include "engine/storage/staged.h"

#include "base/bytes.h"
#include "base/list.h"
#include "connector/record_encoder.h"
#include "log/holds.h"

enum { BATCH_BYTES = 128 << 10 };
enum { HAS_EXTRAS = 4 };

void entry_put(Buf *out, EntryTarget target, Str key, Str value) {
    put_u8(out, target);
    put_nullable(out, key);
    put_nullable(out, value);
}

void entry_put_record(Buf *out, const LogRecord *record) {
    bool has_extras = record->time != TIME_OF_COMMIT || record->headers.len;
    entry_put(out, TO_TABLE | (has_extras ? HAS_EXTRAS : 0), record->key, record->value);
    if (!has_extras) return;
    put_signed(out, record->time);
    put_nullable(out, record->headers);
}

static EntryTarget read_entry(ByteReader *in, LogRecord *record) {
    uint8_t flags = read_u8(in);
    *record = (LogRecord){.time = TIME_OF_COMMIT, .key = read_nullable(in)};
    record->value = read_nullable(in);
    if (flags & HAS_EXTRAS) record->time = read_signed(in);
    if (flags & HAS_EXTRAS) record->headers = read_nullable(in);
    return flags & ~HAS_EXTRAS;
}

const Lot *staged_find(const Staged *staged, const Topic *topic) {
    BUF_EACH(Lot, lot, &staged->lots)
        if (lot->topic == topic) return lot;
    return NULL;
}

/* A key's entries move together, since the order of one commit's records is kept only within a partition. */
static void widen(Lot *lot, uint32_t count) {
    if (count <= lot->partition_count) return;
    Buf *runs = mem_zalloc(count * sizeof(Buf));
    for (uint32_t i = 0; i < lot->partition_count; i++) {
        for (ByteReader in = {buf_str(&lot->partitions[i])}; in.rest.len;) {
            Str entry = in.rest;
            LogRecord record;
            read_entry(&in, &record);
            buf_append(&runs[record.key.data ? partition_of_key(record.key, count) : i], entry.data,
                       entry.len - in.rest.len);
        }
        buf_free(&lot->partitions[i]);
    }
    free(lot->partitions);
    lot->partitions = runs;
    lot->partition_count = count;
}

static Lot *lot_for(Staged *staged, Feed *feed, Topic *topic) {
    if (!staged_find(staged, topic)) BUF_PUSH(&staged->lots, Lot, {feed_hold(feed), topic});
    Lot *lot = (Lot *)staged_find(staged, topic);
    widen(lot, feed->partition_count);
    return lot;
}

static Buf *run_for(const Lot *lot, Str key) {
    uint32_t count = lot->partition_count;
    if (count == 1) return lot->partitions;
    return &lot->partitions[key.data ? partition_of_key(key, count) : lot->feed->next_partition++ % count];
}

static bool make_room(Staged *staged, size_t bytes, Error *err) {
    if (staged->bytes + bytes > STAGED_MOST_BYTES) {
        error_set(err, ERR_LIMIT, "one commit would store more than %d MB", STAGED_MOST_BYTES >> 20);
        return error_hint(err, "Send the rows in several transactions.");
    }
    staged->bytes += bytes;
    return true;
}

bool staged_add(Staged *staged, Feed *feed, Str entries, Error *err) {
    if (!make_room(staged, entries.len, err)) return false;
    for (ByteReader in = {entries}; in.rest.len;) {
        Str entry = in.rest;
        LogRecord record;
        Topic *topic = read_entry(&in, &record) == TO_PUBLISHED ? feed->published : feed->topic;
        buf_append(run_for(lot_for(staged, feed, topic), record.key), entry.data, entry.len - in.rest.len);
    }
    return true;
}

bool staged_add_take(Staged *staged, Staged *more, Error *err) {
    if (!staged->lots.len) {
        staged_clear(staged);
        *staged = *more;
        *more = (Staged){0};
        return true;
    }
    bool ok = make_room(staged, more->bytes, err);
    BUF_EACH(Lot, lot, &more->lots) {
        if (!ok) break;
        Lot *into = lot_for(staged, lot->feed, lot->topic);
        widen(lot, into->partition_count);
        for (uint32_t i = 0; i < lot->partition_count; i++) buf_put(&into->partitions[i], buf_str(&lot->partitions[i]));
    }
    staged_clear(more);
    return ok;
}

LogRecords staged_read(Arena *arena, Str *rest) {
    LogRecords records = {0};
    ByteReader in = {*rest};
    while (in.rest.len && rest->len - in.rest.len < BATCH_BYTES) {
        LogRecord record;
        read_entry(&in, &record);
        ARENA_PUSH(arena, records.items, records.count, record);
    }
    *rest = in.rest;
    return records;
}

void staged_clear(Staged *staged) {
    BUF_EACH(Lot, lot, &staged->lots) {
        for (uint32_t i = 0; i < lot->partition_count; i++) buf_free(&lot->partitions[i]);
        free(lot->partitions);
        feed_release(lot->feed);
    }
    buf_free(&staged->lots);
    staged->bytes = 0;
}

static bool has_claimed_topic(const Staged *staged) {
    BUF_EACH(Lot, lot, &staged->lots)
        if (topic_is_claimed(lot->topic)) return true;
    return false;
}

bool staged_is_quick(const Staged *staged) { return staged->bytes <= STAGED_FEW_BYTES && !has_claimed_topic(staged); }

/* All at once, so that two large writes cannot each wait for the other. */
static bool claim_topics(const Staged *staged, Hub *hub, LogWrite *write, Error *err) {
    while (has_claimed_topic(staged)) hub_await_change(hub);
    BUF_EACH(Lot, lot, &staged->lots) {
        if (lot->feed->dropped) return feed_refuse_dropped(lot->feed, err);
        for (uint32_t i = 0; i < lot->partition_count; i++)
            if (lot->partitions[i].len) log_trim(write, lot->topic, i, 0); /* which drops nothing */
    }
    return true;
}

static bool append_partition(Hub *hub, LogWrite *write, const Lot *lot, uint32_t partition, Error *err) {
    Arena scratch = {0};
    int64_t now = floor_div(clock_now(), MICROS_PER_MILLI);
    bool ok = true, large = lot->partitions[partition].len > STAGED_FEW_BYTES;
    for (Str rest = buf_str(&lot->partitions[partition]); ok && rest.len; arena_reset(&scratch)) {
        if (large) hub_unlock(hub);
        LogRecords records = staged_read(&scratch, &rest);
        for (size_t i = 0; i < records.count; i++)
            if (records.items[i].time == TIME_OF_COMMIT) records.items[i].time = now;
        if (large) hub_lock(hub);
        ok = log_append(write, lot->topic, partition, records.items, records.count, err);
    }
    arena_free(&scratch);
    return ok;
}

static bool append_all(const Staged *staged, Hub *hub, LogWrite *write, Error *err) {
    BUF_EACH(Lot, lot, &staged->lots)
        for (uint32_t i = 0; i < lot->partition_count; i++)
            if (!append_partition(hub, write, lot, i, err)) return false;
    if (staged->bytes <= STAGED_FEW_BYTES) return true;
    hub_unlock(hub);
    bool ok = log_sync_bulk(write, err);
    hub_lock(hub);
    return ok;
}

/* So that a Kafka producer's open transaction holds back all of the rows or none. Every job writes weir's own lists,
 * which would hand one job's hold on to the others. */
static void tie_tables(const Staged *staged, const Log *log, LogWrite *write) {
    if (!log_holds(log)->len) return;
    Buf places = {0};
    BUF_EACH(Lot, lot, &staged->lots) {
        if (feed_is_view(lot->feed) || str_starts_with(topic_name(lot->topic), STR("weir/"))) continue;
        for (uint32_t i = 0; i < lot->partition_count; i++)
            if (lot->partitions[i].len) BUF_PUSH(&places, Place, {lot->topic, i});
    }
    log_tie(write, BUF_ITEMS(&places, Place), BUF_COUNT(&places, Place));
    buf_free(&places);
}

uint64_t staged_commit(const Staged *staged, Hub *hub, LogWrite *write, Error *err) {
    if (!write) write = log_begin(hub->log);
    uint64_t commit = 0;
    if (claim_topics(staged, hub, write, err) && append_all(staged, hub, write, err)) {
        tie_tables(staged, hub->log, write);
        commit = log_commit(write, err);
    } else {
        log_abort(write);
    }
    hub_note_commit(hub, commit, false);
    hub_announce_change(hub);
    BUF_EACH(Lot, lot, &staged->lots) {
        if (!commit || feed_is_view(lot->feed)) continue;
        lot->feed->commit = commit;
        hub_alert_all(hub, &lot->feed->followers);
    }
    return commit;
}
