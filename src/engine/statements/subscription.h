/* subscription.h: SUBSCRIBE. It gives a view's rows and then its changes, as they are synced. A row's `_position` is
 * where to go on from after it; of the first rows, only the last has one. */
#pragma once

#include "engine/statements/session_parts.h"

const Type *subscription_row(Binding *binding, Error *err);
Run *subscription_start(Session *session, Binding *binding, Error *err); /* takes the binding */

/* Changes as a client sees them: `_op` before the view's columns, and `_position` before that if there are any. */
const Type *changes_row(Arena *arena, const Type *row, bool with_position);
Batch changes_as_rows(Arena *arena, const Batch *rows, const ChangeOp ops[], const Column *positions);
