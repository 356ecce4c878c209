/* simulator.c: the simulated machine's calls: paths, errors and faults. simulator_store.c keeps the bytes. */
#include "base/simulator.h"

#include <errno.h>
#include <pthread.h>

#include "base/simulator_store.h"

struct Simulator {
    Disk disk;
    Scheduler scheduler;
    pthread_mutex_t lock;
    SimStore store;
    SimNode *current; /* the folder "." */
    Faults faults;
    uint64_t syncs;
    size_t open_files;
    _Atomic bool down;
};

typedef struct {
    DiskFile file;
    SimNode *node;
    DiskMode mode;
    uint64_t failed_syncs; /* the node's, as this file last knew them */
    char path[];
} SimFile;

/* What a path leads to. */
typedef struct {
    SimNode *folder, *node;
    Str name;
    int fault; /* why there is no folder */
} Found;

static Simulator *enter(Disk *disk) {
    Simulator *self = (Simulator *)disk;
    pthread_mutex_lock(&self->lock);
    return self;
}

/* Ends a call, which `fault` failed unless it is 0. A call in which the machine went down fails too. */
static bool leave(Simulator *self, int fault, const char *verb, const char *path, Error *err) {
    if (self->down) fault = EIO;
    pthread_mutex_unlock(&self->lock);
    if (!fault) return true;
    errno = fault;
    error_system(err, "cannot %s %s", verb, path);
    if (fault == ENOSPC) err->code = ERR_FULL;
    if (fault == EEXIST || fault == EWOULDBLOCK) err->code = ERR_BUSY;
    return false;
}

static bool counts_down(uint64_t *count) { return *count && !--*count; }

/* Counts a change, and says whether it is made. */
static bool may_change(Simulator *self) {
    if (self->down) return false;
    self->down = counts_down(&self->faults.crash_at_change);
    return !self->down || sim_random(&self->store, 2);
}

static uint64_t room(const Simulator *self) {
    uint64_t capacity = self->faults.capacity ? self->faults.capacity : UINT64_MAX / 2;
    return capacity - MIN(capacity, self->store.used);
}

static Found find(Simulator *self, const char *path) {
    Found found = {.node = *path == '/' ? &self->store.root : self->current};
    if (!*path) return (Found){.fault = ENOENT};
    for (Str rest = str_of(path), name; str_next_part(&rest, '/', &name);) {
        SimNode *at = found.node;
        if (at && !at->is_folder) return (Found){.fault = ENOTDIR};
        if (!name.len) continue;
        if (!at) return (Found){.fault = ENOENT};
        if (str_equal(name, STR("..")))
            found = (Found){.node = at->shown.folder ? at->shown.folder : at};
        else if (!str_equal(name, STR(".")))
            found = (Found){at, sim_child(at, name), name};
        if (name.len > 255) return (Found){.fault = ENAMETOOLONG};
    }
    return found;
}

static int create(Simulator *self, Found *found, bool is_folder) {
    if (found->fault) return found->fault;
    if (!room(self)) return ENOSPC;
    found->node = sim_create(&self->store, found->folder, found->name, is_folder);
    return 0;
}

static int open_node(Simulator *self, Found *found, DiskMode mode) {
    if (mode != DISK_READ && !may_change(self)) return EIO;
    if (!found->node) return mode == DISK_CREATE || mode == DISK_LOCK ? create(self, found, false) : ENOENT;
    if (mode == DISK_CREATE) return EEXIST;
    if (found->node->is_folder) return EISDIR;
    return mode == DISK_LOCK && found->node->locked ? EWOULDBLOCK : 0;
}

static DiskFile *simulated_open(Disk *disk, const char *path, DiskMode mode, Error *err) {
    Simulator *self = enter(disk);
    Found found = find(self, path);
    int fault = open_node(self, &found, mode);
    SimFile *file = NULL;
    if (!fault && !self->down) {
        size_t size = strlen(path) + 1;
        file = mem_alloc(sizeof *file + size);
        *file = (SimFile){{disk, file->path}, found.node, mode, found.node->failed_syncs};
        memcpy(file->path, path, size);
        found.node->opens++;
        found.node->locked |= mode == DISK_LOCK;
        self->open_files++;
    }
    leave(self, fault, mode == DISK_READ ? "read" : "write to", path, err);
    return (DiskFile *)file;
}

static SimNode *node_of(const DiskFile *file) { return ((const SimFile *)file)->node; }
static DiskMode mode_of(const DiskFile *file) { return ((const SimFile *)file)->mode; }
static bool is_writable(const DiskFile *file) { return mode_of(file) == DISK_UPDATE || mode_of(file) == DISK_CREATE; }

