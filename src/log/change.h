/* change.h: the changes that a commit is made of, and what they do to a log. A checkpoint is the changes that make the
 * log from nothing, so committing, replaying and loading are all the same thing. */
#pragma once

#include "log/parts.h"

void put_topic_change(Buf *out, Str name, const TopicConfig *config);
void put_config_change(Buf *out, const Topic *topic, const TopicConfig *config);
void put_drop_change(Buf *out, const Topic *topic);
void put_value_change(Buf *out, Str name, Str value);
/* The last segment has grown, or is new. `last_bytes` are those of it that are not in its file. */
void put_segment_change(Buf *out, const Partition *partition, const SegmentInfo *info, Str last_bytes);
void put_bounds_change(Buf *out, const Partition *partition, int64_t start, Timestamp watermark);
/* The first `replaced` segments give way to `segments`, a list of Segment *. */
void put_compaction_change(Buf *out, const Partition *partition, size_t replaced, const Buf *segments);
void put_whole_log(Buf *out, const Log *log);

/* Parts of changes. */
void put_partition(Buf *out, uint8_t kind, const Partition *partition);
Partition *read_partition(const Log *log, ByteReader *in); /* or NULL */
int64_t read_natural(ByteReader *in);

/* False if they make no sense. Segments go on pointing into `changes`. */
bool changes_apply(Log *log, Str changes, uint64_t commit);
