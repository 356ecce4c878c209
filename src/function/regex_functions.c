/* regex_functions.c: the functions that take a regular expression. A literal pattern is compiled once, and is refused
 * if it is not valid; one that comes from data then gives NULL, as in Flink. */
#include "function/entries.h"
#include "function/regex.h"
#include "function/text.h"

static bool compile_literal(const ExprContext *context, const Expr *arg, const Regex **regex, Error *err) {
    Str pattern;
    if (!expr_literal_str(arg, &pattern)) return true;
    *regex = regex_new(context->arena, pattern, err);
    if (!*regex) err->position = arg->position;
    return *regex != NULL;
}

/* `prepared` holds a Regex for each of the second and third arguments that is a literal pattern. */
static bool bind_patterns(const ExprContext *context, Expr *call, size_t count, Error *err) {
    const Regex **compiled = ARENA_ARRAY(context->arena, const Regex *, 2);
    call->prepared = compiled;
    for (size_t i = 0; i < count; i++)
        if (!compile_literal(context, call->args[i + 1], &compiled[i], err)) return false;
    return true;
}

static bool bind_pattern(const ExprContext *context, Expr *call, Error *err) {
    return bind_patterns(context, call, 1, err);
}

static inline RegexSearch search_for(const Row *row, size_t arg, Str text) {
    const Regex *literal = ((const Regex *const *)row->call->prepared)[arg - 1];
    return (RegexSearch){literal ? literal : regex_cached(arg_str(row, arg)), text};
}

static bool regexp(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    give_bool(row, search.regex && arg_str(row, 1).len && regex_next(&search)); /* Flink finds '' nowhere */
    return regex_finish(&search, row->err);
}
ROW_KERNEL(regexp)

/* PostgreSQL's operator finds '' everywhere, and fails on a pattern that is not valid. */
static bool tilde(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    if (!search.regex)
        return error_set(row->err, ERR_DATA, "'%s' is not a regular expression", excerpt(arg_str(row, 1)).text);
    give_bool(row, regex_next(&search));
    return regex_finish(&search, row->err);
}
ROW_KERNEL(tilde)

static bool has_group(const RegexSearch *search, int64_t group) {
    return search->regex && group >= 0 && (size_t)group <= regex_group_count(search->regex);
}

static bool regexp_extract(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    int64_t group = has_arg(row, 2) ? arg_i64(row, 2) : 0;
    Str part;
    if (has_group(&search, group) && regex_next(&search) && regex_group(&search, (size_t)group, &part))
        return give_str(row, part);
    return regex_finish(&search, row->err) && give_null(row);
}
ROW_KERNEL(regexp_extract)

static bool bind_extract_all(const ExprContext *context, Expr *call, Error *err) {
    call->type = type_array(context->arena, &type_string);
    return bind_pattern(context, call, err);
}

static bool regexp_extract_all(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    int64_t group = has_arg(row, 2) ? arg_i64(row, 2) : 1;
    if (!has_group(&search, group)) return give_null(row);
    size_t start = row->out->children->len;
    for (Str part; regex_next(&search);) {
        if (regex_group(&search, (size_t)group, &part))
            append_str(row, row->out->children, part);
        else
            column_append_null(row->arena, row->out->children);
    }
    return regex_finish(&search, row->err) && give_list(row, start);
}
ROW_KERNEL(regexp_extract_all)

static bool regexp_replace(Row *row) {
    Str text = arg_str(row, 0);
    RegexSearch search = search_for(row, 1, text);
    if (!search.regex) return give_null(row);
    size_t done = 0;
    for (; regex_next(&search); done = search.end) {
        buf_put(&row->scratch, str_slice(text, done, search.start));
        buf_put(&row->scratch, arg_str(row, 2));
        if (!result_fits(row, row->scratch.len)) return false;
    }
    if (!regex_finish(&search, row->err)) return false;
    if (!row->scratch.len) return give_str(row, str_from(text, done));
    buf_put(&row->scratch, str_from(text, done));
    return give_scratch(row);
}
ROW_KERNEL(regexp_replace)

static bool regexp_count(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    if (!search.regex) return give_null(row);
    int64_t count = 0;
    while (regex_next(&search)) count++;
    return regex_finish(&search, row->err) && give_i64(row, count);
}
ROW_KERNEL(regexp_count)

static bool regexp_instr(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    if (!search.regex) return give_null(row);
    give_i64(row, regex_next(&search) ? (int64_t)utf8_length(str_slice(search.text, 0, search.start)) + 1 : 0);
    return regex_finish(&search, row->err);
}
ROW_KERNEL(regexp_instr)

static bool bind_str_to_map(const ExprContext *context, Expr *call, Error *err) {
    Expr *args[] = {call->args[0], expr_string(context->arena, STR(","), call->position),
                    expr_string(context->arena, STR("="), call->position)};
    for (size_t i = 1; i < call->arg_count; i++) args[i] = call->args[i];
    call->args = arena_copy(context->arena, args, sizeof args);
    call->arg_count = COUNT_OF(args);
    call->type = type_map(context->arena, &type_string, &type_string);
    return bind_patterns(context, call, 2, err);
}

/* As in Java's String.split, an empty match at the very start separates nothing. */
static bool next_separator(RegexSearch *search) {
    return regex_next(search) && (search->end > 0 || regex_next(search));
}

