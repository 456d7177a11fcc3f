/* SPDX-License-Identifier: BSD-2-Clause */
/* Groups a function's instructions into basic blocks. A call also ends a block, because it may not
 * return. */
#include <stdlib.h>

#include "block_cfg.h"

struct node_info {
    uint32_t in_degree;
    uint32_t block; /* the block that a leader starts */
    bool is_leader, is_landing_pad;
    bool is_resume_point; /* it follows a call that returns twice */
};

struct builder {
    struct lg_block_cfg *graph;
    struct planner *planner;
    const struct lg_cfg *cfg;
    struct node_info *node_infos; /* by node */
    bool has_cases;
};

static bool has_frame(const struct lg_cfg_node *node)
{
    return get_frame_operand(node, &(struct lg_operand){});
}

/* Propagates a known depth across the instruction `insn`; `direction` is 1 for forward and -1
 * for backward. */
static bool propagate_depth(const struct lg_cfg_node *source, struct lg_cfg_node *target,
                            const struct lg_insn *insn, int direction)
{
    int64_t sp = source->sp + (int64_t)direction * insn->sp.offset;
    if (source->sp != LG_UNKNOWN_DEPTH && insn->sp.base == LG_BASE_SP && sp == (int32_t)sp)
        target->sp = (int32_t)sp;
    if (insn->fp.base == LG_BASE_FP && !insn->fp.offset)
        target->fp = source->fp;
    return has_frame(target);
}

static void propagate_depths(struct lg_cfg *cfg, const struct lg_digraph *reverse,
                             lg_u32_vector *pending)
{
    struct lg_cfg_node *nodes = cfg->nodes.items;
    while (pending->count) {
        uint32_t index = pending->items[--pending->count];
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, index)
            if (!has_frame(&nodes[*next]) && !nodes[index].may_tail_call &&
                propagate_depth(&nodes[index], &nodes[*next], &nodes[index].instruction, 1))
                LG_PUSH(pending, *next);
        LG_FOR_EACH_SUCCESSOR (predecessor, reverse, index)
            if (!has_frame(&nodes[*predecessor]) &&
                propagate_depth(&nodes[index], &nodes[*predecessor],
                                &nodes[*predecessor].instruction, -1))
                LG_PUSH(pending, *predecessor);
    }
}

/* The control-flow graph has no depths in landing pads. A pad that joins other code takes them from
 * that code. For the rest, any address within the frame distinguishes one call from another. */
static void fill_unknown_depths(struct lg_cfg *cfg, const struct node_info *node_infos)
{
    lg_digraph_edges edges = {};
    LG_FOR_EACH (edge, &cfg->edges)
        LG_PUSH(&edges, (struct lg_digraph_edge){edge->to, edge->from});
    struct lg_digraph reverse;
    lg_digraph_init(&reverse, cfg->nodes.count, &edges);
    lg_u32_vector pending = {};
    for (uint32_t index = 0; index < cfg->nodes.count; index++)
        if (has_frame(&cfg->nodes.items[index]))
            LG_PUSH(&pending, index);
    propagate_depths(cfg, &reverse, &pending);
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        if (!node_infos[index].is_landing_pad || has_frame(&cfg->nodes.items[index]))
            continue;
        cfg->nodes.items[index].sp = -LG_WORD_SIZE;
        LG_PUSH(&pending, index);
        propagate_depths(cfg, &reverse, &pending);
    }
    lg_digraph_clear(&reverse);
    free(edges.items);
    free(pending.items);
}

static bool falls_through(const struct lg_cfg_node *node)
{
    return node->instruction.control == LG_CONTROL_NEXT ||
           node->instruction.control == LG_CONTROL_BLOCKING;
}

static bool may_return_twice(const struct lg_cfg *cfg, const struct lg_cfg_node *call)
{
    uint32_t elf_function = call->destination.elf_function;
    return (elf_function == LG_NONE
                ? call->destination.traits
                : lg_get_symbol_traits(cfg->code->image->functions[elf_function].symbol)) &
           LG_TRAIT_RETURNS_TWICE;
}

