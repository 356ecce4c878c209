/* url_functions.c: taking URLs apart, as java.net.URL does, and the percent-encoding of HTML forms and subjects. */
#include "function/rowwise.h"
#include "function/text.h"

typedef enum {
    URL_PROTOCOL,
    URL_AUTHORITY,
    URL_USERINFO,
    URL_HOST,
    URL_FILE,
    URL_PATH,
    URL_QUERY,
    URL_REF,
    URL_PARTS
} UrlPart;

static const char *const part_names[URL_PARTS] = {"PROTOCOL", "AUTHORITY", "USERINFO", "HOST",
                                                  "FILE",     "PATH",      "QUERY",    "REF"};

/* Cuts `text` at the first `mark` and returns what followed; its data is NULL when there is no mark. */
static Str cut_at(Str *text, char mark) {
    size_t at = text_find(*text, 0, (Str){&mark, 1});
    if (at == TEXT_NOT_FOUND) return (Str){0};
    Str after = str_from(*text, at + 1);
    text->len = at;
    return after;
}

static bool is_scheme(Str text) {
    for (size_t i = 1; i < text.len; i++)
        if (!is_letter(text.data[i]) && !is_digit(text.data[i]) && !is_one_of(text.data[i], "+-.")) return false;
    return text.len && is_letter(text.data[0]);
}

static bool parse_authority(Str authority, Str parts[URL_PARTS]) {
    parts[URL_AUTHORITY] = authority;
    Str host = cut_at(&authority, '@');
    if (host.data)
        parts[URL_USERINFO] = authority;
    else
        host = authority;
    size_t name_end = str_starts_with(host, STR("[")) ? text_find(host, 0, STR("]")) : 0;
    if (name_end == TEXT_NOT_FOUND || text_find(host, 0, STR("@")) != TEXT_NOT_FOUND) return false;
    size_t colon = MIN(text_find(host, name_end, STR(":")), host.len);
    parts[URL_HOST] = str_slice(host, 0, colon);
    for (size_t i = colon + 1; i < host.len; i++)
        if (!is_digit(host.data[i])) return false;
    return true;
}

/* A part that the URL lacks keeps its NULL data. */
static bool parse_parts(Str url, Str parts[URL_PARTS]) {
    parts[URL_PROTOCOL] = str_trim(url);
    Str rest = cut_at(&parts[URL_PROTOCOL], ':');
    if (!rest.data || !is_scheme(parts[URL_PROTOCOL])) return false;
    parts[URL_REF] = cut_at(&rest, '#');
    parts[URL_HOST] = STR("");
    if (str_starts_with(rest, STR("//"))) {
        size_t end = 2;
        while (end < rest.len && rest.data[end] != '/' && rest.data[end] != '?') end++;
        if (!parse_authority(str_slice(rest, 2, end), parts)) return false;
        rest = str_from(rest, end);
    } else if (!str_equal_nocase(parts[URL_PROTOCOL], STR("file")) &&
               !str_equal_nocase(parts[URL_PROTOCOL], STR("mailto"))) {
        return false; /* such as localhost:8080 */
    }
    parts[URL_FILE] = parts[URL_PATH] = rest;
    parts[URL_QUERY] = cut_at(&parts[URL_PATH], '?');
    return true;
}

static Str find_parameter(Str query, Str key) {
    while (query.data) {
        Str rest = cut_at(&query, '&');
        if (query.len > key.len && query.data[key.len] == '=' && str_starts_with(query, key))
            return str_from(query, key.len + 1);
        query = rest;
    }
    return query;
}

static UrlPart find_part(Str name) {
    UrlPart part = 0;
    while (part < URL_PARTS && !str_equal(name, str_of(part_names[part]))) part++;
    return part;
}

static bool bind_parse_url(UNUSED const ExprContext *context, Expr *call, Error *err) {
    Str name;
    if (!expr_literal_str(call->args[1], &name) || find_part(name) < URL_PARTS) return true;
    error_at(err, ERR_NAME, call->args[1]->position, "a URL has no part \"%s\"", excerpt(name).text);
    return error_hint(err,
                      "The parts are PROTOCOL, AUTHORITY, USERINFO, HOST, FILE, PATH, QUERY and REF, in capitals.");
}

