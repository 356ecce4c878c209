/* feed.c: a view is pinned only when a query scans it or a long change begins, so that small ones copy no page. */
#include "engine/storage/feed.h"

#include "base/bytes.h"
#include "base/list.h"
#include "log/holds.h"

Contents contents_new(Shape *shape) {
    return (Contents){shape_hold(shape), row_table_new(&shape->rows), .watermark = TIME_BEGINNING};
}

Contents contents_pin(Contents *contents) {
    Contents pinned = *contents;
    pinned.shape = shape_hold(pinned.shape);
    pinned.table = row_table_pin(pinned.table);
    return pinned;
}

void contents_free(Contents *contents) {
    if (contents->table) row_table_free(contents->table);
    shape_release(contents->shape);
    *contents = (Contents){0};
}

void contents_apply(Contents *contents, const LogRecord records[], size_t count) {
    Arena scratch = {0};
    for (size_t first = 0; first < count; first += BATCH_ROWS, arena_reset(&scratch)) {
        Changes changes = changes_decode(&scratch, contents->shape, records + first, MIN(count - first, BATCH_ROWS));
        if (changes.rows.len) row_table_apply(contents->table, &scratch, &changes.rows);
    }
    for (size_t i = 0; i < count; i++) contents->whole = mark_read(records[i].value, &contents->watermark);
    arena_free(&scratch);
}

void contents_save(Contents *contents, Image *image) {
    put_varint(&image->bytes, (uint64_t)contents->end);
    put_i64(&image->bytes, contents->watermark);
    put_u8(&image->bytes, contents->whole);
    row_table_save(contents->table, image);
}

void contents_restore(Contents *contents, ImageReader *reader) {
    contents->end = (int64_t)read_varint(&reader->in);
    contents->watermark = read_i64(&reader->in);
    contents->whole = read_u8(&reader->in);
    row_table_restore(contents->table, reader);
}

Version *version_take(Contents contents) {
    Version *version = mem_alloc(sizeof *version);
    *version = (Version){1, contents};
    return version;
}

Version *version_hold(Version *version) {
    if (version) version->holders++;
    return version;
}

void version_release(Version *version) {
    if (!version || --version->holders) return;
    contents_free(&version->contents);
    free(version);
}

void positions_widen(Positions *self, size_t count) {
    if (self->count < count) self->offsets = mem_resize(self->offsets, count * sizeof(int64_t));
    while (self->count < count) self->offsets[self->count++] = 0;
}

Feed *feed_new(Hub *hub, Str name, Topic *topic, Topic *published) {
    Feed *feed = mem_zalloc(sizeof *feed + name.len + 1);
    *feed = (Feed){1,
                   hub,
                   {memcpy(feed + 1, name.data, name.len), name.len},
                   topic,
                   topic_config(topic)->partitions,
                   .published = published};
    return feed;
}

Feed *feed_hold(Feed *feed) {
    feed->holders++;
    return feed;
}

void feed_release(Feed *feed) {
    if (!feed || --feed->holders) return;
    version_release(feed->pinned);
    Buf *lists[] = {&feed->writers, &feed->followers, &feed->needs, &feed->bars};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    free(feed);
}

static int64_t least_offset(const Buf *list, uint32_t partition, int64_t most) {
    BUF_EACH(Positions *, each, list) most = MIN(most, position_in(*each, partition));
    return most;
}

int64_t feed_stable_end(const Feed *feed, uint32_t partition) {
    if (feed_is_view(feed)) return feed_contents(feed) ? feed_contents(feed)->end : 0;
    return least_offset(&feed->bars, partition, topic_whole_end(feed->topic, partition));
}

void feed_spare_needs(Feed *feed) {
    for (uint32_t i = 0; i < feed->partition_count && !feed->dropped; i++)
        log_spare(feed->topic, i, least_offset(&feed->needs, i, INT64_MAX));
    hub_note_commit(feed->hub, 0, false);
}

void feed_follow_topic(Feed *feed) {
    if (feed->partition_count == topic_config(feed->topic)->partitions) return;
    feed->partition_count = topic_config(feed->topic)->partitions;
    feed_spare_needs(feed);
    hub_alert_all(feed->hub, &feed->followers);
}

void feed_drop(Feed *feed) {
    feed->dropped = true;
    for (uint32_t i = 0; i < feed->partition_count; i++) log_spare(feed->topic, i, INT64_MAX);
    hub_alert_all(feed->hub, &feed->followers);
}

bool feed_refuse_dropped(const Feed *feed, Error *err) {
    return error_set(err, ERR_NO_TABLE, "\"%s\" has been dropped", excerpt(feed->name).text);
}

const Contents *feed_contents(const Feed *feed) { return feed->pinned ? &feed->pinned->contents : feed->live; }

Version *feed_version(Feed *feed) {
    if (!feed->pinned && feed->live) feed->pinned = version_take(contents_pin(feed->live));
    return version_hold(feed->pinned);
}

void feed_freeze(Feed *feed) {
    version_release(feed_version(feed));
    feed->live = NULL;
}

void feed_show(Feed *feed, Contents *live) {
    version_release(feed->pinned);
    feed->pinned = NULL;
    feed->live = live;
}
