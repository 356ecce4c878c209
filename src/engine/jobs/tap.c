/* tap.c: a tap as a job's source. What it reads stays in the log, so a step notes only where each chunk ended.
 *
 *     note    end...                                one for each chunk; 0 for a chunk of the seed
 *     news    count of partitions                   when the table has gained some
 *     saved   seed_next  next for each partition */
#include "engine/jobs/tap.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "operator/op.h"

enum { FETCH_OFFSETS = 1 << 18, FETCH_BYTES = 32 << 20 }; /* one batch of a producer's can make a large chunk */

void tap_grow(Tap *tap) {
    size_t had = tap->partition_count, count = tap->feed ? tap->feed->partition_count : 1;
    int64_t **lists[] = {&tap->next, &tap->limit, &tap->saved, &tap->needed.offsets, &tap->settled};
    for (size_t i = 0; count > had && i < COUNT_OF(lists); i++) {
        int64_t *offsets = ARENA_ARRAY(&tap->places, int64_t, count);
        if (had) memcpy(offsets, *lists[i], had * sizeof(int64_t));
        *lists[i] = offsets;
    }
    if (count > had) tap->partition_count = tap->needed.count = count;
}

Taps taps_new(Arena *arena, const Plan *plan) {
    Taps taps = {0};
    for (size_t i = 0; i < plan->source_count; i++) taps.count += plan->sources[i]->table->home != NULL;
    Tap *tap = taps.items = ARENA_ARRAY(arena, Tap, taps.count);
    for (size_t i = 0; i < plan->source_count; i++) {
        if (!plan->sources[i]->table->home) continue;
        tap->plan = plan->sources[i];
        tap->feed = reference_of(tap->plan->table)->feed;
        tap->places.snug = true;
        tap_grow(tap);
        if (tap->feed) {
            BUF_PUSH(&tap->feed->needs, Positions *, &tap->needed);
            feed_spare_needs(tap->feed);
        }
        tap++;
    }
    return taps;
}

void taps_free(Taps *taps) {
    EACH_TAP(tap, taps) {
        version_release(tap->seed);
        arena_free(&tap->places);
        if (!tap->feed) continue;
        pointers_remove(&tap->feed->needs, &tap->needed);
        feed_spare_needs(tap->feed);
    }
    *taps = (Taps){0};
}

void taps_need(Taps *taps, bool saved) {
    EACH_TAP(tap, taps) {
        memcpy(tap->needed.offsets, saved ? tap->saved : tap->next, tap->partition_count * sizeof(int64_t));
        if (tap->feed) feed_spare_needs(tap->feed);
    }
}

void taps_settle(Taps *taps) {
    EACH_TAP(tap, taps) memcpy(tap->settled, tap->next, tap->partition_count * sizeof(int64_t));
}

size_t tap_seed_count(const Tap *tap) {
    if (!tap->feed) return reference_of(tap->plan->table)->listed->len;
    return tap->seed ? row_table_count(tap->seed->contents.table) : 0;
}

/* A seed ends with a chunk of its own, for its watermark. */
static bool is_seeding(const Tap *tap) { return (tap->seed || !tap->feed) && tap->seed_next <= tap_seed_count(tap); }

static bool has_more_in(const Tap *tap, size_t partition) {
    return is_seeding(tap) || tap->next[partition] < tap->limit[partition];
}

static int64_t backlog_of(const Tap *tap) {
    int64_t count = is_seeding(tap) ? (int64_t)(tap_seed_count(tap) + 1 - tap->seed_next) : 0;
    for (size_t i = 0; i < tap->partition_count; i++) count += MAX(tap->limit[i] - tap->next[i], 0);
    return count;
}

bool tap_has_more(const Tap *tap) { return backlog_of(tap) > 0; }
bool taps_have_more(const Taps *taps) { return taps_backlog(taps) > 0; }

int64_t taps_backlog(const Taps *taps) {
    int64_t count = 0;
    EACH_TAP(tap, taps) count += backlog_of(tap);
    return count;
}

