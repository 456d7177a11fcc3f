/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts a finished walk in the tree of samples. */
#include "sampler.h"

#define HASH_BITS 64

struct child_search {
    uint64_t location, hash;
    uint32_t previous, found;
};

static __always_inline uint32_t add_node(uint32_t buffer, uint32_t parent, uint64_t location)
{
    struct lg_sampler_control *control = get_sampler_control(0);
    if (!control)
        return 0;
    uint64_t used = __sync_fetch_and_add(&control->buffers[buffer % 2].used, 1);
    if (used == control->buffer_capacity / 2)
        wake_user_space();
    uint32_t index = 1 + buffer * control->buffer_capacity + (uint32_t)used;
    struct lg_sample_node *node =
        used < control->buffer_capacity ? get_sample_node(index) : nullptr;
    if (!node)
        return 0;
    *node = (struct lg_sample_node){.location = location, .parent = parent};
    return index;
}

static long visit_sibling([[maybe_unused]] uint32_t iteration, struct child_search *child_search)
{
    const struct lg_sample_node *node =
        child_search->found ? get_sample_node(child_search->found) : nullptr;
    if (!node || node->location == child_search->location)
        return LG_LOOP_BREAK;
    child_search->previous = child_search->found;
    child_search->hash <<= 1;
    child_search->found = node->siblings[child_search->hash >> 63];
    return LG_LOOP_CONTINUE;
}

/* Finds or adds a child. Returns 0 if the buffer is full. A thread is sampled on one CPU at a time,
 * so its tree has one writer. */
__noinline uint32_t find_child(uint32_t buffer, uint32_t parent_index, uint64_t location)
{
    struct lg_sample_node *parent = parent_index ? get_sample_node(parent_index) : nullptr;
    if (!parent)
        return 0;
    struct child_search child_search = {
        .location = location, .hash = location * LG_GOLDEN_RATIO, .found = parent->children};
    bpf_loop(HASH_BITS, visit_sibling, &child_search, 0);
    if (child_search.found)
        return child_search.found;
    uint32_t index = add_node(buffer, parent_index, location);
    struct lg_sample_node *previous =
        child_search.previous ? get_sample_node(child_search.previous) : nullptr;
    if (previous)
        previous->siblings[child_search.hash >> 63] = index;
    else
        parent->children = index;
    return index;
}

/* walker->cursor is the current node, and walker->span is the buffer's index. */
static long descend_to_child(uint32_t step, struct walker **pointer)
{
    struct walker *walker = *pointer;
    uint64_t location = lg_walk_get_location(&walker->walk, step);
    const struct lg_sample_node *parent = get_sample_node(walker->cursor);
    const struct lg_sample_node *first = parent ? get_sample_node(parent->children) : nullptr;
    walker->cursor = first && parent->children && first->location == location
                         ? parent->children
                         : find_child(walker->span, walker->cursor, location);
    return walker->cursor ? LG_LOOP_CONTINUE : LG_LOOP_BREAK;
}

static __always_inline bool count_in_epoch(struct walker *walker, struct lg_thread_record *thread,
                                           uint32_t epoch)
{
    walker->span = epoch % 2;
    if (thread->sample_epoch != epoch || !thread->sample_root)
        thread->sample_root = add_node(walker->span, 0, thread->index);
    thread->sample_epoch = epoch;
    walker->cursor = thread->sample_root;
    bpf_loop(lg_walk_get_length(&walker->walk), descend_to_child, &walker, 0);
    struct lg_sample_node *leaf = walker->cursor ? get_sample_node(walker->cursor) : nullptr;
    if (leaf)
        leaf->samples++;
    return leaf;
}

__noinline int count_sample(struct walker *walker, struct lg_thread_record *thread)
{
    struct lg_sampler_control *control = get_sampler_control(0);
    if (!walker || !thread || !control)
        return false;
    /* Both buffers are claimed while the epoch is read, so that user space cannot drain the chosen
     * one meanwhile. */
    LG_ATOMIC_ADD(control->buffers[0].writers, 1);
    LG_ATOMIC_ADD(control->buffers[1].writers, 1);
    LG_BARRIER();
    uint32_t epoch = LG_SHARED(control->epoch);
    LG_ATOMIC_ADD(control->buffers[(epoch + 1) % 2].writers, UINT64_MAX);
    bool counted = count_in_epoch(walker, thread, epoch);
    LG_BARRIER();
    LG_ATOMIC_ADD(control->buffers[epoch % 2].writers, UINT64_MAX);
    return counted;
}
