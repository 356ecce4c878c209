/* key_tree.h: an exchange's bindings, arranged by the words of their keys, so that routing looks only at those that
 * match. A node is there while it or one below it has a binding. */
#pragma once

#include "broker/router/exchange.h"

typedef enum { WORD_LITERAL, WORD_ANY_ONE, WORD_ANY_NUMBER } WordKind;

struct KeyNode {
    KeyNode *parent;
    WordKind kind;
    Ref entry;             /* a literal's, among its parent's */
    Tree literals;         /* to KeyNode * */
    KeyNode *one, *number; /* the wildcards that follow it */
    uint64_t step;         /* the last of a search that reached it */
    LIST_HEAD(, RouterBinding) bindings;
};

KeyNode *key_node_below(Heap *heap, KeyNode *node, WordKind kind, Str word); /* it is made if need be */
void key_node_prune(Heap *heap, KeyNode *node);                              /* it has lost a binding. A root stays */
KeyNode *key_node_literal(const Heap *heap, const KeyNode *node, Str word);  /* or NULL */

/* What searches reuse. A zeroed one is ready. */
typedef struct {
    Buf found, next; /* KeyNode * */
    uint64_t step;
} KeySearch;

/* Leaves in `found` each node that a key of dotted words reaches. It costs at most words times nodes. */
void key_tree_search(const Heap *heap, KeyNode *root, Str key, KeySearch *search);
