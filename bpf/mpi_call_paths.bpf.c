/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the index at which an MPI call's bytes are counted: see abi/call_paths.h. */
#include "parallel.h"

#include "abi/call_paths.h"

#define MAX_WALKED_FRAMES (1 << 22)

SHARED_ARRAY(call_paths, union lg_call_path_slot, get_call_path_slot)
HASH(call_path_indices, struct lg_call_path, uint32_t, BPF_F_NO_PREALLOC)

struct stack_walk {
    uint32_t frame;
    uint32_t anchor_frame; /* from this frame outward, the tree's ancestors are the open frames */
    uint32_t path_index;   /* 0 after a failure */
};

/* Moves to the next frame outward that has inclusive costs, which a recursive frame does not. */
static __always_inline const struct lg_frame *move_to_caller(struct stack_walk *walk)
{
    const struct lg_frame *frame = lg_get_frame(walk->frame);
    const struct lg_frame *caller_frame =
        frame && frame->caller_frame ? lg_get_frame(frame->caller_frame) : nullptr;
    walk->frame = caller_frame ? caller_frame->nonrecursive_frame : 0;
    return caller_frame ? lg_get_frame(walk->frame) : nullptr;
}

static long visit_anchor_candidate([[maybe_unused]] uint32_t iteration, struct stack_walk *walk)
{
    const struct lg_frame *frame = lg_get_frame(walk->frame);
    const struct lg_node_record *node = frame ? lg_get_node(frame->node) : nullptr;
    const struct lg_frame *caller = move_to_caller(walk);
    if (!node || !caller)
        return LG_LOOP_BREAK;
    if (!node->flags || node->flags & LG_NODE_IN_EDGE_TABLE || node->parent != caller->node)
        walk->anchor_frame = walk->frame;
    return LG_LOOP_CONTINUE;
}

/* Returns 0 if the table is full. */
static __always_inline uint32_t intern_call_path(struct lg_call_path path)
{
    const uint32_t *known_index = bpf_map_lookup_elem(&call_path_indices, &path);
    if (known_index)
        return *known_index;
    const struct lg_control *control = lg_get_control();
    union lg_call_path_slot *header = get_call_path_slot(0);
    if (!control || !header)
        return 0;
    uint64_t number = __sync_fetch_and_add(&header->allocated_count, 1) + 1;
    union lg_call_path_slot *slot =
        number <= LG_MAX_CALL_PATHS ? get_call_path_slot((uint32_t)number) : nullptr;
    if (!slot)
        return 0;
    slot->path = path;
    uint32_t index = control->pools[LG_POOL_NODES].capacity + (uint32_t)number;
    bpf_map_update_elem(&call_path_indices, &path, &index, BPF_NOEXIST);
    return index;
}

static long extend_call_path([[maybe_unused]] uint32_t iteration, struct stack_walk *walk)
{
    const struct lg_frame *caller = move_to_caller(walk);
    if (!caller || !walk->path_index)
        return LG_LOOP_BREAK;
    walk->path_index = intern_call_path((struct lg_call_path){caller->node, walk->path_index});
    return walk->frame == walk->anchor_frame ? LG_LOOP_BREAK : LG_LOOP_CONTINUE;
}

/* Bytes are reported as lower bounds where times are. */
static long mark_next_caller([[maybe_unused]] uint32_t iteration, struct stack_walk *walk)
{
    const struct lg_frame *caller = move_to_caller(walk);
    struct lg_function_record *function = caller ? lg_get_function(caller->function) : nullptr;
    if (!function)
        return LG_LOOP_BREAK;
    function->lost_time = true;
    return LG_LOOP_CONTINUE;
}

__noinline uint32_t find_counter_index(uint32_t frame_index)
{
    const struct lg_frame *frame = lg_get_frame(frame_index);
    if (!frame)
        return 0;
    struct stack_walk walk = {.frame = frame_index, .path_index = frame->node};
    bpf_loop(MAX_WALKED_FRAMES, visit_anchor_candidate, &walk, 0);
    if (!walk.anchor_frame || frame->flags & LG_FRAME_RECURSIVE)
        return frame->node;
    walk.frame = frame_index;
    bpf_loop(MAX_WALKED_FRAMES, extend_call_path, &walk, 0);
    if (walk.path_index)
        return walk.path_index;
    walk.frame = frame_index;
    bpf_loop(MAX_WALKED_FRAMES, mark_next_caller, &walk, 0);
    lg_count_drop(LG_DROP_CALL_PATH);
    return frame->node;
}
