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

static bool is_header_key(Str quoted) {
    const Str prefix = STR("'http.sink.header.");
    return quoted.len >= prefix.len && str_equal_nocase(str_slice(quoted, 0, prefix.len), prefix);
}

/* A password that should have been percent-encoded may hold a slash, so any @ after a colon counts. So does a
 * parameter, as in ?password=. */
static bool url_has_password(Str url) {
    const char *end = url.data + url.len, *start = memmem(url.data, url.len, "://", 3);
    start = start ? start + 3 : url.data;
    const char *colon = memchr(start, ':', (size_t)(end - start));
    size_t word = find_password(url);
    return (colon && memchr(colon, '@', (size_t)(end - colon))) ||
           (word && memchr(url.data + word, '=', url.len - word));
}

/* What the tokens so far say of the next. */
typedef struct {
    size_t in_statement; /* how many came before it */
    bool creates, of_user;
    size_t name_at;      /* of the user */
    bool after_password; /* the word, or an option's key that holds it or names a header */
    bool after_url;
} Reading;

static bool is_secret(Reading *reading, Str text, TokenKind kind) {
    size_t at = reading->in_statement++;
    bool quoted = kind >= TOKEN_STRING && kind <= TOKEN_BYTES;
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
    bool secret = quoted && (reading->after_password || (reading->after_url && url_has_password(text)));
    if (str_equal(text, STR("="))) return false;
    reading->after_password = !secret && (find_password(text) || is_header_key(text));
    reading->after_url = str_equal_nocase(text, STR("'url'"));
    return secret;
}

Str sql_mask_secrets(Arena *arena, Str sql) {
    char *masked = arena_copy(arena, sql.data ? sql.data : "", sql.len);
    Arena scratch = {0};
    Tokens tokens = {0};
    bool whole = sql_tokenize(&scratch, sql, &tokens, &(Error){0});
    Reading reading = {0};
    size_t end = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        Span span = tokens.items[i].position;
        end = span.start + span.len;
        if (span.len && is_secret(&reading, str_slice(sql, span.start, end), tokens.items[i].kind))
            for (size_t at = span.start; at < end; at++) masked[at] = sql.data[at] == '\n' ? '\n' : '*';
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
