/* partitioner.c: MurmurHash2, with Kafka's seed. */
#include "log/partitioner.h"

uint32_t partition_of_key(Str key, uint32_t partition_count) {
    const uint32_t factor = 0x5bd1e995;
    uint32_t hash = 0x9747b28c ^ (uint32_t)key.len, word;
    for (; key.len >= sizeof word; key = str_from(key, sizeof word)) {
        memcpy(&word, key.data, sizeof word);
        word *= factor;
        hash = hash * factor ^ (word ^ word >> 24) * factor;
    }
    if (key.len) {
        word = 0;
        memcpy(&word, key.data, key.len);
        hash = (hash ^ word) * factor;
    }
    hash = (hash ^ hash >> 13) * factor;
    return ((hash ^ hash >> 15) & INT32_MAX) % partition_count;
}
