/* unseen.c: a session remembers how far each such table must be readable. */
#include "engine/statements/unseen.h"

#include "engine/jobs/runner.h"
#include "log/holds.h"

typedef struct {
    Feed *table;
    Positions ends;
} Unseen;

static int64_t *ends_for(Session *session, Feed *table) {
    Unseen *found = NULL;
    BUF_EACH(Unseen, each, &session->unseen)
        if (each->table == table) found = each;
    if (!found) BUF_PUSH(&session->unseen, Unseen, {feed_hold(table)});
    Positions *ends = &(found ? found : BUF_LAST(&session->unseen, Unseen))->ends;
    positions_widen(ends, table->partition_count);
    return ends->offsets;
}

void unseen_note(Session *session, const Staged *rows) {
    BUF_EACH(Lot, lot, &rows->lots)
        for (uint32_t i = 0; i < lot->partition_count; i++) {
            int64_t end = lot->partitions[i].len ? topic_extent(lot->topic, i).end : 0;
            if (end && topic_whole_end(lot->topic, i) < end) ends_for(session, lot->feed)[i] = end;
        }
}

static bool is_held(const Unseen *unseen) {
    for (uint32_t i = 0; i < unseen->ends.count; i++)
        if (topic_whole_end(unseen->table->topic, i) < unseen->ends.offsets[i]) return true;
    return false;
}

static void forget(const Unseen *unseen) {
    feed_release(unseen->table);
    free(unseen->ends.offsets);
}

Feed *unseen_find(Session *session, Feed *const feeds[], size_t count) {
    Feed *found = NULL;
    size_t kept = 0;
    BUF_EACH(Unseen, each, &session->unseen) {
        if (is_held(each)) {
            for (size_t i = 0; i < count && !found; i++)
                found = feed_stems_from(feeds[i], each->table) ? each->table : NULL;
            BUF_ITEMS(&session->unseen, Unseen)[kept++] = *each;
        } else {
            session->wrote = log_committed(each->table->hub->log); /* it was a later commit that let them be read */
            forget(each);
        }
    }
    session->unseen.len = kept * sizeof(Unseen);
    return found;
}

void unseen_free(Session *session) {
    BUF_EACH(Unseen, each, &session->unseen) forget(each);
    buf_free(&session->unseen);
}
