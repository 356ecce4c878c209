/* memory.h: the cap on a job's state. */
#pragma once

#include "operator/op.h"

/* Fails if the operators, which all have state, hold more than `cap` bytes together. The error names the largest. */
bool memory_check(const Op *const ops[], size_t count, size_t cap, const char *option, Error *err);
