/* image.c: putting heaps in an image, and taking them out. */
#include "state/image.h"

void image_put_heap(Image *image, Heap *heap) {
    size_t count = image->heap_count++;
    if (!(count & (count - 1))) image->heaps = mem_resize(image->heaps, MAX(2 * count, 1) * sizeof(Heap));
    image->heaps[count] = heap_pin(heap);
}

void image_free(Image *image) {
    for (size_t i = 0; i < image->heap_count; i++) heap_free(&image->heaps[i]);
    free(image->heaps);
    buf_free(&image->bytes);
    *image = (Image){0};
}

Heap image_take_heap(ImageReader *reader) {
    if (reader->heaps_taken == reader->image->heap_count) reader->in.failed = true;
    if (reader->in.failed) return (Heap){0};
    Heap *held = &reader->image->heaps[reader->heaps_taken++], heap = *held;
    *held = (Heap){0};
    return heap;
}

void image_expect(ImageReader *reader, uint64_t expected) {
    if (read_varint(&reader->in) != expected) reader->in.failed = true;
}

void put_row_shape(Buf *out, const Type *row) {
    put_varint(out, row->field_count);
    for (size_t i = 0; i < row->field_count; i++) {
        const Type *type = row->fields[i].type;
        put_u8(out, type->kind == TYPE_UNUSED ? 0 : (uint8_t)(layout_width(type_layout(type)) + 1));
    }
}
