/* selector_lexer.c: cuts a selector into tokens for SQL's parser. Its names and numbers are Java's, and it has few
 * keywords and no comments (JMS 2.0, section 3.8.1.1). */
#include <errno.h>
#include <math.h>
#include <unicode/uchar.h>

#include "broker/router/selector_parts.h"
#include "function/text.h"
#include "sql/cursor.h"

static const char keywords[] = "AND|BETWEEN|ESCAPE|FALSE|IN|IS|LIKE|NOT|NULL|OR|TRUE";

/* Each of these gives the length of the token with which `rest` begins, or 0. */
static size_t word_length(Str rest) {
    size_t len = 0;
    for (size_t next = 0; next < rest.len; len = next) {
        UChar32 c = (UChar32)utf8_next(rest, &next);
        if (!(len ? u_isJavaIDPart(c) : u_isJavaIDStart(c))) break;
    }
    return len;
}

static bool has_prefix(Str number, char letter) {
    return number.len > 1 && number.data[0] == '0' && ascii_lower(number.data[1]) == letter;
}

static size_t number_length(Str rest) {
    if (!is_digit(rest.data[rest.len > 1 && rest.data[0] == '.'])) return 0;
    char exponent = has_prefix(rest, 'x') ? 'p' : 'e';
    size_t len = 1;
    for (; len < rest.len; len++) {
        char c = rest.data[len];
        bool signs_exponent = is_one_of(c, "+-") && ascii_lower(rest.data[len - 1]) == exponent;
        if (!is_digit(c) && !is_letter(c) && !is_one_of(c, "._") && !signs_exponent) break;
    }
    return len;
}

static size_t string_length(Str rest) {
    size_t len = 0;
    while (len < rest.len && rest.data[len] == '\'') {
        size_t quote = text_find(rest, len + 1, STR("'"));
        if (quote == TEXT_NOT_FOUND) return 0;
        len = quote + 1;
    }
    return len;
}

static size_t symbol_length(Str rest) {
    if (str_starts_with(rest, STR("<>")) || str_starts_with(rest, STR("<=")) || str_starts_with(rest, STR(">=")))
        return 2;
    return is_one_of(rest.data[0], "()=<>+-*/,");
}

/* It is empty if none begins there. */
static Token token_at(Str text, size_t start) {
    Str rest = str_from(text, start);
    size_t len = word_length(rest);
    TokenKind kind = len && word_is_one_of(str_slice(rest, 0, len), keywords) ? TOKEN_WORD : TOKEN_BARE_NAME;
    if (!len && (len = number_length(rest))) kind = TOKEN_NUMBER;
    if (!len && (len = string_length(rest))) kind = TOKEN_STRING;
    if (!len && (len = symbol_length(rest))) kind = TOKEN_SYMBOL;
    return (Token){kind, {(uint32_t)start, (uint32_t)len}};
}

static bool refuse_character(Str text, size_t start, Error *err) {
    Span position = {(uint32_t)start, (uint32_t)(text_after(text, start) - start)};
    if (text.data[start] == '\'') return error_at(err, ERR_SYNTAX, position, "a string is never closed");
    return error_at(err, ERR_SYNTAX, position, "unexpected character \"%s\"",
                    excerpt((Str){text.data + start, position.len}).text);
}

/* SQL's parser would take these pairs. */
static bool may_follow(Str text, const Token *last, const Token *next, Error *err) {
    if (last->kind == TOKEN_BARE_NAME && text.data[next->position.start] == '(')
        return error_at(err, ERR_UNSUPPORTED, last->position, "a function such as \"%s\" is not supported",
                        excerpt((Str){text.data + last->position.start, last->position.len}).text);
    return last->kind != TOKEN_STRING || next->kind != TOKEN_STRING ||
           error_at(err, ERR_SYNTAX, next->position, "expected an operator between two strings");
}