static void simulated_close(DiskFile *file) {
    Simulator *self = enter(file->disk);
    if (mode_of(file) == DISK_LOCK) node_of(file)->locked = false;
    sim_close(&self->store, node_of(file));
    self->open_files--;
    pthread_mutex_unlock(&self->lock);
    free(file);
}

static bool simulated_size(DiskFile *file, uint64_t *size, Error *err) {
    Simulator *self = enter(file->disk);
    *size = node_of(file)->cache.len;
    return leave(self, 0, "read", file->path, err);
}

static bool simulated_read(DiskFile *file, uint64_t at, void *into, size_t len, Error *err) {
    Simulator *self = enter(file->disk);
    const Buf *cache = &node_of(file)->cache;
    size_t got = at < cache->len ? MIN(len, cache->len - at) : 0;
    if (got) memcpy(into, cache->data + at, got);
    return leave(self, 0, "read", file->path, err) &&
           (got == len || error_damaged(err, file->path, at + got, "the file ends too soon"));
}

static int write_parts(Simulator *self, SimNode *node, uint64_t at, const Str parts[], size_t count) {
    uint64_t total = 0,
             reach = (self->faults.copies_on_write ? MIN(at, node->cache.len) : node->cache.len) + room(self);
    for (size_t i = 0; i < count; i++) total += parts[i].len;
    uint64_t left = MIN(total, reach - MIN(reach, at));
    int fault = left < total ? ENOSPC : 0;
    if (self->down) left = sim_random(&self->store, left + 1);
    for (; left; parts++) {
        size_t len = MIN(parts->len, left);
        sim_write(&self->store, node, at, str_slice(*parts, 0, len));
        at += len;
        left -= len;
    }
    return fault;
}

static bool simulated_write(DiskFile *file, uint64_t at, const Str parts[], size_t count, Error *err) {
    Simulator *self = enter(file->disk);
    int fault = may_change(self) && is_writable(file) ? write_parts(self, node_of(file), at, parts, count) : EBADF;
    return leave(self, fault, "write to", file->path, err);
}

static bool simulated_truncate(DiskFile *file, uint64_t size, Error *err) {
    Simulator *self = enter(file->disk);
    int fault = !may_change(self) || !is_writable(file)        ? EBADF
                : size > node_of(file)->cache.len + room(self) ? ENOSPC
                                                               : 0;
    if (!fault) sim_resize(&self->store, node_of(file), size);
    return leave(self, fault, "write to", file->path, err);
}

static int sync_node(Simulator *self, SimNode *node, const char *path) {
    if (!may_change(self)) return EIO;
    self->syncs++;
    bool fails = counts_down(&self->faults.fail_at_sync);
    if (!self->faults.forgets_syncs || !strstr(path, self->faults.forgets_syncs)) {
        if (!node->is_folder) sim_sync(&self->store, node, fails);
        if (node->is_folder && !fails) sim_sync_folder(&self->store, node);
    }
    node->failed_syncs += fails;
    return fails ? EIO : 0;
}

/* As on Linux, a failure is told once to each that had the file open. */
static bool simulated_sync(DiskFile *file, Error *err) {
    Simulator *self = enter(file->disk);
    int fault = sync_node(self, node_of(file), file->path);
    uint64_t *known = &((SimFile *)file)->failed_syncs;
    if (*known != node_of(file)->failed_syncs) fault = EIO;
    *known = node_of(file)->failed_syncs;
    return leave(self, fault, "sync", file->path, err);
}

static int folder_fault(Found found) { return !found.node ? ENOENT : found.node->is_folder ? 0 : ENOTDIR; }

static bool simulated_sync_folder(Disk *disk, const char *folder, Error *err) {
    Simulator *self = enter(disk);
    Found found = find(self, folder);
    int fault = folder_fault(found);
    return leave(self, fault ? fault : sync_node(self, found.node, folder), "sync the folder", folder, err);
}

static bool simulated_look(Disk *disk, const char *path, EntryKind *kind, Error *err) {
    Simulator *self = enter(disk);
    Found found = find(self, path);
    *kind = !found.node ? ENTRY_NONE : found.node->is_folder ? ENTRY_FOLDER : ENTRY_FILE;
    return leave(self, found.fault == ENOENT ? 0 : found.fault, "reach", path, err);
}

static bool simulated_list(Disk *disk, Arena *arena, const char *folder, FileNames *names, Error *err) {
    Simulator *self = enter(disk);
    Found found = find(self, folder);
    *names = (FileNames){0};
    if (found.node) {
        names->items = ARENA_RAW(arena, const char *, BUF_COUNT(&found.node->children, SimNode *));
        BUF_EACH(SimNode *, child, &found.node->children)
            names->items[names->count++] = arena_str(arena, str_of((*child)->shown.name)).data;
    }
    return leave(self, folder_fault(found), "list", folder, err);
}

