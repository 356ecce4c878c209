/* time_conversion.c: times to and from text, counts since 1970, and other zones. As in Flink, text that is not a time
 * gives NULL. A bad pattern or zone is an error, found while planning when it is a constant. */
#include <math.h>

#include "column/time_text.h"
#include "function/decimal.h"
#include "function/rowwise.h"
#include "function/time_unit.h"

/* The pattern and zones of the row in hand. Each is worked out again only when its text changes, and a call's
 * `prepared` is a Setup that starts with those that are constants. */
typedef struct {
    const TimePattern *(*compile)(Arena *arena, Str pattern, Error *err); /* NULL when the call has no pattern */
    const TimePattern *pattern;
    const Zone *zones[2];
    Str texts[3]; /* by argument; the first is never used */
    bool known[3];
} Setup;

static bool setup_take(Setup *setup, Arena *arena, size_t arg, Str text, Error *err) {
    if (setup->known[arg] && str_equal(text, setup->texts[arg])) return true;
    setup->texts[arg] = text;
    setup->known[arg] = true;
    if (arg == 1 && setup->compile) return (setup->pattern = setup->compile(arena, text, err)) != NULL;
    return (setup->zones[arg - 1] = zone_find(text, err)) != NULL;
}

static bool bind_setup(const ExprContext *context, Expr *call, Setup setup, Error *err) {
    for (size_t arg = 1; arg < call->arg_count; arg++) {
        Str text;
        if (!expr_literal_str(call->args[arg], &text) || setup_take(&setup, context->arena, arg, text, err)) continue;
        err->position = call->args[arg]->position;
        return false;
    }
    for (size_t arg = call->arg_count - 1; setup.known[arg]; arg--) call->fixed_args++;
    call->prepared = arena_copy(context->arena, &setup, sizeof setup);
    return true;
}

/* Flink gives some functions the patterns of DateTimeFormatter, and others those of SimpleDateFormat. */
static bool bind_pattern(const ExprContext *context, Expr *call, Error *err) {
    return bind_setup(context, call, (Setup){.compile = time_pattern_new}, err);
}

static bool bind_simple_pattern(const ExprContext *context, Expr *call, Error *err) {
    return bind_setup(context, call, (Setup){.compile = time_pattern_new_simple}, err);
}

static bool holds(Str text, const char *part) { return text.len && memmem(text.data, text.len, part, strlen(part)); }

/* PostgreSQL's functions of the same names take patterns that Java's would read as another day, or as none. Flink's
 * jobs often give TO_TIMESTAMP a YYYY, which does no harm with text in the standard spelling. */
static const char *misread_letters(Str text, bool is_date) {
    bool has_month = holds(text, "M"), has_minute = holds(text, "mm");
    if (holds(text, "DD") && !holds(text, "DDD") && (has_month || has_minute)) return "DD is the day of the year";
    if (is_date && holds(text, "YY") && has_month) return "YYYY is the year of the week";
    bool has_hour = holds(text, "H") || holds(text, "h");
    return holds(text, "yy") && has_minute && !has_month && !has_hour ? "mm is the minute" : NULL;
}

static bool bind_reading(const ExprContext *context, Expr *call, Error *err) {
    Str text;
    bool is_date = call->type->kind == TYPE_DATE;
    const char *cause =
        call->arg_count > 1 && expr_literal_str(call->args[1], &text) ? misread_letters(text, is_date) : NULL;
    if (!cause) return (is_date ? bind_simple_pattern : bind_pattern)(context, call, err);
    error_at(err, ERR_DATA, call->args[1]->position, "time pattern \"%s\": %s", excerpt(text).text, cause);
    return error_hint(err, "Patterns for reading are Java's, not PostgreSQL's. Write yyyy-MM-dd HH:mm:ss.");
}

static bool bind_zones(const ExprContext *context, Expr *call, Error *err) {
    return bind_setup(context, call, (Setup){0}, err);
}

static const Setup *row_setup(Row *row) {
    if (!row->memo) row->memo = arena_copy(row->arena, row->call->prepared, sizeof(Setup));
    for (size_t arg = 1; arg < row->call->arg_count - row->call->fixed_args; arg++)
        if (!setup_take(row->memo, row->arena, arg, arg_str(row, arg), row->err)) return NULL;
    return row->memo;
}

