/* outlet.c: the start of a stream is its sink's saved place: after a crash, the records from there on are written
 * again. The three guarantees differ in when that place moves.
 *
 *     exactly once    with the sink's own state, in one commit that is synced before the sink publishes
 *     at least once   after the sink has the rows: at once if that is free, and now and then if it takes a sync
 *     at most once    it does not matter, since a recovery passes over all that was committed */
#include "job/outlet.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/list.h"
#include "job/courier.h"
#include "job/remote_outlet.h"

enum {
    RECORD_BYTES = 1 << 20,
    SAVE_BYTES = 64 << 20, /* with the next, bounds what the store keeps for a sink */
    SAVE_MICROS = 10 * MICROS_PER_SECOND,
};

#define EACH_OUTLET(outlet, outlets)                                                                                   \
    for (Outlet **each = (outlets)->items, *(outlet);                                                                  \
         each < (outlets)->items + (outlets)->count && ((outlet) = *each); each++)

typedef struct {
    char text[32];
} StateName;

static StateName state_name(const Outlet *outlet) {
    StateName name;
    snprintf(name.text, sizeof name.text, "sink/%zu", outlet->stream);
    return name;
}

static StreamBounds bounds_of(const Outlet *outlet) { return outlet->store->bounds(outlet->store, outlet->stream); }

bool stream_continues(JobStore *store, size_t stream) { return store && store->bounds(store, stream).start > 0; }

Outlet *outlets_add(Outlets *outlets, Arena *arena, const JobConfig *config, size_t stream, Sink *sink,
                    Guarantee guarantee) {
    Outlet *outlet = ARENA_NEW(arena, Outlet);
    *outlet = (Outlet){sink, guarantee, stream, outlets->store, config->observer};
    sink->roll_at = TIME_NEVER;
    if (sink->in_store) outlet->store = NULL;
    ARENA_PUSH(arena, outlets->items, outlets->count, outlet);
    return outlet;
}

static bool hand_over(Outlet *outlet, Str encoded, Error *err) {
    if (outlet->sink->remote) return remote_write(outlet, encoded, err);
    outlet->observer.writing(outlet->observer.context);
    outlet->unflushed = true;
    outlet->unsaved_bytes += encoded.len;
    return outlet->sink->type->write(outlet->sink, encoded, err);
}

static bool store_gathered(Outlet *outlet, Error *err) {
    Str record = buf_str(&outlet->gathered);
    outlet->gathered.len = 0;
    outlet->remote.end += record.len > 0;
    return !record.len || outlet->store->append(outlet->store, outlet->stream, record, err);
}

bool outlet_write(Outlet *outlet, Str encoded, Error *err) {
    if (!outlet->store && !outlet->sink->in_store) return hand_over(outlet, encoded, err);
    outlet->checksum = crc32c(outlet->checksum, encoded);
    if (outlet->muted) return true;
    if (outlet->sink->in_store) return outlet->sink->type->write(outlet->sink, encoded, err);
    buf_put(&outlet->gathered, encoded);
    return outlet->gathered.len < RECORD_BYTES || store_gathered(outlet, err);
}

bool outlet_write_between_steps(Outlet *outlet, Str encoded, Error *err) {
    return outlet_write(outlet, encoded, err) && store_gathered(outlet, err);
}

bool outlets_start_couriers(Outlets *outlets, Error *err) {
    EACH_OUTLET(outlet, outlets) {
        if (!outlet->sink->remote) continue;
        if (!remote_start(outlet, err)) return false;
        BUF_PUSH(&outlets->descriptors, int, courier_descriptor(outlet->courier));
    }
    return true;
}

void outlets_mute(Outlets *outlets, bool muted) { EACH_OUTLET(outlet, outlets) outlet->muted = muted; }

bool outlets_end_step(Outlets *outlets, uint32_t *checksum, Error *err) {
    *checksum = 0;
    EACH_OUTLET(outlet, outlets) {
        if (outlet->stream >= STREAM_FIRST_SINK) /* the lists may be asked for in one run and not in the next */
            *checksum = crc32c(*checksum, (Str){(const char *)&outlet->checksum, sizeof outlet->checksum});
        outlet->checksum = 0;
        if (!store_gathered(outlet, err)) return false;
    }
    return true;
}

void outlets_abort_step(Outlets *outlets) { EACH_OUTLET(outlet, outlets) outlet->gathered.len = 0; }

static bool is_saved_with_state(const Outlet *outlet) {
    return outlet->sink->type->save && outlet->guarantee != AT_MOST_ONCE;
}

/* All at once, because both lists may be one file. */
static bool save_places(Outlets *outlets, Timestamp now, Error *err) {
    JobStore *store = outlets->store;
    outlets->saved_at = now;
    EACH_OUTLET(outlet, outlets) {
        if (!is_saved_with_state(outlet)) continue;
        Buf state = {.arena = &outlets->scratch};
        if (!outlet->sink->type->save(outlet->sink, &state, err)) return false;
        store->put(store, str_of(state_name(outlet).text), buf_str(&state));
        store->trim(store, outlet->stream, outlet->cursor);
        outlet->unsaved_bytes = 0;
    }
    arena_reset(&outlets->scratch);
    return store->commit(store, err);
}

bool outlets_restore(Outlets *outlets, Timestamp now, Error *err) {
    JobStore *store = outlets->store;
    EACH_OUTLET(outlet, outlets) {
        if (!outlet->store) continue;
        outlet->cursor = outlet->guarantee == AT_MOST_ONCE ? bounds_of(outlet).end : bounds_of(outlet).start;
        Str saved = store->get(store, str_of(state_name(outlet).text));
        outlet->sink->has_unsaved = outlet->cursor < bounds_of(outlet).end;
        if (outlet->sink->type->restore && !outlet->sink->type->restore(outlet->sink, saved, err)) return false;
    }
    return save_places(outlets, now, err) && outlets_start_couriers(outlets, err);
}

