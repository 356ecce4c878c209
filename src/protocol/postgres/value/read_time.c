/* read_time.c: dates and times in the spellings that PostgreSQL takes (its manual, 8.5.1), but for those that read the
 * clock and for abbreviations of zones. 03/04/2026 is refused until DateStyle has been set. */
#include "protocol/postgres/value/parts.h"

typedef struct {
    int value;
    size_t width;
} Number;

typedef struct {
    Number numbers[3]; /* of the date, as they came */
    size_t number_count;
    int named_month;
    bool has_clock, has_offset, before_christ, out_of_range;
    int64_t clock, offset;
    const Zone *zone;
} Parts;

static bool take(Str *rest, const char *any_of) {
    if (!rest->len || !strchr(any_of, rest->data[0])) return false;
    *rest = str_from(*rest, 1);
    return true;
}

static Number take_number(Str *rest) {
    Number number = {0};
    for (; number.width < MIN(rest->len, 9) && is_digit(rest->data[number.width]); number.width++)
        number.value = number.value * 10 + rest->data[number.width] - '0';
    *rest = str_from(*rest, number.width);
    return number;
}

static size_t date_parts(const Parts *parts) { return parts->number_count + (parts->named_month > 0); }

static int64_t take_fraction(Str *rest) {
    int64_t tenths_of_micros = 0, place = 10 * MICROS_PER_SECOND;
    bool more = false;
    for (; rest->len && is_digit(rest->data[0]); *rest = str_from(*rest, 1)) {
        place /= 10;
        tenths_of_micros += place * (rest->data[0] - '0');
        more |= !place && rest->data[0] != '0';
    }
    return (tenths_of_micros + 4 + (more || tenths_of_micros / 10 % 2)) / 10; /* a tie goes to even */
}

static bool set_clock(Parts *parts, int hour, int minute, int second, Str *rest) {
    if (parts->has_clock) return false;
    parts->has_clock = true;
    parts->clock = hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND;
    if (take(rest, ".")) parts->clock += take_fraction(rest);
    parts->out_of_range |= minute > 59 || second > 60 || parts->clock > MICROS_PER_DAY;
    return true;
}

static bool take_numeric_part(Str *rest, bool wants_date, Parts *parts) {
    Number first = take_number(rest);
    if (take(rest, ":")) {
        Number minute = take_number(rest);
        bool has_second = take(rest, ":");
        Number second = has_second ? take_number(rest) : (Number){0};
        return minute.width && (has_second || !str_starts_with(*rest, STR("."))) &&
               set_clock(parts, first.value, minute.value, second.value, rest);
    }
    int high = first.value / 10000, middle = first.value / 100 % 100, low = first.value % 100;
    if (first.width == 6 && (!wants_date || date_parts(parts) == 3)) return set_clock(parts, high, middle, low, rest);
    if (date_parts(parts) == 3) return false;
    if (first.width == 8 && !date_parts(parts)) {
        memcpy(parts->numbers, (Number[]){{high, 4}, {middle, 2}, {low, 2}}, sizeof parts->numbers);
        parts->number_count = 3;
        return true;
    }
    parts->numbers[parts->number_count++] = first;
    if (date_parts(parts) < 3) take(rest, "-/.");
    return true;
}

/* From 1, for a whole name or its first three letters; 0 for none. */
static int find_name(Str names, Str word) {
    Str name;
    for (int i = 1; str_next_part(&names, '|', &name); i++)
        if (str_equal_nocase(word, name) || str_equal_nocase(word, str_slice(name, 0, MIN(name.len, 3)))) return i;
    return 0;
}

static bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

static bool take_zone(Str *rest, Parts *parts) {
    Str name;
    Error unknown;
    if (parts->zone || !str_next_part(rest, ' ', &name)) return false;
    if (memchr(name.data, '/', name.len) || find_name(STR("Z|UTC|GMT"), name)) parts->zone = zone_find(name, &unknown);
    return parts->zone != NULL;
}

