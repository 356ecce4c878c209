/* staged_sink.c: decides which file a record goes to, and when that file ends.
 *
 * What `encode` gives is the format's own records. Into a PARTITIONED BY table, each is wrapped:
 *
 *     folder:sized  record:sized
 *
 * Either way the bytes do not depend on how the rows were batched. */
#include "connector/staged_sink.h"

#include "base/bytes.h"
#include "connector/stage.h"

typedef struct {
    Sink sink;
    StagedSpec spec;
    Stage stage;
    Str header;
    Str emptied; /* the folder that OVERWRITE replaces even if no row goes there; .data is NULL for none */
    Guarantee delivery;
    /* OVERWRITE has listed what it replaces. It claims to have something to publish, so that the job saves that list:
     * one made by a later run could hold files that another INSERT of this job has published meanwhile. */
    bool wants_saving;
} StagedSink;

static size_t first_record_bytes(const Encoder *encoder, Str records) {
    if (encoder->type->record_bytes) return encoder->type->record_bytes(encoder, records);
    const char *end = memchr(records.data, '\n', records.len);
    return end ? (size_t)(end - records.data) + 1 : records.len;
}

static bool staged_encode(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    const StagedSpec *spec = &((const StagedSink *)sink)->spec;
    const Encoder *encoder = spec->encoder;
    if (!spec->partitioning) return encoder->type->encode(encoder, rows, out, err);
    if (!rows->len) return true;
    Buf records = {0}, folder = {.arena = scratch};
    Batch in_files = partitioning_leave_out(spec->partitioning, scratch, rows);
    bool ok = encoder->type->encode(encoder, &in_files, &records, err);
    Str rest = buf_str(&records);
    for (size_t row = 0; ok && row < rows->len; row++) {
        size_t len = first_record_bytes(encoder, rest);
        folder.len = 0;
        ok = partitioning_write_folder(spec->partitioning, rows->columns, row, &folder, err);
        put_sized(out, buf_str(&folder));
        put_sized(out, str_slice(rest, 0, len));
        rest = str_from(rest, len);
    }
    assert(!ok || !rest.len);
    buf_free(&records);
    return ok;
}

static bool may_publish(const Stage *stage) {
    return !TAILQ_EMPTY(&stage->complete) && (stage->ended || !stage_is_all_or_nothing(stage));
}

static void note_complete(StagedSink *self) {
    self->sink.has_complete = self->wants_saving || may_publish(&self->stage);
}

static Part *begin_file(StagedSink *self, Str folder, Error *err) {
    Part *part = stage_create(&self->stage, folder, err);
    return part && stage_append(&self->stage, part, self->header, err) ? part : NULL;
}

/* A file ends with the record that takes it to its size. */
static bool write_records(StagedSink *self, Str folder, Str records, Error *err) {
    uint64_t limit = (uint64_t)self->spec.rolling.file_size;
    while (records.len) {
        Part *part = stage_find(&self->stage, folder);
        if (!part && !(part = begin_file(self, folder, err))) return false;
        size_t len = part->size + records.len <= limit ? records.len : 0;
        while (len < records.len && (!len || part->size + len < limit))
            len += first_record_bytes(self->spec.encoder, str_from(records, len));
        if (!stage_append(&self->stage, part, str_slice(records, 0, len), err)) return false;
        if (part->size >= limit && !stage_complete(&self->stage, part, err)) return false;
        records = str_from(records, len);
    }
    return true;
}

static bool write_partitioned(StagedSink *self, Str encoded, Error *err) {
    for (ByteReader in = {encoded}; in.rest.len;) {
        Str folder = read_sized(&in);
        Str record = read_sized(&in);
        if (in.failed) return error_set(err, ERR_DAMAGED, "the rows kept for %s cannot be read", self->stage.root);
        if (!write_records(self, folder, record, err)) return false;
    }
    return true;
}

static bool staged_write(Sink *sink, Str encoded, Error *err) {
    StagedSink *self = (StagedSink *)sink;
    if (encoded.len && self->stage.ended)
        return error_set(err, ERR_CHANGED, "the job has already written its whole result to %s",
                         self->spec.single ? self->spec.single : self->spec.folder);
    bool ok =
        self->spec.partitioning ? write_partitioned(self, encoded, err) : write_records(self, STR(""), encoded, err);
    note_complete(self);
    return ok;
}

/* No reader waits for a hidden file. */
static bool staged_flush(Sink *sink UNUSED, Error *err UNUSED) { return true; }

/* What has happened since the last roll is at the end of each list. */
static void tell_time(Stage *stage, Timestamp now) {
    Part *part = TAILQ_LAST(&stage->open, PartList);
    for (; part && part->opened_at == TIME_NEVER; part = TAILQ_PREV(part, PartList, by_age)) part->opened_at = now;
    part = TAILQ_LAST(&stage->written, PartList);
    for (; part && part->written_at == TIME_NEVER; part = TAILQ_PREV(part, PartList, by_write)) part->written_at = now;
}

