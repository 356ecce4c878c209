/* same_script.c: compares tokens. */
#include "engine/same_script.h"

#include "base/option.h"
#include "sql/parser.h"
#include "sql/secrets.h"

static const char free_options[] =
    "on-error|late-rows|max-future|json.ignore-parse-errors|csv.ignore-parse-errors|"
    "idle-timeout|scan.watermark.idle-timeout|table.exec.source.idle-timeout|"
    "trigger-interval|sink.rolling-policy.|http.sink.request.timeout|sink.requests.max-inflight|"
    "sink.position-renewal-interval";
static const char credentials[] =
    "username|password|http.sink.header.|http.security.cert.server|"
    "properties.security.protocol|properties.sasl.|properties.ssl.|properties.max.request.size";

typedef struct {
    Str sql;
    Tokens tokens;
} Text;

static Str text_at(const Text *text, size_t index) {
    Span span = text->tokens.items[MIN(index, text->tokens.count - 1)].position;
    return str_slice(text->sql, span.start, span.start + span.len);
}

static bool is_at(const Text *text, size_t index, const char *word) {
    return str_equal_nocase(text_at(text, index), str_of(word));
}

static bool is_listed(const char *list, Str name) {
    for (Str rest = str_of(list), entry; str_next_part(&rest, '|', &entry);)
        if (option_is_named(entry, name)) return true;
    return false;
}

bool option_is_credential(Str key) { return is_listed(credentials, key); }
bool option_is_free(Str key) { return is_listed(free_options, key) || option_is_credential(key); }

static bool is_free_option(const Text *text, size_t index) {
    Str key = text_at(text, index);
    return str_starts_with(key, STR("'")) && is_at(text, index + 1, "=") &&
           option_is_free(str_slice(key, 1, key.len - 1));
}

/* The tokens of a hint at `index` that has nothing but free options, or else 0. */
static size_t free_hint_length(const Text *text, size_t index) {
    if (!is_at(text, index, "/*+") || !is_at(text, index + 1, "options") || !is_at(text, index + 2, "(")) return 0;
    size_t end = index + 3;
    while (is_free_option(text, end) && is_at(text, end + 3, ",")) end += 4;
    bool ends = is_free_option(text, end) && is_at(text, end + 3, ")") && is_at(text, end + 4, "*/");
    return ends ? end + 5 - index : 0;
}

/* Leaves out each free option with its comma, its SET or its hint, and semicolons that end nothing. */
static void drop_what_is_free(Text *text) {
    size_t kept = 0;
    bool in_statement = false, first_in_list = false;
    for (size_t i = 0; i < text->tokens.count; i++) {
        size_t hint = free_hint_length(text, i);
        if (hint) {
            i += hint - 1;
        } else if ((is_at(text, i, ",") || (!in_statement && is_at(text, i, "set"))) && is_free_option(text, i + 1)) {
            i += 3;
        } else if (first_in_list && is_free_option(text, i) && is_at(text, i + 3, ",")) {
            i += 3;
        } else if (in_statement || !is_at(text, i, ";")) {
            in_statement = !is_at(text, i, ";");
            first_in_list = is_at(text, i, "(");
            if (text->tokens.items[i].kind == TOKEN_END && kept && is_at(text, kept - 1, ";")) kept--;
            text->tokens.items[kept++] = text->tokens.items[i];
        }
    }
    text->tokens.count = kept;
}

/* A name's spelling may show in the output. That of a keyword or a function does not. */
static bool tokens_agree(const Text *before, const Text *now, size_t index) {
    const Token *token = &now->tokens.items[index];
    bool any_case = token->kind == TOKEN_WORD && (!token->is_name || is_at(now, index + 1, "("));
    return (any_case ? str_equal_nocase : str_equal)(text_at(before, index), text_at(now, index));
}

static bool refuse(const Text *before, const Text *now, size_t index, const char *folder, Error *err) {
    error_at(err, ERR_CHANGED, now->tokens.items[index].position, "this is not the job whose state is in %s", folder);
    Arena scratch = {0};
    Str was = str_from(sql_mask_secrets(&scratch, before->sql), before->tokens.items[index].position.start);
    const char *line_end = was.len ? memchr(was.data, '\n', was.len) : NULL;
    if (line_end) was = str_trim((Str){was.data, (size_t)(line_end - was.data)});
    static const char remedy[] = "Put it back as it was, or begin again with a new folder.";
    Excerpt shown = excerpt(was);
    arena_free(&scratch);
    return was.len ? error_hint(err, "%s Here it had: %s", remedy, shown.text)
                   : error_hint(err, "%s It ended before this.", remedy);
}

bool scripts_agree(Str before, Str now, const char *folder, Error *err) {
    Arena arena = {0};
    Text a = {before}, b = {now};
    bool ok = sql_parse_tokens(&arena, before, &a.tokens, err) && sql_parse_tokens(&arena, now, &b.tokens, err);
    if (ok) {
        drop_what_is_free(&a);
        drop_what_is_free(&b);
    }
    for (size_t i = 0; ok && i < MIN(a.tokens.count, b.tokens.count); i++)
        ok = tokens_agree(&a, &b, i) || refuse(&a, &b, i, folder, err);
    arena_free(&arena);
    return ok;
}
