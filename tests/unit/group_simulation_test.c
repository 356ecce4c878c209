/* group_simulation_test.c: clients that stall, hang up, leave and die, in a group whose machine loses power.
 * Nobody may commit to a partition after its next holder has, and once the faults end each partition has one holder. */
#include <inttypes.h>

#include "broker/group_member.h"
#include "broker/group_store.h"
#include "log_kit.h"

enum { SEEDS = 150, STEPS = 1500, CALM_STEPS = 1200, CLIENTS = 6, PARTITIONS = 8 };
#define SESSION (10 * MICROS_PER_SECOND)

typedef enum { WILL_JOIN, WILL_SYNC, WORKS } Phase;

typedef struct {
    Answer answer;
    bool waits;
    Phase phase;
    Str id, instance;
    int32_t generation;
    uint64_t birth;  /* a static member's successor has a later one */
    uint8_t holds;   /* a bit for each partition */
    Claimant holder; /* who it was when it was given them */
    Timestamp wakes; /* from a stall */
    bool is_early;   /* its version has no invitations, and cannot skip assigning */
    Sync sync;       /* what it will send */
} Client;

typedef struct {
    int32_t generation;
    uint64_t birth;
    Str instance;
} Committer;

typedef struct {
    Kit *kit;
    uint64_t first_seed, seed, births;
    Group group;
    Client clients[CLIENTS];
    Committer last[PARTITIONS];
    int32_t newest_told;
} World;

typedef struct {
    uint64_t commits, refusals, generations, cuts;
} Tally;
static Tally tally;

#define EACH_CLIENT(client, w) for (Client * (client) = (w)->clients; (client) < (w)->clients + CLIENTS; (client)++)
static void require(const World *w, bool holds, const char *condition) {
    if (!holds) fail_msg("seed %" PRIu64 ": %s", w->first_seed, condition);
}
#define REQUIRE(w, condition) require(w, condition, #condition)

static bool chance(World *w, uint64_t one_in) { return !random_below(&w->seed, one_in); }
static void ignore(Answer *answer UNUSED) {}
static Claimant claim(const Client *client) { return (Claimant){client->id, client->instance, client->generation}; }

static void store(World *w) { must(w->kit, group_store(&w->group, STR("g"), w->kit->log, &w->kit->err)); }

static void sync_log(World *w) {
    store(w);
    must(w->kit, log_sync(w->kit->log, log_committed(w->kit->log), true, &w->kit->err));
}

static Answer *await(Client *client) {
    client->waits = true;
    client->answer = (Answer){ignore};
    return &client->answer;
}

static void stop_waiting(Client *client) {
    if (client->waits) arena_free(&client->answer.arena);
    client->waits = false;
}

static void hang_up(World *w, Client *client) {
    if (client->waits && !client->answer.is_ready) group_abandon(&w->group, &client->answer, w->kit->now);
    stop_waiting(client);
}

/* Two clients may have one instance, so that the older is a zombie. */
static void be_born(World *w, Client *client, bool is_calm) {
    static const char *const instances[] = {"", "", "", "x", "y"};
    hang_up(w, client);
    *client = (Client){.instance = str_of(is_calm ? "" : instances[random_below(&w->seed, COUNT_OF(instances))])};
    client->is_early = chance(w, 3);
}

static void take_error(World *w, Client *client, GroupError error, bool is_calm) {
    client->phase = WILL_JOIN;
    if (error == GROUP_UNKNOWN_MEMBER) client->id = (Str){0};
    if (error == GROUP_FENCED) be_born(w, client, is_calm);
    REQUIRE(w, error >= GROUP_ID_REQUIRED && error <= GROUP_REBALANCING);
}

static void plan_sync(World *w, Client *client) {
    const Answer *answer = &client->answer;
    size_t count = answer->skips_assigning ? 0 : answer->subscription_count;
    Assignment *assignments = ARENA_ARRAY(&w->kit->arena, Assignment, count);
    char *bits = arena_zalloc(&w->kit->arena, count);
    for (int partition = 0; count && partition < PARTITIONS; partition++)
        bits[random_below(&w->seed, count)] |= (char)(1 << partition);
    for (size_t i = 0; i < count; i++)
        assignments[i] = (Assignment){arena_str(&w->kit->arena, answer->subscriptions[i].id), {bits + i, 1}};
    client->sync = (Sync){claim(client), .assignments = assignments, count};
}

static void take_answer(World *w, Client *client, bool is_calm) {
    const Answer *answer = &client->answer;
    sync_log(w);
    if (answer->member.len) client->id = arena_str(&w->kit->arena, answer->member);
    if (answer->error) {
        take_error(w, client, answer->error, is_calm);
    } else if (client->phase == WILL_JOIN) {
        client->generation = answer->generation;
        w->newest_told = MAX(w->newest_told, answer->generation);
        client->phase = WILL_SYNC;
        plan_sync(w, client);
    } else {
        REQUIRE(w, answer->generation == client->generation);
        client->holds = answer->assignment.len ? (uint8_t)answer->assignment.data[0] : 0;
        client->holder = claim(client);
        client->phase = WORKS;
    }
    stop_waiting(client);
}