bool selector_tokenize(Arena *arena, Str text, Tokens *out, Error *err) {
    if (!utf8_valid(text)) return error_set(err, ERR_SYNTAX, "it is not UTF-8");
    *out = (Tokens){0};
    for (size_t at = 0; at < text.len;) {
        if (is_one_of(text.data[at], " \t\f\r\n")) {
            at++;
            continue;
        }
        Token token = token_at(text, at);
        if (!token.position.len) return refuse_character(text, at, err);
        if (out->count && !may_follow(text, &out->items[out->count - 1], &token, err)) return false;
        ARENA_PUSH(arena, out->items, out->count, token);
        at += token.position.len;
    }
    ARENA_PUSH(arena, out->items, out->count, (Token){TOKEN_END, {(uint32_t)text.len, 0}});
    return true;
}

static bool is_digit_of(char c, bool is_hex) { return is_hex ? hex_value(c) >= 0 : is_digit(c); }

/* In lower case, and without the underscores that stand between digits. */
static Buf plain_number(Arena *arena, Str text) {
    bool is_hex = has_prefix(text, 'x');
    Buf plain = {.arena = arena};
    for (size_t i = 0; i < text.len; i++) {
        size_t after = i;
        while (after < text.len && text.data[after] == '_') after++;
        if (after > i && after < text.len && is_digit_of(text.data[i - 1], is_hex) &&
            is_digit_of(text.data[after], is_hex))
            i = after;
        buf_putc(&plain, ascii_lower(text.data[i]));
        if (text.data[i] == '_') break; /* it is no number, and now cannot be read as one */
    }
    return plain;
}

static bool drop_suffix(Buf *number, char letter) {
    bool has_it = number->data[number->len - 1] == letter;
    number->len -= has_it;
    return has_it;
}

/* Only a decimal number must fit beside the sign. The others give all 64 bits. */
static Expr *read_whole(Arena *arena, Buf *number, bool is_negative) {
    drop_suffix(number, 'l');
    Str digits = buf_str(number);
    unsigned base = has_prefix(digits, 'x') ? 16 : has_prefix(digits, 'b') ? 2 : digits.data[0] == '0' ? 8 : 10;
    if (base == 16 || base == 2) digits = str_from(digits, 2);
    uint64_t value = 0;
    for (size_t i = 0; i < digits.len; i++) {
        unsigned digit = (unsigned)hex_value(digits.data[i]);
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return NULL;
    }
    if (!digits.len || (base == 10 && value > (uint64_t)INT64_MAX + is_negative)) return NULL;
    return expr_i64(arena, &type_bigint, (int64_t)(is_negative ? -value : value), (Span){0});
}

/* C reads what Java writes, but for the suffix. */
static Expr *read_real(Arena *arena, Buf *number, bool is_negative) {
    bool is_float = drop_suffix(number, 'f');
    if (!is_float) drop_suffix(number, 'd');
    const char *text = buf_cstr(number);
    char *end;
    errno = 0;
    double value = is_float ? strtof(text, &end) : strtod(text, &end);
    if (*end || (errno == ERANGE && (value == 0 || isinf(value)))) return NULL;
    Column column = column_raw(arena, is_float ? &type_float : &type_double, 1);
    *column_f64(&column) = is_negative ? -value : value;
    return expr_literal(arena, column, (Span){0});
}

Expr *selector_number(Arena *arena, const AstExpr *number, Error *err) {
    bool is_negative = number->text.data[0] == '-';
    Buf plain = plain_number(arena, str_from(number->text, is_negative));
    bool is_real = strpbrk(buf_cstr(&plain), has_prefix(buf_str(&plain), 'x') ? "p" : ".efd");
    Expr *value = (is_real ? read_real : read_whole)(arena, &plain, is_negative);
    if (!value)
        error_at(err, ERR_SYNTAX, number->position, "%s is no long, float or double of Java",
                 excerpt(number->text).text);
    return value;
}
