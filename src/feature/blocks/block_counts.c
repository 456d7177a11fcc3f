/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the blocks and jumps of the functions that ran to the profile, with their disassembly and
 * source lines, so that it can be read without the binaries. */
#include <stdlib.h>

#include "blocks.h"

static const enum lg_jump_kind jump_kinds[] = {
    [LG_GRAPH_EDGE_FALLTHROUGH] = LG_JUMP_FALLTHROUGH,
    [LG_GRAPH_EDGE_JUMP] = LG_JUMP_UNCONDITIONAL,
    [LG_GRAPH_EDGE_TAKEN] = LG_JUMP_TAKEN,
    [LG_GRAPH_EDGE_NOT_TAKEN] = LG_JUMP_NOT_TAKEN,
};

static void add_block(struct lg_profile *profile, struct lg_elf *elf, uint32_t function,
                      const struct lg_graph_block *block)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    uint32_t fragment = lg_image_find_function(image, block->vaddr);
    uint32_t block_index = profile->block_profile.blocks.count;
    lg_profile_add_block(
        profile, (struct lg_block){
                     .function = function,
                     .size = block->size,
                     .address = block->vaddr,
                     .symbol_is_local = lg_elf_is_local(elf, fragment),
                     .symbol = image->functions[fragment].symbol,
                     .symbol_offset = (uint32_t)(block->vaddr - image->functions[fragment].vaddr),
                 });
    for (uint64_t vaddr = block->vaddr; vaddr < block->vaddr + block->size;) {
        struct lg_disassembly decoded = lg_disassemble(image, vaddr);
        struct lg_source_location location = lg_elf_get_source_location(elf, vaddr);
        /* The file may have been truncated since it was planned. */
        uint32_t size = decoded.size ? decoded.size : block->size;
        lg_profile_add_instruction(
            profile, (struct lg_instruction){block_index, size, vaddr, decoded.target, decoded.text,
                                             location.file, location.line, decoded.is_call,
                                             decoded.is_return});
        free(decoded.text);
        vaddr += size;
    }
}

void blocks_intern_cfg(const struct lg_feature_context *context, struct cfg_state *state)
{
    if (state->first_block != LG_NONE)
        return;
    struct lg_profile *profile = context->profile;
    const struct lg_block_cfg *cfg = state->cfg;
    uint32_t function = lg_registry_intern_function(context->registry, state->function_id);
    if (!lg_profile_get_blocks(profile, function).end)
        LG_FOR_EACH (block, &cfg->blocks)
            add_block(profile, state->object->elf, function, block);
    struct lg_block_range range = lg_profile_get_blocks(profile, function);
    /* A file without a build-id can be replaced by another with a function at the same address. */
    bool is_same_code = range.end - range.first == cfg->blocks.count;
    for (uint32_t i = 0; is_same_code && i < cfg->blocks.count; i++)
        is_same_code = profile->block_profile.blocks.items[range.first + i].address ==
                       cfg->blocks.items[i].vaddr;
    if (!is_same_code) {
        profile->functions.items[function].flags |= LG_FUNCTION_CALLS_INEXACT;
        return;
    }
    state->first_block = range.first;
    state->drained_edges = LG_NEW(struct lg_solved_count, cfg->edges.count);
}

static uint64_t get_jump_key(const struct lg_transition_count *jump)
{
    return (uint64_t)jump->from << 32 | jump->to;
}

static void add_table_jumps(struct lg_profile *profile, struct cfg_state *state,
                            const struct lg_solved_counts *solution)
{
    LG_FOR_EACH (jump, &solution->table_jumps) {
        uint32_t *index = lg_map_get_or_insert(&state->table_jump_indices, get_jump_key(jump));
        if (*index == LG_NONE)
            *index = LG_PUSH(&state->drained_table_jumps, 0);
    }
    LG_AUTO_FREE uint64_t *sums = LG_NEW(uint64_t, state->drained_table_jumps.count);
    LG_FOR_EACH (jump, &solution->table_jumps)
        sums[lg_map_get(&state->table_jump_indices, get_jump_key(jump))] += jump->count;
    LG_FOR_EACH (entry, &state->table_jump_indices.entries) {
        struct lg_jump jump = {.from = state->first_block + (uint32_t)(entry->key >> 32),
                               .to = state->first_block + (uint32_t)entry->key,
                               .kind = LG_JUMP_TABLE};
        lg_add_delta(&jump.count, &state->drained_table_jumps.items[entry->value],
                     sums[entry->value]);
        lg_profile_add_jump(profile, jump);
    }
}

