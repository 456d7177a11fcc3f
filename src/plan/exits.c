/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds exit probes that do not modify the stack.
 *
 * An instruction is in the epilogue if every path from it returns without a call, a loop or a
 * blocking instruction. The remaining time of the call is negligible there, so any set of probes
 * that cuts all paths to the returns is sufficient. The set can contain a branch into the epilogue,
 * and a last call to a function whose own exits are probed. The cheapest set is a minimum cut. */
#include <stdckdint.h>
#include <stdlib.h>

#include "min_cut.h"
#include "planner.h"

/* With more candidates than this, the returns themselves are probed. */
static constexpr int MAX_VERTICES = 2048;
static constexpr int FREQUENCY_SCALE = 1024;

enum {
    RETURNS_VERTEX,
    BODY_VERTEX,
    FIRST_VERTEX,
};

struct exit_candidate {
    bool in_epilogue;
    uint32_t epilogue_successor;
    uint32_t vertex;               /* 0 if it has none */
    uint8_t result;                /* the register that holds the result, if the planner needs it */
    struct lg_stack_address frame; /* the frame address, computed backward from the return */
};

struct exit_search {
    const struct planner *planner;
    const struct lg_cfg *cfg;
    struct exit_candidate *candidates;
    lg_u32_vector nodes; /* of each vertex */
    lg_u64_vector weights;
    lg_digraph_edges edges; /* reversed, so that the cut is as near to the returns as possible */
};

bool are_exits_probed(const struct planner *planner, uint32_t elf_function)
{
    /* Until unprobed exits are known, none are assumed; revise_exits corrects the result later. */
    return !planner->options.may_mute && is_probed(planner, elf_function) &&
           !(planner->knows_unprobed_exits && planner->summaries[elf_function]->has_unprobed_exit);
}

static struct lg_stack_address get_frame_before(const struct lg_insn *insn,
                                                struct lg_stack_address after)
{
    struct lg_stack_address effect = after.base == LG_BASE_SP ? insn->sp : insn->fp;
    if (after.base == LG_BASE_UNKNOWN || ckd_add(&effect.offset, effect.offset, after.offset))
        effect.base = LG_BASE_UNKNOWN;
    return effect;
}

static void find_epilogues(const struct lg_cfg *cfg, bool after_stores,
                           struct exit_candidate *candidates)
{
    for (uint32_t i = 0; i < cfg->nodes.count; i++) {
        uint32_t index = cfg->graph.order[i];
        const struct lg_cfg_node *node = &cfg->nodes.items[index];
        enum lg_control_kind control = node->instruction.control;
        struct exit_candidate *candidate = &candidates[index];
        *candidate =
            (struct exit_candidate){control == LG_CONTROL_RETURN, LG_NONE, 0, 0, {LG_BASE_SP, 0}};
        bool all_in_epilogue = true;
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, index) {
            all_in_epilogue &= candidates[*next].in_epilogue;
            if (candidates[*next].in_epilogue)
                candidate->epilogue_successor = *next;
        }
        if (candidate->epilogue_successor == LG_NONE)
            continue;
        candidate->frame =
            get_frame_before(&node->instruction, candidates[candidate->epilogue_successor].frame);
        /* The code before a stack switch belongs to another frame. */
        candidate->in_epilogue = all_in_epilogue && !node->may_tail_call &&
                                 !node->is_computed_jump && control != LG_CONTROL_CALL &&
                                 control != LG_CONTROL_BLOCKING &&
                                 node->instruction.sp.base != LG_BASE_UNKNOWN &&
                                 !(after_stores && node->instruction.stores);
    }
}

static void find_results(const struct lg_cfg *cfg, struct exit_candidate *candidates,
                         enum result_location location)
{
    for (uint32_t i = 0; i < cfg->nodes.count; i++) {
        uint32_t index = cfg->graph.order[i];
        const struct lg_insn *insn = &cfg->nodes.items[index].instruction;
        struct exit_candidate *candidate = &candidates[index];
        candidate->result = insn->control == LG_CONTROL_RETURN ? LG_RESULT : LG_UNKNOWN_REGISTER;
        if (candidate->epilogue_successor == LG_NONE || location == RESULT_IN_MEMORY)
            continue;
        uint8_t after = candidates[candidate->epilogue_successor].result;
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, index)
            if (candidates[*next].in_epilogue && candidates[*next].result != after)
                after = LG_UNKNOWN_REGISTER;
        candidate->result = lg_find_source_register(cfg->code->image, insn->vaddr, after);
    }
}

static bool is_valid_exit_site(const struct exit_search *search, uint32_t index)
{
    const struct lg_cfg_node *node = &search->cfg->nodes.items[index];
    const struct exit_candidate *candidate = &search->candidates[index];
    if (candidate->frame.base == LG_BASE_UNKNOWN || candidate->result == LG_UNKNOWN_REGISTER)
        return false;
    if (candidate->in_epilogue)
        return true;
    if (node->instruction.control == LG_CONTROL_CALL)
        return are_exits_probed(search->planner, node->destination.elf_function);
    /* A probe in a loop would fire on every iteration. */
    return node->instruction.control == LG_CONTROL_BRANCH && !search->cfg->graph.in_cycle[index];
}

