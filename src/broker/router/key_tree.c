/* key_tree.c: a search follows all the ways through wildcards at once, a word at a time. */
#include "broker/router/key_tree.h"

#include "base/list.h"
#include "base/pointer_tree.h"
#include "broker/router/subject.h"

static KeyNode **wildcard_of(KeyNode *node, WordKind kind) { return kind == WORD_ANY_ONE ? &node->one : &node->number; }

KeyNode *key_node_literal(const Heap *heap, const KeyNode *node, Str word) {
    return pointer_find(heap, node->literals, word);
}

KeyNode *key_node_below(Heap *heap, KeyNode *node, WordKind kind, Str word) {
    KeyNode *child = kind == WORD_LITERAL ? key_node_literal(heap, node, word) : *wildcard_of(node, kind);
    if (child) return child;
    child = mem_alloc(sizeof *child);
    *child = (KeyNode){node, kind};
    if (kind == WORD_LITERAL)
        child->entry = pointer_put(heap, &node->literals, word, child);
    else
        *wildcard_of(node, kind) = child;
    return child;
}

void key_node_prune(Heap *heap, KeyNode *node) {
    while (node->parent && LIST_EMPTY(&node->bindings) && !node->literals.root && !node->one && !node->number) {
        KeyNode *parent = node->parent;
        if (node->kind == WORD_LITERAL)
            tree_remove(heap, &parent->literals, node->entry);
        else
            *wildcard_of(parent, node->kind) = NULL;
        free(node);
        node = parent;
    }
}

/* Any number of words may be none. */
static void reach(KeySearch *search, KeyNode *node) {
    for (; node && node->step != search->step; node = node->number) {
        node->step = search->step;
        BUF_PUSH(&search->next, KeyNode *, node);
    }
}

static void end_step(KeySearch *search) {
    Buf spent = search->found;
    search->found = search->next;
    search->next = spent;
    search->next.len = 0;
}

void key_tree_search(const Heap *heap, KeyNode *root, Str key, KeySearch *search) {
    search->step++;
    reach(search, root);
    end_step(search);
    Levels words = levels_of(key, '.');
    for (Str word; search->found.len && levels_next(&words, &word); end_step(search)) {
        search->step++;
        BUF_EACH(KeyNode *, node, &search->found) {
            if ((*node)->kind == WORD_ANY_NUMBER) reach(search, *node);
            reach(search, (*node)->one);
            reach(search, key_node_literal(heap, *node, word));
        }
    }
}
