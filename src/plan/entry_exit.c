/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses the cheapest safe probes for the entry and the exits of one function. */
#include <stdlib.h>

#include "planner.h"

/* The maximum number of unselected functions to follow in the tail calls of one function. */
static constexpr int MAX_FOLLOWED_TAIL_CALLS = 32;
/* The maximum number of callers of one function to decode in order to find its return sites. */
static constexpr int MAX_DECODED_CALLERS = 256;

/* The actions that detect the end of a function's calls. */
struct exit_plan {
    struct planner *planner;
    placed_actions actions;
    bool has_external_jump; /* a probed jump may lead to code without probes */
    bool misses_exit;       /* some exit has no probe */
    bool at_callers;
    uint32_t followed_count;
};

static struct placed_action place_tail_call_action(const struct tail_call *tail_call,
                                                   enum lg_action_kind kind)
{
    const struct lg_insn *insn = &tail_call->instruction;
    struct placed_action placed =
        place_action(insn->vaddr, tail_call->probe_kind, kind, lg_make_operand(LG_SP, 0));
    placed.action.condition = insn->condition;
    placed.frequency = tail_call->frequency;
    if (kind != LG_ACTION_TAIL_JUMP)
        return placed;
    uint64_t slot_vaddr = tail_call->destination.slot_vaddr;
    placed.action.flags |= slot_vaddr ? LG_THROUGH_SLOT : 0;
    placed.action.operand =
        insn->is_indirect && !slot_vaddr
            ? insn->operand
            : lg_make_operand(LG_IP,
                              (int32_t)((slot_vaddr ? slot_vaddr : insn->target) - insn->vaddr));
    return placed;
}

static void add_function_exits(struct exit_plan *plan, uint32_t elf_function, float frequency);

static void add_tail_call(struct exit_plan *plan, const struct tail_call *tail_call,
                          float frequency)
{
    struct planner *planner = plan->planner;
    uint32_t elf_function = tail_call->destination.elf_function;
    bool probed = is_probed(planner, elf_function);
    /* A call that jumps to a noreturn function stays open until its stack is unwound. */
    if ((probed && !planner->options.may_mute) ||
        tail_call->destination.traits & LG_TRAIT_NEVER_RETURNS)
        return;
    const struct function_summary *target =
        elf_function == LG_NONE || probed ? nullptr : planner->summaries[elf_function];
    target = target && target->is_hooked_allocator ? nullptr : target;
    bool is_probeable = tail_call->probe_kind != LG_PROBE_REFUSED && !tail_call->in_loop &&
                        lg_is_operand_readable(tail_call->instruction.operand);
    if (target && target->is_leaf && is_probeable) {
        LG_PUSH(&plan->actions, place_tail_call_action(tail_call, LG_ACTION_LEAVE));
    } else if (target && !target->is_leaf && plan->followed_count++ < MAX_FOLLOWED_TAIL_CALLS) {
        add_function_exits(plan, elf_function, frequency * tail_call->frequency);
    } else if (is_probeable) {
        LG_PUSH(&plan->actions, place_tail_call_action(tail_call, LG_ACTION_TAIL_JUMP));
        plan->has_external_jump = true;
    } else {
        plan->misses_exit = true;
    }
}

/* An exit probe only reports that the frame at some address has ended. The probes of an unselected
 * function therefore serve the functions that jump to it, and have no effect when it is called. */
static void add_function_exits(struct exit_plan *plan, uint32_t elf_function, float frequency)
{
    struct function_summary *summary = plan->planner->summaries[elf_function];
    if (summary->last_traversal == plan->planner->traversal_count)
        return;
    summary->last_traversal = plan->planner->traversal_count;
    revise_exits(plan->planner, elf_function);
    plan->misses_exit |= summary->is_incomplete;
    LG_FOR_EACH (placed, &summary->exits) {
        uint32_t index = LG_PUSH(&plan->actions, *placed);
        plan->actions.items[index].frequency *= frequency;
    }
    LG_FOR_EACH (tail_call, &summary->tail_calls)
        add_tail_call(plan, tail_call, frequency);
}

