/* command_copy.c: parses COPY, with its options in parentheses or in the form of before PostgreSQL 9.0. */
#include "protocol/postgres/command.h"
#include "sql/grammar.h"

typedef enum {
    FORMAT,
    DELIMITER,
    NULL_TEXT,
    HEADER,
    QUOTE,
    ESCAPE,
    FORCE_QUOTE,
    FORCE_NOT_NULL,
    FORCE_NULL,
    ENCODING,
    OPTION_COUNT
} OptionName;

static const char option_names[] =
    "FORMAT|DELIMITER|NULL|HEADER|QUOTE|ESCAPE|FORCE_QUOTE|FORCE_NOT_NULL|FORCE_NULL|ENCODING";

typedef struct {
    PgCopy *copy;
    Span given[OPTION_COUNT];
} Options;

static void note(Parser *p, Options *options, OptionName name, Span start) {
    if (options->given[name].len) fail_at(p, ERR_SYNTAX, since(p, start), "this option of COPY is given twice");
    options->given[name] = since(p, start);
}

static char parse_character(Parser *p) {
    AstName text = parse_string(p, "a character in single quotes");
    if (text.text.len == 1 && text.text.data[0] != '\n' && text.text.data[0] != '\r') return text.text.data[0];
    fail_with_hint(p, ERR_USAGE, text.position, "this must be a single one-byte character, and no line end",
                   "A tab is written E'\\t'.");
    return 0;
}

static AstNames parse_columns(Parser *p, bool parenthesised) {
    if (parenthesised) return parse_name_list(p, "a column name");
    AstNames names = {0};
    do ARENA_PUSH(p->arena, names.items, names.count, parse_name(p, "a column name"));
    while (consume(p, ","));
    return names;
}

static void parse_format(Parser *p, PgCopy *copy) {
    static const char *const formats[] = {"text", "csv", "binary"};
    Span position = here(p);
    Str name = pg_parse_value(p, "text, csv or binary");
    for (copy->format = COPY_TEXT; copy->format < COPY_BINARY; copy->format++)
        if (str_equal_nocase(name, str_of(formats[copy->format]))) return;
    if (!str_equal_nocase(name, str_of(formats[COPY_BINARY])))
        fail_with_hint(p, ERR_UNSUPPORTED, position,
                       arena_printf(p->arena, "the format \"%s\" is not supported", excerpt(name).text).data,
                       "COPY takes text, csv or binary.");
}

static PgCopyHeader parse_header(Parser *p) {
    if (ahead_is(p, 0, ",") || ahead_is(p, 0, ")")) return HEADER_PRESENT;
    Span position = here(p);
    Str value = pg_parse_value(p, "true, false or match");
    bool present = false;
    if (str_equal_nocase(value, STR("match"))) return HEADER_MATCH;
    if (!pg_parse_bool(value, &present)) fail_at(p, ERR_SYNTAX, position, "HEADER takes true, false or match");
    return present ? HEADER_PRESENT : HEADER_NONE;
}

static void parse_encoding(Parser *p) {
    Span position = here(p);
    Str name = pg_parse_value(p, "an encoding");
    if (!str_equal_nocase(name, STR("UTF8")) && !str_equal_nocase(name, STR("UTF-8")))
        fail_with_hint(p, ERR_UNSUPPORTED, position,
                       arena_printf(p->arena, "the encoding \"%s\" is not supported", excerpt(name).text).data,
                       "Save the file as UTF-8.");
}

static void parse_option_value(Parser *p, OptionName name, bool parenthesised, PgCopy *copy) {
    switch (name) {
    case FORMAT: parse_format(p, copy); break;
    case DELIMITER: copy->delimiter = parse_character(p); break;
    case NULL_TEXT: copy->null = parse_string(p, "text in single quotes").text; break;
    case HEADER: copy->header = parenthesised ? parse_header(p) : HEADER_PRESENT; break;
    case QUOTE: copy->quote = parse_character(p); break;
    case ESCAPE: copy->escape = parse_character(p); break;
    case FORCE_QUOTE:
        copy->force_quote_all = consume(p, "*");
        if (!copy->force_quote_all) copy->force_quote = parse_columns(p, parenthesised);
        break;
    case FORCE_NOT_NULL: copy->force_not_null = parse_columns(p, parenthesised); break;
    case FORCE_NULL: copy->force_null = parse_columns(p, parenthesised); break;
    default: parse_encoding(p);
    }
}

static void parse_new_options(Parser *p, Options *options) {
    do {
        Span start = here(p);
        refuse_any(p, "FREEZE|DEFAULT|ON_ERROR|LOG_VERBOSITY|REJECT_LIMIT");
        OptionName name = (OptionName)expect_one_of(p, option_names);
        parse_option_value(p, name, true, options->copy);
        note(p, options, name, start);
    } while (consume(p, ","));
    expect_list_end(p, ")");
}

static void parse_old_options(Parser *p, Options *options) {
    while (!pg_at_end(p) && !ahead_is(p, 0, "WHERE")) {
        Span start = here(p);
        refuse_any(p, "FREEZE");
        OptionName name = FORMAT;
        if (!ahead_is(p, 0, "CSV") && !ahead_is(p, 0, "BINARY"))
            name =
                DELIMITER + (OptionName)expect_one_of(
                                p, "DELIMITER|NULL|HEADER|QUOTE|ESCAPE|FORCE QUOTE|FORCE NOT NULL|FORCE NULL|ENCODING");
        if (name != FORMAT && name != HEADER) consume(p, "AS");
        parse_option_value(p, name, false, options->copy);
        note(p, options, name, start);
    }
}

