/* parse_literal.c: numbers, strings, bytes, dates, times and parameters. Intervals have their own file. */
#include <inttypes.h>

#include "base/utf8.h"
#include "column/time_text.h"
#include "sql/grammar.h"

enum { MAX_PARAMETERS = 65535 }; /* what PostgreSQL's protocol can bind */
#define MAX_COUNT INT64_C(999999999999999999)

static Str between_quotes(const Parser *p, const Token *token) {
    Str text = token_text(p, token);
    if (text.data[0] == '$') {
        size_t quote = (size_t)((const char *)memchr(text.data + 1, '$', text.len - 1) - text.data) + 1;
        return str_slice(text, quote, text.len - quote);
    }
    const char *opener = memchr(text.data, text.data[text.len - 1], text.len);
    return str_slice(text, (size_t)(opener - text.data) + 1, text.len - 1);
}

Str unquote(Parser *p, const Token *token) {
    Str inner = between_quotes(p, token);
    char quote = inner.data[inner.len];
    if (quote == '$' || !memchr(inner.data, quote, inner.len)) return inner;
    Buf text = {.arena = p->arena};
    for (size_t i = 0; i < inner.len; i += inner.data[i] == quote ? 2 : 1) buf_putc(&text, inner.data[i]);
    return buf_str(&text);
}

static int digit_value(char c) {
    char lower = (char)(c | 0x20);
    return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

/* Takes between `least` and `most` digits off `rest`; -1 when there are too few. */
static int64_t take_digits(Str *rest, int base, size_t least, size_t most) {
    int64_t value = 0;
    size_t count = 0;
    for (; count < MIN(most, rest->len) && digit_value(rest->data[count]) < base; count++)
        value = value * base + digit_value(rest->data[count]);
    *rest = str_from(*rest, count);
    return count < least ? -1 : value;
}

static bool take_char(Str *rest, char c) {
    if (!rest->len || rest->data[0] != c) return false;
    *rest = str_from(*rest, 1);
    return true;
}

/* These read what follows the escape character and give a code point or half a surrogate pair; -1 for neither. */
static int64_t take_unicode_escape(Str *rest) {
    return take_char(rest, '+') ? take_digits(rest, 16, 6, 6) : take_digits(rest, 16, 4, 4);
}

static int64_t take_c_escape(Str *rest) {
    static const char letters[] = "bfnrt'", meanings[] = "\b\f\n\r\t'";
    for (size_t i = 0; letters[i]; i++)
        if (take_char(rest, letters[i])) return meanings[i];
    if (take_char(rest, 'x')) return take_digits(rest, 16, 1, 2);
    if (take_char(rest, 'u')) return take_digits(rest, 16, 4, 4);
    if (take_char(rest, 'U')) return take_digits(rest, 16, 8, 8);
    return take_digits(rest, 8, 1, 3);
}

static int64_t take_code_point(Str *rest, char escape, int64_t (*take)(Str *rest)) {
    if (take_char(rest, escape)) return escape;
    int64_t code = take(rest);
    if (code < 0xD800 || code > 0xDFFF) return code <= 0x10FFFF ? code : -1;
    int64_t low = code < 0xDC00 && take_char(rest, escape) ? take(rest) : -1;
    return low >= 0xDC00 && low <= 0xDFFF ? 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00) : -1;
}

static void unescape(Parser *p, const Token *token, char escape, Buf *out) {
    Str rest = between_quotes(p, token);
    while (rest.len) {
        const char *start = rest.data;
        if (!take_char(&rest, escape)) {
            buf_putc(out, *start);
            rest = str_from(rest, MIN(rest.len, *start == '\'' ? 2U : 1U));
            continue;
        }
        bool unicode = token->kind == TOKEN_UNICODE_STRING;
        int64_t code = take_code_point(&rest, escape, unicode ? take_unicode_escape : take_c_escape);
        if (code < 0) {
            Span position = {(uint32_t)(start - p->sql.data), (uint32_t)(rest.data - start)};
            fail_with_hint(p, ERR_SYNTAX, position, "this escape does not stand for a character",
                           unicode ? "Write four hexadecimal digits, or + and six."
                                   : "Write \\\\ for a backslash, or \\u and four hexadecimal digits.");
            return;
        }
        char bytes[4];
        buf_append(out, bytes, utf8_encode((uint32_t)code, bytes));
    }
}

