/* SPDX-License-Identifier: BSD-2-Clause */
/* The passes that build a control-flow graph. */
#pragma once

#include "isa.h"

/* An address range of a function: its main body, which comes first, or a fragment. */
struct lg_cfg_range {
    uint64_t vaddr;
    uint32_t size;
    /* By byte: 1 + the index of the node that starts there, INTERIOR_BYTE, or 0 if not decoded. */
    uint32_t *nodes;
};

static constexpr uint32_t INTERIOR_BYTE = UINT32_MAX;

/* Returns the range that contains `vaddr`, or null. */
static inline struct lg_cfg_range *cfg_find_range(const struct lg_cfg *cfg, uint64_t vaddr)
{
    LG_FOR_EACH (range, &cfg->ranges)
        if (vaddr - range->vaddr < range->size)
            return range;
    return nullptr;
}

/* The prologue may follow an endbr64. */
static inline bool cfg_starts_with_prologue(const struct lg_cfg *cfg)
{
    const struct lg_cfg_node *nodes = cfg->nodes.items;
    return nodes[0].instruction.is_prologue ||
           (nodes[0].instruction.control == LG_CONTROL_NEXT && cfg->nodes.count > 1 &&
            nodes[1].instruction.is_prologue);
}

/* destination.c: returns the destination of the call or jump `insn`. */
struct lg_destination resolve_destination(struct lg_code *code, const struct lg_insn *insn);
/* cfg_jump_tables.c: appends every address that a jump table of the function may contain. */
void cfg_find_table_targets(const struct lg_cfg *cfg, lg_u64_vector *targets);
/* cfg_undecoded.c: adds the possible jumps from undecoded bytes to `predecessor_count`. */
void cfg_count_undecoded_predecessors(struct lg_cfg *cfg);
/* cfg_exclusive.c: sets `is_unprobeable` between each exclusive load and its store. */
void cfg_mark_exclusive_sequences(struct lg_cfg *cfg);
/* cfg_stack.c: sets each node's `sp` and `fp`. */
void cfg_track_stack(struct lg_cfg *cfg);
/* cfg_frequencies.c: sets each node's `frequency`. */
void cfg_estimate_frequencies(struct lg_cfg *cfg);
