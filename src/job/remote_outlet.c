/* remote_outlet.c: the start of the stream follows what has been delivered, in one commit with the rows that were
 * diverted from that, and with their number.
 *
 *     remote/STREAM   diverted:varint  forgotten:varint  table:sized  [claimed:u8 = 1]
 *
 * A target whose position expires gets no record until `claimed` is synced, which says that it has stored one. So a
 * position that has expired is never taken for that of a new job. */
#include "job/remote_outlet.h"

#include "base/bytes.h"
#include "job/courier.h"
#include "job/reports.h"

enum { GRACE_MICROS = MICROS_PER_SECOND };

static int64_t end_of(const Outlet *outlet) {
    return outlet->store ? outlet->store->bounds(outlet->store, outlet->stream).end : outlet->cursor;
}

typedef struct {
    char text[32];
} NoteName;

static Str note_name(size_t stream, NoteName *room) {
    (void)snprintf(room->text, sizeof room->text, "remote/%zu", stream);
    return str_of(room->text);
}

/* Gives the table's name, which is empty if there is no note. */
static Str read_note(JobStore *store, size_t stream, RemoteState *state) {
    ByteReader in = {store->get(store, note_name(stream, &(NoteName){{0}}))};
    state->diverted = read_varint(&in);
    state->forgotten = (int64_t)read_varint(&in);
    Str table = read_sized(&in);
    state->is_claimed = in.rest.len && read_u8(&in);
    return table;
}

static bool save_place(Outlet *outlet, bool with_note, Error *err) {
    JobStore *store = outlet->store;
    if (with_note) {
        Buf note = {0};
        put_varint(&note, outlet->remote.diverted);
        put_varint(&note, (uint64_t)outlet->remote.forgotten);
        put_sized(&note, outlet->remote.table);
        if (outlet->remote.is_claimed) put_u8(&note, 1);
        store->put(store, note_name(outlet->stream, &(NoteName){{0}}), buf_str(&note));
        buf_free(&note);
    }
    store->trim(store, outlet->stream, outlet->remote.delivered);
    return store->commit(store, err);
}

Str remote_table_with_backlog(JobStore *store, size_t stream) {
    StreamBounds bounds = store->bounds(store, stream);
    return bounds.start < bounds.end ? read_note(store, stream, &(RemoteState){0}) : (Str){0};
}

bool remote_start(Outlet *outlet, Error *err) {
    RemoteState *state = &outlet->remote;
    JobStore *store = outlet->store;
    state->delivered = outlet->cursor;
    state->end = end_of(outlet);
    if (store && !read_note(store, outlet->stream, state).len && !save_place(outlet, true, err)) return false;
    outlet->reports->stats->undelivered += state->diverted;
    outlet->courier =
        courier_start(outlet->sink, state->delivered, state->end, state->forgotten, state->is_claimed, err);
    return outlet->courier != NULL;
}

