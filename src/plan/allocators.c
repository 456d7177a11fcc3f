/* SPDX-License-Identifier: BSD-2-Clause */
/* Plans the probes that read the arguments and results of malloc and the other allocators. */
#include <stdlib.h>
#include <string.h>

#include "planner.h"

struct allocator {
    const char *symbol;
    uint32_t form; /* lg_allocator_signature */
};

/* The C++ operators are probed only in an object that defines malloc. Elsewhere they call
 * malloc. */
static const struct allocator allocators[] = {
    {"malloc", LG_SIZE_IN_ARGUMENT_0},
    {"calloc", LG_SIZE_IN_ARGUMENT_0 | LG_SIZE_IN_ARGUMENT_1},
    {"realloc", LG_FREES_ARGUMENT_0 | LG_SIZE_IN_ARGUMENT_1},
    {"reallocarray", LG_FREES_ARGUMENT_0 | LG_SIZE_IN_ARGUMENT_1 | LG_SIZE_IN_ARGUMENT_2},
    {"memalign", LG_SIZE_IN_ARGUMENT_1},
    {"aligned_alloc", LG_SIZE_IN_ARGUMENT_1},
    {"posix_memalign", LG_RESULT_VIA_ARGUMENT_0 | LG_SIZE_IN_ARGUMENT_2},
    {"valloc", LG_SIZE_IN_ARGUMENT_0},
    {"pvalloc", LG_SIZE_IN_ARGUMENT_0},
    {"_Znwm", LG_SIZE_IN_ARGUMENT_0},
    {"_Znam", LG_SIZE_IN_ARGUMENT_0},
    {"_ZnwmRKSt9nothrow_t", LG_SIZE_IN_ARGUMENT_0},
    {"_ZnamRKSt9nothrow_t", LG_SIZE_IN_ARGUMENT_0},
    {"_ZnwmSt11align_val_t", LG_SIZE_IN_ARGUMENT_0},
    {"_ZnamSt11align_val_t", LG_SIZE_IN_ARGUMENT_0},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", LG_SIZE_IN_ARGUMENT_0},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", LG_SIZE_IN_ARGUMENT_0},
    {"free", LG_FREES_ARGUMENT_0},
    {"free_sized", LG_FREES_ARGUMENT_0},
    {"free_aligned_sized", LG_FREES_ARGUMENT_0},
    {"_ZdlPv", LG_FREES_ARGUMENT_0},
    {"_ZdaPv", LG_FREES_ARGUMENT_0},
    {"_ZdlPvm", LG_FREES_ARGUMENT_0},
    {"_ZdaPvm", LG_FREES_ARGUMENT_0},
    {"_ZdlPvRKSt9nothrow_t", LG_FREES_ARGUMENT_0},
    {"_ZdaPvRKSt9nothrow_t", LG_FREES_ARGUMENT_0},
    {"_ZdlPvSt11align_val_t", LG_FREES_ARGUMENT_0},
    {"_ZdaPvSt11align_val_t", LG_FREES_ARGUMENT_0},
    {"_ZdlPvmSt11align_val_t", LG_FREES_ARGUMENT_0},
    {"_ZdaPvmSt11align_val_t", LG_FREES_ARGUMENT_0},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", LG_FREES_ARGUMENT_0},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", LG_FREES_ARGUMENT_0},
};

/* Returns whether the arguments in `form` are intact at `entry`. The code from `vaddr` to `entry`
 * has no branches. */
static bool are_arguments_intact(const struct lg_image *image, uint64_t vaddr,
                                 const struct entry_site *entry, uint32_t form)
{
    const uint32_t argument_masks[] = {LG_SIZE_IN_ARGUMENT_0 | LG_FREES_ARGUMENT_0 |
                                           LG_RESULT_VIA_ARGUMENT_0,
                                       LG_SIZE_IN_ARGUMENT_1, LG_SIZE_IN_ARGUMENT_2};
    const uint8_t registers[] = {LG_ARGUMENT_0, LG_ARGUMENT_1, LG_ARGUMENT_2};
    struct lg_insn insn;
    for (; vaddr < entry->vaddr && lg_decode_instruction(image, vaddr, &insn); vaddr += insn.length)
        for (size_t i = 0; i < LG_ARRAY_SIZE(registers); i++)
            if (form & argument_masks[i] &&
                lg_find_source_register(image, vaddr, registers[i]) != registers[i])
                return false;
    return vaddr == entry->vaddr && entry->probe_kind != LG_PROBE_REFUSED;
}

static bool add_entry(struct planner *planner, uint32_t elf_function, uint32_t form,
                      placed_actions *actions)
{
    const struct lg_image *image = planner->code.image;
    const struct function_summary *summary = get_summary(planner, elf_function);
    const struct entry_site *entries[] = {&summary->emulated_entry, &summary->first_entry};
    for (size_t i = 0; i < LG_ARRAY_SIZE(entries); i++) {
        const struct entry_site *entry = entries[i];
        if (!are_arguments_intact(image, image->functions[elf_function].vaddr, entry, form))
            continue;
        struct placed_action placed =
            place_action(entry->vaddr, entry->probe_kind, LG_ACTION_ENTER_ALLOCATOR, entry->frame);
        placed.action.allocator_signature = form;
        LG_PUSH(actions, placed);
        return true;
    }
    return false;
}

