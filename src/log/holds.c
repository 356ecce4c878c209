/* holds.c: who holds each partition from where. A checkpoint has the first of these changes, and commits the others.
 *
 *     23  producer  began  since  count  (topic  partition  from  own_end)...           a hold
 *     24  count  (topic  partition  from)...                                            these appends are one
 *     25  producer  commits:u8                                                          its transaction has ended */
#include "log/holds.h"

#include "log/ledger.h"

/* A hold's part in one partition. */
typedef struct {
    Hold *hold;
    int64_t from;
    int64_t own_end; /* the offset after the last record of its own there, or 0 */
} Share;

typedef struct {
    Partition *partition;
    int64_t from;
} Stretch;

static Partition *partition_at(const Place *place) { return partition_of(place->topic, place->partition); }

static size_t hold_index(const Log *log, int64_t producer) {
    size_t at;
    BISECT(at, BUF_COUNT(&log->holds, Hold *), BUF_ITEMS(&log->holds, Hold *)[at]->producer >= producer);
    return at;
}

static Hold *find_hold(const Log *log, int64_t producer) {
    size_t at = hold_index(log, producer);
    Hold *hold = at < BUF_COUNT(&log->holds, Hold *) ? BUF_ITEMS(&log->holds, Hold *)[at] : NULL;
    return hold && hold->producer == producer ? hold : NULL;
}

const Hold *log_hold_of(const Log *log, int64_t producer) { return find_hold(log, producer); }
const Buf *log_holds(const Log *log) { return &log->holds; }

static Hold *hold_for(Log *log, int64_t producer, Timestamp began) {
    Hold *hold = find_hold(log, producer);
    if (hold) return hold;
    hold = mem_alloc(sizeof *hold);
    *hold = (Hold){producer, began, began};
    BUF_INSERT(&log->holds, Hold *, hold_index(log, producer), hold);
    return hold;
}

static size_t share_index(const Partition *partition, const Hold *hold) {
    const Share *shares = BUF_ITEMS(&partition->shares, Share);
    size_t at;
    BISECT(at, BUF_COUNT(&partition->shares, Share), shares[at].hold->producer >= hold->producer);
    return at;
}

static Share *share_at(const Place *place, const Hold *hold) {
    const Partition *partition = partition_at(place);
    return &BUF_ITEMS(&partition->shares, Share)[share_index(partition, hold)];
}

static void note_topic(Hold *hold, Topic *topic) {
    BUF_EACH(Topic *, known, &hold->topics)
        if (*known == topic) return;
    BUF_PUSH(&hold->topics, Topic *, topic);
}

static Share *extend(Hold *hold, Stretch stretch) {
    Partition *partition = stretch.partition;
    size_t at = share_index(partition, hold);
    if (at == BUF_COUNT(&partition->shares, Share) || BUF_ITEMS(&partition->shares, Share)[at].hold != hold) {
        BUF_INSERT(&partition->shares, Share, at, {hold, stretch.from});
        BUF_PUSH(&hold->places, Place, {partition->topic, partition->number});
        note_topic(hold, partition->topic);
    }
    Share *share = &BUF_ITEMS(&partition->shares, Share)[at];
    share->from = MIN(share->from, stretch.from);
    return share;
}

void holds_note_batch(Partition *partition, int64_t producer, int64_t start, int64_t end, Timestamp arrival) {
    extend(hold_for(partition->topic->log, producer, arrival), (Stretch){partition, start})->own_end = end;
}

int64_t topic_whole_end(const Topic *topic, uint32_t partition) {
    Extent extent = topic_extent(topic, partition);
    int64_t end = extent.end;
    BUF_EACH(Share, share, &partition_of(topic, partition)->shares) end = MIN(end, share->from);
    return MAX(end, extent.start);
}

/* Taking over */

static void find_heirs(const Partition *partition, int64_t end, Buf *heirs) {
    BUF_EACH(Share, share, &partition->shares) {
        if (share->from >= end || share->hold->is_heir) continue;
        share->hold->is_heir = true;
        BUF_PUSH(heirs, Hold *, share->hold);
    }
}

static void bequeath_take(Buf *heirs, Buf *stretches, Timestamp since) {
    BUF_EACH(Hold *, heir, heirs) {
        BUF_EACH(Stretch, stretch, stretches) extend(*heir, *stretch);
        (*heir)->since = MIN((*heir)->since, since);
        (*heir)->is_heir = false;
    }
    buf_free(heirs);
    buf_free(stretches);
}

static void hand_over(Hold *hold) {
    Buf heirs = {0}, stretches = {0};
    hold->is_heir = true; /* so that it does not find itself */
    BUF_EACH(Place, place, &hold->places) {
        const Share *share = share_at(place, hold);
        find_heirs(partition_at(place), share->own_end, &heirs);
        BUF_PUSH(&stretches, Stretch, {partition_at(place), share->from});
    }
    bequeath_take(&heirs, &stretches, hold->since);
}

