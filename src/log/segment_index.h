/* segment_index.h: where in a segment to start looking for an offset or a time. It is made from the frames when it is
 * first needed, and a full segment's is kept in a file to spare that. Nothing is lost with that file. */
#pragma once

#include "log/segment.h"

/* Comes before either of the next two. A file that is of no use then counts as none. */
bool index_update(Segment *segment, Error *err);
uint64_t index_find_offset(const Segment *segment, int64_t offset);
uint64_t index_find_time(const Segment *segment, int64_t time);
void index_forget(Segment *segment);
/* Whether it is worth bringing up to date now, which then reads no file. */
bool index_lags_in_memory(const Segment *segment);

bool index_is_worth_storing(const Segment *segment);
bool index_store(Segment *segment, Error *err);
bool index_check_file(Segment *segment, uint64_t *bytes, Error *err); /* against the frames */
