/* snapshot_test.c: images of random heaps, stored on a simulated disk that crashes, fills up and is damaged. */
#include <pthread.h>

#include "base/simulator.h"
#include "base/stored.h"
#include "operator/operators.h"
#include "state/snapshot.h"
#include "unit.h"

enum { HEAPS = 4, BLOCKS = 600, MEGABYTE = 1 << 20 };
#define FOLDER "/job/snapshot"

/* Its bytes follow from `filling`. */
typedef struct {
    Ref ref;
    uint64_t size, filling;
} Block;

typedef struct {
    Block blocks[BLOCKS]; /* block i lies in heap i % HEAPS */
    uint64_t seed, largest;
} Model;

typedef struct {
    Model model;
    Heap heaps[HEAPS];
    Simulator *simulator;
    Disk *disk;
    Snapshots *snapshots;
} World;

/* Some blocks end in zeros, or are nothing else. */
static void fill(char *to, const Block *block) {
    size_t len = block->filling % 4 ? block->size : block->size * (block->filling % 3) / 3;
    memset(to, 0, block->size);
    memset(to, (int)(block->filling >> 8 | 1) & 0xff, len);
    memcpy(to, &block->filling, MIN(len, sizeof block->filling));
}

static uint64_t random_size(Model *model) {
    const uint64_t edges[] = {HEAP_PAGE_SIZE / 2, HEAP_PAGE_SIZE / 2 + 1, HEAP_PAGE_SIZE};
    uint64_t kind = random_below(&model->seed, 40);
    if (kind < COUNT_OF(edges)) return MIN(edges[kind], model->largest);
    return 1 + random_below(&model->seed, kind < 8 ? model->largest : MIN(model->largest, 300));
}

static void change_block(World *world, size_t index) {
    Block *block = &world->model.blocks[index];
    Heap *heap = &world->heaps[index % HEAPS];
    uint64_t what = random_below(&world->model.seed, 4);
    if (what < 2 || !block->ref) {
        heap_release(heap, block->ref, block->size);
        block->size = random_size(&world->model);
        block->ref = what ? heap_alloc(heap, block->size) : 0;
    }
    block->filling = random_next(&world->model.seed);
    if (block->ref) fill(heap_write(heap, block->ref), block);
    heap_tidy(heap);
    if (block->filling % 5 == 0) heap_rest(heap);
}

static void change(World *world, size_t count) {
    while (count--) change_block(world, random_below(&world->model.seed, BLOCKS));
}

static Image image_of(World *world) {
    Image image = {0};
    buf_append(&image.bytes, &world->model, sizeof world->model);
    for (size_t i = 0; i < HEAPS; i++) image_put_heap(&image, &world->heaps[i]);
    return image;
}

static bool try_store(World *world, Error *err) {
    Image image = image_of(world);
    return snapshots_store_take(world->snapshots, &image, err);
}

static void store(World *world) {
    Error err = {0};
    if (!try_store(world, &err)) fail_msg("%s", err.message);
}

static void assert_whole(const World *world) {
    size_t used[HEAPS] = {0};
    Buf expected = {0};
    for (size_t i = 0; i < BLOCKS; i++) {
        const Block *block = &world->model.blocks[i];
        if (!block->ref) continue;
        fill(buf_reserve(&expected, block->size), block);
        assert_true(memcmp(heap_read(&world->heaps[i % HEAPS], block->ref), expected.data, block->size) == 0);
        used[i % HEAPS] += block->size;
    }
    for (size_t i = 0; i < HEAPS; i++) assert_int_equal(world->heaps[i].used, used[i]);
    buf_free(&expected);
}

static void stop(World *world) {
    snapshots_close(world->snapshots);
    world->snapshots = NULL;
    for (size_t i = 0; i < HEAPS; i++) heap_free(&world->heaps[i]);
    memset(world->model.blocks, 0, sizeof world->model.blocks);
}

static bool try_start(World *world, Pool *pool, Error *err) {
    Image image;
    world->snapshots = snapshots_open(world->disk, FOLDER, pool, &image, err);
    if (image.bytes.len) {
        ImageReader reader = {&image, {buf_str(&image.bytes)}};
        memcpy(&world->model, read_bytes(&reader.in, sizeof(Model)).data, sizeof(Model));
        for (size_t i = 0; i < HEAPS; i++) world->heaps[i] = image_take_heap(&reader);
        assert_true(read_all(&reader.in));
        assert_whole(world);
    }
    image_free(&image);
    return world->snapshots != NULL;
}

