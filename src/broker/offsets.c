/* offsets.c: the stored form of offsets. Fixed-width numbers in a name are big-endian, so that names sort by them.
 *
 *     name    "offset/"          group:sized  topic  0:u8  partition:u32
 *             "pending-offset/"  group:sized  topic  0:u8  partition:u32  producer:i64
 *     value   version:u8  topic_number  commit  time:signed  retention:signed  offset:signed  leader_epoch:signed
 *             metadata:sized
 *
 * `commit` is the last one before the offset was sent, which orders it among others. */
#include "broker/offsets.h"

#include <endian.h>

#include "base/bytes.h"

enum { VERSION = 1 };
#define COMMITTED STR("offset/")
#define PENDING STR("pending-offset/")

typedef struct {
    Str name, value, group;
    int64_t producer;
    uint64_t commit;
    Offset offset; /* its topic is NULL if that was dropped */
} Stored;

static Buf group_prefix(Str kind, Str group) {
    Buf name = {0};
    buf_put(&name, kind);
    put_sized(&name, group);
    return name;
}

static Buf partition_name(Str kind, Str group, const Topic *topic, uint32_t partition) {
    Buf name = group_prefix(kind, group);
    buf_put(&name, topic_name(topic));
    put_u8(&name, 0);
    put_u32(&name, htobe32(partition));
    return name;
}

static void put_take(const Log *log, LogWrite *write, Buf *name, const Offset *offset) {
    Buf value = {0};
    put_u8(&value, VERSION);
    put_varint(&value, topic_number(offset->topic));
    put_varint(&value, log_committed(log));
    put_signed(&value, offset->time);
    put_signed(&value, offset->retention);
    put_signed(&value, offset->offset);
    put_signed(&value, offset->leader_epoch);
    put_sized(&value, offset->metadata);
    log_put(write, buf_str(name), buf_str(&value));
    buf_free(&value);
    buf_free(name);
}

/* Fills in the rest from the name and the value. */
static bool decode(const Log *log, Stored *stored) {
    bool is_pending = str_starts_with(stored->name, PENDING);
    ByteReader name = {str_from(stored->name, is_pending ? PENDING.len : COMMITTED.len)}, value = {stored->value};
    stored->group = read_sized(&name);
    const Topic *topic = log_topic(log, read_bytes(&name, strnlen(name.rest.data, name.rest.len)));
    read_u8(&name);
    stored->offset.partition = be32toh(read_u32(&name));
    stored->producer = is_pending ? (int64_t)be64toh(read_u64(&name)) : -1;
    uint8_t version = read_u8(&value);
    uint64_t number = read_varint(&value);
    stored->offset.topic = topic && topic_number(topic) == number ? topic : NULL;
    stored->commit = read_varint(&value);
    stored->offset.time = read_signed(&value);
    stored->offset.retention = read_signed(&value);
    stored->offset.offset = read_signed(&value);
    stored->offset.leader_epoch = (int32_t)read_signed(&value);
    stored->offset.metadata = read_sized(&value);
    return version == VERSION && read_all(&name) && read_all(&value);
}

/* Steps through those whose names go on from the prefix. `stored` starts as zeros. */
static bool next(const Log *log, Str prefix, Stored *stored) {
    return log_value_after(log, stored->name.len ? stored->name : prefix, &stored->name, &stored->value) &&
           str_starts_with(stored->name, prefix) && decode(log, stored);
}

static bool find(const Log *log, Str name, Stored *out) {
    *out = (Stored){name, log_get(log, name)};
    return out->value.data && decode(log, out) && out->offset.topic;
}

void offsets_put(const Log *log, LogWrite *write, Str group, const Offset *offset) {
    Buf name = partition_name(COMMITTED, group, offset->topic, offset->partition);
    put_take(log, write, &name, offset);
}

void offsets_remove(LogWrite *write, Str group, const Topic *topic, uint32_t partition) {
    Buf name = partition_name(COMMITTED, group, topic, partition);
    log_put(write, buf_str(&name), (Str){0});
    buf_free(&name);
}

