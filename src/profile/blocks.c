/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

void lg_block_profile_clear(struct lg_block_profile *block_profile)
{
    free(block_profile->blocks.items);
    free(block_profile->instructions.items);
    free(block_profile->jumps.items);
    free(block_profile->paths.items);
    free(block_profile->values.items);
    free(block_profile->visits.items);
    lg_map_clear(&block_profile->first_blocks);
    lg_hash_index_clear(&block_profile->jump_index);
    lg_hash_index_clear(&block_profile->path_index);
    lg_hash_index_clear(&block_profile->value_index);
}

struct lg_block_range lg_profile_get_blocks(const struct lg_profile *profile, uint32_t function)
{
    const struct lg_block_profile *block_profile = &profile->block_profile;
    uint32_t first = lg_map_get(&block_profile->first_blocks, function),
             end = block_profile->blocks.count;
    if (first == LG_NONE)
        return (struct lg_block_range){0, 0};
    for (uint32_t low = first + 1; low < end;) {
        uint32_t middle = low + (end - low) / 2;
        if (block_profile->blocks.items[middle].function == function)
            low = middle + 1;
        else
            end = middle;
    }
    return (struct lg_block_range){first, end};
}

uint32_t lg_profile_find_block(const struct lg_profile *profile, struct lg_block_range range,
                               uint64_t address)
{
    while (range.first < range.end) {
        uint32_t middle = range.first + (range.end - range.first) / 2;
        const struct lg_block *block = &profile->block_profile.blocks.items[middle];
        if (address - block->address < block->size)
            return middle;
        if (block->address < address)
            range.first = middle + 1;
        else
            range.end = middle;
    }
    return LG_NONE;
}

bool lg_profile_add_block(struct lg_profile *profile, struct lg_block block)
{
    struct lg_block_profile *block_profile = &profile->block_profile;
    uint32_t *first = lg_map_get_or_insert(&block_profile->first_blocks, block.function);
    if (*first == LG_NONE) {
        *first = block_profile->blocks.count;
    } else {
        const struct lg_block *last = &block_profile->blocks.items[block_profile->blocks.count - 1];
        if (last->function != block.function || last->address >= block.address)
            return false;
    }
    block.symbol = lg_profile_intern_string(profile, block.symbol);
    block.first_instruction = block.instruction_count = 0;
    LG_PUSH(&block_profile->blocks, block);
    return true;
}

bool lg_profile_add_instruction(struct lg_profile *profile, struct lg_instruction instruction)
{
    struct lg_block_profile *block_profile = &profile->block_profile;
    struct lg_block *block = &block_profile->blocks.items[instruction.block];
    if (!block->instruction_count)
        block->first_instruction = block_profile->instructions.count;
    if (block->first_instruction + block->instruction_count != block_profile->instructions.count)
        return false;
    block->instruction_count++;
    instruction.text = lg_profile_intern_string(profile, instruction.text);
    instruction.file = lg_profile_intern_string(profile, instruction.file);
    LG_PUSH(&block_profile->instructions, instruction);
    return true;
}

uint32_t lg_profile_add_jump(struct lg_profile *profile, struct lg_jump jump)
{
    struct lg_block_profile *block_profile = &profile->block_profile;
    uint32_t hash = lg_hash_pair(jump.from, jump.to);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&block_profile->jump_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        struct lg_jump *existing = &block_profile->jumps.items[id];
        if (existing->from == jump.from && existing->to == jump.to && existing->kind == jump.kind) {
            existing->count += jump.count;
            existing->inexact |= jump.inexact;
            return id;
        }
    }
    lg_hash_index_add(&block_profile->jump_index, hash, block_profile->jumps.count);
    return LG_PUSH(&block_profile->jumps, jump);
}

uint32_t lg_profile_add_path(struct lg_profile *profile, struct lg_path path)
{
    struct lg_block_profile *block_profile = &profile->block_profile;
    path.blocks = lg_profile_intern_string(profile, path.blocks);
    uint32_t hash = lg_hash_pair((uintptr_t)path.blocks, path.function);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&block_profile->path_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        struct lg_path *existing = &block_profile->paths.items[id];
        if (existing->function == path.function && existing->blocks == path.blocks &&
            existing->number == path.number) {
            existing->count += path.count;
            return id;
        }
    }
    lg_hash_index_add(&block_profile->path_index, hash, block_profile->paths.count);
    return LG_PUSH(&block_profile->paths, path);
}

uint32_t lg_profile_add_value(struct lg_profile *profile, struct lg_value value)
{
    struct lg_block_profile *block_profile = &profile->block_profile;
    value.source = lg_profile_intern_string(profile, value.source);
    uint32_t hash = lg_hash_pair(lg_hash_pair((uintptr_t)value.source, value.site) + value.value,
                                 (uint64_t)value.function << 32 | value.target);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&block_profile->value_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        struct lg_value *existing = &block_profile->values.items[id];
        if (existing->function == value.function && existing->source == value.source &&
            existing->site == value.site && existing->kind == value.kind &&
            existing->value == value.value && existing->target == value.target) {
            existing->count += value.count;
            return id;
        }
    }
    lg_hash_index_add(&block_profile->value_index, hash, block_profile->values.count);
    return LG_PUSH(&block_profile->values, value);
}
