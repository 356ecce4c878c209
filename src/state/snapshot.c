/* snapshot.c: a store writes the pages that the folder lacks to new files, syncs those and their names, replaces the
 * index, and only then removes the files that it no longer names. docs/snapshots.md has the formats. */
#include "state/snapshot.h"

#include "base/hash.h"
#include "base/stored.h"
#include "state/page_index.h"
#include "state/table.h"

enum { SMALL_FILE_BYTES = 256 << 10 };

/* What the folder holds. */
typedef struct {
    Heap heap;
    Table places; /* from a page's edition to its PagePlace */
    PageFile *files;
    size_t file_count;
} Stock;

struct Snapshots {
    Arena arena;
    Disk *disk;
    const char *folder, *index_path;
    bool has_index;
    uint64_t next_number;
    Stock stock;
    Pace pace;
};

static Str edition_key(const HeapPage *page) { return (Str){(const char *)&page->edition, sizeof page->edition}; }

static void stock_free(Stock *stock) {
    heap_free(&stock->heap);
    free(stock->files);
    *stock = (Stock){0};
}

static void take_stock(Stock *stock, const PageIndex *index) {
    stock_free(stock);
    for (size_t i = 0; i < index->page_count; i++) {
        Str key = edition_key(index->pages[i].page);
        Ref entry = table_insert(&stock->heap, &stock->places, hash_bytes(key), key, sizeof(PagePlace));
        *(PagePlace *)heap_write(&stock->heap, entry) = index->pages[i].place;
    }
    heap_rest(&stock->heap);
    stock->files = mem_alloc(index->file_count * sizeof(PageFile));
    for (; stock->file_count < index->file_count; stock->file_count++)
        stock->files[stock->file_count] = index->files[stock->file_count];
}

static PageIndex stocked_files(const Stock *stock) { return (PageIndex){stock->files, stock->file_count}; }

/* Removes the page files that are not in stock. The index that does without them must be safe on disk. */
static bool sweep(Snapshots *self, Arena *arena, Error *err) {
    PageIndex needed = stocked_files(&self->stock);
    FileNames names;
    bool removed = false;
    if (!self->disk->list(self->disk, arena, self->folder, &names, err)) return false;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t number = page_file_number(names.items[i]);
        self->next_number = MAX(self->next_number, number + 1);
        if (!number || page_index_find(&needed, number) < needed.file_count) continue;
        if (!pace_remove(&self->pace, self->disk, page_file_path(arena, self->folder, number), err)) return false;
        removed = true;
    }
    return !removed || disk_sync_folder(self->disk, self->folder, err);
}

/* The first index is stored before any page is, so pages without one mean that it was lost. */
static bool load_index(Disk *disk, Arena *arena, const char *folder, PageIndex *index, Image *image, Error *err) {
    const char *path = page_index_path(arena, folder);
    FileNames names;
    if (!page_index_load(disk, arena, path, index, image, err)) return false;
    if (index->size) return true;
    if (!disk->list(disk, arena, folder, &names, err)) return false;
    for (size_t i = 0; i < names.count; i++)
        if (page_file_number(names.items[i])) return error_missing(err, path);
    return true;
}

/* The reading of one file. */
typedef struct {
    Disk *disk;
    const char *path;
    const IndexedPage **pages;
    size_t page_count;
    bool keeps; /* the pages get their data; otherwise they are only checked */
    Error error;
} Reading;

static char *load_page(const IndexedPage *indexed) {
    return heap_page_load(indexed->heap, (size_t)(indexed->page - indexed->heap->pages), indexed->place.len);
}

static void read_file(void *context, size_t index, size_t worker UNUSED) {
    Reading *reading = (Reading *)context + index;
    Buf spare = {0};
    DiskFile *file = page_file_open(reading->disk, reading->path, &reading->error);
    for (size_t i = 0; file && i < reading->page_count; i++) {
        const IndexedPage *page = reading->pages[i];
        char *into = reading->keeps ? load_page(page) : buf_reserve(&spare, page->place.len);
        if (!page_file_read(file, &page->place, into, &reading->error)) break;
    }
    disk_close(file);
    buf_free(&spare);
}

static bool read_pages(Disk *disk, Arena *arena, const char *folder, const PageIndex *index, Pool *pool, bool keeps,
                       Error *err) {
    Reading *readings = ARENA_RAW(arena, Reading, index->file_count);
    for (size_t i = 0; i < index->file_count; i++)
        readings[i] = (Reading){disk, page_file_path(arena, folder, index->files[i].number), .keeps = keeps};
    for (size_t i = 0; i < index->page_count; i++) {
        const IndexedPage *page = &index->pages[i];
        if (page->place.len) {
            Reading *reading = &readings[page_index_find(index, page->place.file)];
            ARENA_PUSH(arena, reading->pages, reading->page_count, page);
        } else if (keeps) {
            load_page(page);
        }
    }
    pool_run(pool, index->file_count, read_file, readings);
    for (size_t i = 0; i < index->file_count; i++) {
        if (!readings[i].error.code) continue;
        *err = readings[i].error;
        return false;
    }
    return true;
}

/* Whoever wrote the index had synced all that it names, but may have died before syncing the name of the index. */
static bool recover(Snapshots *self, Arena *arena, Pool *pool, Image *latest, Error *err) {
    PageIndex index;
    if (!make_folders(self->disk, self->folder, err) ||
        !load_index(self->disk, arena, self->folder, &index, latest, err) ||
        !read_pages(self->disk, arena, self->folder, &index, pool, true, err))
        return false;
    self->has_index = index.size != 0;
    take_stock(&self->stock, &index);
    return !self->has_index || (disk_sync_folder(self->disk, self->folder, err) && sweep(self, arena, err));
}