static void forbid(Parser *p, const Options *options, OptionName first, OptionName last, const char *why) {
    for (OptionName name = first; name <= last; name++)
        if (options->given[name].len) fail_at(p, ERR_USAGE, options->given[name], "this option %s", why);
}

static void settle_options(Parser *p, const Options *options, bool reads) {
    PgCopy *copy = options->copy;
    bool csv = copy->format == COPY_CSV;
    if (!options->given[DELIMITER].len) copy->delimiter = csv ? ',' : '\t';
    if (!options->given[NULL_TEXT].len) copy->null = csv ? STR("") : STR("\\N");
    if (!options->given[QUOTE].len) copy->quote = '"';
    if (!options->given[ESCAPE].len) copy->escape = copy->quote;
    if (copy->format == COPY_BINARY)
        forbid(p, options, DELIMITER, copy->header ? HEADER : NULL_TEXT, "does not go with the binary format");
    if (!csv) forbid(p, options, QUOTE, FORCE_NULL, "goes only with the CSV format");
    if (reads) forbid(p, options, FORCE_QUOTE, FORCE_QUOTE, "goes only with COPY TO");
    if (!reads) forbid(p, options, FORCE_NOT_NULL, FORCE_NULL, "goes only with COPY FROM");
    if (!reads && copy->header == HEADER_MATCH) forbid(p, options, HEADER, HEADER, "goes only with COPY FROM");
    if (!csv && strchr("\\.abcdefghijklmnopqrstuvwxyz0123456789", copy->delimiter))
        forbid(p, options, DELIMITER, DELIMITER, "names a character that has a meaning after a backslash");
    if (csv && copy->delimiter == copy->quote)
        forbid(p, options, DELIMITER, QUOTE, "makes the delimiter the quote too");
    for (size_t i = 0; i < copy->null.len; i++) {
        char c = copy->null.data[i];
        if (c && c != '\r' && c != '\n' && c != copy->delimiter && (!csv || c != copy->quote)) continue;
        forbid(p, options, DELIMITER, NULL_TEXT, "puts the delimiter, the quote or a line end in the text of NULL");
    }
}

static void parse_inner_query(Parser *p, PgCommand *command) {
    Span start = here(p);
    if (ahead_is(p, 0, ")")) fail_expected(p, "a query");
    for (size_t depth = 0; !pg_at_end(p) && (depth || !ahead_is(p, 0, ")")); advance(p))
        depth += (size_t)ahead_is(p, 0, "(") - ahead_is(p, 0, ")");
    command->query = text_since(p, start);
    command->query_at = start.start;
    expect(p, ")");
}

static Str spelling(const Parser *p, Span position) {
    return str_slice(p->sql, position.start, position.start + position.len);
}

static void select_table(Parser *p, const PgCopy *copy, PgCommand *command) {
    Span columns = copy->columns.position;
    Str list = copy->columns.count ? spelling(p, (Span){columns.start + 1, columns.len - 2}) : STR("*");
    command->query =
        arena_printf(p->arena, "SELECT %.*s FROM %.*s", STR_ARG(list), STR_ARG(spelling(p, copy->table.position)));
    command->query_at = SIZE_MAX;
}

static void parse_stream(Parser *p) {
    if (ahead_is_string(p, 0) || ahead_is(p, 0, "PROGRAM"))
        fail_with_hint(p, ERR_UNSUPPORTED, here(p),
                       ahead_is_string(p, 0) ? "COPY with a file is not supported"
                                             : "COPY with PROGRAM is not supported",
                       "Use STDIN or STDOUT, as psql's \\copy does for a file of the client's.");
    expect_one_of(p, "STDIN|STDOUT");
}

void pg_parse_copy(Parser *p, PgCommand *command) {
    PgCopy *copy = ARENA_NEW(p->arena, PgCopy);
    Options options = {copy};
    *command = (PgCommand){PG_COPY_TO, .copy = copy};
    advance(p);
    if (consume(p, "(")) {
        parse_inner_query(p, command);
        expect(p, "TO");
    } else {
        if (ahead_is_name(p, 1) && !ahead_is(p, 1, "TO") && consume(p, "BINARY")) copy->format = COPY_BINARY;
        copy->table = parse_dotted_name(p, "a table's name");
        if (ahead_is(p, 0, "(")) copy->columns = parse_name_list(p, "a column name");
        if (expect_one_of(p, "FROM|TO") == 0)
            command->kind = PG_COPY_FROM;
        else
            select_table(p, copy, command);
    }
    parse_stream(p);
    Span start = here(p);
    if (consume_one_of(p, "USING DELIMITERS|DELIMITERS") >= 0) {
        copy->delimiter = parse_character(p);
        note(p, &options, DELIMITER, start);
    }
    consume(p, "WITH");
    if (consume(p, "("))
        parse_new_options(p, &options);
    else
        parse_old_options(p, &options);
    if (ahead_is(p, 0, "WHERE")) fail_at(p, ERR_UNSUPPORTED, here(p), "COPY with WHERE is not supported");
    settle_options(p, &options, command->kind == PG_COPY_FROM);
}
