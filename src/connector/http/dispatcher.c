/* dispatcher.c: a *line* has one row under way, until that is delivered or diverted, and a queue of the later rows of
 * its key. Rows are read in order whenever a line is free: each joins the line that has its key, or takes the free one.
 * So a row that is being tried again holds up one line, and the courier's bound on its records bounds the queues. */
#include "connector/http/dispatcher.h"

#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/list.h"
#include "connector/http/exchange.h"

/* A record that is not settled. */
typedef struct {
    Str unread;
    uint32_t read, open; /* rows; the latter are read and not yet done with */
    Buf refused;         /* row:sized  why:sized, with its NUL */
} Parcel;

typedef struct {
    int64_t position; /* of its parcel */
    uint32_t index;   /* in that */
    Request request;
} Row;

typedef enum { LINE_FREE, LINE_DUE, LINE_SENDING } LineState;

typedef struct {
    Exchange exchange;
    LineState state;
    Row row;
    unsigned failures; /* of that */
    int64_t due;       /* by clock_elapsed */
    Buf queue;         /* Row */
    size_t taken;      /* of those */
} Line;

struct Dispatcher {
    const Endpoint *endpoint;
    Str identity;
    CURLM *multi;
    int64_t paused_until; /* by Retry-After, which speaks for the whole receiver */
    Buf url;

    /* Of the delivery that is under way. */
    Trip *trip;
    Buf parcels;
    int64_t first, reading; /* the positions of the first of those, and of the one that the next row is in */
    size_t troubled;        /* lines whose row has failed */

    size_t width;
    Line lines[];
};

#define EACH_LINE(line, self) for (Line * (line) = (self)->lines; (line) < (self)->lines + (self)->width; (line)++)

static Parcel *parcel_at(const Dispatcher *self, int64_t position) {
    return BUF_ITEMS(&self->parcels, Parcel) + (position - self->first);
}

static int64_t parcels_end(const Dispatcher *self) { return self->first + (int64_t)BUF_COUNT(&self->parcels, Parcel); }

static void settle_parcels(Dispatcher *self) {
    size_t count = 0;
    BUF_EACH(Parcel, parcel, &self->parcels) {
        if (parcel->unread.len || parcel->open) break;
        for (ByteReader in = {buf_str(&parcel->refused)}; in.rest.len;) {
            Str row = read_sized(&in), why = read_sized(&in);
            self->trip->divert(self->trip, row, why.data);
        }
        buf_free(&parcel->refused);
        count++;
    }
    if (!count) return;
    buf_cut(&self->parcels, 0, count * sizeof(Parcel));
    self->first += (int64_t)count;
    self->reading = MAX(self->reading, self->first);
    self->trip->settle(self->trip, self->first);
}

static bool refuse_row(Dispatcher *self, const Row *row, const char *why, Error *err) {
    if (self->endpoint->fails) {
        error_set(err, ERR_DATA, "%s. The row: %s", why, excerpt(row->request.body).text);
        return error_hint(err, "With 'on-error' = 'divert' such a row is set aside, and the job goes on.");
    }
    Parcel *parcel = parcel_at(self, row->position);
    put_sized(&parcel->refused, row->request.body);
    put_sized(&parcel->refused, (Str){why, strlen(why) + 1});
    parcel->open--;
    return true;
}

/* The line stays free if the row cannot be sent at all. */
static bool take_up(Dispatcher *self, Line *line, Row row, Error *err) {
    self->url.len = 0;
    const char *why = url_fill(&self->endpoint->url, row.request.key, &self->url);
    if (why) return refuse_row(self, &row, why, err);
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s-%" PRId64 "-%" PRIu32, STR_ARG(self->identity), row.position, row.index);
    line->row = row;
    line->state = LINE_DUE;
    line->due = 0;
    return exchange_prepare(&line->exchange, &row.request, buf_cstr(&self->url), name, err);
}

/* The queue of a key that never runs dry is cut now and then. */
static Row dequeue(Line *line) {
    Row row = BUF_ITEMS(&line->queue, Row)[line->taken++];
    if (2 * line->taken >= BUF_COUNT(&line->queue, Row)) {
        buf_cut(&line->queue, 0, line->taken * sizeof(Row));
        line->taken = 0;
    }
    if (!line->queue.len) buf_free(&line->queue);
    return row;
}

static Parcel *parcel_to_read(Dispatcher *self) {
    for (Str record;; self->reading++) {
        if (self->reading == parcels_end(self)) {
            if (!self->trip->next(self->trip, &record)) return NULL;
            BUF_PUSH(&self->parcels, Parcel, {record});
        }
        if (parcel_at(self, self->reading)->unread.len) return parcel_at(self, self->reading);
    }
}

static Line *line_with(Dispatcher *self, Str key) {
    EACH_LINE(line, self) {
        if (key.len && line->state != LINE_FREE && str_equal(line->row.request.key, key)) return line;
    }
    return NULL;
}

/* Gives work to the free lines, and says whether one is still free. */
static bool fill_lines(Dispatcher *self, bool *has_room, Error *err) {
    EACH_LINE(line, self) {
        while (line->state == LINE_FREE) {
            Parcel *parcel = parcel_to_read(self);
            if (!parcel) return *has_room = true;
            Row row = {self->reading, parcel->read++};
            parcel->open++;
            if (!request_read(&parcel->unread, &row.request, err)) return false;
            Line *busy = line_with(self, row.request.key);
            if (busy) BUF_PUSH(&busy->queue, Row, row);
            if (!busy && !take_up(self, line, row, err)) return false;
        }
    }
    *has_room = false;
    return true;
}

