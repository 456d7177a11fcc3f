/* SPDX-License-Identifier: BSD-2-Clause */
/* Computes the stack depth at each instruction of a control-flow graph. */
#include <stdckdint.h>
#include <stdlib.h>

#include "cfg.h"

/* How many instructions of a jump table's case are searched for evidence of its stack depth. */
static constexpr int MAX_LOOKAHEAD = 256;

static int32_t get_depth_after(const struct lg_cfg_node *node, struct lg_stack_address effect)
{
    int32_t base = effect.base == LG_BASE_SP ? node->sp : node->fp;
    int32_t sum;
    if (effect.base == LG_BASE_UNKNOWN || base == LG_UNKNOWN_DEPTH ||
        ckd_add(&sum, base, effect.offset))
        return LG_UNKNOWN_DEPTH;
    return sum;
}

static bool merge_depth(int32_t *known, int32_t incoming)
{
    if (*known == incoming || *known == LG_UNKNOWN_DEPTH)
        return false;
    *known = LG_UNKNOWN_DEPTH;
    return true;
}

struct stack_tracker {
    struct lg_cfg *cfg;
    bool *visited;
    lg_u32_vector pending;
    lg_u32_vector indirect_jumps; /* visited, with their edges not yet followed */
};

/* Returns whether the depth `sp` at node `index` disagrees with the return, tail call or visited
 * node that one path from there leads to. */
static bool contradicts_depth(const struct stack_tracker *tracker, uint32_t index, int64_t sp)
{
    const struct lg_digraph *graph = &tracker->cfg->graph;
    for (int i = 0; i < MAX_LOOKAHEAD; i++) {
        const struct lg_cfg_node *node = &tracker->cfg->nodes.items[index];
        if (tracker->visited[index])
            return node->sp != LG_UNKNOWN_DEPTH && node->sp != sp;
        if (node->instruction.sp.base != LG_BASE_SP || node->is_computed_jump)
            return false;
        if (graph->first[index] == graph->first[index + 1])
            return sp &&
                   (node->instruction.control == LG_CONTROL_RETURN ||
                    (node->may_tail_call && !(node->destination.traits & LG_TRAIT_NEVER_RETURNS)));
        sp += node->instruction.sp.offset;
        index = graph->successors[graph->first[index]];
    }
    return false;
}

static void propagate_depths(struct stack_tracker *tracker, uint32_t index)
{
    struct lg_cfg *cfg = tracker->cfg;
    const struct lg_cfg_node *node = &cfg->nodes.items[index];
    int32_t sp = get_depth_after(node, node->instruction.sp);
    int32_t fp = get_depth_after(node, node->instruction.fp);
    LG_FOR_EACH_SUCCESSOR (successor, &cfg->graph, index) {
        struct lg_cfg_node *next = &cfg->nodes.items[*successor];
        if (!tracker->visited[*successor]) {
            /* Each indirect jump has edges to the cases of all tables, not only to its own. */
            if (node->is_computed_jump && sp != LG_UNKNOWN_DEPTH &&
                contradicts_depth(tracker, *successor, sp))
                continue;
            next->sp = sp;
            next->fp = fp;
            tracker->visited[*successor] = true;
        } else if (node->is_computed_jump || !*successor ||
                   !(merge_depth(&next->sp, sp) + merge_depth(&next->fp, fp))) {
            continue;
        }
        lg_u32_vector *queue =
            next->is_computed_jump ? &tracker->indirect_jumps : &tracker->pending;
        LG_PUSH(queue, *successor);
    }
}

/* Removes and returns the next indirect jump to follow. A jump at depth 0 may be a tail call, which
 * does not determine the depth of any case, so those come last. */
static uint32_t pop_indirect_jump(struct stack_tracker *tracker)
{
    lg_u32_vector *jumps = &tracker->indirect_jumps;
    uint32_t position = jumps->count - 1;
    while (position && !tracker->cfg->nodes.items[jumps->items[position]].sp)
        position--;
    uint32_t index = jumps->items[position];
    jumps->items[position] = jumps->items[--jumps->count];
    return index;
}

void cfg_track_stack(struct lg_cfg *cfg)
{
    LG_AUTO_FREE bool *visited = LG_NEW(bool, cfg->nodes.count);
    struct stack_tracker tracker = {.cfg = cfg, .visited = visited};
    LG_FOR_EACH (node, &cfg->nodes)
        node->sp = node->fp = LG_UNKNOWN_DEPTH;
    cfg->nodes.items[0].sp = 0;
    visited[0] = true;
    LG_PUSH(&tracker.pending, 0);
    while (tracker.pending.count || tracker.indirect_jumps.count) {
        uint32_t index = tracker.pending.count ? tracker.pending.items[--tracker.pending.count]
                                               : pop_indirect_jump(&tracker);
        const struct lg_cfg_node *node = &cfg->nodes.items[index];
        if (!node->is_computed_jump || node->sp || !cfg_starts_with_prologue(cfg))
            propagate_depths(&tracker, index);
    }
    free(tracker.pending.items);
    free(tracker.indirect_jumps.items);
}
