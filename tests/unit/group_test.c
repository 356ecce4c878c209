/* group_test.c: a consumer group's state machine, by traces. Members are named by letters, and times are in seconds. */
#include "broker/group.h"
#include "unit.h"

typedef struct {
    Group group;
    Timestamp now;
    Arena arena;
    Buf heard; /* the answers since the last look */
    Answer *last;
} World;

typedef struct {
    Answer answer;
    World *world;
    Str to;
} Letter;

static const char *const error_names[GROUP_NOT_STORED + 1] = {
    [GROUP_BAD_TIMEOUT] = "timeout",       [GROUP_BAD_PROTOCOL] = "protocol", [GROUP_TOO_MANY_BYTES] = "bytes",
    [GROUP_TOO_MANY_MEMBERS] = "full",     [GROUP_ID_REQUIRED] = "id",        [GROUP_UNKNOWN_MEMBER] = "unknown",
    [GROUP_WRONG_GENERATION] = "outdated", [GROUP_FENCED] = "fenced",         [GROUP_REBALANCING] = "rebalancing",
};

/* " a:2/range/b" is generation, protocol and leader; the leader's has the members, and a sync's its assignment. */
static void hear(Answer *answer) {
    Letter *letter = (Letter *)answer;
    Buf *out = &letter->world->heard;
    buf_printf(out, " %.*s:", STR_ARG(letter->to));
    if (answer->error)
        buf_puts(out, error_names[answer->error]);
    else if (answer->assignment.data)
        buf_printf(out, "=%.*s", STR_ARG(answer->assignment));
    else
        buf_printf(out, "%d/%.*s/%.*s", answer->generation, STR_ARG(answer->protocol), STR_ARG(answer->leader));
    for (size_t i = 0; i < answer->subscription_count; i++)
        buf_printf(out, "+%.*s", STR_ARG(answer->subscriptions[i].id));
    arena_free(&answer->arena);
}

static Answer *letter_to(World *w, const char *id) {
    Letter *letter = ARENA_NEW(&w->arena, Letter);
    *letter = (Letter){{hear}, w, str_of(id)};
    return w->last = &letter->answer;
}

#define HEARD(w, expected) (assert_string_equal(buf_cstr(&(w)->heard), expected), (w)->heard.len = 0)

typedef struct {
    const char *protocols, *instance, *metadata;
    bool is_first, is_invited;
} How;

static void join_as(World *w, const char *id, How how) {
    Join join = {how.is_first ? (Str){0} : str_of(id),
                 str_of(id),
                 STR("consumer"),
                 {str_of(how.instance ? how.instance : ""), .session_timeout = 10 * MICROS_PER_SECOND,
                  .rebalance_timeout = 30 * MICROS_PER_SECOND},
                 how.is_invited};
    for (Str rest = str_of(how.protocols ? how.protocols : "range"), name; str_next_part(&rest, ',', &name);)
        ARENA_PUSH(&w->arena, join.profile.protocols, join.profile.protocol_count,
                   (GroupProtocol){name, str_of(how.metadata ? how.metadata : "")});
    group_join(&w->group, &join, letter_to(w, id), w->now);
}
#define ENTER(w, id, ...) join_as(w, id, (How){.is_first = true, __VA_ARGS__})
#define REJOIN(w, id, ...) join_as(w, id, (How){.is_first = false, __VA_ARGS__})

static Claimant current(const World *w, const char *id) { return (Claimant){str_of(id), {0}, w->group.generation}; }

static void sync_as(World *w, const char *id) {
    Assignment shares[] = {{STR("a"), STR("A")}, {STR("b"), STR("B")}, {STR("stranger"), STR("S")}};
    group_sync(&w->group, &(Sync){current(w, id), .assignments = shares, COUNT_OF(shares)}, letter_to(w, id), w->now);
}

/* Each of `beating`, a letter, sends a heartbeat every second. */
static void pass(World *w, int seconds, const char *beating) {
    while (seconds--) {
        w->now += MICROS_PER_SECOND;
        if (group_due(&w->group) <= w->now) group_tick(&w->group, w->now);
        for (const char *id = beating; *id; id++) group_heartbeat(&w->group, current(w, (char[]){*id, 0}), w->now);
    }
}

