/* partitioner.h: the partition of a record that has a key. */
#pragma once

#include "base/str.h"

uint32_t partition_of_key(Str key, uint32_t partition_count); /* as Kafka's Java client chooses it */
