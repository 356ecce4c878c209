/* probe.h: a route's own operators, with a probe before each that notes what it sees of one row. A probe drops the
 * other rows, unless an operator after it needs them as rivals. They all run on one thread. */
#pragma once

#include "engine/trace/trace.h"
#include "job/graph.h"

/* Adds them to the graph, after a scan of `reader`. Returns a Sighting for each stop, which they fill. */
Sighting *probes_add(const Trace *trace, const Route *route, Graph *graph, Reader *reader);
/* What the operators tell of late and rejected rows then goes to the probes, and is not counted. */
void probes_take_reports(Graph *graph);
void probes_reject(const Reader *reader, Str error); /* the record could not be read */
void probes_finish(const Reader *reader);