Snapshots *snapshots_open(Disk *disk, const char *folder, Pool *pool, Image *latest, Error *err) {
    Snapshots *self = mem_alloc(sizeof *self);
    *self = (Snapshots){.arena.snug = true, .disk = disk, .next_number = 1};
    self->folder = arena_str(&self->arena, str_of(folder)).data;
    self->index_path = page_index_path(&self->arena, folder);
    *latest = (Image){0};
    Arena scratch = {0};
    bool ok = recover(self, &scratch, pool, latest, err);
    arena_free(&scratch);
    if (ok) return self;
    image_free(latest);
    snapshots_close(self);
    return NULL;
}

/* A file stays while at least half of it is needed. The rest of its pages are written again, and so are those of a
 * small file, lest there be ever more of those. */
static bool is_worth_keeping(const PageFile *file, uint64_t needed_bytes) {
    return 2 * needed_bytes >= file->size && file->size >= SMALL_FILE_BYTES;
}

/* Lists the files that stay and lets go of the pages that are in them, so that the job need not copy those. */
static void reuse_pages(const Stock *stock, Arena *arena, PageIndex *index) {
    PageIndex old = stocked_files(stock);
    uint64_t *needed = ARENA_ARRAY(arena, uint64_t, old.file_count + 1);
    for (size_t i = 0; i < index->page_count; i++) {
        IndexedPage *page = &index->pages[i];
        Str key = edition_key(page->page);
        Ref entry = table_find(&stock->heap, &stock->places, hash_bytes(key), key);
        if (entry) page->place = *(const PagePlace *)heap_read(&stock->heap, entry);
        needed[page_index_find(&old, page->place.file)] += page->place.len;
    }
    for (size_t i = 0; i < old.file_count; i++)
        if (is_worth_keeping(&old.files[i], needed[i]))
            ARENA_PUSH(arena, index->files, index->file_count, old.files[i]);
    for (size_t i = 0; i < index->page_count; i++)
        if (page_index_find(index, index->pages[i].place.file) < index->file_count)
            heap_page_drop(index->pages[i].page);
}

static bool write_pages(Snapshots *self, Arena *arena, PageIndex *index, Error *err) {
    PageWriter writer = {self->disk, arena, self->folder, self->next_number, &self->pace};
    bool ok = true;
    for (size_t i = 0; ok && i < index->page_count; i++) {
        IndexedPage *page = &index->pages[i];
        if (!page->page->data) continue;
        Str content = heap_page_content(page->heap, (size_t)(page->page - page->heap->pages));
        ok = page_writer_add(&writer, content, &page->place, err);
        heap_page_drop(page->page);
    }
    ok = ok && page_writer_finish(&writer, err);
    page_writer_close(&writer);
    self->next_number = writer.next_number;
    for (size_t i = 0; i < writer.file_count; i++) ARENA_PUSH(arena, index->files, index->file_count, writer.files[i]);
    return ok;
}

static bool store(Snapshots *self, Arena *arena, Image *image, Error *err) {
    PageIndex index = page_index_new(arena, image);
    reuse_pages(&self->stock, arena, &index);
    if (!self->has_index && !page_index_replace(self->disk, self->index_path, &(PageIndex){0}, &(Image){0}, err))
        return false;
    self->has_index = true;
    if (write_pages(self, arena, &index, err) && page_index_replace(self->disk, self->index_path, &index, image, err)) {
        take_stock(&self->stock, &index);
        return sweep(self, arena, err);
    }
    /* Only a lack of room is sure to have left the old index in place. */
    Error worse;
    if (err->code == ERR_FULL && !sweep(self, arena, &worse)) *err = worse;
    return false;
}

bool snapshots_store_take(Snapshots *snapshots, Image *image, Error *err) {
    Arena scratch = {0};
    bool ok = store(snapshots, &scratch, image, err);
    arena_free(&scratch);
    image_free(image);
    return ok;
}

Pace *snapshots_pace(Snapshots *snapshots) { return &snapshots->pace; }

void snapshots_close(Snapshots *snapshots) {
    if (!snapshots) return;
    stock_free(&snapshots->stock);
    arena_free(&snapshots->arena);
    free(snapshots);
}

bool snapshots_peek(Disk *disk, const char *folder, Arena *arena, Str *bytes, Error *err) {
    PageIndex index;
    Image image;
    bool ok = page_index_load(disk, arena, page_index_path(arena, folder), &index, &image, err);
    *bytes = ok ? arena_str(arena, buf_str(&image.bytes)) : (Str){0};
    image_free(&image);
    return ok;
}

bool snapshots_check(Disk *disk, const char *folder, uint64_t *files, uint64_t *bytes, Error *err) {
    EntryKind found;
    if (!disk->look(disk, folder, &found, err)) return false;
    if (found == ENTRY_NONE) return true;
    Arena scratch = {0};
    PageIndex index;
    Image image;
    bool ok = load_index(disk, &scratch, folder, &index, &image, err) &&
              read_pages(disk, &scratch, folder, &index, NULL, false, err);
    *files += index.file_count + (index.size != 0);
    *bytes += index.size + index.file_count * FILE_HEADER_BYTES;
    for (size_t i = 0; i < index.page_count; i++) *bytes += index.pages[i].place.len;
    image_free(&image);
    arena_free(&scratch);
    return ok;
}
