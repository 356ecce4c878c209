/* remote_outlet.c: the start of the stream follows what has been delivered, in one commit with the rows that were
 * diverted from that. */
#include "job/remote_outlet.h"

#include "base/bytes.h"
#include "job/courier.h"
#include "job/reports.h"

enum { GRACE_MICROS = 2 * MICROS_PER_SECOND, LOOK_MICROS = 100 * MICROS_PER_MILLI };

static int64_t end_of(const Outlet *outlet) {
    return outlet->store ? outlet->store->bounds(outlet->store, outlet->stream).end : outlet->cursor;
}

bool remote_start(Outlet *outlet, Error *err) {
    outlet->remote.delivered = outlet->cursor;
    outlet->remote.end = end_of(outlet);
    return (outlet->courier = courier_start(outlet->sink, outlet->cursor, end_of(outlet), err));
}

bool remote_has_backlog(const Outlet *outlet) { return outlet->remote.delivered < outlet->remote.end; }

static void tell(const Outlet *outlet, const char *what, const char *why) {
    Buf sentence = {0};
    buf_printf(&sentence, "Table \"%s\" %s%s.", excerpt(outlet->remote.table).text, what, why);
    outlet->observer.notice(outlet->observer.context, buf_cstr(&sentence));
    buf_free(&sentence);
}

static void follow_trouble(Outlet *outlet, const CourierNews *news) {
    RemoteState *state = &outlet->remote;
    if (news->trouble.code && !state->trouble.code)
        tell(outlet, "cannot be written for now, and is tried again: ", news->trouble.message);
    if (!news->trouble.code && state->trouble.code) tell(outlet, "is being written again", "");
    state->trouble = news->trouble;
    state->troubled_since = news->troubled_since;
}

static bool list_diverted(Outlet *outlet, Str diverted, Error *err) {
    for (ByteReader in = {diverted}; in.rest.len;) {
        Str row = read_sized(&in), why = read_sized(&in);
        if (!reports_list_undelivered(outlet->reports, outlet->remote.table, row, why, err)) return false;
        outlet->remote.diverted++;
    }
    return true;
}

static bool refuse_failed(const Outlet *outlet, const CourierNews *news, Error *err) {
    *err = news->failure;
    return error_prefix(err, "table \"%s\": ", excerpt(outlet->remote.table).text);
}

static bool take_news(Outlet *outlet, Error *err) {
    JobStore *store = outlet->store;
    CourierNews news;
    Buf diverted = {0};
    courier_take_news(outlet->courier, &news, &diverted);
    follow_trouble(outlet, &news);
    bool has_moved = news.delivered > outlet->remote.delivered;
    bool ok = list_diverted(outlet, buf_str(&diverted), err);
    buf_free(&diverted);
    outlet->remote.delivered = news.delivered;
    outlet->remote.end = end_of(outlet);
    if (ok && store && has_moved) {
        store->trim(store, outlet->stream, news.delivered);
        ok = store->commit(store, err);
    }
    return ok && (!news.failure.code || refuse_failed(outlet, &news, err));
}

static bool await_news(const Outlet *outlet, Error *err) {
    struct pollfd news = {courier_descriptor(outlet->courier), POLLIN};
    return clock_system()->wait(clock_system(), &news, 1, clock_now() + LOOK_MICROS, err);
}

static bool refuse_to_lose(const Outlet *outlet, Error *err) {
    error_set(err, ERR_IO, "the job was stopped with rows that table \"%s\" has not taken: %s",
              excerpt(outlet->remote.table).text, outlet->remote.trouble.message);
    return error_hint(err, "With --state they would wait for the next run.");
}

static bool is_cut_short(const Outlet *outlet, Error *err) {
    const JobControl *control = outlet->reports->config->control;
    if (control && control->cancelled) return !error_set(err, ERR_CANCELLED, "the job was cancelled");
    return !outlet->store && control && control->stopping && outlet->remote.trouble.code &&
           !refuse_to_lose(outlet, err);
}

/* It may be called from any lane, so it leaves the diverted rows for the end of the step. */
bool remote_write(Outlet *outlet, Str record, Error *err) {
    while (!courier_has_room(outlet->courier)) {
        CourierNews news;
        if (!await_news(outlet, err)) return false;
        courier_take_news(outlet->courier, &news, NULL);
        follow_trouble(outlet, &news);
        if (news.failure.code) return refuse_failed(outlet, &news, err);
        if (is_cut_short(outlet, err)) return false;
    }
    courier_give(outlet->courier, record);
    outlet->remote.end = ++outlet->cursor;
    return true;
}

static bool give_synced(Outlet *outlet, Arena *scratch, Error *err) {
    JobStore *store = outlet->store;
    int64_t synced = store->bounds(store, outlet->stream).synced;
    for (; outlet->cursor < synced && courier_has_room(outlet->courier); arena_reset(scratch)) {
        StreamRecords records;
        if (!store->read(store, outlet->stream, outlet->cursor, synced, scratch, &records, err)) return false;
        for (size_t i = 0; i < records.count; i++, outlet->cursor++) courier_give(outlet->courier, records.items[i]);
    }
    return true;
}

bool remote_tend(Outlet *outlet, Arena *scratch, Error *err) {
    return take_news(outlet, err) && (!outlet->store || give_synced(outlet, scratch, err));
}

/* The target's position may go only once the store's is safe. */
bool remote_wind_up(Outlet *outlet, Roll how, Arena *scratch, Error *err) {
    JobStore *store = outlet->store;
    int64_t ends_at = store ? clock_elapsed() + GRACE_MICROS : TIME_NEVER;
    if (!remote_tend(outlet, scratch, err)) return false;
    while (remote_has_backlog(outlet) && !outlet->remote.trouble.code && clock_elapsed() < ends_at)
        if (!await_news(outlet, err) || !remote_tend(outlet, scratch, err) || is_cut_short(outlet, err)) return false;
    if (!store && remote_has_backlog(outlet)) return refuse_to_lose(outlet, err);
    if (store && !store->sync(store, true, err)) return false;
    courier_stop(outlet->courier, how == ROLL_END || !store);
    outlet->courier = NULL;
    return true;
}
