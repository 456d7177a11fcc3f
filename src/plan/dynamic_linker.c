/* SPDX-License-Identifier: BSD-2-Clause */
/* Identifies a dynamic linker, and plans the probes that report the objects that it maps. */
#include <string.h>

#include "planner.h"

/* The two instructions with which a system call wrapper calls close. */
#if LG_ARM64
static constexpr uint8_t CLOSE_CALL[] = {0x28, 0x07, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
#else
static constexpr uint8_t CLOSE_CALL[] = {0xb8, 0x03, 0x00, 0x00, 0x00, 0x0f, 0x05};
#endif

static bool is_exported(const struct lg_elf *elf, const char *symbol)
{
    uint32_t elf_function = lg_elf_find_function(elf, symbol);
    return elf_function != LG_NONE &&
           lg_elf_get_image(elf)->functions[elf_function].flags & LG_ELF_FUNCTION_EXPORTED;
}

enum lg_dynamic_linker lg_identify_dynamic_linker(const struct lg_elf *elf)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    if (image->has_interpreter || !image->entry_vaddr || !is_exported(elf, "_dl_debug_state"))
        return LG_NOT_DYNAMIC_LINKER;
    if (is_exported(elf, "__dls3"))
        return LG_MUSL_DYNAMIC_LINKER;
    return image->soname[0] ? LG_GLIBC_DYNAMIC_LINKER : LG_NOT_DYNAMIC_LINKER;
}

static bool add_hook(uint64_t vaddr, enum lg_probe_kind probe_kind, enum lg_action_kind kind,
                     placed_actions *actions)
{
    if (probe_kind == LG_PROBE_REFUSED)
        return false;
    LG_PUSH(actions, place_action(vaddr, probe_kind, kind, lg_make_operand(LG_SP, 0)));
    return true;
}

bool add_load_hook(const struct lg_elf *elf, const struct lg_placement_model *placement,
                   placed_actions *actions)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    uint32_t elf_function = lg_elf_find_function(elf, "_dl_debug_state");
    struct lg_insn insn;
    return elf_function != LG_NONE &&
           lg_decode_instruction(image, image->functions[elf_function].vaddr, &insn) &&
           add_hook(insn.vaddr, placement->get_probe_kind(&insn), LG_ACTION_LOAD, actions);
}

/* Probes `vaddr` only if control flow reaches it as the start of an instruction. */
static void add_close_hook(struct planner *planner, uint64_t vaddr, placed_actions *actions)
{
    uint32_t elf_function = lg_image_find_function(planner->code.image, vaddr);
    if (elf_function == LG_NONE)
        return;
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    lg_cfg_init(&cfg, &planner->code, elf_function);
    LG_FOR_EACH (node, &cfg.nodes)
        if (node->instruction.vaddr == vaddr)
            add_hook(vaddr, get_probe_kind(planner, node), LG_ACTION_MAP, actions);
}

void add_map_hooks(const struct lg_elf *elf, const struct lg_placement_model *placement,
                   placed_actions *actions)
{
    LG_CLEANUP(planner_clear)
    struct planner planner = planner_create(elf, &(struct lg_plan_options){.placement = placement});
    const struct lg_image *image = planner.code.image;
    for (const struct lg_span *span = image->spans; span < image->spans + image->span_count;
         span++) {
        const uint8_t *end = span->bytes + span->size;
        for (const uint8_t *match = span->bytes;
             span->is_code &&
             (match = memmem(match, (size_t)(end - match), CLOSE_CALL, sizeof(CLOSE_CALL)));
             match++)
            add_close_hook(&planner, span->vaddr + (uint64_t)(match - span->bytes), actions);
    }
}
