/* fetch.c: bounded tables are read first, and then live ones; among either, the partition furthest behind. A live
 * partition that has nothing is set aside as dry, and the job waits on all of those at once. */
#include "job/fetch.h"

#include "base/list.h"
#include "job/step_input.h"

enum {
    CHUNK_BYTES = 256 << 10, /* with its columns, a chunk stays in a core's own cache */
    CHUNK_VALUES = 1 << 20,
    SHORT_RECORD_BYTES = 8,
    CHUNKS_PER_THREAD = 8,
    DRY_PER_MICRO = 4,
    GLANCE_BYTES = 16 << 10, /* enough to learn where in time a partition begins */
};

static size_t room_left(const Intake *intake) {
    if (intake->step_rows && intake->piece_count) return 0;
    return MIN(CHUNKS_PER_THREAD * pool_size(intake->runtime->pool), LANE_COUNT) - intake->piece_count;
}

static uint64_t next_turn(const Reader *reader) { return reader->partitions[reader->waiting[0]].turn; }

/* Live tables that time cannot tell apart take turns, since either may never run out. */
static bool goes_before(const Reader *a, const Reader *b) {
    if (reader_is_live(a) != reader_is_live(b)) return reader_is_live(b);
    if (a->plan->precedence != b->plan->precedence) return a->plan->precedence > b->plan->precedence;
    bool by_time = !reader_is_live(a) || (a->plan->watermark && b->plan->watermark);
    if (by_time && reader_watermark(a) != reader_watermark(b)) return reader_watermark(a) < reader_watermark(b);
    return next_turn(a) < next_turn(b);
}

