/* producer_ids.h: the numbers that tell producers apart. None is given twice. It needs the hub's lock. */
#pragma once

#include "log/log.h"

/* At most one for each write. It is the producer's once that is synced. */
int64_t producer_id_issue(const Log *log, LogWrite *write);
bool producer_ids_check(const Log *log, Error *err); /* what is stored */