static void find_leaders(const struct lg_cfg *cfg, struct node_info *node_infos)
{
    LG_FOR_EACH (edge, &cfg->edges) {
        const struct lg_cfg_node *from = &cfg->nodes.items[edge->from];
        node_infos[edge->to].in_degree++;
        node_infos[edge->to].is_leader |= !falls_through(from);
        node_infos[edge->to].is_resume_point |=
            from->instruction.control == LG_CONTROL_CALL && may_return_twice(cfg, from);
    }
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        struct node_info *info = &node_infos[index];
        info->is_landing_pad = cfg->nodes.items[index].predecessor_count > info->in_degree;
        info->is_leader |= !index || info->is_landing_pad || info->in_degree != 1;
    }
}

static uint32_t find_successor(const struct lg_cfg *cfg, uint32_t index, uint64_t vaddr)
{
    LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, index)
        if (cfg->nodes.items[*next].instruction.vaddr == vaddr)
            return *next;
    return LG_NONE;
}

static uint32_t find_fallthrough(const struct lg_cfg *cfg, uint32_t index)
{
    const struct lg_insn *insn = &cfg->nodes.items[index].instruction;
    return find_successor(cfg, index, insn->vaddr + insn->length);
}

static uint32_t get_probe_cost_ns(const struct builder *builder, const struct lg_cfg_node *node,
                                  const struct lg_map *probed)
{
    enum lg_probe_kind probe_kind = get_probe_kind(builder->planner, node);
    if (probe_kind == LG_PROBE_REFUSED || !has_frame(node))
        return LG_NONE;
    return lg_map_get(probed, node->instruction.vaddr) == LG_NONE
               ? get_hit_cost_ns(builder->planner, probe_kind)
               : 0;
}

/* A call to a leaf function always returns immediately. */
static bool may_not_resume(const struct builder *builder, uint32_t index)
{
    const struct lg_cfg_node *node = &builder->cfg->nodes.items[index];
    uint32_t next = find_fallthrough(builder->cfg, index), callee = node->destination.elf_function;
    if (node->instruction.control != LG_CONTROL_CALL || next == LG_NONE ||
        builder->node_infos[next].is_landing_pad)
        return false;
    return builder->planner->options.profiling.keeps_order || callee == LG_NONE ||
           !get_summary(builder->planner, callee)->is_leaf;
}

static struct block_nodes add_block(struct builder *builder, uint32_t leader,
                                    const struct lg_map *probed)
{
    const struct lg_cfg_node *nodes = builder->cfg->nodes.items;
    struct node_info *info = &builder->node_infos[leader];
    struct lg_graph_block block = {
        .vaddr = nodes[leader].instruction.vaddr,
        .body_ns = LG_NONE,
        .branch_ns = LG_NONE,
        .is_root = !leader || info->is_landing_pad || info->is_resume_point || !info->in_degree,
        .is_cold = nodes[leader].is_cold,
    };
    struct block_nodes result = {leader, leader};
    for (uint32_t index = leader;;) {
        uint32_t cost_ns = get_probe_cost_ns(builder, &nodes[index], probed);
        if (nodes[index].instruction.control == LG_CONTROL_BRANCH) {
            block.branch_ns = cost_ns;
        } else if (cost_ns <= block.body_ns) {
            block.body_ns = cost_ns;
            result.body = index;
        }
        result.last = index;
        block.size += nodes[index].instruction.length;
        index = falls_through(&nodes[index]) ? find_fallthrough(builder->cfg, index) : LG_NONE;
        if (index == LG_NONE || builder->node_infos[index].is_leader)
            break;
    }
    block.may_not_resume = may_not_resume(builder, result.last);
    info->block = LG_PUSH(&builder->graph->blocks, block);
    return result;
}

static uint32_t get_node_vertex(const struct builder *builder, uint32_t node)
{
    return node == LG_NONE ? LG_SINK_VERTEX : lg_get_entry_vertex(builder->node_infos[node].block);
}

