/* topic_edits.h: the topics that a write adds, drops and configures. They become changes only when it commits, since
 * other writes may add or drop the same topics meanwhile. */
#pragma once

#include "log/parts.h"

typedef struct TopicEdits TopicEdits;

TopicEdits *topic_edits_new(Log *log);
void topic_edits_free(TopicEdits *self);

bool topic_edits_add(TopicEdits *self, Str name, const TopicConfig *config, Error *err);
void topic_edits_drop(TopicEdits *self, Topic *topic);
void topic_edits_configure(TopicEdits *self, Topic *topic, const TopicConfig *config);
bool topic_edits_put(TopicEdits *self, Buf *changes, Error *err);

bool topic_is_there(const Topic *topic, Error *err); /* fails if it has been dropped */
