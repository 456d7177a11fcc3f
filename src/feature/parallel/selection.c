/* SPDX-License-Identifier: BSD-2-Clause */
/* Selects the functions that --mpi and --omp need, and describes them to the argument reader. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "parallel.h"

static bool defines_symbol(const struct lg_code_object *object, const char *symbol)
{
    return lg_elf_find_function(object->elf, symbol) != LG_NONE;
}

/* Tests the PMPI names, as a program may define its own MPI_Send that calls PMPI_Send. */
static void detect_runtimes(const struct lg_parallel_options *options,
                            const struct lg_code_object *object, struct object_runtimes *runtimes)
{
    runtimes->was_examined = true;
    runtimes->is_mpi_library = options->mpi && defines_symbol(object, "PMPI_Init");
    runtimes->has_mpi =
        runtimes->is_mpi_library || (options->mpi && (defines_symbol(object, "pmpi_init_") ||
                                                      defines_symbol(object, "pmpi_init_f08_")));
    runtimes->has_openmp = options->omp && (defines_symbol(object, "GOMP_parallel") ||
                                            defines_symbol(object, "__kmpc_fork_call"));
    if (runtimes->is_mpi_library)
        runtimes->layout = lg_detect_mpi_layout(object->elf);
}

/* Appends the runtimes' functions, and those that open or contain a parallel region. */
static void find_candidates(const struct lg_parallel_options *options,
                            const struct lg_code_object *object, struct object_runtimes *runtimes,
                            lg_u32_vector *candidates)
{
    const struct lg_image *image = lg_elf_get_image(object->elf);
    bool has_runtime = runtimes->has_mpi || runtimes->has_openmp;
    for (uint32_t elf_function = 0; has_runtime && elf_function < image->function_count;
         elf_function++) {
        enum lg_runtime runtime = classify_function(object, elf_function).runtime;
        if (runtime && (runtime == LG_RUNTIME_MPI ? runtimes->has_mpi : runtimes->has_openmp))
            LG_PUSH(candidates, elf_function);
    }
    lg_u32_vector bodies = {};
    if (options->omp)
        lg_find_parallel_regions(object->elf, candidates, &bodies);
    LG_FOR_EACH (body, &bodies)
        *lg_map_get_or_insert(&runtimes->region_bodies, *body) = LG_PUSH(candidates, *body);
    free(bodies.items);
}

static bool transfers_messages(struct lg_runtime_call call)
{
    return !call.is_wrapper && call.signature.kind >= LG_OPERATION_MESSAGE &&
           call.signature.kind <= LG_OPERATION_CANCEL;
}

void parallel_extend_selection(void *state, const struct lg_code_object *object,
                               bool as_main_executable, lg_u32_vector *elf_functions,
                               lg_u32_vector *pinned_functions)
{
    struct parallel *parallel = state;
    if (!object->elf || !(parallel->options->mpi || parallel->options->omp))
        return;
    struct object_runtimes *runtimes = get_object_runtimes(parallel, object);
    if (!runtimes->was_examined)
        detect_runtimes(parallel->options, object, runtimes);
    parallel->has_mpi |= runtimes->is_mpi_library;
    parallel->has_openmp |= runtimes->has_openmp;

    lg_u32_vector candidates = {};
    find_candidates(parallel->options, object, runtimes, &candidates);
    if (candidates.count)
        lg_selection_extend(parallel->context->options->selection, object->elf, as_main_executable,
                            &candidates, elf_functions);
    LG_AUTO_FREE bool *is_selected = LG_NEW(bool, lg_elf_get_image(object->elf)->function_count);
    LG_FOR_EACH (elf_function, elf_functions)
        is_selected[*elf_function] = true;
    LG_FOR_EACH (elf_function, &candidates) {
        struct lg_runtime_call call = classify_function(object, *elf_function);
        runtimes->lacks_mpi_probes |= !is_selected[*elf_function] && transfers_messages(call);
        if (!(call.signature.flags & LG_SIGNATURE_POLLS))
            LG_PUSH(pinned_functions, *elf_function);
    }
    free(candidates.items);
}