static bool parse_url(Row *row) {
    Str parts[URL_PARTS] = {0};
    UrlPart part = find_part(arg_str(row, 1));
    if (part == URL_PARTS || (has_arg(row, 2) && part != URL_QUERY) || !parse_parts(arg_str(row, 0), parts))
        return give_null(row);
    Str text = has_arg(row, 2) ? find_parameter(parts[part], arg_str(row, 2)) : parts[part];
    if (part != URL_PROTOCOL) return text.data ? give_str(row, text) : give_null(row);
    for (size_t i = 0; i < text.len; i++) buf_putc(&row->scratch, ascii_lower(text.data[i]));
    return give_scratch(row);
}
ROW_KERNEL(parse_url)

static bool url_encode(Row *row) {
    static const char digits[] = "0123456789ABCDEF";
    Str text = arg_str(row, 0);
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (is_letter(c) || is_digit(c) || is_one_of(c, ".-*_ "))
            buf_putc(&row->scratch, (char)(c == ' ' ? '+' : c));
        else
            buf_append(&row->scratch, (char[]){'%', digits[(uint8_t)c >> 4], digits[c & 15]}, 3);
    }
    return give_scratch(row);
}
ROW_KERNEL(url_encode)

static bool url_decode(Row *row) {
    Str decoded = percent_decoded(row->arena, arg_str(row, 0), ' ');
    if (!decoded.data) return give_null(row);
    if (utf8_valid(decoded)) return give_str(row, decoded);
    text_put_lossy(&row->scratch, decoded);
    return give_scratch(row);
}
ROW_KERNEL(url_decode)

/* It undoes what engine/messaging/template.c does. A level that could not have come from there stays as it is. */
static bool subject_level(Row *row) {
    Str level = arg_str(row, 0);
    int64_t number = arg_i64(row, 1);
    for (; number > 1 && level.data; number--) level = cut_at(&level, '/');
    if (number != 1 || (!level.data && arg_i64(row, 1) > 1)) return give_null(row);
    cut_at(&level, '/');
    if (str_equal(level, STR("%null"))) return give_null(row);
    if (str_equal(level, STR("%empty"))) return give_str(row, STR(""));
    Str decoded = percent_decoded(row->arena, level, '+');
    return give_str(row, decoded.data && utf8_valid(decoded) ? decoded : level);
}
ROW_KERNEL(subject_level)

const Function url_functions[] = {
    {.name = "parse_url",
     .args = {ARG_STRING, ARG_STRING, ARG_STRING},
     .optional = 1,
     .result = &type_string,
     .kernel = parse_url_kernel,
     .bind = bind_parse_url,
     .usage = "PARSE_URL(url, part[, key])",
     .help = "The URL's PROTOCOL, AUTHORITY, USERINFO, HOST, FILE, PATH, QUERY or REF, or one parameter of its QUERY, "
             "not decoded. NULL when there is none.",
     .example = {"PARSE_URL('https://example.com/lot?id=7&ref=42', 'QUERY', 'ref')", "42"}},
    {.name = "url_encode",
     .args = {ARG_STRING},
     .result = &type_string,
     .kernel = url_encode_kernel,
     .usage = "URL_ENCODE(text)",
     .help = "Encoded as a form's value is.",
     .example = {"URL_ENCODE('a b&é')", "a+b%26%C3%A9"}},
    {.name = "url_decode",
     .args = {ARG_STRING},
     .result = &type_string,
     .kernel = url_decode_kernel,
     .usage = "URL_DECODE(text)",
     .help = "Undoes URL_ENCODE; NULL when a % lacks its two digits.",
     .example = {"URL_DECODE('a+b%26%C3%A9')", "a b&é"}},
    {.name = "subject_level",
     .args = {ARG_STRING, ARG_INTEGER},
     .result = &type_string,
     .kernel = subject_level_kernel,
     .usage = "SUBJECT_LEVEL(subject, n)",
     .help = "That level of a message's subject, from 1, with its escapes undone; NULL if there is none.",
     .example = {"SUBJECT_LEVEL('sensors/lab%2F2/temp', 2)", "lab/2"}},
    {0},
};