static void make_pair(World *w, const char *instance_of_b) {
    ENTER(w, "a");
    ENTER(w, "b", .instance = instance_of_b);
    REJOIN(w, "a");
    sync_as(w, "b");
    HEARD(w, " a:1/range/a+a a:2/range/a+a+b b:2/range/a");
    sync_as(w, "a");
    HEARD(w, " a:=A b:=B");
}

static void a_repeated_join_rebalances_only_for_news_or_the_leader(void **state) {
    World *w = *state;
    make_pair(w, NULL);
    REJOIN(w, "b");
    HEARD(w, " b:2/range/a");
    REJOIN(w, "b", .metadata = "gave up a partition"); /* the second round of a cooperative rebalance */
    assert_int_equal(group_heartbeat(&w->group, current(w, "a"), w->now), GROUP_REBALANCING);
    REJOIN(w, "a");
    REJOIN(w, "a");
    sync_as(w, "a");
    HEARD(w, " a:3/range/a+a+b b:3/range/a a:3/range/a+a+b a:=A");
    REJOIN(w, "a");
    REJOIN(w, "a");
    HEARD(w, " a:rebalancing");
}

static void the_protocol_is_voted_among_those_that_all_have(void **state) {
    World *w = *state;
    ENTER(w, "a", .protocols = "own,range,sticky");
    ENTER(w, "b", .protocols = "sticky,range");
    ENTER(w, "x", .protocols = "own");
    REJOIN(w, "a", .protocols = "own,range,sticky");
    HEARD(w, " a:1/own/a+a x:protocol a:2/range/a+a+b b:2/range/a");
    ENTER(w, "c", .protocols = "other,sticky,range");
    REJOIN(w, "b", .protocols = "sticky,range");
    REJOIN(w, "a", .protocols = "own,range,sticky");
    HEARD(w, " a:3/sticky/a+a+b+c b:3/sticky/a c:3/sticky/a");
}

static void sessions_end_but_not_while_parked(void **state) {
    World *w = *state;
    make_pair(w, NULL);
    REJOIN(w, "b", .metadata = "new");
    pass(w, 29, "a");
    HEARD(w, "");
    pass(w, 1, "a");
    HEARD(w, " b:3/range/b+b");
    sync_as(w, "b");
    pass(w, 9, "");
    assert_int_equal(w->group.state, GROUP_STABLE);
    pass(w, 1, "");
    assert_int_equal(w->group.state, GROUP_EMPTY);
    assert_int_equal(w->group.generation, 4);
    assert_true(group_due(&w->group) == TIME_NEVER);
}

static void a_leader_that_never_assigns_is_removed(void **state) {
    World *w = *state;
    make_pair(w, NULL);
    REJOIN(w, "a");
    REJOIN(w, "b");
    sync_as(w, "b");
    pass(w, 29, "a");
    HEARD(w, " a:3/range/a+a+b b:3/range/a");
    pass(w, 1, "a");
    REJOIN(w, "a");
    REJOIN(w, "b");
    HEARD(w, " b:rebalancing a:unknown b:4/range/b+b");
}

static void an_invited_member_is_waited_for_until_its_session_ends(void **state) {
    World *w = *state;
    ENTER(w, "a", .is_invited = true);
    ENTER(w, "b", .is_invited = true);
    assert_int_equal(w->group.state, GROUP_EMPTY);
    pass(w, 5, "");
    REJOIN(w, "a");
    pass(w, 4, "");
    HEARD(w, " a:id b:id");
    pass(w, 1, "");
    REJOIN(w, "b");
    HEARD(w, " a:1/range/a+a b:unknown");
}

static void an_absent_static_member_keeps_its_seat_through_a_rebalance(void **state) {
    World *w = *state;
    make_pair(w, "i");
    REJOIN(w, "a");
    pass(w, 30, "b");
    sync_as(w, "a");
    HEARD(w, " a:3/range/a+a+b a:=A");
    ENTER(w, "c", .instance = "i");
    sync_as(w, "c");
    REJOIN(w, "b", .instance = "i");
    HEARD(w, " c:3/range/a c:=B b:fenced");
}

static void a_rebalance_with_only_absent_static_members_waits_for_one(void **state) {
    World *w = *state;
    make_pair(w, "i");
    assert_int_equal(group_leave(&w->group, current(w, "a"), w->now), GROUP_OK);
    pass(w, 100, "b");
    assert_int_equal(w->group.state, GROUP_JOINING);
    ENTER(w, "c", .instance = "i");
    HEARD(w, " c:3/range/c+c");
}

