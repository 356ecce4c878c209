/* lexer.c: cuts SQL text into tokens, and drops white space and comments. */
#include "sql/lexer.h"

#include "base/utf8.h"

typedef struct {
    Str sql;
    size_t pos;
    bool in_hint;
    Span runaway; /* the first quote that was not closed on its own line */
    Error *err;
} Lexer;

static char peek(const Lexer *lexer, size_t ahead) {
    return lexer->pos + ahead < lexer->sql.len ? lexer->sql.data[lexer->pos + ahead] : '\0';
}

static bool looking_at(const Lexer *lexer, const char *text) {
    return peek(lexer, 0) == text[0] && str_starts_with(str_from(lexer->sql, lexer->pos), str_of(text));
}

static bool skip(Lexer *lexer, const char *text) {
    if (!looking_at(lexer, text)) return false;
    lexer->pos += strlen(text);
    return true;
}

static Span span_of(size_t start, size_t len) { return (Span){(uint32_t)start, (uint32_t)len}; }

/* A byte-order mark and a no-break space arrive with text from editors and web pages. */
static const char byte_order_mark[] = "\uFEFF", no_break_space[] = "\u00A0";

static bool at_curly_quote(const Lexer *lexer) {
    return looking_at(lexer, "\u2018") || looking_at(lexer, "\u2019") || looking_at(lexer, "\u201C") ||
           looking_at(lexer, "\u201D");
}

static bool at_letter(const Lexer *lexer) {
    unsigned char c = (unsigned char)peek(lexer, 0);
    if (c < 0x80) return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    return !looking_at(lexer, byte_order_mark) && !looking_at(lexer, no_break_space) && !at_curly_quote(lexer);
}

static void skip_digits(Lexer *lexer) {
    while (is_digit(peek(lexer, 0))) lexer->pos++;
}

static void skip_word(Lexer *lexer) {
    while (at_letter(lexer) || is_digit(peek(lexer, 0)) || peek(lexer, 0) == '$') lexer->pos++;
}

static bool skip_block_comment(Lexer *lexer) {
    size_t start = lexer->pos;
    for (lexer->pos += 2; lexer->pos < lexer->sql.len; lexer->pos++)
        if (skip(lexer, "*/")) return true;
    error_at(lexer->err, ERR_SYNTAX, span_of(start, 2), "this comment is never closed");
    return error_hint(lexer->err, "End it with */.");
}

static bool skip_blanks(Lexer *lexer) {
    for (;;) {
        if (is_space(peek(lexer, 0))) {
            lexer->pos++;
        } else if (looking_at(lexer, "--") || looking_at(lexer, "//")) {
            while (lexer->pos < lexer->sql.len && peek(lexer, 0) != '\n' && peek(lexer, 0) != '\r') lexer->pos++;
        } else if (looking_at(lexer, "/*") && peek(lexer, 2) != '+') {
            if (!skip_block_comment(lexer)) return false;
        } else if (!skip(lexer, byte_order_mark) && !skip(lexer, no_break_space)) {
            return true;
        }
    }
}

/* A quote inside is written twice; an escape string may also put a backslash before it. */
static bool scan_quoted(Lexer *lexer, bool backslashes) {
    size_t start = lexer->pos++;
    char quote = lexer->sql.data[start];
    while (lexer->pos < lexer->sql.len) {
        char c = peek(lexer, 0);
        bool escaped = (backslashes && c == '\\') || (c == quote && peek(lexer, 1) == quote);
        lexer->pos += escaped ? 2 : 1;
        if (c == quote && !escaped) return true;
        if (c == '\n' && !lexer->runaway.len) lexer->runaway = span_of(start, 1);
    }
    /* After one missing quote, every later one pairs up wrongly, so the last is seldom the one at fault. */
    if (lexer->runaway.len && lexer->sql.data[lexer->runaway.start] == quote) start = lexer->runaway.start;
    error_at(lexer->err, ERR_SYNTAX, span_of(start, 1), "this %s is never closed",
             quote == '\'' ? "string" : "quoted name");
    return error_hint(lexer->err, "End it with %c. To put one inside, write it twice.", quote);
}

/* The $tag$ or $$ that starts here; empty if none does. */
static Str dollar_quote(Lexer lexer) {
    size_t start = lexer.pos;
    if (!skip(&lexer, "$") || is_digit(peek(&lexer, 0))) return (Str){0};
    while (at_letter(&lexer) || is_digit(peek(&lexer, 0))) lexer.pos++;
    return skip(&lexer, "$") ? str_slice(lexer.sql, start, lexer.pos) : (Str){0};
}

static bool scan_dollar_quoted(Lexer *lexer, Str quote) {
    Str rest = str_from(lexer->sql, lexer->pos + quote.len);
    const char *end = memmem(rest.data, rest.len, quote.data, quote.len);
    if (!end) {
        error_at(lexer->err, ERR_SYNTAX, span_of(lexer->pos, quote.len), "this string is never closed");
        return error_hint(lexer->err, "End it with %s.", excerpt(quote).text);
    }
    lexer->pos = (size_t)(end - lexer->sql.data) + quote.len;
    return true;
}

