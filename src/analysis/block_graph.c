/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds loops among the executed jumps. A jump to a block that is on the stack of a depth-first
 * search is a back edge. */
#include <stdlib.h>

#include "analysis.h"

enum visit_state : uint8_t {
    UNVISITED,
    ON_STACK,
    FINISHED,
};

struct search_frame {
    uint32_t block, jump;
};

static void find_back_edges(const struct lg_profile *profile, struct lg_block_graph *graph,
                            uint8_t *states, uint32_t start)
{
    if (start == LG_NONE || states[start] != UNVISITED)
        return;
    LG_VECTOR(struct search_frame) stack = {};
    LG_PUSH(&stack, (struct search_frame){start, graph->blocks[start].first_jump});
    states[start] = ON_STACK;
    while (stack.count) {
        struct search_frame *top = &stack.items[stack.count - 1];
        const struct lg_jump *jump = lg_get_jump(profile, top->jump);
        if (!jump) {
            states[stack.items[--stack.count].block] = FINISHED;
            continue;
        }
        top->jump = graph->next_jumps[top->jump];
        if (!jump->count || jump->to == LG_NONE || states[jump->to] == FINISHED)
            continue;
        if (states[jump->to] == ON_STACK) {
            graph->blocks[jump->to].back_edge_count += jump->count;
            graph->blocks[jump->to].back_edges_inexact |= jump->inexact;
        } else {
            states[jump->to] = ON_STACK;
            LG_PUSH(&stack, (struct search_frame){jump->to, graph->blocks[jump->to].first_jump});
        }
    }
    free(stack.items);
}

struct lg_block_graph lg_block_graph_build(const struct lg_profile *profile)
{
    const struct lg_block_profile *inside = &profile->block_profile;
    struct lg_block_graph graph = {LG_NEW(struct lg_block_edges, inside->blocks.count),
                                   LG_NEW(uint32_t, inside->jumps.count), 0};
    for (uint32_t id = 0; id < inside->blocks.count; id++) {
        graph.blocks[id].first_jump = graph.blocks[id].taken_jump = LG_NONE;
        graph.executed +=
            inside->blocks.items[id].count * inside->blocks.items[id].instruction_count;
    }
    for (uint32_t id = inside->jumps.count; id--;) {
        struct lg_block_edges *from = &graph.blocks[inside->jumps.items[id].from];
        graph.next_jumps[id] = from->first_jump;
        from->first_jump = id;
        if (inside->jumps.items[id].kind == LG_JUMP_TAKEN)
            from->taken_jump = id;
    }
    LG_AUTO_FREE uint8_t *states = LG_NEW(uint8_t, inside->blocks.count);
    for (uint32_t id = 0; id < inside->blocks.count; id++) {
        const struct lg_block *block = &inside->blocks.items[id];
        if (block->address == profile->functions.items[block->function].address)
            find_back_edges(profile, &graph, states, id);
    }
    for (uint32_t id = 0; id < inside->blocks.count; id++)
        find_back_edges(profile, &graph, states, id);
    return graph;
}

void lg_block_graph_clear(struct lg_block_graph *graph)
{
    free(graph->blocks);
    free(graph->next_jumps);
}
