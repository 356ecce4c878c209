/* zone.c: time zones as tables of transitions. ICU is asked once for each named zone, and never for a fixed offset.
 * No zone has a rule that names a year after 2100, and the calendar repeats every 400 years, weekdays included.
 * So a table ends in 2500, and later times are looked up a whole number of cycles earlier. */
#include "base/zone.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/zone_rules.h"

#define CYCLE (DAYS_PER_400_YEARS * MICROS_PER_DAY)
#define CYCLE_START (47482 * MICROS_PER_DAY)                   /* 2100-01-01 */
#define TABLE_END (CYCLE_START + CYCLE + 400 * MICROS_PER_DAY) /* with a year to spare, for looking ahead */

enum { BUCKET_BITS = 43 /* about a hundred days */ };

struct Zone {
    const Zone *next;
    char name[ZONE_NAME_SIZE];
    const Period *periods; /* the last ends at INT64_MAX */
    size_t period_count;
    uint16_t *buckets; /* the period in which each bucket begins, counting from the first transition */
};

static const Zone utc = {.name = "UTC", .periods = &(const Period){INT64_MAX, 0}, .period_count = 1};
static _Atomic(const Zone *) known = &utc; /* only ever grows at its head, so readers take no lock */
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

const Zone *zone_utc(void) { return &utc; }
const char *zone_name(const Zone *zone) { return zone->name; }
bool zone_is_fixed(const Zone *zone) { return zone->period_count == 1; }

/* How far to move a time back to bring it into the table. */
static int64_t whole_cycles(Timestamp time) {
    return LIKELY(time < CYCLE_START + CYCLE) ? 0 : (time - CYCLE_START) / CYCLE * CYCLE;
}

static const Period *period_at(const Zone *zone, Timestamp instant) {
    const Period *period = zone->periods;
    if (instant < period->end) return period;
    period += zone->buckets[(instant - period->end) >> BUCKET_BITS];
    while (instant >= period->end) period++;
    return period;
}

Timestamp zone_to_local(const Zone *zone, Timestamp instant) {
    return instant + period_at(zone, instant - whole_cycles(instant))->offset;
}

Timestamp zone_to_instant(const Zone *zone, Timestamp local) {
    Timestamp time = local - whole_cycles(local);
    const Period *period = period_at(zone, time - MICROS_PER_DAY);
    /* Both in a gap and in a repeated hour, the offset from before the change is the one that applies. */
    while (period->end != INT64_MAX && time >= period->end + MAX(period[0].offset, period[1].offset)) period++;
    return local - period->offset;
}

Timestamp zone_settled_local(const Zone *zone, Timestamp instant) {
    int64_t shift = whole_cycles(instant);
    const Period *period = period_at(zone, instant - shift);
    Timestamp local = instant + period->offset;
    if (period->end == INT64_MAX) return local;
    return MIN(local, period->end + shift + period[1].offset);
}

static size_t count_digits(Str text, size_t from) {
    size_t end = from;
    while (end < text.len && is_digit(text.data[end])) end++;
    return end - from;
}

static int two_digits(const char *digits) { return (digits[0] - '0') * 10 + digits[1] - '0'; }

bool zone_take_offset(Str *text, int64_t *offset) {
    if (!text->len || (text->data[0] != '+' && text->data[0] != '-')) return false;
    size_t digits = count_digits(*text, 1), pos = 1 + digits;
    if (digits != 1 && digits != 2 && digits != 4) return false;
    int parts[3] = {digits == 1 ? text->data[1] - '0' : two_digits(text->data + 1)};
    if (digits == 4) parts[1] = two_digits(text->data + 3);
    for (int i = 1; i < 3 && digits < 4; i++, pos += 3) {
        if (pos == text->len || text->data[pos] != ':' || count_digits(*text, pos + 1) != 2) break;
        parts[i] = two_digits(text->data + pos + 1);
    }
    int seconds = parts[0] * 3600 + parts[1] * 60 + parts[2];
    if (parts[1] > 59 || parts[2] > 59 || seconds > 18 * 3600) return false;
    *offset = (text->data[0] == '-' ? -seconds : seconds) * MICROS_PER_SECOND;
    *text = str_from(*text, pos);
    return true;
}

/* Z, UTC, GMT, or whole minutes east with or without one of those before them. */
static bool parse_fixed(Str name, int64_t *offset) {
    *offset = 0;
    if (str_equal_nocase(name, STR("Z"))) return true;
    Str prefix = str_slice(name, 0, MIN(name.len, 3));
    if (str_equal_nocase(prefix, STR("UTC")) || str_equal_nocase(prefix, STR("GMT"))) {
        name = str_from(name, 3);
        if (!name.len) return true;
    }
    return zone_take_offset(&name, offset) && !name.len && *offset % MICROS_PER_MINUTE == 0;
}

static void fill_buckets(Zone *zone) {
    if (zone_is_fixed(zone)) return;
    Timestamp first = zone->periods[0].end;
    int64_t count = ((TABLE_END - first) >> BUCKET_BITS) + 1;
    zone->buckets = mem_alloc((size_t)count * sizeof(uint16_t));
    uint16_t period = 0;
    for (int64_t bucket = 0; bucket < count; bucket++) {
        while (zone->periods[period].end <= first + (bucket << BUCKET_BITS)) period++;
        zone->buckets[bucket] = period;
    }
}

static const Zone *find_known(Str name) {
    const Zone *zone = atomic_load(&known);
    while (zone && !str_equal_nocase(name, str_of(zone->name))) zone = zone->next;
    return zone;
}

/* `fixed_offset` is 0 for a named zone. */
static const Zone *add_zone(Str name, int64_t fixed_offset, Error *err) {
    Zone zone = {.next = atomic_load(&known), .period_count = 1};
    if (fixed_offset) {
        snprintf(zone.name, sizeof zone.name, "%.*s", STR_ARG(name));
        Period *period = mem_alloc(sizeof(Period));
        *period = (Period){INT64_MAX, fixed_offset};
        zone.periods = period;
    } else if (!(zone.periods = zone_rules_load(name, TABLE_END, zone.name, &zone.period_count, err))) {
        return NULL;
    }
    fill_buckets(&zone);
    Zone *added = mem_alloc(sizeof(Zone));
    *added = zone;
    atomic_store(&known, added);
    return added;
}

const Zone *zone_find(Str name, Error *err) {
    char plain[ZONE_NAME_SIZE];
    int64_t offset = 0;
    if (parse_fixed(name, &offset)) {
        if (!offset) return &utc;
        int minutes = abs((int)(offset / MICROS_PER_MINUTE));
        snprintf(plain, sizeof plain, "%c%02d:%02d", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
        name = str_of(plain);
    } else {
        offset = 0;
    }
    const Zone *zone = find_known(name);
    if (zone) return zone;
    pthread_mutex_lock(&adding);
    zone = find_known(name);
    if (!zone) zone = add_zone(name, offset, err);
    pthread_mutex_unlock(&adding);
    return zone;
}
