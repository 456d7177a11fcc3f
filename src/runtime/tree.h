/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds or adds a call's node in the calling-context tree. */
#pragma once

#include "common.h"

#define LG_HASH_BITS 64

LG_ALWAYS_INLINE bool lg_has_key(const struct lg_node_record *node, const struct lg_event *event)
{
    return node->function == event->function && node->return_address == event->return_address &&
           node->parent == event->key_parent && node->flags == event->key_flags;
}

static long lg_visit_sibling([[maybe_unused]] uint32_t iteration, struct lg_thread_record **thread)
{
    struct lg_event *event = &(*thread)->event;
    struct lg_node_record *node = event->cursor ? lg_get_node(event->cursor) : nullptr;
    if (!node || lg_has_key(node, event))
        return LG_LOOP_BREAK;
    event->previous = event->cursor;
    event->hash <<= 1;
    event->cursor = event->hash >> 63 ? node->siblings[1] : node->siblings[0];
    return LG_LOOP_CONTINUE;
}

/* Finds or adds the child of `owner_index` that has the event's key. Returns 0 if the tree is full.
 * Concurrent insertions may overwrite each other's link, which causes a duplicate node but loses no
 * count. */
LG_SUBPROGRAM uint32_t lg_intern_child(struct lg_thread_record *thread, uint32_t owner_index)
{
    struct lg_node_record *owner = owner_index ? lg_get_node(owner_index) : nullptr;
    struct lg_control *control = lg_get_control();
    if (!thread || !owner || !control)
        return 0;
    struct lg_event *event = &thread->event;
    bool is_edge = event->key_flags & LG_NODE_IN_EDGE_TABLE;
    uint64_t key = (uint64_t)event->function << 40 ^ (uint64_t)event->key_parent << 20;
    event->hash = (key ^ event->return_address) * UINT64_C(0x9e3779b97f4a7c15);
    event->cursor = is_edge ? owner->siblings[0] : owner->children;
    event->previous = 0;
    LG_LOOP(LG_HASH_BITS, lg_visit_sibling, &thread);
    if (event->cursor)
        return event->cursor;

    if (!(owner->flags & LG_NODE_IS_ROOT) &&
        control->pools[LG_POOL_NODES].used >= control->tree_capacity)
        return 0;
    uint32_t index = lg_pool_alloc(LG_POOL_NODES);
    struct lg_node_record *node = index ? lg_get_node(index) : nullptr;
    if (!node)
        return 0;
    node->root = owner->root;
    node->parent = event->key_parent;
    node->function = event->function;
    node->return_address = event->return_address;
    node->start_address = event->start_address;
    LG_BARRIER();
    node->flags = event->key_flags;
    LG_BARRIER();
    struct lg_node_record *previous = event->previous ? lg_get_node(event->previous) : nullptr;
    if (previous)
        previous->siblings[event->hash >> 63] = index;
    else if (is_edge)
        owner->siblings[0] = index;
    else
        owner->children = index;
    return index;
}

/* Returns a node in the tree or, if that is full, in the edge table, where `caller_function` is the
 * key. Returns 0 if both are full. */
LG_SUBPROGRAM uint32_t lg_intern_node(struct lg_thread_record *thread, uint32_t caller_function)
{
    if (!thread)
        return 0;
    struct lg_event *event = &thread->event;
    uint32_t parent_index = event->key_parent;
    const struct lg_node_record *parent = parent_index ? lg_get_node(parent_index) : nullptr;
    if (parent && !(parent->flags & LG_NODE_IN_EDGE_TABLE)) {
        uint32_t found = lg_intern_child(thread, parent_index);
        if (found || parent->flags & LG_NODE_IS_ROOT)
            return found;
    }
    event->key_flags |= LG_NODE_IN_EDGE_TABLE;
    event->key_parent = caller_function;
    uint32_t found = lg_intern_child(thread, parent ? parent->root : thread->root);
    if (found)
        lg_count_drop(LG_DROP_CONTEXT);
    return found;
}

/* Returns the node for a call from `caller`, which is NULL for an outermost call. The thread caches
 * recent results; a stale entry fails the key comparison. */
LG_ALWAYS_INLINE uint32_t lg_find_call_node(struct lg_thread_record *thread,
                                            const struct lg_frame *caller, bool recursive)
{
    struct lg_event *event = &thread->event;
    event->key_flags = LG_NODE_IN_USE | (recursive ? LG_NODE_IS_RECURSIVE : 0);
    event->key_parent = caller ? caller->node : thread->root;
    uint32_t hash = ((uint32_t)event->return_address + event->key_parent) * 0x9e3779b9U;
    uint32_t *cached_index = &thread->node_cache[(hash >> 24) % LG_NODE_CACHE_SIZE];
    uint32_t index = *cached_index;
    const struct lg_node_record *node = lg_get_node(index);
    if (node && lg_has_key(node, event))
        return index;
    /* Otherwise clang reuses a spilled result of the first null test, and the verifier of
     * Linux 6.12 reports "invalid mem access 'scalar'". */
    __asm__ volatile("" : "+r"(caller));
    return *cached_index = lg_intern_node(thread, caller ? caller->function : 0);
}
