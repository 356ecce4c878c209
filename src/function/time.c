/* time.c: the clock, the fields of a time, rounding to a unit, and OVERLAPS. */
#include "column/time_text.h"
#include "function/call.h"
#include "function/time_unit.h"

static bool now_kernel(Eval *eval, const Expr *call, size_t n, UNUSED const Column args[], Column *out, Error *err) {
    int64_t value = time_truncate(eval->now, call->type->precision);
    if (call->type->kind != TYPE_TIMESTAMP_LTZ &&
        !time_from_local(call->type, call->zone, zone_to_local(call->zone, value), &value, err))
        return false;
    int64_t *values = column_i64(out);
    for (size_t i = 0; i < n; i++) values[i] = value;
    return true;
}

static int64_t date_field(UnitKind unit, int64_t days) {
    switch (unit) {
    case UNIT_DAY: return date_from_days(days).day;
    case UNIT_WEEK: return iso_week(days).week;
    case UNIT_MONTH: return date_from_days(days).month;
    case UNIT_QUARTER: return (date_from_days(days).month + 2) / 3;
    case UNIT_DECADE: return date_from_days(days).year / 10;
    case UNIT_CENTURY: return (date_from_days(days).year + 99) / 100;
    case UNIT_MILLENNIUM: return (date_from_days(days).year + 999) / 1000;
    case UNIT_DOW: return day_of_week(days) % 7 + 1;
    case UNIT_ISODOW: return day_of_week(days);
    case UNIT_DOY: return day_of_year(days);
    case UNIT_ISOYEAR: return iso_week(days).year;
    default: return date_from_days(days).year;
    }
}

/* Of a time of day, or of an interval, whose fields all have its sign. */
static int64_t clock_field(UnitKind unit, int64_t micros) {
    switch (unit) {
    case UNIT_NANOSECOND: return micros % MICROS_PER_SECOND * 1000;
    case UNIT_MICROSECOND: return micros % MICROS_PER_SECOND;
    case UNIT_MILLISECOND: return micros % MICROS_PER_SECOND / MICROS_PER_MILLI;
    case UNIT_SECOND: return micros / MICROS_PER_SECOND % 60;
    case UNIT_MINUTE: return micros / MICROS_PER_MINUTE % 60;
    case UNIT_HOUR: return micros / MICROS_PER_HOUR % 24;
    case UNIT_DAY: return micros / MICROS_PER_DAY;
    default: return micros / MICROS_PER_SECOND;
    }
}

static Timestamp since_epoch(const Type *type, int64_t value) {
    return type->kind == TYPE_DATE ? value * MICROS_PER_DAY : value;
}

static inline int64_t field_of(const TimeUnit *unit, const Type *type, const Zone *zone, int64_t value) {
    if (type->kind == TYPE_INTERVAL) return clock_field(unit->kind, value);
    if (type->kind == TYPE_INTERVAL_MONTH) return unit->kind == UNIT_MONTH ? value % 12 : value / unit->months;
    if (unit->kind == UNIT_EPOCH) return floor_div(since_epoch(type, value), MICROS_PER_SECOND);
    Timestamp local = time_to_local(type, zone, value);
    if (unit->kind < UNIT_DAY) return clock_field(unit->kind, floor_mod(local, MICROS_PER_DAY));
    return date_field(unit->kind, floor_div(local, MICROS_PER_DAY));
}

static bool extract_kernel(UNUSED Eval *eval, const Expr *call, size_t n, const Column args[], Column *out,
                           UNUSED Error *err) {
    const Column *times = &args[call->arg_count - 1];
    const int64_t *values = column_i64(times);
    int64_t *restrict fields = column_i64(out);
    for (size_t i = 0; i < n; i++)
        fields[i] = column_valid(out, i) ? field_of(call->prepared, times->type, call->zone, values[i]) : 0;
    return true;
}

