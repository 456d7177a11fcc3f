/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries the calling-context trees into the profile. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

/* Past either, new threads are aggregated by rank or by program, or a forking server's profile
 * would grow without end. */
static constexpr uint32_t MAX_SEPARATE_THREADS = 4096;
static constexpr uint32_t MAX_SEPARATE_NODES = 1'000'000;

static uint32_t intern_aggregate_thread(struct lg_collector *collector, struct lg_thread thread)
{
    struct lg_profile *profile = collector->config.profile;
    uint64_t key = thread.is_rank
                       ? ~(uint64_t)thread.rank
                       : (uintptr_t)lg_profile_intern_string(profile, thread.process_name);
    uint32_t *profile_index = lg_map_get_or_insert(&collector->aggregate_threads, key);
    thread.pid = thread.tid = 0;
    thread.name = "[others]";
    if (*profile_index == LG_NONE)
        *profile_index = lg_profile_add_thread(profile, thread);
    return *profile_index;
}

uint32_t lg_collector_find_thread(const struct lg_collector *collector, uint32_t index)
{
    return index < collector->threads.count
               ? collector->threads.items[index].profile_index_plus_one - 1
               : LG_NONE;
}

uint32_t lg_collector_find_node(const struct lg_collector *collector, uint32_t index)
{
    return index < collector->nodes.count ? collector->nodes.items[index].profile_index_plus_one - 1
                                          : LG_NONE;
}

static bool is_valid_index(const struct lg_collector *collector, enum lg_array_kind kind,
                           uint32_t index)
{
    return index && index < collector->config.arena->arrays[kind].capacity;
}

uint32_t lg_collector_intern_thread(struct lg_collector *collector, uint32_t index)
{
    const struct lg_collector_config *config = &collector->config;
    struct lg_profile *profile = config->profile;
    const struct lg_thread_record *record = get_record(collector, LG_ARRAY_THREADS, index);
    uint32_t process_index = LG_SHARED(record->process),
             profile_index = lg_collector_find_thread(collector, index);
    if (profile_index != LG_NONE || !is_valid_index(collector, LG_ARRAY_THREADS, index) ||
        !is_valid_index(collector, LG_ARRAY_PROCESSES, process_index))
        return profile_index;
    LG_GROW_TO_INDEX(&collector->threads, index);
    const struct lg_process_record *process =
        get_record(collector, LG_ARRAY_PROCESSES, process_index);
    char process_name[LG_NAME_SIZE + 1] = "", name[LG_NAME_SIZE + 1] = "";
    memcpy(process_name, process->name, LG_NAME_SIZE);
    memcpy(name, record->name, LG_NAME_SIZE);
    struct lg_thread thread = {
        .pid = process->pid, .tid = record->tid, .process_name = process_name, .name = name};
    if (config->label_thread && !config->label_thread(config->context, process_index, &thread))
        return LG_NONE;
    bool is_separate =
        profile->threads.count < MAX_SEPARATE_THREADS && profile->nodes.count < MAX_SEPARATE_NODES;
    profile_index = is_separate ? lg_profile_add_thread(profile, thread)
                                : intern_aggregate_thread(collector, thread);
    LG_GROW_TO_INDEX(&collector->thread_end_ns, profile_index);
    collector->threads.items[index].profile_index_plus_one = profile_index + 1;
    return profile_index;
}

/* A call from the callee's own object needs no mappings, which may be gone with their process. */
struct lg_code_object *find_call_site(const struct lg_collector *collector,
                                      const struct lg_node_record *node, uint64_t *vaddr)
{
    const struct lg_registry *registry = collector->config.registry;
    const struct lg_traced_function *callee = lg_registry_get_function(registry, node->function);
    if (!callee)
        return nullptr;
    const struct lg_image *image = lg_elf_get_image(callee->object->elf);
    uint64_t address = node->return_address - 1;
    *vaddr = address - node->start_address + image->functions[callee->elf_function].vaddr;
    if (lg_image_find_function(image, *vaddr) != LG_NONE)
        return callee->object;
    const struct lg_thread_record *thread =
        get_record(collector, LG_ARRAY_THREADS, get_node_thread(collector, node));
    return lg_process_find_object(lg_registry_get_process(registry, LG_SHARED(thread->process)),
                                  address, vaddr);
}

/* Returns the node that must be interned before `node`. */
static uint32_t get_owner(const struct lg_node_record *node)
{
    return node->flags & LG_NODE_IN_EDGE_TABLE ? node->root : node->parent;
}

