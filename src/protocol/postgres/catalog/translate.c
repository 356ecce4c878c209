/* translate.c: puts weir's words for those phrases of clients' catalog queries that its dialect lacks. */
#include "protocol/postgres/catalog/catalog.h"
#include "sql/lexer.h"

enum { MOST_BYTES = 64 << 10, MOST_CAPTURED_TOKENS = 512, MOST_CAPTURES = 4 };

/* A pattern matches token by token, words in any case, and passes over "pg_catalog." in the query. `$n` takes the
 * tokens up to where the next part of the pattern fits outside any parentheses; at the end of a pattern it takes the
 * rest, and at the start one string or parameter. It stands at most once in the replacement, and is translated too. */
typedef struct {
    const char *pattern, *replacement;
} Phrase;

static const Phrase phrases[] = {
    {"OPERATOR(~~)", "LIKE"},
    {"OPERATOR($1)", "$1"},
    {"COLLATE default", ""},
    {"$1::oid", "CAST($1 AS BIGINT)"},
    {"$1::regclass", "regclass($1)"},
    {"$1::regtype", "to_regtype($1)"},

    /* psql. weir has no typed tables, storage options, policies, statistics, publications, rules, inheritance or
     * foreign keys, so the queries for those have no rows. */
    {"c.reloftype::regtype::text", "''"},
    {"array_to_string(c.reloptions || array($1), ', ')", "''"},
    {"pg_size_pretty(pg_table_size($1))", "CAST(NULL AS STRING)"},
    {"CASE WHEN has_database_privilege(d.datname, 'CONNECT') $1 END", "CAST(NULL AS STRING)"},
    {"SELECT pol.polname, $1 FROM pg_policy pol $2", "SELECT '', TRUE, '', '', '', '' WHERE FALSE"},
    {"SELECT oid, stxrelid::regclass, $1 FROM pg_statistic_ext $2",
     "SELECT 0, '', '', '', '', TRUE, TRUE, TRUE, 0 WHERE FALSE"},
    {"SELECT pubname, NULL, NULL FROM pg_publication p $1", "SELECT '', '', '' WHERE FALSE"},
    {"SELECT r.rulename, $1 FROM pg_rewrite r WHERE $2", "SELECT '', '' WHERE FALSE"},
    {"SELECT c.oid::regclass FROM pg_class c, pg_inherits i WHERE c.oid = i.inhparent $1", "SELECT '' WHERE FALSE"},
    {"SELECT c.oid::regclass, c.relkind, $1 FROM pg_class c, pg_inherits i WHERE c.oid = i.inhrelid $2",
     "SELECT '', '', TRUE, '' WHERE FALSE"},
    {"SELECT true AS sametable, conname, $1 FROM pg_constraint r WHERE $2 r.contype = 'f' AND $3",
     "SELECT TRUE, '', '', '' WHERE FALSE"},
    {"SELECT conname, conrelid::regclass AS ontable, $1 FROM pg_constraint c WHERE confrelid IN $2",
     "SELECT '', '', '' WHERE FALSE"},

    /* JDBC: the columns of a primary key, and the types in the order of the search path, of which there is one. */
    {"(information_schema._pg_expandarray($1)).n AS KEY_SEQ, $2 information_schema._pg_expandarray($3) AS KEYS",
     "CAST(ARRAY_POSITION($1, a.attnum) AS SMALLINT) AS KEY_SEQ, $2 $3 AS KEYS"},
    {"result.A_ATTNUM = (result.KEYS).x", "result.KEY_SEQ > 0"},
    {"'pg_catalog.array_in'::regproc", "'array_in'"},
    {"LEFT JOIN (SELECT ns.oid AS nspoid, ns.nspname, r.r FROM $1) AS sp ON sp.nspoid = typnamespace",
     "CROSS JOIN (SELECT 1 AS r) AS sp"},

    /* psycopg and pgx */
    {"$1::text::regtype::oid", "to_regtype($1)"},
    {"oid::regtype::text AS regtype", "format_type(oid, NULL) AS regtype"},

    /* Grafana: the schemas of the search path. */
    {"(SELECT CASE WHEN trim(s[i]) = '\"$user\"' THEN user ELSE trim(s[i]) END FROM generate_series("
     "array_lower(string_to_array(current_setting('search_path'), ','), 1), "
     "array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS i, "
     "string_to_array(current_setting('search_path'), ',') s)",
     "(current_schema())"},
};

typedef struct {
    Str text;
    Tokens tokens;
} Text;

typedef struct {
    size_t from, to;
} Stretch; /* of tokens */

typedef struct {
    Text query, patterns[COUNT_OF(phrases)];
    Buf out;
    bool changed;
} Translation;

static Str text_at(const Text *text, size_t at) {
    Span span = text->tokens.items[at].position;
    return str_slice(text->text, span.start, span.start + span.len);
}

static TokenKind kind_at(const Text *text, size_t at) { return text->tokens.items[at].kind; }

static bool is_at(const Text *text, size_t at, const char *word) {
    return str_equal_nocase(text_at(text, at), str_of(word));
}

