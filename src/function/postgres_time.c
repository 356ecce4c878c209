/* postgres_time.c: AT TIME ZONE and TO_CHAR, after PostgreSQL's manual, sections 9.8 and 9.9.4. */
#include <ctype.h>

#include "column/time_text.h"
#include "function/call.h"
#include "function/rowwise.h"
#include "function/time_unit.h"

/* As in PostgreSQL, a date or text stands for a moment in the session's zone. */
static bool timestamp_arg(const ExprContext *context, Expr *call, size_t index, Error *err) {
    static const Type instant = {TYPE_TIMESTAMP_LTZ, .precision = 6};
    const Expr *arg = call->args[index];
    if (type_is_timestamp(arg->type)) return true;
    if (arg->type->kind == TYPE_DATE || arg->type->kind == TYPE_NULL || literal_is_quoted(arg))
        return call_cast_arg(context, call, index, &instant, err);
    error_at(err, ERR_UNSUPPORTED, arg->position, "%s of %s is not supported", index ? "AT TIME ZONE" : "TO_CHAR",
             type_name(arg->type).text);
    return error_hint(err, index ? "It takes a timestamp or a date."
                                 : "It takes a timestamp or a date. PRINTF formats numbers.");
}

/* To PostgreSQL, '+02' is west of Greenwich and 'CET' has no summer time. To Flink, neither is so. */
static const Zone *find_place(Str name, Error *err) {
    if (str_equal_nocase(name, STR("UTC")) || str_equal_nocase(name, STR("GMT"))) return zone_utc();
    if (name.len && memchr(name.data, '/', name.len)) return zone_find(name, err);
    error_set(err, ERR_UNSUPPORTED, "AT TIME ZONE '%s' is not supported", excerpt(name).text);
    error_hint(err, "Give 'UTC' or a place such as 'Europe/Berlin', not an offset or an abbreviation.");
    return NULL;
}

/* Of a time that the clocks show twice, the second. */
static Timestamp later_instant(const Zone *zone, Timestamp local) {
    Timestamp first = zone_to_instant(zone, local), tomorrow = first + MICROS_PER_DAY;
    Timestamp second = local - (zone_to_local(zone, tomorrow) - tomorrow);
    return zone_to_local(zone, second) == local ? second : first;
}

static bool at_time_zone(Row *row) {
    const Zone *zone = row->call->prepared ? row->call->prepared : find_place(arg_str(row, 0), row->err);
    if (!zone) return false;
    Timestamp time = (row->out->type->kind == TYPE_TIMESTAMP ? zone_to_local : later_instant)(zone, arg_i64(row, 1));
    return timestamp_in_range(time) ? give_i64(row, time) : time_out_of_range(row->err);
}
ROW_KERNEL(at_time_zone)

static bool bind_at_time_zone(const ExprContext *context, Expr *call, Error *err) {
    if (!timestamp_arg(context, call, 1, err)) return false;
    const Type *from = call->args[1]->type;
    call->type = type_temporal(context->arena, from->kind == TYPE_TIMESTAMP ? TYPE_TIMESTAMP_LTZ : TYPE_TIMESTAMP,
                               from->precision);
    Str name;
    return !expr_literal_str(call->args[0], &name) || (call->prepared = find_place(name, err)) != NULL;
}

typedef enum {
    YEAR,
    SHORT_YEAR,
    ISO_YEAR,
    QUARTER,
    MONTH,
    WEEK,
    ISO_WEEK,
    DAY,
    YEAR_DAY,
    WEEKDAY,
    ISO_WEEKDAY,
    HOUR_12,
    HOUR_24,
    MINUTE,
    SECOND,
    DAY_SECOND,
    MILLISECOND,
    MICROSECOND,
    OFFSET,
    NAME,
    REFUSED,
} Part;

typedef struct {
    const char *spelling; /* it may also be all in lower case, and a name may have one capital */
    Part part;
    int width;
    const char *java; /* the pattern that writes a name */
} Code;