static bool simulated_make_folder(Disk *disk, const char *path, Error *err) {
    Simulator *self = enter(disk);
    Found found = find(self, path);
    return leave(self, may_change(self) && !found.node ? create(self, &found, true) : 0, "make the folder", path, err);
}

static int rename_node(Simulator *self, Found from, Found to, bool replace) {
    if (to.node && !replace) return EEXIST;
    if (!from.node || to.fault) return ENOENT;
    if (!from.folder || !to.folder) return EBUSY;
    if (to.node == from.node) return 0;
    if (to.node && to.node->is_folder != from.node->is_folder) return to.node->is_folder ? EISDIR : ENOTDIR;
    if (to.node && to.node->children.len) return ENOTEMPTY;
    for (const SimNode *above = to.folder; above; above = above->shown.folder)
        if (above == from.node) return EINVAL;
    sim_move(&self->store, from.node, to.folder, to.name);
    return 0;
}

static bool simulated_rename(Disk *disk, const char *from, const char *to, bool replace, Error *err) {
    Simulator *self = enter(disk);
    int fault = may_change(self) ? rename_node(self, find(self, from), find(self, to), replace) : EIO;
    return leave(self, fault, "publish", to, err);
}

static int remove_node(Simulator *self, Found found) {
    if (!found.node) return found.fault == ENOENT ? 0 : found.fault;
    if (found.node->children.len) return ENOTEMPTY;
    if (!found.folder || found.node == self->current) return EBUSY;
    sim_move(&self->store, found.node, NULL, (Str){0});
    return 0;
}

static bool simulated_remove(Disk *disk, const char *path, Error *err) {
    Simulator *self = enter(disk);
    return leave(self, may_change(self) ? remove_node(self, find(self, path)) : EIO, "remove", path, err);
}

/* An errand's `own` is set while it waits to run. */
static void simulated_start(Errand *errand) {
    assert(!errand->own);
    errand->own = errand;
}

static void simulated_await(Errand *errand) {
    if (errand->own) errand->run(errand->context);
    errand->own = NULL;
}

static bool simulated_is_done(Errand *errand) {
    if (!errand->own) return true;
    Simulator *self = enter((Disk *)((char *)errand->scheduler - offsetof(Simulator, scheduler)));
    bool runs = !sim_random(&self->store, 3);
    pthread_mutex_unlock(&self->lock);
    if (runs) simulated_await(errand);
    return runs;
}

Simulator *simulator_new(uint64_t seed) {
    Simulator *self = mem_alloc(sizeof *self);
    *self = (Simulator){
        .disk = {simulated_open, simulated_close, simulated_size, simulated_read, simulated_write, simulated_truncate,
                 simulated_sync, simulated_look, simulated_list, simulated_make_folder, simulated_rename,
                 simulated_remove, simulated_sync_folder},
        .scheduler = {simulated_start, simulated_is_done, simulated_await},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .store = {.seed = hash_mix(seed), .root.is_folder = true},
    };
    self->current = sim_create(&self->store, &self->store.root, STR("current"), true);
    sim_sync_folder(&self->store, &self->store.root);
    return self;
}

void simulator_free(Simulator *simulator) {
    if (simulator) sim_store_free(&simulator->store);
    free(simulator);
}

Disk *simulator_disk(Simulator *simulator) { return &simulator->disk; }
Scheduler *simulator_scheduler(Simulator *simulator) { return &simulator->scheduler; }
bool simulator_is_down(const Simulator *simulator) { return simulator->down; }
uint64_t simulator_sync_count(const Simulator *simulator) { return simulator->syncs; }
size_t simulator_open_files(const Simulator *simulator) { return simulator->open_files; }
Faults simulator_faults(const Simulator *simulator) { return simulator->faults; }
uint64_t simulator_bytes_used(const Simulator *simulator) { return simulator->store.used; }

void simulator_set_faults(Simulator *simulator, Faults faults) {
    enter(&simulator->disk)->faults = faults;
    pthread_mutex_unlock(&simulator->lock);
}

void simulator_crash(Simulator *simulator) {
    enter(&simulator->disk)->down = true;
    pthread_mutex_unlock(&simulator->lock);
}

void simulator_restart(Simulator *simulator, CrashKind kind) {
    assert(!simulator->open_files);
    if (kind == CRASH_POWER) sim_cut_power(&simulator->store);
    simulator->faults = (Faults){0};
    simulator->down = false;
}
