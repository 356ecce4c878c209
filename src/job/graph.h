/* graph.h: a job's operators, from its readers to its writers, and one step through them. */
#pragma once

#include "job/reports.h"
#include "job/writer.h"

struct Graph {
    const JobConfig *config;
    JobStats *stats;
    Runtime runtime;
    Intake intake;
    Reports reports;
    Op **ops; /* each after its inputs */
    size_t op_count;
    Writers writers;
    Outlets outlets;
};

/* The sources come first, since a recovery may change their partitions and the rest depends on those. Call graph_close
 * even if these fail. */
bool graph_open_sources(Graph *graph, Arena *arena, const Plan *plan, const JobConfig *config, JobStats *stats,
                        Error *err);
bool graph_build(Graph *graph, const Plan *plan, Error *err);
void graph_add_op(Graph *graph, Op *op, Op **inputs, size_t count); /* for a caller that builds it by hand */
void graph_close(Graph *graph);

bool graph_finish_step(Graph *graph, Error *err); /* all that comes after intake_decode and the readers' promises */
void graph_rest(Graph *graph);                    /* between steps: gives back the memory that only a step needs */
size_t graph_state_bytes(const Graph *graph);

/* All that one step leaves for the next, but for the sources. Restoring fails the reader if it does not fit. */
void graph_save(Graph *graph, Image *image);
void graph_restore(Graph *graph, ImageReader *reader);
