/* row_table_test.c: tables of every shape, changed at random, against a plain list of rows. */
#include "base/list.h"
#include "base/simulator.h"
#include "column/row.h"
#include "state/row_table.h"
#include "state/snapshot.h"
#include "unit.h"

enum { ID, NAME, NUMBER, SKIPPED, FLAG, REAL, MONEY, NOTE, NESTED, COLUMNS };

/* Its key follows from `id`, and its other values from that and `variant`. */
typedef struct {
    uint64_t id, variant;
    Timestamp watermark;
} Row;

typedef struct {
    RowTable *table;
    Buf rows;         /* Row */
    bool is_shuffled; /* by a removal */
} Version;

typedef struct {
    Arena arena, scratch;
    RowShape shape;
    uint64_t seed, ids;
    Timestamp clock;
} World;

static const Type *row_type(Arena *arena) {
    Field inner[] = {{STR("n"), &type_bigint}, {STR("words"), type_array(arena, &type_string)}};
    const Type *types[] = {&type_bigint,
                           &type_string,
                           &type_int,
                           &type_unused,
                           &type_boolean,
                           &type_double,
                           type_decimal(arena, 38, 2),
                           &type_bytes,
                           type_row(arena, inner, 2)};
    Field fields[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) fields[i] = (Field){STR("c"), types[i]};
    return type_row(arena, fields, COLUMNS);
}

static Str text_for(uint64_t bits) {
    static uint64_t noise[2200];
    if (!noise[0])
        for (size_t i = 0; i < COUNT_OF(noise); i++) noise[i] = hash_mix(i + 1) & 0x7f7f7f017f7f7f7f;
    return (Str){(const char *)noise + (bits >> 8) % 500, (bits >> 20) % (bits % 501 ? 34 : 17000)};
}

static void append_value(Arena *arena, Column *column, uint64_t bits, bool may_be_null) {
    Layout layout = type_layout(column->type);
    if (may_be_null && layout != LAYOUT_NONE && bits % 7 == 0) {
        column_append_null(arena, column);
    } else if (layout == LAYOUT_LIST) {
        size_t start = column->children->len;
        for (uint64_t i = 0; i < bits % 3; i++) append_value(arena, column->children, hash_mix(bits + i), true);
        column_append_list(arena, column, start);
    } else {
        void *to = column_append(arena, column);
        if (layout == LAYOUT_BOOL) *(uint8_t *)to = bits % 2;
        if (layout == LAYOUT_I64) *(int64_t *)to = (int64_t)(bits % 2000000) - 1000000;
        if (layout == LAYOUT_F64) *(double *)to = bits % 3 ? (double)(bits % 4) : -0.0;
        if (layout == LAYOUT_I128) *(Int128 *)to = (Int128)(int64_t)bits * 1000003;
        if (layout == LAYOUT_STR) *(Str *)to = text_for(bits);
        for (size_t i = 0; i < column->type->field_count; i++)
            append_value(arena, &column->children[i], hash_mix(bits + i + 1), true);
    }
}

static Batch batch_of(World *world, const Row *rows, size_t count) {
    Arena *arena = &world->scratch;
    Timestamp *watermarks = ARENA_RAW(arena, Timestamp, count);
    Batch batch = {count, columns_empty(arena, world->shape.row, count), COLUMNS, watermarks};
    for (size_t r = 0; r < count; r++) {
        watermarks[r] = rows[r].watermark;
        *(int64_t *)column_append(arena, &batch.columns[ID]) = (int64_t)rows[r].id;
        for (size_t i = NAME; i < COLUMNS; i++) {
            uint64_t bits = hash_mix(hash_mix(rows[r].id) + i * 16 + (i == NAME ? 0 : rows[r].variant));
            append_value(arena, &batch.columns[i], bits, rows[r].id % 50 > 30);
        }
    }
    return batch;
}

static size_t count_of(const Version *version) { return BUF_COUNT(&version->rows, Row); }
static Row *rows_of(const Version *version) { return BUF_ITEMS(&version->rows, Row); }

