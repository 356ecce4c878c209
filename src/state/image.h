/* image.h: a job's state at one moment: plain bytes, and pinned versions of heaps. Making one costs the job a moment
 * for each page and copies none; any thread may then store it. Whatever is put in is taken out in the same order. */
#pragma once

#include "base/bytes.h"
#include "base/heap.h"
#include "column/column.h"

/* A zeroed Image is empty. */
typedef struct {
    Buf bytes;
    Heap *heaps;
    size_t heap_count;
} Image;

void image_put_heap(Image *image, Heap *heap);
void image_free(Image *image);
void put_row_shape(Buf *out, const Type *row); /* for a signature: the width of each column */

/* Start as {image, {buf_str(&image->bytes)}}. A fault sets `in.failed`. */
typedef struct {
    Image *image;
    ByteReader in;
    size_t heaps_taken;
} ImageReader;

Heap image_take_heap(ImageReader *reader); /* which the caller then owns */
/* Reads a varint that tells of the plan or the layout, and fails the reader unless it is `expected`. */
void image_expect(ImageReader *reader, uint64_t expected);
