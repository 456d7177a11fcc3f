/* SPDX-License-Identifier: BSD-2-Clause */
/* Estimates how often one call executes each instruction of a control-flow graph. */
#include "cfg.h"

/* The relative probability of a branch to code that the compiler considers unlikely. */
static constexpr float COLD_WEIGHT = 0.01F;

static float compute_edge_weight(const struct lg_cfg *cfg, const bool *can_return, uint32_t from,
                                 uint32_t to)
{
    if (cfg->graph.component[from] == cfg->graph.component[to])
        return 0;
    bool enters_cold_code = cfg->nodes.items[to].is_cold && !cfg->nodes.items[from].is_cold;
    return enters_cold_code || !can_return[to] ? COLD_WEIGHT : 1;
}

static void find_returning_nodes(const struct lg_cfg *cfg, bool *can_return)
{
    for (uint32_t i = 0; i < cfg->nodes.count; i++) {
        uint32_t index = cfg->graph.order[i];
        const struct lg_cfg_node *node = &cfg->nodes.items[index];
        can_return[index] = node->may_tail_call || node->instruction.control == LG_CONTROL_RETURN ||
                            cfg->graph.in_cycle[index];
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, index)
            can_return[index] |= can_return[*next];
    }
}

/* A loop counts as one node, whose frequency is divided among the edges that leave it. */
void cfg_estimate_frequencies(struct lg_cfg *cfg)
{
    const struct lg_digraph *graph = &cfg->graph;
    LG_AUTO_FREE bool *can_return = LG_NEW(bool, graph->count);
    LG_AUTO_FREE float *frequencies = LG_NEW(float, graph->count);
    LG_AUTO_FREE float *weights = LG_NEW(float, graph->count);
    find_returning_nodes(cfg, can_return);
    for (uint32_t index = 0; index < graph->count; index++) {
        weights[graph->component[index]] += (float)cfg->nodes.items[index].may_tail_call;
        LG_FOR_EACH_SUCCESSOR (next, graph, index)
            weights[graph->component[index]] += compute_edge_weight(cfg, can_return, index, *next);
    }
    frequencies[graph->component[0]] = 1;
    for (uint32_t i = graph->count; i--;) {
        uint32_t index = graph->order[i], component = graph->component[index];
        cfg->nodes.items[index].frequency = frequencies[component];
        LG_FOR_EACH_SUCCESSOR (next, graph, index) {
            float weight = compute_edge_weight(cfg, can_return, index, *next);
            if (weight > 0)
                frequencies[graph->component[*next]] +=
                    frequencies[component] * weight / weights[component];
        }
    }
}