static Reader *furthest_behind(const Intake *intake) {
    Reader *best = NULL;
    for (Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        if (reader->waiting_count && (!best || goes_before(reader, best))) best = reader;
    return best;
}

/* Short records of a wide table swell when they are decoded, so fewer are taken at a time. */
static size_t chunk_bytes(const Reader *reader, size_t wanted) {
    size_t rows = CHUNK_VALUES / MAX(reader->width, 1) + 1;
    return MIN(wanted, rows * MAX(reader->record_bytes, SHORT_RECORD_BYTES));
}

static void show_notice(const Intake *intake, Source *source) {
    Error *notice = &source->notice;
    if (!notice->code) return;
    Buf text = {0};
    buf_printf(&text, "%s.%s%s", notice->message, *notice->hint ? " " : "", notice->hint);
    intake->observer->notice(intake->observer->context, buf_cstr(&text));
    buf_free(&text);
    notice->code = ERR_NONE;
}

/* A job with a store can be stopped, so it waits even for a bounded pipe where a stop can wake it. */
static bool never_waits(const Intake *intake, const Reader *reader) {
    return reader_is_live(reader) || (intake->records && reader->source->kept);
}

static bool fetch_from(Intake *intake, Reader *reader, size_t partition, size_t bytes, size_t most, size_t *count,
                       Error *err) {
    FetchLimit limit = {chunk_bytes(reader, bytes), most, intake->step_rows, never_waits(intake, reader),
                        step_input_open(intake, EVENT_FETCH, reader, partition)};
    Chunk chunks[LANE_COUNT];
    if (!reader->source->type->fetch(reader->source, partition, limit, intake->runtime->pool, chunks, count, err))
        return false;
    step_input_close(intake, *count > 0);
    show_notice(intake, reader->source);
    intake_add_pieces(intake, reader, partition, chunks, *count);
    return true;
}

static void watch(Intake *intake, int fd) {
    buf_append(&intake->watched, &(struct pollfd){.fd = fd, .events = POLLIN}, sizeof(struct pollfd));
}

static struct pollfd *first_watched(const Intake *intake) { return (struct pollfd *)intake->watched.data; }

/* Waits on what is watched, or for the job to be stopped, and then reads the clock. */
static bool await_watched(Intake *intake, Timestamp until, Error *err) {
    bool worth_it = intake->watched.len || until != TIME_BEGINNING;
    if (intake->control) watch(intake, intake->control->stop_signal);
    size_t count = intake->watched.len / sizeof(struct pollfd);
    intake->watched.len = 0;
    if (worth_it && !intake->clock->wait(intake->clock, first_watched(intake), count, until, err)) return false;
    Timestamp now = intake->clock->now(intake->clock);
    intake->runtime->now = MAX(intake->runtime->now, now); /* the system's clock may be set back */
    return true;
}

bool fetch_nothing(Intake *intake, Timestamp until, Error *err) {
    BUF_EACH(int, waker, intake->wakers) watch(intake, *waker);
    return await_watched(intake, until, err);
}

/* Goes on to another partition only if this one had nothing, has ended or was just glanced at. */
static bool fetch_waiting(Intake *intake, Error *err) {
    const Piece *last = NULL;
    for (Reader *reader; room_left(intake) && (reader = furthest_behind(intake));) {
        bool unseen = reader->plan->watermark && reader_watermark(reader) == TIME_BEGINNING;
        if (last && !last->chunk.drains && (reader_is_live(reader) || !(unseen || last->chunk.last))) break;
        size_t partition = reader_take(reader), count;
        bool glance = unseen && reader->waiting_count;
        if (!fetch_from(intake, reader, partition, glance ? GLANCE_BYTES : CHUNK_BYTES, glance ? 1 : room_left(intake),
                        &count, err))
            return false;
        if (!count && !reader_is_live(reader)) {
            reader_put_back(reader, partition);
            if (intake->piece_count) break;
            watch(intake, reader->source->type->descriptor(reader->source, partition));
            if (!await_watched(intake, TIME_NEVER, err)) return false;
            if (intake_is_stopping(intake)) break;
            continue;
        }
        if (!count) {
            reader_set_aside(reader, partition);
            continue;
        }
        last = &intake->pieces[intake->piece_count - 1];
        if (!glance && !last->chunk.last && !last->chunk.drains) break;
    }
    return true;
}

/* Finding the idle ones takes a pass over all that are dry, so with thousands of them it waits for several. */
static Timestamp next_idle_pass(const Reader *reader) {
    return reader->dry_idle_at == TIME_NEVER ? TIME_NEVER
                                             : reader->dry_idle_at + (int64_t)reader->dry_count / DRY_PER_MICRO;
}

/* A source that grows has one descriptor, and any other has one for each dry partition. Lowers `until` to when the next
 * of those would become idle. */
static void watch_reader(Intake *intake, Reader *reader, Timestamp *until) {
    const Source *source = reader->source;
    reader->first_watched = intake->watched.len / sizeof(struct pollfd);
    *until = MIN(*until, source->grows ? MIN(source->look_at, next_idle_pass(reader)) : reader->dry_idle_at);
    if (source->grows) watch(intake, source->watch);
    for (size_t i = 0; !source->grows && i < reader->dry_count; i++)
        watch(intake, source->type->descriptor(source, reader->dry[i]));
}

static bool has_woken(const Intake *intake, const Reader *reader, size_t dry) {
    const struct pollfd *watched = &first_watched(intake)[reader->first_watched + dry];
    return watched->fd < 0 || watched->revents;
}

static void stay_dry(Intake *intake, Reader *reader, size_t partition, bool is_silent, bool *due) {
    const Source *source = reader->source;
    bool overdue = is_silent && reader_idle_at(reader, partition) <= intake->runtime->now;
    if (overdue && source->type->is_silent && !source->type->is_silent(source, partition)) {
        reader->partitions[partition].heard = intake->runtime->now;
    } else if (overdue) {
        *due = reader->partitions[partition].idle = true;
        step_input_open(intake, EVENT_IDLE, reader, partition);
        step_input_close(intake, true);
    }
    reader_set_aside(reader, partition);
}

/* Tries the dry partitions that woke. Only one that is seen to have nothing now can become idle, so a job that was
 * busy or stopped for a while does not mistake that for silence. */
static bool fetch_dry(Intake *intake, Reader *reader, bool *due, Error *err) {
    for (size_t i = 0, dry = reader_clear_dry(reader); i < dry; i++) {
        uint32_t index = reader->dry[i];
        bool woke = has_woken(intake, reader, i), tried = woke && room_left(intake);
        size_t count = 0;
        if (tried && !fetch_from(intake, reader, index, CHUNK_BYTES, 1, &count, err)) return false;
        if (!count) stay_dry(intake, reader, index, woke == tried, due);
    }
    return true;
}

/* The same for a source that names the partitions that woke. Those wait their turn, and no others cost anything. */
static void wake_named(Intake *intake, Reader *reader, bool *due) {
    bool any_dry = false;
    BUF_EACH(uint32_t, index, &reader->source->woken) {
        any_dry |= reader->partitions[*index].rest == PARTITION_DRY;
        if (reader->partitions[*index].rest != PARTITION_BUSY) reader_put_back(reader, *index);
    }
    reader->source->woken.len = 0;
    if (!any_dry && intake->runtime->now < next_idle_pass(reader)) return;
    for (size_t i = 0, dry = reader_clear_dry(reader); i < dry; i++)
        if (reader->partitions[reader->dry[i]].rest == PARTITION_DRY)
            stay_dry(intake, reader, reader->dry[i], true, due);
}

static bool discover(Intake *intake, Reader *reader, bool *due, Error *err) {
    Source *source = reader->source;
    Timestamp now = intake->clock->now(intake->clock); /* the job's time stands still if the clock is set back */
    if (!source->type->discover(source, now, step_input_open(intake, EVENT_DISCOVER, reader, 0), err)) return false;
    bool noted = step_input_has_note(intake);
    step_input_close(intake, noted);
    show_notice(intake, source);
    *due |= noted || source->partition_count > reader->partition_count;
    reader_grow(reader, intake->runtime->now);
    wake_named(intake, reader, due);
    return true;
}

/* A hosted job's wait returns at once, so being here says nothing of input. */
static bool may_discover(const Intake *intake, const Reader *reader) {
    const Source *source = reader->source;
    return first_watched(intake)[reader->first_watched].revents || source->look_at <= intake->runtime->now ||
           (source->type->has_news && source->type->has_news(source));
}

static bool wakes_from_advancing(const Intake *intake) {
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++) {
        if (!reader->on_clock) continue;
        if (reader->source->grows && may_discover(intake, reader)) return true;
        for (size_t i = 0; !reader->source->grows && i < reader->dry_count; i++)
            if (has_woken(intake, reader, i)) return true;
    }
    return false;
}