static void a_static_successor_fences_a_parked_join_and_restarts_an_assignment(void **state) {
    World *w = *state;
    make_pair(w, "i");
    REJOIN(w, "b", .instance = "i", .metadata = "new");
    ENTER(w, "c", .instance = "i");
    REJOIN(w, "a");
    HEARD(w, " b:fenced a:3/range/a+a+c c:3/range/a");
    ENTER(w, "d", .instance = "i"); /* the leader is assigning to "c" */
    sync_as(w, "a");
    HEARD(w, " a:rebalancing");
}

static void a_member_that_hangs_up_keeps_its_seat_but_does_not_lead(void **state) {
    World *w = *state;
    make_pair(w, NULL);
    REJOIN(w, "a");
    group_abandon(&w->group, w->last, w->now);
    pass(w, 5, "b");
    REJOIN(w, "b");
    sync_as(w, "b");
    HEARD(w, " b:3/range/b+a+b b:=B");
    pass(w, 5, "b");
    assert_int_equal(group_heartbeat(&w->group, current(w, "a"), w->now), GROUP_UNKNOWN_MEMBER);
}

static void a_transaction_may_commit_unnamed_and_while_assigning(void **state) {
    World *w = *state;
    ENTER(w, "a", .instance = "i");
    const struct {
        Claimant who;
        GroupError plain, transactional;
    } cases[] = {
        {{.generation = -1}, GROUP_UNKNOWN_MEMBER, GROUP_OK},
        {{STR("a"), STR("i"), 1}, GROUP_REBALANCING, GROUP_OK},
        {{STR("a"), {0}, -1}, GROUP_WRONG_GENERATION, GROUP_WRONG_GENERATION},
        {{STR("b"), {0}, 1}, GROUP_UNKNOWN_MEMBER, GROUP_UNKNOWN_MEMBER},
        {{STR("b"), STR("i"), 1}, GROUP_FENCED, GROUP_FENCED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(group_check_commit(&w->group, cases[i].who, false, w->now), cases[i].plain);
        assert_int_equal(group_check_commit(&w->group, cases[i].who, true, w->now), cases[i].transactional);
    }
}

static void limits_refuse_only_the_newcomer(void **state) {
    World *w = *state;
    char *half = arena_zalloc(&w->arena, MOST_GROUP_BYTES / 2 + 1);
    memset(half, 'm', MOST_GROUP_BYTES / 2);
    ENTER(w, "a", .metadata = half);
    ENTER(w, "b", .metadata = half);
    ENTER(w, "c", .protocols = "range,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,last");
    HEARD(w, " a:1/range/a+a b:bytes c:bytes");
    for (int i = 1; i < MOST_MEMBERS; i++) ENTER(w, arena_printf(&w->arena, "%d", i).data);
    ENTER(w, "d");
    HEARD(w, " d:full");
    REJOIN(w, "a");
    assert_int_equal(w->group.generation, 2);
}

static int world_new(void **state) {
    World *w = *state = mem_zalloc(sizeof *w);
    w->heard.arena = &w->arena;
    return 0;
}

static int world_free(void **state) {
    World *w = *state;
    group_free(&w->group);
    arena_free(&w->arena);
    free(w);
    return 0;
}

#define TRACE(name) cmocka_unit_test_setup_teardown(name, world_new, world_free)

int main(void) {
    const struct CMUnitTest tests[] = {
        TRACE(a_repeated_join_rebalances_only_for_news_or_the_leader),
        TRACE(the_protocol_is_voted_among_those_that_all_have),
        TRACE(sessions_end_but_not_while_parked),
        TRACE(a_leader_that_never_assigns_is_removed),
        TRACE(an_invited_member_is_waited_for_until_its_session_ends),
        TRACE(an_absent_static_member_keeps_its_seat_through_a_rebalance),
        TRACE(a_rebalance_with_only_absent_static_members_waits_for_one),
        TRACE(a_static_successor_fences_a_parked_join_and_restarts_an_assignment),
        TRACE(a_member_that_hangs_up_keeps_its_seat_but_does_not_lead),
        TRACE(a_transaction_may_commit_unnamed_and_while_assigning),
        TRACE(limits_refuse_only_the_newcomer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
