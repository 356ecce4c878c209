/* wait.h: which watermark an operator needs before it acts on a row, and from which on it finds the row late. */
#pragma once

#include "plan/plan.h"

typedef enum {
    WAIT_NONE, /* it acts at once, though it may judge the row */
    WAIT_WINDOW,
    WAIT_SESSION,
    WAIT_TURN,     /* for all rows up to its time */
    WAIT_VERSION,  /* of a temporal join */
    WAIT_PARTNERS, /* of an interval or window join */
    WAIT_END,      /* of the input */
} WaitKind;

typedef struct {
    WaitKind kind;
    Timestamp first, last; /* the watermarks at which it first and last acts; TIME_NEVER if no window takes the row */
    bool strict;           /* those are a microsecond after a time that the watermark must pass */
    bool early;            /* its results show the row meanwhile */
    Timestamp on_time;     /* the last watermark at which the row is not late at all; TIME_NEVER if it never is */
    Timestamp start, end;  /* of the first window, on its own clock; TIME_NEVER where not known */
} Wait;

/* The column of that input which holds the time that the node goes by. False if it has none. */
bool wait_column(const PlanNode *node, size_t input, size_t *column);
/* For a row with `time` in that column. The windows that had expired by `watermark` are left out. */
Wait wait_for(const PlanNode *node, size_t input, Timestamp time, Timestamp watermark);