static void start(World *world, Pool *pool) {
    Error err = {0};
    if (!try_start(world, pool, &err)) fail_msg("%s", err.message);
}

static void restart(World *world, CrashKind kind) {
    stop(world);
    simulator_crash(world->simulator);
    simulator_restart(world->simulator, kind);
}

static World *world_new(uint64_t seed, uint64_t largest) {
    World *world = mem_zalloc(sizeof *world);
    world->model.seed = seed;
    world->model.largest = largest;
    world->simulator = simulator_new(seed);
    world->disk = simulator_disk(world->simulator);
    start(world, NULL);
    return world;
}

static void world_free(World *world) {
    stop(world);
    simulator_free(world->simulator);
    free(world);
}

static uint64_t fingerprint(const World *world) {
    return hash_bytes((Str){(const char *)world->model.blocks, sizeof world->model.blocks});
}

static size_t heap_bytes(const World *world) {
    size_t bytes = 0;
    for (size_t i = 0; i < HEAPS; i++) bytes += world->heaps[i].bytes;
    return bytes;
}

typedef struct {
    struct {
        char path[64];
        uint64_t size;
    } files[64];
    size_t count;
    uint64_t bytes;
} Listing;

static Listing list_folder(Disk *disk) {
    Arena arena = {0};
    Error err;
    FileNames names;
    assert_true(disk->list(disk, &arena, FOLDER, &names, &err));
    Listing listing = {.count = names.count};
    assert_true(names.count <= COUNT_OF(listing.files));
    for (size_t i = 0; i < names.count; i++) {
        Str path = arena_printf(&arena, FOLDER "/%s", names.items[i]);
        memcpy(listing.files[i].path, path.data, path.len + 1);
        DiskFile *file = disk->open(disk, path.data, DISK_READ, &err);
        assert_true(file && disk_size(file, &listing.files[i].size, &err));
        disk_close(file);
        listing.bytes += listing.files[i].size;
    }
    arena_free(&arena);
    return listing;
}

/* The size of the page files that a store adds. */
static uint64_t bytes_to_store(World *world) {
    Listing before = list_folder(world->disk);
    store(world);
    Listing after = list_folder(world->disk);
    uint64_t bytes = 0;
    for (size_t i = 0; i < after.count; i++) {
        bool is_new = strstr(after.files[i].path, ".pages");
        for (size_t j = 0; j < before.count; j++) is_new &= strcmp(after.files[i].path, before.files[j].path) != 0;
        if (is_new) bytes += after.files[i].size;
    }
    return bytes;
}

typedef struct {
    Snapshots *snapshots;
    Image image;
    bool stored;
} Storing;

static void *store_beside(void *context) {
    Storing *storing = context;
    storing->stored = snapshots_store_take(storing->snapshots, &storing->image, &(Error){0});
    return NULL;
}

/* The same changes must then give the same Refs, so that a restored job goes on bit for bit. */
static void a_heap_that_changes_while_it_is_stored_comes_back_as_it_was_pinned(UNUSED void **state) {
    Pool *pool = pool_new(3);
    for (uint64_t seed = 1; seed <= 4; seed++) {
        World *world = world_new(seed, 100 << 2 * seed);
        for (int round = 0; round < 12; round++) {
            change(world, random_below(&world->model.seed, BLOCKS));
            Storing storing = {world->snapshots, image_of(world)};
            uint64_t pinned = fingerprint(world);
            pthread_t thread;
            assert_int_equal(pthread_create(&thread, NULL, store_beside, &storing), 0);
            change(world, BLOCKS / 2);
            pthread_join(thread, NULL);
            assert_true(storing.stored);
            assert_whole(world);
            if (round % 3 < 2) continue;
            uint64_t changed = fingerprint(world), bytes = heap_bytes(world);
            restart(world, CRASH_POWER);
            start(world, pool);
            assert_int_equal(fingerprint(world), pinned);
            change(world, BLOCKS / 2);
            assert_int_equal(fingerprint(world), changed);
            assert_int_equal(heap_bytes(world), bytes);
        }
        world_free(world);
    }
    pool_free(pool);
}

