/* courier.c: all that has gathered while one delivery was under way goes in the next, so batches grow with the load. */
#include "job/courier.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/thread.h"

enum {
    LOAD_BYTES = 4 << 20,
    FULL_BYTES = 2 * LOAD_BYTES, /* so the next load gathers while one is under way */
    FORGET_SECONDS = 5,
    RECORD_COST = 256, /* counted beside its bytes, which bounds how many are held */
};

struct Courier {
    Trip trip;
    Sink *sink;
    pthread_t thread;
    bool has_thread;
    int news_signal;

    /* The thread's. */
    int64_t forgotten;
    int64_t had;    /* by the target, at the last connect */
    int64_t handed; /* the position after the last record that the sink was given */
    Buf diverted;   /* since the last that was settled */
    bool is_connected;

    pthread_mutex_t lock;
    Buf held; /* Str, each a copy: the records from news.delivered on */
    size_t held_bytes;
    int64_t end; /* of the records that exist */
    CourierNews news;
    Buf unlisted; /* diverted, and not yet taken */
    bool is_stopping, forgets;
};

static void lock(Courier *self) { pthread_mutex_lock(&self->lock); }
static void unlock(Courier *self) { pthread_mutex_unlock(&self->lock); }

static void unlock_with_news(Courier *self) {
    unlock(self);
    eventfd_write(self->news_signal, 1);
}

/* With the lock. */
static int64_t held_end(const Courier *self) { return self->news.delivered + (int64_t)BUF_COUNT(&self->held, Str); }

static void report(Trip *trip, const Error *trouble) {
    Courier *self = (Courier *)trip;
    CourierNews *news = &self->news;
    lock(self);
    bool had_trouble = news->trouble.code;
    if (trouble && !had_trouble) news->troubled_since = clock_now();
    if (trouble) news->trouble = *trouble;
    if (!trouble) news->trouble.code = ERR_NONE;
    (trouble || had_trouble ? unlock_with_news : unlock)(self);
}

static void divert(Trip *trip, Str row, const char *why) {
    put_sized(&((Courier *)trip)->diverted, row);
    put_sized(&((Courier *)trip)->diverted, str_of(why));
}

/* With the lock. */
static void drop_held(Courier *self, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Str record = BUF_ITEMS(&self->held, Str)[i];
        self->held_bytes -= record.len + RECORD_COST;
        free((void *)record.data);
    }
    buf_cut(&self->held, 0, count * sizeof(Str));
}

/* It goes no further than what is held, since a target may have records that the job has yet to give. */
static void settle(Trip *trip, int64_t position) {
    Courier *self = (Courier *)trip;
    lock(self);
    position = MIN(position, held_end(self));
    if (position <= self->news.delivered) {
        unlock(self);
        return;
    }
    drop_held(self, (size_t)(position - self->news.delivered));
    self->news.delivered = position;
    buf_put(&self->unlisted, buf_str(&self->diverted));
    unlock_with_news(self);
    buf_free(&self->diverted);
}

/* With the lock. */
static bool hand_next(Courier *self, Str *record) {
    if (self->handed == held_end(self)) return false;
    *record = BUF_ITEMS(&self->held, Str)[self->handed++ - self->news.delivered];
    return true;
}

static bool next(Trip *trip, Str *record) {
    Courier *self = (Courier *)trip;
    eventfd_read(trip->more, &(eventfd_t){0});
    lock(self);
    bool has_one = hand_next(self, record);
    unlock(self);
    return has_one;
}

static bool connect_sink(Courier *self, Error *err) {
    int64_t delivered = self->news.delivered; /* which only this thread changes */
    self->trip.stored = delivered > self->forgotten ? delivered : 0;
    self->had = POSITION_UNKNOWN;
    if (!self->sink->remote->connect(self->sink, &self->trip, &self->had, err)) return false;
    if (self->had < self->handed) self->diverted.len = 0; /* else the delivery that seemed to fail took effect */
    lock(self);
    bool has_more = self->had > self->end, is_first = !self->news.has_connected;
    self->news.has_connected = true;
    (is_first ? unlock_with_news : unlock)(self);
    bool has_less = self->had != POSITION_UNKNOWN && self->had < delivered;
    if (!has_less && !has_more) return self->is_connected = true;
    error_set(err, ERR_CHANGED, "the target has %s of this job's output than the job has sent it",
              has_less ? "less" : "more");
    return error_hint(err,
                      "One of the two has gone back to an earlier copy. Restore both to one moment, or begin again "
                      "with a new job.");
}

/* Of Str. It is empty if there is nothing to deliver for now. */
static bool take_load(Courier *self, Buf *load, Error *err) {
    eventfd_read(self->trip.more, &(eventfd_t){0});
    settle(&self->trip, self->had);
    lock(self);
    bool is_stopping = self->is_stopping;
    self->handed = self->news.delivered;
    Str record;
    if (!is_stopping && self->handed >= self->had)
        for (size_t bytes = 0; bytes < LOAD_BYTES && hand_next(self, &record); bytes += record.len)
            BUF_PUSH(load, Str, record);
    unlock(self);
    return !is_stopping || error_set(err, ERR_CANCELLED, "the job is stopping");
}

