/* SPDX-License-Identifier: BSD-2-Clause */
/* Summarizes a function's control-flow graph: its entry sites, exits and tail calls. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "planner.h"

static constexpr int FUNCTIONS_PER_THREAD = 500;
static constexpr int MAX_THREADS = 8;

static struct entry_site make_entry_site(const struct planner *planner,
                                         const struct lg_cfg_node *node, uint32_t condition)
{
    struct entry_site entry = {node->instruction.vaddr, lg_make_operand(LG_SP, 0), condition,
                               get_probe_kind(planner, node)};
    if (!get_frame_operand(node, &entry.frame))
        entry.probe_kind = LG_PROBE_REFUSED;
    return entry;
}

/* An entry probe may move along the first instructions, but not to one with a second
 * predecessor. */
static void find_entries(const struct planner *planner, const struct lg_cfg *cfg,
                         struct function_summary *summary)
{
    const struct lg_cfg_node *nodes = cfg->nodes.items;
    if (cfg->stack_check != LG_NONE) {
        const struct lg_cfg_node *check = &nodes[cfg->stack_check];
        summary->emulated_entry = make_entry_site(planner, check, ~check->instruction.condition);
        return;
    }
    for (uint32_t index = 0;;) {
        const struct lg_cfg_node *node = &nodes[index];
        struct entry_site entry = make_entry_site(planner, node, LG_ALWAYS);
        bool is_trusted = !cfg->has_unresolved_jump || !index || node->instruction.is_prologue;
        if (is_trusted && summary->first_entry.probe_kind == LG_PROBE_REFUSED)
            summary->first_entry = entry;
        if (is_trusted && entry.probe_kind == LG_PROBE_EMULATED) {
            summary->emulated_entry = entry;
            return;
        }
        if (node->instruction.control != LG_CONTROL_NEXT ||
            node->instruction.writes_link_register ||
            (planner->options.preserves_arguments && node->instruction.writes_arguments) ||
            cfg->graph.first[index] == cfg->graph.first[index + 1])
            return;
        index = cfg->graph.successors[cfg->graph.first[index]];
        if (nodes[index].predecessor_count > 1 || cfg->has_undecoded_code)
            return;
    }
}

static uint32_t get_linear_successor(const struct lg_cfg *cfg, uint32_t index)
{
    const struct lg_digraph *graph = &cfg->graph;
    uint32_t next = graph->first[index] < graph->first[index + 1]
                        ? graph->successors[graph->first[index]]
                        : LG_NONE;
    /* A probe on a loop header would fire on every iteration. */
    return next != LG_NONE && graph->in_cycle[next] && cfg->nodes.items[next].predecessor_count > 1
               ? LG_NONE
               : next;
}

/* The site is the first emulated instruction after `call`, or else the first probeable one. */
static void add_return_site(const struct planner *planner, const struct lg_cfg *cfg, uint32_t call,
                            struct function_summary *summary)
{
    uint32_t callee = cfg->nodes.items[call].destination.elf_function;
    if (callee == LG_NONE || planner->plan_indices[callee] == LG_NONE ||
        planner->code.image->functions[callee].flags &
            (LG_ELF_FUNCTION_EXPORTED | LG_ELF_FUNCTION_GO))
        return;
    struct return_site site = {.probe_kind = LG_PROBE_REFUSED};
    int64_t frame_offset = -LG_CALL_PUSHES;
    for (uint32_t index = call; (index = get_linear_successor(cfg, index)) != LG_NONE;) {
        const struct lg_insn *insn = &cfg->nodes.items[index].instruction;
        enum lg_probe_kind probe_kind = get_probe_kind(planner, &cfg->nodes.items[index]);
        if (site.probe_kind == LG_PROBE_REFUSED || probe_kind == LG_PROBE_EMULATED)
            site = (struct return_site){cfg->nodes.items[call].instruction.vaddr, insn->vaddr,
                                        (int32_t)frame_offset, probe_kind};
        if (probe_kind == LG_PROBE_EMULATED || insn->control != LG_CONTROL_NEXT ||
            insn->sp.base != LG_BASE_SP)
            break;
        frame_offset -= insn->sp.offset;
    }
    if (site.probe_kind != LG_PROBE_REFUSED)
        LG_PUSH(&summary->return_sites, site);
}

