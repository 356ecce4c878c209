/* setting_table.c: declares each PostgreSQL setting, and reads its values. */
#include "protocol/postgres/setting_table.h"

#include <math.h>
#include <stdio.h>

#include "column/number_text.h"
#include "sql/parser.h"

enum { MOST_NAME_BYTES = 63 };

static bool fail_invalid(const PgChange *change) {
    return pg_fail(change->failure, "22023", "invalid value for parameter \"%s\": \"%s\"", change->type->name,
                   excerpt(change->value).text);
}

static bool refuse(const PgChange *change) {
    pg_fail(change->failure, "0A000", "%s \"%s\" is not supported", change->type->name, excerpt(change->value).text);
    return error_hint(&change->failure->error, "%s", change->type->help);
}

static bool show(const PgChange *change, Str spelling) {
    buf_put(change->shown, spelling);
    return true;
}

static bool take_fallback(const PgChange *change) {
    Str fallback = str_of(change->type->fallback);
    bool wanted, given;
    if (pg_parse_bool(fallback, &wanted) && pg_parse_bool(change->value, &given) && given == wanted)
        return show(change, fallback);
    return str_equal_nocase(change->value, fallback) ? show(change, fallback) : refuse(change);
}

static bool take_name(const PgChange *change) {
    for (size_t i = 0; i < MIN(change->value.len, MOST_NAME_BYTES); i++) {
        char c = change->value.data[i];
        buf_putc(change->shown, (char)(c >= ' ' && c <= '~' ? c : '?'));
    }
    return true;
}

static bool take_flag(const PgChange *change, bool *out) {
    bool flag;
    if (!pg_parse_bool(change->value, &flag)) return fail_invalid(change);
    *out = flag;
    return show(change, flag ? STR("on") : STR("off"));
}

static bool take_any_flag(const PgChange *change) { return take_flag(change, &(bool){false}); }
static bool take_read_only(const PgChange *change) { return take_flag(change, &change->behaviour->read_only); }

static bool take_encoding(const PgChange *change) {
    if (choices_find("UTF8|UTF-8|UTF_8|'UTF-8'|UNICODE", change->value) >= 0) return show(change, STR("UTF8"));
    /* This asks for no conversion. psql sends it in the C locale. */
    return str_equal_nocase(change->value, STR("SQL_ASCII")) ? show(change, STR("SQL_ASCII")) : refuse(change);
}

static bool take_messages(const PgChange *change) {
    static const char *const levels[] = {"error",  "warning", "notice", "log",   "debug1",
                                         "debug2", "debug3",  "debug4", "debug5"};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (!str_equal_nocase(change->value, str_of(levels[i]))) continue;
        change->behaviour->shows_warnings = i >= 1;
        change->behaviour->shows_notices = i >= 2;
        return show(change, str_of(levels[i]));
    }
    return fail_invalid(change);
}

static bool take_date_style(const PgChange *change) {
    DateOrder order = change->behaviour->style.date_order;
    Str rest = change->value;
    for (Str word; str_next_part(&rest, ',', &word);) {
        if (choices_find("DMY|Euro|European", str_trim(word)) >= 0)
            order = DATE_ORDER_DMY;
        else if (choices_find("MDY|US|NonEuro|NonEuropean", str_trim(word)) >= 0)
            order = DATE_ORDER_MDY;
        else if (choices_find("YMD", str_trim(word)) >= 0)
            order = DATE_ORDER_UNKNOWN;
        else if (choices_find("ISO", str_trim(word)) < 0)
            return refuse(change);
    }
    change->behaviour->style.date_order = order;
    return show(change, order == DATE_ORDER_DMY   ? STR("ISO, DMY")
                        : order == DATE_ORDER_MDY ? STR("ISO, MDY")
                                                  : STR("ISO, YMD"));
}

static bool take_float_digits(const PgChange *change) {
    int64_t digits;
    if (parse_i64(change->value, &digits) != NUMBER_OK || digits < -15 || digits > 3) return fail_invalid(change);
    change->behaviour->style.extra_float_digits = (int)digits;
    write_i64(digits, change->shown);
    return true;
}

static bool take_isolation(const PgChange *change) {
    if (str_equal_nocase(change->value, STR("read uncommitted"))) return show(change, STR("read uncommitted"));
    return take_fallback(change);
}

