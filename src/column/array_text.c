/* array_text.c: follows PostgreSQL's manual, "Array Input and Output Syntax". */
#include "column/array_text.h"

#include "base/buf.h"

/* Takes an array's element, and the comma after it if `more`. `plain` says that it had no quote or backslash. */
static bool take_element(Str *rest, Buf *text, bool *plain, bool *more) {
    *rest = str_trim(*rest);
    bool quoted = rest->len && rest->data[0] == '"', open = quoted;
    size_t at = quoted, kept = 0;
    *plain = !quoted;
    for (; at < rest->len && (open || rest->data[at] != ','); at++) {
        char c = rest->data[at];
        if (open && c == '"') {
            open = false;
        } else if (quoted && !open) {
            if (!is_space(c)) return false;
        } else if (!quoted && strchr("{}\"", c)) {
            return false;
        } else {
            if (c == '\\' && ++at == rest->len) return false;
            *plain &= c != '\\';
            buf_putc(text, rest->data[at]);
            if (quoted || !is_space(c)) kept = text->len;
        }
    }
    text->len = kept;
    *more = at < rest->len;
    *rest = str_from(*rest, at + *more);
    return !open && (quoted || kept);
}

ArrayTextStatus array_text_split(Arena *arena, Str text, Column *elements) {
    text = str_trim(text);
    if (text.len < 2 || text.data[text.len - 1] != '}') return ARRAY_TEXT_MALFORMED;
    if (text.data[0] != '{') return text.data[0] == '[' ? ARRAY_TEXT_DIMENSIONS : ARRAY_TEXT_MALFORMED;
    Str rest = str_trim(str_slice(text, 1, text.len - 1));
    if (str_starts_with(rest, STR("{"))) return ARRAY_TEXT_DIMENSIONS;
    Buf texts = {.arena = arena};
    buf_reserve(&texts, rest.len + 1); /* so that it never moves */
    for (bool plain, more = rest.len; more;) {
        Buf value = {texts.data + texts.len, 0, texts.capacity - texts.len, arena};
        if (!take_element(&rest, &value, &plain, &more)) return ARRAY_TEXT_MALFORMED;
        texts.len += value.len;
        if (plain && str_equal_nocase(buf_str(&value), STR("NULL")))
            column_append_null(arena, elements);
        else
            *(Str *)column_append(arena, elements) = buf_str(&value);
    }
    return ARRAY_TEXT_OK;
}
