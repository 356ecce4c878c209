/* check.c: log_check. It goes on after a faulty segment, so that one run names them all. */
#include <inttypes.h>

#include "log/recover.h"

typedef struct {
    const Findings *findings;
    LogTotals *totals;
    Arena scratch;
} Check;

static void remark(const Check *check, Str text) { check->findings->remark(check->findings->context, text.data); }

static bool check_frames(Check *check, Segment *segment, int64_t start, int64_t end, Error *err) {
    FrameCursor cursor = {segment, 0, &check->scratch};
    if (!frames_skip_file_header(&cursor, err)) return false;
    for (Frame frame; frames_remain(&cursor); end = frame.end) {
        uint64_t position = cursor.position;
        RecordBatch batch;
        if (!frame_open(&cursor, &frame, &batch, err)) return false;
        if (!frame.batch.len) batch.start = batch.end = frame.end;
        if (batch.start < end || batch.end != frame.end)
            return error_damaged(err, segment->path, position, "a frame's offsets are out of order");
        for (uint32_t i = 0; i < batch.count; i++) check->totals->records += record_batch_next(&batch).offset >= start;
    }
    return end == segment->info.end ||
           error_damaged(err, segment->path, cursor.position, "it does not end at offset %" PRId64, segment->info.end);
}

static void check_segment(Check *check, Segment *segment, int64_t start, int64_t before) {
    Error fault;
    LogTotals *totals = check->totals;
    bool ok = segment_is_missing(segment) ? error_missing(&fault, segment->path)
                                          : check_frames(check, segment, start, before, &fault);
    if (!ok) check->findings->fault(check->findings->context, &fault);
    totals->files += (uint64_t)segment->may_have_file + segment->has_index_file;
    totals->bytes += segment->info.size - segment->held;
    if (ok && segment->has_index_file && !index_check_file(segment, &totals->bytes, &fault)) {
        check->findings->fault(check->findings->context, &fault);
        remark(check, STR("An index holds no data, so it is safe to remove that file."));
    }
    disk_close(segment->file);
    segment->file = NULL;
}

static bool check_log(Check *check, Log *log, Error *err) {
    Recovery recovery;
    if (!log_load(log, &recovery, err)) {
        if (err->code != ERR_DAMAGED) return false;
        check->findings->fault(check->findings->context, err);
        remark(check, STR("The segments cannot be checked without that file."));
        return true;
    }
    check->totals->topics += BUF_COUNT(&log->topics, Topic *);
    check->totals->files += recovery.replay.files + (recovery.checkpoint.bytes != 0);
    check->totals->bytes += recovery.replay.bytes + recovery.checkpoint.bytes;
    if (recovery.replay.torn)
        remark(check,
               arena_printf(&check->scratch,
                            "%s ends at offset %" PRIu64 " in a write that a crash tore. The next run cuts it off.",
                            journal_path(&log->journal, &check->scratch, log->journal.number), log->journal.end));
    if (!log_survey(log, &recovery, err)) return false;
    if (check->findings->inspect) check->findings->inspect(check->findings->context, log);
    BUF_EACH(const char *, path, &recovery.strays)
        remark(check, arena_printf(&check->scratch, "%s is no longer needed. The next run removes it.", *path));
    EACH_PARTITION(partition, log)
        for (size_t i = 0; i < segment_count(partition); i++)
            check_segment(check, segment_of(partition, i), partition->extent.start,
                          i ? segment_of(partition, i - 1)->info.end : 0);
    return true;
}

bool log_check(Disk *disk, const char *folder, const Findings *findings, LogTotals *totals, Error *err) {
    Log *log = log_new(&(LogConfig){disk, .folder = folder});
    Check check = {findings, totals};
    bool exists = false;
    bool ok = log_exists(log, &exists, err) &&
              (exists || error_set(err, ERR_USAGE, "%s is not a folder that weir has stored anything in", folder)) &&
              log_lock(log, err) && check_log(&check, log, err);
    arena_free(&check.scratch);
    log_close(log);
    return ok;
}