static void let_go(Log *log, Hold *hold) {
    BUF_EACH(Place, place, &hold->places) {
        Buf *shares = &partition_at(place)->shares;
        buf_cut(shares, share_index(partition_at(place), hold) * sizeof(Share), sizeof(Share));
        if (!shares->len) buf_free(shares);
    }
    buf_cut(&log->holds, hold_index(log, hold->producer) * sizeof(Hold *), sizeof(Hold *));
    buf_free(&hold->topics);
    buf_free(&hold->places);
    free(hold);
}

/* One that was appended by itself, and not after a release. */
void holds_note_marker(Log *log, int64_t producer) {
    Hold *hold = find_hold(log, producer);
    if (hold) let_go(log, hold);
}

void holds_forget_topic(Topic *topic) {
    BUF_EACH(Hold *, each, &topic->log->holds) {
        Hold *hold = *each;
        size_t places = 0, topics = 0;
        BUF_EACH(Place, place, &hold->places)
            if (place->topic != topic) BUF_ITEMS(&hold->places, Place)[places++] = *place;
        BUF_EACH(Topic *, other, &hold->topics)
            if (*other != topic) BUF_ITEMS(&hold->topics, Topic *)[topics++] = *other;
        hold->places.len = places * sizeof(Place);
        hold->topics.len = topics * sizeof(Topic *);
    }
    for (uint32_t i = 0; i < topic->config.partitions; i++) buf_free(&partition_of(topic, i)->shares);
}

void holds_free(Log *log) {
    while (log->holds.len) let_go(log, *BUF_LAST(&log->holds, Hold *));
    buf_free(&log->holds);
}

/* Changes */

static void put_stretch(Buf *out, const Place *place, int64_t from) {
    put_varint(out, place->topic->number);
    put_varint(out, place->partition);
    put_varint(out, (uint64_t)from);
}

static bool read_stretch(const Log *log, ByteReader *in, Stretch *out) {
    out->partition = read_partition(log, in);
    out->from = read_natural(in);
    in->failed |= !out->partition;
    return !in->failed;
}

void put_holds(Buf *out, const Log *log) {
    BUF_EACH(Hold *, each, &log->holds) {
        const Hold *hold = *each;
        put_u8(out, CHANGE_HOLD);
        put_varint(out, (uint64_t)hold->producer);
        put_varint(out, (uint64_t)hold->began);
        put_varint(out, (uint64_t)hold->since);
        put_varint(out, BUF_COUNT(&hold->places, Place));
        BUF_EACH(Place, place, &hold->places) {
            put_stretch(out, place, share_at(place, hold)->from);
            put_varint(out, (uint64_t)share_at(place, hold)->own_end);
        }
    }
}

bool apply_hold(Log *log, ByteReader *in) {
    int64_t producer = (int64_t)read_varint(in);
    Hold *hold = hold_for(log, producer, read_natural(in));
    hold->since = read_natural(in);
    Stretch stretch;
    for (size_t count = read_item_count(in); count && read_stretch(log, in, &stretch); count--)
        extend(hold, stretch)->own_end = read_natural(in);
    return !in->failed;
}

void log_tie(LogWrite *write, const Place places[], size_t count) {
    bool is_held = false;
    for (size_t i = 0; i < count; i++) is_held |= partition_at(&places[i])->shares.len > 0;
    if (!is_held || count == 1) return;
    Buf *out = log_write_changes(write);
    put_u8(out, CHANGE_TIE);
    put_varint(out, count);
    for (size_t i = 0; i < count; i++) put_stretch(out, &places[i], partition_at(&places[i])->extent.end);
}

bool apply_tie(Log *log, ByteReader *in) {
    Buf heirs = {0}, stretches = {0};
    Stretch stretch;
    for (size_t count = read_item_count(in); count && read_stretch(log, in, &stretch); count--) {
        find_heirs(stretch.partition, INT64_MAX, &heirs);
        BUF_PUSH(&stretches, Stretch, stretch);
    }
    bequeath_take(&heirs, &stretches, TIME_NEVER);
    return !in->failed;
}

bool log_end_transaction(const Log *log, LogWrite *write, Producer producer, bool commits, Error *err) {
    const Hold *hold = find_hold(log, producer.id);
    if (!hold) return true;
    Buf marker = {0}, *out = log_write_changes(write);
    put_u8(out, CHANGE_RELEASE);
    put_varint(out, (uint64_t)producer.id);
    put_u8(out, commits);
    put_transaction_marker(&marker, producer, commits, floor_div(log_now(log), MICROS_PER_MILLI));
    bool ok = true;
    BUF_EACH(Place, place, &hold->places)
        if (ok && share_at(place, hold)->own_end)
            ok = log_append_batch(write, place->topic, place->partition, buf_str(&marker), err);
    buf_free(&marker);
    return ok;
}

bool apply_release(Log *log, ByteReader *in) {
    Hold *hold = find_hold(log, (int64_t)read_varint(in));
    bool commits = read_u8(in);
    if (!hold || in->failed) return !in->failed;
    if (commits) hand_over(hold);
    let_go(log, hold);
    return true;
}