/* A longer one comes before its own start. */
static const Code codes[] = {
    {"YYYY", YEAR, 4},          {"YY", SHORT_YEAR, 2},    {"IYYY", ISO_YEAR, 4},
    {"IW", ISO_WEEK, 2},        {"IDDD", REFUSED},        {"ID", ISO_WEEKDAY, 1},
    {"MONTH", NAME, 9, "MMMM"}, {"MON", NAME, 0, "MMM"},  {"MM", MONTH, 2},
    {"MI", MINUTE, 2},          {"MS", MILLISECOND, 3},   {"DAY", NAME, 9, "EEEE"},
    {"DY", NAME, 0, "EEE"},     {"DDD", YEAR_DAY, 3},     {"DD", DAY, 2},
    {"D", WEEKDAY, 1},          {"HH24", HOUR_24, 2},     {"HH12", HOUR_12, 2},
    {"HH", HOUR_12, 2},         {"SSSSS", DAY_SECOND, 1}, {"SSSS", DAY_SECOND, 1},
    {"SS", SECOND, 2},          {"US", MICROSECOND, 6},   {"AM", NAME, 0, "a"},
    {"PM", NAME, 0, "a"},       {"Q", QUARTER, 1},        {"WW", WEEK, 2},
    {"OF", OFFSET, 2},
};

typedef enum { UPPER, LOWER, CAPITALISED } Casing;

/* A code, or else text that stands for itself. */
typedef struct {
    const Code *code;
    const TimePattern *name;
    Casing casing;
    bool trimmed; /* by FM */
    Str text;
} Piece;

typedef struct {
    Str text;
    Piece *pieces;
    size_t count;
} Template;

static bool take_code(Str *rest, const char *spelling, Casing casing) {
    size_t len = strlen(spelling);
    if (rest->len < len) return false;
    for (size_t i = 0; i < len; i++)
        if (rest->data[i] != (casing == UPPER || (casing == CAPITALISED && !i) ? spelling[i] : tolower(spelling[i])))
            return false;
    *rest = str_from(*rest, len);
    return true;
}

static bool read_code(Arena *arena, Str *rest, Piece *piece, Error *err) {
    piece->trimmed = take_code(rest, "FM", UPPER) || take_code(rest, "FM", LOWER);
    for (const Code *code = codes; code < codes + COUNT_OF(codes); code++) {
        bool has_capital = code->java && strlen(code->java) > 1;
        for (Casing casing = UPPER; casing <= (has_capital ? CAPITALISED : LOWER); casing++) {
            if (!take_code(rest, code->spelling, casing)) continue;
            piece->code = code;
            piece->casing = casing;
            if (code->java) piece->name = time_pattern_new(arena, str_of(code->java), err);
            return code->part != REFUSED;
        }
    }
    return false;
}

static const Template *read_template(Arena *arena, Str text, Error *err) {
    Template *template = ARENA_NEW(arena, Template);
    template->text = text;
    bool quoted = false;
    for (Str rest = text; rest.len;) {
        Str start = rest;
        Piece piece = {0};
        if (rest.data[0] == '"') {
            quoted = !quoted;
            rest = str_from(rest, 1);
            continue;
        }
        if (quoted || !isalpha((unsigned char)rest.data[0])) {
            size_t escape = rest.data[0] == '\\' && rest.len > 1 && (quoted || rest.data[1] == '"');
            piece.text = str_slice(rest, escape, escape + 1);
            rest = str_from(rest, escape + 1);
        } else if (!read_code(arena, &rest, &piece, err)) {
            error_set(err, ERR_UNSUPPORTED, "the pattern of TO_CHAR is not supported from \"%s\" on",
                      excerpt(start).text);
            error_hint(err, "Write it as in YYYY-MM-DD\"T\"HH24:MI:SS.MS, with other letters in double quotes.");
            return NULL;
        }
        ARENA_PUSH(arena, template->pieces, template->count, piece);
    }
    return template;
}

