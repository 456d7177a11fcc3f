/* SPDX-License-Identifier: BSD-2-Clause */
/* The BPF programs that update the counters, and the perf events that they read. Without -e, the
 * programs are not loaded and their maps keep the minimum size. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters.h"
#include "programs.skel.h"

/* Live heap blocks, over all processes. Only the map's buckets are preallocated. */
static constexpr uint32_t MAX_HEAP_BLOCKS = 1 << 21;

void counters_configure_programs(void *state, const struct lg_feature_context *context)
{
    if (!state)
        return;
    const struct lg_counter_layout *layout = &context->counters.layout;
    struct programs *programs = context->engine->programs;
    programs->rodata->counter_layout = *layout;
    bpf_program__set_autoload(programs->progs.on_sched_switch, true);
    bpf_program__set_autoload(programs->progs.on_sched_wakeup, true);
    bpf_program__set_autoload(programs->progs.on_counter_poll, true);
    bpf_program__set_autoload(programs->progs.on_sched_resume, true);
    bpf_program__set_autoattach(programs->progs.on_sched_resume, false);
    struct bpf_map *arrays[] = {programs->maps.node_counters, programs->maps.frame_counters,
                                programs->maps.stack_counters};
    for (size_t i = 0; i < LG_ARRAY_SIZE(arrays); i++)
        bpf_map__set_value_size(arrays[i], bpf_map__value_size(arrays[i]) * layout->count);
    bpf_map__set_max_entries(programs->maps.perf_events, layout->count * layout->cpu_count);
    if (layout->tracks_allocations)
        bpf_map__set_max_entries(programs->maps.size_of_block, MAX_HEAP_BLOCKS);
}

/* Sets `*fd` to -1 if `cpu` is offline, or its PMU lacks the event. */
static struct lg_error *open_perf_event(const struct counter_event *event, uint32_t cpu, int *fd)
{
    /* Probes run in the kernel, and would dominate a short function's counts. A pinned event is
     * never multiplexed, so it needs no scaling. */
    struct perf_event_attr attributes = {.size = sizeof(attributes),
                                         .type = event->type,
                                         .config = event->config,
                                         .pinned = true,
                                         .exclude_kernel = event->type != PERF_TYPE_SOFTWARE};
    *fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    int code = *fd < 0 ? errno : 0;
    uint64_t count;
    if (code == ENOENT || code == ENODEV || code == EOPNOTSUPP || code == EINVAL)
        return nullptr;
    if (code)
        return lg_error_set_hint(
            lg_error_create_errno(code, "cannot open a counter for %s", event->name),
            "run as root, or with CAP_PERFMON");
    if (read(*fd, &count, sizeof(count)) != sizeof(count))
        return lg_error_set_hint(
            lg_error_create("no hardware counter is free for %s", event->name),
            "select fewer events, or stop other programs that use the counters");
    return nullptr;
}

/* Increments `*open_count` unless `cpu` is offline or lacks the event. A probe on such a CPU cannot
 * read the counter, and records LG_DROP_PERF_READ. */
static struct lg_error *install_event(const struct counters *counters, uint32_t index, uint32_t cpu,
                                      uint32_t *open_count)
{
    const struct counter_event *event = &counters->events[index];
    int map_fd = bpf_map__fd(counters->context->engine->programs->maps.perf_events);
    /* The map keeps the event open. */
    LG_AUTO_CLOSE int fd = -1;
    LG_TRY(open_perf_event(event, cpu, &fd));
    uint32_t key = index * counters->layout->cpu_count + cpu;
    if (fd >= 0 && bpf_map_update_elem(map_fd, &key, &fd, BPF_ANY))
        return lg_error_create_errno(errno, "cannot add the counter for %s to its BPF map",
                                     event->name);
    *open_count += fd >= 0;
    return nullptr;
}

/* The core types of a hybrid processor have different events, so one CPU is enough. */
static struct lg_error *install_on_all_cpus(struct counters *counters, uint32_t index)
{
    uint32_t open_count = 0;
    for (uint32_t cpu = 0; cpu < counters->layout->cpu_count; cpu++) {
        if (cpu == counters->cpu_monitor.clock_fds.count)
            lg_has_cpu_come_online(&counters->cpu_monitor, cpu);
        LG_TRY(install_event(counters, index, cpu, &open_count));
    }
    if (open_count)
        return nullptr;
    return lg_error_set_hint(
        lg_error_create("this machine has no hardware counter for %s",
                        counters->events[index].name),
        "a virtual machine often has no PMU; cpu, alloc, page-faults and context-switches work "
        "without one");
}

static void install_on_new_cpus(struct counters *counters)
{
    for (uint32_t cpu = 0; cpu < counters->cpu_monitor.clock_fds.count; cpu++) {
        if (!lg_has_cpu_come_online(&counters->cpu_monitor, cpu))
            continue;
        uint32_t open_count = 0;
        for (uint32_t index = 0; index < counters->layout->count; index++)
            if (counters->layout->sources[index] == LG_SOURCE_PERF_EVENT)
                lg_error_destroy(install_event(counters, index, cpu, &open_count));
        lg_log("CPU %u came online: opened %u counters", cpu, open_count);
    }
}

struct lg_error *counters_connect_programs(struct counters *counters)
{
    struct programs *programs = counters->context->engine->programs;
    /* Older kernels lack its tracepoint. */
    programs->links.on_sched_resume = bpf_program__attach(programs->progs.on_sched_resume);
    counters->context->arena->control->has_resume_tracepoint =
        programs->links.on_sched_resume != nullptr;
    for (uint32_t index = 0; index < counters->layout->count; index++)
        if (counters->layout->sources[index] == LG_SOURCE_PERF_EVENT)
            LG_TRY(install_on_all_cpus(counters, index));
    return nullptr;
}

void counters_poll_cpus(void *state)
{
    struct counters *counters = state;
    install_on_new_cpus(counters);
    bool has_polled_source = false;
    for (uint32_t index = 0; index < counters->layout->count; index++)
        has_polled_source |= counters->layout->sources[index] >= LG_SOURCE_PEAK_GROWTH;
    int program_fd = bpf_program__fd(counters->context->engine->programs->progs.on_counter_poll);
    /* The call fails only for an offline CPU, which runs no thread. */
    for (uint32_t cpu = 0; has_polled_source && cpu < counters->layout->cpu_count; cpu++) {
        LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
        bpf_prog_test_run_opts(program_fd, &options);
    }
}