static bool take_search_path(const PgChange *change) {
    bool has_public = false;
    Str rest = change->value;
    for (Str name; str_next_part(&rest, ',', &name);) {
        int place = choices_find("public|\"public\"|$user|\"$user\"|pg_catalog|\"pg_catalog\"|pg_temp", str_trim(name));
        if (place < 0) return refuse(change);
        has_public |= place < 2;
    }
    return has_public ? show(change, change->value) : refuse(change);
}

static const struct {
    const char *name;
    int64_t millis;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}, {"", 1}};

void pg_write_millis(int64_t millis, Buf *out) {
    size_t unit = 0;
    while (millis % units[unit].millis) unit++;
    buf_printf(out, "%lld%s", (long long)(millis / units[unit].millis), millis ? units[unit].name : "");
}

static bool take_millis(const PgChange *change, int64_t *out) {
    Str text = str_trim(change->value);
    size_t split = text.len, unit = 0;
    while (split && text.data[split - 1] >= 'a') split--;
    while (unit < COUNT_OF(units) && !str_equal(str_from(text, split), str_of(units[unit].name))) unit++;
    double count;
    if (unit == COUNT_OF(units) || parse_f64(str_trim(str_slice(text, 0, split)), &count) != NUMBER_OK)
        return fail_invalid(change);
    count *= (double)units[unit].millis;
    if (!(count >= 0 && count <= INT32_MAX)) return fail_invalid(change);
    *out = llrint(count);
    pg_write_millis(*out, change->shown);
    return true;
}

static bool take_any_duration(const PgChange *change) { return take_millis(change, &(int64_t){0}); }

static bool take_timeout(const PgChange *change) {
    int64_t millis = 0;
    if (!take_millis(change, &millis)) return false;
    char text[32];
    (void)snprintf(text, sizeof text, "%lld ms", (long long)millis);
    if (!session_set(change->session, STR("query.timeout"), str_of(text), &change->failure->error)) return false;
    change->behaviour->timeout = session_timeout(change->session);
    return true;
}

static void write_offset(char sign, int64_t offset, Buf *out) {
    int minutes = (int)(llabs(offset) / MICROS_PER_MINUTE);
    buf_printf(out, "%c%02d", sign, minutes / 60);
    if (minutes % 60) buf_printf(out, ":%02d", minutes % 60);
}

static void write_fixed_zone(int64_t east, Buf *out) {
    buf_putc(out, '<');
    write_offset(east < 0 ? '-' : '+', east, out);
    buf_putc(out, '>');
    write_offset(east < 0 ? '+' : '-', east, out);
}

void pg_write_zone(const Zone *zone, Buf *out) {
    if (zone_is_fixed(zone) && zone_to_local(zone, 0) && !strchr(zone_name(zone), '/'))
        write_fixed_zone(zone_to_local(zone, 0), out);
    else
        buf_puts(out, zone_name(zone));
}

/* POSIX's form, such as GMT-02:00, <+02>-02 or +05:30, counts hours to the west. JDBC sends it. */
static bool parse_posix_zone(Str text, int64_t *east) {
    const char *close = text.len && text.data[0] == '<' ? memchr(text.data, '>', text.len) : NULL;
    size_t at = close ? (size_t)(close - text.data) + 1 : 0;
    while (!close && at < text.len && (text.data[at] | 0x20) >= 'a' && (text.data[at] | 0x20) <= 'z') at++;
    char spelt[16];
    Str offset = str_from(text, at);
    if (!offset.len || offset.len + 2 > sizeof spelt) return false;
    (void)snprintf(spelt, sizeof spelt, "%s%.*s", is_digit(offset.data[0]) ? "+" : "", STR_ARG(offset));
    offset = str_of(spelt);
    if (!zone_take_offset(&offset, east) || offset.len) return false;
    *east = -*east;
    return true;
}

/* A bare number counts hours to the east, as does what SET TIME ZONE INTERVAL gives. */
static bool parse_eastward_zone(Str text, int64_t *east) {
    if (str_starts_with(text, STR("INTERVAL "))) {
        Int128 months, micros;
        if (!sql_read_interval(str_from(text, 9), &months, &micros) || months) return false;
        *east = (int64_t)MIN(MAX(micros, -MICROS_PER_DAY), MICROS_PER_DAY);
        return true;
    }
    double hours;
    if (parse_f64(text, &hours) != NUMBER_OK || !(fabs(hours) <= 24)) return false;
    *east = llrint(hours * 3600) * MICROS_PER_SECOND;
    return true;
}

