/* SPDX-License-Identifier: BSD-2-Clause */
/* The feature behind --mpi, --omp and --region. The functions of the MPI and OpenMP runtimes are
 * selected, planned and counted like any others, and the argument reader adds message sizes, teams
 * and regions.
 *
 * A function that takes `void *state` implements the lg_feature_ops member of the same name. */
#pragma once

#include "argument_reader.h"
#include "profile_runtimes.h"

extern const struct lg_feature_ops lg_parallel_feature;

/* What one code object contains of the runtimes. */
struct object_runtimes {
    bool was_examined;
    bool is_mpi_library; /* it defines the C interface */
    bool has_mpi;        /* that, or Fortran bindings */
    bool has_openmp;
    bool lacks_mpi_probes; /* a function that can send or receive is not probed */
    struct lg_mpi_layout layout;
    struct lg_map region_bodies; /* the set of functions that are outlined parallel regions */
};

struct rank_state {
    bool is_rank;
    bool is_invalid; /* its rank number is out of range, so it is not traced */
    uint32_t rank, world_size;
    uint64_t start_ns;
    uint64_t drained_duration_ns;
};

/* The totals of one thread's regions, as of the last drain. */
struct thread_regions {
    uint64_t calls[LG_MAX_REGIONS], total_ns[LG_MAX_REGIONS];
};

struct parallel {
    const struct lg_feature_context *context;
    const struct lg_parallel_options *options;
    struct argument_reader reader;
    LG_VECTOR(struct object_runtimes) objects; /* by object index */
    LG_VECTOR(struct rank_state) ranks;        /* by process record */
    LG_VECTOR(struct thread_regions) regions;  /* by thread record */
    lg_u32_vector poll_function_ids;
    enum lg_metric sent_bytes, received_bytes;
    bool joins_job;  /* the targets are the processes that run a file given with -b */
    bool has_joined; /* one such process has been found */
    bool has_mpi, has_openmp;
    bool has_invalid_rank;
};

/* The pointer is valid until the next call for another object. */
static inline struct object_runtimes *get_object_runtimes(struct parallel *parallel,
                                                          const struct lg_code_object *object)
{
    LG_GROW_TO_INDEX(&parallel->objects, object->index);
    return &parallel->objects.items[object->index];
}

static inline struct lg_runtime_call classify_function(const struct lg_code_object *object,
                                                       uint32_t elf_function)
{
    return lg_classify_runtime_call(lg_elf_get_image(object->elf)->functions[elf_function].symbol);
}

/* Returns the earlier of `ended_ns`, unless it is 0, and the time of the current drain. */
static inline uint64_t clamp_end_time(const struct parallel *parallel, uint64_t ended_ns)
{
    uint64_t now_ns = lg_collector_get_drain(parallel->context->collector).now_ns;
    return ended_ns ? LG_MIN(ended_ns, now_ns) : now_ns;
}

/* selection.c */
void parallel_extend_selection(void *state, const struct lg_code_object *object,
                               bool as_main_executable, lg_u32_vector *elf_functions,
                               lg_u32_vector *pinned_functions);
void parallel_prepare_plan(void *state, struct lg_plan_request *request);
void parallel_on_plan_loaded(void *state, const struct lg_loaded_plan *loaded);

/* job.c */
[[nodiscard]] struct lg_error *parallel_join_job(struct parallel *parallel,
                                                 struct lg_trace_scope *scope);
void parallel_find_processes(void *state);
bool parallel_awaits_processes(void *state);

/* ranks.c */
bool parallel_accepts_process(void *state, const struct lg_process *process);
void parallel_on_process_instrumented(void *state, const struct lg_instrumented_process *event);
bool parallel_label_thread(void *state, uint32_t process_index, struct lg_thread *thread);
void parallel_drain_ranks(struct parallel *parallel);

/* polling.c */
bool parallel_handle_events(void *state);

/* mpi_counters.c */
void parallel_drain_mpi_counters(struct parallel *parallel);
void parallel_drain_routes(struct parallel *parallel);

/* regions.c */
void parallel_drain_regions(struct parallel *parallel);

/* drain.c */
void parallel_drain(void *state);
