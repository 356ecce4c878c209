/* upkeep.c: what follows from a sync, and from the passing of time. */
#include "log/checkpoint.h"
#include "log/compaction.h"
#include "log/retention.h"

enum { TIDY_MICROS = MICROS_PER_SECOND };

void log_show_synced(Log *log) {
    size_t count = 0;
    BUF_EACH(Unsynced, each, &log->unsynced) {
        if (each->commit > log->journal.synced) break;
        each->partition->extent.synced = MAX(each->partition->extent.synced, each->end);
        topic_tell_news(each->partition->topic);
        count++;
    }
    buf_cut(&log->unsynced, 0, count * sizeof(Unsynced));
    log->untidy |= count > 0;
}

static Timestamp tidy_due(const Log *log) {
    bool awaits_sync = log->dropped.len && BUF_LAST(&log->dropped, Dropped)->commit > log->journal.synced;
    Timestamp soonest = log->tidied_at + TIDY_MICROS;
    return log->untidy || (awaits_sync && !log->journal.syncing) ? soonest : MAX(soonest, log->tidy_due);
}

static bool tidy(Log *log, Timestamp now, Error *err) {
    if (now < tidy_due(log) && now > log->tidied_at - TIDY_MICROS) return true;
    log->tidied_at = now;
    log_show_synced(log);
    if (!retention_apply(log, now, &log->tidy_due, err)) return false;
    Timestamp ripe = compactor_due(log->compactor, now);
    log->tidy_due = MIN(log->tidy_due, ripe);
    compactor_look(log->compactor, now);
    log->untidy = false;
    return true;
}

static Timestamp rest_due(const Log *log) { return log->holds_stored_index ? log->used_at + QUIET_MICROS : TIME_NEVER; }

bool log_sync(Log *log, uint64_t wanted, bool wait, Error *err) {
    Timestamp now = log_now(log);
    bool ok = journal_sync(&log->journal, wanted, wait, err) && compactor_tend(log->compactor, err) &&
              tidy(log, now, err) && checkpointer_tend(log->checkpointer, now, err);
    log_show_synced(log);
    if (now >= rest_due(log)) {
        log_stop_all_reading(log);
        mem_trim();
    }
    return ok;
}

bool log_is_congested(const Log *log) {
    return !log->journal.failure.code &&
           (journal_is_congested(&log->journal) || checkpointer_is_behind(log->checkpointer));
}

Timestamp log_due(const Log *log) {
    if (log->journal.failure.code) return TIME_NEVER;
    Timestamp dues[] = {tidy_due(log), rest_due(log), checkpointer_due(log->checkpointer)};
    return MIN(MIN(dues[0], dues[1]), dues[2]);
}

/* A checkpoint leaves nothing in the journal. If there is no room for one, the empty commit proves the rest synced. */
bool log_seal(Log *log, Error *err) {
    Journal *journal = &log->journal;
    bool ok = journal_sync(journal, journal->committed, true, err) &&
              (!journal_has_entries(journal) || log_commit_changes(log, STR(""), true, err) || err->code == ERR_FULL) &&
              journal_sync(journal, journal->committed, true, err) && checkpointer_finish(log->checkpointer, err);
    log_show_synced(log);
    return ok;
}
