/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the parts of a drain, deletes the map entries of finished processes, and marks the functions
 * that a full map has made inexact. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "parallel.h"

/* The layout of the keys of `requests` and `teams`. */
struct process_key {
    uint64_t process, value;
};
static_assert(sizeof(struct process_key) == sizeof(struct lg_team_key));

struct stale_keys {
    const struct lg_collector *collector;
    uint32_t process_count;
    LG_VECTOR(struct process_key) keys;
};

static void collect_stale_key(void *context, const void *key, const void *)
{
    struct stale_keys *stale = context;
    const struct process_key *process_key = key;
    if (process_key->process < stale->process_count &&
        lg_collector_is_process_finished(stale->collector, (uint32_t)process_key->process))
        LG_PUSH(&stale->keys, *process_key);
}

/* Deletes the entries of finished processes from `map`, before their records are reused. */
static void delete_stale_entries(const struct lg_feature_context *context,
                                 const struct bpf_map *map)
{
    struct lg_drain drain = lg_collector_get_drain(context->collector);
    bool has_finished = false;
    for (uint32_t index = 1; index < drain.process_count; index++)
        has_finished |= lg_collector_is_process_finished(context->collector, index);
    if (!has_finished || drain.is_final)
        return;
    struct stale_keys stale = {.collector = context->collector,
                               .process_count = drain.process_count};
    lg_record_failure(context->registry, nullptr,
                      lg_bpf_visit_entries(map, collect_stale_key, &stale));
    /* A failure leaves entries behind, and a full map has a loss of its own. */
    bpf_map_delete_batch(bpf_map__fd(map), stale.keys.items, &stale.keys.count, nullptr);
    free(stale.keys.items);
}

static bool has_dropped(const struct parallel *parallel, enum lg_drop drop)
{
    return LG_SHARED(parallel->context->arena->control->drops[drop]);
}

/* Returns the LG_FUNCTION_* flags that the drops so far imply for a function with `signature`. */
static uint32_t get_loss_flags(const struct parallel *parallel,
                               const struct lg_mpi_signature *signature)
{
    bool is_tracked = signature->argument_positions[LG_ARG_SOURCE] ||
                      signature->kind == LG_OPERATION_MATCHED_RECEIVE ||
                      signature->kind == LG_OPERATION_START;
    if (is_tracked && has_dropped(parallel, LG_DROP_MPI_MESSAGE))
        return LG_FUNCTION_CALLS_INEXACT;
    if (signature->kind >= LG_OPERATION_BARRIER && has_dropped(parallel, LG_DROP_MPI_ARRIVAL))
        return LG_FUNCTION_TIME_INEXACT;
    return 0;
}

static void mark_affected_functions(const struct parallel *parallel)
{
    /* Any function can be the caller of a team, or run in a rank that was left out. */
    uint32_t common_flags =
        (has_dropped(parallel, LG_DROP_OMP_TEAM) ? LG_FUNCTION_TIME_INEXACT : 0) |
        (parallel->has_invalid_rank ? LG_FUNCTION_CALLS_INEXACT : 0);
    if (!common_flags && !has_dropped(parallel, LG_DROP_MPI_MESSAGE) &&
        !has_dropped(parallel, LG_DROP_MPI_ARRIVAL))
        return;
    LG_FOR_EACH (function, &parallel->context->profile->functions) {
        struct lg_runtime_call call = lg_classify_runtime_call(function->symbol);
        if (function->flags & LG_FUNCTION_PROBED)
            function->flags |= common_flags | get_loss_flags(parallel, &call.signature);
    }
}

void parallel_drain(void *state)
{
    struct parallel *parallel = state;
    if (parallel->options->mpi) {
        parallel_drain_mpi_counters(parallel);
        parallel_drain_routes(parallel);
        parallel_drain_ranks(parallel);
        delete_stale_entries(parallel->context, parallel->reader.requests);
    }
    if (parallel->options->omp)
        delete_stale_entries(parallel->context, parallel->reader.teams);
    mark_affected_functions(parallel);
    parallel_drain_regions(parallel);
}
