/* producer_ids.c: the next id is a value of the log.
 *
 *     "next-producer"   version:u8  id */
#include "broker/producer_ids.h"

#include "base/bytes.h"

enum { VERSION = 1 };
#define NAME STR("next-producer")

static bool read_next(const Log *log, int64_t *id) {
    ByteReader in = {log_get(log, NAME)};
    bool is_stored = in.rest.data;
    uint8_t version = read_u8(&in);
    *id = (int64_t)read_varint(&in);
    return !is_stored || (version == VERSION && read_all(&in) && *id >= 0);
}

int64_t producer_id_issue(const Log *log, LogWrite *write) {
    int64_t id;
    read_next(log, &id);
    Buf value = {0};
    put_u8(&value, VERSION);
    put_varint(&value, (uint64_t)id + 1);
    log_put(write, NAME, buf_str(&value));
    buf_free(&value);
    return id;
}

bool producer_ids_check(const Log *log, Error *err) {
    return read_next(log, &(int64_t){0}) ||
           error_set(err, ERR_DAMAGED, "the next producer's id is damaged, or was stored by a later version of weir");
}
