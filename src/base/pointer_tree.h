/* pointer_tree.h: a Tree whose values are pointers, for what is found by name and never stored. */
#pragma once

#include "base/tree.h"

static inline void *pointer_at(const Heap *heap, Ref entry) {
    return entry ? *(void *const *)tree_value(heap, entry) : NULL;
}

/* These two give NULL if there is none. */
static inline void *pointer_find(const Heap *heap, Tree tree, Str key) {
    return pointer_at(heap, tree_find(heap, tree, key));
}
static inline void *pointer_after(const Heap *heap, Tree tree, Str key) {
    return pointer_at(heap, tree_after(heap, tree, key));
}

static inline Ref pointer_put(Heap *heap, Tree *tree, Str key, void *pointer) {
    Ref entry = tree_insert(heap, tree, key, sizeof pointer, NULL);
    *(void **)tree_value_mut(heap, entry) = pointer;
    return entry;
}
