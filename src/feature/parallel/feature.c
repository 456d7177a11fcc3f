/* SPDX-License-Identifier: BSD-2-Clause */
/* The operation table of the parallel feature, and the lifetime of its state. */
#include <stdlib.h>

#include "parallel.h"

static struct lg_error *create_state(struct lg_feature_context *context, void **state)
{
    const struct lg_parallel_options *options = &context->options->parallel;
    if (!options->mpi && !options->omp && !options->regions.count)
        return nullptr;
    struct parallel *parallel = *state = LG_NEW(struct parallel, 1);
    *parallel = (struct parallel){.context = context, .options = options};
    if (!options->mpi)
        return nullptr;
    parallel->sent_bytes = lg_profile_add_measure(context->profile, lg_measures[LG_SENT_BYTES]);
    parallel->received_bytes =
        lg_profile_add_measure(context->profile, lg_measures[LG_RECEIVED_BYTES]);
    if (parallel->sent_bytes == LG_NONE || parallel->received_bytes == LG_NONE)
        return lg_error_set_hint(
            lg_error_create_usage("--mpi and -e need more metrics than a profile can hold"),
            "give -e fewer events");
    return nullptr;
}

static void destroy_state(void *state)
{
    struct parallel *parallel = state;
    argument_reader_clear(&parallel->reader);
    LG_FOR_EACH (runtimes, &parallel->objects)
        lg_map_clear(&runtimes->region_bodies);
    free(parallel->objects.items);
    free(parallel->ranks.items);
    free(parallel->regions.items);
    free(parallel->poll_function_ids.items);
    free(parallel);
}

static void configure_programs(void *state, const struct lg_feature_context *context)
{
    argument_reader_configure(context, state != nullptr);
}

static struct lg_error *on_load(void *state)
{
    struct parallel *parallel = state;
    return argument_reader_init(&parallel->reader, parallel->context->engine->programs);
}

static struct lg_error *on_targets_added(void *state, struct lg_trace_scope *scope)
{
    struct parallel *parallel = state;
    /* Not in on_load, as the calibration must not include the argument reader. */
    parallel->context->arena->control->has_argument_reader = true;
    return parallel_join_job(parallel, scope);
}

static struct lg_error *check_selection(void *state)
{
    const struct parallel *parallel = state;
    if (parallel_awaits_processes(state) && !parallel->context->scope->start_ns)
        return nullptr;
    if (parallel->options->mpi && !parallel->has_mpi)
        return lg_error_set_hint(
            lg_error_create_usage("--mpi found no process with an MPI library"),
            "trace the ranks on this host, or their launcher with its children");
    if (parallel->options->omp && !parallel->has_openmp)
        return lg_error_set_hint(
            lg_error_create_usage("--omp found no process with libgomp or LLVM's libomp"),
            "check that the program was built with -fopenmp");
    return nullptr;
}

const struct lg_feature_ops lg_parallel_feature = {
    .create = create_state,
    .configure = configure_programs,
    .on_load = on_load,
    .on_targets_added = on_targets_added,
    .extend_selection = parallel_extend_selection,
    .check_selection = check_selection,
    .prepare_plan = parallel_prepare_plan,
    .on_plan_loaded = parallel_on_plan_loaded,
    .accepts_process = parallel_accepts_process,
    .on_process_instrumented = parallel_on_process_instrumented,
    .find_processes = parallel_find_processes,
    .handle_events = parallel_handle_events,
    .awaits_processes = parallel_awaits_processes,
    .label_thread = parallel_label_thread,
    .drain = parallel_drain,
    .destroy = destroy_state,
};
