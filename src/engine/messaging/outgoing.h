/* outgoing.h: reads a table's records or a view's changes as the messages that 'publish' makes of them.
 * It is for the loop's thread, and takes the hub's lock for itself. */
#pragma once

#include "broker/router/message.h"
#include "engine/messaging/template.h"
#include "engine/parts.h"

typedef struct OutgoingReader OutgoingReader;

typedef struct {
    Message message; /* with its key, but no exchange, origin or qos */
    int64_t end;     /* the offset at which to go on after it; 0 if the next must be published along with it */
} Outgoing;

/* It is good until the next read. */
typedef struct {
    Outgoing *items;
    size_t count;
    int64_t end;
    bool passes_over; /* a record that is no row of its table */
} Outgoings;

/* For the object as it now is, with the partitions that it now has. It borrows the template. */
OutgoingReader *outgoing_open(Database *database, const Object *object, const Template *subject, Error *err);
void outgoing_close(OutgoingReader *self);
/* Some of what lies from `from` up to `until`, which is a stable end. */
bool outgoing_read(OutgoingReader *self, uint32_t partition, int64_t from, int64_t until, Outgoings *out, Error *err);

/* A record replaces or deletes its key's row, and does not say what that row was. */
bool table_replaces_rows(const PlanTable *table);