static void only_changed_pages_are_written(UNUSED void **state) {
    World *world = world_new(5, 60000);
    change(world, (size_t)3 * BLOCKS);
    assert_true(bytes_to_store(world) > MEGABYTE);
    assert_int_equal(bytes_to_store(world), 0);
    restart(world, CRASH_KILL);
    start(world, NULL);
    assert_int_equal(bytes_to_store(world), 0);

    Block *block = world->model.blocks;
    while (!block->ref || block->size > 300) block += HEAPS;
    block->filling = 1;
    fill(heap_write(&world->heaps[0], block->ref), block);
    Image unstored = image_of(world); /* a pin that is never stored must not hide the change */
    image_free(&unstored);
    assert_in_range(bytes_to_store(world), 1, FILE_HEADER_BYTES + HEAP_PAGE_SIZE);
    restart(world, CRASH_POWER);
    start(world, NULL);
    assert_int_equal(block->filling, 1);
    world_free(world);
}

static void the_folder_stays_within_twice_the_state(UNUSED void **state) {
    World *world = world_new(6, 60000);
    change(world, (size_t)3 * BLOCKS);
    for (int round = 0; round < 100; round++) {
        change(world, 1 + random_below(&world->model.seed, round % 10 ? 10 : BLOCKS / 2));
        store(world);
        assert_true(list_folder(world->disk).bytes < 2 * heap_bytes(world));
    }
    for (size_t i = 0; i < HEAPS; i++) heap_free(&world->heaps[i]);
    store(world);
    assert_int_equal(list_folder(world->disk).count, 1);
    world_free(world);
}

static void a_block_may_be_larger_than_a_file(UNUSED void **state) {
    World *world = world_new(7, 300);
    Block *block = world->model.blocks;
    *block = (Block){.size = 33 * MEGABYTE + 5, .filling = 1};
    block->ref = heap_alloc(world->heaps, block->size);
    fill(heap_write(world->heaps, block->ref), block);
    for (size_t i = 1; i < BLOCKS; i++) change_block(world, i);
    uint64_t syncs = simulator_sync_count(world->simulator), stored = fingerprint(world);
    store(world);
    assert_true(simulator_sync_count(world->simulator) - syncs > 16);
    assert_int_equal(list_folder(world->disk).count, 3);
    restart(world, CRASH_POWER);
    Pool *pool = pool_new(2);
    start(world, pool);
    assert_int_equal(fingerprint(world), stored);
    pool_free(pool);
    world_free(world);
}

static void a_page_holds_nothing_of_its_last_owner(UNUSED void **state) {
    World *world = world_new(8, 1);
    Heap *heap = world->heaps;
    for (int i = 0; i < 8; i++) memset(heap_write(heap, heap_alloc(heap, HEAP_PAGE_SIZE)), '#', HEAP_PAGE_SIZE);
    heap_free(heap);
    for (size_t size = 1; size < 8000; size = 2 * size + 5) memset(heap_write(heap, heap_alloc(heap, size)), 'x', size);
    for (int i = 0; i < 3; i++) heap_alloc(heap, 7000);
    assert_true(heap->page_count > 1);
    for (size_t i = 0; i < heap->page_count; i++) {
        Str content = heap_page_content(heap, i);
        assert_null(memchr(content.data, '#', content.len));
    }
    heap_free(heap);
    for (size_t i = 0; i < HEAPS; i++) *(char *)heap_write(&heap[i], heap_alloc(&heap[i], 40)) = 1;
    assert_int_equal(bytes_to_store(world), FILE_HEADER_BYTES + HEAPS * 16);
    world_free(world);
}

/* Otherwise the page would go to the next heap that wants one. */
static void an_address_outlives_the_version_that_shared_its_page(UNUSED void **state) {
    Heap heap = {0}, other = {0};
    Ref read = heap_alloc(&heap, 8), written = heap_alloc(&heap, 8);
    *(int64_t *)heap_write(&heap, read) = 7;
    Heap pinned = heap_pin(&heap);
    const int64_t *address = heap_read(&heap, read);
    heap_write(&heap, written);
    heap_free(&pinned);
    heap_alloc(&other, 8);
    assert_int_equal(*address, 7);
    heap_free(&heap);
    heap_free(&other);
}

