/* names.h: finds a name among many in constant time, in exact case first and then in any.
 * Names are borrowed, and numbered in the order in which they are added. Start with {.arena = arena}. */
#pragma once

#include "base/arena.h"

typedef struct NameSlot NameSlot;

typedef struct {
    Arena *arena;
    Str *few;                 /* the names themselves, until there are more than a few */
    NameSlot *exact, *folded; /* and from then on, two hash tables */
    size_t capacity, count;
} NameIndex;

/* Better matches are greater. */
typedef enum { NAME_ABSENT, NAME_OTHER_CASE, NAME_EXACT } NameFit;

typedef struct {
    NameFit fit;
    size_t number;  /* of the first name that fits so well */
    bool ambiguous; /* another name fits as well */
} NameMatch;

void name_index_add(NameIndex *index, Str name);
NameMatch name_index_find(const NameIndex *index, Str name);