static bool roll_due(StagedSink *self, Timestamp now, Error *err) {
    Stage *stage = &self->stage;
    tell_time(stage, now);
    while (!TAILQ_EMPTY(&stage->open)) {
        Part *oldest = TAILQ_FIRST(&stage->open), *quietest = TAILQ_FIRST(&stage->written);
        Timestamp old_at = oldest->opened_at + self->spec.rolling.rollover_interval;
        Timestamp quiet_at = quietest->written_at + self->spec.rolling.inactivity_interval;
        if (MIN(old_at, quiet_at) > now) {
            self->sink.roll_at = MIN(old_at, quiet_at);
            break;
        }
        if (!stage_complete(stage, old_at <= now ? oldest : quietest, err)) return false;
    }
    return true;
}

static bool roll_whole_result(StagedSink *self, Error *err) {
    Stage *stage = &self->stage;
    if (stage->ended) return true;
    if (!stage_complete_all(stage, err) || !stage_check_target(stage, err)) return false;
    stage_end(stage, self->emptied);
    return true;
}

static bool staged_roll(Sink *sink, Roll which, Timestamp now, Error *err) {
    StagedSink *self = (StagedSink *)sink;
    sink->roll_at = TIME_NEVER;
    bool ok = stage_is_all_or_nothing(&self->stage) ? which != ROLL_END || roll_whole_result(self, err)
              : which == ROLL_DUE                   ? roll_due(self, now, err)
                                                    : stage_complete_all(&self->stage, err);
    note_complete(self);
    return ok;
}

static bool staged_publish(Sink *sink, Error *err) {
    StagedSink *self = (StagedSink *)sink;
    self->wants_saving = false;
    bool ok = !may_publish(&self->stage) || stage_publish(&self->stage, err);
    note_complete(self);
    return ok;
}

static bool staged_save(Sink *sink, Buf *out, Error *err) { return stage_save(&((StagedSink *)sink)->stage, out, err); }

static bool staged_restore(Sink *sink, Str saved, Error *err) {
    StagedSink *self = (StagedSink *)sink;
    Stage *stage = &self->stage;
    if (!stage_restore(stage, saved, self->delivery != EXACTLY_ONCE, err) || !staged_publish(sink, err)) return false;
    if (!stage_is_all_or_nothing(stage) && !TAILQ_EMPTY(&stage->open)) sink->roll_at = TIME_BEGINNING;
    if (saved.len) return true;
    if (stage->single) return begin_file(self, STR(""), err) != NULL;
    sink->has_complete = self->wants_saving = stage->lasting && stage->overwrite;
    /* A folder that cannot be written is reported now, not when the first row comes. */
    Part *trial = stage_create(stage, STR(""), err);
    return trial && stage_discard(stage, trial, err) && disk_sync_folder(stage->disk, stage->root, err);
}

static bool staged_finish(Sink *sink, Error *err) { return stage_remove_replaced(&((StagedSink *)sink)->stage, err); }
static void staged_close(Sink *sink) { stage_free(&((StagedSink *)sink)->stage); }

static const SinkType staged_sink = {.encode = staged_encode,
                                     .write = staged_write,
                                     .flush = staged_flush,
                                     .finish = staged_finish,
                                     .close = staged_close,
                                     .roll = staged_roll,
                                     .publish = staged_publish,
                                     .save = staged_save,
                                     .restore = staged_restore};

static bool find_emptied(Arena *arena, StagedSink *self, const PlanTable *declared, Error *err) {
    Buf folder = {.arena = arena};
    if (!self->spec.partitioning) self->emptied = STR("");
    if (!self->spec.partitioning || !declared->overwritten) return true;
    bool ok = partitioning_write_folder(self->spec.partitioning, declared->overwritten, 0, &folder, err);
    self->emptied = buf_str(&folder);
    return ok;
}

static const char *typical_part(Arena *arena, const Stage *stage) {
    Buf path = {.arena = arena};
    buf_puts(&path, stage->root);
    for (size_t i = 0; i < stage->depth; i++) buf_puts(&path, "/column=value");
    buf_putc(&path, '/');
    put_published_name(&path, &stage->namer, 0, stage->extension);
    return buf_cstr(&path);
}

Sink *staged_sink_open(Arena *arena, const TableSpec *table, const StagedSpec *spec, Error *err) {
    const FormatType *format = spec->encoder->type;
    StagedSink *self = ARENA_NEW(arena, StagedSink);
    self->sink = (Sink){&staged_sink, .file = spec->single, .roll_at = TIME_NEVER};
    self->spec = *spec;
    if (spec->single) self->spec.rolling.file_size = INT64_MAX;
    self->delivery = table->declared ? table->declared->delivery : EXACTLY_ONCE;
    self->stage = (Stage){.disk = table->disk,
                          .root = spec->folder,
                          .depth = spec->partitioning ? table->declared->partition_key_count : 0,
                          .extension = {format->extensions, strcspn(format->extensions, "|")},
                          .single = spec->single,
                          .mode = spec->mode,
                          .overwrite = spec->overwrite};
    Buf header = {.arena = arena};
    if (format->header) format->header(spec->encoder, &header);
    self->header = buf_str(&header);
    if (stage_init(&self->stage, table->identity, err) && find_emptied(arena, self, table->declared, err) &&
        (table->identity.len || staged_restore(&self->sink, (Str){0}, err))) {
        if (!spec->single) self->sink.typical_part = typical_part(arena, &self->stage);
        return &self->sink;
    }
    staged_close(&self->sink);
    return NULL;
}
