/* definition.c: the stored form. Numbers without a width are varints.
 *
 *     definition  version = 1  plan version  kind:u8  id  name:sized  owner:sized  comment:sized  flags  comments:pairs
 *                 count  (time:i64  user:sized  SQL:sized)...
 *                 count  (kind:u8  id  name:sized  text:sized  trusted:u8)...
 *                 job  settings:pairs  count  (table  count  (offset  judged_from  listed_from)...)...
 *                 late_from  rejected_from  shape:sized  job_since  shape_since
 *     pairs       count  (key:sized  value:sized)...
 *     flags       1 trusted, 2 has a topic, 4 owns it, 8 paused, 16 stale, 32 restated in part */
#include "engine/catalog/definition.h"

#include "base/bytes.h"
#include "engine/folder.h"

enum { VERSION = 1 };
enum { TRUSTED = 1, HAS_TOPIC = 2, OWNS_TOPIC = 4, PAUSED = 8, STALE = 16, RESTATED_IN_PART = 32 };

const char *object_kind_name(ObjectKind kind) {
    static const char *const names[] = {"table", "view", "materialized view", "job", "function", "macro"};
    return names[kind - OBJECT_TABLE];
}

void put_pairs(Buf *out, const Settings *pairs) {
    put_varint(out, pairs->count);
    for (size_t i = 0; i < pairs->count; i++) {
        put_sized(out, pairs->items[i].key);
        put_sized(out, pairs->items[i].value);
    }
}

Settings read_pairs(Arena *arena, ByteReader *in) {
    Settings pairs = {.count = read_item_count(in)};
    pairs.items = ARENA_ARRAY(arena, Setting, pairs.count);
    for (size_t i = 0; i < pairs.count; i++) {
        pairs.items[i].key = read_sized(in);
        pairs.items[i].value = read_sized(in);
    }
    return pairs;
}

static ObjectKind read_kind(ByteReader *in) {
    uint8_t kind = read_u8(in);
    in->failed |= kind < OBJECT_TABLE || kind > OBJECT_MACRO;
    return kind;
}

static void put_history(Buf *out, const Definition *self) {
    put_varint(out, self->revision_count);
    for (size_t i = 0; i < self->revision_count; i++) {
        put_i64(out, self->revisions[i].time);
        put_sized(out, self->revisions[i].user);
        put_sized(out, self->revisions[i].sql);
    }
}

static void read_history(Arena *arena, ByteReader *in, Definition *self) {
    self->revision_count = read_item_count(in);
    self->revisions = ARENA_ARRAY(arena, Revision, self->revision_count);
    for (size_t i = 0; i < self->revision_count; i++) {
        self->revisions[i].time = read_i64(in);
        self->revisions[i].user = read_sized(in);
        self->sql = self->revisions[i].sql = read_sized(in);
    }
}

static void put_uses(Buf *out, const Definition *self) {
    put_varint(out, self->use_count);
    for (size_t i = 0; i < self->use_count; i++) {
        put_u8(out, self->uses[i].kind);
        put_varint(out, self->uses[i].id);
        put_sized(out, self->uses[i].name);
        put_sized(out, self->uses[i].text);
        put_u8(out, self->uses[i].trusted);
    }
}

static void read_uses(Arena *arena, ByteReader *in, Definition *self) {
    self->use_count = read_item_count(in);
    self->uses = ARENA_ARRAY(arena, ObjectUse, self->use_count);
    for (size_t i = 0; i < self->use_count; i++) {
        self->uses[i].kind = read_kind(in);
        self->uses[i].id = read_varint(in);
        self->uses[i].name = read_sized(in);
        self->uses[i].text = read_sized(in);
        self->uses[i].trusted = read_u8(in);
    }
}

Start start_new(Arena *arena, uint64_t table, size_t count) {
    return (Start){table, ARENA_ARRAY(arena, int64_t, count), count, ARENA_ARRAY(arena, int64_t, count),
                   ARENA_ARRAY(arena, int64_t, count)};
}

