/* row_groups.c: the blocks that rows lie in.
 *
 *     directory -> group -> Part for each field, then for each word -> values[capacity]
 *                                                                   -> nulls[capacity], from the group's first NULL on
 *
 * The first group doubles until it is of full size. A cell that keeps its value is not written, so that an update
 * copies only the pinned pages of the columns that it changes. */
#include "state/row_groups.h"

#include "column/row.h"

enum { FIRST_ROWS = 8, INLINE_BYTES = 15, APART = 0xff, LOOK_AHEAD = 16 };

typedef struct {
    Ref values, nulls;
    int64_t least, most; /* of all values that a LAYOUT_I64 field has had in the group */
} Part;
STORED_LAYOUT(Part, 32);

/* A string, or a nested value. It is all zero for a NULL, and past the last row. */
typedef union {
    struct {
        char bytes[INLINE_BYTES];
        uint8_t len; /* or APART */
    } here;
    struct {
        Ref block;
        uint32_t len;
    } apart;
} Text;
STORED_LAYOUT(Text, 16);

static size_t part_count(const RowGroups *self) { return self->row->field_count + self->word_count; }
static size_t group_rows(const RowGroups *self) { return MIN(self->capacity, ROW_GROUP); }

static Layout layout_of(const RowGroups *self, size_t part) {
    if (part >= self->row->field_count) return LAYOUT_I64;
    const Type *type = self->row->fields[part].type;
    return type_is_nested(type) ? LAYOUT_STR : type_layout(type);
}

static Ref group_at(const RowGroups *self, size_t row) {
    return ((const Ref *)heap_read(&self->heap, self->directory))[row / ROW_GROUP];
}
static const Part *read_part(const RowGroups *self, Ref group, size_t part) {
    return (const Part *)heap_read(&self->heap, group) + part;
}
static Part *write_part(RowGroups *self, Ref group, size_t part) {
    return (Part *)heap_write(&self->heap, group) + part;
}

/* Growing and shrinking */

static void add_group(RowGroups *self, size_t rows) {
    Heap *heap = &self->heap;
    size_t number = self->capacity / ROW_GROUP;
    if (number == self->directory_capacity) {
        self->directory_capacity = MAX(2 * number, 2);
        self->directory =
            heap_resize(heap, self->directory, number * sizeof(Ref), self->directory_capacity * sizeof(Ref));
    }
    Ref group = heap_alloc(heap, part_count(self) * sizeof(Part));
    ((Ref *)heap_write(heap, self->directory))[number] = group;
    for (size_t i = 0; i < part_count(self); i++) {
        size_t size = rows * layout_width(layout_of(self, i));
        Ref values = size ? heap_alloc(heap, size) : 0;
        *write_part(self, group, i) = (Part){values, 0, INT64_MAX, INT64_MIN};
    }
    self->capacity += rows;
}

static void double_first_group(RowGroups *self) {
    size_t rows = self->capacity;
    for (size_t i = 0; i < part_count(self); i++) {
        Part *part = write_part(self, group_at(self, 0), i);
        size_t size = rows * layout_width(layout_of(self, i));
        if (part->values) part->values = heap_resize(&self->heap, part->values, size, 2 * size);
        if (part->nulls) part->nulls = heap_resize(&self->heap, part->nulls, rows, 2 * rows);
    }
    self->capacity *= 2;
}

size_t row_groups_add(RowGroups *self) {
    if (UNLIKELY(self->count == self->capacity)) {
        if (self->capacity && self->capacity < ROW_GROUP)
            double_first_group(self);
        else
            add_group(self, self->capacity ? ROW_GROUP : FIRST_ROWS);
    }
    return self->count++;
}

static void drop_last_group(RowGroups *self) {
    self->capacity -= ROW_GROUP;
    Ref group = group_at(self, self->capacity);
    for (size_t i = 0; i < part_count(self); i++) {
        Part part = *read_part(self, group, i);
        heap_release(&self->heap, part.values, ROW_GROUP * layout_width(layout_of(self, i)));
        heap_release(&self->heap, part.nulls, ROW_GROUP);
    }
    heap_release(&self->heap, group, part_count(self) * sizeof(Part));
}

/* Half a group is left spare, so that a row which comes and goes does not make and drop one each time. */
void row_groups_tidy(RowGroups *self) {
    while (self->capacity >= self->count + ROW_GROUP + ROW_GROUP / 2) drop_last_group(self);
    heap_tidy(&self->heap);
    if (self->count) return;
    heap_free(&self->heap);
    *self = (RowGroups){self->row, self->word_count};
}

/* Cells */

