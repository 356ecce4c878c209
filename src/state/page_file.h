/* page_file.h: the files that hold a snapshot's pages. Each is written once, and removed when no page in it is needed.
 *
 *     NNNNNNNNNNNN.pages    header  content  content ...       the index has each one's place, length and checksum */
#pragma once

#include "base/buf.h"
#include "base/disk.h"
#include "base/heap.h"
#include "base/pace.h"

/* Where a page's content is stored. */
typedef struct {
    uint64_t file; /* its number; 0 for a page that has no content */
    uint64_t offset, len;
    uint32_t crc;
} PagePlace;

typedef struct {
    uint64_t number, size;
} PageFile;

const char *page_file_path(Arena *arena, const char *folder, uint64_t number);
uint64_t page_file_number(const char *name); /* 0 for any other name */

/* Start with the first five. It begins a new file whenever one is large enough. */
typedef struct {
    Disk *disk;
    Arena *arena;
    const char *folder;
    uint64_t next_number;
    Pace *pace;
    PageFile *files; /* that it has begun */
    size_t file_count;
    DiskFile *open;
    Buf waiting; /* the last bytes of the last file */
    size_t unsynced;
} PageWriter;

bool page_writer_add(PageWriter *writer, Str content, PagePlace *place, Error *err); /* copies the content */
bool page_writer_finish(PageWriter *writer, Error *err); /* the files and their names are then safe */
void page_writer_close(PageWriter *writer);

DiskFile *page_file_open(Disk *disk, const char *path, Error *err);
bool page_file_read(DiskFile *file, const PagePlace *place, char *into, Error *err);
