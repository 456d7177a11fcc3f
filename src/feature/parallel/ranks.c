/* SPDX-License-Identifier: BSD-2-Clause */
/* Identifies the processes that are MPI ranks, and adds them to the profile. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "parallel.h"

static const struct lg_code_mapping *find_mpi_library(struct parallel *parallel,
                                                      const struct lg_process *process)
{
    LG_FOR_EACH_MAPPING (mapping, process)
        if (get_object_runtimes(parallel, mapping->object)->is_mpi_library)
            return mapping;
    return nullptr;
}

/* Returns the difference between the run-time addresses and those in the file. */
static uint64_t compute_load_bias(const struct lg_code_mapping *mapping)
{
    const struct lg_image *image = lg_elf_get_image(mapping->object->elf);
    for (uint32_t i = 0; i < image->span_count; i++) {
        uint64_t offset = image->spans[i].file_offset - mapping->file_offset;
        if (image->spans[i].is_code && offset < mapping->end - mapping->start)
            return mapping->start + offset - image->spans[i].vaddr;
    }
    return 0;
}

static struct lg_mpi_layout relocate_layout(struct lg_mpi_layout layout, uint64_t load_bias)
{
    layout.type_pool += layout.type_pool ? load_bias : 0;
    layout.communicator_pool += layout.communicator_pool ? load_bias : 0;
    layout.builtin_types += layout.builtin_types ? load_bias : 0;
    return layout;
}

static struct rank_state register_rank(struct parallel *parallel, const struct lg_process *process,
                                       const struct lg_code_mapping *library)
{
    struct lg_process_rank info;
    lg_process_get_rank(process->pid, &info);
    if (info.is_invalid) {
        parallel->has_invalid_rank = true;
        lg_record_loss(parallel->context->registry, LG_LOSS_INVALID_RANKS, 1);
        return (struct rank_state){.is_invalid = true};
    }
    struct lg_rank_record *record = lg_shared_array_get(&parallel->reader.ranks, process->index);
    *record = (struct lg_rank_record){
        .layout = relocate_layout(get_object_runtimes(parallel, library->object)->layout,
                                  compute_load_bias(library)),
        .rank = info.rank,
        .size = info.world_size,
        .job = (uint32_t)info.launcher_pid,
    };
    /* This entry counts the rank's messages once the route map is full. */
    bpf_map_update_elem(bpf_map__fd(parallel->reader.rank_pairs),
                        &(struct lg_rank_pair){info.rank, LG_UNKNOWN_RANK},
                        &(struct lg_rank_pair_record){}, BPF_NOEXIST);
    lg_log("process %d is rank %u of %u", process->pid, info.rank, info.world_size);
    return (struct rank_state){.is_rank = true,
                               .rank = info.rank,
                               .world_size = info.world_size,
                               .start_ns = lg_get_monotonic_ns()};
}

/* --mpi leaves out every process that is not a rank, such as a launcher. */
bool parallel_accepts_process(void *state, const struct lg_process *process)
{
    struct parallel *parallel = state;
    if (!parallel->options->mpi)
        return true;
    const struct lg_code_mapping *library = find_mpi_library(parallel, process);
    if (!library)
        return false;
    LG_GROW_TO_INDEX(&parallel->ranks, process->index);
    struct rank_state *rank = &parallel->ranks.items[process->index];
    if (!rank->is_rank && !rank->is_invalid)
        *rank = register_rank(parallel, process, library);
    return rank->is_rank;
}

/* Sends can be matched with receives only if all of them are probed from the first MPI call on. */
void parallel_on_process_instrumented(void *state, const struct lg_instrumented_process *event)
{
    struct parallel *parallel = state;
    const struct lg_code_mapping *library = find_mpi_library(parallel, event->process);
    if (!library)
        return;
    struct lg_rank_record *record =
        lg_shared_array_get(&parallel->reader.ranks, event->process->index);
    if (!LG_SHARED(record->first_call_ns))
        record->can_match = !get_object_runtimes(parallel, library->object)->lacks_mpi_probes;
}

bool parallel_label_thread(void *state, uint32_t process_index, struct lg_thread *thread)
{
    const struct parallel *parallel = state;
    if (process_index >= parallel->ranks.count || !parallel->ranks.items[process_index].is_rank)
        return !parallel->options->mpi;
    thread->is_rank = true;
    thread->rank = parallel->ranks.items[process_index].rank;
    return true;
}

static void drain_rank(struct parallel *parallel, uint32_t index,
                       const struct lg_rank_record *record)
{
    const struct lg_feature_context *context = parallel->context;
    const struct lg_process_record *process =
        lg_arena_get(context->arena, LG_ARRAY_PROCESSES, index);
    struct rank_state *state = &parallel->ranks.items[index];
    uint64_t start_ns = LG_MAX(state->start_ns, context->scope->start_ns);
    uint64_t ended_ns = LG_SHARED(process->ended_ns);
    struct lg_rank rank = {.rank = state->rank,
                           .world_size = state->world_size,
                           .pid = process->pid,
                           .host = context->profile->run.host};
    if (ended_ns)
        rank.end_unix_ns =
            context->profile->run.start_unix_ns + (ended_ns - context->scope->start_ns);
    lg_add_delta(&rank.duration_ns, &state->drained_duration_ns,
                 LG_MAX(clamp_end_time(parallel, ended_ns), start_ns) - start_ns);
    /* A forked child inherits the rank's environment, so it counts only once it calls MPI. */
    if (process->origin != LG_ORIGIN_FORK || LG_SHARED(record->first_call_ns))
        lg_profile_add_rank(context->profile, rank);
}

void parallel_drain_ranks(struct parallel *parallel)
{
    const struct lg_collector *collector = parallel->context->collector;
    uint32_t end = LG_MIN(lg_collector_get_drain(collector).process_count, parallel->ranks.count);
    for (uint32_t index = 1; index < end; index++) {
        struct lg_rank_record *record = lg_shared_array_get(&parallel->reader.ranks, index);
        if (parallel->ranks.items[index].is_rank)
            drain_rank(parallel, index, record);
        if (lg_collector_is_process_finished(collector, index)) {
            parallel->ranks.items[index] = (struct rank_state){};
            *record = (struct lg_rank_record){};
        }
    }
}