static bool give_formatted(Row *row, const TimePattern *pattern, Timestamp local, int64_t offset) {
    if (pattern)
        time_pattern_write(pattern, local, offset, &row->scratch);
    else
        write_timestamp(local, ' ', 0, &row->scratch);
    return give_scratch(row);
}

static Str input_text(const Row *row) { return str_trim(arg_str(row, 0)); }

static bool read_time(const Row *row, const TimePattern *pattern, ParsedTime *out) {
    return pattern ? time_pattern_parse(pattern, input_text(row), out) : parse_timestamp(input_text(row), out);
}

/* A year, or a year and month, stands for its first day. */
static bool read_partial_date(Str text, ParsedTime *out) {
    char whole[] = "0000-01-01";
    if (text.len != 4 && text.len != 7) return false;
    memcpy(whole, text.data, text.len);
    return parse_timestamp(str_of(whole), out);
}

static bool to_date(Row *row) {
    const Setup *setup = row_setup(row);
    if (!setup) return false;
    ParsedTime time;
    if (!read_time(row, setup->pattern, &time) && (setup->pattern || !read_partial_date(input_text(row), &time)))
        return give_null(row);
    return give_i64(row, floor_div(time.local, MICROS_PER_DAY));
}
ROW_KERNEL(to_date)

/* Text in the standard spelling is read whatever the pattern, as it is in Flink. */
static bool to_timestamp(Row *row) {
    const Setup *setup = row_setup(row);
    if (!setup) return false;
    ParsedTime time;
    if (!read_time(row, setup->pattern, &time) && !read_time(row, NULL, &time)) return give_null(row);
    const Zone *zone = setup->zones[1] ? setup->zones[1] : zone_utc();
    Timestamp value = row->out->type->kind == TYPE_TIMESTAMP ? time.local : parsed_instant(&time, zone);
    if (!timestamp_in_range(value)) return time_out_of_range(row->err);
    return give_i64(row, time_truncate(value, row->out->type->precision));
}
ROW_KERNEL(to_timestamp)

static bool unix_timestamp(Row *row) {
    const Setup *setup = row_setup(row);
    if (!setup) return false;
    ParsedTime time;
    if (!read_time(row, setup->pattern, &time)) return give_null(row);
    return give_i64(row, floor_div(parsed_instant(&time, row->call->zone), MICROS_PER_SECOND));
}
ROW_KERNEL(unix_timestamp)

static bool convert_tz(Row *row) {
    const Setup *setup = row_setup(row);
    if (!setup) return false;
    ParsedTime time;
    if (!read_time(row, NULL, &time)) return give_null(row);
    Timestamp local = zone_to_local(setup->zones[1], parsed_instant(&time, setup->zones[0]));
    return timestamp_in_range(local) ? give_formatted(row, NULL, local, 0) : time_out_of_range(row->err);
}
ROW_KERNEL(convert_tz)

static bool give_instant(Row *row, const TimePattern *pattern, Timestamp instant) {
    Timestamp local = zone_to_local(row->call->zone, instant);
    return give_formatted(row, pattern, local, local - instant);
}

static bool date_format(Row *row) {
    const Setup *setup = row_setup(row);
    if (!setup) return false;
    TypeKind kind = row->args[0].type->kind;
    if (kind == TYPE_TIMESTAMP_LTZ) return give_instant(row, setup->pattern, arg_i64(row, 0));
    ParsedTime time = {0};
    if (kind == TYPE_TIMESTAMP)
        time.local = arg_i64(row, 0);
    else if (!read_time(row, NULL, &time))
        return give_null(row);
    if (!time.has_offset) time.offset = time.local - zone_to_instant(row->call->zone, time.local);
    return give_formatted(row, setup->pattern, time.local, time.offset);
}
ROW_KERNEL(date_format)