static struct exit_plan plan_exits(struct planner *planner, uint32_t elf_function)
{
    struct exit_plan plan = {.planner = planner};
    /* Distinguishing a loop to the entry from the next call requires a probe on every exit, which
     * the targets of tail calls do not guarantee. */
    if (planner->summaries[elf_function]->loops_to_entry)
        plan.followed_count = MAX_FOLLOWED_TAIL_CALLS;
    planner->traversal_count++;
    if (!planner->summaries[elf_function]->is_leaf)
        add_function_exits(&plan, elf_function, 1);
    return plan;
}

/* Adds probes after the calls to `elf_function`. Returns whether they detect every return. */
static bool add_return_sites(struct exit_plan *plan, uint32_t elf_function)
{
    struct planner *planner = plan->planner;
    const struct function_summary *summary = planner->summaries[elf_function];
    if (summary->callers.count > MAX_DECODED_CALLERS)
        return false;
    bool is_complete = summary->all_callers_known && summary->callers.count;
    LG_FOR_EACH (caller, &summary->callers) {
        const struct function_summary *caller_summary =
            get_summary(planner, lg_image_find_function(planner->code.image, caller->vaddr));
        const struct return_site *site = nullptr;
        LG_FOR_EACH (candidate, &caller_summary->return_sites)
            site = candidate->call_vaddr == caller->vaddr ? candidate : site;
        is_complete &= site != nullptr;
        if (!site)
            continue;
        struct placed_action placed =
            place_action(site->vaddr, site->probe_kind, LG_ACTION_RETURNED,
                         lg_make_operand(LG_SP, site->frame_offset));
        placed.frequency = 1 / (float)summary->callers.count;
        LG_PUSH(&plan->actions, placed);
    }
    return is_complete;
}

static float compute_exit_cost_ns(const struct exit_plan *plan, uint64_t entry_vaddr, bool *stepped)
{
    const struct lg_plan_options *options = &plan->planner->options;
    float cost_ns = 0;
    LG_FOR_EACH (placed, &plan->actions) {
        bool is_stepped = placed->action.flags & LG_SINGLE_STEPPED;
        if (placed->vaddr != entry_vaddr) {
            cost_ns += (float)(is_stepped ? options->stepped_ns : options->emulated_ns) *
                       placed->frequency;
            *stepped |= is_stepped;
        }
    }
    return cost_ns;
}

/* Returns the function's own exits, unless they are expensive or uncertain and the return sites in
 * its callers are better. */
static struct exit_plan choose_exits(struct planner *planner, uint32_t elf_function,
                                     uint64_t entry_vaddr)
{
    struct exit_plan own = plan_exits(planner, elf_function);
    struct exit_plan in_callers = {.planner = planner, .at_callers = true};
    bool own_stepped = false, callers_stepped = false,
         is_uncertain = own.has_external_jump || own.misses_exit;
    float own_cost_ns = compute_exit_cost_ns(&own, entry_vaddr, &own_stepped);
    bool is_complete = (own_stepped || is_uncertain) && add_return_sites(&in_callers, elf_function);
    if (is_complete &&
        (is_uncertain || compute_exit_cost_ns(&in_callers, 0, &callers_stepped) < own_cost_ns)) {
        free(own.actions.items);
        return in_callers;
    }
    LG_FOR_EACH (placed, &in_callers.actions)
        if (is_uncertain)
            LG_PUSH(&own.actions, *placed);
    free(in_callers.actions.items);
    return own;
}

static struct placed_action make_entry_action(const struct planner *planner, uint32_t index,
                                              struct placed_action placed, uint16_t flags)
{
    uint32_t elf_function = planner->plan->functions.items[index].elf_function;
    placed.action.function = index;
    placed.action.flags |= flags;
    placed.action.start_offset =
        (int32_t)(planner->code.image->functions[elf_function].vaddr - placed.vaddr);
    return placed;
}

