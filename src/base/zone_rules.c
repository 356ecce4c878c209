/* zone_rules.c: ICU's calendar library is loaded for the first named zone, since loading it costs a megabyte. */
#include "base/zone_rules.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unicode/ucal.h>
#include <unicode/ustring.h>

#include "base/suggest.h"

#define TEXT_OF(macro) TEXT_OF_TOKEN(macro)
#define TEXT_OF_TOKEN(token) #token
#define CALENDAR_FUNCTIONS(X) X(openTimeZones) X(open) X(setMillis) X(get) X(getTimeZoneTransitionDate) X(close)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
static struct {
#define MEMBER(name) __typeof__(ucal_##name) *name;
    CALENDAR_FUNCTIONS(MEMBER)
} ucal;

static bool load_library(Error *err) {
    if (ucal.close) return true;
    void *library = dlopen("libicui18n.so." U_ICU_VERSION_SHORT, RTLD_LAZY);
#define FIND(name) &&(ucal.name = dlsym(library, TEXT_OF(ucal_##name)))
    if (library CALENDAR_FUNCTIONS(FIND)) return true;
    return error_set(err, ERR_IO, "cannot load ICU's time zones: %s", dlerror());
}
/* NOLINTEND(bugprone-macro-parentheses) */

static bool spell_name(Str name, char spelt[ZONE_NAME_SIZE], Error *err) {
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *names = ucal.openTimeZones(&status);
    Suggestion suggestion = {.wanted = name};
    char nearest[ZONE_NAME_SIZE];
    const char *candidate;
    while ((candidate = uenum_next(names, NULL, &status)) && !str_equal_nocase(name, str_of(candidate))) {
        suggest_offer(&suggestion, str_of(candidate));
        if (suggestion.best.data != candidate) continue;
        snprintf(nearest, sizeof nearest, "%s", candidate); /* the enumeration reuses its buffer */
        suggestion.best = str_of(nearest);
    }
    if (candidate) snprintf(spelt, ZONE_NAME_SIZE, "%s", candidate);
    uenum_close(names);
    if (candidate) return true;
    error_set(err, ERR_DATA, "unknown time zone \"%s\"", excerpt(name).text);
    if (suggestion.best.len) return suggest_hint(&suggestion, err);
    return error_hint(err, "Use a name such as 'America/New_York' or 'UTC', or an offset such as '+05:30'.");
}

Period *zone_rules_load(Str name, Timestamp until, char spelt[ZONE_NAME_SIZE], size_t *period_count, Error *err) {
    if (!load_library(err) || !spell_name(name, spelt, err)) return NULL;
    UChar wide_name[ZONE_NAME_SIZE];
    u_uastrcpy(wide_name, spelt);
    UErrorCode status = U_ZERO_ERROR;
    UCalendar *calendar = ucal.open(wide_name, -1, "en", UCAL_GREGORIAN, &status);
    Period *periods = NULL;
    size_t count = 0;
    UDate millis = -1e13; /* in 1653, before any zone's first transition */
    for (bool more = true; more; count++) {
        ucal.setMillis(calendar, millis, &status);
        int64_t offset = ucal.get(calendar, UCAL_ZONE_OFFSET, &status);
        offset += ucal.get(calendar, UCAL_DST_OFFSET, &status);
        more = ucal.getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &millis, &status) &&
               (int64_t)millis * MICROS_PER_MILLI < until;
        if (count % 256 == 0) periods = mem_resize(periods, (count + 256) * sizeof(Period));
        periods[count] = (Period){more ? (int64_t)millis * MICROS_PER_MILLI : INT64_MAX, offset * MICROS_PER_MILLI};
    }
    ucal.close(calendar);
    *period_count = count;
    if (U_SUCCESS(status)) return periods;
    free(periods);
    error_set(err, ERR_IO, "cannot load time zone \"%s\": %s", spelt, u_errorName(status));
    return NULL;
}
