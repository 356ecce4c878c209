/* page_file.c: writing and reading the files of pages. */
#include "state/page_file.h"

#include <inttypes.h>

#include "base/stored.h"

/* A sync of the journal may have to wait for one of these files', so that is never of more than a few milliseconds. */
enum { WRITE_BYTES = PACE_BYTES, SYNC_BYTES = 2 << 20, FILE_BYTES = 32 << 20, NUMBER_DIGITS = 12 };

static const FileKind page_file_kind = {"weirPAGE", 1, "a file of state pages"};

const char *page_file_path(Arena *arena, const char *folder, uint64_t number) {
    return arena_printf(arena, "%s/%0*" PRIu64 ".pages", folder, NUMBER_DIGITS, number).data;
}

uint64_t page_file_number(const char *name) {
    if (strspn(name, "0123456789") != NUMBER_DIGITS || strcmp(name + NUMBER_DIGITS, ".pages") != 0) return 0;
    return strtoull(name, NULL, 10);
}

static PageFile *last_file(const PageWriter *writer) { return &writer->files[writer->file_count - 1]; }

static bool begin_file(PageWriter *writer, Error *err) {
    PageFile file = {writer->next_number++, FILE_HEADER_BYTES};
    ARENA_PUSH(writer->arena, writer->files, writer->file_count, file);
    put_file_header(&writer->waiting, &page_file_kind);
    const char *path = page_file_path(writer->arena, writer->folder, file.number);
    writer->open = writer->disk->open(writer->disk, path, DISK_CREATE, err);
    return writer->open != NULL;
}

static bool flush(PageWriter *writer, bool must_sync, Error *err) {
    Str bytes = buf_str(&writer->waiting);
    writer->waiting.len = 0;
    if (bytes.len && !disk_write(writer->open, last_file(writer)->size - bytes.len, bytes, err)) return false;
    writer->unsynced += bytes.len;
    if (!must_sync && writer->unsynced < SYNC_BYTES) return pace_note_write(writer->pace, writer->open, bytes.len, err);
    writer->unsynced = 0;
    return disk_sync(writer->open, err);
}

static bool end_file(PageWriter *writer, Error *err) {
    bool ok = flush(writer, true, err);
    disk_close(writer->open);
    writer->open = NULL;
    return ok;
}

bool page_writer_add(PageWriter *writer, Str content, PagePlace *place, Error *err) {
    *place = (PagePlace){0};
    if (!content.len) return true;
    if (!writer->open && !begin_file(writer, err)) return false;
    PageFile *file = last_file(writer);
    *place = (PagePlace){file->number, file->size, content.len};
    while (content.len) {
        Str part = str_slice(content, 0, MIN(content.len, WRITE_BYTES - writer->waiting.len));
        buf_put(&writer->waiting, part);
        place->crc = crc32c(place->crc, part);
        file->size += part.len;
        content = str_from(content, part.len);
        if (writer->waiting.len == WRITE_BYTES && !flush(writer, false, err)) return false;
    }
    return file->size < FILE_BYTES || end_file(writer, err);
}

bool page_writer_finish(PageWriter *writer, Error *err) {
    if (writer->open && !end_file(writer, err)) return false;
    return !writer->file_count || disk_sync_folder(writer->disk, writer->folder, err);
}

void page_writer_close(PageWriter *writer) {
    disk_close(writer->open);
    buf_free(&writer->waiting);
}

DiskFile *page_file_open(Disk *disk, const char *path, Error *err) {
    EntryKind found;
    if (!disk->look(disk, path, &found, err)) return NULL;
    if (found == ENTRY_NONE) {
        error_missing(err, path);
        return NULL;
    }
    char header[FILE_HEADER_BYTES];
    DiskFile *file = disk->open(disk, path, DISK_READ, err);
    if (file && disk_read(file, 0, header, sizeof header, err) &&
        file_header_check((Str){header, sizeof header}, &page_file_kind, path, err))
        return file;
    disk_close(file);
    return NULL;
}

bool page_file_read(DiskFile *file, const PagePlace *place, char *into, Error *err) {
    if (!disk_read(file, place->offset, into, place->len, err)) return false;
    return crc32c(0, (Str){into, place->len}) == place->crc ||
           error_damaged(err, file->path, place->offset, "the checksum of a page of state is wrong");
}
