/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the planner's stages, from a list of functions to a plan. */
#include <stdlib.h>

#include "planner.h"

static void add_function(struct planner *planner, uint32_t elf_function, uint32_t name_source)
{
    if (planner->plan_indices[elf_function] != LG_NONE)
        return;
    struct lg_planned_function function = {
        .elf_function = elf_function, .name_source = name_source, .entry = LG_ENTRY_INSIDE};
    if (elf_function != name_source)
        function.remark = "implements an indirect function, and may serve others too";
    planner->plan_indices[elf_function] = LG_PUSH(&planner->plan->functions, function);
}

/* An IFUNC resolver returns one of the functions whose addresses it references. Only that one ever
 * runs, so probing all of them counts its calls without executing the resolver. */
static void add_implementations(struct planner *planner, uint32_t resolver)
{
    const struct lg_image *image = planner->code.image;
    bool found = false;
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    lg_cfg_init(&cfg, &planner->code, resolver);
    LG_FOR_EACH (node, &cfg.nodes) {
        uint32_t elf_function = lg_image_find_function(image, node->instruction.reference);
        if (elf_function == LG_NONE ||
            image->functions[elf_function].vaddr != node->instruction.reference)
            continue;
        add_function(planner, elf_function, resolver);
        found = true;
    }
    if (!found || cfg.has_undecoded_code)
        add_function(planner, resolver, resolver);
}

static const char *get_skip_reason(const struct planner *planner, uint32_t elf_function)
{
    const struct function_summary *summary = planner->summaries[elf_function];
    if (planner->code.image->has_text_relocations)
        return "its object has text relocations, which modify the code at load time";
    if (planner->code.image->functions[elf_function].flags & LG_ELF_FUNCTION_IFUNC)
        return "the implementations of this indirect function cannot be found";
    if (!summary->is_decoded)
        return "its first bytes are not a valid instruction";
    if (!is_entered_at_callers(summary) &&
        get_cheapest_entry(summary)->probe_kind == LG_PROBE_REFUSED)
        return "the kernel cannot safely probe any instruction that each call executes once";
    /* Unless all exits are known, a jump to the entry is indistinguishable from the next call. */
    if (!is_entered_at_callers(summary) && summary->loops_to_entry && summary->is_incomplete)
        return "it may loop back to its entry, and some of its code cannot be followed";
    return nullptr;
}

static void list_functions(struct planner *planner, const lg_u32_vector *elf_functions)
{
    const struct lg_elf_function *functions = planner->code.image->functions;
    LG_FOR_EACH (elf_function, elf_functions)
        if (!(functions[*elf_function].flags & (LG_ELF_FUNCTION_IFUNC | LG_ELF_FUNCTION_OUTERMOST)))
            add_function(planner, *elf_function, *elf_function);
    LG_FOR_EACH (elf_function, elf_functions)
        if (functions[*elf_function].flags & LG_ELF_FUNCTION_IFUNC)
            add_implementations(planner, *elf_function);
}

static void run_stages(struct planner *planner)
{
    struct lg_plan *plan = planner->plan;
    summarize_selected_functions(planner);
    if (planner->options.has_allocator_hooks)
        mark_allocators(planner);
    analyze_references(planner);
    LG_FOR_EACH (function, &plan->functions) {
        const char *reason = get_skip_reason(planner, function->elf_function);
        if (reason) {
            function->entry = LG_ENTRY_SKIPPED;
            function->remark = reason;
        }
    }
    propagate_unprobed_exits(planner);
    placed_actions actions = {};
    for (uint32_t index = 0; index < plan->functions.count; index++) {
        struct lg_planned_function *function = &plan->functions.items[index];
        function->first_probe = actions.count;
        if (function->entry != LG_ENTRY_SKIPPED) {
            plan_entry_and_exits(planner, index, &actions);
            plan_profiling(planner, index, &actions);
        }
        function->probe_count = actions.count - function->first_probe;
    }
    assemble_probes(plan, planner->code.image, &actions);
    free(actions.items);
}

struct lg_plan *lg_plan_create(const struct lg_elf *elf, const lg_u32_vector *elf_functions,
                               const struct lg_plan_options *options)
{
    LG_CLEANUP(planner_clear) struct planner planner = planner_create(elf, options);
    planner.plan = LG_NEW(struct lg_plan, 1);
    list_functions(&planner, elf_functions);
    run_stages(&planner);
    return planner.plan;
}

void lg_plan_destroy(struct lg_plan *plan)
{
    if (!plan)
        return;
    free(plan->functions.items);
    free(plan->probes.items);
    free(plan->actions.items);
    free(plan->probe_indices.items);
    profiling_plan_clear(&plan->profiling);
    free(plan);
}