static void apply_to_model(const RowShape *shape, Version *version, Row row, int weight) {
    Row *rows = rows_of(version);
    size_t at = shape->keyed || weight < 0 ? count_of(version) : 0;
    while (at && !(shape->keyed ? !shape->key_count || rows[at - 1].id == row.id
                                : rows[at - 1].id == row.id && rows[at - 1].variant == row.variant))
        at--;
    version->is_shuffled |= weight < 0;
    if (weight > 0 && at) rows[at - 1] = row;
    if (weight > 0 && !at) BUF_PUSH(&version->rows, Row, row);
    if (weight < 0 && at) buf_cut(&version->rows, (at - 1) * sizeof(Row), sizeof(Row));
}

static void change(World *world, Version *version, size_t count, uint64_t removals_in_ten) {
    uint64_t *seed = &world->seed;
    Row *rows = ARENA_RAW(&world->scratch, Row, count);
    int8_t *weights = ARENA_RAW(&world->scratch, int8_t, count);
    for (size_t i = 0; i < count; i++) {
        weights[i] = world->shape.updates && random_below(seed, 10) < removals_in_ten ? -1 : 1;
        rows[i] = (Row){random_below(seed, world->ids), random_below(seed, 2)};
        if (weights[i] < 0 && count_of(version) && random_below(seed, 20))
            rows[i] = rows_of(version)[random_below(seed, count_of(version))];
        if (i && !random_below(seed, 8)) rows[i].id = rows[i - 1].id;
        rows[i].watermark = world->clock++;
        apply_to_model(&world->shape, version, rows[i], weights[i]);
    }
    Batch batch = batch_of(world, rows, count);
    batch.weights = world->shape.updates ? weights : NULL;
    row_table_apply(version->table, &world->scratch, &batch);
    arena_reset(&world->scratch);
}

/* A hash of each row. */
static void add_prints(World *world, const Batch *rows, bool timed, Buf *prints) {
    const Str *encoded = rows_encode(&world->scratch, rows, NULL, COLUMNS);
    for (size_t i = 0; i < rows->len; i++)
        BUF_PUSH(prints, uint64_t, hash_mix(hash_bytes(encoded[i]) + (timed ? (uint64_t)rows->watermarks[i] : 0)));
}

