/* SPDX-License-Identifier: BSD-2-Clause */
#include "profile.h"

#include <stdlib.h>
#include <string.h>

#include "internal.h"

struct lg_profile *lg_profile_create(void)
{
    struct lg_profile *profile = LG_NEW(struct lg_profile, 1);
    profile->run = (struct lg_run){.command = "", .host = "", .runs = 1};
    lg_metrics_init(profile);
    return profile;
}

void lg_profile_destroy(struct lg_profile *profile)
{
    if (!profile)
        return;
    free(profile->objects.items);
    free(profile->functions.items);
    free(profile->sites.items);
    free(profile->threads.items);
    free(profile->nodes.items);
    free(profile->stats.items);
    free(profile->trace.items);
    free(profile->losses.items);
    lg_job_clear(&profile->job);
    lg_block_profile_clear(&profile->block_profile);
    lg_metrics_clear(profile);
    lg_string_pool_clear(&profile->strings);
    lg_hash_index_clear(&profile->object_index);
    lg_hash_index_clear(&profile->function_index);
    lg_hash_index_clear(&profile->site_index);
    LG_FOR_EACH (index, &profile->node_indexes)
        lg_hash_index_clear(index);
    free(profile->node_indexes.items);
    free(profile);
}

uint32_t lg_profile_add_object(struct lg_profile *profile, struct lg_object object)
{
    object.path = lg_profile_intern_string(profile, object.path);
    object.build_id = lg_profile_intern_string(profile, object.build_id);
    uint32_t hash = lg_hash_pair((uintptr_t)object.path, (uintptr_t)object.build_id);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&profile->object_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        const struct lg_object *existing = &profile->objects.items[id];
        if (existing->path == object.path && existing->build_id == object.build_id)
            return id;
    }
    lg_hash_index_add(&profile->object_index, hash, profile->objects.count);
    return LG_PUSH(&profile->objects, object);
}

uint32_t lg_profile_add_function(struct lg_profile *profile, struct lg_function function)
{
    uint32_t hash = lg_hash_pair(function.address, function.object);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&profile->function_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        struct lg_function *existing = &profile->functions.items[id];
        if (existing->object == function.object && existing->address == function.address) {
            existing->flags |= function.flags;
            if (existing->flags & LG_FUNCTION_PROBED)
                existing->flags &= ~(uint32_t)LG_FUNCTION_SAMPLED;
            return id;
        }
    }
    function.name = lg_profile_intern_string(profile, function.name);
    bool symbol_is_name = function.symbol && strcmp(function.symbol, function.name) == 0;
    function.symbol =
        symbol_is_name ? function.name : lg_profile_intern_string(profile, function.symbol);
    function.file = lg_profile_intern_string(profile, function.file);
    function.remark = lg_profile_intern_string(profile, function.remark);
    function.stats = LG_NONE;
    lg_hash_index_add(&profile->function_index, hash, profile->functions.count);
    return LG_PUSH(&profile->functions, function);
}

uint32_t lg_profile_add_site(struct lg_profile *profile, struct lg_site site)
{
    uint32_t hash = lg_hash_pair(site.address, site.function);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&profile->site_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        const struct lg_site *existing = &profile->sites.items[id];
        if (existing->function == site.function && existing->address == site.address)
            return id;
    }
    site.file = lg_profile_intern_string(profile, site.file);
    lg_hash_index_add(&profile->site_index, hash, profile->sites.count);
    return LG_PUSH(&profile->sites, site);
}

uint32_t lg_profile_add_thread(struct lg_profile *profile, struct lg_thread thread)
{
    struct lg_node root = {LG_NONE, LG_NONE, LG_NONE, profile->threads.count, LG_NODE_ROOT, {}};
    thread.process_name = lg_profile_intern_string(profile, thread.process_name);
    thread.name = lg_profile_intern_string(profile, thread.name);
    thread.root = LG_PUSH(&profile->nodes, root);
    LG_PUSH(&profile->node_indexes, (struct lg_hash_index){});
    return LG_PUSH(&profile->threads, thread);
}

static uint32_t hash_node(uint32_t parent, uint32_t function, uint32_t site)
{
    return lg_hash_pair((uint64_t)parent << 32 | function, site);
}

uint32_t lg_profile_find_node(const struct lg_profile *profile, uint32_t parent, uint32_t function,
                              uint32_t site, enum lg_node_kind kind)
{
    const struct lg_hash_index *index =
        &profile->node_indexes.items[profile->nodes.items[parent].thread];
    struct lg_hash_lookup lookup = lg_hash_index_lookup(index, hash_node(parent, function, site));
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        const struct lg_node *existing = &profile->nodes.items[id];
        if (existing->parent == parent && existing->function == function &&
            existing->site == site && existing->kind == kind)
            return id;
    }
    return LG_NONE;
}

uint32_t lg_profile_add_node(struct lg_profile *profile, uint32_t parent, uint32_t function,
                             uint32_t site, enum lg_node_kind kind)
{
    uint32_t existing = lg_profile_find_node(profile, parent, function, site, kind);
    if (existing != LG_NONE)
        return existing;
    struct lg_node node = {parent, function, site, profile->nodes.items[parent].thread, kind, {}};
    lg_hash_index_add(&profile->node_indexes.items[node.thread], hash_node(parent, function, site),
                      profile->nodes.count);
    return LG_PUSH(&profile->nodes, node);
}

struct lg_stats *lg_profile_add_stats(struct lg_profile *profile, uint32_t function)
{
    uint32_t *stats = &profile->functions.items[function].stats;
    if (*stats == LG_NONE)
        *stats = LG_PUSH(&profile->stats, (struct lg_stats){});
    return &profile->stats.items[*stats];
}

void lg_profile_add_loss(struct lg_profile *profile, struct lg_loss loss)
{
    if (!loss.count)
        return;
    loss.name = lg_profile_intern_string(profile, loss.name);
    LG_FOR_EACH (existing, &profile->losses) {
        if (existing->name == loss.name) {
            existing->count += loss.count;
            return;
        }
    }
    loss.explanation = lg_profile_intern_string(profile, loss.explanation);
    LG_PUSH(&profile->losses, loss);
}
