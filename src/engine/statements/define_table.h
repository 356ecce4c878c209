/* define_table.h: a table's options, kept true when its topic is changed from outside SQL. */
#pragma once

#include "engine/catalog/amendment.h"

void table_follow_topic(Amendment *amendment, const Object *table, const TopicConfig *config, Str user);