static char parse_uescape(Parser *p) {
    if (!ahead_is(p, 0, "UESCAPE") || peek(p, 1)->kind != TOKEN_STRING) return '\\';
    advance(p);
    const Token *token = advance(p);
    Str text = between_quotes(p, token);
    if (text.len == 1 && digit_value(text.data[0]) == 16 && text.data[0] != '+') return text.data[0];
    fail_at(p, ERR_SYNTAX, token->position, "UESCAPE takes one ASCII character that is not a hexadecimal digit or +");
    return '\\';
}

bool ahead_is_string(const Parser *p, size_t ahead) {
    TokenKind kind = peek(p, ahead)->kind;
    return kind == TOKEN_STRING || kind == TOKEN_UNICODE_STRING || kind == TOKEN_ESCAPE_STRING;
}

AstName parse_string(Parser *p, const char *what) {
    if (!ahead_is_string(p, 0)) {
        fail_expected(p, what);
        return (AstName){STR("")};
    }
    const Token *token = advance(p);
    if (token->kind == TOKEN_STRING) return (AstName){unquote(p, token), token->position};
    Buf text = {.arena = p->arena};
    unescape(p, token, token->kind == TOKEN_UNICODE_STRING ? parse_uescape(p) : (char)'\\', &text);
    return (AstName){{buf_cstr(&text), text.len}, token->position};
}

static bool at_string_on_next_line(const Parser *p) {
    const Token *next = peek(p, 0);
    if (next->kind != TOKEN_STRING) return false;
    uint32_t from = next[-1].position.start + next[-1].position.len;
    return memchr(p->sql.data + from, '\n', next->position.start - from) != NULL;
}

/* As the standard has it, a string goes on in another that starts on a later line. */
static AstExpr *parse_string_literal(Parser *p) {
    AstName first = parse_string(p, "text in single quotes");
    if (at_string_on_next_line(p)) {
        Buf text = {.arena = p->arena};
        buf_put(&text, first.text);
        while (at_string_on_next_line(p)) buf_put(&text, unquote(p, advance(p)));
        first.text = buf_str(&text);
    }
    AstExpr *literal = new_expr(p, AST_STRING, first.position);
    literal->text = first.text;
    return literal;
}

AstExpr *new_bytes(Parser *p, Str digits, Span position) {
    AstExpr *literal = new_expr(p, AST_BYTES, position);
    Buf bytes = {.arena = p->arena};
    for (Str rest = digits; rest.len && !p->failed;) {
        int64_t byte = take_digits(&rest, 16, 2, 2);
        if (byte < 0) fail_at(p, ERR_SYNTAX, position, "a bytes literal takes pairs of hexadecimal digits");
        buf_putc(&bytes, (char)byte);
    }
    literal->text = buf_str(&bytes);
    return literal;
}

static int64_t whole_number(Str digits) {
    int64_t value = take_digits(&digits, 10, 1, 18);
    return digits.len ? -1 : value;
}

int64_t parse_count(Parser *p, const char *what, int64_t least, int64_t most) {
    if (peek(p, 0)->kind != TOKEN_NUMBER) {
        fail_expected(p, what);
        return least;
    }
    const Token *token = advance(p);
    int64_t value = whole_number(token_text(p, token));
    if (value >= least && value <= most) return value;
    fail_at(p, ERR_SYNTAX, token->position, "%s must be a whole number from %" PRId64 " to %" PRId64, what, least,
            most);
    return least;
}

static AstExpr *parse_parameter(Parser *p) {
    const Token *token = advance(p);
    AstExpr *parameter = new_expr(p, AST_PARAMETER, token->position);
    parameter->value =
        token->kind == TOKEN_PARAMETER ? whole_number(str_from(token_text(p, token), 1)) : ++p->question_marks;
    if (parameter->value < 1 || parameter->value > MAX_PARAMETERS)
        fail_at(p, ERR_SYNTAX, token->position, "parameters are numbered from 1 to %d", MAX_PARAMETERS);
    push_expr(p, &p->parameters, parameter);
    return parameter;
}

AstExpr *parse_count_or_parameter(Parser *p, const char *what, int64_t least) {
    const Token *token = peek(p, 0);
    if (token->kind == TOKEN_PARAMETER || ahead_is(p, 0, "?")) return parse_parameter(p);
    parse_count(p, what, least, MAX_COUNT);
    AstExpr *count = new_expr(p, AST_NUMBER, token->position);
    count->text = token_text(p, token);
    return count;
}

