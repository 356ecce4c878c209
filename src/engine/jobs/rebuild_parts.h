/* rebuild_parts.h: what the files of a rebuild share. */
#pragma once

#include "engine/jobs/corrections.h"
#include "engine/jobs/dependents.h"
#include "engine/jobs/rebuild.h"

enum { LOOK_MICROS = 20 * MICROS_PER_MILLI };

typedef enum { CATCHING_UP, MEETING, SWITCHING, ENDED } Phase;

struct Rebuild {
    Database *database;
    size_t holders;
    Waiter waiter;
    Task task;
    Phase phase;
    Definition definition; /* in the amendment's arena, as is all else that was copied */
    Principal who;
    Setting note;
    Str old_comment; /* as the statement found it */
    ViewOptions options;
    Restatement restatement;
    bool only_proposes, was_asked_for;
    Runner *shadow;
    Shape *shape;
    Timestamp patient_until;

    /* The worker's, while `working`, which is under the lock. */
    bool working;
    Contents before;
    Buf stale; /* Definition: the readers that must be rebuilt if anything changes */
    Amendment amendment;
    Corrections corrections;
    bool failed;
    Error failure;

    Str proposed;
    LogRecords unread; /* of those */
    Arena scratch;
};

static inline Hub *hub_of(const Rebuild *self) { return &self->database->hub; }
static inline Object *view_of(const Rebuild *self) {
    return directory_find_id(&self->database->directory, self->definition.id);
}

/* Nobody holds it but the database. `options` are those of the view's statement. */
Rebuild *rebuild_new(Database *database, const Object *view, const Replacement *replacement, const Settings *options,
                     Error *err);

/* With the lock. It takes the meeting as far as it can go now, and is true once both jobs stand still at one cut. */
bool meeting_is_reached(Rebuild *self, Runner *old);

/* A worker then compares the rows and commits. On failure it sets the rebuild's. */
bool switch_begin(Rebuild *self, const Object *view);
void switch_finish(Rebuild *self); /* once the worker has ended */