bool outlets_await_sync(const Outlets *outlets) {
    EACH_OUTLET(outlet, outlets) {
        if (!outlet->store) continue;
        StreamBounds bounds = bounds_of(outlet);
        bool is_held_up = outlet->courier && bounds.synced == bounds.end &&
                          (remote_awaits_claim(outlet) || !courier_has_room(outlet->courier));
        if (outlet->cursor < bounds.end && !is_held_up) return true;
    }
    return false;
}

bool outlets_have_backlog(const Outlets *outlets) {
    EACH_OUTLET(outlet, outlets) {
        if (outlet->sink->remote && remote_has_backlog(outlet)) return true;
    }
    return false;
}

bool outlets_lack_a_reader(const Outlets *outlets) {
    EACH_OUTLET(outlet, outlets) {
        if (outlet->sink->reader_gone) return true;
    }
    return false;
}

Timestamp outlets_due(const Outlets *outlets) {
    Timestamp due = TIME_NEVER;
    EACH_OUTLET(outlet, outlets) due = MIN(due, outlet->sink->roll_at);
    return due;
}

static bool read_synced(Outlet *outlet, Arena *scratch, Error *err) {
    JobStore *store = outlet->store;
    for (int64_t synced = bounds_of(outlet).synced; outlet->cursor < synced; arena_reset(scratch)) {
        StreamRecords records;
        if (!store->read(store, outlet->stream, outlet->cursor, synced, scratch, &records, err)) return false;
        for (size_t i = 0; i < records.count; i++, outlet->cursor++)
            if (!hand_over(outlet, records.items[i], err)) return false;
    }
    return true;
}

static bool pass_on(Outlet *outlet, Arena *scratch, Error *err) {
    JobStore *store = outlet->store;
    if (store && !read_synced(outlet, scratch, err)) return false;
    if (!outlet->unflushed) return true;
    outlet->unflushed = false;
    if (!outlet->sink->type->flush(outlet->sink, err)) return false;
    if (!store || is_saved_with_state(outlet) || outlet->sink->reader_gone) return true;
    store->trim(store, outlet->stream, outlet->cursor);
    return store->commit(store, err);
}

static bool must_save_to_publish(const Outlets *outlets) {
    EACH_OUTLET(outlet, outlets) {
        if (outlet->sink->has_complete && outlet->guarantee == EXACTLY_ONCE) return true;
    }
    return false;
}

static bool has_much_unsaved(const Outlets *outlets, Timestamp now) {
    EACH_OUTLET(outlet, outlets) {
        if (!is_saved_with_state(outlet) || !outlet->unsaved_bytes) continue;
        if (outlet->unsaved_bytes >= SAVE_BYTES || now - outlets->saved_at >= SAVE_MICROS) return true;
    }
    return false;
}

static bool roll_and_publish(Outlets *outlets, Roll which, Timestamp now, Error *err) {
    JobStore *store = outlets->store;
    EACH_OUTLET(outlet, outlets) {
        if (outlet->sink->type->roll && !outlet->sink->type->roll(outlet->sink, which, now, err)) return false;
    }
    bool safely = which != ROLL_DUE || must_save_to_publish(outlets);
    if (store && (safely || has_much_unsaved(outlets, now)) && !save_places(outlets, now, err)) return false;
    if (store && safely && !store->sync(store, true, err)) return false;
    EACH_OUTLET(outlet, outlets) {
        if (outlet->sink->has_complete && !outlet->sink->type->publish(outlet->sink, err)) return false;
    }
    return true;
}

/* Couriers first, since they may add to the list of rejected rows. */
static bool pass_on_all(Outlets *outlets, Error *err) {
    EACH_OUTLET(outlet, outlets) {
        if (outlet->courier && !remote_tend(outlet, &outlets->scratch, err)) return false;
    }
    EACH_OUTLET(outlet, outlets) {
        if (!outlet->sink->remote && !pass_on(outlet, &outlets->scratch, err)) return false;
    }
    return true;
}

bool outlets_deliver(Outlets *outlets, Timestamp now, Error *err) {
    return pass_on_all(outlets, err) && (!outlets->rolls || roll_and_publish(outlets, ROLL_DUE, now, err));
}

bool outlets_wind_up_couriers(Outlets *outlets, Roll how, Error *err) {
    bool ok = true;
    outlets->descriptors.len = 0;
    EACH_OUTLET(outlet, outlets) {
        if (outlet->courier) ok &= remote_wind_up(outlet, how, &outlets->scratch, ok ? err : &(Error){0});
    }
    return ok;
}

bool outlets_wind_up(Outlets *outlets, Roll how, Timestamp now, Error *err) {
    if (outlets->store && !outlets->store->sync(outlets->store, true, err)) return false;
    if (!outlets_wind_up_couriers(outlets, how, err)) return false;
    if (!pass_on_all(outlets, err) || !roll_and_publish(outlets, how, now, err)) return false;
    EACH_OUTLET(outlet, outlets) {
        outlet->observer.writing(outlet->observer.context);
        if (how == ROLL_END && outlet->sink->type->finish && !outlet->sink->type->finish(outlet->sink, err))
            return false;
    }
    return true;
}

void outlets_close(Outlets *outlets) {
    EACH_OUTLET(outlet, outlets) {
        remote_close(outlet);
        outlet->sink->type->close(outlet->sink);
        buf_free(&outlet->gathered);
    }
    buf_free(&outlets->descriptors);
    arena_free(&outlets->scratch);
}