/* A number of 10^-digits seconds, rounded down to a microsecond. */
static bool read_epoch(const Column *numbers, size_t row, int digits, Timestamp *out, Error *err) {
    Int128 value;
    if (type_is_floating(numbers->type)) {
        double number = column_f64(numbers)[row];
        if (!(fabs(number) < 1e30)) return time_out_of_range(err);
        Shortest written = shortest_f64(number); /* so that 1.001 is a whole millisecond, though its double is less */
        value = number < 0 ? -(Int128)written.digits : written.digits;
        digits -= written.exponent;
    } else {
        value = numbers->type->kind == TYPE_DECIMAL ? column_i128(numbers)[row] : column_i64(numbers)[row];
        digits += numbers->type->scale;
    }
    if (digits > 6) {
        Int128 unit = powers_of_ten[MIN(digits - 6, DECIMAL_MAX_PRECISION)];
        value = value / unit - (value % unit < 0);
    } else if (__builtin_mul_overflow(value, powers_of_ten[6 - digits], &value)) {
        return time_out_of_range(err);
    }
    *out = (Timestamp)value;
    if (value >= TIMESTAMP_MIN && value <= TIMESTAMP_MAX) return true;
    time_out_of_range(err);
    return error_hint(err, "Is the number in the unit that the call says: seconds, or milliseconds?");
}

static bool from_unixtime(Row *row) {
    const Setup *setup = row_setup(row);
    Timestamp instant = 0;
    return setup && read_epoch(row->args, row->index, 0, &instant, row->err) &&
           give_instant(row, setup->pattern, time_truncate(instant, 0));
}
ROW_KERNEL(from_unixtime)

static bool check_digits(int64_t digits, Span position, Error *err) {
    if (digits >= 0 && digits <= 9) return true;
    error_at(err, ERR_DATA, position, "the precision of TO_TIMESTAMP_LTZ must be from 0 to 9, not %lld",
             (long long)digits);
    return error_hint(err, "It is 0 for seconds, 3 for milliseconds and 6 for microseconds.");
}

static bool epoch_kernel(UNUSED Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, Error *err) {
    const int64_t *digits = call->arg_count > 1 ? column_i64(&args[1]) : NULL;
    const int64_t *integers = type_is_integer(args[0].type) ? column_i64(&args[0]) : NULL;
    int64_t *instants = column_i64(out);
    for (size_t i = 0; i < n; i++) {
        int64_t precision = digits ? digits[i] : 3;
        /* Whole milliseconds are the usual event time, and need none of the care below. */
        if (integers && precision == 3 && !__builtin_mul_overflow(integers[i], MICROS_PER_MILLI, &instants[i]) &&
            timestamp_in_range(instants[i]))
            continue;
        instants[i] = 0;
        if (column_is_null(out, i)) continue;
        if (!check_digits(precision, call->position, err) || !read_epoch(args, i, (int)precision, &instants[i], err))
            return false;
        instants[i] = time_truncate(instants[i], call->type->precision);
    }
    return true;
}

static bool bind_epoch(const ExprContext *context, Expr *call, Error *err) {
    int64_t digits = 3;
    if (call->arg_count > 1 && expr_literal_i64(call->args[1], &digits) &&
        !check_digits(digits, call->args[1]->position, err))
        return false;
    call->type = type_temporal(context->arena, TYPE_TIMESTAMP_LTZ, (int)MAX(digits, 3));
    return true;
}

static bool seconds_kernel(UNUSED Eval *eval, UNUSED const Expr *call, size_t n, const Column args[], Column *out,
                           Error *err) {
    int64_t *instants = column_i64(out);
    for (size_t i = 0; i < n; i++) {
        instants[i] = 0;
        if (column_valid(out, i) && !read_epoch(args, i, 0, &instants[i], err)) return false;
    }
    return true;
}

static bool unix_now_kernel(Eval *eval, UNUSED const Expr *call, size_t n, UNUSED const Column args[], Column *out,
                            UNUSED Error *err) {
    for (size_t i = 0; i < n; i++) column_i64(out)[i] = floor_div(eval->now, MICROS_PER_SECOND);
    return true;
}

static const Type finest_instant = {TYPE_TIMESTAMP_LTZ, .precision = 6};

