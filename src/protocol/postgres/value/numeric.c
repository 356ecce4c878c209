/* numeric.c: the binary format of numeric, all of it in 16-bit words:
 *
 *     count | weight of the first digit | sign | decimal places | `count` digits of base 10000
 */
#include "function/decimal.h"
#include "protocol/postgres/value/parts.h"
#include "protocol/postgres/wire.h"

enum { BASE = 10000, SIGN_NEGATIVE = 0x4000, MOST_PLACES = 0x3fff };

/* Takes the lowest `count` decimal digits off `rest`. A division of 128 bits is far slower than one of 64. */
static uint16_t take_low(UInt128 *rest, int count) {
    uint64_t power = (uint64_t)powers_of_ten[count];
    UInt128 before = *rest;
    *rest = before >> 64 ? before / power : (uint64_t)before / power;
    return (uint16_t)(before - *rest * power);
}

void pg_write_numeric(Int128 value, int scale, Buf *out) {
    uint16_t digits[12]; /* the lowest first */
    int count = 0, first = 0, odd = scale % 4;
    UInt128 rest = magnitude_of(value);
    if (odd) digits[count++] = (uint16_t)(take_low(&rest, odd) * powers_of_ten[4 - odd]);
    while (rest) digits[count++] = take_low(&rest, 4);
    while (first < count && !digits[first]) first++;
    pg_put16(out, (uint16_t)(count - first));
    pg_put16(out, (uint16_t)(value ? count - 1 - (scale + 3) / 4 : 0));
    pg_put16(out, value < 0 ? SIGN_NEGATIVE : 0);
    pg_put16(out, (uint16_t)scale);
    while (count > first) pg_put16(out, digits[--count]);
}

bool pg_numeric_as_text(Arena *arena, Str bytes, Str *out, PgFailure *failure) {
    ByteReader in = {bytes};
    int count = pg_get16(&in);
    int weight = (int16_t)pg_get16(&in);
    int sign = pg_get16(&in);
    int places = pg_get16(&in);
    if (sign > SIGN_NEGATIVE) return pg_fail(failure, "22003", "a DECIMAL cannot be NaN or infinite");
    bool good = !in.failed && in.rest.len == 2 * (size_t)count && sign % SIGN_NEGATIVE == 0 && places <= MOST_PLACES;
    Buf text = {.arena = arena};
    buf_puts(&text, sign ? "-0" : "0");
    for (int i = 0; good && i < count; i++) {
        int digit = pg_get16(&in);
        good = digit < BASE;
        for (int power = BASE / 10; power; power /= 10) buf_putc(&text, (char)('0' + digit / power % 10));
    }
    if (!good) return pg_fail(failure, "22P03", "incorrect binary data format for type numeric");
    /* The last digit written is made that of the last decimal place, which pg_numeric_type goes by. */
    int exponent = 4 * (weight + 1 - count), spare = -exponent - MIN(places, DECIMAL_MAX_PRECISION + 1);
    size_t cut = spare > 0 && places <= DECIMAL_MAX_PRECISION ? (size_t)MIN(spare, 4 * count) : 0;
    size_t padding = spare < 0 && -spare <= 2 * DECIMAL_MAX_PRECISION ? (size_t)-spare : 0;
    text.len -= cut;
    buf_fill(&text, '0', padding);
    buf_putc(&text, 'e');
    write_i64(exponent + (int)cut - (int)padding, &text);
    *out = buf_str(&text);
    return true;
}

const Type *pg_numeric_type(Arena *arena, Str text) {
    int64_t places = 0, exponent = 0;
    bool after_point = false;
    size_t at = 0;
    for (; at < text.len && (text.data[at] | 0x20) != 'e'; at++) {
        places += after_point;
        after_point |= text.data[at] == '.';
    }
    if (at < text.len && parse_i64(str_from(text, at + 1), &exponent) != NUMBER_OK) exponent = 0;
    int scale = (int)MIN(MAX((Int128)places - exponent, 0), DECIMAL_MAX_PRECISION);
    Int128 value = 0;
    while (parse_decimal(text, DECIMAL_MAX_PRECISION, scale, &value, NULL) == NUMBER_OUT_OF_RANGE && scale) scale--;
    int precision = MAX(scale, 1);
    while (precision < DECIMAL_MAX_PRECISION && !decimal_fits(value, precision)) precision++;
    return type_decimal(arena, precision, scale);
}
