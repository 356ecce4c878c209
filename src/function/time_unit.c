/* time_unit.c: the table of units, and the checks that the date and time functions share. */
#include "function/time_unit.h"

#include "base/suggest.h"

static const TimeUnit units[] = {
    {UNIT_NANOSECOND, "nanosecond"},
    {UNIT_MICROSECOND, "microsecond", 1},
    {UNIT_MILLISECOND, "millisecond", MICROS_PER_MILLI},
    {UNIT_SECOND, "second", MICROS_PER_SECOND},
    {UNIT_MINUTE, "minute", MICROS_PER_MINUTE},
    {UNIT_HOUR, "hour", MICROS_PER_HOUR},
    {UNIT_DAY, "day|dayofmonth", MICROS_PER_DAY},
    {UNIT_WEEK, "week", 7 * MICROS_PER_DAY},
    {UNIT_MONTH, "month", .months = 1},
    {UNIT_QUARTER, "quarter", .months = 3},
    {UNIT_YEAR, "year", .months = 12},
    {UNIT_DECADE, "decade", .months = 120},
    {UNIT_CENTURY, "century|centuries", .months = 1200},
    {UNIT_MILLENNIUM, "millennium|millennia", .months = 12000},
    {UNIT_DOW, "dow|dayofweek"},
    {UNIT_ISODOW, "isodow"},
    {UNIT_DOY, "doy|dayofyear"},
    {UNIT_ISOYEAR, "isoyear"},
    {UNIT_EPOCH, "epoch"},
};

static Str first_name(const TimeUnit *unit) { return (Str){unit->names, strcspn(unit->names, "|")}; }

const TimeUnit *time_unit_named(Str name) {
    if (str_starts_with(name, STR("sql_tsi_"))) name = str_from(name, strlen("sql_tsi_")); /* ODBC's spelling */
    bool plural = str_ends_with(name, STR("s")) || str_ends_with(name, STR("S"));
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        Str rest = str_of(units[i].names), spelling;
        while (str_next_part(&rest, '|', &spelling))
            if (str_equal_nocase(name, spelling) || str_equal_nocase(str_slice(name, 0, name.len - plural), spelling))
                return &units[i];
    }
    return NULL;
}

const TimeUnit *time_unit_of(const Expr *arg, bool needs_length, Error *err) {
    Str name = STR("second");
    if (!arg->awaited && !expr_literal_str(arg, &name)) {
        error_at(err, ERR_TYPE, arg->position, "the unit of time must be a constant");
        return NULL;
    }
    const TimeUnit *unit = time_unit_named(name);
    if (unit && (!needs_length || unit->kind <= UNIT_MILLENNIUM)) return unit;
    error_at(err, ERR_NAME, arg->position, "\"%s\" is not a unit of time", excerpt(name).text);
    error_hint(err, "Use one such as SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER or YEAR.");
    Suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(units) && !unit; i++) suggest_offer(&suggestion, first_name(&units[i]));
    suggest_hint(&suggestion, err);
    return NULL;
}

bool time_arg(const ExprContext *context, Expr *call, size_t index, Error *err) {
    Expr *arg = call->args[index];
    if (type_is_temporal(arg->type)) return true;
    if (arg->type->kind != TYPE_STRING && arg->type->kind != TYPE_NULL) {
        error_at(err, ERR_TYPE, arg->position, "expected a date or time, not %s", type_name(arg->type).text);
        if (!type_is_number(arg->type)) return false;
        return error_hint(err, "TO_TIMESTAMP_LTZ(number, 0) reads seconds since 1970, and with 3, milliseconds.");
    }
    const Type *timestamp = type_temporal(context->arena, TYPE_TIMESTAMP, 6);
    call->args[index] = expr_cast(context, arg, timestamp, CAST_EXPLICIT, arg->position, err);
    return call->args[index] != NULL;
}

bool time_unit_refuse(const Expr *call, const TimeUnit *unit, const Type *type, Error *err) {
    return error_at(err, ERR_TYPE, call->position, "%s has no %.*s", type_name(type).text, STR_ARG(first_name(unit)));
}

bool time_out_of_range(Error *err) {
    return error_set(err, ERR_RANGE, "time out of range: the year must be from 0 to 9999");
}

bool time_from_local(const Type *type, const Zone *zone, Timestamp local, int64_t *out, Error *err) {
    switch (type->kind) {
    case TYPE_TIME: *out = floor_mod(local, MICROS_PER_DAY); return true;
    case TYPE_DATE: *out = floor_div(local, MICROS_PER_DAY); break;
    case TYPE_TIMESTAMP_LTZ: *out = local = zone_to_instant(zone, local); break;
    default: *out = local;
    }
    return timestamp_in_range(local) || time_out_of_range(err);
}
