/* SPDX-License-Identifier: BSD-2-Clause */
/* The planner's stage for blocks, paths and values. Its actions follow the function's entry and
 * exit actions. */
#include <stdlib.h>

#include "block_cfg.h"

static uint16_t get_path_flags(const struct lg_block_cfg *graph, uint32_t probed)
{
    if (!graph->has_paths)
        return 0;
    lg_u32_vector edges = {};
    LG_PUSH(&edges, probed);
    bool ends_path = append_implied_edges(graph, probed, &edges) == LG_SINK_VERTEX;
    LG_FOR_EACH (edge, &edges)
        ends_path |= graph->edges.items[*edge].is_back_edge;
    free(edges.items);
    return LG_TRACKS_PATH | (is_first_probed_edge(graph, probed) ? LG_STARTS_PATH : 0) |
           (ends_path ? LG_ENDS_PATH : 0);
}

static struct placed_action place_edge_action(const struct planner *planner,
                                              const struct lg_block_cfg *graph,
                                              const struct lg_cfg *cfg,
                                              const struct block_nodes *nodes, uint32_t index)
{
    const struct lg_graph_edge *edge = &graph->edges.items[index];
    struct block_nodes block = nodes[lg_get_vertex_block(edge->from)];
    const struct lg_cfg_node *node =
        &cfg->nodes.items[edge->kind == LG_GRAPH_EDGE_BODY ? block.body : block.last];
    const struct lg_insn *insn = &node->instruction;
    struct lg_operand frame = {};
    get_frame_operand(node, &frame);
    struct placed_action placed =
        place_action(insn->vaddr, get_probe_kind(planner, node), LG_ACTION_BLOCK_HIT, frame);
    placed.action.condition =
        edge->kind == LG_GRAPH_EDGE_NOT_TAKEN ? ~insn->condition : insn->condition;
    placed.action.function = graph->function;
    placed.action.plan_index = index;
    placed.action.flags |= get_path_flags(graph, index);
    return placed;
}

static void plan_blocks(struct planner *planner, struct lg_cfg *cfg, struct lg_block_cfg graph,
                        placed_actions *actions)
{
    const struct lg_profiling_options *options = &planner->options.profiling;
    struct lg_planned_function *function = &planner->plan->functions.items[graph.function];
    LG_CLEANUP(lg_map_clear) struct lg_map probed = {};
    for (uint32_t i = function->first_probe; i < actions->count; i++)
        *lg_map_get_or_insert(&probed, actions->items[i].vaddr) = i;
    LG_AUTO_FREE struct block_nodes *nodes = block_cfg_build(&graph, planner, cfg, &probed);
    graph.is_interruptible = options->is_interruptible;
    block_cfg_number_paths(&graph);
    function->cost_ns +=
        block_cfg_place_probes(&graph, options->calls_may_not_return || options->keeps_order);
    for (uint32_t edge = 0; edge < graph.edges.count; edge++)
        if (graph.edges.items[edge].is_probed)
            LG_PUSH(actions, place_edge_action(planner, &graph, cfg, nodes, edge));
    LG_PUSH(&planner->plan->profiling.graphs, graph);
}

/* Returns the index of the first request for `elf_function` or a later function. */
static uint32_t find_first_request(const struct lg_profiling_options *options,
                                   uint32_t elf_function)
{
    uint32_t low = 0;
    for (uint32_t high = options->request_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (options->requests[middle].elf_function < elf_function)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void plan_profiling(struct planner *planner, uint32_t index, placed_actions *actions)
{
    const struct lg_profiling_options *options = &planner->options.profiling;
    const struct lg_planned_function *function = &planner->plan->functions.items[index];
    uint32_t first = find_first_request(options, function->name_source);
    uint32_t end = find_first_request(options, function->name_source + 1);
    if (first == end)
        return;
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    if (!lg_cfg_init(&cfg, &planner->code, function->elf_function))
        return;
    bool is_requested[LG_REQUEST_TARGETS + 1][LG_MAX_ARGUMENT + 1] = {};
    for (uint32_t i = first; i < end; i++) {
        struct lg_profiling_request request = options->requests[i].request;
        if (request.kind > LG_REQUEST_PATHS && !is_requested[request.kind][request.argument])
            planner->plan->profiling.unplaced_count +=
                !plan_value_sites(planner, &cfg, index, request, actions);
        is_requested[request.kind][request.argument] = true;
    }
    if (is_requested[LG_REQUEST_BLOCKS][0] || is_requested[LG_REQUEST_PATHS][0])
        plan_blocks(planner, &cfg,
                    (struct lg_block_cfg){.function = index,
                                          .has_paths = is_requested[LG_REQUEST_PATHS][0]},
                    actions);
}

void profiling_plan_clear(struct lg_profiling_plan *plan)
{
    LG_FOR_EACH (graph, &plan->graphs)
        block_cfg_clear(graph);
    free(plan->graphs.items);
    free(plan->sites.items);
}
