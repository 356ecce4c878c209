/* queue_options.h: the arguments of a queue, under the names that RabbitMQ gives them. */
#pragma once

#include "base/option.h"
#include "broker/router/queue.h"

/* OPTION_DURATION and OPTION_SIZE are integers, of milliseconds and bytes. A name lacks its "x-". */
extern const Option queue_arguments[];

/* `out` points into `arguments`. One that begins with "x-" and is unknown is ERR_UNSUPPORTED; others mean nothing. */
bool queue_options_read(Str arguments, QueueOptions *out, Error *err);
const char *queue_options_difference(const QueueOptions *a, const QueueOptions *b); /* the first one's name, or NULL */