/* Zeros count too: '08:00:00.000' is a TIME(3). */
static int written_fraction_digits(Str text) {
    const char *point = memchr(text.data, '.', text.len);
    if (!point) point = memchr(text.data, ',', text.len);
    int digits = 0;
    while (point && digits < 9 && ++point < text.data + text.len && is_digit(*point)) digits++;
    return digits;
}

static AstExpr *parse_temporal(Parser *p, TypeKind kind, Span start) {
    AstName quoted = parse_string(p, "text in single quotes");
    Str text = str_trim(quoted.text);
    ParsedTime time = {0};
    bool valid = kind == TYPE_TIME ? parse_time_of_day(text, &time) : parse_timestamp(text, &time);
    if (!valid || (kind == TYPE_DATE && time.has_time)) {
        const char *noun = kind == TYPE_DATE ? "date" : kind == TYPE_TIME ? "time" : "timestamp";
        const char *form = kind == TYPE_DATE ? "2026-03-02" : kind == TYPE_TIME ? "08:00:00" : "2026-03-02 08:00:00";
        fail_at(p, ERR_SYNTAX, quoted.position, "'%s' is not a %s such as '%s'", excerpt(text).text, noun, form);
    } else if (time.has_offset && kind != TYPE_TIMESTAMP_LTZ) {
        fail_with_hint(p, ERR_SYNTAX, quoted.position, "this literal's type has no time zone, but its text has one",
                       "Write TIMESTAMP WITH LOCAL TIME ZONE '…' for a moment in time.");
    }
    if (p->failed) return new_expr(p, AST_NULL, start);
    const Type *type = kind == TYPE_DATE ? &type_date : type_temporal(p->arena, kind, written_fraction_digits(text));
    if (kind == TYPE_TIMESTAMP_LTZ) { /* its value depends on the job's time zone */
        AstExpr *string = new_expr(p, AST_STRING, quoted.position);
        string->text = text;
        return new_cast(p, string, type, start);
    }
    AstExpr *literal = new_expr(p, AST_TEMPORAL, start);
    literal->type = type;
    literal->value = kind == TYPE_DATE ? floor_div(time.local, MICROS_PER_DAY) : time.local;
    return literal;
}

/* Without a string after it, each of these is a name. */
static AstExpr *parse_typed_literal(Parser *p) {
    static const struct {
        const char *phrase;
        size_t words;
        TypeKind kind;
    } prefixes[] = {
        {"DATE", 1, TYPE_DATE},
        {"TIME", 1, TYPE_TIME},
        {"TIMESTAMP", 1, TYPE_TIMESTAMP},
        {"TIMESTAMP WITHOUT TIME ZONE", 4, TYPE_TIMESTAMP},
        {"TIMESTAMP WITH LOCAL TIME ZONE", 5, TYPE_TIMESTAMP_LTZ},
        {"TIMESTAMP WITH TIME ZONE", 4, TYPE_TIMESTAMP_LTZ},
        {"TIMESTAMP_LTZ", 1, TYPE_TIMESTAMP_LTZ},
        {"TIMESTAMPTZ", 1, TYPE_TIMESTAMP_LTZ},
    };
    Span start = here(p);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (ahead_is_string(p, prefixes[i].words) && consume(p, prefixes[i].phrase))
            return parse_temporal(p, prefixes[i].kind, start);
    return NULL;
}

AstExpr *parse_literal(Parser *p) {
    const Token *token = peek(p, 0);
    if (token->kind == TOKEN_NUMBER) {
        AstExpr *number = new_expr(p, AST_NUMBER, advance(p)->position);
        number->text = token_text(p, token);
        return number;
    }
    if (ahead_is_string(p, 0)) return parse_string_literal(p);
    if (token->kind == TOKEN_BYTES) return new_bytes(p, between_quotes(p, advance(p)), token->position);
    if (token->kind == TOKEN_PARAMETER || ahead_is(p, 0, "?")) return parse_parameter(p);
    if (consume(p, "NULL")) return new_expr(p, AST_NULL, token->position);
    int truth = consume_one_of(p, "FALSE|TRUE");
    if (truth >= 0) {
        AstExpr *boolean = new_expr(p, AST_BOOLEAN, token->position);
        boolean->value = truth;
        return boolean;
    }
    return at_interval(p) ? parse_interval(p) : parse_typed_literal(p);
}
