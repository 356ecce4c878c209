/* records.h: rows as the entries (staged.h) of a table's topic or of a view's two. Any threads may encode at once. */
#pragma once

#include "connector/connector.h"
#include "engine/storage/staged.h"

typedef struct TableEncoder TableEncoder;

/* The table's row may end in the columns that its changelog adds. */
const TableEncoder *table_encoder_new(Arena *arena, const TableSpec *table, Error *err);
bool table_encode(const TableEncoder *encoder, const Batch *rows, Arena *scratch, Buf *out, Error *err);

typedef struct ViewEncoder ViewEncoder;
typedef enum { VIEW_CHANGES = 1, VIEW_PUBLISHED = 2 } ViewTopics;

const ViewEncoder *view_encoder_new(Arena *arena, const Shape *shape);
/* The rows have the shape's columns, and perhaps watermarks. `ops` is NULL if they are all inserts. */
void view_encode(const ViewEncoder *encoder, unsigned topics, const Batch *rows, const ChangeOp ops[], Arena *scratch,
                 Buf *out);
void changes_encode(const Shape *shape, const Batch *rows, const ChangeOp ops[], Arena *scratch,
                    Buf *out); /* VIEW_CHANGES */
bool mark_stage(Staged *staged, Feed *view, Timestamp watermark, Error *err);
ChangeOp change_op_named(Str name);
