/* sql_fuzz.c: any bytes give a whole tree, or an error that points into them. */
#include "../unit/sql_dump.h"
#include "sql/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Buf out = {.arena = &arena};
    Dump dump = {&out, size};
    Script script;
    Error err = {0};
    if (sql_parse_script(&arena, (Str){(const char *)data, size}, &script, &err)) {
        dump_script(&dump, script);
    } else {
        assert(err.code != ERR_NONE && err.message[0]);
        dump_position(&dump, err.position);
    }
    Str masked = sql_mask_secrets(&arena, (Str){(const char *)data, size});
    for (size_t i = 0; i < size; i++) assert(masked.data[i] == (char)data[i] || masked.data[i] == '*');
    arena_free(&arena);
    return 0;
}