static int by_value(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void sort_prints(Buf *prints) {
    if (prints->len) qsort(prints->data, BUF_COUNT(prints, uint64_t), sizeof(uint64_t), by_value);
}

static Buf prints_of(World *world, const RowTable *table, bool timed) {
    Buf prints = {.arena = &world->scratch};
    for (size_t first = 0, count; first < row_table_count(table); first += count) {
        count = 1 + random_below(&world->seed, 3000);
        count = MIN(count, MIN(ROW_GROUP - first % ROW_GROUP, row_table_count(table) - first));
        Batch rows = row_table_read(table, &world->scratch, world->shape.row, first, count);
        add_prints(world, &rows, timed, &prints);
        const Str *keys = row_table_identities(&world->shape, &world->scratch, &rows);
        for (size_t i = 0, found; i < count; i++) {
            int64_t number = column_i64(&rows.columns[NUMBER])[i];
            assert_true(column_is_null(&rows.columns[NUMBER], i) ||
                        row_table_may_hold(table, first / ROW_GROUP, NUMBER, number, number));
            assert_true(!world->shape.keyed || (row_table_find(table, keys[i], &found) && found == first + i));
        }
    }
    return prints;
}

static void check(World *world, const Version *version) {
    assert_int_equal(row_table_count(version->table), count_of(version));
    Buf got = prints_of(world, version->table, world->shape.timed), expected = {.arena = &world->scratch};
    Batch model = batch_of(world, rows_of(version), count_of(version));
    add_prints(world, &model, world->shape.timed, &expected);
    if (version->is_shuffled) sort_prints(&got);
    if (version->is_shuffled) sort_prints(&expected);
    assert_true(str_equal(buf_str(&got), buf_str(&expected)));
    assert_true(count_of(version) || !row_table_bytes(version->table));
    arena_reset(&world->scratch);
}

typedef struct {
    World *world;
    Buf removed, added; /* prints */
    RowTable *replica;
} Taken;

static bool take(void *context, const Batch *changes) {
    Taken *taken = context;
    World *world = taken->world;
    assert_true(changes->len && !changes->watermarks == !world->shape.timed);
    const Str *keys = row_table_identities(&world->shape, &world->scratch, changes);
    for (size_t i = 0, row; i < changes->len; i++) {
        Batch one = batch_slice(&world->scratch, changes, i, 1);
        add_prints(world, &one, false, changes->weights[i] < 0 ? &taken->removed : &taken->added);
        if (world->shape.keyed && changes->weights[i] < 0 && row_table_find(taken->replica, keys[i], &row))
            assert_true(i + 1 < changes->len && changes->weights[i + 1] > 0 && str_equal(keys[i], keys[i + 1]));
    }
    return true;
}

static bool refuse(void *calls, const Batch *changes UNUSED) { return ++*(int *)calls < 0; }

static void check_diff(World *world, const Version *before, const Version *after) {
    Taken taken = {world, {.arena = &world->scratch}, {.arena = &world->scratch}, after->table};
    assert_true(row_table_diff(before->table, after->table, take, &taken));
    Buf old = prints_of(world, before->table, false), new = prints_of(world, after->table, false);
    size_t in_order = 0, added = BUF_COUNT(&taken.added, uint64_t);
    BUF_EACH(uint64_t, print, &new)
        in_order += in_order < added && *print == BUF_ITEMS(&taken.added, uint64_t)[in_order];
    assert_int_equal(in_order, added);

    sort_prints(&taken.removed);
    BUF_EACH(uint64_t, print, &taken.added)
        assert_true(!taken.removed.len ||
                    !bsearch(print, taken.removed.data, BUF_COUNT(&taken.removed, uint64_t), sizeof *print, by_value));
    buf_put(&old, buf_str(&taken.added));
    buf_put(&new, buf_str(&taken.removed));
    sort_prints(&old);
    sort_prints(&new);
    assert_true(str_equal(buf_str(&old), buf_str(&new)));
    int calls = 0;
    assert_true(row_table_diff(before->table, after->table, refuse, &calls) == !(added || taken.removed.len));
    assert_in_range(calls, 0, 1);
    arena_reset(&world->scratch);
}

static void store_and_load(World *world, Version *version) {
    Simulator *simulator = simulator_new(1);
    Image image;
    Error err;
    Snapshots *snapshots = snapshots_open(simulator_disk(simulator), "/view", NULL, &image, &err);
    row_table_save(version->table, &image);
    assert_true(snapshots_store_take(snapshots, &image, &err));
    snapshots_close(snapshots);
    row_table_free(version->table);
    snapshots_close(snapshots_open(simulator_disk(simulator), "/view", NULL, &image, &err));
    ImageReader reader = {&image, {buf_str(&image.bytes)}};
    version->table = row_table_new(&world->shape);
    row_table_restore(version->table, &reader);
    assert_true(read_all(&reader.in));
    image_free(&image);
    simulator_free(simulator);
}

static void version_free(Version *version) {
    row_table_free(version->table);
    buf_free(&version->rows);
}

/* The table grows for the first half of the rounds, and then shrinks. */
static void try_shape(RowShape shape, uint64_t seed, uint64_t ids, size_t batch_rows) {
    enum { ROUNDS = 14 };
    World world = {.shape = shape, .seed = seed, .ids = ids};
    world.shape.row = row_type(&world.arena);
    Version live = {row_table_new(&world.shape)}, pinned = {row_table_pin(live.table)};
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t count = batch_rows / 2 + random_below(&world.seed, batch_rows);
        change(&world, &live, count, round < 2 ? 0 : round < ROUNDS / 2 ? 2 : round < ROUNDS - 1 ? 9 : 1);
        if (round % 3 == 1) row_table_rest(live.table);
        check(&world, &live);
        if (round % 5 == 4) store_and_load(&world, &live);
        if (random_below(&world.seed, 2)) continue;
        check(&world, &pinned);
        check_diff(&world, &pinned, &live);
        version_free(&pinned);
        RowTable *first = row_table_pin(live.table);
        pinned = (Version){row_table_pin(first), .is_shuffled = live.is_shuffled};
        row_table_free(first);
        buf_put(&pinned.rows, buf_str(&live.rows));
    }
    version_free(&live);
    version_free(&pinned);
    arena_free(&world.scratch);
    arena_free(&world.arena);
}

