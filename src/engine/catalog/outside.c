/* outside.c: SQL cannot make a link, so a path that lies in the folder when it is planned stays there. */
#include "engine/catalog/outside.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/stored.h"
#include "connector/file_list.h"
#include "sql/lexer.h"
#include "sql/secrets.h"

bool path_lies_within(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return strncmp(path, folder, len) == 0 && (!path[len] || path[len] == '/' || folder[len - 1] == '/');
}

/* Judges by the longest beginning of the path that exists, since the rest is a pattern or is yet to be made. */
static bool leads_into(Arena *arena, Str path, const char *folder) {
    char *start = (char *)arena_str(arena, path).data, real[PATH_MAX];
    for (char *slash; !realpath(start, real); *slash = 0) {
        bool dangles = readlink(start, real, sizeof real) >= 0;
        if (dangles || !(slash = strrchr(start, '/')) || slash == start) return false;
    }
    return path_lies_within(real, folder);
}

/* Whether a part of it could stand for "..", which a pattern matches only if it begins with a dot of its own. */
static bool may_climb(Str path) {
    for (size_t at = 0; at < path.len; at++) {
        if (path.data[at] == '\\' || !path.data[at]) return true;
        bool may_begin_part = !at || strchr("/{,}", path.data[at - 1]);
        if (may_begin_part && path.data[at] == '.' && at + 1 < path.len && strchr(".*?[{,}", path.data[at + 1]))
            return true;
    }
    return false;
}

/* A pattern or a folder may take in links that the path does not name. */
static bool lists_only_within(const char *path, const char *folder) {
    Arena scratch = {0};
    FileList lists[3];
    file_list(&scratch, path, &lists[0], &(Error){0});
    file_list_followed(&scratch, path, &lists[1], &lists[2], &(Error){0});
    bool within = true;
    char real[PATH_MAX];
    for (const FileList *list = lists; list < lists + COUNT_OF(lists); list++)
        for (size_t i = 0; within && i < list->count; i++) /* the folders above a pattern have no inode */
            within = !list->items[i].inode || !realpath(list->items[i].path, real) || path_lies_within(real, folder);
    arena_free(&scratch);
    return within;
}

static bool refuse_path(const Database *database, Str path, Span position, Error *err) {
    error_at(err, ERR_DENIED, position, "permission denied: '%s' is not among the server's files", excerpt(path).text);
    return error_hint(err, database->files ? "Name a file in the folder that --files gives, without \"..\"."
                                           : "Start the server with --files DIR, or send the rows with COPY.");
}

bool path_resolve(const Database *database, Arena *arena, Str path, bool trusted, Span position, Str *out, Error *err) {
    Str own = path;
    if (str_starts_with(own, STR("file:"))) own = str_from(own, str_starts_with(own, STR("file://")) ? 7 : 5);
    if (str_equal(own, STR("-")))
        return error_at(err, ERR_UNSUPPORTED, position, "a server has no standard input or output for a table");
    char here[PATH_MAX];
    const char *base = database->files ? database->files : trusted ? getcwd(here, sizeof here) : NULL;
    if (!base || !own.len) return refuse_path(database, path, position, err);
    *out = own.data[0] == '/' ? arena_str(arena, own) : arena_printf(arena, "%s/%.*s", base, STR_ARG(own));
    if (trusted) return true;
    return (!may_climb(own) && leads_into(arena, *out, base) && lists_only_within(out->data, base)) ||
           refuse_path(database, path, position, err);
}

static bool refers_to(Str value, Str kind, Str *name) {
    if (!str_starts_with(value, kind) || !str_ends_with(value, STR("}"))) return false;
    *name = str_slice(value, kind.len, value.len - 1);
    return true;
}

bool is_secret_reference(Str value) {
    return refers_to(value, STR("${env:"), &(Str){0}) || refers_to(value, STR("${file:"), &(Str){0});
}

