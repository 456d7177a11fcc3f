/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the BPF hash map of counters, and distributes each one's increase since the last drain. */
#include <string.h>

#include "blocks.h"
#include "programs.skel.h"

static struct counter_state *intern_counter(struct blocks *blocks,
                                            const struct lg_block_counter_key *key,
                                            const struct action_info *info)
{
    uint32_t hash = lg_hash_pair((uint64_t)key->action << 32 | key->previous, key->value);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&blocks->counter_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
        if (memcmp(&blocks->counters.items[id].key, key, sizeof(*key)) == 0)
            return &blocks->counters.items[id];
    struct counter_state counter = {.key = *key, .predecessor = LG_NONE};
    uint32_t id = blocks->counters.count;
    if (info->cfg_state) {
        counter.transition =
            LG_PUSH(&info->cfg_state->transitions, get_transition(blocks, key->previous, info));
        if (info->cfg_state->cfg->has_paths)
            *lg_map_get_or_insert(&blocks->counter_by_history, lg_extend_path_hash(key)) = id;
    }
    lg_hash_index_add(&blocks->counter_index, hash, id);
    LG_PUSH(&blocks->counters, counter);
    return &blocks->counters.items[id];
}

static void read_counter(void *context, const void *entry_key, const void *entry_value)
{
    struct blocks *blocks = context;
    const struct lg_block_counter_key *key = entry_key;
    const struct lg_block_counter *value = entry_value;
    const struct action_info *info = find_action_info(blocks, key->action);
    if (!info || key->previous == LG_COUNTS_KEYS)
        return;
    struct counter_state *counter = intern_counter(blocks, key, info);
    uint64_t delta = 0;
    lg_add_delta(&delta, &counter->count, value->count);
    if (!delta)
        return;
    if (info->site) {
        blocks_add_value_count(blocks->context, info, key, value, delta);
        return;
    }
    info->cfg_state->transitions.items[counter->transition].count += delta;
    info->cfg_state->has_new_counts = true;
}

void blocks_read_counters(struct blocks *blocks)
{
    const struct bpf_map *map = blocks->context->engine->programs->maps.block_counters;
    lg_record_failure(blocks->context->registry, nullptr,
                      lg_bpf_visit_entries(map, read_counter, blocks));
}