/* PostgreSQL's fields keep their fractions, those below a minute count from the minute, and Sunday is 0. */
static double part_of(const TimeUnit *unit, const Type *type, const Zone *zone, int64_t value) {
    if (unit->kind == UNIT_EPOCH) return (double)since_epoch(type, value) / MICROS_PER_SECOND;
    if (unit->kind > UNIT_SECOND) return (double)(field_of(unit, type, zone, value) - (unit->kind == UNIT_DOW));
    int64_t micros = type->kind == TYPE_INTERVAL ? value % MICROS_PER_MINUTE
                                                 : floor_mod(time_to_local(type, zone, value), MICROS_PER_MINUTE);
    return unit->micros ? (double)micros / (double)unit->micros : (double)micros * 1000;
}

static bool date_part_kernel(UNUSED Eval *eval, const Expr *call, size_t n, const Column args[], Column *out,
                             UNUSED Error *err) {
    const int64_t *values = column_i64(&args[1]);
    double *parts = column_f64(out);
    for (size_t i = 0; i < n; i++)
        parts[i] = column_valid(out, i) ? part_of(call->prepared, args[1].type, call->zone, values[i]) : 0;
    return true;
}

static bool has_field(const Type *type, UnitKind unit) {
    switch (type->kind) {
    case TYPE_TIME: return unit < UNIT_DAY || unit == UNIT_EPOCH;
    case TYPE_INTERVAL: return unit <= UNIT_DAY || unit == UNIT_EPOCH;
    case TYPE_INTERVAL_MONTH: return unit == UNIT_MONTH || (unit >= UNIT_YEAR && unit <= UNIT_MILLENNIUM);
    default: return true;
    }
}

/* The unit is the first of two arguments, or else the function's own name. */
static bool bind_field(const ExprContext *context, Expr *call, Error *err) {
    size_t last = call->arg_count - 1;
    const TimeUnit *unit =
        last ? time_unit_of(call->args[0], false, err) : time_unit_named(str_of(call->function->name));
    TypeKind kind = call->args[last]->type->kind;
    if (!unit || (kind != TYPE_INTERVAL && kind != TYPE_INTERVAL_MONTH && !time_arg(context, call, last, err)))
        return false;
    call->prepared = unit;
    const Type *type = call->args[last]->type;
    return has_field(type, unit->kind) || time_unit_refuse(call, unit, type, err);
}

typedef struct {
    const TimeUnit *unit;
    size_t arg;
    bool up;
    Timestamp origin; /* any time at which a unit of fixed length begins */
} Rounding;

static Timestamp round_fixed(const Rounding *rounding, Timestamp local) {
    int64_t length = MAX(rounding->unit->micros, 1), past = floor_mod(local - rounding->origin, length);
    return local - past + (rounding->up && past ? length : 0);
}

static Timestamp month_start(int64_t month) {
    if (month < 0) return TIMESTAMP_MIN - 2 * MICROS_PER_DAY; /* out of range in every zone */
    return date_to_days((Date){(int)(month / 12), (int)(month % 12) + 1, 1}) * MICROS_PER_DAY;
}

static Timestamp round_months(const Rounding *rounding, Timestamp local) {
    Date date = date_from_days(floor_div(local, MICROS_PER_DAY));
    int64_t length = rounding->unit->months, month = date.year * 12 + date.month - 1;
    month -= floor_mod(month - (rounding->unit->kind >= UNIT_CENTURY ? 12 : 0), length); /* they begin in a year 1 */
    return month_start(rounding->up && month_start(month) != local ? month + length : month);
}

