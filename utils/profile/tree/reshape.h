/* New call trees made from the nodes of a finished one. They come finished too. */
#pragma once

#include "utils/profile/tree/call_tree.h"

/* A tree of one root: the subtrees of `tops`, which share a label, laid over each other. */
struct call_tree *call_tree_overlay(const struct call_tree *tree, const u32_vec *tops);

/*
 * Formats that spell out each stack grow with the square of its depth. In the tree that this
 * returns, a frame deeper than CALL_TREE_FOLD_DEPTH whose function is already on the stack has
 * given its callees to its caller. Each function's calls, self time and total stay the same. It is
 * NULL if nothing lies that deep. `tree` needs DETAIL_SELF.
 */
#define CALL_TREE_FOLD_DEPTH 1024
struct call_tree *call_tree_fold_recursion(const struct call_tree *tree, size_t label_count);