typedef enum { FAULT_MISSED, FAULT_SURVIVED, FAULT_LOST_DATA } Outcome;

/* Stores three images under the faults. What is then found must be the last that was stored or the one that failed,
 * and must stay so when the power is cut, even if the opening itself crashes first. */
static Outcome suffer(uint64_t seed, Faults faults, CrashKind kind) {
    World *world = world_new(seed, 12000);
    uint64_t safe = fingerprint(world), tried = safe;
    Error err;
    simulator_set_faults(world->simulator, faults);
    for (int round = 0; round < 3 && safe == tried; round++) {
        change(world, round == 1 ? 10 : BLOCKS);
        tried = fingerprint(world);
        if (try_store(world, &err)) safe = tried;
    }
    restart(world, kind);
    simulator_set_faults(world->simulator, (Faults){.crash_at_change = 1 + seed % 8});
    bool shown = try_start(world, NULL, &err);
    uint64_t first = fingerprint(world);
    restart(world, shown ? CRASH_POWER : kind);
    bool whole = try_start(world, NULL, &err);
    uint64_t found = fingerprint(world);
    whole &= shown ? found == first : true;
    if (whole) store(world);
    world_free(world);
    if (!whole || (found != safe && found != tried)) return FAULT_LOST_DATA;
    return safe == tried ? FAULT_MISSED : FAULT_SURVIVED;
}

static void a_crash_or_a_failed_sync_leaves_the_old_image_or_the_new(UNUSED void **state) {
    for (uint64_t variant = 0; variant < 8; variant++) {
        bool crashes = variant < 6;
        uint64_t at = 0;
        for (Outcome outcome = FAULT_SURVIVED; outcome != FAULT_MISSED;) {
            at++;
            Faults faults = {.crash_at_change = crashes ? at : 0, .fail_at_sync = crashes ? 0 : at};
            outcome = suffer(hash_mix(100 * at + variant), faults, variant % 2 ? CRASH_POWER : CRASH_KILL);
            if (outcome == FAULT_LOST_DATA) fail_msg("variant %d, fault %d", (int)variant, (int)at);
        }
        assert_true(at > (crashes ? 25 : 12));
    }
}

static void a_forgotten_sync_is_found_out(UNUSED void **state) {
    const char *const paths[] = {".pages", "index", "snapshot"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        uint64_t seed = 1;
        while (suffer(seed, (Faults){.forgets_syncs = paths[i]}, CRASH_POWER) != FAULT_LOST_DATA)
            assert_true(++seed < 20);
    }
}

static void a_full_disk_keeps_the_old_image_and_takes_a_later_one(UNUSED void **state) {
    World *world = world_new(9, 12000);
    change(world, BLOCKS);
    store(world);
    Error err = {0};
    for (uint64_t room = 1, refusals = 0;; room = 2 * room + 1000, refusals++) {
        uint64_t bytes = list_folder(world->disk).bytes, files = 0, checked = 0;
        simulator_set_faults(world->simulator, (Faults){.capacity = bytes + room});
        change(world, BLOCKS);
        if (try_store(world, &err)) {
            assert_true(refusals > 5);
            break;
        }
        assert_int_equal(err.code, ERR_FULL);
        assert_true(snapshots_check(world->disk, FOLDER, &files, &checked, &err));
        assert_int_equal(files, 2);
        assert_int_equal(checked, bytes);
    }
    uint64_t stored = fingerprint(world);
    restart(world, CRASH_POWER);
    simulator_set_faults(world->simulator, (Faults){.capacity = 1});
    start(world, NULL);
    assert_int_equal(fingerprint(world), stored);
    world_free(world);
}

static void flip(Disk *disk, const char *path, uint64_t at) {
    Error err;
    char byte = 0;
    DiskFile *file = disk->open(disk, path, DISK_UPDATE, &err);
    assert_true(file && disk_read(file, at, &byte, 1, &err));
    byte = (char)(byte ^ 1 << at % 7);
    assert_true(disk_write(file, at, (Str){&byte, 1}, &err));
    disk_close(file);
}

