/* secrets.c: finds the passwords in SQL text, which need not parse, so that they are never shown. */
#include "sql/secrets.h"

#include "sql/grammar.h"

/* Where the first "password" in `text` ends, or 0. */
static size_t find_password(Str text) {
    const Str word = STR("password");
    for (size_t end = word.len; end <= text.len; end++)
        if ((text.data[end - 1] | 0x20) == 'd' && str_equal_nocase(str_slice(text, end - word.len, end), word))
            return end;
    return 0;
}

/* Options that hold a login or a private key, and do not have "password" in their name. */
static bool is_login_key(Str key) {
    const Str header = STR("http.sink.header.");
    return (key.len >= header.len && str_equal_nocase(str_slice(key, 0, header.len), header)) ||
           choices_include("properties.sasl.jaas.config|properties.ssl.keystore.key|properties.ssl.key.pem", key);
}

/* The option's key that would end at this token: a string, or words that touch the dots and dashes between them. */
static Str key_ending_at(Str sql, const Token *token, size_t *run_start, size_t last_end) {
    Span span = token->position;
    Str text = str_slice(sql, span.start, span.start + span.len);
    bool joins = token->kind == TOKEN_WORD || choices_include(".|-", text);
    if (!joins || span.start != last_end) *run_start = joins ? span.start : span.start + span.len;
    if (token->kind == TOKEN_WORD) return str_slice(sql, *run_start, span.start + span.len);
    return text.len > 1 && text.data[0] == '\'' ? str_slice(text, 1, text.len - 1) : (Str){0};
}

static void mask(Str text, size_t from, size_t to, char *masked) {
    for (size_t at = from; at < to; at++) masked[at] = text.data[at] == '\n' ? '\n' : '*';
}

/* The place of the first `c` from `from` on, or the length. */
static size_t find_from(Str text, size_t from, char c) {
    while (from < text.len && text.data[from] != c) from++;
    return from;
}

/* A password that should have been percent-encoded may hold anything, so it runs to the last @ that is not plainly in a
 * parameter, as that of /shop?user=ann@example.com is. */
static void mask_login(Str url, char *masked) {
    const char *slashes = memmem(url.data, url.len, "://", 3);
    size_t start = slashes ? (size_t)(slashes - url.data) + 3 : 0, query = find_from(url, start, '?');
    bool has_parameters = find_from(url, start, '/') < query && find_from(url, query, '=') < find_from(url, query, '@');
    const char *at = memrchr(url.data, '@', has_parameters ? query : url.len);
    if (at) mask(url, find_from(url, start, ':') + 1, (size_t)(at - url.data), masked);
}

/* For the same reason, a value runs to the last & before the next =. */
static void mask_parameters(Str url, char *masked) {
    for (size_t at = 0, word; at < url.len && (word = find_password(str_from(url, at)));) {
        size_t value = find_from(url, at + word, '=') + 1, next = find_from(url, find_from(url, value, '&'), '=');
        at = next < url.len ? (size_t)((const char *)memrchr(url.data, '&', next) - url.data) : url.len;
        mask(url, value, at, masked);
    }
}

/* What the tokens so far say of the next. */
typedef struct {
    size_t in_statement; /* how many came before it */
    bool creates, of_user;
    size_t name_at;      /* of the user */
    bool after_password; /* the word, or an option's key that holds it or names a header */
    bool after_url;
} Reading;

static bool is_quoted(TokenKind kind) { return kind >= TOKEN_STRING && kind <= TOKEN_BYTES; }

static bool is_secret(Reading *reading, Str text, TokenKind kind, Str key) {
    size_t at = reading->in_statement++;
    bool quoted = is_quoted(kind);
    if (kind == TOKEN_SYMBOL && text.data[0] == ';') {
        *reading = (Reading){0};
        return false;
    }
    if (at == 0) reading->creates = word_is_one_of(text, "CREATE|ALTER");
    if (at == 1 && reading->creates && word_is_one_of(text, "USER|ROLE"))
        *reading = (Reading){.in_statement = 2, .of_user = true, .name_at = 2};
    if (reading->of_user) {
        if (at == reading->name_at && word_is_one_of(text, "IF|NOT|EXISTS")) reading->name_at++;
        if (at <= reading->name_at && !quoted) return false;
        return !word_is_one_of(text, user_keywords) && !word_is_one_of(text, refused_user_keywords);
    }
    bool secret = quoted && reading->after_password;
    if (str_equal(text, STR("="))) return false;
    reading->after_password = !secret && !(quoted && reading->after_url) && (find_password(text) || is_login_key(key));
    reading->after_url = str_equal_nocase(text, STR("'url'"));
    return secret;
}

Str sql_mask_secrets(Arena *arena, Str sql) {
    char *masked = arena_copy(arena, sql.data ? sql.data : "", sql.len);
    Arena scratch = {0};
    Tokens tokens = {0};
    bool whole = sql_tokenize(&scratch, sql, &tokens, &(Error){0});
    Reading reading = {0};
    size_t end = 0, run_start = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        Span span = tokens.items[i].position;
        Str key = key_ending_at(sql, &tokens.items[i], &run_start, end);
        end = span.start + span.len;
        if (!span.len) continue;
        if (reading.after_url && is_quoted(tokens.items[i].kind)) {
            Str url = str_slice(sql, span.start, end - 1); /* less its closing quote */
            mask_login(url, masked + span.start);
            mask_parameters(url, masked + span.start);
        }
        if (is_secret(&reading, str_slice(sql, span.start, end), tokens.items[i].kind, key))
            mask(sql, span.start, end, masked);
    }
    /* Past a mistake in the tokens, nothing tells where a password ends. */
    size_t password = whole ? 0 : find_password(str_from(sql, end));
    bool at_once = reading.of_user || reading.after_password || reading.after_url;
    if (!whole && (at_once || password))
        for (size_t at = end + (at_once ? 0 : password); at < sql.len; at++)
            if (!is_space(masked[at])) masked[at] = '*';
    arena_free(&scratch);
    return (Str){masked, sql.len};
}

void sql_hide_secrets(Str sql, Error *err) {
    Arena scratch = {0};
    Span at = err->position;
    Str blamed = str_slice(sql, at.start, at.start + at.len);
    bool on_secret = at.len && err->code == ERR_SYNTAX &&
                     !str_equal(blamed, str_slice(sql_mask_secrets(&scratch, sql), at.start, at.start + at.len));
    arena_free(&scratch);
    if (!on_secret) return;
    error_at(err, ERR_SYNTAX, at, "syntax error at or near a password, which is not shown");
    error_hint(err, "A password goes in single quotes, with any quote inside it written twice: PASSWORD 'it''s'.");
}
