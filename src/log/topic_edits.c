/* topic_edits.c: each edit is judged when it is asked for, and all are judged again at the commit. */
#include "log/topic_edits.h"

#include "log/change.h"

typedef struct {
    enum { EDIT_ADD, EDIT_DROP, EDIT_CONFIGURE } kind;
    Str name;
    Topic *topic;
    TopicConfig config;
} Edit;

struct TopicEdits {
    Log *log;
    Arena arena;
    Buf edits; /* Edit */
    Heap heap;
    Tree taken; /* from each name that the edits so far add or drop to a bool: whether a topic then has it */
};

TopicEdits *topic_edits_new(Log *log) {
    TopicEdits *self = mem_alloc(sizeof *self);
    *self = (TopicEdits){log, .edits.arena = &self->arena};
    return self;
}

void topic_edits_free(TopicEdits *self) {
    if (!self) return;
    heap_free(&self->heap);
    arena_free(&self->arena);
    free(self);
}

bool topic_is_there(const Topic *topic, Error *err) {
    return !topic->dropped ||
           error_set(err, ERR_NO_TABLE, "the topic \"%s\" has been dropped", excerpt(topic->name).text);
}

static void set_taken(TopicEdits *self, Str name, bool taken) {
    *(bool *)tree_value_mut(&self->heap, tree_insert(&self->heap, &self->taken, name, sizeof taken, NULL)) = taken;
}

static bool take_name(TopicEdits *self, Str name, Error *err) {
    Ref entry = tree_find(&self->heap, self->taken, name);
    if (entry ? *(const bool *)tree_value(&self->heap, entry) : log_topic(self->log, name) != NULL)
        return error_set(err, ERR_EXISTS, "the topic \"%s\" exists already", excerpt(name).text);
    set_taken(self, name, true);
    return true;
}

static bool is_gone(const TopicEdits *self, const Topic *topic) {
    return topic->dropped || tree_find(&self->heap, self->taken, topic->name);
}

bool topic_edits_add(TopicEdits *self, Str name, const TopicConfig *config, Error *err) {
    assert(config->retention_age >= 0);
    if (!config->partitions || config->partitions > MAX_PARTITIONS)
        return error_set(err, ERR_LIMIT, "a topic has from 1 to %d partitions", MAX_PARTITIONS);
    if (!take_name(self, name, err)) return false;
    BUF_PUSH(&self->edits, Edit, {EDIT_ADD, arena_str(&self->arena, name), NULL, *config});
    return true;
}

void topic_edits_drop(TopicEdits *self, Topic *topic) {
    if (is_gone(self, topic)) return;
    set_taken(self, topic->name, false);
    BUF_PUSH(&self->edits, Edit, {EDIT_DROP, topic->name, topic});
}

void topic_edits_configure(TopicEdits *self, Topic *topic, const TopicConfig *config) {
    assert(config->retention_age >= 0 && config->partitions >= topic->config.partitions &&
           config->partitions <= MAX_PARTITIONS);
    BUF_PUSH(&self->edits, Edit, {EDIT_CONFIGURE, topic->name, topic, *config});
}

bool topic_edits_put(TopicEdits *self, Buf *changes, Error *err) {
    tree_clear(&self->heap, &self->taken);
    BUF_EACH(Edit, edit, &self->edits) {
        if (edit->kind == EDIT_ADD) {
            if (!take_name(self, edit->name, err)) return false;
            put_topic_change(changes, edit->name, &edit->config);
        } else if (edit->kind == EDIT_CONFIGURE) {
            if (!topic_is_there(edit->topic, err)) return false;
            if (!is_gone(self, edit->topic)) put_config_change(changes, edit->topic, &edit->config);
        } else if (!is_gone(self, edit->topic)) {
            set_taken(self, edit->name, false);
            put_drop_change(changes, edit->topic);
        }
    }
    return true;
}