/* calloc may end with a tail call to memset, which returns its first argument. Within the C
 * library, memset is an IFUNC, whose slot has no name. */
static void add_memset_tail_call(const struct lg_image *image, const struct tail_call *tail_call,
                                 placed_actions *actions)
{
    const struct lg_insn *insn = &tail_call->instruction;
    const struct lg_import *import = lg_image_find_import(image, tail_call->destination.slot_vaddr);
    if (!tail_call->destination.slot_vaddr || tail_call->probe_kind == LG_PROBE_REFUSED ||
        (import && *import->name && strcmp(import->name, "memset") != 0))
        return;
    struct placed_action placed = place_action(
        insn->vaddr, tail_call->probe_kind, LG_ACTION_LEAVE_ALLOCATOR, lg_make_operand(LG_SP, 0));
    placed.action.condition = insn->condition;
    placed.action.result_register = LG_ARGUMENT_0;
    LG_PUSH(actions, placed);
}

/* An object may call its own functions through its PLT. */
static uint32_t resolve_local_function(const struct lg_elf *elf, struct lg_destination destination)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    const struct lg_import *import = lg_image_find_import(image, destination.slot_vaddr);
    uint32_t elf_function = import && import->defined_here ? lg_elf_find_function(elf, import->name)
                                                           : destination.elf_function;
    return elf_function != LG_NONE && image->functions[elf_function].flags & LG_ELF_FUNCTION_IFUNC
               ? LG_NONE
               : elf_function;
}

/* Follows tail calls within the object. A tail call to another object's allocator ends at that
 * allocator's probes, and any other missed exit is counted at run time. */
static void add_exits(struct planner *planner, uint32_t elf_function, placed_actions *actions)
{
    lg_u32_vector pending = {};
    for (LG_PUSH(&pending, elf_function); pending.count;) {
        struct function_summary *summary = get_summary(planner, pending.items[--pending.count]);
        if (summary->last_traversal)
            continue;
        summary->last_traversal = true;
        LG_FOR_EACH (placed, &summary->exits) {
            placed->action.kind = LG_ACTION_LEAVE_ALLOCATOR;
            LG_PUSH(actions, *placed);
        }
        LG_FOR_EACH (tail_call, &summary->tail_calls) {
            uint32_t target = resolve_local_function(planner->code.elf, tail_call->destination);
            if (target != LG_NONE)
                LG_PUSH(&pending, target);
            else
                add_memset_tail_call(planner->code.image, tail_call, actions);
        }
    }
    free(pending.items);
}

enum lg_allocator_coverage add_allocator_hooks(const struct lg_elf *elf,
                                               const struct lg_placement_model *placement,
                                               placed_actions *actions)
{
    if (lg_elf_find_function(elf, "malloc") == LG_NONE)
        return LG_NO_ALLOCATOR;
    /* Hooks are planned before calibration, and before it is known if there is a shadow stack. */
    struct lg_plan_options options = {
        .placement = placement, .emulated_ns = 1, .stepped_ns = 10, .avoid_calls = true};
    LG_CLEANUP(planner_clear) struct planner planner = planner_create(elf, &options);
    LG_CLEANUP(lg_map_clear) struct lg_map hooked = {};
    bool is_complete = !planner.code.image->has_text_relocations;
    for (size_t i = 0; i < LG_ARRAY_SIZE(allocators) && !planner.code.image->has_text_relocations;
         i++) {
        uint32_t elf_function = lg_elf_find_function(elf, allocators[i].symbol),
                 form = allocators[i].form;
        if (elf_function == LG_NONE || lg_map_get(&hooked, elf_function) != LG_NONE)
            continue;
        *lg_map_get_or_insert(&hooked, elf_function) = 0;
        planner.result = form & LG_RESULT_VIA_ARGUMENT_0 ? RESULT_IN_MEMORY : RESULT_IN_REGISTER;
        bool has_entry =
            !(planner.code.image->functions[elf_function].flags & LG_ELF_FUNCTION_IFUNC) &&
            add_entry(&planner, elf_function, form, actions);
        if (has_entry && form & LG_SIZE_IN_ANY_ARGUMENT)
            add_exits(&planner, elf_function, actions);
        is_complete &= has_entry;
    }
    return is_complete ? LG_ALLOCATOR_PROBED : LG_ALLOCATOR_PARTLY_PROBED;
}

void mark_allocators(struct planner *planner)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(allocators); i++) {
        uint32_t elf_function = lg_elf_find_function(planner->code.elf, allocators[i].symbol);
        if (elf_function != LG_NONE)
            get_summary(planner, elf_function)->is_hooked_allocator = true;
    }
}