static void assert_damaged(World *world, const char *path) {
    Listing before = list_folder(world->disk);
    Error opening = {0}, checking = {0};
    assert_false(try_start(world, NULL, &opening));
    assert_false(snapshots_check(world->disk, FOLDER, &(uint64_t){0}, &(uint64_t){0}, &checking));
    assert_int_equal(opening.code, ERR_DAMAGED);
    assert_non_null(strstr(opening.message, path));
    assert_string_equal(opening.message, checking.message);
    assert_int_equal(list_folder(world->disk).bytes, before.bytes);
}

static void damage_is_reported_and_nothing_is_deleted(UNUSED void **state) {
    World *world = world_new(10, 9000);
    Disk *disk = world->disk;
    Error err;
    change(world, 100);
    store(world);
    stop(world);
    Listing listing = list_folder(disk);
    assert_int_equal(listing.count, 2);
    for (size_t i = 0; i < listing.count; i++) {
        const char *path = listing.files[i].path;
        uint64_t size = listing.files[i].size;
        for (uint64_t at = 0; at < size; at += at < 40 || at + 240 > size ? 1 : 199) {
            flip(disk, path, at);
            assert_damaged(world, path);
            flip(disk, path, at);
        }
        assert_true(disk->rename(disk, path, "/away", false, &err));
        assert_damaged(world, path);
        assert_true(disk->rename(disk, "/away", path, false, &err));
    }
    start(world, NULL);
    stop(world);
    for (size_t i = 0; i < listing.count; i++) {
        DiskFile *file = disk->open(disk, listing.files[i].path, DISK_UPDATE, &err);
        for (uint64_t size = listing.files[i].size; size;) {
            assert_true(disk_truncate(file, size /= 2, &err));
            assert_damaged(world, listing.files[i].path);
        }
        disk_close(file);
    }
    world_free(world);
}

static bool restores(Runtime *runtime, const PlanNode *saved, const PlanNode *restored) {
    Op *before = operator_new(runtime, saved), *after = operator_new(runtime, restored);
    before->promised = 42;
    Image image = {0};
    op_save(before, &image);
    ImageReader reader = {&image, {buf_str(&image.bytes)}};
    op_restore(after, &reader);
    image_free(&image);
    before->type->free(before);
    after->type->free(after);
    return read_all(&reader.in) && after->promised == 42;
}

static void the_image_of_another_operator_is_refused(UNUSED void **state) {
    Arena arena = {0};
    Runtime *runtime = ARENA_NEW(&arena, Runtime);
    runtime_init(runtime, &arena, NULL, (RowReports){0});
    const Type *numbers = type_row(&arena, (Field[]){{STR("a"), &type_bigint}}, 1);
    const Type *texts = type_row(&arena, (Field[]){{STR("a"), &type_string}}, 1);
    const PlanNode nodes[] = {{.kind = PLAN_UPSERT, .row = numbers},
                              {.kind = PLAN_UPSERT, .row = texts},
                              {.kind = PLAN_UPSERT, .row = numbers, .ttl = 1},
                              {.kind = PLAN_SET_OPERATION, .row = numbers},
                              {.kind = PLAN_SORT, .row = numbers}};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        for (size_t j = 0; j < COUNT_OF(nodes); j++) assert_int_equal(restores(runtime, &nodes[i], &nodes[j]), i == j);
    runtime_free(runtime);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_that_changes_while_it_is_stored_comes_back_as_it_was_pinned),
        cmocka_unit_test(only_changed_pages_are_written),
        cmocka_unit_test(the_folder_stays_within_twice_the_state),
        cmocka_unit_test(a_block_may_be_larger_than_a_file),
        cmocka_unit_test(a_page_holds_nothing_of_its_last_owner),
        cmocka_unit_test(an_address_outlives_the_version_that_shared_its_page),
        cmocka_unit_test(a_crash_or_a_failed_sync_leaves_the_old_image_or_the_new),
        cmocka_unit_test(a_forgotten_sync_is_found_out),
        cmocka_unit_test(a_full_disk_keeps_the_old_image_and_takes_a_later_one),
        cmocka_unit_test(damage_is_reported_and_nothing_is_deleted),
        cmocka_unit_test(the_image_of_another_operator_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
