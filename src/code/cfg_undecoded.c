/* SPDX-License-Identifier: BSD-2-Clause */
/* Jumps from the bytes of a function that could not be decoded or reached, into its decoded code.
 * Instruction boundaries are unknown there, so all bytes that look like such a jump count as
 * one. */
#include "cfg.h"

static bool is_undecoded(const struct lg_cfg *cfg, uint64_t vaddr)
{
    const struct lg_cfg_range *range = cfg_find_range(cfg, vaddr);
    return range && !range->nodes[vaddr - range->vaddr];
}

static void count_predecessor(void *context, enum lg_reference_kind kind, uint64_t vaddr,
                              uint64_t target)
{
    struct lg_cfg *cfg = context;
    const struct lg_cfg_range *range = cfg_find_range(cfg, target);
    uint32_t node_number = range->nodes[target - range->vaddr];
    if (kind != LG_REFERENCE_VALUE && kind != LG_REFERENCE_CALL && is_undecoded(cfg, vaddr))
        cfg->nodes.items[node_number - 1].predecessor_count++;
}

/* Returns the part of the code span that `range` covers. */
static struct lg_span get_range_span(const struct lg_cfg *cfg, const struct lg_cfg_range *range)
{
    const struct lg_span *whole = lg_image_find_span(cfg->code->image, range->vaddr);
    if (!whole)
        return (struct lg_span){};
    uint64_t offset = range->vaddr - whole->vaddr;
    struct lg_span span = *whole;
    span.vaddr += offset;
    span.bytes += offset;
    span.size = LG_MIN(whole->size - offset, range->size);
    return span;
}

static void count_direct_jumps_into(struct lg_cfg *cfg, const struct lg_cfg_range *destination)
{
    LG_CLEANUP(lg_address_set_clear)
    struct lg_address_set targets =
        lg_address_set_create(destination->vaddr, destination->vaddr + destination->size);
    /* Go's stack check passes once per call, however often it restarts the function. */
    bool skips_entry = destination == cfg->ranges.items && cfg->stack_check != LG_NONE;
    for (uint32_t offset = skips_entry; offset < destination->size; offset++)
        if (destination->nodes[offset] && destination->nodes[offset] != INTERIOR_BYTE)
            lg_address_set_add(&targets, destination->vaddr + offset);
    LG_FOR_EACH (source, &cfg->ranges) {
        struct lg_span span = get_range_span(cfg, source);
        lg_scan_references(&span, &targets, count_predecessor, cfg);
    }
}

static bool may_have_undecoded_indirect_jump(const struct lg_cfg *cfg)
{
    LG_FOR_EACH (range, &cfg->ranges) {
        struct lg_span span = get_range_span(cfg, range);
        for (uint64_t offset = 0; offset < span.size; offset++)
            if (!range->nodes[offset] && may_be_indirect_jump(&span, offset))
                return true;
    }
    return false;
}

void cfg_count_undecoded_predecessors(struct lg_cfg *cfg)
{
    LG_FOR_EACH (range, &cfg->ranges)
        count_direct_jumps_into(cfg, range);
    /* A jump table can lead to the first instruction of a function that has no frame. */
    if (cfg->has_undecoded_code && cfg->stack_check == LG_NONE && !cfg_starts_with_prologue(cfg) &&
        may_have_undecoded_indirect_jump(cfg))
        cfg->nodes.items[0].predecessor_count++;
}
