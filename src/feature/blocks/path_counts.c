/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds path counts to the profile. A transition's counter is keyed by its history, which is the
 * hash of the previous counter on the path. So the counters form a trie, and those that end a path
 * hold its count. */
#include <inttypes.h>
#include <stdlib.h>

#include "blocks.h"

struct path_context {
    struct lg_profile *profile;
    const struct lg_block_cfg *cfg;
    struct lg_path path; /* only the function and the count are set */
};

static void add_path(void *context, const lg_u32_vector *blocks, uint64_t number)
{
    const struct path_context *path_context = context;
    constexpr size_t max_address_size = sizeof(" ffffffffffffffff");
    LG_AUTO_FREE char *addresses = LG_NEW(char, (blocks->count * max_address_size) + 1);
    size_t length = 0;
    LG_FOR_EACH (block, blocks)
        length +=
            (size_t)snprintf(addresses + length, max_address_size, "%s%" PRIx64, length ? " " : "",
                             path_context->cfg->blocks.items[*block].vaddr);
    struct lg_path path = path_context->path;
    path.is_numbered = path_context->cfg->has_path_numbers;
    path.number = path.is_numbered ? number : 0;
    path.blocks = addresses;
    if (length)
        lg_profile_add_path(path_context->profile, path);
}

/* Sets `predecessor` along the path that ends at counter `id`. Returns the number of transitions on
 * the path, or 0 if one of them has not been read yet. */
static uint32_t link_predecessors(struct blocks *blocks, const struct cfg_state *state, uint32_t id)
{
    for (uint32_t length = 1; length <= state->transitions.count; length++) {
        struct counter_state *counter = &blocks->counters.items[id];
        if (!counter->key.value)
            return length;
        if (counter->predecessor == LG_NONE)
            counter->predecessor = lg_map_get(&blocks->counter_by_history, counter->key.value);
        id = counter->predecessor;
        if (id == LG_NONE ||
            find_action_info(blocks, blocks->counters.items[id].key.action)->cfg_state != state)
            break;
    }
    return 0;
}

static void add_paths_of_counter(struct blocks *blocks, const struct cfg_state *state, uint32_t id)
{
    const struct lg_feature_context *context = blocks->context;
    struct counter_state *last = &blocks->counters.items[id];
    struct path_context path_context = {
        .profile = context->profile,
        .cfg = state->cfg,
        .path = {.function = lg_registry_intern_function(context->registry, state->function_id),
                 .count = last->count - last->drained_path_count},
    };
    bool is_lost = last->key.value == LG_PATH_HASH_LOST;
    uint32_t length = is_lost ? 0 : link_predecessors(blocks, state, id);
    if (!length && !is_lost && !lg_collector_get_drain(context->collector).is_final)
        return;
    last->drained_path_count = last->count;
    if (!length) {
        lg_profile_add_path(context->profile, path_context.path);
        lg_record_loss(context->registry, LG_LOSS_UNLISTED_PATHS, path_context.path.count);
        return;
    }
    LG_AUTO_FREE struct lg_transition_count *transitions =
        LG_NEW(struct lg_transition_count, length);
    for (uint32_t i = length; i--; id = blocks->counters.items[id].predecessor)
        transitions[i] = state->transitions.items[blocks->counters.items[id].transition];
    lg_block_cfg_visit_paths(state->cfg, transitions, length, add_path, &path_context);
}

void blocks_add_path_counts(struct blocks *blocks)
{
    for (uint32_t id = 0; id < blocks->counters.count; id++) {
        const struct counter_state *counter = &blocks->counters.items[id];
        const struct action_info *info = find_action_info(blocks, counter->key.action);
        if (info->ends_path && counter->count > counter->drained_path_count)
            add_paths_of_counter(blocks, info->cfg_state, id);
    }
}
