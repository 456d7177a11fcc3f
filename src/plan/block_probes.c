/* SPDX-License-Identifier: BSD-2-Clause */
/* Counter placement. All possible probes are placed first, and then removed, the most expensive
 * first, as long as the unprobed edges remain a forest. This is Kruskal's maximum spanning tree,
 * except that a probe on a branch covers two edges.
 *
 * The next probe that a call hits identifies the route that it took. Where there may be no next
 * probe, the last one must imply the route. Such vertices are pinned: the exits, and the calls that
 * may throw. */
#include <math.h>
#include <stdlib.h>

#include "block_cfg.h"

static constexpr int SWEEP_COUNT = 32;
/* The odds of taking an edge of a branch, relative to 1 for an ordinary edge. */
static constexpr float LOOP_ODDS = 7.0F;
static constexpr float COLD_ODDS = 0.02F;

struct candidate {
    uint32_t edges[2], edge_count;
    float weight;
};

struct probe_placement {
    struct lg_block_cfg *graph;
    uint32_t *parents; /* the forest's trees, as disjoint sets */
    bool *pinned;
    lg_u32_vector new_pins; /* the vertices that the current attempt has pinned */
};

static float get_edge_odds(const struct lg_block_cfg *graph, const struct lg_graph_edge *edge)
{
    uint32_t from = lg_get_vertex_block(edge->from), to = lg_get_vertex_block(edge->to);
    if (edge->is_back_edge)
        return LOOP_ODDS;
    bool enters_cold_code = from != LG_NONE && to != LG_NONE && graph->blocks.items[to].is_cold &&
                            !graph->blocks.items[from].is_cold;
    return enters_cold_code ? COLD_ODDS : 1;
}

/* Each sweep propagates frequencies through one more iteration of the loops. */
static float *estimate_frequencies(const struct lg_block_cfg *graph)
{
    uint32_t count = get_vertex_count(graph);
    float *frequencies = LG_NEW(float, count);
    LG_AUTO_FREE float *pending = LG_NEW(float, count);
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        if (graph->blocks.items[block].is_root)
            pending[lg_get_entry_vertex(block)] =
                graph->blocks.items[block].is_cold ? COLD_ODDS : 1;
    for (int sweep = 0; sweep < SWEEP_COUNT; sweep++) {
        for (uint32_t vertex = LG_JUMP_TABLE_VERTEX; vertex < count; vertex++) {
            float inflow = pending[vertex], odds = 0;
            pending[vertex] = 0;
            frequencies[vertex] += inflow;
            EACH_OUT (edge, graph, vertex)
                odds += get_edge_odds(graph, &graph->edges.items[edge]);
            EACH_OUT (edge, graph, vertex)
                pending[graph->edges.items[edge].to] +=
                    inflow * get_edge_odds(graph, &graph->edges.items[edge]) / odds;
        }
    }
    return frequencies;
}

static uint32_t find_tree(struct probe_placement *placement, uint32_t vertex)
{
    while (placement->parents[vertex] != vertex)
        vertex = placement->parents[vertex] = placement->parents[placement->parents[vertex]];
    return vertex;
}

static void union_trees(struct probe_placement *placement, const struct lg_graph_edge *edge)
{
    if (edge->to != LG_SINK_VERTEX)
        placement->parents[find_tree(placement, edge->to)] = find_tree(placement, edge->from);
}

static bool closes_cycle(struct probe_placement *placement, const struct candidate *candidate)
{
    const struct lg_graph_edge *edges = placement->graph->edges.items;
    uint32_t from = find_tree(placement, edges[candidate->edges[0]].from), previous = from;
    for (uint32_t i = 0; i < candidate->edge_count; i++) {
        uint32_t to = find_tree(placement, edges[candidate->edges[i]].to);
        if (to != LG_SINK_VERTEX && (to == from || to == previous))
            return true;
        previous = to;
    }
    return false;
}

static void pin_vertex(struct probe_placement *placement, uint32_t vertex)
{
    if (!placement->pinned[vertex])
        LG_PUSH(&placement->new_pins, vertex);
    placement->pinned[vertex] = true;
}

/* Pins the source of edge `index` if that is an unprobed edge to a pinned vertex. Returns false if
 * the source does not imply the edge. */
static bool pin_edge_source(struct probe_placement *placement, uint32_t index)
{
    const struct lg_graph_edge *edge = &placement->graph->edges.items[index];
    if (edge->is_probed ||
        !(placement->pinned[edge->to] || (edge->is_back_edge && placement->graph->has_paths)))
        return true;
    if (get_implied_edge(placement->graph, edge->from) != index)
        return false;
    pin_vertex(placement, edge->from);
    return true;
}

static bool propagate_pins(struct probe_placement *placement)
{
    bool is_implied = true;
    for (uint32_t i = 0; i < placement->new_pins.count; i++)
        EACH_IN (edge, placement->graph, placement->new_pins.items[i])
            is_implied &= pin_edge_source(placement, edge);
    return is_implied;
}

static void set_probed(struct lg_block_cfg *graph, const struct candidate *candidate, bool probed)
{
    for (uint32_t i = 0; i < candidate->edge_count; i++)
        graph->edges.items[candidate->edges[i]].is_probed = probed;
}