static inline void store(Heap *heap, Ref cell, const void *value, size_t width) {
    if (memcmp(heap_read(heap, cell), value, width) != 0) memcpy(heap_write(heap, cell), value, width);
}

static inline void store_value(RowGroups *self, Ref values, size_t at, const void *value, size_t width) {
    switch (width) { /* a constant width makes each a move or two */
    case 1: store(&self->heap, values + at, value, 1); break;
    case 8: store(&self->heap, values + at * 8, value, 8); break;
    default: store(&self->heap, values + at * 16, value, 16);
    }
}

static inline void store_null(RowGroups *self, Ref group, size_t part, size_t at, uint8_t is_null) {
    Ref nulls = read_part(self, group, part)->nulls;
    if (!nulls && !is_null) return;
    if (!nulls) {
        nulls = heap_alloc(&self->heap, group_rows(self));
        write_part(self, group, part)->nulls = nulls;
    }
    store(&self->heap, nulls + at, &is_null, 1);
}

static inline void widen_range(RowGroups *self, Ref group, size_t part, const void *cell) {
    int64_t value = *(const int64_t *)cell;
    if (value < read_part(self, group, part)->least) write_part(self, group, part)->least = value;
    if (value > read_part(self, group, part)->most) write_part(self, group, part)->most = value;
}

static inline Str text_of(const Heap *heap, const Text *text) {
    return LIKELY(text->here.len != APART) ? (Str){text->here.bytes, text->here.len}
                                           : (Str){heap_read(heap, text->apart.block), text->apart.len};
}

static void store_text(Heap *heap, Ref cell, Str value) {
    const Text *old = heap_read(heap, cell);
    if (str_equal(text_of(heap, old), value)) return;
    if (old->here.len == APART) heap_release(heap, old->apart.block, old->apart.len);
    Text *text = memset(heap_write(heap, cell), 0, sizeof *text);
    char *bytes = text->here.bytes;
    text->here.len = value.len > INLINE_BYTES ? APART : (uint8_t)value.len;
    if (value.len > INLINE_BYTES) {
        assert(value.len <= UINT32_MAX);
        text->apart.block = heap_alloc(heap, value.len);
        text->apart.len = (uint32_t)value.len;
        bytes = heap_write(heap, text->apart.block);
    }
    if (value.len) memcpy(bytes, value.data, value.len);
}

const Column *row_groups_flatten(Arena *arena, const Batch *rows) {
    Column *flat = arena_copy(arena, rows->columns, rows->column_count * sizeof(Column));
    for (size_t i = 0; i < rows->column_count; i++)
        if (type_is_nested(flat[i].type))
            flat[i] = (Column){&type_bytes, rows->len, .data = rows_encode(arena, rows, &i, 1)};
    return flat;
}

/* Called with a constant layout. Updates land at random, so the cell of a later one is asked for early. */
static inline __attribute__((always_inline)) void set_cells(RowGroups *self, size_t column, Layout layout,
                                                            const Column *from, const RowMove *moves, size_t count) {
    static const Int128 zero;
    size_t width = layout_width(layout), group_number = SIZE_MAX;
    Ref group = 0;
    Part part = {0};
    for (size_t i = 0; i < count; i++) {
        size_t row = moves[i].to, at = row % ROW_GROUP, later = i + LOOK_AHEAD < count ? moves[i + LOOK_AHEAD].to : row;
        if (later / ROW_GROUP != row / ROW_GROUP)
            prefetch(heap_read(&self->heap,
                               read_part(self, group_at(self, later), column)->values + later % ROW_GROUP * width));
        if (row / ROW_GROUP != group_number) {
            group_number = row / ROW_GROUP;
            group = group_at(self, row);
            part = *read_part(self, group, column);
        }
        bool is_null = column_is_null(from, moves[i].from);
        const void *value = is_null ? (const char *)&zero : (const char *)from->data + moves[i].from * width;
        if (layout == LAYOUT_STR)
            store_text(&self->heap, part.values + at * width, is_null ? (Str){0} : *(const Str *)value);
        else
            store_value(self, part.values, at, value, width);
        bool widens = layout == LAYOUT_I64 && !is_null &&
                      (*(const int64_t *)value < part.least || *(const int64_t *)value > part.most);
        if (widens) widen_range(self, group, column, value);
        if (is_null || part.nulls) store_null(self, group, column, at, is_null);
        if (widens || is_null) part = *read_part(self, group, column);
    }
}