static struct lg_jump convert_edge(const struct cfg_state *state, const struct lg_graph_edge *edge)
{
    return (struct lg_jump){
        .from = state->first_block + lg_get_vertex_block(edge->from),
        .to = edge->to == LG_SINK_VERTEX ? LG_NONE
                                         : state->first_block + lg_get_vertex_block(edge->to),
        .kind = jump_kinds[edge->kind],
    };
}

static void add_cfg_counts(const struct lg_feature_context *context, struct cfg_state *state)
{
    struct lg_profile *profile = context->profile;
    const struct lg_traced_function *function =
        lg_registry_get_function(context->registry, state->function_id);
    bool have_calls_ended =
        !lg_collector_has_open_call(context->collector, state->function_id) &&
        !(profile->functions.items[function->profile_index].flags & LG_FUNCTION_UNTIMED);
    LG_CLEANUP(lg_solved_counts_clear)
    struct lg_solved_counts solution = lg_block_cfg_solve_counts(
        state->cfg, state->transitions.items, state->transitions.count, have_calls_ended);
    for (uint32_t index = 0; index < state->cfg->edges.count; index++) {
        const struct lg_graph_edge *edge = &state->cfg->edges.items[index];
        uint64_t delta = 0;
        lg_add_delta(&delta, &state->drained_edges[index].count, solution.edges[index].count);
        state->drained_edges[index].is_inexact = solution.edges[index].is_inexact;
        if (edge->kind == LG_GRAPH_EDGE_BODY) {
            profile->block_profile.blocks.items[state->first_block + index].count += delta;
        } else if (edge->kind != LG_GRAPH_EDGE_TABLE) {
            struct lg_jump jump = convert_edge(state, edge);
            jump.count = delta;
            lg_profile_add_jump(profile, jump);
        }
    }
    add_table_jumps(profile, state, &solution);
}

/* Recomputes every flag, as an inexact count becomes exact when an open call reaches a probe. */
static void update_inexact_flags(const struct blocks *blocks)
{
    struct lg_profile *profile = blocks->context->profile;
    LG_AUTO_FREE bool *has_inexact_table = LG_NEW(bool, profile->block_profile.blocks.count);
    LG_FOR_EACH (block, &profile->block_profile.blocks)
        block->inexact = false;
    LG_FOR_EACH (jump, &profile->block_profile.jumps)
        jump->inexact = false;
    LG_FOR_EACH (entry, &blocks->cfg_states) {
        const struct cfg_state *state = *entry;
        for (uint32_t index = 0; state->drained_edges && index < state->cfg->edges.count; index++) {
            const struct lg_graph_edge *edge = &state->cfg->edges.items[index];
            if (!state->drained_edges[index].is_inexact || edge->from == LG_JUMP_TABLE_VERTEX)
                continue;
            if (edge->kind == LG_GRAPH_EDGE_BODY) {
                profile->block_profile.blocks.items[state->first_block + index].inexact = true;
            } else if (edge->kind == LG_GRAPH_EDGE_TABLE) {
                has_inexact_table[state->first_block + lg_get_vertex_block(edge->from)] = true;
            } else {
                struct lg_jump jump = convert_edge(state, edge);
                jump.inexact = true;
                lg_profile_add_jump(profile, jump);
            }
        }
    }
    LG_FOR_EACH (jump, &profile->block_profile.jumps)
        jump->inexact |= has_inexact_table[jump->from];
}

void blocks_add_block_counts(struct blocks *blocks)
{
    LG_FOR_EACH (entry, &blocks->cfg_states) {
        struct cfg_state *state = *entry;
        if (state->has_new_counts)
            blocks_intern_cfg(blocks->context, state);
        bool needs_update = state->has_new_counts;
        for (uint32_t edge = 0; state->drained_edges && edge < state->cfg->edges.count; edge++)
            needs_update |= state->drained_edges[edge].is_inexact;
        if (state->drained_edges && needs_update)
            add_cfg_counts(blocks->context, state);
        state->has_new_counts = false;
    }
    update_inexact_flags(blocks);
}