/* `next` becomes when a line that still waits is due, if that is earlier. */
static bool start_due(Dispatcher *self, int64_t *next, Error *err) {
    int64_t now = clock_elapsed();
    EACH_LINE(line, self) {
        if (line->state != LINE_DUE) continue;
        int64_t due = MAX(line->due, self->paused_until);
        if (due > now) {
            *next = MIN(*next, due);
            continue;
        }
        if (!exchange_start(&line->exchange, self->multi, err)) return false;
        line->state = LINE_SENDING;
    }
    return true;
}

static bool conclude(Dispatcher *self, Line *line, CURLcode result, Error *err) {
    Error why;
    int64_t pause, now = clock_elapsed();
    Verdict verdict = exchange_judge(&line->exchange, result, &pause, &why);
    curl.multi_remove_handle(self->multi, line->exchange.handle);
    if (verdict == VERDICT_TRY_AGAIN) {
        self->troubled += !line->failures++;
        self->paused_until = MAX(self->paused_until, now + pause);
        line->state = LINE_DUE;
        line->due = now + backoff_micros(line->failures);
        self->trip->report(self->trip, &why);
        return true;
    }
    if (line->failures && !--self->troubled) self->trip->report(self->trip, NULL);
    line->failures = 0;
    line->state = LINE_FREE;
    if (verdict == VERDICT_DELIVERED) parcel_at(self, line->row.position)->open--;
    if (verdict == VERDICT_REFUSED && !refuse_row(self, &line->row, why.message, err)) return false;
    while (line->state == LINE_FREE && line->queue.len)
        if (!take_up(self, line, dequeue(line), err)) return false;
    return true;
}

static bool check(CURLMcode code, Error *err) {
    return code == CURLM_OK || error_set(err, ERR_IO, "libcurl has failed: %s", curl.multi_strerror(code));
}

/* libcurl ends the wait early when it has something to do, such as to begin a request that was just added. */
static bool await_answers(Dispatcher *self, bool has_room, int64_t until, Error *err) {
    struct curl_waitfd watched[] = {{self->trip->cancel, CURL_WAIT_POLLIN}, {self->trip->more, CURL_WAIT_POLLIN}};
    int64_t millis = until == TIME_NEVER ? INT_MAX : MAX(until - clock_elapsed(), 0) / MICROS_PER_MILLI + 1;
    if (!check(curl.multi_poll(self->multi, watched, has_room ? 2 : 1, (int)millis, NULL), err)) return false;
    if (watched[0].revents) return error_set(err, ERR_CANCELLED, "the job is stopping");
    if (!check(curl.multi_perform(self->multi, &(int){0}), err)) return false;
    for (const CURLMsg *message; (message = curl.multi_info_read(self->multi, &(int){0}));) {
        char *line = NULL;
        curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &line);
        if (!conclude(self, (Line *)(void *)line, message->data.result, err)) return false;
    }
    return true;
}

static bool work(Dispatcher *self, Error *err) {
    for (;;) {
        bool has_room;
        int64_t next = TIME_NEVER;
        if (!fill_lines(self, &has_room, err)) return false;
        settle_parcels(self);
        if (!self->parcels.len) return true;
        if (!start_due(self, &next, err) || !await_answers(self, has_room, next, err)) return false;
    }
}

static void abandon_rest(Dispatcher *self) {
    EACH_LINE(line, self) {
        if (line->state == LINE_SENDING) curl.multi_remove_handle(self->multi, line->exchange.handle);
        buf_free(&line->queue);
        line->state = LINE_FREE;
        line->taken = line->failures = 0;
    }
    BUF_EACH(Parcel, parcel, &self->parcels) buf_free(&parcel->refused);
    buf_free(&self->parcels);
    self->troubled = 0;
}

bool dispatcher_deliver(Dispatcher *self, Trip *trip, const Str records[], size_t count, int64_t first, Error *err) {
    self->trip = trip;
    self->first = self->reading = first;
    for (size_t i = 0; i < count; i++) BUF_PUSH(&self->parcels, Parcel, {records[i]});
    bool ok = work(self, err);
    settle_parcels(self);
    abandon_rest(self);
    return ok;
}

Dispatcher *dispatcher_new(const Endpoint *endpoint, Str identity, size_t width, Error *err) {
    CURLM *multi = curl.multi_init();
    if (!multi) {
        error_set(err, ERR_IO, "cannot start libcurl");
        return NULL;
    }
    curl.multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)width); /* by default it closes those of idle lines */
    Dispatcher *self = mem_zalloc(sizeof *self + width * sizeof(Line));
    *self = (Dispatcher){endpoint, identity, multi, .width = width};
    EACH_LINE(line, self) line->exchange.endpoint = endpoint;
    return self;
}

void dispatcher_free(Dispatcher *self) {
    EACH_LINE(line, self) exchange_close(&line->exchange);
    curl.multi_cleanup(self->multi);
    buf_free(&self->url);
    free(self);
}