const Function time_conversion_functions[] = {
    {.name = "date_format",
     .args = {ARG_TIMESTAMP, ARG_STRING},
     .result = &type_string,
     .kernel = date_format_kernel,
     .bind = bind_pattern,
     .usage = "DATE_FORMAT(time, pattern)",
     .help =
         "Writes a timestamp, or text that holds one, in a pattern of Java's DateTimeFormatter, with English names.",
     .example = {"DATE_FORMAT(TIMESTAMP '2026-03-02 08:00:00', 'EEE d MMM yyyy, h:mm a')", "Mon 2 Mar 2026, 8:00 AM"}},
    {.name = "date_format",
     .args = {ARG_STRING, ARG_STRING},
     .result = &type_string,
     .kernel = date_format_kernel,
     .bind = bind_pattern},
    {.name = "to_date",
     .args = {ARG_STRING, ARG_STRING},
     .optional = 1,
     .result = &type_date,
     .kernel = to_date_kernel,
     .bind = bind_reading,
     .usage = "TO_DATE(text[, pattern])",
     .help = "Reads a date; NULL when the text is not one.",
     .example = {"TO_DATE('02/03/2026', 'dd/MM/yyyy')", "2026-03-02"}},
    {.name = "to_timestamp",
     .args = {ARG_NUMBER},
     .result = &finest_instant,
     .kernel = seconds_kernel,
     .usage = "TO_TIMESTAMP(seconds)",
     .help = "The moment that is so many seconds after 1970, as a TIMESTAMP_LTZ(6).",
     .example = {"TO_TIMESTAMP(1772438400.5)", "2026-03-02 08:00:00.500000"}},
    {.name = "to_timestamp",
     .args = {ARG_STRING, ARG_STRING},
     .optional = 1,
     .result = &type_timestamp,
     .kernel = to_timestamp_kernel,
     .bind = bind_reading,
     .usage = "TO_TIMESTAMP(text[, pattern])",
     .help = "Reads a TIMESTAMP(3) as it is written, without any offset; NULL when the text is not one.",
     .example = {"TO_TIMESTAMP('20260302 0800', 'yyyyMMdd HHmm')", "2026-03-02 08:00:00.000"}},
    {.name = "to_timestamp_ltz",
     .args = {ARG_NUMBER, ARG_INTEGER},
     .optional = 1,
     .kernel = epoch_kernel,
     .bind = bind_epoch,
     .usage = "TO_TIMESTAMP_LTZ(number[, precision])",
     .help = "The moment that is so many milliseconds after 1970; with precision 0, seconds, and with 6, microseconds.",
     .example = {"TO_TIMESTAMP_LTZ(1772438400, 0)", "2026-03-02 08:00:00.000"}},
    {.name = "to_timestamp_ltz",
     .args = {ARG_STRING, ARG_STRING, ARG_STRING},
     .optional = 2,
     .result = &type_timestamp_ltz,
     .kernel = to_timestamp_kernel,
     .bind = bind_reading,
     .usage = "TO_TIMESTAMP_LTZ(text[, pattern[, zone]])",
     .help = "Reads a moment, by the text's own offset, or else in the zone, which is UTC unless given.",
     .example = {"TO_TIMESTAMP_LTZ('2026-03-02 17:00', 'yyyy-MM-dd HH:mm', 'Asia/Tokyo')", "2026-03-02 08:00:00.000"}},
    {.name = "from_unixtime",
     .args = {ARG_NUMBER, ARG_STRING},
     .optional = 1,
     .result = &type_string,
     .kernel = from_unixtime_kernel,
     .bind = bind_simple_pattern,
     .usage = "FROM_UNIXTIME(seconds[, pattern])",
     .help = "Writes seconds since 1970 as a time in the job's time zone.",
     .example = {"FROM_UNIXTIME(44)", "1970-01-01 00:00:44"}},
    {.name = "unix_timestamp",
     .args = {ARG_STRING, ARG_STRING},
     .optional = 1,
     .result = &type_bigint,
     .kernel = unix_timestamp_kernel,
     .bind = bind_simple_pattern,
     .usage = "UNIX_TIMESTAMP([text[, pattern]])",
     .help = "The seconds from 1970 to now, or to a time read in the job's time zone; NULL when the text is not one.",
     .example = {"UNIX_TIMESTAMP('2026-03-02 08:00:00')", "1772438400"}},
    {.name = "unix_timestamp", .is_volatile = true, .result = &type_bigint, .kernel = unix_now_kernel},
    {.name = "convert_tz",
     .args = {ARG_STRING, ARG_STRING, ARG_STRING},
     .result = &type_string,
     .kernel = convert_tz_kernel,
     .bind = bind_zones,
     .usage = "CONVERT_TZ(text, from_zone, to_zone)",
     .help = "What the clocks of one zone show when those of another show the given time.",
     .example = {"CONVERT_TZ('2026-03-02 08:00:00', 'UTC', 'America/Los_Angeles')", "2026-03-02 00:00:00"}},
    {0},
};