static bool wait_for_more(Courier *self, Error *err) {
    struct pollfd more = {self->trip.more, POLLIN};
    int64_t micros = self->sink->remote->renew_micros;
    if (!trip_wait(&self->trip, &more, micros ? micros : TIME_NEVER, err)) return false;
    if (micros && !more.revents) self->is_connected = false;
    return true;
}

/* It connects before there is anything to send, so that a wrong address or password shows at once. */
static bool carry_on(Courier *self, Error *err) {
    Buf load = {0};
    if ((!self->is_connected && !connect_sink(self, err)) || !take_load(self, &load, err)) return false;
    size_t count = BUF_COUNT(&load, Str);
    self->trip.may_have_sent |= count > 0;
    bool ok = !count || self->sink->remote->deliver(self->sink, &self->trip, BUF_ITEMS(&load, Str), count,
                                                    self->handed - (int64_t)count, err);
    buf_free(&load);
    if (!ok) return false;
    report(&self->trip, NULL);
    settle(&self->trip, self->handed);
    return count || wait_for_more(self, err);
}

static void run(void *context) {
    Courier *self = context;
    Error err = {0};
    for (unsigned failures = 0;;) {
        failures = carry_on(self, &err) ? 0 : failures + 1;
        if (!failures) continue;
        if (err.code != ERR_IO) break;
        self->is_connected = false;
        report(&self->trip, &err);
        if (!trip_wait(&self->trip, NULL, backoff_micros(failures), &err)) break;
    }
    lock(self);
    bool forgets = self->forgets && self->is_connected && self->sink->remote->forget;
    if (!self->is_stopping) self->news.failure = err;
    unlock_with_news(self);
    if (forgets) self->sink->remote->forget(self->sink, &self->trip);
}

static int signal_new(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }

Courier *courier_start(Sink *sink, int64_t start, int64_t end, int64_t forgotten, bool was_claimed, Error *err) {
    Courier *self = mem_alloc(sizeof *self);
    *self = (Courier){
        {signal_new(), report, divert, signal_new(), next, settle, .may_have_sent = was_claimed && end > forgotten},
        sink,
        .news_signal = signal_new(),
        .forgotten = forgotten,
        .handed = start,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .end = end,
        .news = {start}};
    self->has_thread = self->trip.cancel >= 0 && self->trip.more >= 0 && self->news_signal >= 0 &&
                       thread_start(&self->thread, 0, run, self);
    if (self->has_thread) return self;
    error_system(err, "cannot start a thread for a sink");
    courier_free(self);
    return NULL;
}

void courier_stop(Courier *courier, bool forgets) {
    if (!courier->has_thread) return;
    lock(courier);
    courier->is_stopping = true;
    courier->forgets = forgets && courier->news.delivered > 0 && courier->sink->remote->forget;
    int signal = courier->forgets ? courier->trip.more : courier->trip.cancel;
    unlock(courier);
    eventfd_write(signal, 1);
    /* A target that does not answer may keep its position. */
    struct timespec patience = {clock_now() / MICROS_PER_SECOND + FORGET_SECONDS};
    if (pthread_timedjoin_np(courier->thread, NULL, &patience) != 0) {
        eventfd_write(courier->trip.cancel, 1);
        pthread_join(courier->thread, NULL);
    }
    courier->has_thread = false;
}

void courier_free(Courier *courier) {
    if (!courier) return;
    courier_stop(courier, false);
    close(courier->trip.cancel);
    close(courier->trip.more);
    close(courier->news_signal);
    drop_held(courier, BUF_COUNT(&courier->held, Str));
    buf_free(&courier->held);
    buf_free(&courier->diverted);
    buf_free(&courier->unlisted);
    free(courier);
}

bool courier_has_room(Courier *courier) {
    lock(courier);
    bool has_room = courier->held_bytes < FULL_BYTES;
    unlock(courier);
    return has_room;
}

void courier_give(Courier *courier, Str record) {
    Str copy = {memcpy(mem_alloc(record.len), record.data, record.len), record.len};
    lock(courier);
    BUF_PUSH(&courier->held, Str, copy);
    courier->held_bytes += record.len + RECORD_COST;
    courier->end = MAX(courier->end, held_end(courier));
    unlock(courier);
    eventfd_write(courier->trip.more, 1);
}

int courier_descriptor(const Courier *courier) { return courier->news_signal; }

Buf courier_take_news(Courier *courier, CourierNews *news) {
    eventfd_read(courier->news_signal, &(eventfd_t){0});
    lock(courier);
    *news = courier->news;
    Buf diverted = courier->unlisted;
    courier->unlisted = (Buf){0};
    unlock(courier);
    return diverted;
}