static bool take_zone(const PgChange *change) {
    int64_t east = 0;
    bool eastward = parse_eastward_zone(change->value, &east);
    bool fixed = eastward || parse_posix_zone(change->value, &east);
    if (east % MICROS_PER_MINUTE) return refuse(change);
    Buf name = {0};
    if (fixed)
        write_offset(east < 0 ? '-' : '+', east, &name);
    else
        buf_put(&name, change->value);
    bool known = session_set(change->session, STR("table.local-time-zone"), buf_str(&name), &change->failure->error);
    buf_free(&name);
    if (!known) {
        change->failure->sqlstate = "22023";
        return false;
    }
    const Zone *zone = change->behaviour->style.zone = session_zone(change->session);
    if (eastward)
        write_fixed_zone(east, change->shown);
    else
        buf_put(change->shown, fixed ? change->value : str_of(zone_name(zone)));
    return true;
}

#define ISOLATION_HELP "Each SELECT has its own snapshot, which is the level READ COMMITTED."

const PgSettingType pg_setting_types[] = {
    {"application_name", "", take_name, true, "The name that the client gives itself."},
    {"array_nulls", "on", take_fallback, false, "NULL in an array is always a null value."},
    {"block_size", "8192", NULL, false, "PostgreSQL's usual size of a block."},
    {"bytea_output", "hex", take_fallback, false, "Bytes are always written in hex."},
    {"client_encoding", "UTF8", take_encoding, true, "Text is always UTF-8."},
    {"client_min_messages", "notice", take_messages, false, "The least level of the messages that are sent."},
    {"DateStyle", "ISO, YMD", take_date_style, true, "Dates are written as ISO. DMY or MDY lets 03/04/2026 be read."},
    {"default_transaction_deferrable", "off", take_any_flag, false, "Has no effect at the level READ COMMITTED."},
    {"default_transaction_isolation", "read committed", take_isolation, false, ISOLATION_HELP},
    {"default_transaction_read_only", "off", take_any_flag, true, "Whether a new transaction is read-only."},
    {"extra_float_digits", "1", take_float_digits, false,
     "Above 0, a float is written so that it reads back the same."},
    {"idle_in_transaction_session_timeout", "0", take_fallback, false, "An idle transaction is never ended."},
    {"idle_session_timeout", "0", take_fallback, false, "An idle session is never ended."},
    {"in_hot_standby", "off", NULL, true, "The server is not a standby."},
    {"integer_datetimes", "on", NULL, true, "Binary times are integers."},
    {"IntervalStyle", "postgres", take_fallback, true, "Intervals are always written in the style postgres."},
    {"is_superuser", "off", NULL, true, "There are no superusers; an administrator has a grant."},
    {"jit", "off", take_fallback, false, "Queries are not compiled to machine code."},
    {"lc_collate", "C", NULL, false, "Text sorts by code point."},
    {"lc_ctype", "C.UTF-8", NULL, false, "Letters have the cases that Unicode gives them."},
    {"lc_messages", "C", take_fallback, false, "Messages are in English."},
    {"lock_timeout", "0", take_any_duration, false, "No statement waits for a lock, so any limit is kept."},
    {"max_identifier_length", "63", NULL, false, "The length of a name that PostgreSQL's clients expect."},
    {"max_index_keys", "32", NULL, false, "The columns of a key that PostgreSQL's clients expect."},
    {"password_encryption", "scram-sha-256", take_fallback, false, "Passwords are always kept as SCRAM verifiers."},
    {"search_path", "\"$user\", public", take_search_path, false, "Names are always looked up in the schema public."},
    {"server_encoding", "UTF8", NULL, true, "Text is always UTF-8."},
    {"server_version", PG_SERVER_VERSION, NULL, true, "The PostgreSQL whose protocol is spoken, and weir's version."},
    {"server_version_num", "150000", NULL, false, "That of PostgreSQL as a number."},
    {"session_authorization", "", NULL, true, "The user."},
    {"standard_conforming_strings", "on", take_fallback, true, "A backslash escapes only in E'…'."},
    {"statement_timeout", "0", take_timeout, false, "The limit on a query's time, as 'query.timeout'; 0 for none."},
    {"synchronous_commit", "on", take_fallback, false, "A commit always waits for the disk."},
    {"TimeZone", "UTC", take_zone, true, "The session's time zone, as 'table.local-time-zone'."},
    {"transaction_isolation", "read committed", take_isolation, false, ISOLATION_HELP},
    {"transaction_read_only", "off", take_read_only, false, "Whether this transaction is read-only."},
};
_Static_assert(COUNT_OF(pg_setting_types) == PG_SETTING_COUNT, "the count in the header");
