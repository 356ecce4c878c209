/* remote_outlet.h: an outlet's side of a courier. With a store, the job runs on while the other system is down, and its
 * output waits on disk. Without one, the job waits. */
#pragma once

#include "job/outlet.h"

bool remote_start(Outlet *outlet, Error *err);
void remote_close(Outlet *outlet);
bool remote_write(Outlet *outlet, Str record, Error *err); /* without a store */
/* Takes the courier's news, and gives it what has been synced, as far as it has room. */
bool remote_tend(Outlet *outlet, Arena *scratch, Error *err);
bool remote_has_backlog(const Outlet *outlet);  /* it does not ask the store, so a server's lock may be held */
bool remote_awaits_claim(const Outlet *outlet); /* its courier is given nothing until it has connected */
/* For ROLL_STOP it waits a moment for a courier that is doing well. For ROLL_END there must be no backlog. */
bool remote_wind_up(Outlet *outlet, Roll how, Arena *scratch, Error *err);
/* Of a job that need not be open. It is empty unless the stream's sink is in another system, and lacks some rows. */
Str remote_table_with_backlog(JobStore *store, size_t stream);