static void put_job(Buf *out, const Definition *self) {
    put_varint(out, self->job);
    put_pairs(out, &self->settings);
    put_varint(out, self->start_count);
    for (size_t i = 0; i < self->start_count; i++) {
        const Start *start = &self->starts[i];
        put_varint(out, start->table);
        put_varint(out, start->count);
        for (size_t p = 0; p < start->count; p++) {
            put_varint(out, (uint64_t)start->offsets[p]);
            put_varint(out, (uint64_t)start->judged_from[p]);
            put_varint(out, (uint64_t)start->listed_from[p]);
        }
    }
    put_varint(out, (uint64_t)self->late_from);
    put_varint(out, (uint64_t)self->rejected_from);
    put_sized(out, self->shape);
    put_varint(out, (uint64_t)self->job_since);
    put_varint(out, (uint64_t)self->shape_since);
}

static void read_job(Arena *arena, ByteReader *in, Definition *self) {
    self->job = read_varint(in);
    self->settings = read_pairs(arena, in);
    self->start_count = read_item_count(in);
    self->starts = ARENA_ARRAY(arena, Start, self->start_count);
    for (Start *start = self->starts; start < self->starts + self->start_count; start++) {
        uint64_t table = read_varint(in);
        *start = start_new(arena, table, read_item_count(in));
        for (size_t p = 0; p < start->count; p++) {
            start->offsets[p] = (int64_t)read_varint(in);
            start->judged_from[p] = (int64_t)read_varint(in);
            start->listed_from[p] = (int64_t)read_varint(in);
        }
    }
    self->late_from = (int64_t)read_varint(in);
    self->rejected_from = (int64_t)read_varint(in);
    self->shape = read_sized(in);
    self->job_since = (int64_t)read_varint(in);
    self->shape_since = (int64_t)read_varint(in);
}

Str definition_encode(Arena *arena, const Definition *definition) {
    Buf out = {.arena = arena};
    put_varint(&out, VERSION);
    put_varint(&out, PLAN_VERSION);
    put_u8(&out, definition->kind);
    put_varint(&out, definition->id);
    put_sized(&out, definition->name);
    put_sized(&out, definition->owner);
    put_sized(&out, definition->comment);
    put_varint(&out, definition->trusted * TRUSTED | definition->has_topic * HAS_TOPIC |
                         definition->owns_topic * OWNS_TOPIC | definition->paused * PAUSED | definition->stale * STALE |
                         definition->restated_in_part * RESTATED_IN_PART);
    put_pairs(&out, &definition->column_comments);
    put_history(&out, definition);
    put_uses(&out, definition);
    put_job(&out, definition);
    return buf_str(&out);
}

bool definition_decode(Arena *arena, Str stored, Definition *out, Error *err) {
    ByteReader in = {stored};
    uint64_t version = read_varint(&in);
    if (version > VERSION || read_varint(&in) > PLAN_VERSION) {
        error_set(err, ERR_CHANGED, "the catalog was written by a later weir");
        return error_hint(err, "Use the weir that wrote it, or a later one.");
    }
    *out = (Definition){.kind = read_kind(&in)};
    out->id = read_varint(&in);
    out->name = read_sized(&in);
    out->owner = read_sized(&in);
    out->comment = read_sized(&in);
    uint64_t flags = read_varint(&in);
    out->trusted = flags & TRUSTED;
    out->has_topic = flags & HAS_TOPIC;
    out->owns_topic = flags & OWNS_TOPIC;
    out->paused = flags & PAUSED;
    out->stale = flags & STALE;
    out->restated_in_part = flags & RESTATED_IN_PART;
    out->column_comments = read_pairs(arena, &in);
    read_history(arena, &in, out);
    read_uses(arena, &in, out);
    read_job(arena, &in, out);
    return read_all(&in) || error_set(err, ERR_DAMAGED, "an entry of the catalog makes no sense");
}

const ObjectUse *definition_use_of(const Definition *definition, uint64_t id) {
    for (size_t i = 0; i < definition->use_count; i++)
        if (definition->uses[i].id == id) return &definition->uses[i];
    return NULL;
}

void definition_revise(Arena *arena, Definition *definition, Str user, Str sql) {
    Revision *revisions = ARENA_RAW(arena, Revision, definition->revision_count + 1);
    for (size_t i = 0; i < definition->revision_count; i++) revisions[i] = definition->revisions[i];
    revisions[definition->revision_count++] = (Revision){clock_now(), user, sql};
    definition->revisions = revisions;
    definition->sql = sql;
}
