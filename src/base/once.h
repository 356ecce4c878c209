/* once.h: work that the process needs done once, such as loading a library, and that may be tried again if it fails. */
#pragma once

#include "base/error.h"

/* Any thread may call it. `*is_done` starts as false, and is for this alone. `work` must not call it. */
bool succeed_once(bool *is_done, bool (*work)(Error *err), Error *err);
