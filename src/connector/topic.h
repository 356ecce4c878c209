/* topic.h: the options of a table over one of a server's own topics. The server reads and writes those itself. */
#pragma once

#include "format/format.h"

enum { MOST_PARTITIONS = 10000 };

typedef enum { START_EARLIEST, START_LATEST, START_AT_TIME, START_AT_OFFSETS } StartMode;

typedef struct {
    int mode; /* StartMode, or -1 */
    int64_t millis;
    Str offsets;
} StartOptions;

typedef struct {
    int64_t partitions;
    int64_t retention, retention_bytes; /* -1 for no limit */
    int64_t max_lag;                    /* in records; 0 for no limit */
} TopicOptions;

typedef struct {
    Str subjects, publish;
    bool retains;
} CrossingOptions;

extern const Option start_options[], topic_options[], crossing_options[];
extern const Option *const publish_options; /* those of the last that a view has too */

/* A record's value is the row's one column. It has no functions, since it has no meaning outside a record. */
extern const FormatType format_raw;
const FormatType *topic_format(const Settings *settings); /* of a table that has been checked */

/* Checks that they go together. */
bool start_options_read(const Settings *settings, StartOptions *out, Error *err);
/* Sets the offsets that 'scan.startup.specific-offsets' names, and leaves the others. */
bool start_offsets_read(const Settings *settings, int64_t offsets[], size_t partition_count, Error *err);