void tap_plant(Tap *tap, Version *seed) {
    version_release(tap->seed);
    tap->seed = version_hold(seed);
    tap->seed_next = 0;
    tap->next[0] = tap->limit[0] = seed->contents.end;
}

void taps_save(Taps *taps, Image *image) {
    EACH_TAP(tap, taps) {
        memcpy(tap->saved, tap->next, tap->partition_count * sizeof(int64_t));
        put_u8(&image->bytes, is_seeding(tap));
        if (!is_seeding(tap)) continue;
        Contents seed = tap->seed->contents;
        contents_save(&seed, image);
    }
}

void taps_restore(Taps *taps, ImageReader *reader) {
    EACH_TAP(tap, taps) {
        memcpy(tap->saved, tap->next, tap->partition_count * sizeof(int64_t));
        version_release(tap->seed);
        tap->seed = NULL;
        Shape *shape = reference_of(tap->plan->table)->shape;
        if (!read_u8(&reader->in) || (reader->in.failed |= !shape)) continue;
        tap->seed = version_take(contents_new(shape));
        contents_restore(&tap->seed->contents, reader);
    }
}

bool tap_check_retained(const Tap *tap, size_t partition, Error *err) {
    if (tap->feed->dropped) return feed_refuse_dropped(tap->feed, err);
    int64_t start = topic_extent(tap->feed->topic, (uint32_t)partition).start;
    if (tap->next[partition] >= start) return true;
    error_set(err, ERR_NOT_NOW,
              "retention has removed offsets %" PRId64 " to %" PRId64
              " of \"%s\", partition %zu, before they were read",
              tap->next[partition], start - 1, excerpt(tap->feed->name).text, partition);
    return error_hint(err, "A reader may fall 1 GB behind retention, and no further.");
}

static bool reads_topic(const Tap *tap) { return tap->feed && !feed_is_view(tap->feed); }

static bool fetch_chunk(Tap *tap, size_t partition, int64_t until, size_t bytes, Chunk *chunk, Error *err) {
    *chunk = (Chunk){0};
    return reads_topic(tap) ? topic_tap_fetch(tap, partition, until, bytes, chunk, err)
                            : rows_tap_fetch(tap, is_seeding(tap) ? 0 : until, bytes, chunk, err);
}

static bool tap_fetch(Source *source, size_t partition, FetchLimit limit, Pool *pool UNUSED, Chunk chunks[],
                      size_t *count, Error *err) {
    Tap *tap = (Tap *)source;
    bool of_topic = reads_topic(tap);
    int64_t from = tap->next[partition];
    size_t bytes = 0;
    /* Until the job knows of a new partition, it would take what it reads to be older than all that is there. */
    size_t most = source->partition_count < tap->partition_count ? 0 : limit.max_chunks;
    for (*count = 0; *count < most && has_more_in(tap, partition); ++*count) {
        if (of_topic && (bytes >= FETCH_BYTES || tap->next[partition] - from >= FETCH_OFFSETS)) break;
        bool of_seed = is_seeding(tap);
        if (!fetch_chunk(tap, partition, tap->limit[partition], limit.chunk_bytes, &chunks[*count], err)) return false;
        bytes += chunks[*count].data.len;
        if (limit.note) put_varint(limit.note, of_seed ? 0 : (uint64_t)tap->next[partition]);
    }
    bool bounded = tap->plan->table->bounded;
    source->mid_commit = !bounded && tap_has_more(tap);
    if (has_more_in(tap, partition) || (!*count && !bounded)) return true;
    if (!*count) chunks[(*count)++] = (Chunk){0};
    *(bounded ? &chunks[*count - 1].last : &chunks[*count - 1].drains) = true;
    return true;
}

static bool tap_refetch(Source *source, size_t partition, Str note, Pool *pool UNUSED, Chunk chunks[], size_t *count,
                        Error *err) {
    Tap *tap = (Tap *)source;
    *count = 0;
    for (ByteReader in = {note}; in.rest.len; ++*count) {
        int64_t end = (int64_t)read_varint(&in);
        if (in.failed || *count == LANE_COUNT || (end ? end <= tap->next[partition] : !is_seeding(tap)))
            return error_set(err, ERR_DAMAGED, "a step's record does not fit \"%s\"", excerpt(tap->feed->name).text);
        if (!fetch_chunk(tap, partition, end, SIZE_MAX, &chunks[*count], err)) return false;
    }
    return true;
}