void remote_close(Outlet *outlet) {
    courier_free(outlet->courier);
    outlet->courier = NULL;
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

/* A statement of a server has no list, and its client must not take a refused row for a written one. */
static bool list_diverted(Outlet *outlet, Str diverted, Error *err) {
    Str table = outlet->remote.table;
    for (ByteReader in = {diverted}; in.rest.len; outlet->remote.diverted++) {
        Str row = read_sized(&in), why = read_sized(&in);
        if (outlet->reports->config->strict)
            return error_set(err, ERR_DATA, "table \"%s\": %.*s", excerpt(table).text, STR_ARG(why));
        if (!reports_list_undelivered(outlet->reports, table, row, why, err)) return false;
    }
    return true;
}

bool remote_awaits_claim(const Outlet *outlet) {
    return outlet->store && outlet->sink->remote->renew_micros && !outlet->remote.is_claimed;
}

static bool note_claim(Outlet *outlet, Error *err) {
    outlet->remote.is_claimed = true;
    return save_place(outlet, true, err) && outlet->store->sync(outlet->store, true, err);
}

/* After a failure the courier goes, so that the place never moves past a row that was not listed. */
static bool take_news(Outlet *outlet, Error *err) {
    CourierNews news;
    Buf diverted = courier_take_news(outlet->courier, &news);
    follow_trouble(outlet, &news);
    bool has_moved = news.delivered > outlet->remote.delivered;
    outlet->remote.delivered = news.delivered;
    outlet->remote.end = end_of(outlet);
    bool ok = list_diverted(outlet, buf_str(&diverted), err) &&
              (!outlet->store || !has_moved || save_place(outlet, diverted.len, err)) &&
              (!news.has_connected || !remote_awaits_claim(outlet) || note_claim(outlet, err));
    buf_free(&diverted);
    if (ok && news.failure.code) {
        *err = news.failure;
        ok = error_prefix(err, "table \"%s\": ", excerpt(outlet->remote.table).text);
    }
    if (!ok) remote_close(outlet);
    return ok;
}

static const JobControl *control_of(const Outlet *outlet) {
    static const JobControl none = {.stop_signal = -1};
    return outlet->reports->config->control ? outlet->reports->config->control : &none;
}

/* `heeds_stop` is whether the caller has yet to see that the job is stopping. */
static bool await_news(const Outlet *outlet, bool heeds_stop, Timestamp until, Error *err) {
    struct pollfd watched[] = {{courier_descriptor(outlet->courier), POLLIN},
                               {heeds_stop ? control_of(outlet)->stop_signal : -1, POLLIN}};
    return clock_system()->wait(clock_system(), watched, COUNT_OF(watched), until, err);
}

static bool refuse_to_lose(const Outlet *outlet, Error *err) {
    error_set(err, ERR_IO, "the job was stopped with rows that table \"%s\" has not taken: %s",
              excerpt(outlet->remote.table).text, outlet->remote.trouble.message);
    return error_hint(err, "With --state they would wait for the next run.");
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
    if (control_of(outlet)->cancelled) return error_set(err, ERR_CANCELLED, "the job was cancelled");
    return take_news(outlet, err) &&
           (!outlet->store || remote_awaits_claim(outlet) || give_synced(outlet, scratch, err));
}

/* A lane that calls this has the turn, so nothing else is writing to the list of rejected rows. */
bool remote_write(Outlet *outlet, Str record, Error *err) {
    if (!outlet->courier) return error_set(err, ERR_CANCELLED, "the job has failed"); /* in an earlier lane */
    for (;;) {
        bool is_stopping = control_of(outlet)->stopping;
        if (!remote_tend(outlet, NULL, err)) return false;
        if (courier_has_room(outlet->courier)) break;
        if (is_stopping && outlet->remote.trouble.code) return refuse_to_lose(outlet, err);
        if (!await_news(outlet, !is_stopping, TIME_NEVER, err)) return false;
    }
    courier_give(outlet->courier, record);
    outlet->remote.end = ++outlet->cursor;
    return true;
}

static bool drain(Outlet *outlet, Arena *scratch, Error *err) {
    Timestamp until = outlet->store ? clock_now() + GRACE_MICROS : TIME_NEVER;
    for (;;) {
        if (!remote_tend(outlet, scratch, err)) return false;
        if (!remote_has_backlog(outlet) || outlet->remote.trouble.code || clock_now() >= until) return true;
        if (!await_news(outlet, !control_of(outlet)->stopping, until, err)) return false;
    }
}

/* The target's position may go only once the store's is safe. */
bool remote_wind_up(Outlet *outlet, Roll how, Arena *scratch, Error *err) {
    JobStore *store = outlet->store;
    if (!drain(outlet, scratch, err)) return false;
    if (remote_has_backlog(outlet)) {
        courier_stop(outlet->courier, false);
        if (!take_news(outlet, err)) return false;
    }
    if (!store && remote_has_backlog(outlet)) return refuse_to_lose(outlet, err);
    if (remote_has_backlog(outlet)) tell(outlet, "has yet to take some of the rows that were written to it", "");
    if (store && how == ROLL_END && outlet->remote.forgotten < outlet->remote.delivered) {
        outlet->remote.forgotten = outlet->remote.delivered;
        if (!save_place(outlet, true, err)) return false;
    }
    if (store && !store->sync(store, true, err)) return false;
    courier_stop(outlet->courier, how == ROLL_END || !store);
    remote_close(outlet);
    return true;
}