static bool needs_arguments(const struct object_runtimes *runtimes)
{
    return runtimes->is_mpi_library || runtimes->has_openmp;
}

void parallel_prepare_plan(void *state, struct lg_plan_request *request)
{
    const struct object_runtimes *runtimes = get_object_runtimes(state, request->object);
    request->options.may_mute |= runtimes->has_mpi; /* see polling.c */
    request->options.preserves_arguments |= needs_arguments(runtimes);
}

static bool matches_pattern(const struct lg_function *function, const char *pattern)
{
    size_t length = strlen(pattern);
    return fnmatch(pattern, function->name, 0) == 0 || fnmatch(pattern, function->symbol, 0) == 0 ||
           (strncmp(function->name, pattern, length) == 0 && function->name[length] == '(');
}

static struct lg_mpi_signature build_signature(const struct lg_parallel_options *options,
                                               const struct object_runtimes *runtimes,
                                               const struct lg_function *function)
{
    struct lg_runtime_call call = {};
    if (needs_arguments(runtimes))
        call = lg_classify_runtime_call(function->symbol);
    struct lg_mpi_signature signature =
        call.is_wrapper ? (struct lg_mpi_signature){} : call.signature;
    /* The handles of an unknown MPI library cannot be decoded, but its calls are still counted. */
    if (call.runtime == LG_RUNTIME_MPI && !runtimes->layout.family)
        signature = (struct lg_mpi_signature){.kind = LG_OPERATION_NO_DATA,
                                              .flags = signature.flags & LG_SIGNATURE_POLLS};
    for (uint32_t i = 0; i < options->regions.count; i++) {
        const struct lg_region_option *region = &options->regions.items[i];
        signature.starts_regions |= (uint8_t)(matches_pattern(function, region->start) << i);
        signature.stops_regions |= (uint8_t)(matches_pattern(function, region->stop) << i);
    }
    return signature;
}

static bool is_region_body(const struct object_runtimes *runtimes, uint32_t elf_function)
{
    return lg_map_get(&runtimes->region_bodies, elf_function) != LG_NONE;
}

static void register_function(struct parallel *parallel, struct object_runtimes *runtimes,
                              uint32_t id)
{
    const struct lg_traced_function *traced =
        lg_registry_get_function(parallel->context->registry, id);
    struct lg_function *function =
        &parallel->context->profile->functions.items[traced->profile_index];
    struct lg_mpi_signature signature = build_signature(parallel->options, runtimes, function);
    *(struct lg_mpi_signature *)lg_shared_array_get(&parallel->reader.signatures, id) = signature;
    if (is_region_body(runtimes, traced->elf_function))
        function->flags |= LG_FUNCTION_PARALLEL;

    struct lg_runtime_call call = classify_function(traced->object, traced->elf_function);
    if (runtimes->has_mpi && call.signature.flags & LG_SIGNATURE_POLLS)
        LG_PUSH(&parallel->poll_function_ids, id);
    if (signature.kind && function->flags & (LG_FUNCTION_SKIPPED | LG_FUNCTION_UNTIMED) &&
        transfers_messages(call))
        runtimes->lacks_mpi_probes = true;
}

void parallel_on_plan_loaded(void *state, const struct lg_loaded_plan *loaded)
{
    struct parallel *parallel = state;
    struct object_runtimes *runtimes = get_object_runtimes(parallel, loaded->object);
    LG_FOR_EACH (id, &loaded->function_ids)
        register_function(parallel, runtimes, *id);
    const struct lg_plan *plan = loaded->plan;
    for (uint32_t i = 0; i < plan->actions.count; i++) {
        const struct lg_action *planned = &plan->actions.items[i];
        if (planned->kind != LG_ACTION_ENTER ||
            !is_region_body(runtimes, plan->functions.items[planned->function].elf_function))
            continue;
        struct lg_action *action =
            lg_arena_get(parallel->context->arena, LG_ARRAY_ACTIONS, loaded->first_action + i);
        action->flags |= LG_JOINS_TEAM;
    }
    lg_record_loss(parallel->context->registry, LG_LOSS_UNKNOWN_MPI_LIBRARIES,
                   runtimes->is_mpi_library && !runtimes->layout.family);
}
