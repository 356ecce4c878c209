/* postgres_float.c: floating-point numbers as PostgreSQL writes them: 100, 1e+15, 1e-05, NaN, -Infinity. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "column/number_text.h"
#include "column/postgres_text.h"

/* Whether the decimal lies exactly between two floating-point numbers. PostgreSQL never writes such a one, as not every
 * reader rounds it to even. Only a whole number can, whose odd part then has one bit more than a mantissa. */
static bool is_halfway(Shortest number, bool single) {
    if (number.exponent < 0 || number.exponent > 23) return false;
    UInt128 odd = (UInt128)(number.digits >> __builtin_ctzll(number.digits)) *
                  (UInt128)(powers_of_ten[number.exponent] >> number.exponent);
    return odd >> (single ? FLT_MANT_DIG : DBL_MANT_DIG) == 1;
}

static Shortest fewest_digits(double magnitude, bool single) {
    Shortest number = single ? shortest_f32(magnitude) : shortest_f64(magnitude);
    if (LIKELY(magnitude >= (single ? FLT_MIN : DBL_MIN) && !is_halfway(number, single))) return number;
    for (int places = 0;; places++) {
        char text[40], *at = text;
        (void)snprintf(text, sizeof text, "%.*e", places, magnitude);
        for (number.digits = 0; *at != 'e'; at++)
            if (is_digit(*at)) number.digits = number.digits * 10 + (uint64_t)(*at - '0');
        number.exponent = (int)strtol(at + 1, NULL, 10) - places;
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == magnitude && !is_halfway(number, single))
            return number;
    }
}

void pg_write_float(double value, bool single, int extra_digits, Buf *out) {
    int usual_digits = single ? FLT_DIG : DBL_DIG;
    if (UNLIKELY(!isfinite(value))) {
        buf_puts(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    if (UNLIKELY(extra_digits < 1)) {
        buf_printf(out, "%.*g", MAX(usual_digits + extra_digits, 1), value);
        return;
    }
    if (signbit(value)) buf_putc(out, '-');
    double magnitude = fabs(value);
    Shortest number = magnitude == 0 ? (Shortest){0} : fewest_digits(magnitude, single);
    int places = 0;
    while (number.digits >= (uint64_t)powers_of_ten[places + 1]) places++;
    int exponent = number.exponent + places;
    if (exponent < -4 || exponent >= usual_digits) {
        write_decimal(number.digits, places, out);
        buf_printf(out, "e%+03d", exponent);
    } else {
        write_decimal(number.digits * powers_of_ten[MAX(number.exponent, 0)], MAX(-number.exponent, 0), out);
    }
}
