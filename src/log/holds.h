/* holds.h: how far a reader may go who must see each transaction whole, across partitions, and in the order of offsets.
 *
 * An open transaction holds back each of its partitions from its first record there. One that commits while any of its
 * records is held is then held as a whole: whoever held that record takes over all that it held. So only open
 * transactions hold anything, and what is remembered does not grow with the number of those that wait behind them. */
#pragma once

#include "log/log.h"

typedef struct {
    Topic *topic;
    uint32_t partition;
} Place;

/* What an open transaction holds, from its first record on. It is good until the next commit. */
typedef struct {
    int64_t producer;
    Timestamp began, since; /* the second is earlier if it has taken over from one that began earlier */
    Buf topics, places;     /* Topic * and Place, each once */
    bool is_heir;           /* only while a commit is applied */
} Hold;

const Hold *log_hold_of(const Log *log, int64_t producer); /* or NULL */
const Buf *log_holds(const Log *log);                      /* Hold * */

/* Nothing before it is held. It never goes back, and like the extent's end it may be past what is synced. */
int64_t topic_whole_end(const Topic *topic, uint32_t partition);

/* Appends a marker wherever the producer's transaction has records, and ends its hold. */
bool log_end_transaction(const Log *log, LogWrite *write, Producer producer, bool commits, Error *err);
/* Just before the commit: what it appends to these places is to be seen as one. */
void log_tie(LogWrite *write, const Place places[], size_t count);