static void add_entry_in_function(struct planner *planner, uint32_t index,
                                  const struct entry_site *entry, uint16_t flags,
                                  placed_actions *actions)
{
    struct lg_planned_function *function = &planner->plan->functions.items[index];
    struct placed_action placed =
        place_action(entry->vaddr, entry->probe_kind, LG_ACTION_ENTER, entry->frame);
    placed.action.condition = entry->condition;
    placed = make_entry_action(planner, index, placed, flags);
    LG_PUSH(actions, placed);
    function->entry = LG_ENTRY_INSIDE;
    function->entry_count = 1;
    function->entry_offset = (uint32_t)-placed.action.start_offset;
    function->entry_stepped = entry->probe_kind == LG_PROBE_STEPPED;
}

static void add_entries_at_callers(struct planner *planner, uint32_t index, uint16_t flags,
                                   placed_actions *actions)
{
    struct lg_planned_function *function = &planner->plan->functions.items[index];
    LG_FOR_EACH (caller, &planner->summaries[function->elf_function]->callers) {
        struct placed_action placed =
            place_action(caller->vaddr, LG_PROBE_EMULATED, LG_ACTION_ENTER_CALLEE,
                         lg_make_operand(LG_SP, caller->is_call ? -LG_CALL_PUSHES : 0));
        LG_PUSH(actions, make_entry_action(planner, index, placed,
                                           flags | (caller->is_call ? LG_AT_CALL : 0)));
    }
    function->entry = LG_ENTRY_AT_CALLERS;
    function->entry_count = planner->summaries[function->elf_function]->callers.count;
}

static void add_actions(struct planner *planner, uint32_t index, const struct exit_plan *exits,
                        placed_actions *actions)
{
    struct lg_planned_function *function = &planner->plan->functions.items[index];
    const struct function_summary *summary = planner->summaries[function->elf_function];
    uint16_t flags =
        (summary->is_leaf ? LG_UNTIMED : 0) |
        (summary->tail_calls.count || summary->is_incomplete ? LG_MAKES_TAIL_CALLS : 0) |
        (exits->misses_exit ? LG_EXITS_UNKNOWN : 0);
    if (is_entered_at_callers(summary))
        add_entries_at_callers(planner, index, flags, actions);
    else
        add_entry_in_function(planner, index, get_cheapest_entry(summary),
                              flags | (summary->loops_to_entry ? LG_LOOPS_TO_ENTRY : 0), actions);
    LG_FOR_EACH (placed, &exits->actions)
        LG_PUSH(actions, *placed);
    function->exit = summary->is_leaf ? LG_EXIT_NONE : LG_EXIT_PROBES;
    if (exits->at_callers)
        function->exit = LG_EXIT_AT_CALLERS;
    if (exits->misses_exit || exits->has_external_jump) {
        function->exit = LG_EXIT_PARTLY_PROBED;
        function->remark = exits->misses_exit ? "some of its code cannot be followed or probed"
                                              : "it may jump to code without probes";
    }
}

void plan_entry_and_exits(struct planner *planner, uint32_t index, placed_actions *actions)
{
    struct lg_planned_function *function = &planner->plan->functions.items[index];
    const struct function_summary *summary = planner->summaries[function->elf_function];
    const struct entry_site *entry = get_cheapest_entry(summary);
    bool at_callers = is_entered_at_callers(summary);
    uint64_t entry_vaddr = at_callers ? 0 : entry->vaddr;
    struct exit_plan exits = choose_exits(planner, function->elf_function, entry_vaddr);
    float cost_ns =
        (float)get_hit_cost_ns(planner, at_callers ? LG_PROBE_EMULATED : entry->probe_kind) +
        compute_exit_cost_ns(&exits, entry_vaddr, &function->exit_stepped);
    add_actions(planner, index, &exits, actions);
    function->cost_ns = (uint32_t)cost_ns;
    free(exits.actions.items);
}
