/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the functions whose calls can end, through tail calls, in code that has no probes. */
#include <stdlib.h>

#include "planner.h"

/* Unselected tail-call targets are decoded up to this total size. The rest are assumed to have
 * unprobed exits. */
static constexpr uint64_t MAX_EXTRA_BYTES = 512 << 10;

/* Appends the selected functions to `elf_functions`, and then their transitive tail-call
 * targets. */
static void decode_tail_targets(struct planner *planner, lg_u32_vector *elf_functions)
{
    const struct lg_image *image = planner->code.image;
    LG_AUTO_FREE bool *is_listed = LG_NEW(bool, image->function_count);
    LG_FOR_EACH (function, &planner->plan->functions) {
        is_listed[function->elf_function] = true;
        LG_PUSH(elf_functions, function->elf_function);
    }
    uint64_t extra_bytes = 0;
    for (uint32_t i = 0; i < elf_functions->count; i++) {
        LG_FOR_EACH (tail_call, &get_summary(planner, elf_functions->items[i])->tail_calls) {
            uint32_t target = tail_call->destination.elf_function;
            if (target == LG_NONE || is_listed[target])
                continue;
            extra_bytes += image->functions[target].size;
            if (extra_bytes > MAX_EXTRA_BYTES)
                continue;
            is_listed[target] = true;
            LG_PUSH(elf_functions, target);
        }
    }
}

/* Sets has_unprobed_exit in each function that reaches, in `tail_calls`, one that has it. */
static void propagate_to_callers(struct planner *planner, const struct lg_digraph *tail_calls)
{
    LG_AUTO_FREE bool *in_component = LG_NEW(bool, tail_calls->count);
    for (uint32_t i = 0; i < tail_calls->count; i++) {
        uint32_t elf_function = tail_calls->order[i],
                 component = tail_calls->component[elf_function];
        if (planner->summaries[elf_function])
            in_component[component] |= planner->summaries[elf_function]->has_unprobed_exit;
        LG_FOR_EACH_SUCCESSOR (next, tail_calls, elf_function)
            in_component[component] |= in_component[tail_calls->component[*next]];
    }
    for (uint32_t elf_function = 0; elf_function < tail_calls->count; elf_function++)
        if (planner->summaries[elf_function])
            planner->summaries[elf_function]->has_unprobed_exit =
                in_component[tail_calls->component[elf_function]];
}

void propagate_unprobed_exits(struct planner *planner)
{
    lg_u32_vector elf_functions = {};
    decode_tail_targets(planner, &elf_functions);
    lg_digraph_edges edges = {};
    LG_FOR_EACH (elf_function, &elf_functions) {
        struct function_summary *summary = planner->summaries[*elf_function];
        LG_FOR_EACH (tail_call, &summary->tail_calls) {
            uint32_t target = tail_call->destination.elf_function;
            if (target != LG_NONE && planner->summaries[target])
                LG_PUSH(&edges, (struct lg_digraph_edge){*elf_function, target});
            else
                summary->has_unprobed_exit = true;
        }
    }
    LG_CLEANUP(lg_digraph_clear) struct lg_digraph tail_calls;
    lg_digraph_init(&tail_calls, planner->code.image->function_count, &edges);
    propagate_to_callers(planner, &tail_calls);
    planner->knows_unprobed_exits = true;
    free(elf_functions.items);
    free(edges.items);
}