/* The indirect jump with the most successors has an edge to every case of the function. */
static void add_cases(struct builder *builder)
{
    const struct lg_cfg *cfg = builder->cfg;
    uint32_t table_jump = LG_NONE, case_count = 0;
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        uint32_t successor_count = cfg->graph.first[index + 1] - cfg->graph.first[index];
        if (cfg->nodes.items[index].is_computed_jump && successor_count > case_count) {
            table_jump = index;
            case_count = successor_count;
        }
    }
    builder->has_cases = case_count > 0;
    if (builder->has_cases)
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, table_jump)
            block_cfg_add_edge(builder->graph, LG_JUMP_TABLE_VERTEX,
                               get_node_vertex(builder, *next), LG_GRAPH_EDGE_TABLE);
}

static void add_edges(const struct builder *builder, uint32_t block, uint32_t last)
{
    struct lg_block_cfg *graph = builder->graph;
    const struct lg_cfg_node *node = &builder->cfg->nodes.items[last];
    uint32_t from = lg_get_exit_vertex(block), next = find_fallthrough(builder->cfg, last);
    uint32_t target = node->instruction.is_indirect
                          ? LG_SINK_VERTEX
                          : get_node_vertex(builder, find_successor(builder->cfg, last,
                                                                    node->instruction.target));
    if (node->is_computed_jump && !node->may_tail_call && builder->has_cases) {
        block_cfg_add_edge(graph, from, LG_JUMP_TABLE_VERTEX, LG_GRAPH_EDGE_TABLE);
    } else if (node->instruction.control == LG_CONTROL_JUMP) {
        block_cfg_add_edge(graph, from, target, LG_GRAPH_EDGE_JUMP);
    } else if (node->instruction.control == LG_CONTROL_BRANCH) {
        block_cfg_add_edge(graph, from, get_node_vertex(builder, next), LG_GRAPH_EDGE_NOT_TAKEN);
        block_cfg_add_edge(graph, from, target, LG_GRAPH_EDGE_TAKEN);
    } else {
        /* A call that directly precedes a landing pad never returns. */
        bool never_returns = node->instruction.control == LG_CONTROL_CALL && next != LG_NONE &&
                             builder->node_infos[next].is_landing_pad;
        block_cfg_add_edge(graph, from,
                           never_returns ? LG_SINK_VERTEX : get_node_vertex(builder, next),
                           LG_GRAPH_EDGE_FALLTHROUGH);
    }
}

struct leader {
    uint64_t vaddr;
    uint32_t node;
};

static int compare_leaders(const void *a, const void *b)
{
    return LG_COMPARE(((const struct leader *)a)->vaddr, ((const struct leader *)b)->vaddr);
}

struct block_nodes *block_cfg_build(struct lg_block_cfg *graph, struct planner *planner,
                                    struct lg_cfg *cfg, const struct lg_map *probed)
{
    LG_AUTO_FREE struct node_info *node_infos = LG_NEW(struct node_info, cfg->nodes.count);
    struct builder builder = {graph, planner, cfg, node_infos, false};
    find_leaders(cfg, node_infos);
    fill_unknown_depths(cfg, node_infos);
    LG_VECTOR(struct leader) leaders = {};
    for (uint32_t index = 0; index < cfg->nodes.count; index++)
        if (node_infos[index].is_leader)
            LG_PUSH(&leaders, (struct leader){cfg->nodes.items[index].instruction.vaddr, index});
    LG_SORT(&leaders, compare_leaders);
    struct block_nodes *nodes = LG_NEW(struct block_nodes, leaders.count);
    for (uint32_t block = 0; block < leaders.count; block++)
        nodes[block] = add_block(&builder, leaders.items[block].node, probed);
    block_cfg_add_body_edges(graph);
    add_cases(&builder);
    for (uint32_t block = 0; block < leaders.count; block++)
        add_edges(&builder, block, nodes[block].last);
    graph->is_incomplete |= cfg->is_incomplete;
    free(leaders.items);
    return nodes;
}
