/* SPDX-License-Identifier: BSD-2-Clause */
/* Plans for real libraries, with objdump as the oracle for their instructions. */
#include <stdlib.h>
#include <string.h>

#include "symbols/test_elf.h"
#include "uprobe_placement.h"

static struct lg_plan *plan_all_functions(const struct lg_elf *elf, bool avoid_calls)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    lg_u32_vector elf_functions = {};
    for (uint32_t i = 0; i < image->function_count; i++)
        if (!(image->functions[i].flags & LG_ELF_FUNCTION_FRAGMENT))
            LG_PUSH(&elf_functions, i);
    struct lg_plan_options options = {.placement = &lg_uprobe_placement,
                                      .emulated_ns = 700,
                                      .stepped_ns = 9000,
                                      .avoid_calls = avoid_calls};
    struct lg_plan *plan = lg_plan_create(elf, &elf_functions, &options);
    free(elf_functions.items);
    return plan;
}

static const struct lg_planned_function *
find_planned_function(const struct lg_plan *plan, const struct lg_elf *elf, const char *symbol)
{
    uint32_t elf_function = lg_elf_find_function(elf, symbol);
    LG_FOR_EACH (function, &plan->functions)
        if (function->elf_function == elf_function)
            return function;
    abort();
}

#ifdef __x86_64__
static bool starts_with_any(const char *assembly, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(assembly, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

TEST(every_probe_is_on_an_instruction_that_uprobes_support)
{
    static const char *const refused[] = {"lock", "v",   "k",   "rep",  "notrack", "cs ",
                                          "ds ",  "int", "hlt", "call", "syscall", nullptr};
    static const char *const emulated[] = {"push   %r", "j", "nop", "bnd j", nullptr};
    LG_AUTO(lg_elf) elf = test_elf_open(SYSTEM_LIBC);
    LG_AUTO(lg_plan) plan = plan_all_functions(elf, true);
    LG_AUTO_FREE char *listing =
        test_elf_run_command(SYSTEM_LIBC, "objdump -d --no-show-raw-insn $F");
    if (!listing)
        abort();
    LG_CLEANUP(lg_map_clear) struct lg_map line_offsets = {};
    for (char *rest = listing, *line, *end; (line = strsep(&rest, "\n"));) {
        uint64_t vaddr = strtoull(line, &end, 16);
        if (strncmp(end, ":\t", 2) == 0)
            *lg_map_get_or_insert(&line_offsets, vaddr) = (uint32_t)(end + 2 - listing);
    }
    CU_ASSERT(plan->probes.count > 3000);
    LG_FOR_EACH (probe, &plan->probes) {
        uint64_t vaddr = 0;
        lg_image_translate_offset(lg_elf_get_image(elf), probe->file_offset, &vaddr);
        uint32_t offset = lg_map_get(&line_offsets, vaddr);
        const char *assembly = offset == LG_NONE ? "no instruction" : listing + offset;
        bool is_stepped = plan->actions.items[probe->first_action].flags & LG_SINGLE_STEPPED;
        if (offset == LG_NONE || starts_with_any(assembly, refused) ||
            (!is_stepped && (!starts_with_any(assembly, emulated) || strstr(assembly, " *"))))
            ASSERT_STRING(assembly, "an instruction that can be probed in that way");
    }
}
#endif

TEST(indirect_tail_call_is_a_partly_probed_exit)
{
    LG_AUTO(lg_elf) elf = test_elf_open("real/sqlite");
    LG_AUTO(lg_plan) plan = plan_all_functions(elf, false);
    ASSERT_NUMBER(find_planned_function(plan, elf, "sqlite3_mutex_enter")->exit,
                  LG_EXIT_PARTLY_PROBED);
    ASSERT_NUMBER(find_planned_function(plan, elf, "sqlite3_step")->exit, LG_EXIT_PROBES);
}

static bool uses_nonlocal_jumps(const char *name)
{
    LG_AUTO(lg_elf) elf = test_elf_open(name);
    struct lg_object_properties properties =
        lg_get_object_properties(elf, (struct lg_hook_options){.placement = &lg_uprobe_placement});
    lg_plan_destroy(properties.hooks);
    return properties.uses_nonlocal_jumps;
}

TEST(object_properties_report_nonlocal_jumps)
{
    CU_ASSERT(!uses_nonlocal_jumps(SYSTEM_LIBC));
    CU_ASSERT(!uses_nonlocal_jumps("real/sqlite"));
    CU_ASSERT(!uses_nonlocal_jumps("safety/backtrace"));
    CU_ASSERT(uses_nonlocal_jumps(SYSTEM_LIBSTDCXX));
    CU_ASSERT(uses_nonlocal_jumps("safety/fibers-by-hand"));
    CU_ASSERT(uses_nonlocal_jumps("safety/exceptions-stripped"));
}
