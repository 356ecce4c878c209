/* interval_text.h: reads the text of an interval: the standard's fields ('1 02:30') or PostgreSQL's parts
 * ('1 day 2 hours'). */
#pragma once

#include "base/calendar.h"
#include "base/str.h"

typedef enum {
    INTERVAL_YEAR,
    INTERVAL_MONTH,
    INTERVAL_DAY,
    INTERVAL_HOUR,
    INTERVAL_MINUTE,
    INTERVAL_SECOND,
    INTERVAL_QUARTER,
    INTERVAL_WEEK,
    INTERVAL_MILLISECOND,
    INTERVAL_MICROSECOND,
    INTERVAL_UNIT_COUNT
} IntervalUnitKind;

typedef struct {
    const char *keywords;    /* singular, then plural */
    const char *short_forms; /* only inside the quotes */
    int64_t size;
    bool months;    /* `size` is in months, not microseconds */
    char separator; /* before this field, when it is not the first */
} IntervalUnit;

extern const IntervalUnit interval_units[INTERVAL_UNIT_COUNT];

enum { INTERVAL_MAX_YEARS = 10000 };

typedef struct {
    IntervalUnitKind first, last;
} IntervalQualifier;

/* Wide, so that no text can overflow before its range is checked. */
typedef struct {
    Int128 micros, months;
    bool has_micros, has_months;
} IntervalAmount;

IntervalUnitKind interval_find_unit(Str word, bool short_forms); /* INTERVAL_UNIT_COUNT for none */
bool interval_names_units(Str text);
/* These add to an amount that starts zeroed. */
bool interval_read_fields(Str text, IntervalQualifier qualifier, IntervalAmount *amount);
bool interval_read_parts(Str text, IntervalAmount *amount);
bool interval_read_any(Str text, IntervalAmount *amount); /* parts, or fields that show their own units */
bool interval_value(IntervalAmount amount,
                    int64_t *out); /* its months if it has any, else its microseconds; false if too long */
