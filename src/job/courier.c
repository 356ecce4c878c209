/* courier.c: all that has gathered while one delivery was under way goes in the next, so batches grow with the load. */
#include "job/courier.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/thread.h"

enum { FULL_BYTES = 4 << 20 };

struct Courier {
    Trip trip;
    Sink *sink;
    pthread_t thread;
    int news_signal;

    /* The thread's. */
    Buf load;      /* record:sized..., from `first` on */
    int64_t first; /* the position of the first of those */
    int64_t had;   /* by the target, at the last connect */
    Buf diverted;  /* by the delivery that is under way */
    bool is_connected;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    Buf waiting; /* like `load`, and after it */
    int64_t end; /* of the records that exist */
    int64_t given;
    CourierNews news;
    Buf unlisted; /* diverted, and not yet taken */
    bool has_delivered, is_stopping, forgets;
};

static void lock(Courier *self) { pthread_mutex_lock(&self->lock); }
static void unlock(Courier *self) { pthread_mutex_unlock(&self->lock); }

static void unlock_with_news(Courier *self) {
    unlock(self);
    eventfd_write(self->news_signal, 1);
}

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

/* False once it is to stop. */
static bool take_load(Courier *self) {
    lock(self);
    while (!self->is_stopping && !self->load.len && !self->waiting.len) pthread_cond_wait(&self->changed, &self->lock);
    bool goes_on = !self->is_stopping, makes_room = !self->load.len && self->waiting.len >= FULL_BYTES;
    if (!self->load.len) {
        self->load = self->waiting;
        self->waiting = (Buf){0};
    }
    (makes_room ? unlock_with_news : unlock)(self);
    return goes_on;
}

static bool connect_sink(Courier *self, Error *err) {
    self->had = POSITION_UNKNOWN;
    if (!self->sink->remote->connect(self->sink, &self->trip, &self->had, err)) return false;
    lock(self);
    bool fits = self->had == POSITION_UNKNOWN || (self->had >= self->first && self->had <= self->end);
    unlock(self);
    if (fits) return self->is_connected = true;
    error_set(err, ERR_CHANGED, "the target has %s of this job's output than the job has sent it",
              self->had < self->first ? "less" : "more");
    return error_hint(err,
                      "One of the two has gone back to an earlier copy. Restore both to one moment, or begin again "
                      "with a new job.");
}

static bool deliver_load(Courier *self, Error *err) {
    Buf records = {0};
    int64_t end = self->first;
    for (ByteReader in = {buf_str(&self->load)}; in.rest.len; end++) {
        Str record = read_sized(&in);
        if (end >= self->had) BUF_PUSH(&records, Str, record);
    }
    size_t count = BUF_COUNT(&records, Str);
    self->diverted.len = 0;
    bool ok = !count || self->sink->remote->deliver(self->sink, &self->trip, BUF_ITEMS(&records, Str), count,
                                                    end - (int64_t)count, err);
    buf_free(&records);
    if (!ok) return false;
    buf_free(&self->load);
    lock(self);
    self->news.delivered = self->first = end;
    self->news.trouble.code = ERR_NONE;
    self->has_delivered = true;
    buf_put(&self->unlisted, buf_str(&self->diverted));
    unlock_with_news(self);
    return true;
}

/* It connects before there is anything to send, so that a wrong address or password shows at once. */
static bool carry_on(Courier *self, Error *err) {
    if (!self->is_connected && !connect_sink(self, err)) return false;
    if (!self->load.len) report(&self->trip, NULL);
    return take_load(self) ? deliver_load(self, err) : error_set(err, ERR_CANCELLED, "the job is stopping");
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

static void free_courier(Courier *self) {
    close(self->trip.cancel);
    close(self->news_signal);
    Buf *lists[] = {&self->load, &self->diverted, &self->waiting, &self->unlisted};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    free(self);
}

static int signal_new(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }

Courier *courier_start(Sink *sink, int64_t start, int64_t end, Error *err) {
    Courier *self = mem_alloc(sizeof *self);
    *self = (Courier){{signal_new(), report, divert},
                      sink,
                      .news_signal = signal_new(),
                      .first = start,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .end = end,
                      .given = start,
                      .news = {start}};
    if (self->trip.cancel >= 0 && self->news_signal >= 0 && thread_start(&self->thread, 0, run, self)) return self;
    error_system(err, "cannot start a thread for a sink");
    free_courier(self);
    return NULL;
}

void courier_stop(Courier *courier, bool forgets) {
    if (!courier) return;
    lock(courier);
    courier->is_stopping = true;
    courier->forgets = forgets && courier->has_delivered;
    bool cancels = !courier->forgets;
    pthread_cond_signal(&courier->changed);
    unlock(courier);
    if (cancels) eventfd_write(courier->trip.cancel, 1);
    pthread_join(courier->thread, NULL);
    free_courier(courier);
}

bool courier_has_room(Courier *courier) {
    lock(courier);
    bool has_room = courier->waiting.len < FULL_BYTES;
    unlock(courier);
    return has_room;
}

void courier_give(Courier *courier, Str record) {
    lock(courier);
    put_sized(&courier->waiting, record);
    courier->given++;
    courier->end = MAX(courier->end, courier->given);
    pthread_cond_signal(&courier->changed);
    unlock(courier);
}

int courier_descriptor(const Courier *courier) { return courier->news_signal; }

void courier_take_news(Courier *courier, CourierNews *news, Buf *diverted) {
    eventfd_read(courier->news_signal, &(eventfd_t){0});
    lock(courier);
    *news = courier->news;
    if (diverted) buf_put(diverted, buf_str(&courier->unlisted));
    if (diverted) buf_free(&courier->unlisted);
    unlock(courier);
}
