/* SPDX-License-Identifier: BSD-2-Clause */
/* Jump tables. Compilers index them in many ways, so no instruction pattern is matched: all data
 * that the function references is read as a table, up to the first entry that does not point to one
 * of its instructions. The result is a superset of the real targets. */
#include <stdlib.h>
#include <string.h>

#include "cfg.h"

struct table_search {
    const struct lg_cfg *cfg;
    struct lg_map swept;  /* the functions that have been swept, by address */
    struct lg_map starts; /* their instruction addresses; the value is 1 for those in `targets` */
    lg_u64_vector *targets;
};

/* A target is accepted only if a linear sweep of its function also finds an instruction there. */
static void sweep_function(struct table_search *search, uint64_t start, uint32_t size)
{
    uint32_t *swept = lg_map_get_or_insert(&search->swept, start);
    if (*swept != LG_NONE)
        return;
    *swept = 1;
    const struct lg_cfg_range *range = cfg_find_range(search->cfg, start);
    struct lg_insn insn;
    for (uint64_t vaddr = start; vaddr < start + size; vaddr += insn.length) {
        uint32_t known = range ? range->nodes[vaddr - start] : 0;
        if (known && known != INTERIOR_BYTE)
            insn.length = search->cfg->nodes.items[known - 1].instruction.length;
        else if (known || !lg_decode_instruction(search->cfg->code->image, vaddr, &insn))
            return;
        *lg_map_get_or_insert(&search->starts, vaddr) = 0;
    }
}

enum target_status {
    TARGET_INVALID,
    TARGET_SKIPPED,
    TARGET_ACCEPTED,
};

static enum target_status check_target(struct table_search *search, uint64_t target,
                                       bool after_own_target)
{
    const struct lg_cfg *cfg = search->cfg;
    const struct lg_cfg_range *range = cfg_find_range(cfg, target);
    if (range) {
        sweep_function(search, range->vaddr, range->size);
    } else {
        /* An unreachable case points just past the function, or to its cold fragment. */
        uint32_t index = lg_image_find_function(cfg->code->image, target);
        const struct lg_elf_function *fragment =
            index == LG_NONE ? nullptr : &cfg->code->image->functions[index];
        if (target == cfg->elf_function->vaddr + cfg->elf_function->size)
            return TARGET_SKIPPED;
        if (!fragment || !(fragment->flags & LG_ELF_FUNCTION_FRAGMENT))
            return TARGET_INVALID;
        if (!after_own_target && target != fragment->vaddr)
            return TARGET_SKIPPED;
        sweep_function(search, fragment->vaddr, fragment->size);
    }
    uint32_t state = lg_map_get(&search->starts, target);
    if (state == LG_NONE)
        return TARGET_INVALID;
    if (!state)
        LG_PUSH(search->targets, target);
    *lg_map_get_or_insert(&search->starts, target) = 1;
    return TARGET_ACCEPTED;
}

static bool read_entry(const struct table_search *search, const struct lg_span *span,
                       uint64_t table, uint64_t vaddr, uint32_t width, uint64_t *target)
{
    if (vaddr + width > span->vaddr + span->size)
        return false;
    if (width == LG_WORD_SIZE)
        return lg_elf_read_pointer(search->cfg->code->elf, vaddr, target);
    int32_t offset;
    memcpy(&offset, span->bytes + (vaddr - span->vaddr), sizeof(offset));
    *target = table + (uint64_t)offset;
    return true;
}

static void read_table(struct table_search *search, uint64_t table, uint64_t end, uint32_t width)
{
    const struct lg_span *span = lg_image_find_span(search->cfg->code->image, table);
    bool found = false;
    uint64_t target;
    for (uint64_t vaddr = table;
         span && vaddr < end && read_entry(search, span, table, vaddr, width, &target);
         vaddr += width) {
        enum target_status status = check_target(search, target, found);
        if (status == TARGET_INVALID)
            return;
        found |= status == TARGET_ACCEPTED;
    }
}

#if LG_ARM64
static void read_offset_table(struct table_search *search, uint64_t jump_vaddr,
                              const lg_u64_vector *references)
{
    const struct lg_image *image = search->cfg->code->image;
    struct offset_table table;
    if (!find_offset_table(image, jump_vaddr, &table))
        return;
    const struct lg_span *span = lg_image_find_span(image, table.vaddr);
    if (!span || span->is_code)
        return;
    uint64_t end =
        LG_MIN(span->vaddr + span->size, table.vaddr + (uint64_t)table.max_entries * table.width);
    LG_FOR_EACH (reference, references)
        if (*reference > table.vaddr)
            end = LG_MIN(end, *reference);
    uint64_t sign = table.is_signed ? UINT64_C(1) << (table.width * 8 - 1) : 0;
    for (uint64_t vaddr = table.vaddr; vaddr + table.width <= end; vaddr += table.width) {
        uint64_t entry = 0;
        memcpy(&entry, span->bytes + (vaddr - span->vaddr), table.width);
        if (check_target(search, table.base + (((entry ^ sign) - sign) << table.shift), true) ==
            TARGET_INVALID)
            return;
    }
}
#endif

static int compare_addresses(const void *a, const void *b)
{
    return LG_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void cfg_find_table_targets(const struct lg_cfg *cfg, lg_u64_vector *targets)
{
    lg_u64_vector tables = {};
    LG_FOR_EACH (node, &cfg->nodes) {
        const struct lg_span *span =
            lg_image_find_span(cfg->code->image, node->instruction.reference);
        /* A table embedded in code would desynchronize the sweep. */
        if (node->instruction.reference && span && !span->is_code)
            LG_PUSH(&tables, node->instruction.reference);
    }
    LG_SORT(&tables, compare_addresses);
    struct table_search search = {.cfg = cfg, .targets = targets};
    for (uint32_t i = 0; i < tables.count; i++) {
        /* A table of offsets ends at the next referenced address. Code may reference single
         * pointers. */
        uint64_t next = i + 1 < tables.count ? tables.items[i + 1] : UINT64_MAX;
        if (next == tables.items[i])
            continue;
        read_table(&search, tables.items[i], next, sizeof(int32_t));
        read_table(&search, tables.items[i], next, LG_WORD_SIZE);
    }
#if LG_ARM64
    LG_FOR_EACH (node, &cfg->nodes)
        if (node->is_computed_jump)
            read_offset_table(&search, node->instruction.vaddr, &tables);
#endif
    lg_map_clear(&search.swept);
    lg_map_clear(&search.starts);
    free(tables.items);
}