void row_groups_set(RowGroups *self, const Column *flat, const RowMove *moves, size_t count) {
    for (size_t i = 0; count && i < self->row->field_count; i++) {
        switch (layout_of(self, i)) {
        case LAYOUT_BOOL: set_cells(self, i, LAYOUT_BOOL, &flat[i], moves, count); break;
        case LAYOUT_I64: set_cells(self, i, LAYOUT_I64, &flat[i], moves, count); break;
        case LAYOUT_I128: set_cells(self, i, LAYOUT_I128, &flat[i], moves, count); break;
        case LAYOUT_F64: set_cells(self, i, LAYOUT_F64, &flat[i], moves, count); break;
        case LAYOUT_STR: set_cells(self, i, LAYOUT_STR, &flat[i], moves, count); break;
        default: break;
        }
    }
}

/* A long string's block stays where it is, and only its cell moves. */
void row_groups_remove(RowGroups *self, size_t row) {
    size_t last = --self->count, at = row % ROW_GROUP, last_at = last % ROW_GROUP;
    Ref group = group_at(self, row), last_group = group_at(self, last);
    Heap *heap = &self->heap;
    for (size_t i = 0; i < part_count(self); i++) {
        Layout layout = layout_of(self, i);
        size_t width = layout_width(layout);
        Part from = *read_part(self, last_group, i);
        Ref values = read_part(self, group, i)->values;
        if (layout == LAYOUT_STR) store_text(heap, values + at * width, (Str){0});
        if (row == last || layout == LAYOUT_NONE) continue;
        const void *value = heap_read(heap, from.values + last_at * width);
        bool is_null = from.nulls && *(const uint8_t *)heap_read(heap, from.nulls + last_at);
        if (layout == LAYOUT_I64 && !is_null && i < self->row->field_count) widen_range(self, group, i, value);
        store_value(self, values, at, value, width);
        store_null(self, group, i, at, is_null);
        if (layout == LAYOUT_STR) store_value(self, from.values, last_at, &(Text){0}, sizeof(Text));
    }
}

static Ref word_at(const RowGroups *self, size_t word, size_t row) {
    const Part *part = read_part(self, group_at(self, row), self->row->field_count + word);
    return part->values + row % ROW_GROUP * sizeof(uint64_t);
}

const uint64_t *row_groups_words(const RowGroups *self, size_t word, size_t first) {
    return heap_read(&self->heap, word_at(self, word, first));
}

void row_groups_set_word(RowGroups *self, size_t word, size_t row, uint64_t value) {
    store(&self->heap, word_at(self, word, row), &value, sizeof value);
}

/* Reading */

Column row_groups_read(const RowGroups *self, Arena *arena, size_t column, size_t first, size_t count) {
    const Type *type = self->row->fields[column].type;
    const Heap *heap = &self->heap;
    const Part *part = read_part(self, group_at(self, first), column);
    size_t at = first % ROW_GROUP;
    Layout layout = layout_of(self, column);
    assert(layout != LAYOUT_NONE);
    const void *values = heap_read(heap, part->values + at * layout_width(layout));
    if (type_is_nested(type)) {
        Column nested = column_empty(arena, type, count);
        for (size_t i = 0; i < count; i++) {
            Str encoded = text_of(heap, (const Text *)values + i);
            key_decode(arena, &encoded, &nested);
        }
        return nested;
    }
    Column view = {type, count, .data = (void *)values};
    if (part->nulls) view.nulls = (uint8_t *)heap_read(heap, part->nulls + at);
    if (layout != LAYOUT_STR) return view;
    Str *strings = view.data = ARENA_RAW(arena, Str, count);
    for (size_t i = 0; i < count; i++) strings[i] = text_of(heap, (const Text *)values + i);
    return view;
}

bool row_groups_may_hold(const RowGroups *self, size_t group, size_t column, int64_t least, int64_t most) {
    assert(group * ROW_GROUP < self->count && column < self->row->field_count && layout_of(self, column) == LAYOUT_I64);
    const Part *part = read_part(self, group_at(self, group * ROW_GROUP), column);
    return MAX(least, part->least) <= MIN(most, part->most);
}

void row_groups_save(RowGroups *self, Image *image) {
    put_varint(&image->bytes, self->directory);
    put_varint(&image->bytes, self->count);
    put_varint(&image->bytes, self->capacity);
    put_varint(&image->bytes, self->directory_capacity);
    image_put_heap(image, &self->heap);
}

void row_groups_restore(RowGroups *self, ImageReader *reader) {
    self->directory = read_varint(&reader->in);
    self->count = read_varint(&reader->in);
    self->capacity = read_varint(&reader->in);
    self->directory_capacity = read_varint(&reader->in);
    self->heap = image_take_heap(reader);
}
