/* table_check.h: a table's options as a server takes them: a topic unless it names a connector, its path confined, and
 * its secrets filled in. */
#pragma once

#include "engine/catalog/binding.h"

TableService table_service_of(Binding *binding);
bool is_over_topic(const Settings *settings);