static void add_tail_call(const struct planner *planner, const struct lg_cfg_node *node,
                          bool in_loop, struct function_summary *summary)
{
    struct tail_call tail_call = {node->instruction, node->destination,
                                  get_probe_kind(planner, node), node->frequency,
                                  in_loop && !summary->loops_to_entry};
    LG_PUSH(&summary->tail_calls, tail_call);
    /* Distinguishing a loop to the entry from the next call requires a probe on every exit. */
    summary->is_incomplete |=
        summary->loops_to_entry && (tail_call.probe_kind == LG_PROBE_REFUSED ||
                                    !lg_is_operand_readable(node->instruction.operand));
}

static void summarize_cfg(const struct planner *planner, const struct lg_cfg *cfg,
                          struct function_summary *summary)
{
    summary->is_decoded = true;
    summary->is_incomplete = cfg->is_incomplete;
    summary->has_undecoded_code = cfg->has_undecoded_code;
    summary->is_leaf = !cfg->is_incomplete;
    summary->loops_to_entry = cfg->nodes.items[0].predecessor_count > 0;
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        const struct lg_cfg_node *node = &cfg->nodes.items[index];
        bool in_loop = cfg->graph.in_cycle[index];
        bool is_call = node->instruction.control == LG_CONTROL_CALL;
        if (is_call)
            add_return_site(planner, cfg, index, summary);
        if (node->may_tail_call)
            add_tail_call(planner, node, in_loop, summary);
        if (in_loop || node->may_tail_call || node->instruction.control == LG_CONTROL_BLOCKING ||
            (is_call && !(node->destination.traits & LG_TRAIT_ABORTS)))
            summary->is_leaf = false;
    }
    find_entries(planner, cfg, summary);
}

static void plan_exits(const struct planner *planner, const struct lg_cfg *cfg,
                       struct function_summary *summary)
{
    summary->exits.count = 0;
    if ((!summary->is_leaf || planner->result) &&
        !find_exits(planner, cfg, get_cheapest_entry(summary)->vaddr, &summary->exits))
        summary->is_incomplete = true;
}

struct function_summary *get_summary(struct planner *planner, uint32_t elf_function)
{
    if (planner->summaries[elf_function])
        return planner->summaries[elf_function];
    struct function_summary *summary = LG_NEW(struct function_summary, 1);
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    if (lg_cfg_init(&cfg, &planner->code, elf_function)) {
        summarize_cfg(planner, &cfg, summary);
        plan_exits(planner, &cfg, summary);
    }
    summary->is_incomplete |= !summary->is_decoded;
    summary->has_unprobed_exit = summary->is_incomplete;
    __atomic_store_n(&planner->summaries[elf_function], summary, __ATOMIC_RELEASE);
    return summary;
}

struct work_queue {
    struct planner *planner;
    uint32_t next;
};

static void *run_worker(void *argument)
{
    struct work_queue *queue = argument;
    const struct lg_plan *plan = queue->planner->plan;
    for (uint32_t index;
         (index = __atomic_fetch_add(&queue->next, 1, __ATOMIC_RELAXED)) < plan->functions.count;)
        get_summary(queue->planner, plan->functions.items[index].elf_function);
    return nullptr;
}

/* The threads share only results that do not depend on which thread computes them. */
void summarize_selected_functions(struct planner *planner)
{
    struct work_queue queue = {planner, 0};
    pthread_t threads[MAX_THREADS];
    long thread_count = LG_MIN(sysconf(_SC_NPROCESSORS_ONLN),
                               planner->plan->functions.count / FUNCTIONS_PER_THREAD);
    int started_count = 0;
    while (started_count + 1 < LG_MIN(thread_count, MAX_THREADS) &&
           pthread_create(&threads[started_count], nullptr, run_worker, &queue) == 0)
        started_count++;
    run_worker(&queue);
    while (started_count)
        pthread_join(threads[--started_count], nullptr);
}

void revise_exits(struct planner *planner, uint32_t elf_function)
{
    struct function_summary *summary = get_summary(planner, elf_function);
    bool is_valid = true;
    LG_FOR_EACH (placed, &summary->exits)
        is_valid &= placed->callee == LG_NONE || are_exits_probed(planner, placed->callee);
    if (is_valid)
        return;
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    if (lg_cfg_init(&cfg, &planner->code, elf_function))
        plan_exits(planner, &cfg, summary);
}

void function_summary_destroy(struct function_summary *summary)
{
    if (!summary)
        return;
    free(summary->exits.items);
    free(summary->tail_calls.items);
    free(summary->callers.items);
    free(summary->return_sites.items);
    free(summary);
}
