/* rebuild_owed.c: starts the rebuilds of views that are stale, since one that they read has been replaced. */
#include "engine/jobs/rebuild_parts.h"

/* One whose rebuild has failed waits for RESUME, and lets cuts pass meanwhile. */
static bool is_owed(const Object *object) {
    return object->definition.stale && object->runner && !object->runner->failure;
}

/* A stale view lets no cut pass, so none that is made from it, however remotely, can be rebuilt before it. */
static const Object *next_owed(const Database *database) {
    const Object *found = NULL, *before;
    hub_lock((Hub *)&database->hub);
    do {
        before = found;
        EACH_OBJECT(object, &database->directory) {
            if (is_owed(object) && (!found || feed_stems_from(found->feed, object->feed))) found = object;
        }
    } while (found != before);
    hub_unlock((Hub *)&database->hub);
    return found;
}

bool rebuild_is_owed(const Database *database) { return next_owed(database); }

static void rebuild_owed(Waiter *waiter) {
    Database *database = OWNER_OF(waiter, Database, rebuilder);
    const Object *view = database->rebuild || database->closing ? NULL : next_owed(database);
    if (!view) return;
    Error err;
    Definition definition;
    Replacement replacement = {&definition, .who = &(Principal){LOGIN_OPERATOR, STR("weir")}};
    Binding *binding = dependent_replan(database, view, NULL, (Str){0}, &definition, &replacement.plan, &err);
    definition.job = database->next_id++;
    bool ok = binding && rebuild_new(database, view, &replacement, &binding->statement->settings, &err);
    binding_free(binding);
    hub_lock(&database->hub);
    if (!ok && view->runner->busy) hub_alert_at(&database->hub, waiter, clock_now() + LOOK_MICROS);
    if (!ok && !view->runner->busy) runner_fail(view->runner, &err);
    hub_unlock(&database->hub);
}

void rebuilds_watch(Database *database) {
    database->rebuilder.act = rebuild_owed;
    hub_lock(&database->hub);
    BUF_PUSH(&database->observers, Waiter *, &database->rebuilder);
    hub_alert(&database->hub, &database->rebuilder);
    hub_unlock(&database->hub);
}
