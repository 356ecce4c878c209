/* template.h: the subject of a 'publish', such as alerts/{room}. A value stays within its level whatever it holds, and
 * SUBJECT_LEVEL gives it back. */
#pragma once

#include "base/option.h"
#include "column/batch.h"

typedef struct {
    Str before, column, after; /* without a column, whose .data is then NULL, `before` is all of it */
} TemplateLevel;

/* A zeroed one stands for none. */
typedef struct {
    Str text;
    TemplateLevel *levels;
    size_t count;
} Template;

bool template_parse(Arena *arena, const Setting *setting, Template *out, Error *err); /* it borrows from the setting */
Str template_as_filter(Arena *arena, const Template *self);                           /* with + for each column */
bool template_may_match(const Template *self, Str filter);                            /* some of its subjects do */

/* The place in the row of each level's column, all of which the row has. */
const size_t *template_find_columns(Arena *arena, const Template *self, const Type *row);
/* A row's subject, as a key on amq.topic. */
Str template_fill(Arena *arena, const Template *self, const size_t columns[], const Batch *rows, size_t row);
