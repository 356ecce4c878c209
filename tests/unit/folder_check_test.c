/* folder_check_test.c: a catalog that passes its checksums and still makes no sense. */
#include "log_kit.h"

#include "base/bytes.h"
#include "engine/catalog/definition.h"
#include "engine/folder.h"

static void finds(Kit *kit, Str name, Str value, const char *faults) {
    Buf header = {.arena = &kit->arena};
    put_varint(&header, 1);
    buf_append(&header, (char[8 + 32]){0}, 8 + 32);
    put_varint(&header, 1001);
    must(kit, open_log(kit));
    LogWrite *write = log_begin(kit->log);
    log_put(write, STR("catalog"), buf_str(&header));
    log_put(write, name, value);
    must(kit, commit_synced(kit, write));
    seal(kit);
    kit->faults.len = 0;
    must(kit, folder_check(kit->disk, FOLDER, &(Findings){kit, note_fault, note_remark}, &(LogTotals){0}, &kit->err));
    assert_string_equal(buf_cstr(&kit->faults), faults);
}

static void a_definition_must_be_whole_and_have_its_topic(void **state) {
    Kit *kit = *state;
    Definition table = {OBJECT_TABLE, 1000, STR("sales")};
    Str stored = definition_encode(&kit->arena, &table);
    finds(kit, STR("object/1000"), stored, "");
    finds(kit, STR("object/1000"), str_slice(stored, 0, stored.len - 1),
          "object/1000: an entry of the catalog makes no sense\n");
    table.has_topic = true;
    finds(kit, STR("object/1000"), definition_encode(&kit->arena, &table), "the topic of \"sales\" is missing\n");
}

static void the_header_and_the_users_must_be_whole(void **state) {
    finds(*state, STR("catalog"), STR("\1"), "the catalog in /log makes no sense\n");
    finds(*state, STR("users"), STR("\1\7"), "the users in /log make no sense\n");
}

static void what_the_broker_stores_must_be_whole(void **state) {
    finds(*state, STR("router/queue/12345678"), STR("\1"),
          "what is stored as \"router/queue/12345678\" makes no sense\n");
    finds(*state, STR("group/\1g"), STR("\1"), "what is stored of the consumer group \"g\" makes no sense\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {KIT_TEST(a_definition_must_be_whole_and_have_its_topic),
                                       KIT_TEST(what_the_broker_stores_must_be_whole),
                                       KIT_TEST(the_header_and_the_users_must_be_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