static bool await_dry(Intake *intake, Timestamp limit, bool *due, Error *err) {
    Reader *end = intake->readers + intake->reader_count;
    Timestamp until = intake->catching_up || furthest_behind(intake) ? TIME_BEGINNING : limit;
    for (Reader *reader = intake->readers; reader < end; reader++) watch_reader(intake, reader, &until);
    if (!fetch_nothing(intake, intake->watched.len ? until : TIME_BEGINNING, err)) return false;
    /* Time that has moved with the clock gets a step of its own before the rows that end the silence. Or whether they
     * are late would depend on when a timer had last been due. */
    *due = intake->catching_up = !intake->catching_up && wakes_from_advancing(intake);
    if (*due || intake_is_stopping(intake)) return true;

    for (Reader *reader = intake->readers; reader < end; reader++)
        if (!(reader->source->grows ? discover : fetch_dry)(intake, reader, due, err)) return false;
    return true;
}

static bool more_may_come(const Intake *intake) {
    for (size_t i = 0; i < intake->reader_count; i++)
        if (reader_awaits(&intake->readers[i])) return true;
    return false;
}

bool fetch_pieces(Intake *intake, Timestamp limit, bool *due, Error *err) {
    const Runtime *runtime = intake->runtime;
    if (!await_dry(intake, MIN(limit, runtime->alarm), due, err)) return false;
    /* Whatever stops the job may end its pipes too, and that must not close its windows. */
    if (intake_is_stopping(intake) && !intake->piece_count) return true;
    if (!fetch_waiting(intake, err)) return false;
    if (intake_is_stopping(intake) && !intake->piece_count) return true;
    *due |= intake->piece_count || runtime->now >= runtime->alarm || !more_may_come(intake);
    return true;
}