bool has_secret_reference(const Settings *settings) {
    for (size_t i = 0; i < settings->count; i++)
        if (is_secret_reference(settings->items[i].value)) return true;
    return false;
}

bool secret_resolve(const Database *database, Arena *arena, Str reference, bool trusted, Span position, Str *out,
                    Error *err) {
    Str name;
    if (refers_to(reference, STR("${env:"), &name)) {
        const char *value = getenv(arena_str(arena, name).data);
        if (value) *out = arena_str(arena, str_of(value));
        return value || error_at(err, ERR_USAGE, position, "the server's environment has no %s", excerpt(name).text);
    }
    refers_to(reference, STR("${file:"), &name);
    if (!path_resolve(database, arena, name, trusted, position, &name, err) ||
        !read_whole_file(disk_system(), arena, name.data, out, err))
        return false;
    while (out->len && (out->data[out->len - 1] == '\n' || out->data[out->len - 1] == '\r')) out->len--;
    return true;
}

static Str replaced(Arena *arena, Str text, Str value, Str by) {
    Buf changed = {.arena = arena};
    for (const char *found; value.len && text.len && (found = memmem(text.data, text.len, value.data, value.len));) {
        buf_append(&changed, text.data, (size_t)(found - text.data));
        buf_put(&changed, by);
        text = str_from(text, (size_t)(found - text.data) + value.len);
    }
    buf_put(&changed, text);
    return buf_str(&changed);
}

/* A message may show a value shortened or escaped. */
Str secrets_hidden(const Secret secrets[], size_t count, Arena *arena, Str text) {
    for (size_t i = 0; i < count; i++) {
        Excerpt shown = excerpt(secrets[i].value);
        text = replaced(arena, text, secrets[i].value, secrets[i].reference);
        if (!str_equal(str_of(shown.text), secrets[i].value))
            text = replaced(arena, text, str_of(shown.text), secrets[i].reference);
    }
    return text;
}

void secrets_hide(const Secret secrets[], size_t count, Error *err) {
    Arena arena = {0};
    Str message = secrets_hidden(secrets, count, &arena, arena_str(&arena, str_of(err->message)));
    Str hint = secrets_hidden(secrets, count, &arena, arena_str(&arena, str_of(err->hint)));
    (void)snprintf(err->message, sizeof err->message, "%.*s", STR_ARG(message));
    (void)snprintf(err->hint, sizeof err->hint, "%.*s", STR_ARG(hint));
    arena_free(&arena);
}

/* Of a token that is masked in whole or in part. A secret's length does not show. */
static void put_masked(Str written, Str masked, Buf *out) {
    if (masked.data[0] == '*') {
        buf_puts(out, "'********'");
        return;
    }
    for (size_t at = 0, end; at < masked.len; at = end) {
        for (end = at + 1; end < masked.len && (masked.data[end] == '*') == (masked.data[at] == '*');) end++;
        Str part = str_slice(masked, at, end);
        buf_put(out, str_equal(part, str_slice(written, at, end)) ? part : STR("********"));
    }
}

Str sql_without_secrets(Arena *arena, Str sql) {
    Str masked = sql_mask_secrets(arena, sql);
    Tokens tokens;
    if (str_equal(masked, sql) || !sql_tokenize(arena, sql, &tokens, &(Error){0})) return masked;
    Buf out = {.arena = arena};
    size_t copied = 0;
    for (const Token *token = tokens.items; token < tokens.items + tokens.count; token++) {
        size_t start = token->position.start, end = start + token->position.len;
        if (str_equal(str_slice(sql, start, end), str_slice(masked, start, end)) ||
            (token->kind == TOKEN_STRING && is_secret_reference(str_slice(sql, start + 1, end - 1))))
            continue;
        buf_put(&out, str_slice(sql, copied, start));
        put_masked(str_slice(sql, start, end), str_slice(masked, start, end), &out);
        copied = end;
    }
    buf_put(&out, str_from(sql, copied));
    return buf_str(&out);
}
