/* kafka_message_test.c: the codec of Kafka's messages, against bytes that are written out here. */
#include "protocol/kafka/message.h"
#include "unit.h"

/* clang-format off */
MESSAGE(Part,
    (Int8, small)
    (Int32, epoch, .since = 1, .fallback = -1));
MESSAGE(Sample,
    (Int16, code)
    (Int64, offset, .before = 2)
    (Bool, flag, .since = 1, .fallback = true)
    (Uuid, id, .since = 2)
    (String, name, .nullable = true, .nullable_since = 1)
    (Bytes, data)
    (PartList, parts, .nullable = true, .most = 3));

MESSAGE(Nested,
    (Int8List, first)
    (Int8List, second));
MESSAGE(Text,
    (String, text));
MESSAGE(Records,
    (Pieces, records));
/* clang-format on */

static const MessageVersion v0 = {0}, v1 = {1}, v2 = {2, true};
static Arena arena;

static Str written(const WireType *type, MessageVersion version, const void *message) {
    Buf out = {.arena = &arena};
    message_write(&out, type, version, message);
    return buf_str(&out);
}

static void *parsed(const WireType *type, MessageVersion version, Str bytes) {
    ByteReader in = {bytes};
    void *message = arena_zalloc(&arena, type->size);
    message_read(&in, type, version, &arena, message);
    return read_all(&in) ? message : NULL;
}

static void assert_bytes(Str actual, Str expected) {
    assert_int_equal(actual.len, expected.len);
    assert_memory_equal(actual.data, expected.data, expected.len);
}

static Part parts[] = {{-2, 258}};
static const Sample sample = {-3, INT64_MIN + 1, false, {1, 2}, {"ab", 2}, {"\0", 1}, {parts, 1}};

#define SAMPLE_V0 STR("\xff\xfd\x80\0\0\0\0\0\0\1\0\2ab\0\0\0\1\0\0\0\0\1\xfe")
#define SAMPLE_V1 STR("\xff\xfd\x80\0\0\0\0\0\0\1\0\0\2ab\0\0\0\1\0\0\0\0\1\xfe\0\0\1\2")
#define SAMPLE_V2 STR("\xff\xfd\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\2\3ab\2\0\2\xfe\0\0\1\2\0\0")

static void each_version_has_its_own_fields_and_lengths(UNUSED void **state) {
    const WireType *type = WIRE_TYPE(Sample)();
    const MessageVersion versions[] = {v0, v1, v2};
    const Str forms[] = {SAMPLE_V0, SAMPLE_V1, SAMPLE_V2};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_bytes(written(type, versions[i], &sample), forms[i]);
        const Sample *back = parsed(type, versions[i], forms[i]);
        assert_true(back->code == -3 && back->parts.items->small == -2);
        assert_bytes(written(type, versions[i], back), forms[i]);
        for (size_t len = 0; len < forms[i].len; len++)
            assert_null(parsed(type, versions[i], str_slice(forms[i], 0, len)));
    }
}

static void a_field_that_a_version_lacks_gets_its_fallback(UNUSED void **state) {
    const Sample *old = parsed(WIRE_TYPE(Sample)(), v0, SAMPLE_V0);
    assert_true(old->flag && old->parts.items->epoch == -1 && !old->id.low);
}

static void null_differs_from_empty_where_it_may(UNUSED void **state) {
    const WireType *type = WIRE_TYPE(Sample)();
    Sample null = {.parts.is_null = true}, empty = {.name = STR("")};
    for (const MessageVersion *const *version = (const MessageVersion *[]){&v1, &v2, NULL}; *version; version++) {
        const Sample *back = parsed(type, **version, written(type, **version, &null));
        assert_true(!back->name.data && back->data.data && back->parts.is_null);
        back = parsed(type, **version, written(type, **version, &empty));
        assert_true(back->name.data && !back->parts.is_null);
    }
    assert_non_null(((Sample *)parsed(type, v0, written(type, v0, &null)))->name.data);
    assert_null(parsed(WIRE_TYPE(Text)(), v0, STR("\xff\xff")));
    assert_null(parsed(WIRE_TYPE(Text)(), v0, STR("\xff\xfe")));
    assert_null(parsed(WIRE_TYPE(Text)(), v2, STR("\0\0")));
}

static void tagged_fields_are_passed_over(UNUSED void **state) {
    assert_str(((Text *)parsed(WIRE_TYPE(Text)(), v2, STR("\2x\2\0\1z\x81\1\0")))->text, "x");
    assert_null(parsed(WIRE_TYPE(Text)(), v2, STR("\2x\1\0\2z")));
}

/* A string that is read may be sent back at any version, so it must fit the shorter length. */
static void sizes_are_bounded(UNUSED void **state) {
    Sample many = {.parts = {(Part[4]){{0}}, 4}};
    assert_null(parsed(WIRE_TYPE(Sample)(), v2, written(WIRE_TYPE(Sample)(), v2, &many)));

    Int8List list = {arena_zalloc(&arena, 200000), 200000};
    const WireType *type = WIRE_TYPE(Nested)();
    assert_non_null(parsed(type, v0, written(type, v0, &(Nested){list})));
    assert_null(parsed(type, v0, written(type, v0, &(Nested){list, list})));

    for (size_t len = INT16_MAX; len <= INT16_MAX + 1; len++) {
        Buf text = {.arena = &arena};
        put_varint(&text, len + 1);
        buf_fill(&text, 0, len + 1);
        assert_int_equal(parsed(WIRE_TYPE(Text)(), v2, buf_str(&text)) != NULL, len == INT16_MAX);
    }
}

static void pieces_are_written_as_one_run(UNUSED void **state) {
    Records records = {{(Str[]){STR("xy"), STR(""), STR("z")}, 3}};
    assert_bytes(written(WIRE_TYPE(Records)(), v0, &records), STR("\0\0\0\3xyz"));
    assert_bytes(written(WIRE_TYPE(Records)(), v2, &(Records){0}), STR("\1\0"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_has_its_own_fields_and_lengths),
        cmocka_unit_test(a_field_that_a_version_lacks_gets_its_fallback),
        cmocka_unit_test(null_differs_from_empty_where_it_may),
        cmocka_unit_test(tagged_fields_are_passed_over),
        cmocka_unit_test(sizes_are_bounded),
        cmocka_unit_test(pieces_are_written_as_one_run),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
