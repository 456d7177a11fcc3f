/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses where to read arguments, results and the targets of indirect calls. */
#include "planner.h"

struct value_planner {
    struct planner *planner;
    const struct lg_cfg *cfg;
    uint32_t function;
    struct lg_profiling_request request;
    placed_actions *actions;
};

static void add_site(const struct value_planner *values, const struct lg_cfg_node *node,
                     struct lg_operand operand, uint32_t condition, bool is_tail_call)
{
    struct lg_profiling_request request = values->request;
    uint64_t vaddr = node->instruction.vaddr;
    struct lg_value_site site = {values->function, vaddr, request, is_tail_call};
    struct placed_action placed = place_action(
        vaddr, get_probe_kind(values->planner, node),
        request.kind == LG_REQUEST_TARGETS ? LG_ACTION_TARGET : LG_ACTION_VALUE, operand);
    placed.action.condition = condition;
    placed.action.function = values->function;
    placed.action.plan_index = LG_PUSH(&values->planner->plan->profiling.sites, site);
    placed.action.flags |= (uint16_t)(request.width_shift << LG_VALUE_WIDTH_SHIFT |
                                      (request.is_signed ? LG_VALUE_IS_SIGNED : 0));
    LG_PUSH(values->actions, placed);
}

/* The probe moves toward the entry probe, but only while the argument is provably unchanged. */
static bool plan_argument(const struct value_planner *values)
{
    const struct lg_cfg *cfg = values->cfg;
    struct lg_operand operand = lg_get_argument_operand(
        values->request.argument, cfg->elf_function->flags & LG_ELF_FUNCTION_GO);
    const struct entry_site *entry = get_cheapest_entry(get_summary(
        values->planner, values->planner->plan->functions.items[values->function].elf_function));
    const struct lg_cfg_node *best = nullptr;
    /* Up to the first branch, nodes are in execution order. Loop iterations would count as
     * calls. */
    LG_FOR_EACH (node, &cfg->nodes) {
        bool is_checked = cfg->stack_check == LG_NONE || node->instruction.vaddr == entry->vaddr;
        if (node->predecessor_count > (node != cfg->nodes.items) || node->sp == LG_UNKNOWN_DEPTH)
            break;
        if (is_checked && get_probe_kind(values->planner, node) != LG_PROBE_REFUSED &&
            (!best || node->instruction.vaddr == entry->vaddr))
            best = node;
        if (node->instruction.vaddr == entry->vaddr ||
            node->instruction.control != LG_CONTROL_NEXT ||
            !lg_is_operand_preserved(cfg->code->image, node->instruction.vaddr, operand))
            break;
    }
    if (!best || (operand.base == LG_NO_REGISTER))
        return false;
    operand.displacement -= operand.in_memory ? best->sp : 0;
    add_site(values, best, operand,
             best->instruction.vaddr == entry->vaddr ? entry->condition : LG_ALWAYS, false);
    return true;
}

static bool is_value_site(const struct lg_cfg_node *node, enum lg_profiling_kind kind)
{
    const struct lg_insn *insn = &node->instruction;
    if (kind == LG_REQUEST_RESULT)
        return node->may_tail_call || insn->control == LG_CONTROL_RETURN;
    return insn->is_indirect && !node->destination.slot_vaddr &&
           (node->may_tail_call || insn->control == LG_CONTROL_CALL);
}

static bool can_read_value(const struct value_planner *values, const struct lg_cfg_node *node)
{
    return get_probe_kind(values->planner, node) != LG_PROBE_REFUSED &&
           (values->request.kind != LG_REQUEST_TARGETS ||
            lg_is_operand_readable(node->instruction.operand));
}

bool plan_value_sites(struct planner *planner, const struct lg_cfg *cfg, uint32_t function,
                      struct lg_profiling_request request, placed_actions *actions)
{
    struct value_planner values = {planner, cfg, function, request, actions};
    if (request.kind == LG_REQUEST_ARGUMENT)
        return plan_argument(&values);
    /* Counts that omitted some sites would appear to be complete. */
    bool is_possible = !cfg->is_incomplete;
    LG_FOR_EACH (node, &cfg->nodes)
        is_possible &= !is_value_site(node, request.kind) || can_read_value(&values, node);
    LG_FOR_EACH (node, &cfg->nodes) {
        if (!is_possible || !is_value_site(node, request.kind))
            continue;
        bool is_tail_call = request.kind == LG_REQUEST_RESULT && node->may_tail_call;
        struct lg_operand operand = request.kind == LG_REQUEST_TARGETS ? node->instruction.operand
                                    : is_tail_call ? lg_make_operand(LG_NO_REGISTER, 0)
                                                   : lg_make_operand(LG_RESULT, 0);
        add_site(&values, node, operand, node->instruction.condition, is_tail_call);
    }
    return is_possible;
}
