/* copy.c: what COPY does alike in both directions. */
#include "protocol/postgres/copy/copy.h"

#include "protocol/postgres/wire.h"

const bool *pg_copy_flags(Arena *arena, const AstNames *names, const Type *row, PgFailure *failure) {
    bool *flags = ARENA_ARRAY(arena, bool, row->field_count);
    for (size_t i = 0; i < names->count; i++) {
        Str name = names->items[i].text;
        ptrdiff_t field = type_find_field(row, name);
        if (field < 0) {
            pg_fail(failure, "42P10", "column \"%s\" is not among those of this COPY", excerpt(name).text);
            return NULL;
        }
        flags[field] = true;
    }
    return flags;
}

void pg_copy_respond(char letter, const PgCopy *copy, const Type *row, Buf *out) {
    size_t at = pg_begin(out, letter);
    put_u8(out, copy->format == COPY_BINARY);
    pg_put16(out, (uint16_t)row->field_count);
    for (size_t i = 0; i < row->field_count; i++) pg_put16(out, copy->format == COPY_BINARY);
    pg_end(out, at);
}
