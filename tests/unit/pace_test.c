/* pace_test.c: a gentle pace syncs and frees in small parts, and any other adds no sync. */
#include "base/pace.h"

#include "base/simulator.h"
#include "unit.h"

enum { PART_BYTES = 64 << 10, FILE_BYTES = 4 << 20 };

static void expect_syncs(Pace *pace, uint64_t in_writing, uint64_t in_removing) {
    static const char part[PART_BYTES];
    Simulator *simulator = simulator_new(1);
    Disk *disk = simulator_disk(simulator);
    Error err;
    DiskFile *file = disk->open(disk, "/pages", DISK_CREATE, &err);
    for (uint64_t at = 0; at < FILE_BYTES; at += PART_BYTES) {
        assert_true(disk_write(file, at, (Str){part, PART_BYTES}, &err));
        assert_true(pace_note_write(pace, file, PART_BYTES, &err));
    }
    disk_close(file);
    assert_int_equal(simulator_sync_count(simulator), in_writing);

    EntryKind found;
    assert_true(pace_remove(pace, disk, "/pages", &err));
    assert_true(disk->look(disk, "/pages", &found, &err));
    assert_int_equal(found, ENTRY_NONE);
    assert_int_equal(simulator_sync_count(simulator), in_writing + in_removing);
    assert_true(pace_remove(pace, disk, "/pages", &err));
    assert_int_equal(simulator_open_files(simulator), 0);
    simulator_free(simulator);
}

static void a_gentle_pace_works_in_parts(void **state UNUSED) { expect_syncs(&(Pace){true}, 16, 3); }

static void any_other_adds_no_sync(void **state UNUSED) {
    expect_syncs(&(Pace){false}, 0, 0);
    expect_syncs(NULL, 0, 0);
}

static void a_failed_sync_is_reported(void **state UNUSED) {
    Simulator *simulator = simulator_new(1);
    Disk *disk = simulator_disk(simulator);
    Error err;
    DiskFile *file = disk->open(disk, "/pages", DISK_CREATE, &err);
    simulator_set_faults(simulator, (Faults){.fail_at_sync = 1});
    assert_false(pace_note_write(&(Pace){true}, file, PACE_BYTES, &err));
    assert_int_equal(err.code, ERR_IO);
    disk_close(file);
    simulator_free(simulator);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gentle_pace_works_in_parts),
        cmocka_unit_test(any_other_adds_no_sync),
        cmocka_unit_test(a_failed_sync_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
