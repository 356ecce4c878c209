/* corrections.h: the changes that turn a view's old rows into its new ones, staged for its two topics. */
#pragma once

#include "engine/storage/records.h"

typedef struct {
    uint64_t added, removed, changed;
    int64_t records; /* among the view's changes, with the closing mark */
} Corrections;

/* If the two do not share their columns and key, every old row goes and every new one comes. */
bool corrections_stage(const Contents *old, const Contents *new, unsigned topics, Feed *view, Staged *into,
                       Corrections *counts, Error *err);
