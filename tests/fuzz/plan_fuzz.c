/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes the planner: for any machine code, every probe must be on an instruction that uprobes
 * support. */
#include "fuzz.h"
#include "uprobe_placement.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static const char *const sections[] = {".text",   ".text",   ".text",     ".text", ".plt",
                                           ".rodata", ".symtab", ".rela.dyn", nullptr};
    fuzz_mutate_sections(data, size, seed, sections);
    return LG_MIN(size, max_size);
}

static void check_plan(const struct lg_image *image, const struct lg_plan *plan)
{
    LG_FOR_EACH (probe, &plan->probes) {
        uint64_t vaddr = 0;
        struct lg_insn insn = {};
        REQUIRE(lg_image_translate_offset(image, probe->file_offset, &vaddr));
        REQUIRE(lg_decode_instruction(image, vaddr, &insn));
        REQUIRE(lg_uprobe_placement.get_probe_kind(&insn) != LG_PROBE_REFUSED);
        REQUIRE(probe->action_count <= LG_MAX_ACTIONS);
        REQUIRE(probe->first_action + probe->action_count <= plan->actions.count);
    }
    LG_FOR_EACH (index, &plan->probe_indices)
        REQUIRE(*index < plan->probes.count);
    LG_FOR_EACH (function, &plan->functions) {
        REQUIRE(function->elf_function < image->function_count);
        REQUIRE(function->entry != LG_ENTRY_SKIPPED || function->remark);
    }
}

/* Returns two requests for each function, cycling through all kinds. The caller frees them. */
static struct lg_function_request *create_requests(const lg_u32_vector *elf_functions)
{
    struct lg_function_request *requests =
        LG_NEW(struct lg_function_request, elf_functions->count * 2);
    for (uint32_t i = 0; i < elf_functions->count; i++) {
        enum lg_profiling_kind kind = LG_REQUEST_ARGUMENT + i % 3;
        uint32_t argument = kind == LG_REQUEST_ARGUMENT ? 1 + i % LG_MAX_ARGUMENT : 0;
        requests[i * 2].request.kind = i % 2 ? LG_REQUEST_PATHS : LG_REQUEST_BLOCKS;
        requests[i * 2 + 1].request =
            (struct lg_profiling_request){.kind = kind, .argument = argument};
        requests[i * 2].elf_function = requests[i * 2 + 1].elf_function = elf_functions->items[i];
    }
    return requests;
}

static void ignore_path(void *context, const lg_u32_vector *blocks, uint64_t number)
{
    (void)context, (void)blocks, (void)number;
}

/* At run time, any probe may follow any other. */
static void solve_transitions(struct lg_block_cfg *graph)
{
    LG_VECTOR(struct lg_transition_count) transitions = {};
    for (uint32_t edge = 0, from = LG_NONE; edge < graph->edges.count; edge++) {
        if (!graph->edges.items[edge].is_probed)
            continue;
        LG_PUSH(&transitions, (struct lg_transition_count){from, edge, 1});
        from = edge;
    }
    struct lg_solved_counts counts =
        lg_block_cfg_solve_counts(graph, transitions.items, transitions.count, true);
    lg_solved_counts_clear(&counts);
    lg_block_cfg_visit_paths(graph, transitions.items, transitions.count, ignore_path, nullptr);
    free(transitions.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LG_AUTO(lg_elf) elf = fuzz_open_elf(data, size);
    if (!elf)
        return 0;
    const struct lg_image *image = lg_elf_get_image(elf);
    LG_AUTO(lg_selection) selection = lg_selection_create();
    lg_u32_vector elf_functions = {};
    lg_selection_apply(selection, elf, true, &elf_functions, nullptr);
    LG_AUTO_FREE struct lg_function_request *requests = create_requests(&elf_functions);
    for (int round = 0; round < 3; round++) {
        struct lg_plan_options options = {.placement = &lg_uprobe_placement,
                                          .emulated_ns = 300,
                                          .stepped_ns = 1000,
                                          .may_mute = round == 1};
        if (round == 2)
            options.profiling = (struct lg_profiling_options){requests, elf_functions.count * 2,
                                                              true, false, size / 8 % 2};
        LG_AUTO(lg_plan) plan = lg_plan_create(elf, &elf_functions, &options);
        check_plan(image, plan);
        LG_FOR_EACH (graph, &plan->profiling.graphs)
            solve_transitions(graph);
    }
    struct lg_hook_options all_hooks = {&lg_uprobe_placement, true, true};
    LG_AUTO(lg_plan) hooks = lg_get_object_properties(elf, all_hooks).hooks;
    check_plan(image, hooks);
    lg_find_parallel_regions(elf, &elf_functions, &elf_functions);
    free(elf_functions.items);
    return 0;
}