static size_t past_schema(const Text *query, size_t at) {
    return is_at(query, at, "pg_catalog") && is_at(query, at + 1, ".") ? at + 2 : at;
}

/* Moves both places past the pattern's tokens up to its next capture, if the query has them. */
static bool match_words(const Text *pattern, size_t *part, const Text *query, size_t *at, size_t end) {
    size_t p = *part, q = *at;
    for (; kind_at(pattern, p) != TOKEN_PARAMETER && kind_at(pattern, p) != TOKEN_END; p++, q++) {
        q = past_schema(query, q);
        if (q >= end || kind_at(pattern, p) != kind_at(query, q)) return false;
        Str wanted = text_at(pattern, p), found = text_at(query, q);
        if (!(kind_at(query, q) == TOKEN_WORD ? str_equal_nocase : str_equal)(wanted, found)) return false;
    }
    *part = p;
    *at = q;
    return true;
}

/* Moves past a capture, whose end it notes, and the words after it. */
static bool match_capture(const Text *pattern, size_t *part, const Text *query, Stretch *rest, Stretch *capture) {
    bool is_last = kind_at(pattern, *part) == TOKEN_END;
    *capture = (Stretch){rest->from, rest->from};
    for (int depth = 0; capture->to - capture->from <= MOST_CAPTURED_TOKENS; capture->to++) {
        size_t at = rest->from = capture->to;
        bool at_end = at == rest->to || (!depth && is_at(query, at, ")"));
        if (!depth && (is_last ? at_end : match_words(pattern, part, query, &rest->from, rest->to))) return true;
        if (at_end) break;
        depth += is_at(query, at, "(") - is_at(query, at, ")");
    }
    return false;
}

/* On a match, `rest` is what follows it. */
static bool match(const Text *pattern, const Text *query, Stretch *rest, Stretch captures[]) {
    size_t part = 0;
    if (kind_at(pattern, 0) == TOKEN_PARAMETER) {
        TokenKind kind = kind_at(query, rest->from);
        if (kind != TOKEN_STRING && kind != TOKEN_PARAMETER) return false;
        *captures++ = (Stretch){rest->from, rest->from + 1};
        rest->from++;
        part++;
    }
    if (!match_words(pattern, &part, query, &rest->from, rest->to)) return false;
    while (kind_at(pattern, part++) != TOKEN_END)
        if (!match_capture(pattern, &part, query, rest, captures++)) return false;
    return true;
}

static void translate(Translation *t, Stretch rest);

static bool replace_phrase(Translation *t, Stretch *rest) {
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        Stretch after = *rest, captures[MOST_CAPTURES] = {0};
        if (!match(&t->patterns[i], &t->query, &after, captures)) continue;
        for (const char *c = phrases[i].replacement; *c; c++) {
            if (*c == '$')
                translate(t, captures[*++c - '1']);
            else
                buf_putc(&t->out, *c);
        }
        *rest = after;
        return t->changed = true;
    }
    return false;
}

static void translate(Translation *t, Stretch rest) {
    while (rest.from < rest.to) {
        size_t name = past_schema(&t->query, rest.from);
        if (!replace_phrase(t, &rest)) {
            if (name > rest.from && name < rest.to && kind_at(&t->query, name) == TOKEN_SYMBOL) rest.from = name;
            buf_put(&t->out, text_at(&t->query, rest.from++));
        }
        buf_putc(&t->out, ' ');
    }
}

/* Whether "pg_", "information_" or "::reg" is anywhere in it. */
static bool names_catalog(Str sql) {
    for (size_t i = 0; i < sql.len; i++) {
        if (sql.data[i] == ':' && i + 4 < sql.len && str_equal_nocase(str_slice(sql, i, i + 4), STR(":reg")))
            return true;
        if (sql.data[i] != '_') continue;
        if (i >= 2 && str_equal_nocase(str_slice(sql, i - 2, i), STR("pg"))) return true;
        if (i >= 11 && str_equal_nocase(str_slice(sql, i - 11, i), STR("information"))) return true;
    }
    return false;
}

Str pg_catalog_translate(Arena *arena, Str sql) {
    if (sql.len > MOST_BYTES || !names_catalog(sql)) return sql;
    Translation t = {.query.text = sql, .out.arena = arena};
    Error err;
    if (!sql_tokenize(arena, sql, &t.query.tokens, &err)) return sql;
    if (!is_at(&t.query, 0, "SELECT") && !is_at(&t.query, 0, "WITH")) return sql;
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        Text *pattern = &t.patterns[i];
        pattern->text = str_of(phrases[i].pattern);
        bool is_valid = sql_tokenize(arena, pattern->text, &pattern->tokens, &err);
        assert(is_valid);
    }
    translate(&t, (Stretch){0, t.query.tokens.count - 1});
    return t.changed ? buf_str(&t.out) : sql;
}

void pg_catalog_explain(Error *err) {
    err->position = (Span){0};
    if (err->code == ERR_SYNTAX) err->code = ERR_UNSUPPORTED;
    error_prefix(err, "this query of PostgreSQL's catalog is not supported: ");
    error_hint(err, "SHOW TABLES, DESCRIBE and the tables of the schema \"weir\" tell what weir holds.");
}
