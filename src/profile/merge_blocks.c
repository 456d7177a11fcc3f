/* SPDX-License-Identifier: BSD-2-Clause */
/* Merges blocks, paths and values. */
#include "internal.h"
#include "merge.h"

/* Adds the blocks in `range`, and sets `*first` to the index in the sum of the first one. */
static struct lg_error *add_blocks(struct lg_merge *merge, const struct lg_profile *profile,
                                   struct lg_block_range range, uint32_t *first)
{
    struct lg_profile *sum = merge->sum;
    const struct lg_block_profile *block_profile = &profile->block_profile;
    uint32_t source_function = block_profile->blocks.items[range.first].function;
    uint32_t function = merge->functions.items[source_function];
    struct lg_block_range existing = lg_profile_get_blocks(sum, function);
    if (existing.end && !lg_is_same_code(sum, existing, profile, range))
        return lg_create_build_mismatch_error(profile, source_function);
    *first = existing.end ? existing.first : sum->block_profile.blocks.count;
    for (uint32_t i = 0; range.first + i < range.end; i++) {
        struct lg_block block = block_profile->blocks.items[range.first + i];
        if (existing.end) {
            sum->block_profile.blocks.items[*first + i].count += block.count;
            sum->block_profile.blocks.items[*first + i].inexact |= block.inexact;
            continue;
        }
        block.function = function;
        lg_profile_add_block(sum, block);
        for (uint32_t k = 0; k < block.instruction_count; k++) {
            struct lg_instruction instruction =
                block_profile->instructions.items[block.first_instruction + k];
            instruction.block = *first + i;
            lg_profile_add_instruction(sum, instruction);
        }
    }
    return nullptr;
}

static void add_counts(struct lg_merge *merge, const struct lg_block_profile *block_profile,
                       const uint32_t *blocks)
{
    const uint32_t *functions = merge->functions.items;
    LG_FOR_EACH (source, &block_profile->jumps) {
        struct lg_jump jump = *source;
        jump.from = blocks[jump.from];
        jump.to = jump.to == LG_NONE ? LG_NONE : blocks[jump.to];
        lg_profile_add_jump(merge->sum, jump);
    }
    LG_FOR_EACH (source, &block_profile->paths) {
        struct lg_path path = *source;
        path.function = functions[path.function];
        lg_profile_add_path(merge->sum, path);
    }
    LG_FOR_EACH (source, &block_profile->values) {
        struct lg_value value = *source;
        value.function = functions[value.function];
        value.target = value.target == LG_NONE ? LG_NONE : functions[value.target];
        lg_profile_add_value(merge->sum, value);
    }
    lg_profile_add_loss(merge->sum,
                        (struct lg_loss){"unmerged_block_order",
                                         "the order of blocks from --trace stays in the runs' own "
                                         "files; the counts here include them",
                                         block_profile->visits.count});
}

struct lg_error *lg_merge_add_block_profile(struct lg_merge *merge,
                                            const struct lg_profile *profile)
{
    const struct lg_block_profile *block_profile = &profile->block_profile;
    LG_TRY(lg_check_same_builds(merge->sum, profile));
    LG_AUTO_FREE uint32_t *blocks = LG_NEW(uint32_t, block_profile->blocks.count);
    for (uint32_t function = 0; function < profile->functions.count; function++) {
        struct lg_block_range range = lg_profile_get_blocks(profile, function);
        struct coverage *coverage = &merge->coverage.items[merge->functions.items[function]];
        coverage->lacks_blocks |= !range.end && coverage->last_called_run == merge->run_count;
        uint32_t first = 0;
        if (range.end)
            LG_TRY(add_blocks(merge, profile, range, &first));
        for (uint32_t block = range.first; block < range.end; block++)
            blocks[block] = first++;
    }
    add_counts(merge, block_profile, blocks);
    return nullptr;
}

static void average_count(uint64_t *count, uint32_t divisor)
{
    /* A nonzero count must not round to 0, which means never executed. */
    *count = LG_MAX((*count + divisor / 2) / divisor, *count > 0);
}

void lg_merge_finish_block_profile(struct lg_merge *merge, uint32_t divisor)
{
    struct lg_block_profile *block_profile = &merge->sum->block_profile;
    LG_FOR_EACH (block, &block_profile->blocks) {
        block->inexact |= merge->coverage.items[block->function].lacks_blocks;
        average_count(&block->count, divisor);
    }
    LG_FOR_EACH (jump, &block_profile->jumps) {
        uint32_t function = block_profile->blocks.items[jump->from].function;
        jump->inexact |= merge->coverage.items[function].lacks_blocks;
        average_count(&jump->count, divisor);
    }
    LG_FOR_EACH (path, &block_profile->paths)
        average_count(&path->count, divisor);
    LG_FOR_EACH (value, &block_profile->values)
        average_count(&value->count, divisor);
}