static int64_t part_value(Part part, Timestamp local) {
    int64_t days = floor_div(local, MICROS_PER_DAY), micros = floor_mod(local, MICROS_PER_DAY);
    Date date = date_from_days(days);
    int year = date.year ? date.year : 1; /* 1 BC */
    switch (part) {
    case YEAR: return year;
    case SHORT_YEAR: return year % 100;
    case ISO_YEAR: return iso_week(days).year;
    case QUARTER: return (date.month + 2) / 3;
    case MONTH: return date.month;
    case WEEK: return (day_of_year(days) + 6) / 7;
    case ISO_WEEK: return iso_week(days).week;
    case DAY: return date.day;
    case YEAR_DAY: return day_of_year(days);
    case WEEKDAY: return day_of_week(days) % 7 + 1;
    case ISO_WEEKDAY: return day_of_week(days);
    case HOUR_12: return (micros / MICROS_PER_HOUR + 11) % 12 + 1;
    case HOUR_24: return micros / MICROS_PER_HOUR;
    case MINUTE: return micros / MICROS_PER_MINUTE % 60;
    case SECOND: return micros / MICROS_PER_SECOND % 60;
    case DAY_SECOND: return micros / MICROS_PER_SECOND;
    case MILLISECOND: return micros % MICROS_PER_SECOND / MICROS_PER_MILLI;
    default: return micros % MICROS_PER_SECOND;
    }
}

static void write_piece(const Piece *piece, Timestamp local, int64_t offset, Buf *out) {
    const Code *code = piece->code;
    int width = piece->trimmed && code->part != MILLISECOND && code->part != MICROSECOND ? 0 : code->width;
    if (code->part == OFFSET) {
        int minutes = (int)llabs(offset / MICROS_PER_MINUTE);
        buf_printf(out, "%c%0*d", offset < 0 ? '-' : '+', width, minutes / 60);
        if (minutes % 60) buf_printf(out, ":%02d", minutes % 60);
        return;
    }
    if (code->part != NAME) {
        buf_printf(out, "%0*lld", width, (long long)part_value(code->part, local));
        return;
    }
    size_t start = out->len;
    time_pattern_write(piece->name, local, offset, out);
    for (size_t i = start; i < out->len && piece->casing != CAPITALISED; i++)
        out->data[i] = (char)(piece->casing == UPPER ? toupper : tolower)(out->data[i]);
    while (out->len - start < (size_t)width) buf_putc(out, ' ');
}

static bool to_char(Row *row) {
    Str text = arg_str(row, 1);
    if (!text.len) return give_null(row);
    const Template *template = row->call->prepared ? row->call->prepared : row->memo;
    if (!template || !str_equal(template->text, text))
        template = row->memo = (void *)read_template(row->arena, text, row->err);
    if (!template) return false;
    Timestamp time = arg_i64(row, 0), local = time_to_local(row->args[0].type, row->call->zone, time);
    for (const Piece *piece = template->pieces; piece < template->pieces + template->count; piece++) {
        if (piece->code)
            write_piece(piece, local, local - time, &row->scratch);
        else
            buf_put(&row->scratch, piece->text);
    }
    return give_scratch(row);
}
ROW_KERNEL(to_char)

static bool bind_to_char(const ExprContext *context, Expr *call, Error *err) {
    Str text;
    if (!timestamp_arg(context, call, 0, err)) return false;
    return !expr_literal_str(call->args[1], &text) ||
           (call->prepared = read_template(context->arena, text, err)) != NULL;
}

const Function postgres_time_functions[] = {
    {.name = "timezone",
     .args = {ARG_STRING, ARG_ANY},
     .kernel = at_time_zone_kernel,
     .bind = bind_at_time_zone,
     .usage = "time AT TIME ZONE zone, TIMEZONE(zone, time)",
     .help =
         "What the zone's clocks show at a TIMESTAMP_LTZ, or the moment at which they show a TIMESTAMP; of two, the "
         "later. The zone is 'UTC' or a place.",
     .example = {"TO_TIMESTAMP(1772438400) AT TIME ZONE 'Asia/Tokyo'", "2026-03-02 17:00:00.000000"}},
    {.name = "to_char",
     .args = {ARG_ANY, ARG_STRING},
     .result = &type_string,
     .kernel = to_char_kernel,
     .bind = bind_to_char,
     .usage = "TO_CHAR(time, pattern)",
     .help =
         "Writes a timestamp or a date in PostgreSQL's patterns: YYYY, YY, IYYY, Q, MM, Month, Mon, WW, IW, DDD, DD, "
         "D, ID, Day, Dy, HH24, HH12, HH, AM, PM, MI, SS, SSSS, MS, US and OF, each also after FM. Other letters go "
         "in double quotes.",
     .example = {"TO_CHAR(TIMESTAMP '2026-03-02 08:05:00', 'Dy FMDD Mon YYYY, HH24:MI')", "Mon 2 Mar 2026, 08:05"}},
    {0},
};
