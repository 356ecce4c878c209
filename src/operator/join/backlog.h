/* backlog.h: rows that an operator is not ready for, kept in the order in which they came. */
#pragma once

#include "operator/exchange.h"

typedef struct {
    Exchange exchange;
    const Type *row;
    Heap heap;
    Ref first, last;
} Backlog;

void backlog_init(Backlog *backlog, Runtime *runtime, const Type *row);
void backlog_free(Backlog *backlog);
void backlog_rest(Backlog *backlog);
void backlog_save(Backlog *backlog, Image *image);
void backlog_restore(Backlog *backlog, ImageReader *reader);
void backlog_push(Backlog *backlog, Lane *lane, const Batch *rows);
void backlog_absorb(Backlog *backlog);
/* Pushes all rows to that input of `op`, which absorbs them a round at a time. */
bool backlog_release(Backlog *backlog, Op *op, size_t input, Error *err);