static bool round_kernel(UNUSED Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, Error *err) {
    const Rounding *rounding = call->prepared;
    const int64_t *values = column_i64(&args[rounding->arg]);
    int64_t *rounded = column_i64(out);
    /* Below a day, an instant keeps its own offset, so that the two copies of a repeated hour stay apart. */
    bool keeps_offset = call->type->kind == TYPE_TIMESTAMP_LTZ && rounding->unit->kind < UNIT_DAY;
    for (size_t i = 0; i < n; i++) {
        rounded[i] = 0;
        if (column_is_null(out, i)) continue;
        Timestamp local = time_to_local(call->type, call->zone, values[i]);
        Timestamp moved = rounding->unit->months ? round_months(rounding, local) : round_fixed(rounding, local);
        if (keeps_offset) moved += values[i] - local;
        if (!time_from_local(keeps_offset ? &type_timestamp : call->type, call->zone, moved, &rounded[i], err))
            return false;
    }
    return true;
}

static bool bind_rounding(const ExprContext *context, Expr *call, Rounding rounding, Error *err) {
    rounding.unit = time_unit_of(call->args[!rounding.arg], true, err);
    if (!rounding.unit || !time_arg(context, call, rounding.arg, err)) return false;
    call->type = call->args[rounding.arg]->type;
    call->prepared = arena_copy(context->arena, &rounding, sizeof rounding);
    return has_field(call->type, rounding.unit->kind) || time_unit_refuse(call, rounding.unit, call->type, err);
}

#define A_SUNDAY (3 * MICROS_PER_DAY)
#define A_MONDAY (4 * MICROS_PER_DAY)

static bool bind_floor(const ExprContext *context, Expr *call, Error *err) {
    return bind_rounding(context, call, (Rounding){.origin = A_SUNDAY}, err);
}

static bool bind_ceil(const ExprContext *context, Expr *call, Error *err) {
    return bind_rounding(context, call, (Rounding){.up = true, .origin = A_SUNDAY}, err);
}

static bool bind_date_trunc(const ExprContext *context, Expr *call, Error *err) {
    return bind_rounding(context, call, (Rounding){.arg = 1, .origin = A_MONDAY}, err);
}

static bool date_bin_kernel(UNUSED Eval *eval, const Expr *call, size_t n, const Column args[], Column *out,
                            Error *err) {
    const int64_t *strides = column_i64(&args[0]), *times = column_i64(&args[1]);
    const int64_t *origins = call->arg_count > 2 ? column_i64(&args[2]) : NULL;
    int64_t *starts = column_i64(out);
    for (size_t i = 0; i < n; i++) {
        starts[i] = 0;
        if (column_is_null(out, i)) continue;
        if (strides[i] <= 0) return error_set(err, ERR_DATA, "the stride of DATE_BIN must be more than zero");
        int64_t past = floor_mod(times[i] - (origins ? origins[i] : 0), strides[i]);
        if (past > times[i] - TIMESTAMP_MIN) return time_out_of_range(err);
        starts[i] = times[i] - past;
    }
    return true;
}

/* A stride that is not known to be whole milliseconds may need more digits than the times have. */
static bool bind_date_bin(const ExprContext *context, Expr *call, Error *err) {
    const Expr *stride = call->args[0];
    if (!call_read_literals(context, call, 1, 1, err)) return false;
    for (size_t i = 1; i < call->arg_count; i++)
        if (call->args[i]->type->kind != TYPE_NULL && !time_arg(context, call, i, err)) return false;
    const Type *type = type_common(context->arena, call->args[1]->type, call->args[call->arg_count - 1]->type);
    if (!type) type = &type_time;
    if (type->kind == TYPE_TIME)
        return error_set(err, ERR_TYPE, "DATE_BIN needs a timestamp, not %s", type_name(type).text);
    if (!type_is_timestamp(type)) type = &type_timestamp;
    int64_t step = stride->kind == EXPR_LITERAL && column_valid(&stride->value, 0) ? *column_i64(&stride->value) : 1;
    int digits = step % MICROS_PER_MILLI ? 6 : step % MICROS_PER_SECOND ? 3 : 0;
    call->type = type_temporal(context->arena, type->kind, MAX(type->precision, digits));
    for (size_t i = 1; i < call->arg_count; i++)
        if (!call_cast_arg(context, call, i, call->type, err)) return false;
    return true;
}