/* Splits the text into `pairs`, less any empty ones at the end. */
static bool split_pairs(Row *row, RegexSearch *search, Column *pairs) {
    size_t done = 0;
    for (; next_separator(search); done = search->end)
        append_str(row, pairs, str_slice(search->text, done, search->start));
    append_str(row, pairs, str_from(search->text, done));
    while (pairs->len && !column_str(pairs)[pairs->len - 1].len) column_truncate(pairs, pairs->len - 1);
    return regex_finish(search, row->err);
}

static bool str_to_map(Row *row) {
    RegexSearch search = search_for(row, 1, arg_str(row, 0));
    if (!search.regex) return give_null(row);
    Column keys = column_empty(row->arena, &type_string, 8);
    if (!split_pairs(row, &search, &keys)) return false;
    Column values = column_empty(row->arena, &type_string, keys.len);
    for (size_t i = 0; i < keys.len; i++) {
        Str *pair = &column_str(&keys)[i];
        search = search_for(row, 2, *pair);
        if (!search.regex) return give_null(row);
        if (next_separator(&search)) {
            append_str(row, &values, str_from(*pair, search.end));
            pair->len = search.start;
        } else {
            column_append_null(row->arena, &values);
        }
        if (!regex_finish(&search, row->err)) return false;
        entries_add(row, &keys, i, &values, i);
    }
    return give_map(row);
}
ROW_KERNEL(str_to_map)

const Function regex_functions[] = {
    {.name = "regexp|regexp_like",
     .args = {ARG_STRING, ARG_STRING},
     .result = &type_boolean,
     .kernel = regexp_kernel,
     .bind = bind_pattern,
     .usage = "REGEXP(text, pattern)",
     .help = "Whether any part of the text matches. Patterns are written as in Java.",
     .example = {"REGEXP('order 66', '[0-9]+')", "TRUE"}},
    {.name = "~",
     .args = {ARG_STRING, ARG_STRING},
     .result = &type_boolean,
     .kernel = tilde_kernel,
     .bind = bind_pattern,
     .usage = "text ~ pattern, text !~ pattern",
     .help = "As REGEXP and its opposite, but an empty pattern matches. `~*` and `!~*` ignore letter case.",
     .example = {"'Order 66' ~* '^order'", "TRUE"}},
    {.name = "regexp_extract",
     .args = {ARG_STRING, ARG_STRING, ARG_INTEGER},
     .optional = 1,
     .result = &type_string,
     .kernel = regexp_extract_kernel,
     .bind = bind_pattern,
     .usage = "REGEXP_EXTRACT(text, pattern[, group])",
     .help = "A group of the first match, by default all of it (group 0); NULL when there is none.",
     .example = {"REGEXP_EXTRACT('/lot?ref=42', 'ref=([0-9]+)', 1)", "42"}},
    {.name = "regexp_extract_all",
     .args = {ARG_STRING, ARG_STRING, ARG_INTEGER},
     .optional = 1,
     .kernel = regexp_extract_all_kernel,
     .bind = bind_extract_all,
     .usage = "REGEXP_EXTRACT_ALL(text, pattern[, group])",
     .help = "A group of every match, by default group 1, as an array.",
     .example = {"REGEXP_EXTRACT_ALL('a=1, b=22', '=([0-9]+)')", "[1, 22]"}},
    {.name = "regexp_substr",
     .args = {ARG_STRING, ARG_STRING},
     .result = &type_string,
     .kernel = regexp_extract_kernel,
     .bind = bind_pattern,
     .usage = "REGEXP_SUBSTR(text, pattern)",
     .help = "The first match; NULL when there is none.",
     .example = {"REGEXP_SUBSTR('order 66', '[0-9]+')", "66"}},
    {.name = "regexp_replace",
     .args = {ARG_STRING, ARG_STRING, ARG_STRING},
     .result = &type_string,
     .kernel = regexp_replace_kernel,
     .bind = bind_pattern,
     .usage = "REGEXP_REPLACE(text, pattern, replacement)",
     .help = "Replaces every match. The replacement is plain text: $1 does not stand for a group.",
     .example = {"REGEXP_REPLACE('a1b22', '[0-9]+', '#')", "a#b#"}},
    {.name = "regexp_count",
     .args = {ARG_STRING, ARG_STRING},
     .result = &type_int,
     .kernel = regexp_count_kernel,
     .bind = bind_pattern,
     .usage = "REGEXP_COUNT(text, pattern)",
     .help = "The number of matches.",
     .example = {"REGEXP_COUNT('a1b22', '[0-9]+')", "2"}},
    {.name = "regexp_instr",
     .args = {ARG_STRING, ARG_STRING},
     .result = &type_int,
     .kernel = regexp_instr_kernel,
     .bind = bind_pattern,
     .usage = "REGEXP_INSTR(text, pattern)",
     .help = "Where the first match begins, counting from 1; 0 when there is none.",
     .example = {"REGEXP_INSTR('order 66', '[0-9]')", "7"}},
    {.name = "str_to_map",
     .args = {ARG_STRING, ARG_STRING, ARG_STRING},
     .optional = 2,
     .kernel = str_to_map_kernel,
     .bind = bind_str_to_map,
     .usage = "STR_TO_MAP(text[, between_pairs, after_key])",
     .help = "Splits text into a map. The two separators are patterns, by default ',' and '='.",
     .example = {"STR_TO_MAP('a=1,b=2')", "{a=1, b=2}"}},
    {0},
};