static void join(World *w, Client *client) {
    if (!client->id.len) client->birth = ++w->births;
    int64_t rebalance_timeout = w->first_seed % 2 ? 2 * SESSION : SESSION / 3;
    GroupProtocol protocol = {STR("range"), {(const char *)&client->holds, client->is_early}};
    Join request = {client->id,        arena_printf(&w->kit->arena, "m%" PRIu64, w->births),
                    STR("consumer"),   {client->instance, {0}, {0}, SESSION, rebalance_timeout, &protocol, 1},
                    !client->is_early, !client->is_early};
    group_join(&w->group, &request, await(client), w->kit->now);
}

static void commit(World *w, const Client *client) {
    if (group_check_commit(&w->group, client->holder, true, w->kit->now)) {
        tally.refusals++;
        return;
    }
    sync_log(w);
    tally.commits++;
    for (int partition = 0; partition < PARTITIONS; partition++) {
        Committer *last = &w->last[partition];
        if (!(client->holds >> partition & 1)) continue;
        bool succeeds =
            client->instance.len && str_equal(client->instance, last->instance) && client->birth > last->birth;
        REQUIRE(w, client->holder.generation > last->generation ||
                       (client->holder.generation == last->generation && (client->birth == last->birth || succeeds)));
        *last = (Committer){client->holder.generation, client->birth, client->instance};
    }
}

static void act(World *w, Client *client, bool is_calm) {
    GroupError error;
    if (client->waits) {
        if (client->answer.is_ready) take_answer(w, client, is_calm);
    } else if (client->phase == WILL_JOIN) {
        join(w, client);
    } else if (client->phase == WILL_SYNC) {
        group_sync(&w->group, &client->sync, await(client), w->kit->now);
    } else if (chance(w, 2)) {
        commit(w, client);
    } else if ((error = group_heartbeat(&w->group, claim(client), w->kit->now))) {
        take_error(w, client, error, is_calm);
    }
}

static Group *the_group(void *w, Str name UNUSED) { return &((World *)w)->group; }

static void cut_power(World *w) {
    group_free(&w->group);
    EACH_CLIENT(client, w) stop_waiting(client);
    simulator_crash(w->kit->simulator);
    close_log(w->kit);
    simulator_restart(w->kit->simulator, CRASH_POWER);
    must(w->kit, open_log(w->kit) && group_load_all(w->kit->log, the_group, w, &w->kit->err));
    group_resume(&w->group, w->kit->now);
    REQUIRE(w, w->group.generation >= w->newest_told);
    tally.cuts++;
}

static void strike(World *w, Client *client) {
    if (chance(w, 10) && client->holds) commit(w, client); /* one that was long on its way */
    if (chance(w, 60)) hang_up(w, client);
    if (chance(w, 150)) client->wakes = w->kit->now + (int64_t)random_below(&w->seed, 3 * SESSION);
    if (chance(w, 150) && client->phase == WORKS) client->phase = WILL_JOIN;
    if (chance(w, 200)) {
        if (chance(w, 2)) group_leave(&w->group, claim(client), w->kit->now);
        be_born(w, client, false);
    }
    if (chance(w, 150)) cut_power(w);
}

static void pass_time(World *w, int64_t micros) {
    w->kit->now += micros;
    if (group_due(&w->group) <= w->kit->now) group_tick(&w->group, w->kit->now);
    REQUIRE(w, group_due(&w->group) > w->kit->now);
    REQUIRE(w, (group_due(&w->group) == TIME_NEVER) == !w->group.members.len);
    store(w);
}

static void check_settled(World *w) {
    unsigned held = 0;
    EACH_CLIENT(client, w) {
        REQUIRE(w, client->phase == WORKS && client->generation == w->group.generation && !(held & client->holds));
        held |= client->holds;
    }
    REQUIRE(w, held == (1 << PARTITIONS) - 1 && w->group.state == GROUP_STABLE);
    REQUIRE(w, BUF_COUNT(&w->group.members, GroupMember *) == CLIENTS);
}

static void run(Kit *kit, uint64_t seed) {
    World *w = &(World){kit, seed, seed};
    must(kit, open_log(kit));
    EACH_CLIENT(client, w) be_born(w, client, false);
    for (int step = 0; step < STEPS + CALM_STEPS; step++) {
        bool is_calm = step >= STEPS;
        Client *client = &w->clients[is_calm ? (uint64_t)step % CLIENTS : random_below(&w->seed, CLIENTS)];
        if (!is_calm) strike(w, client);
        if (client->wakes <= kit->now) act(w, client, is_calm);
        store(w);
        pass_time(w, (int64_t)random_below(&w->seed, SESSION / 40));
    }
    check_settled(w);
    sync_log(w);
    cut_power(w);
    check_settled(w);
    pass_time(w, SESSION);
    REQUIRE(w, w->group.state == GROUP_EMPTY && !w->group.members.len);
    tally.generations += (uint64_t)w->group.generation;
    group_free(&w->group);
}

static void no_member_commits_over_a_later_one(void **state UNUSED) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        void *kit;
        kit_new(&kit);
        run(kit, seed);
        kit_free(&kit);
    }
    print_message("%" PRIu64 " generations, %" PRIu64 " power cuts, %" PRIu64 " commits and %" PRIu64 " refused.\n",
                  tally.generations, tally.cuts, tally.commits, tally.refusals);
    assert_true(tally.refusals > SEEDS && tally.commits > tally.refusals);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_member_commits_over_a_later_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
