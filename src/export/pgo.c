/* SPDX-License-Identifier: BSD-2-Clause */
/* Input for profile-guided optimization: llvm-profgen's unsymbolized profile, and BOLT's .fdata.
 * Each describes one binary, and neither format can carry remarks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats.h"

/* A control transfer from the last instruction of a block to an address in the same object. */
struct transfer {
    uint32_t from;
    uint32_t to; /* LG_NONE if `target` is not a counted block */
    uint64_t target, count;
    bool is_taken; /* false for a fallthrough */
};

struct branch_profile {
    const struct lg_profile *profile;
    uint32_t object;
    struct lg_map blocks_by_address;
    LG_VECTOR(struct transfer) transfers;
};

static void clear_branch_profile(struct branch_profile *pgo)
{
    lg_map_clear(&pgo->blocks_by_address);
    free(pgo->transfers.items);
}

static bool is_in_object(const struct branch_profile *pgo, uint32_t function)
{
    return pgo->profile->functions.items[function].object == pgo->object;
}

static uint32_t find_hottest_object(const struct lg_profile *profile)
{
    LG_AUTO_FREE uint64_t *executed = LG_NEW(uint64_t, profile->objects.count);
    uint32_t hottest = 0;
    LG_FOR_EACH (block, &profile->block_profile.blocks) {
        uint32_t object = profile->functions.items[block->function].object;
        executed[object] += block->count * block->instruction_count;
        hottest = executed[object] > executed[hottest] ? object : hottest;
    }
    return hottest;
}

static void add_call(struct branch_profile *pgo, uint32_t from, uint64_t target, uint64_t count)
{
    if (target && count && from != LG_NONE)
        LG_PUSH(&pgo->transfers,
                (struct transfer){from, lg_map_get(&pgo->blocks_by_address, target), target, count,
                                  true});
}

static void list_transfers(struct branch_profile *pgo)
{
    const struct lg_profile *profile = pgo->profile;
    const struct lg_block *blocks = profile->block_profile.blocks.items;
    LG_FOR_EACH (jump, &profile->block_profile.jumps) {
        const struct lg_instruction *last = lg_get_last_instruction(profile, jump->from);
        bool is_taken = jump->kind != LG_JUMP_FALLTHROUGH && jump->kind != LG_JUMP_NOT_TAKEN;
        if (!is_in_object(pgo, blocks[jump->from].function))
            continue;
        if (last->calls)
            add_call(pgo, jump->from, last->target, blocks[jump->from].count);
        if (jump->to == LG_NONE && is_taken)
            add_call(pgo, jump->from, last->target, jump->count);
        else if (jump->to != LG_NONE && jump->count && !last->calls)
            LG_PUSH(&pgo->transfers,
                    (struct transfer){jump->from, jump->to, blocks[jump->to].address, jump->count,
                                      is_taken});
    }
    LG_FOR_EACH (value, &profile->block_profile.values)
        if (value->kind == LG_VALUE_TARGET && is_in_object(pgo, value->function) &&
            is_in_object(pgo, value->target))
            add_call(pgo,
                     lg_profile_find_block(profile, lg_profile_get_blocks(profile, value->function),
                                           value->site),
                     profile->functions.items[value->target].address, value->count);
}

static struct lg_error *init_branch_profile(struct branch_profile *pgo,
                                            const struct lg_profile *profile)
{
    *pgo = (struct branch_profile){.profile = profile, .object = find_hottest_object(profile)};
    if (!profile->block_profile.blocks.count)
        return lg_error_set_hint(lg_error_create_usage("the profile has no basic block counts"),
                                 "record with --blocks '*' while the program runs its workload");
    for (uint32_t id = 0; id < profile->block_profile.blocks.count; id++) {
        const struct lg_block *block = &profile->block_profile.blocks.items[id];
        if (is_in_object(pgo, block->function))
            *lg_map_get_or_insert(&pgo->blocks_by_address, block->address) = id;
    }
    list_transfers(pgo);
    return nullptr;
}

struct lg_error *lg_write_profgen(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(clear_branch_profile) struct branch_profile pgo;
    LG_TRY(init_branch_profile(&pgo, profile));
    const struct lg_block *blocks = profile->block_profile.blocks.items;
    uint32_t range_count = 0, branch_count = 0;
    LG_FOR_EACH (entry, &pgo.blocks_by_address.entries)
        range_count += blocks[entry->value].count > 0;
    LG_FOR_EACH (transfer, &pgo.transfers)
        branch_count += transfer->is_taken;
    fprintf(stream, "%" PRIu32 "\n", range_count);
    LG_FOR_EACH (entry, &pgo.blocks_by_address.entries)
        if (blocks[entry->value].count)
            fprintf(stream, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n", entry->key,
                    lg_get_last_instruction(profile, entry->value)->address,
                    blocks[entry->value].count);
    fprintf(stream, "%" PRIu32 "\n", branch_count);
    LG_FOR_EACH (transfer, &pgo.transfers)
        if (transfer->is_taken)
            fprintf(stream, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
                    lg_get_last_instruction(profile, transfer->from)->address, transfer->target,
                    transfer->count);
    return nullptr;
}

/* BOLT numbers local symbols that have the same name. Most names are unique, so this writes "/1".
 */
static void write_location(FILE *stream, const struct lg_block *block, uint64_t address)
{
    static lg_escapes escapes = {[' '] = "\\ ", ['\\'] = "\\\\"};
    fputs("1 ", stream);
    lg_write_escaped(stream, block->symbol, strlen(block->symbol), escapes);
    fprintf(stream, "%s %" PRIx64 " ", block->symbol_is_local ? "/1" : "",
            block->symbol_offset + (address - block->address));
}

struct lg_error *lg_write_fdata(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(clear_branch_profile) struct branch_profile pgo;
    LG_TRY(init_branch_profile(&pgo, profile));
    const struct lg_block *blocks = profile->block_profile.blocks.items;
    LG_AUTO_FREE uint64_t *incoming_counts = LG_NEW(uint64_t, profile->block_profile.blocks.count);
    LG_FOR_EACH (transfer, &pgo.transfers) {
        if (transfer->to == LG_NONE || !*blocks[transfer->from].symbol ||
            !*blocks[transfer->to].symbol)
            continue;
        write_location(stream, &blocks[transfer->from],
                       lg_get_last_instruction(profile, transfer->from)->address);
        write_location(stream, &blocks[transfer->to], transfer->target);
        fprintf(stream, "0 %" PRIu64 "\n", transfer->count);
        incoming_counts[transfer->to] += transfer->count;
    }
    /* BOLT computes a function's count as the sum of the calls to it, so add those from unknown
     * callers. */
    LG_FOR_EACH (entry, &pgo.blocks_by_address.entries) {
        const struct lg_block *block = &blocks[entry->value];
        if (block->symbol_offset || !*block->symbol ||
            block->count <= incoming_counts[entry->value])
            continue;
        fputs("0 [unknown] 0 ", stream);
        write_location(stream, block, block->address);
        fprintf(stream, "0 %" PRIu64 "\n", block->count - incoming_counts[entry->value]);
    }
    return nullptr;
}
