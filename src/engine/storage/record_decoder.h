/* record_decoder.h: a topic's records as a table's rows. Whatever a record holds, it is decoded by itself, and is
 * either used or bad. Only Debezium's tombstones are neither. */
#pragma once

#include "connector/connector.h"

const Decoder *record_decoder_new(Arena *arena, const TableSpec *table, const FormatType *format, Error *err);
/* Sets the data and layout of a chunk that has its stamps. One without any needs neither. */
void record_decoder_prepare(const Decoder *decoder, Arena *arena, Chunk *chunk);