static void add_vertex(struct exit_search *search, uint32_t index, uint64_t entry_vaddr)
{
    const struct lg_cfg_node *node = &search->cfg->nodes.items[index];
    uint64_t weight = INFINITE_WEIGHT;
    enum lg_probe_kind probe_kind = get_probe_kind(search->planner, node);
    if (probe_kind != LG_PROBE_REFUSED && is_valid_exit_site(search, index)) {
        uint64_t scaled_frequency = (uint64_t)(node->frequency * FREQUENCY_SCALE) + 1;
        bool is_free = node->instruction.vaddr == entry_vaddr;
        weight = is_free ? 1 : scaled_frequency * get_hit_cost_ns(search->planner, probe_kind) + 1;
    }
    uint32_t vertex = search->candidates[index].vertex = LG_PUSH(&search->nodes, index);
    LG_PUSH(&search->weights, weight);
    if (node->instruction.control == LG_CONTROL_RETURN)
        LG_PUSH(&search->edges, (struct lg_digraph_edge){RETURNS_VERTEX, vertex});
    if (!search->candidates[index].in_epilogue)
        LG_PUSH(&search->edges, (struct lg_digraph_edge){vertex, BODY_VERTEX});
    LG_FOR_EACH_SUCCESSOR (next, &search->cfg->graph, index)
        if (search->candidates[*next].in_epilogue)
            LG_PUSH(&search->edges,
                    (struct lg_digraph_edge){search->candidates[*next].vertex, vertex});
}

/* Epilogue code that is entered without an edge: a landing pad, or Go's panic recovery. */
static void add_implicit_entries(struct exit_search *search)
{
    const struct lg_cfg *cfg = search->cfg;
    LG_AUTO_FREE uint32_t *in_degrees = LG_NEW(uint32_t, cfg->nodes.count);
    LG_FOR_EACH (edge, &cfg->edges)
        in_degrees[edge->to]++;
    for (uint32_t index = 0; index < cfg->nodes.count; index++)
        if (search->candidates[index].in_epilogue &&
            (!index || cfg->nodes.items[index].predecessor_count > in_degrees[index]))
            LG_PUSH(&search->edges,
                    (struct lg_digraph_edge){search->candidates[index].vertex, BODY_VERTEX});
}

static struct placed_action place_exit_action(const struct exit_search *search, uint32_t index)
{
    const struct lg_cfg_node *node = &search->cfg->nodes.items[index];
    const struct lg_insn *insn = &node->instruction;
    const struct exit_candidate *candidate = &search->candidates[index];
    struct lg_operand frame = lg_make_operand(candidate->frame.base == LG_BASE_SP ? LG_SP : LG_FP,
                                              candidate->frame.offset);
    struct placed_action placed =
        place_action(insn->vaddr, get_probe_kind(search->planner, node), LG_ACTION_LEAVE, frame);
    placed.frequency = node->frequency;
    placed.action.result_register = candidate->result;
    if (insn->control == LG_CONTROL_CALL) {
        placed.action.kind = LG_ACTION_LAST_CALL;
        placed.callee = node->destination.elf_function;
    } else if (!candidate->in_epilogue) {
        uint64_t epilogue_vaddr =
            search->cfg->nodes.items[candidate->epilogue_successor].instruction.vaddr;
        placed.action.condition =
            epilogue_vaddr == insn->target ? insn->condition : ~insn->condition;
    }
    return placed;
}

bool find_exits(const struct planner *planner, const struct lg_cfg *cfg, uint64_t entry_vaddr,
                placed_actions *exits)
{
    LG_AUTO_FREE struct exit_candidate *candidates =
        LG_NEW(struct exit_candidate, cfg->nodes.count);
    struct exit_search search = {.planner = planner, .cfg = cfg, .candidates = candidates};
    find_epilogues(cfg, planner->options.preserves_arguments, candidates);
    if (planner->result)
        find_results(cfg, candidates, planner->result);
    for (int vertex = 0; vertex < FIRST_VERTEX; vertex++) {
        LG_PUSH(&search.nodes, LG_NONE);
        LG_PUSH(&search.weights, INFINITE_WEIGHT);
    }
    for (uint32_t i = 0; i < cfg->nodes.count; i++) {
        uint32_t index = cfg->graph.order[i];
        if (candidates[index].in_epilogue || candidates[index].epilogue_successor != LG_NONE)
            add_vertex(&search, index, entry_vaddr);
    }
    add_implicit_entries(&search);

    lg_u32_vector cut = {};
    bool is_complete = true;
    if (cfg->is_incomplete || search.nodes.count > MAX_VERTICES ||
        !find_min_cut(search.nodes.count, &search.edges, search.weights.items, RETURNS_VERTEX,
                      BODY_VERTEX, &cut)) {
        LG_FOR_EACH (edge, &search.edges)
            if (edge->from == RETURNS_VERTEX)
                LG_PUSH(&cut, edge->to);
    }
    LG_FOR_EACH (vertex, &cut) {
        if (search.weights.items[*vertex] == INFINITE_WEIGHT)
            is_complete = false;
        else
            LG_PUSH(exits, place_exit_action(&search, search.nodes.items[*vertex]));
    }
    free(cut.items);
    free(search.nodes.items);
    free(search.weights.items);
    free(search.edges.items);
    return is_complete;
}
