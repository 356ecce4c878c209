/* log_store.h: a job's store in a log. Job N's streams are the partitions of the topic "job/N", its values have names
 * that begin with "job/N/", and its snapshots are in a folder named N. */
#pragma once

#include "engine/folder.h"
#include "job/store.h"
#include "log/hub.h"

typedef struct LogWriter {
    Log *log;
    const LogConfig *config;
    LogWrite *write;    /* what has not been committed; NULL if there is nothing */
    uint64_t committed; /* the last commit */
    /* In a server, whose lock the store then takes. `commit` stands in for log_commit, and is called without it. */
    Hub *hub;
    uint64_t (*commit)(struct LogWriter *writer, LogWrite *write, Error *err);
    void (*abort)(struct LogWriter *writer); /* drops what `commit` would have added; may be NULL */
} LogWriter;

LogWrite *log_writer_write(LogWriter *writer); /* begins one if need be */
bool log_writer_commit(LogWriter *writer, Error *err);

/* Whatever the writer holds already is committed when the job is established. */
JobStore *log_store_new(Arena *arena, LogWriter *writer, const FolderKind *kind, uint64_t job);
Str job_topic_name(Arena *arena, uint64_t job);
const char *job_folder_name(Arena *arena, const char *folder, const FolderKind *kind, uint64_t job);
