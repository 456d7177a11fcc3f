/* SPDX-License-Identifier: BSD-2-Clause */
/* Internals of the top-down and bottom-up trees. */
#pragma once

#include "analysis.h"

/* Walks from one top-down context towards the root. */
struct ancestor_cursor {
    uint32_t position; /* the top-down context to visit next */
    uint32_t next;     /* the next cursor in the same bottom-up context */
};

/* The state for expanding a bottom-up tree lazily. */
struct lg_inversion {
    const struct lg_tree *top_down;
    struct ancestor_cursor *cursors; /* by the top-down context that each started from */
    lg_u32_vector first_cursor;      /* by bottom-up context */
    uint32_t *latest_context;        /* by function: the last bottom-up context created for it */
};

/* tree.c */

/* Creates a tree that has only a root. */
struct lg_tree *lg_tree_create(const uint64_t *root_costs, uint32_t metric_count);
/* Adds a context with zero costs. Returns its index. */
uint32_t lg_tree_add_child(struct lg_tree *tree, uint32_t parent, uint32_t function,
                           enum lg_node_kind kind);
/* Returns the matching child in `index`, adding it if there is none. */
uint32_t lg_tree_intern_child(struct lg_tree *tree, struct lg_hash_index *index, uint32_t parent,
                              uint32_t function, enum lg_node_kind kind);

/* sample_join.c */

/**
 * Adds the contexts of the sampled frames.
 * @param has_cost by node: whether the node or a descendant has a cost
 * @return an array by node, which the caller frees. For a sampled node it holds the node's context.
 *         For a traced node it holds the parent context, or LG_NONE for that of the parent node.
 */
LG_RETURNS_OWNED uint32_t *lg_tree_join_samples(struct lg_tree *tree, struct lg_hash_index *index,
                                                const struct lg_scope *scope, const bool *has_cost);
/* Sets the inclusive samples of each context to the sum over its subtree. Call it after all costs
 * have been added. */
void lg_tree_nest_samples(struct lg_tree *tree);