void offsets_put_pending(const Log *log, LogWrite *write, Str group, int64_t producer, const Offset *offset) {
    Buf name = partition_name(PENDING, group, offset->topic, offset->partition);
    put_u64(&name, htobe64((uint64_t)producer));
    put_take(log, write, &name, offset);
}

static void take_effect(const Log *log, LogWrite *write, const Stored *pending) {
    Buf name = partition_name(COMMITTED, pending->group, pending->offset.topic, pending->offset.partition);
    Stored current;
    if (!find(log, buf_str(&name), &current) || current.commit <= pending->commit)
        log_put(write, buf_str(&name), pending->value);
    buf_free(&name);
}

void offsets_settle(const Log *log, LogWrite *write, Str group, int64_t producer, bool commits) {
    Buf prefix = group_prefix(PENDING, group);
    for (Stored pending = {0}; next(log, buf_str(&prefix), &pending);) {
        if (pending.producer != producer) continue;
        if (commits && pending.offset.topic) take_effect(log, write, &pending);
        log_put(write, pending.name, (Str){0});
    }
    buf_free(&prefix);
}

bool offsets_is_pending(const Log *log, Str group, const Topic *topic, uint32_t partition) {
    Buf prefix = partition_name(PENDING, group, topic, partition);
    Stored pending = {0};
    bool found = false;
    while (!found && next(log, buf_str(&prefix), &pending)) found = pending.offset.topic;
    buf_free(&prefix);
    return found;
}

bool offsets_find(const Log *log, Str group, const Topic *topic, uint32_t partition, Offset *out) {
    Buf name = partition_name(COMMITTED, group, topic, partition);
    Stored stored;
    bool found = find(log, buf_str(&name), &stored);
    if (found) *out = stored.offset;
    buf_free(&name);
    return found;
}

Offsets offsets_of(const Log *log, Str group, Arena *arena) {
    Offsets all = {0};
    Buf prefix = group_prefix(COMMITTED, group);
    for (Stored stored = {0}; next(log, buf_str(&prefix), &stored);)
        if (stored.offset.topic) ARENA_PUSH(arena, all.items, all.count, stored.offset);
    buf_free(&prefix);
    return all;
}

OffsetCounts offsets_expire(const Log *log, LogWrite *write, Str group,
                            bool (*has_expired)(void *context, const Offset *offset), void *context) {
    Buf committed = group_prefix(COMMITTED, group), pending = group_prefix(PENDING, group);
    OffsetCounts counts = {0};
    for (Stored stored = {0}; next(log, buf_str(&pending), &stored);) counts.kept++;
    for (Stored stored = {0}; next(log, buf_str(&committed), &stored);) {
        const Offset *offset = &stored.offset;
        if (offset->topic &&
            (offsets_is_pending(log, group, offset->topic, offset->partition) || !has_expired(context, offset))) {
            counts.kept++;
            continue;
        }
        log_put(write, stored.name, (Str){0});
        counts.removed++;
    }
    buf_free(&committed);
    buf_free(&pending);
    return counts;
}

void offsets_remove_all(const Log *log, LogWrite *write, Str group) {
    Buf prefixes[] = {group_prefix(COMMITTED, group), group_prefix(PENDING, group)};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        for (Stored stored = {0}; next(log, buf_str(&prefixes[i]), &stored);) log_put(write, stored.name, (Str){0});
        buf_free(&prefixes[i]);
    }
}

bool offsets_load(const Log *log, void (*found)(void *context, Str group), void *context, Error *err) {
    Str kinds[] = {COMMITTED, PENDING};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Stored stored = {0};
        while (next(log, kinds[i], &stored)) found(context, stored.group);
        if (!str_starts_with(stored.name, kinds[i]) || decode(log, &stored)) continue;
        if (stored.value.len && (uint8_t)stored.value.data[0] > VERSION)
            return error_set(err, ERR_UNSUPPORTED, "a consumer group's offset was stored by a later version of weir");
        return error_set(err, ERR_DAMAGED, "the stored value \"%s\" is no offset", excerpt(stored.name).text);
    }
    return true;
}