static void try_remove_probe(struct probe_placement *placement, const struct candidate *candidate)
{
    if (closes_cycle(placement, candidate))
        return;
    set_probed(placement->graph, candidate, false);
    placement->new_pins.count = 0;
    bool is_implied = true;
    for (uint32_t i = 0; i < candidate->edge_count; i++)
        is_implied &= pin_edge_source(placement, candidate->edges[i]);
    if (is_implied && propagate_pins(placement)) {
        for (uint32_t i = 0; i < candidate->edge_count; i++)
            union_trees(placement, &placement->graph->edges.items[candidate->edges[i]]);
        return;
    }
    set_probed(placement->graph, candidate, true);
    LG_FOR_EACH (vertex, &placement->new_pins)
        placement->pinned[*vertex] = false;
}

/* Unprobeable edges are in the forest from the start. If that leaves a cycle or an ambiguous route,
 * the count solver detects it and marks the counts as inexact. */
static void init_forest(struct probe_placement *placement, bool pins_calls)
{
    struct lg_block_cfg *graph = placement->graph;
    for (uint32_t vertex = 0; vertex < get_vertex_count(graph); vertex++)
        placement->parents[vertex] = vertex;
    pin_vertex(placement, LG_SINK_VERTEX);
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        if (graph->blocks.items[block].is_root)
            pin_vertex(placement, lg_get_entry_vertex(block));
        if (graph->blocks.items[block].may_not_resume && pins_calls)
            pin_vertex(placement, lg_get_exit_vertex(block));
    }
    for (uint32_t edge = 0; edge < graph->edges.count; edge++) {
        pin_edge_source(placement, edge);
        if (!graph->edges.items[edge].is_probed)
            union_trees(placement, &graph->edges.items[edge]);
    }
    propagate_pins(placement);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->weight != b->weight ? LG_COMPARE(b->weight, a->weight)
                                  : LG_COMPARE(a->edges[0], b->edges[0]);
}

typedef LG_VECTOR(struct candidate) candidate_vector;

/* The cost is measured but the frequency is an estimate, so the frequency has less weight. */
static float compute_weight(uint32_t cost_ns, float frequency)
{
    return (float)cost_ns * powf(frequency + 1e-3F, 1.0F / 3);
}

/* Returns whether a call can end in block `index`, other than by a signal. */
static bool may_be_last_block(const struct lg_block_cfg *graph, uint32_t index)
{
    bool may_exit = graph->blocks.items[index].may_not_resume;
    EACH_OUT (edge, graph, lg_get_exit_vertex(index))
        may_exit |= graph->edges.items[edge].to == LG_SINK_VERTEX;
    return may_exit;
}

static void add_candidates(struct lg_block_cfg *graph, uint32_t index, float frequency,
                           candidate_vector *candidates)
{
    const struct lg_graph_block *block = &graph->blocks.items[index];
    bool has_body = block->body_ns < block->branch_ns;
    struct candidate body = {{index}, has_body, compute_weight(block->body_ns, frequency)};
    struct candidate branch = {.weight = compute_weight(block->branch_ns, frequency)};
    EACH_OUT (edge, graph, lg_get_exit_vertex(index))
        if (block->branch_ns != LG_NONE && branch.edge_count < LG_ARRAY_SIZE(branch.edges))
            branch.edges[branch.edge_count++] = edge;
    set_probed(graph, &body, true);
    set_probed(graph, &branch, true);
    graph->is_incomplete |= block->is_root && !has_body && !branch.edge_count;
    /* A root keeps a probe, which distinguishes a new call from one already in progress. A last
     * block may also need one, to distinguish a call that reached it from an interrupted one. */
    bool keeps_probe =
        block->is_root || (graph->is_interruptible && may_be_last_block(graph, index));
    if (has_body && !keeps_probe)
        LG_PUSH(candidates, body);
    if (branch.edge_count && (has_body || !keeps_probe))
        LG_PUSH(candidates, branch);
}

static uint32_t compute_expected_cost_ns(const struct lg_block_cfg *graph, const float *frequencies)
{
    double ns = 0;
    for (uint32_t index = 0; index < graph->blocks.count; index++) {
        const struct lg_graph_block *block = &graph->blocks.items[index];
        bool has_branch =
            graph->edges.items[graph->vertices[lg_get_exit_vertex(index)].first_out].is_probed;
        ns += frequencies[lg_get_entry_vertex(index)] *
              (double)((graph->edges.items[index].is_probed ? block->body_ns : 0) +
                       (has_branch ? block->branch_ns : 0));
    }
    return (uint32_t)LG_MIN(ns, INT32_MAX);
}

uint32_t block_cfg_place_probes(struct lg_block_cfg *graph, bool pins_calls)
{
    LG_AUTO_FREE float *frequencies = estimate_frequencies(graph);
    LG_AUTO_FREE uint32_t *parents = LG_NEW(uint32_t, get_vertex_count(graph));
    LG_AUTO_FREE bool *pinned = LG_NEW(bool, get_vertex_count(graph));
    candidate_vector candidates = {};
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        add_candidates(graph, block, frequencies[lg_get_entry_vertex(block)], &candidates);
    struct probe_placement placement = {graph, parents, pinned, {}};
    init_forest(&placement, pins_calls);
    LG_SORT(&candidates, compare_candidates);
    LG_FOR_EACH (candidate, &candidates)
        try_remove_probe(&placement, candidate);
    free(placement.new_pins.items);
    free(candidates.items);
    return compute_expected_cost_ns(graph, frequencies);
}
