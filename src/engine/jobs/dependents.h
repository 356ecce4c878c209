/* dependents.h: whether a view can be replaced, given its history and those who read it. For the loop's thread. */
#pragma once

#include "engine/jobs/restatement.h"
#include "engine/jobs/runner.h"

/* A reader takes corrections as they come if the view updates its rows anyway, stays as it is, and the reader waits for
 * no time. Any other is rebuilt, which only a materialized view can be. */
bool reader_takes_corrections(const Object *reader, const Object *view, Str new_shape);
bool object_reads(const Object *reader, const Object *view);
/* Refuses if a reader that would have to be rebuilt, or a reader of that, cannot be. */
bool dependents_allow(Database *database, const Object *view, Str new_shape, Error *err);

/* `starts` are those of `plan`. It refuses unless the topics still hold all that the old job read, or all that a
 * restatement into that shape needs, if there is one. Where `options` says that a table begins at the latest offset,
 * that is where the old job began. */
bool history_allows(const Definition *old, const Plan *plan, const Settings *options, Start starts[],
                    Restatement *restatement, const Shape *shape, Error *err);
/* For a view that keeps some of its old rows: its history begins where theirs did. The job must have a snapshot before
 * it is opened from this definition. */
void history_inherit(const Definition *old, Definition *new);
/* The view's definition, with the shapes that its inputs now have, or that `input` is about to. It sets `plan`, which
 * lives as long as the binding. NULL if it cannot be planned so, or would have other columns. */
Binding *dependent_replan(Database *database, const Object *dependent, const Object *input, Str input_shape,
                          Definition *out, const Plan **plan, Error *err);
