/* SPDX-License-Identifier: BSD-2-Clause */
/* The sampling feature: periodic stack samples, which are added to the profile beside the calls. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

#include "engine_bpf.h"
#include "programs.skel.h"
#include "sampler.h"

static constexpr uint32_t MAX_PUBLISHED_PAGES = 32768; /* over all processes */
static constexpr uint32_t MIN_RING_BUFFER_SIZE = 2U << 20;
static constexpr uint32_t MAX_RING_BUFFER_SIZE = 32U << 20;

static struct lg_error *create_sampler(struct lg_feature_context *context, void **state)
{
    if (!context->options->sample_hz)
        return nullptr;
    struct sampler *sampler = *state = LG_NEW(struct sampler, 1);
    sampler->context = context;
    context->needs_priority = true;
    sampler->total_metric = lg_profile_add_measure(context->profile, lg_measures[LG_SAMPLES]);
    LG_PUSH(&sampler->code_pages, (struct code_page){});
    return nullptr;
}

static uint32_t compute_half_capacity(const struct lg_capture_options *options)
{
    return LG_MAX(options->limits.nodes / 4, 1);
}

/* Deferred samples accumulate while a new file is read. The buffer holds 250 ms of them from every
 * CPU. The kernel requires a power of two. */
static uint32_t compute_ring_buffer_size(uint32_t cpu_count, uint32_t sample_hz)
{
    uint64_t required_size = (uint64_t)cpu_count * sample_hz / 4 * MIN_DEFERRED_SAMPLE_SIZE;
    uint32_t size = MIN_RING_BUFFER_SIZE;
    while (size < required_size && size < MAX_RING_BUFFER_SIZE)
        size *= 2;
    return size;
}

static void configure_programs(void *state, const struct lg_feature_context *context)
{
    struct programs *programs = context->engine->programs;
    bool is_enabled = state;
    struct bpf_map *const maps[] = {
        programs->maps.sampler_controls, programs->maps.unwind_tables,
        programs->maps.sample_nodes,     programs->maps.rows_of_page,
        programs->maps.walkers,          programs->maps.deferred_samples};
    for (size_t i = 0; i < LG_ARRAY_SIZE(maps); i++)
        bpf_map__set_autocreate(maps[i], is_enabled);
    bpf_program__set_autoload(programs->progs.on_sample, is_enabled);
    bpf_program__set_autoload(programs->progs.resolve_kernel_symbol, is_enabled);
    bpf_program__set_autoload(programs->progs.query_vma, is_enabled);
    programs->rodata->sends_callers = is_enabled;
    if (!is_enabled)
        return;
    uint32_t cpu_count = (uint32_t)LG_MAX(libbpf_num_possible_cpus(), 1);
    bpf_map__set_max_entries(programs->maps.walkers, cpu_count);
    bpf_map__set_max_entries(programs->maps.deferred_samples,
                             compute_ring_buffer_size(cpu_count, context->options->sample_hz));
    bpf_map__set_max_entries(programs->maps.rows_of_page, MAX_PUBLISHED_PAGES);
    bpf_map__set_max_entries(programs->maps.sample_nodes,
                             1 + 2 * compute_half_capacity(context->options));
}

static struct lg_error *connect_maps(void *state)
{
    struct sampler *sampler = state;
    const struct lg_feature_context *context = sampler->context;
    const struct programs *programs = context->engine->programs;
    LG_TRY(lg_bpf_map_array(&sampler->control_array, programs->maps.sampler_controls));
    LG_TRY(lg_bpf_map_array(&sampler->table_array, programs->maps.unwind_tables));
    LG_TRY(lg_bpf_map_array(&sampler->node_array, programs->maps.sample_nodes));
    sampler->control = lg_shared_array_get(&sampler->control_array, 0);
    sampler->control->buffer_capacity = compute_half_capacity(context->options);
    struct timespec tick = {};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    sampler->control->tick_ns = (uint64_t)tick.tv_nsec;
    sampler->has_kernel_symbols = can_read_kernel_symbols();
    sampler->deferred_samples = ring_buffer__new(bpf_map__fd(programs->maps.deferred_samples),
                                                 sampler_handle_deferred_sample, sampler, nullptr);
    if (!sampler->deferred_samples || epoll_ctl(context->epoll_fd, EPOLL_CTL_ADD,
                                                ring_buffer__epoll_fd(sampler->deferred_samples),
                                                &(struct epoll_event){.events = EPOLLIN}) != 0)
        return lg_error_create_errno(errno, "cannot poll the ring buffer of samples");
    return nullptr;
}

static struct lg_error *start_sampling(void *state)
{
    struct sampler *sampler = state;
    struct lg_error *error = sampler_open_events(sampler);
    if (!error || sampler->context->options->has_sample_option)
        return error;
    lg_log("%s; %s", error->message, error->hint);
    lg_error_destroy(error);
    lg_record_loss(sampler->context->registry, LG_LOSS_FAILED_SAMPLING, 1);
    return nullptr;
}

static bool handle_events(void *state)
{
    struct sampler *sampler = state;
    sampler_read_deferred_samples(sampler);
    const struct lg_sampler_control *control = sampler->control;
    return LG_SHARED(control->buffers[control->epoch % 2].used) > control->buffer_capacity / 2;
}

static void drain_sampler(void *state)
{
    struct sampler *sampler = state;
    const struct lg_feature_context *context = sampler->context;
    sampler_drain_samples(sampler);
    sampler_open_new_cpus(sampler);
    if (lg_collector_get_drain(context->collector).is_final)
        return;
    /* Retries the pages whose file was not found when they were published. */
    LG_FOR_EACH_PROCESS (process, context->registry) {
        if (sampler_get_address_space(sampler, process->index)->was_sampled)
            sampler_refresh_pages(sampler, process);
        sampler_get_address_space(sampler, process->index)->was_sampled = false;
    }
    for (uint32_t index = 1; index < sampler->spaces.count; index++)
        if (lg_collector_is_process_finished(context->collector, index))
            sampler_reset_address_space(sampler, index);
}

static void destroy_sampler(void *state)
{
    struct sampler *sampler = state;
    LG_FOR_EACH (fd, &sampler->event_fds)
        lg_close_guard(fd);
    LG_FOR_EACH (space, &sampler->spaces) {
        lg_map_clear(&space->pages);
        lg_map_clear(&space->invalidations);
    }
    lg_cpu_monitor_clear(&sampler->cpu_monitor);
    ring_buffer__free(sampler->deferred_samples);
    lg_shared_array_clear(&sampler->control_array);
    lg_shared_array_clear(&sampler->table_array);
    lg_shared_array_clear(&sampler->node_array);
    lg_hash_index_clear(&sampler->code_page_index);
    lg_hash_index_clear(&sampler->rule_index);
    lg_map_clear(&sampler->objects_by_file_id);
    lg_map_clear(&sampler->symbolized_indices);
    lg_map_clear(&sampler->inlined_functions);
    free(sampler->event_fds.items);
    free(sampler->code_pages.items);
    free(sampler->spaces.items);
    free(sampler->stacks.items);
    free(sampler->locations.items);
    free(sampler->symbolized.items);
    free(sampler->frames.items);
    free(sampler->last_stack_ids.items);
    free(sampler);
}

const struct lg_feature_ops lg_sampling_feature = {
    .create = create_sampler,
    .configure = configure_programs,
    .on_load = connect_maps,
    .on_attached = start_sampling,
    .handle_events = handle_events,
    .drain = drain_sampler,
    .destroy = destroy_sampler,
};
