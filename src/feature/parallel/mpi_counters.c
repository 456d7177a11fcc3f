/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds MPI messages to the profile: by call, and by pair of ranks.
 *
 * The index of an MPI counter is that of a node or of a call path: see abi/call_paths.h. */
#include "abi/call_paths.h"
#include "parallel.h"

static uint32_t get_max_node_index(const struct parallel *parallel)
{
    return parallel->context->arena->arrays[LG_ARRAY_NODES].capacity - 1;
}

static uint32_t get_counter_index_end(struct parallel *parallel)
{
    const union lg_call_path_slot *header = lg_shared_array_get(&parallel->reader.call_paths, 0);
    uint64_t path_count = LG_SHARED(header->allocated_count);
    if (!path_count)
        return lg_collector_get_drain(parallel->context->collector).node_count;
    return get_max_node_index(parallel) + 1 + (uint32_t)LG_MIN(path_count, LG_MAX_CALL_PATHS);
}

/* A node's index is returned as a path with no callee. A callee is allocated before its caller, so
 * a `callee` that is not less than `index` is invalid; it is replaced, which bounds every walk. */
static struct lg_call_path read_call_path(struct parallel *parallel, uint32_t index)
{
    uint32_t max_node_index = get_max_node_index(parallel);
    if (index <= max_node_index)
        return (struct lg_call_path){.node = index, .callee = LG_NONE};
    const union lg_call_path_slot *slot =
        lg_shared_array_get(&parallel->reader.call_paths, index - max_node_index);
    uint32_t callee = LG_SHARED(slot->path.callee);
    return (struct lg_call_path){.node = slot->path.node, .callee = callee < index ? callee : 0};
}

/* Returns the profile's node for the MPI call, or LG_NONE if it is not in the profile yet. */
static uint32_t find_call_node(struct parallel *parallel, uint32_t index)
{
    while (index > get_max_node_index(parallel))
        index = read_call_path(parallel, index).callee;
    return lg_collector_find_node(parallel->context->collector, index);
}

/* Adds `bytes` to the self cost of `call_node`, and to the inclusive cost of that call and of its
 * callers. `metric` is the inclusive one. */
static void add_bytes(struct parallel *parallel, uint32_t index, uint32_t call_node,
                      enum lg_metric metric, uint64_t bytes)
{
    if (!bytes)
        return;
    struct lg_profile *profile = parallel->context->profile;
    struct lg_collector *collector = parallel->context->collector;
    *lg_profile_get_cost_pointer(profile, call_node, metric + 1) += bytes;
    struct lg_call_path path = read_call_path(parallel, index);
    for (uint32_t node = lg_collector_intern_node(collector, path.node);
         node != LG_NONE && profile->nodes.items[node].kind == LG_NODE_CALL;
         node = profile->nodes.items[node].parent)
        *lg_profile_get_cost_pointer(profile, node, metric) += bytes;
    while (path.callee != LG_NONE) {
        path = read_call_path(parallel, path.callee);
        uint32_t node = lg_collector_intern_node(collector, path.node);
        if (node != LG_NONE)
            *lg_profile_get_cost_pointer(profile, node, metric) += bytes;
    }
}

void parallel_drain_mpi_counters(struct parallel *parallel)
{
    for (uint32_t index = 1, end = get_counter_index_end(parallel); index < end; index++) {
        uint32_t node = find_call_node(parallel, index);
        if (node == LG_NONE)
            continue;
        struct lg_mpi_counter_record *record =
            lg_shared_array_get(&parallel->reader.mpi_counters, index);
        uint64_t deltas[LG_MPI_COUNTER_COUNT] = {};
        bool has_changed = false;
        for (size_t i = 0; i < LG_MPI_COUNTER_COUNT; i++) {
            if (LG_SHARED(record->counts[i]))
                deltas[i] = __atomic_exchange_n(&record->counts[i], 0, __ATOMIC_RELAXED);
            has_changed |= deltas[i] != 0;
        }
        if (!has_changed)
            continue;
        add_bytes(parallel, index, node, parallel->sent_bytes, deltas[LG_MPI_COUNTER_SENT_BYTES]);
        add_bytes(parallel, index, node, parallel->received_bytes,
                  deltas[LG_MPI_COUNTER_RECEIVED_BYTES]);
        lg_profile_add_transfer(
            parallel->context->profile,
            (struct lg_transfer){node, deltas[LG_MPI_COUNTER_SENDS],
                                 deltas[LG_MPI_COUNTER_RECEIVES], deltas[LG_MPI_COUNTER_UNSIZED],
                                 deltas[LG_MPI_COUNTER_POSTED], deltas[LG_MPI_COUNTER_RESOLVED],
                                 deltas[LG_MPI_COUNTER_LATE_NS]});
    }
}

static void add_rank_pair(void *profile, const void *key, const void *value)
{
    const struct lg_rank_pair *route = key;
    const struct lg_rank_pair_record *totals = value;
    if (totals->messages && route->from < LG_MAX_RANKS)
        lg_profile_add_traffic(
            profile, (struct lg_traffic){route->from, LG_MIN(route->to, LG_MAX_RANKS),
                                         totals->messages, totals->bytes, totals->unsized});
}

/* The map holds totals and never loses an entry, so it replaces the profile's values. */
void parallel_drain_routes(struct parallel *parallel)
{
    struct lg_profile *profile = parallel->context->profile;
    LG_FOR_EACH (traffic, &profile->job.traffic)
        traffic->messages = traffic->bytes = traffic->unsized = 0;
    lg_record_failure(parallel->context->registry, nullptr,
                      lg_bpf_visit_entries(parallel->reader.rank_pairs, add_rank_pair, profile));
}