static bool overlaps_kernel(UNUSED Eval *eval, UNUSED const Expr *call, size_t n, const Column args[], Column *out,
                            UNUSED Error *err) {
    const int64_t *a = column_i64(&args[0]), *b = column_i64(&args[1]);
    const int64_t *c = column_i64(&args[2]), *d = column_i64(&args[3]);
    uint8_t *overlap = column_bool(out);
    for (size_t i = 0; i < n; i++)
        overlap[i] = MAX(a[i], b[i]) >= MIN(c[i], d[i]) && MAX(c[i], d[i]) >= MIN(a[i], b[i]);
    return true;
}

static bool bind_overlaps(const ExprContext *context, Expr *call, Error *err) {
    for (size_t i = 0; i < 4; i++) {
        TypeKind kind = call->args[i]->type->kind;
        if (i % 2 && (kind == TYPE_INTERVAL || kind == TYPE_INTERVAL_MONTH))
            call->args[i] = expr_call(context, STR("+"), &call->args[i - 1], 2, call->position, err);
        if (!call->args[i] || (kind != TYPE_NULL && !time_arg(context, call, i, err))) return false;
    }
    const Type *type = function_unify_args(context, call, 0, 1, err);
    if (!type) return false;
    for (size_t i = 0; i < 4 && type->kind == TYPE_NULL; i++) time_arg(context, call, i, err);
    return true;
}

#define CLOCK(spelling, type, written, sentence, expression)                                                           \
    {                                                                                                                  \
        .name = (spelling), .is_volatile = true, .result = &(type), .kernel = now_kernel, .usage = (written),          \
        .help = (sentence), .example = {                                                                               \
            expression,                                                                                                \
            "TRUE"                                                                                                     \
        }                                                                                                              \
    }
#define FIELD(spelling, written, sentence, value)                                                                      \
    {                                                                                                                  \
        .name = (spelling), .args = {ARG_ANY}, .result = &type_bigint, .kernel = extract_kernel, .bind = bind_field,   \
        .usage = written "(time)", .help = (sentence), .example = {                                                    \
            written "(TIMESTAMP '2026-03-04 08:09:10')",                                                               \
            value                                                                                                      \
        }                                                                                                              \
    }

