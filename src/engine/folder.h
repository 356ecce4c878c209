/* folder.h: what a script's state folder and a server's data folder have in common: a log, and beside it a folder that
 * holds each job's snapshots. */
#pragma once

#include "log/log.h"

/* Raise it when the planner gives some SQL other operators than before, and go on planning that SQL in the old way for
 * a job that has the old number. */
enum { PLAN_VERSION = 1 };
enum { STREAMS_PER_JOB = 1 << 16 }; /* so far apart are jobs' identities */

typedef struct {
    const char *name, *flag; /* for messages */
    const char *jobs;        /* the folder of snapshots, whose name tells the kinds apart */
} FolderKind;

extern const FolderKind state_folder_kind, data_folder_kind;

bool file_names_hold(const FileNames *names, const char *name);
bool folder_may_be_used(Arena *arena, Disk *disk, const char *path, const FolderKind *kind, Error *err);
bool folder_new_identity(Clock *clock, uint64_t *identity, Error *err);
/* For either kind. It changes nothing. */
bool folder_check(Disk *disk, const char *path, const Findings *findings, LogTotals *totals, Error *err);