static void tables_agree_with_a_list(void **state UNUSED) {
    static const size_t key[] = {NAME, ID};
    for (uint64_t seed = 0; seed < 120; seed++) {
        RowShape shape = {.updates = seed & 1, .keyed = seed & 2, key, seed % 3 ? 2 : 0, .timed = seed & 4};
        bool is_large = seed == 1 || seed == 2 || seed == 4 || seed == 5 || seed == 7;
        try_shape(shape, seed, is_large ? (seed == 5 ? 500 : 50000) : 1 + seed, is_large ? 1000 : 2 + seed % 40);
    }
}

static Batch numbers(Arena *arena, const Type *row, int64_t first, size_t count, int8_t weight) {
    Batch batch = {count, column_new(arena, row, count).children, row->field_count};
    batch.weights = memset(arena_alloc(arena, count), weight, count);
    for (size_t i = 0; i < count; i++) column_i64(batch.columns)[i] = first + (int64_t)i;
    return batch;
}

static void groups_are_pruned_borrowed_and_given_back(void **state UNUSED) {
    Arena arena = {0};
    const Type *row = row_type(&arena);
    RowShape shape = {row, .updates = true, .keyed = true, (size_t[]){ID}, 1};
    RowTable *table = row_table_new(&shape);
    Batch rows = numbers(&arena, row, 0, 3 * ROW_GROUP, 1);
    row_table_apply(table, &arena, &rows);
    for (size_t group = 0; group < 3; group++)
        assert_int_equal(row_table_may_hold(table, group, ID, ROW_GROUP, 2 * ROW_GROUP - 1), group == 1);

    Field fields[COLUMNS], inner[] = {{STR("n"), &type_unused}, row->fields[NESTED].type->fields[1]};
    for (size_t i = 0; i < COLUMNS; i++) fields[i] = (Field){STR("c"), i == ID ? &type_bigint : &type_unused};
    fields[NESTED].type = type_row(&arena, inner, 2);
    const Type *wanted = type_row(&arena, fields, COLUMNS);
    RowTable *pinned = row_table_pin(table);
    rows = numbers(&arena, row, 5, 1, 1);
    column_i64(&rows.columns[NUMBER])[0] = 7;
    row_table_apply(table, &arena, &rows);
    Batch new = row_table_read(table, &arena, wanted, 0, ROW_GROUP), old = row_table_read(pinned, &arena, wanted, 0, 9);
    assert_ptr_equal(new.columns[ID].data, old.columns[ID].data);
    assert_true(new.columns[NAME].type == &type_unused &&new.columns[NESTED].children->type == &type_unused);
    row_table_free(pinned);

    size_t full = row_table_bytes(table), found;
    rows = numbers(&arena, row, 10, 3 * ROW_GROUP, -1);
    row_table_apply(table, &arena, &rows);
    assert_int_equal(row_table_count(table), 10);
    assert_in_range(row_table_bytes(table), 1, full / 2);
    assert_false(row_table_find(table, row_table_identities(&shape, &arena, &rows)[0], &found));
    row_table_free(table);
    arena_free(&arena);
}

static void a_small_table_takes_one_page_and_only_its_shape_loads_it(void **state UNUSED) {
    Arena arena = {0};
    Field fields[] = {{STR("k"), &type_bigint}, {STR("n"), &type_bigint}};
    RowShape shape = {type_row(&arena, fields, 2), .updates = true, .keyed = true, (size_t[]){0}, 1}, other = shape;
    other.key = (size_t[]){1};
    RowTable *table = row_table_new(&shape), *loaded = row_table_new(&other);
    Batch rows = numbers(&arena, shape.row, 0, 100, 1);
    row_table_apply(table, &arena, &rows);
    Image image = {0};
    row_table_save(table, &image);
    assert_int_equal(image.heaps->page_count, 1);
    ImageReader reader = {&image, {buf_str(&image.bytes)}};
    row_table_restore(loaded, &reader);
    assert_true(reader.in.failed && !row_table_count(loaded));
    image_free(&image);
    row_table_free(table);
    row_table_free(loaded);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_agree_with_a_list),
        cmocka_unit_test(groups_are_pruned_borrowed_and_given_back),
        cmocka_unit_test(a_small_table_takes_one_page_and_only_its_shape_loads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