const Function time_functions[] = {
    CLOCK("current_timestamp|now|current_row_timestamp", type_timestamp_ltz, "CURRENT_TIMESTAMP, NOW()",
          "The present moment. The clock is read once for each step of a job.", "NOW() = CURRENT_TIMESTAMP"),
    CLOCK("proctime", type_timestamp_ltz, "PROCTIME()",
          "The present moment, as a time that windows, joins and `OVER` can follow.", "PROCTIME() = NOW()"),
    CLOCK("localtimestamp", type_timestamp, "LOCALTIMESTAMP", "The date and time in the job's time zone.",
          "LOCALTIMESTAMP = CAST(NOW() AS TIMESTAMP(3))"),
    CLOCK("current_date", type_date, "CURRENT_DATE", "The date in the job's time zone.",
          "CURRENT_DATE = CAST(LOCALTIMESTAMP AS DATE)"),
    CLOCK("current_time|localtime", type_time, "CURRENT_TIME", "The time of day in the job's time zone.",
          "HOUR(CURRENT_TIME) = HOUR(LOCALTIMESTAMP)"),
    {.name = "extract",
     .args = {ARG_STRING, ARG_ANY},
     .result = &type_bigint,
     .kernel = extract_kernel,
     .bind = bind_field,
     .usage = "EXTRACT(field FROM time)",
     .help = "A field of a time or interval: a unit from NANOSECOND to MILLENNIUM, or DOW, ISODOW, DOY, ISOYEAR or "
             "EPOCH. MILLISECOND and shorter count from the last whole second.",
     .example = {"EXTRACT(DAY FROM DATE '2026-03-04')", "4"}},
    {.name = "date_part",
     .args = {ARG_STRING, ARG_ANY},
     .result = &type_double,
     .kernel = date_part_kernel,
     .bind = bind_field,
     .usage = "DATE_PART('field', time)",
     .help = "As EXTRACT, in PostgreSQL's way: a DOUBLE with its fraction, in which fields below a minute include the "
             "seconds, and Sunday's DOW is 0.",
     .example = {"DATE_PART('second', TIMESTAMP '2026-03-04 08:09:10.5')", "10.5"}},
    FIELD("year", "YEAR", "The year.", "2026"),
    FIELD("quarter", "QUARTER", "The quarter, from 1 to 4.", "1"),
    FIELD("month", "MONTH", "The month, from 1 to 12.", "3"),
    FIELD("week", "WEEK", "The ISO week, from 1 to 53.", "10"),
    FIELD("dayofyear", "DAYOFYEAR", "The day of the year, from 1 to 366.", "63"),
    FIELD("dayofmonth", "DAYOFMONTH", "The day of the month, from 1 to 31.", "4"),
    FIELD("dayofweek", "DAYOFWEEK", "The day of the week, from 1 for Sunday to 7.", "4"),
    FIELD("hour", "HOUR", "The hour, from 0 to 23.", "8"),
    FIELD("minute", "MINUTE", "The minute, from 0 to 59.", "9"),
    FIELD("second", "SECOND", "The whole second, from 0 to 59.", "10"),
    {.name = "floor",
     .args = {ARG_ANY, ARG_STRING},
     .kernel = round_kernel,
     .bind = bind_floor,
     .usage = "FLOOR(time TO unit)",
     .help = "Rounds down to the start of a unit. Weeks begin on Sunday.",
     .example = {"FLOOR(TIME '12:44:31' TO MINUTE)", "12:44:00"}},
    {.name = "ceil|ceiling",
     .args = {ARG_ANY, ARG_STRING},
     .kernel = round_kernel,
     .bind = bind_ceil,
     .usage = "CEIL(time TO unit)",
     .help = "Rounds up to the start of a unit.",
     .example = {"CEIL(DATE '2026-03-04' TO MONTH)", "2026-04-01"}},
    {.name = "date_trunc",
     .args = {ARG_STRING, ARG_ANY},
     .kernel = round_kernel,
     .bind = bind_date_trunc,
     .usage = "DATE_TRUNC('unit', time)",
     .help = "As FLOOR, but weeks begin on Monday, as they do in PostgreSQL.",
     .example = {"DATE_TRUNC('week', DATE '2026-03-04')", "2026-03-02"}},
    {.name = "date_bin",
     .args = {ARG_INTERVAL, ARG_ANY, ARG_ANY},
     .optional = 1,
     .kernel = date_bin_kernel,
     .bind = bind_date_bin,
     .usage = "DATE_BIN(stride, time [, origin])",
     .help = "Rounds down to a whole number of strides from the origin, which is the start of 1970 unless given.",
     .example = {"DATE_BIN('15 minutes', TIMESTAMP '2026-03-04 08:44:17', '2001-01-01 00:02:30')",
                 "2026-03-04 08:32:30"}},
    {.name = "overlaps",
     .args = {ARG_ANY, ARG_ANY, ARG_ANY, ARG_ANY},
     .result = &type_boolean,
     .kernel = overlaps_kernel,
     .bind = bind_overlaps,
     .usage = "(start, end) OVERLAPS (start, end)",
     .help = "Whether two periods meet, if only at an end. An end may be given as an interval.",
     .example = {"(TIME '02:55:00', INTERVAL '1' HOUR) OVERLAPS (TIME '03:30:00', INTERVAL '2' HOUR)", "TRUE"}},
    {0},
};