static bool scan_number(Lexer *lexer) {
    size_t start = lexer->pos;
    skip_digits(lexer);
    if (skip(lexer, ".")) skip_digits(lexer);
    size_t sign = peek(lexer, 1) == '+' || peek(lexer, 1) == '-';
    if ((peek(lexer, 0) | 0x20) == 'e' && is_digit(peek(lexer, 1 + sign))) {
        lexer->pos += 1 + sign;
        skip_digits(lexer);
    }
    if (!at_letter(lexer)) return true;
    /* 0x1F and 1_000 must not pass as a number and an alias. */
    skip_word(lexer);
    error_at(lexer->err, ERR_SYNTAX, span_of(start, lexer->pos - start), "\"%s\" is neither a number nor a name",
             excerpt(str_slice(lexer->sql, start, lexer->pos)).text);
    return error_hint(lexer->err, "A name that starts with a digit goes in `backquotes`.");
}

static bool refuse_character(Lexer *lexer) {
    size_t end = lexer->pos;
    utf8_next(lexer->sql, &end);
    error_at(lexer->err, ERR_SYNTAX, span_of(lexer->pos, end - lexer->pos), "unexpected character \"%s\"",
             excerpt(str_slice(lexer->sql, lexer->pos, end)).text);
    if (at_curly_quote(lexer)) error_hint(lexer->err, "Use straight quotes: 'text' and `name`.");
    if (looking_at(lexer, "${")) error_hint(lexer->err, "Give the variable a value with --set NAME=VALUE.");
    if (looking_at(lexer, "#")) error_hint(lexer->err, "A comment starts with --.");
    if (looking_at(lexer, "&&")) error_hint(lexer->err, "Did you mean AND?");
    return false;
}

static bool scan_symbol(Lexer *lexer) {
    static const char *const symbols[] = {"<>", "!=", "<=", ">=", "||", "=>", "::", "!~*", "!~", "~*"};
    if (skip(lexer, lexer->in_hint ? "*/" : "/*+")) {
        lexer->in_hint = !lexer->in_hint;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (skip(lexer, symbols[i])) return true;
    char c = peek(lexer, 0);
    if (!c || !strchr("()[]{},.;:+-*/%=<>|?^$~", c) || looking_at(lexer, "${")) return refuse_character(lexer);
    lexer->pos++;
    return true;
}

/* Skips the prefix of a string, if one starts here. */
static bool start_string(Lexer *lexer, TokenKind *kind) {
    char letter = (char)(peek(lexer, 0) | 0x20);
    if (peek(lexer, 0) == '\'') {
        *kind = TOKEN_STRING;
    } else if (peek(lexer, 1) == '\'' && (letter == 'n' || letter == 'x' || letter == 'e')) {
        *kind = letter == 'n' ? TOKEN_STRING : letter == 'x' ? TOKEN_BYTES : TOKEN_ESCAPE_STRING;
        lexer->pos++;
    } else if (letter == 'u' && peek(lexer, 1) == '&' && peek(lexer, 2) == '\'') {
        *kind = TOKEN_UNICODE_STRING;
        lexer->pos += 2;
    } else {
        return false;
    }
    return true;
}

static bool scan_token(Lexer *lexer, TokenKind *kind) {
    if (start_string(lexer, kind)) return scan_quoted(lexer, *kind == TOKEN_ESCAPE_STRING);
    char c = peek(lexer, 0);
    if (c == '`' || c == '"') {
        *kind = TOKEN_QUOTED_NAME;
        return scan_quoted(lexer, false);
    }
    if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1)))) {
        *kind = TOKEN_NUMBER;
        return scan_number(lexer);
    }
    Str quote = c == '$' ? dollar_quote(*lexer) : (Str){0};
    if (quote.len) {
        *kind = TOKEN_STRING;
        return scan_dollar_quoted(lexer, quote);
    }
    size_t start = lexer->pos;
    if (skip(lexer, "$") && is_digit(peek(lexer, 0))) {
        *kind = TOKEN_PARAMETER;
        skip_digits(lexer);
        return true;
    }
    if (at_letter(lexer)) {
        *kind = TOKEN_WORD;
        skip_word(lexer);
        return true;
    }
    lexer->pos = start;
    *kind = TOKEN_SYMBOL;
    return scan_symbol(lexer);
}

bool sql_tokenize(Arena *arena, Str sql, Tokens *out, Error *err) {
    size_t valid = utf8_valid_prefix(sql);
    if (valid < sql.len) {
        error_at(err, ERR_SYNTAX, span_of(valid, 1), "the SQL is not UTF-8");
        return error_hint(err, "Save the file as UTF-8.");
    }
    Lexer lexer = {.sql = sql, .err = err};
    *out = (Tokens){0};
    size_t last_end = 0;
    for (;;) {
        if (!skip_blanks(&lexer)) return false;
        if (lexer.pos == sql.len) break;
        size_t start = lexer.pos;
        TokenKind kind = TOKEN_END;
        if (!scan_token(&lexer, &kind)) return false;
        ARENA_PUSH(arena, out->items, out->count, (Token){kind, span_of(start, lexer.pos - start)});
        last_end = lexer.pos;
    }
    ARENA_PUSH(arena, out->items, out->count, (Token){TOKEN_END, span_of(last_end, 0)});
    return true;
}