static uint32_t add_node(struct lg_collector *collector, const struct lg_node_record *node)
{
    struct lg_profile *profile = collector->config.profile;
    struct lg_registry *registry = collector->config.registry;
    if (node->flags & LG_NODE_IS_ROOT) {
        uint32_t thread = lg_collector_intern_thread(collector, node->parent);
        return thread == LG_NONE ? LG_NONE : profile->threads.items[thread].root;
    }
    uint32_t parent = lg_collector_find_node(collector, get_owner(node));
    bool has_lost_context = node->flags & LG_NODE_IN_EDGE_TABLE;
    if (parent == LG_NONE || !lg_registry_get_function(registry, node->function) ||
        (has_lost_context && !lg_registry_get_function(registry, node->parent)))
        return LG_NONE;
    if (has_lost_context)
        parent = lg_profile_add_node(profile, parent,
                                     lg_registry_intern_function(registry, node->parent), LG_NONE,
                                     LG_NODE_CONTEXT_LOST);
    uint32_t function = lg_registry_intern_function(registry, node->function);
    uint64_t vaddr;
    struct lg_code_object *caller = find_call_site(collector, node, &vaddr);
    uint32_t site =
        caller && !caller->is_stale ? lg_registry_intern_site(registry, caller, vaddr) : LG_NONE;
    return lg_profile_add_node(profile, parent, function, site,
                               node->flags & LG_NODE_IS_RECURSIVE ? LG_NODE_RECURSION
                                                                  : LG_NODE_CALL);
}

/* Each drain visits a node once, which also ends a cycle of parents. */
uint32_t lg_collector_intern_node(struct lg_collector *collector, uint32_t index)
{
    lg_u32_vector pending = {};
    for (uint32_t current = index; is_valid_index(collector, LG_ARRAY_NODES, current);) {
        LG_GROW_TO_INDEX(&collector->nodes, current);
        struct node_state *state = &collector->nodes.items[current];
        if (state->profile_index_plus_one || state->visited_drain == collector->drain_count)
            break;
        struct lg_node_record node = read_node(collector, current);
        if (!node.flags)
            break;
        state->visited_drain = collector->drain_count;
        LG_PUSH(&pending, current);
        current = node.flags & LG_NODE_IS_ROOT ? 0 : get_owner(&node);
    }
    while (pending.count) {
        uint32_t current = pending.items[--pending.count];
        struct lg_node_record node = read_node(collector, current);
        collector->nodes.items[current].profile_index_plus_one = add_node(collector, &node) + 1;
    }
    free(pending.items);
    return lg_collector_find_node(collector, index);
}

void read_nodes(struct lg_collector *collector)
{
    uint32_t max_index = lg_arena_get_max_index(collector->config.arena, LG_POOL_NODES);
    LG_GROW_TO_INDEX(&collector->nodes, max_index);
    read_node_counters(collector, max_index);
    for (uint32_t index = 1; index <= max_index; index++) {
        const struct lg_node_record *node = get_record(collector, LG_ARRAY_NODES, index);
        struct node_state *state = &collector->nodes.items[index];
        uint32_t flags = LG_SHARED(node->flags);
        state->was_read = flags && !(flags & LG_NODE_IS_ROOT);
        state->current[LG_CALLS] = LG_SHARED(node->calls);
        state->current[LG_TOTAL_NS] = LG_SHARED(node->total_ns);
        state->current[LG_SELF_NS] = LG_SHARED(node->self_ns);
        state->current[LG_RAW_TOTAL_NS] = LG_SHARED(node->raw_total_ns);
        state->current[LG_RAW_SELF_NS] = LG_SHARED(node->raw_self_ns);
    }
}

void add_nodes_to_profile(struct lg_collector *collector)
{
    for (uint32_t index = 1; index < collector->nodes.count; index++) {
        uint32_t profile_index = collector->nodes.items[index].was_read
                                     ? lg_collector_intern_node(collector, index)
                                     : LG_NONE;
        if (profile_index == LG_NONE)
            continue;
        struct node_state *state = &collector->nodes.items[index];
        uint64_t *costs = collector->config.profile->nodes.items[profile_index].costs;
        /* An open call may have been given time that it lost by ending unseen. A live value can
         * also be too low, so only the node's last drain subtracts that. */
        uint32_t thread = get_node_thread(collector, get_record(collector, LG_ARRAY_NODES, index));
        bool is_final = collector->is_final || lg_collector_is_thread_finished(collector, thread);
        for (size_t metric = 0; metric < LG_BASE_METRIC_COUNT; metric++) {
            if (is_final && state->added[metric] > state->current[metric])
                costs[metric] -= state->added[metric] - state->current[metric];
            lg_add_delta(&costs[metric], &state->added[metric], state->current[metric]);
        }
        add_counters_to_profile(collector, index, profile_index);
    }
}
