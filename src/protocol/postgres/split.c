/* split.c: cuts a query at its semicolons, but for those inside a statement set. */
#include "protocol/postgres/command.h"

static bool opens_set(const Parser *p) {
    return ahead_is(p, 0, "BEGIN STATEMENT SET") || ahead_is(p, 0, "STATEMENT SET BEGIN");
}

static void pass_set(Parser *p) {
    for (size_t open_cases = 0; !pg_at_end(p); advance(p)) {
        if (ahead_is(p, 0, "."))
            advance(p); /* any word is a name after it */
        else if (ahead_is(p, 0, "CASE"))
            open_cases++;
        else if (ahead_is(p, 0, "END") && open_cases)
            open_cases--;
        else if (ahead_is(p, 0, "END ;"))
            return;
    }
}

PgPieces pg_split(Arena *arena, Str sql) {
    Str only = str_trim(sql);
    only.len -= only.len && only.data[only.len - 1] == ';';
    PgPieces whole = {arena_copy(arena, &only, sizeof only), 1}, pieces = {0};
    if (LIKELY(!only.len || !memchr(only.data, ';', only.len))) return whole;
    Parser p;
    Error err;
    cursor_start(&p, arena, sql, &err);
    if (p.failed) return whole;
    while (!pg_at_end(&p)) {
        if (consume(&p, ";")) continue;
        Span start = here(&p);
        for (; !pg_at_end(&p) && !ahead_is(&p, 0, ";"); advance(&p))
            if (opens_set(&p)) pass_set(&p);
        ARENA_PUSH(arena, pieces.items, pieces.count, text_since(&p, start));
    }
    if (pieces.count) return pieces;
    whole.items[0].len = 0;
    return whole;
}
