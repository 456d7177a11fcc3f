/* SPDX-License-Identifier: BSD-2-Clause */
/* Determines how an object can affect a process that maps it, and plans its hooks. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "planner.h"

/* The unwinders and stack switches of these libraries run only if another object imports them. */
static bool is_runtime(const char *soname)
{
    return fnmatch("@(libc.*|ld-*|libpthread.*|libdl.*|libm.*|librt.*|libgcc_s.*)", soname,
                   FNM_EXTMATCH) == 0;
}

static uint32_t get_imported_traits(const struct lg_image *image)
{
    uint32_t traits = 0;
    for (uint32_t i = 0; i < image->import_count; i++)
        traits |= lg_get_symbol_traits(image->imports[i].name);
    return traits;
}

static uint32_t get_defined_traits(const struct lg_image *image)
{
    uint32_t traits = 0;
    for (uint32_t i = 0; i < image->function_count; i++)
        traits |= lg_get_symbol_traits(image->functions[i].symbol);
    return traits;
}

static uint32_t add_switch_hooks(const struct lg_image *image,
                                 const struct lg_placement_model *placement,
                                 placed_actions *actions, uint32_t *unprobed_count)
{
    lg_stack_switches switches = {};
    lg_find_stack_switches(image, &switches);
    uint32_t traits = 0;
    LG_FOR_EACH (stack_switch, &switches) {
        traits |= LG_TRAIT_NONLOCAL_JUMP;
        lg_log("the code at %#" PRIx64 " changes stacks", stack_switch->vaddr);
        struct lg_insn insn;
        if (stack_switch->kind == LG_SWITCH_TEMPORARY)
            continue;
        if (!lg_is_operand_readable(stack_switch->operand) ||
            !lg_decode_instruction(image, stack_switch->vaddr, &insn) ||
            placement->get_probe_kind(&insn) == LG_PROBE_REFUSED) {
            ++*unprobed_count;
            continue;
        }
        enum lg_action_kind kind =
            stack_switch->kind == LG_SWITCH_UNWINDS ? LG_ACTION_UNWIND : LG_ACTION_SWITCH;
        LG_PUSH(actions, place_action(insn.vaddr, placement->get_probe_kind(&insn), kind,
                                      stack_switch->operand));
    }
    free(switches.items);
    return traits;
}

struct lg_object_properties lg_get_object_properties(const struct lg_elf *elf,
                                                     struct lg_hook_options options)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    enum lg_dynamic_linker linker = lg_identify_dynamic_linker(elf);
    struct lg_object_properties properties = {.is_runtime = linker || is_runtime(image->soname),
                                              .hooks = LG_NEW(struct lg_plan, 1)};
    bool is_static = !linker && !image->has_interpreter && !image->soname[0] && image->entry_vaddr;
    placed_actions actions = {};
    uint32_t traits =
        add_switch_hooks(image, options.placement, &actions, &properties.unprobed_switch_count);
    if (properties.is_runtime || is_static)
        properties.has_load_hook = add_load_hook(elf, options.placement, &actions);
    if (linker == LG_GLIBC_DYNAMIC_LINKER && options.on_each_library)
        add_map_hooks(elf, options.placement, &actions);
    /* The dynamic linker's few allocations are not part of the heap. */
    if (options.on_allocators && linker != LG_GLIBC_DYNAMIC_LINKER)
        properties.allocator = add_allocator_hooks(elf, options.placement, &actions);
    properties.always_needs_hooks = properties.allocator;
    assemble_probes(properties.hooks, image, &actions);
    free(actions.items);

    traits =
        properties.is_runtime ? 0 : traits | get_imported_traits(image) | get_defined_traits(image);
    properties.uses_nonlocal_jumps = traits & LG_TRAIT_NONLOCAL_JUMP;
    properties.uses_longjmp = traits & LG_TRAIT_LONGJMP;
    properties.uses_fork =
        traits & LG_TRAIT_FORKS || (is_static && !image->has_symtab && !image->is_go);
    properties.uses_dlopen = traits & LG_TRAIT_DLOPEN;
    properties.uses_exec = traits & LG_TRAIT_EXEC;
    properties.handles_signals = traits & LG_TRAIT_HANDLES_SIGNALS;
    /* Open MPI's launcher uses ptrace only to stop ranks for a parallel debugger. */
    properties.uses_ptrace =
        traits & LG_TRAIT_PTRACE && fnmatch("libprrte.so*", image->soname, 0) != 0;
    return properties;
}
