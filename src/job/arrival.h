/* arrival.h: what becomes of decoded rows because of where and when they arrived. */
#pragma once

#include "job/intake.h"

/* Just after decoding: puts in the columns that the names of a PARTITIONED BY table's folders give. */
void arrival_add_folders(Piece *piece, Arena *arena);
/* Appends the table's metadata columns to the stored ones. It rejects a row whose key or headers they cannot hold. */
bool arrival_add_metadata(const Piece *piece, Lane *lane, Batch *rows);
const Timestamp *arrival_of_rows(const void *intake, const Lane *lane, const Batch *rows); /* for Runtime.arrivals */
/* Rejects the rows that are dated beyond 'max-future', and leaves the others. */
bool arrival_check_times(const Piece *piece, Lane *lane, Batch *rows);
