/* log.c: opening and closing. Nothing is changed until all that opening reads has been found sound. */
#include "log/compaction.h"
#include "log/ledger.h"
#include "log/recover.h"

static bool find_segments(Log *log, Recovery *recovery, Error *err) {
    if (!log_survey(log, recovery, err)) return false;
    EACH_PARTITION(partition, log)
        BUF_EACH(Segment *, segment, &partition->segments)
            if (segment_is_missing(*segment)) return error_missing(err, (*segment)->path);
    return true;
}

/* Bulk that was never committed. */
static bool cut_tail(const Segment *segment, Error *err) {
    if (!segment || !segment->may_have_file) return true;
    DiskFile *file = segment->disk->open(segment->disk, segment->path, DISK_UPDATE, err);
    uint64_t size = 0;
    bool ok = file && disk_size(file, &size, err) &&
              (size <= segment->info.size || disk_truncate(file, segment->info.size, err));
    disk_close(file);
    return ok;
}

static bool clear_away(Log *log, const Recovery *recovery, Error *err) {
    Disk *disk = log->config.disk;
    BUF_EACH(const char *, path, &recovery->strays)
        if (!disk->remove(disk, *path, err)) return false;
    EACH_PARTITION(partition, log)
        if (!cut_tail(last_segment(partition), err)) return false;
    return journal_remove_before(disk, log->journal.folder, recovery->checkpoint.journal, NULL, err);
}

static bool recover(Log *log, Error *err) {
    Recovery recovery;
    if (!log_load(log, &recovery, err) || !find_segments(log, &recovery, err)) return false;
    /* This syncs the folder, in which the last process may have just renamed the checkpoint. */
    if (!make_folders(log->config.disk, log->segments_folder, err) || !journal_resume(&log->journal, err)) return false;
    log_show_synced(log);
    /* Loading a checkpoint fills segments too, but leaves nothing for another to do. */
    log->wants_checkpoint = recovery.replay.files > 1 || (log->wants_checkpoint && journal_has_entries(&log->journal));
    return clear_away(log, &recovery, err);
}

static bool create(Log *log, Error *err) {
    Disk *disk = log->config.disk;
    return make_folders(disk, log->segments_folder, err) && make_folders(disk, log->journal.folder, err) &&
           journal_roll(&log->journal, false, err);
}

Log *log_open(const LogConfig *config, Error *err) {
    Log *log = log_new(config);
    bool exists;
    if (!make_folders(config->disk, config->folder, err) || !log_lock(log, err) || !log_exists(log, &exists, err) ||
        !(exists ? recover(log, err) : create(log, err))) {
        log_close(log);
        return NULL;
    }
    log->untidy = true;
    log->used_at = log_now(log);
    log->checkpointer = checkpointer_new(log);
    log->compactor = compactor_new(log);
    return log;
}

void log_close(Log *log) {
    if (!log) return;
    compactor_free(log->compactor);
    checkpointer_free(log->checkpointer);
    journal_close(&log->journal);
    while (log->writes.len) log_write_free(*BUF_LAST(&log->writes, LogWrite *));
    holds_free(log);
    EACH_PARTITION(partition, log) ledger_free(partition);
    EACH_PARTITION(partition, log) segments_free(&partition->segments);
    BUF_EACH(Dropped, dropped, &log->dropped) segment_free(dropped->segment);
    BUF_EACH(Arena, held, &log->held_before) arena_free(held);
    Buf *lists[] = {&log->writes, &log->dropped, &log->unsynced, &log->held_before, &log->topics};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    disk_close(log->lock);
    heap_free(&log->heap);
    arena_free(&log->held);
    arena_free(&log->arena);
    free(log);
}
