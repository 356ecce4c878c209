/* transaction_store.c: the stored form. Fixed-width numbers in a name are big-endian, so that names sort by them.
 *
 *     "transactor/"  name                                       version:u8  producer  former  state:u8  timeout_ms
 *                                                               began:signed  due:signed
 *     "transactor-due/"  due:u64  name                          nothing
 *     "participant/"  id:u64  name:sized  partition:i32         nothing
 *     producer   id:signed  epoch:signed */
#include "broker/transaction_store.h"

#include <endian.h>

#include "base/bytes.h"

enum { VERSION = 1 };
#define TRANSACTOR STR("transactor/")
#define DUE STR("transactor-due/")
#define PARTICIPANT STR("participant/")

static Buf transactor_key(Str name) {
    Buf key = {0};
    buf_put(&key, TRANSACTOR);
    buf_put(&key, name);
    return key;
}

static Buf numbered_key(Str kind, int64_t number) {
    Buf key = {0};
    buf_put(&key, kind);
    put_u64(&key, htobe64((uint64_t)number));
    return key;
}

static Buf due_key(const Transactor *transactor) {
    Buf key = numbered_key(DUE, transactor->due);
    buf_put(&key, transactor->name);
    return key;
}

static Buf participant_key(int64_t producer, Participant participant) {
    Buf key = numbered_key(PARTICIPANT, producer);
    put_sized(&key, participant.name);
    put_u32(&key, htobe32((uint32_t)participant.partition));
    return key;
}

static void put_take(LogWrite *write, Buf key, Str value) {
    log_put(write, buf_str(&key), value);
    buf_free(&key);
}

static Str get_take(const Log *log, Buf key) {
    Str value = log_get(log, buf_str(&key));
    buf_free(&key);
    return value;
}

static void put_producer(Buf *out, Producer producer) {
    put_signed(out, producer.id);
    put_signed(out, producer.epoch);
}

static Producer read_producer(ByteReader *in) {
    Producer producer = {.id = read_signed(in)};
    producer.epoch = (int16_t)read_signed(in);
    return producer;
}

static bool decode(Str name, Str value, Transactor *out) {
    ByteReader in = {value};
    uint8_t version = read_u8(&in);
    *out = (Transactor){name, read_producer(&in)};
    out->former = read_producer(&in);
    out->state = read_u8(&in);
    out->timeout_ms = (int32_t)read_varint(&in);
    out->began = read_signed(&in);
    out->due = read_signed(&in);
    return version == VERSION && read_all(&in) && out->state <= TRANSACTION_ABORTED;
}

bool transactor_find(const Log *log, Str name, Transactor *out) {
    return decode(name, get_take(log, transactor_key(name)), out);
}

bool transactor_after(const Log *log, Str name, Transactor *out) {
    Buf key = transactor_key(name);
    Str next, value;
    bool found = log_value_after(log, buf_str(&key), &next, &value) && str_starts_with(next, TRANSACTOR);
    buf_free(&key);
    return found && decode(str_from(next, TRANSACTOR.len), value, out);
}

bool transactor_first_due(const Log *log, Transactor *out) {
    Str key, value;
    size_t name_at = DUE.len + sizeof(uint64_t);
    return log_value_after(log, DUE, &key, &value) && str_starts_with(key, DUE) && key.len > name_at &&
           transactor_find(log, str_from(key, name_at), out);
}

void transactor_put(LogWrite *write, Transactor *transactor, Timestamp due) {
    if (transactor->due) put_take(write, due_key(transactor), (Str){0});
    transactor->due = due;
    put_take(write, due_key(transactor), STR(""));
    Buf value = {0};
    put_u8(&value, VERSION);
    put_producer(&value, transactor->producer);
    put_producer(&value, transactor->former);
    put_u8(&value, transactor->state);
    put_varint(&value, (uint64_t)transactor->timeout_ms);
    put_signed(&value, transactor->began);
    put_signed(&value, due);
    put_take(write, transactor_key(transactor->name), buf_str(&value));
    buf_free(&value);
}

void transactor_remove(LogWrite *write, const Transactor *transactor) {
    put_take(write, due_key(transactor), (Str){0});
    put_take(write, transactor_key(transactor->name), (Str){0});
}

bool transactors_check(const Log *log, Error *err) {
    for (Str key = TRANSACTOR, value; log_value_after(log, key, &key, &value) && str_starts_with(key, TRANSACTOR);) {
        if (decode(key, value, &(Transactor){0})) continue;
        if (value.len && (uint8_t)value.data[0] > VERSION)
            return error_set(err, ERR_UNSUPPORTED, "a transaction was stored by a later version of weir");
        return error_set(err, ERR_DAMAGED, "the stored value \"%s\" is no transaction", excerpt(key).text);
    }
    return true;
}

bool participant_is_added(const Log *log, int64_t producer, Participant participant) {
    return get_take(log, participant_key(producer, participant)).data;
}

void participant_put(LogWrite *write, int64_t producer, Participant participant, bool is_added) {
    put_take(write, participant_key(producer, participant), is_added ? STR("") : (Str){0});
}

Participants participants_of(const Log *log, int64_t producer, Arena *arena) {
    Participants all = {0};
    Buf start = numbered_key(PARTICIPANT, producer);
    Str prefix = buf_str(&start);
    for (Str key = prefix, value; log_value_after(log, key, &key, &value) && str_starts_with(key, prefix);) {
        ByteReader in = {str_from(key, prefix.len)};
        Str name = read_sized(&in);
        ARENA_PUSH(arena, all.items, all.count, (Participant){name, (int32_t)be32toh(read_u32(&in))});
    }
    buf_free(&start);
    return all;
}