static bool take_word(Str *rest, Parts *parts) {
    Str word = {rest->data, 0};
    while (word.len < rest->len && is_letter(rest->data[word.len])) word.len++;
    int month =
        find_name(STR("January|February|March|April|May|June|July|August|September|October|November|December"), word);
    int half = find_name(STR("AM|PM"), word), era = find_name(STR("AD|BC"), word);
    if (!month && !half && !era && !find_name(STR("T|Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday"), word))
        return take_zone(rest, parts);
    *rest = str_from(*rest, word.len);
    parts->before_christ |= era == 2;
    if (month) {
        if (parts->named_month || date_parts(parts) == 3) return false;
        parts->named_month = month;
        if (date_parts(parts) < 3) take(rest, "-/.");
    }
    if (half) {
        parts->out_of_range |= parts->clock >= 13 * MICROS_PER_HOUR;
        parts->clock = parts->clock % (12 * MICROS_PER_HOUR) + (half - 1) * 12 * MICROS_PER_HOUR;
    }
    return !half || parts->has_clock;
}

static bool read_parts(Str rest, bool wants_date, Parts *parts) {
    while (rest.len) {
        if (take(&rest, " ,\t\n\r")) continue;
        if (is_digit(rest.data[0])) {
            if (!take_numeric_part(&rest, wants_date, parts)) return false;
        } else if (is_letter(rest.data[0])) {
            if (!take_word(&rest, parts)) return false;
        } else if (parts->has_offset || !(parts->has_offset = zone_take_offset(&rest, &parts->offset))) {
            return false;
        }
    }
    if (parts->zone && parts->has_offset) return false;
    return date_parts(parts) == 3 ? wants_date || parts->has_clock
                                  : !date_parts(parts) && !wants_date && parts->has_clock;
}

/* False if the order is open. */
static bool arrange(const Parts *parts, DateOrder order, Date *out) {
    const Number *numbers = parts->numbers;
    bool year_first = numbers[0].width > 2;
    Number year = numbers[year_first ? 0 : parts->number_count - 1];
    if (parts->named_month)
        *out = (Date){year.value, parts->named_month, numbers[year_first].value};
    else if (year_first)
        *out = (Date){year.value, numbers[1].value, numbers[2].value};
    else
        *out = (Date){year.value, numbers[order == DATE_ORDER_DMY].value, numbers[order != DATE_ORDER_DMY].value};
    if (year.width <= 2 && !parts->before_christ) out->year += year.value < 70 ? 2000 : 1900;
    if (parts->before_christ) out->year = out->year ? 1 - out->year : -1;
    return year_first || parts->named_month || order != DATE_ORDER_UNKNOWN;
}

static bool fail_range(Str text, PgFailure *failure) {
    return pg_fail(failure, "22008", "date/time field value out of range: \"%s\"", excerpt(text).text);
}

static bool parse_any(const PgReader *reader, Str text, ParsedTime *out, const Zone **zone, PgFailure *failure) {
    bool wants_date = reader->shape.scalar->kind != TYPE_TIME;
    if (wants_date && str_equal_nocase(text, STR("epoch"))) text = STR("1970-01-01 00:00Z");
    if (str_equal_nocase(text, STR("infinity")) || str_equal_nocase(text, STR("-infinity")))
        return fail_range(text, failure);
    Parts parts = {0};
    if (!read_parts(text, wants_date, &parts)) return pg_fail_syntax(reader, text, failure);
    Date date = {1970, 1, 1};
    if (wants_date && !arrange(&parts, reader->style->date_order, &date)) {
        pg_fail(failure, "22007", "\"%s\" does not begin with the year, and DateStyle has not been set",
                excerpt(text).text);
        return error_hint(&failure->error, "Say which comes first with SET DateStyle = 'ISO, DMY' or 'ISO, MDY'.");
    }
    if (parts.out_of_range || !date_is_valid(date)) return fail_range(text, failure);
    if (reader->shape.scalar->kind == TYPE_DATE) parts.clock = 0;
    *out =
        (ParsedTime){date_to_days(date) * MICROS_PER_DAY + parts.clock, parts.offset, .has_offset = parts.has_offset};
    if (parts.zone) *zone = parts.zone;
    return true;
}

bool pg_parse_time(const PgReader *reader, Str text, int64_t *out, PgFailure *failure) {
    TypeKind kind = reader->shape.scalar->kind;
    const Zone *zone = reader->style->zone;
    ParsedTime time;
    bool plain = kind != TYPE_TIME && parse_timestamp(text, &time) && time.fraction_digits <= 6;
    if (!plain && !parse_any(reader, text, &time, &zone, failure)) return false;
    /* Only timestamptz heeds a zone. */
    *out = kind == TYPE_TIMESTAMP_LTZ ? parsed_instant(&time, zone)
           : kind == TYPE_DATE        ? floor_div(time.local, MICROS_PER_DAY)
                                      : time.local;
    return true;
}
