/* group_store.h: a group as values of the log. Each change of its state or its seated members is stored, so a restart
 * brings back no member that was removed or fenced, and uses no generation twice. */
#pragma once

#include "broker/group.h"
#include "log/log.h"

/* Commits what has changed, if anything. What fails stays to be stored. */
bool group_store(Group *group, Str name, Log *log, Error *err);
void group_erase(Str name, const Log *log, LogWrite *write);

/* `find` gives the group of that name, which is zeroed at first. Call group_resume on each afterwards. */
bool group_load_all(const Log *log, Group *(*find)(void *context, Str name), void *context, Error *err);
