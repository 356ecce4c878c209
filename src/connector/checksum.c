/* checksum.c: ISA-L is the quicker over bytes, and zlib has the algebra. */
#include "connector/checksum.h"

#include <isa-l/crc.h>
#include <zlib.h>

#include "base/cpu.h"

uint32_t checksum(uint32_t before, Str bytes) {
    uint32_t sum = bytes.len ? crc32_gzip_refl(before, (const unsigned char *)bytes.data, bytes.len) : before;
    cpu_clear_wide_vectors();
    return sum;
}

uint32_t checksum_join(uint32_t first, uint32_t second, uint64_t second_len) {
    return (uint32_t)crc32_combine(first, second, (z_off_t)second_len);
}

/* Joining shifts the first sum by the second's length. The polynomial is primitive, so shifts that add up to 2^32 - 1
 * undo each other. */
uint32_t checksum_without(uint32_t whole, Str end) {
    return checksum_join(whole ^ checksum(0, end), 0, UINT32_MAX - end.len);
}
