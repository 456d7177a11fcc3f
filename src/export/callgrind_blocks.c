/* SPDX-License-Identifier: BSD-2-Clause */
/* Instructions and jumps in the callgrind format. Their count is the last event, Ir. */
#include "callgrind.h"

uint64_t lg_callgrind_get_call_address(const struct lg_profile *profile, const struct lg_site *site)
{
    uint32_t block = lg_profile_find_block(profile, lg_profile_get_blocks(profile, site->function),
                                           site->address - 1);
    return block == LG_NONE ? profile->functions.items[site->function].address
                            : lg_get_last_instruction(profile, block)->address;
}

static void write_jump(const struct lg_profile *profile, const struct lg_jump *jump,
                       struct lg_string_pool *files, FILE *stream)
{
    const struct lg_instruction *from = lg_get_last_instruction(profile, jump->from);
    const struct lg_instruction *to = lg_get_first_instruction(profile, jump->to);
    if (to->file != from->file && *to->file)
        lg_callgrind_write_path(stream, "jfi", files, to->file);
    lg_write_number(stream, jump->kind == LG_JUMP_TAKEN ? "jcnd=" : "jump=", jump->count);
    if (jump->kind == LG_JUMP_TAKEN)
        lg_write_number(stream, "/", profile->block_profile.blocks.items[jump->from].count);
    lg_callgrind_write_position(profile, stream, " ", to->address, to->line);
    lg_callgrind_write_position(profile, stream, "\n", from->address, from->line);
    putc_unlocked('\n', stream);
}

void lg_callgrind_write_blocks(const struct lg_profile *profile, const struct lg_block_graph *graph,
                               uint32_t function, const char **file, struct lg_string_pool *files,
                               FILE *stream)
{
    struct lg_block_range range = lg_profile_get_blocks(profile, function);
    for (uint32_t block = range.first; block < range.end; block++) {
        uint64_t count = profile->block_profile.blocks.items[block].count;
        for (const struct lg_instruction *instruction = lg_get_first_instruction(profile, block);
             count && instruction <= lg_get_last_instruction(profile, block); instruction++) {
            if (instruction->file != *file && *instruction->file) {
                *file = instruction->file;
                lg_callgrind_write_path(
                    stream, *file == profile->functions.items[function].file ? "fe" : "fi", files,
                    *file);
            }
            lg_callgrind_write_position(profile, stream, "", instruction->address,
                                        instruction->line);
            for (size_t total = LG_TOTAL_NS; total < profile->metrics.count; total += 2)
                fputs_unlocked(" 0", stream);
            lg_write_number(stream, " ", count);
            putc_unlocked('\n', stream);
        }
        LG_FOR_EACH_JUMP (jump, profile, graph, block)
            if (jump->count && jump->to != LG_NONE && jump->kind != LG_JUMP_FALLTHROUGH &&
                jump->kind != LG_JUMP_NOT_TAKEN)
                write_jump(profile, jump, files, stream);
    }
}