static bool tap_discover(Source *source, Timestamp now UNUSED, Buf *note, Error *err UNUSED) {
    Tap *tap = (Tap *)source;
    if (note && source->partition_count < tap->partition_count) put_varint(note, tap->partition_count);
    source->partition_count = tap->partition_count;
    for (size_t i = 0; i < tap->partition_count; i++)
        if (has_more_in(tap, i)) BUF_PUSH(&source->woken, uint32_t, (uint32_t)i);
    source->mid_commit = source->woken.len > 0;
    return true;
}

static bool tap_has_news(const Source *source) { return tap_has_more((const Tap *)source); }

/* A view that says nothing is not idle unless its job's inputs are. */
static bool tap_is_silent(const Source *source, size_t partition) {
    const Tap *tap = (const Tap *)source;
    Feed *feed = tap->feed;
    hub_lock(feed->hub);
    bool silent = tap->next[partition] >= topic_extent(feed->topic, (uint32_t)partition).end &&
                  (!feed_is_view(feed) || feed->idle);
    hub_unlock(feed->hub);
    return silent;
}

static void tap_release(Source *source) {
    Tap *tap = (Tap *)source;
    arena_reset(&tap->step);
    if (!tap->seed || is_seeding(tap)) return;
    version_release(tap->seed);
    tap->seed = NULL;
}

static void tap_save(Source *source, Buf *out) {
    const Tap *tap = (const Tap *)source;
    put_varint(out, tap->seed_next);
    for (size_t i = 0; i < source->partition_count; i++) put_varint(out, (uint64_t)tap->next[i]);
}

static bool tap_restore(Source *source, Str saved, Pool *pool UNUSED, Error *err) {
    Tap *tap = (Tap *)source;
    ByteReader in = {saved};
    tap->seed_next = read_varint(&in);
    source->partition_count = 0;
    while (in.rest.len && source->partition_count < tap->partition_count)
        tap->next[source->partition_count++] = (int64_t)read_varint(&in);
    return read_all(&in) ||
           error_set(err, ERR_DAMAGED, "a snapshot does not fit \"%s\"", excerpt(tap->feed->name).text);
}

static const char *tap_name(const Source *source, size_t partition UNUSED) {
    return reference_of(((const Tap *)source)->plan->table)->use.name.data;
}

static void tap_close(Source *source) {
    arena_free(&((Tap *)source)->step);
    buf_free(&source->woken);
}

static bool tap_rediscover(Source *source, Str note, Error *err) {
    ByteReader in = {note};
    uint64_t count = read_varint(&in);
    if (!read_all(&in) || count <= source->partition_count || count > ((Tap *)source)->partition_count)
        return error_set(err, ERR_DAMAGED, "a step's record does not fit \"%s\"", tap_name(source, 0));
    source->partition_count = count;
    return true;
}

Source *tap_open(Tap *tap, Arena *arena, const TableSpec *table, const FormatType *format, Error *err) {
    static const SourceType type = {.fetch = tap_fetch,
                                    .release = tap_release,
                                    .partition_name = tap_name,
                                    .close = tap_close,
                                    .discover = tap_discover,
                                    .save = tap_save,
                                    .restore = tap_restore,
                                    .rediscover = tap_rediscover,
                                    .refetch = tap_refetch,
                                    .is_silent = tap_is_silent,
                                    .has_news = tap_has_news};
    tap->source = (Source){&type,
                           .partition_count = tap->partition_count,
                           .grows = !tap->plan->table->bounded,
                           .single = tap->partition_count == 1,
                           .watch = -1,
                           .look_at = TIME_NEVER};
    if (!format) rows_tap_open(tap);
    return !format || topic_tap_open(tap, arena, table, format, err) ? &tap->source : NULL;
}
