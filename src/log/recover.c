/* recover.c: from the files to a Log. */
#include "log/recover.h"

#include <fnmatch.h>

#include "base/names.h"
#include "log/change.h"

enum { JOURNAL_BYTES = 32 << 20, BULK_BYTES = 1 << 20, SPARED_BYTES = 1 << 30 };

static const char *in_folder(Log *log, const char *name) {
    return arena_printf(&log->arena, "%s/%s", log->config.folder, name).data;
}

Log *log_new(const LogConfig *config) {
    Log *log = mem_zalloc(sizeof *log);
    log->config = *config;
    log->config.folder = arena_str(&log->arena, str_of(config->folder)).data;
    if (!config->journal_bytes) log->config.journal_bytes = JOURNAL_BYTES;
    if (!config->bulk_bytes) log->config.bulk_bytes = BULK_BYTES;
    if (!config->spared_bytes) log->config.spared_bytes = SPARED_BYTES;
    log->segments_folder = in_folder(log, "segments");
    log->journal = (Journal){&log->config, in_folder(log, "journal")};
    return log;
}

bool log_lock(Log *log, Error *err) {
    Disk *disk = log->config.disk;
    log->lock = disk->open(disk, in_folder(log, "lock"), DISK_LOCK, err);
    if (log->lock || err->code != ERR_BUSY) return log->lock != NULL;
    error_set(err, ERR_BUSY, "another weir is using %s", log->config.folder);
    return error_hint(err, "Stop that one first, or use another folder.");
}

static bool list_if_there(Log *log, const char *folder, FileNames *names, Error *err) {
    Disk *disk = log->config.disk;
    EntryKind found;
    *names = (FileNames){0};
    return disk->look(disk, folder, &found, err) &&
           (found == ENTRY_NONE || disk->list(disk, &log->held, folder, names, err));
}

bool log_exists(Log *log, bool *exists, Error *err) {
    Disk *disk = log->config.disk;
    EntryKind checkpoint;
    FileNames journals, segments;
    if (!disk->look(disk, in_folder(log, "checkpoint"), &checkpoint, err) ||
        !list_if_there(log, log->journal.folder, &journals, err) ||
        !list_if_there(log, log->segments_folder, &segments, err))
        return false;
    *exists = checkpoint != ENTRY_NONE || segments.count;
    for (size_t i = 0; i < journals.count; i++) *exists |= str_ends_with(str_of(journals.items[i]), STR(".journal"));
    return true;
}

static bool apply_entry(void *context, Str changes) {
    Log *log = context;
    return changes_apply(log, arena_str(&log->held, changes), log->journal.committed + 1);
}

bool log_load(Log *log, Recovery *recovery, Error *err) {
    *recovery = (Recovery){.replay = {log, apply_entry}, .strays.arena = &log->arena};
    CheckpointInfo *checkpoint = &recovery->checkpoint;
    Disk *disk = log->config.disk;
    EntryKind first;
    if (!checkpoint_load(log, checkpoint, err) ||
        !disk->look(disk, journal_path(&log->journal, &log->arena, checkpoint->journal), &first, err))
        return false;
    if (first == ENTRY_NONE && !checkpoint->bytes) return error_missing(err, in_folder(log, "checkpoint"));
    if (first == ENTRY_NONE) return error_missing(err, journal_path(&log->journal, &log->arena, checkpoint->journal));
    return journal_replay(&log->journal, checkpoint->journal, checkpoint->committed, &recovery->replay, err);
}

static bool claim_file(const NameIndex *files, bool needed[], const char *path) {
    NameMatch match = name_index_find(files, str_of(strrchr(path, '/') + 1));
    if (match.fit == NAME_EXACT) needed[match.number] = true;
    return match.fit == NAME_EXACT;
}

static bool is_ours(const char *name) {
    return fnmatch("+([0-9])-+([0-9])-+([0-9]).@(segment|index|index.new)", name, FNM_EXTMATCH) == 0;
}

bool log_survey(Log *log, Recovery *recovery, Error *err) {
    FileNames names;
    if (!list_if_there(log, log->segments_folder, &names, err)) return false;
    Arena scratch = {0};
    NameIndex files = {&scratch};
    bool *needed = ARENA_ARRAY(&scratch, bool, names.count);
    for (size_t i = 0; i < names.count; i++) name_index_add(&files, str_of(names.items[i]));
    EACH_PARTITION(partition, log)
        BUF_EACH(Segment *, segment, &partition->segments) {
            (*segment)->may_have_file = claim_file(&files, needed, (*segment)->path);
            (*segment)->has_index_file = claim_file(&files, needed, segment_index_path(*segment, &scratch));
        }
    for (size_t i = 0; i < names.count; i++)
        if (!needed[i] && is_ours(names.items[i]))
            BUF_PUSH(&recovery->strays, const char *,
                     arena_printf(&log->arena, "%s/%s", log->segments_folder, names.items[i]).data);
    arena_free(&scratch);
    return true;
}
