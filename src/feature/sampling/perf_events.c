/* SPDX-License-Identifier: BSD-2-Clause */
/* The perf events that take samples: one for each thread, or one for each CPU. */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "programs.skel.h"
#include "sampler.h"

/* A thread that is created while its parent's event is being opened is found by the next scan. */
static constexpr uint32_t THREAD_SCAN_COUNT = 3;

struct event_target {
    int pid_or_cgroup_fd, cpu;
    unsigned long flags;
    uint32_t scan_index; /* added to the period in ns, so that BPF can distinguish the events */
};

static struct lg_error *open_event(struct sampler *sampler, struct event_target target)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = LG_NS_PER_S / sampler->context->options->sample_hz + target.scan_index,
        .inherit = target.cpu < 0,
        .exclude_idle = true,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, target.pid_or_cgroup_fd, target.cpu, -1,
                          target.flags | PERF_FLAG_FD_CLOEXEC);
    /* The cgroup lacks the perf_event controller, which a v1 hierarchy may own. The BPF program
     * also filters by cgroup. */
    if (fd < 0 && errno == ENOENT && target.flags & PERF_FLAG_PID_CGROUP)
        return open_event(sampler, (struct event_target){-1, target.cpu, 0, 0});
    if (target.cpu >= 0)
        sampler->event_fds.items[target.cpu] = fd;
    else if (fd >= 0)
        LG_PUSH(&sampler->event_fds, fd);
    int program_fd = bpf_program__fd(sampler->context->engine->programs->progs.on_sample);
    /* The thread may have exited, or the CPU may be offline. */
    if (fd >= 0 ? ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0
                : errno == ESRCH || errno == ENODEV)
        return nullptr;
    const char *hint = errno == EMFILE
                           ? "each thread needs a file descriptor; raise ulimit -Hn"
                           : "run livegrind with sudo; in a container, allow perf_event_open";
    return lg_error_set_hint(lg_error_create_errno(errno, "cannot open a perf event for sampling"),
                             "%s", hint);
}

static struct lg_error *open_cpu_event(struct sampler *sampler, uint32_t cpu)
{
    lg_close_guard(&sampler->event_fds.items[cpu]);
    int cgroup_fd = sampler->context->scope->cgroup_fd;
    unsigned long flags = cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0;
    return open_event(sampler, (struct event_target){cgroup_fd, (int)cpu, flags, 0});
}

static struct lg_error *open_all_cpus(struct sampler *sampler)
{
    sampler->control->traces_all_processes = !sampler->context->scope->only_explicit_binaries;
    for (int i = 0; i < libbpf_num_possible_cpus(); i++) {
        uint32_t cpu = LG_PUSH(&sampler->event_fds, -1);
        if (lg_has_cpu_come_online(&sampler->cpu_monitor, cpu))
            LG_TRY(open_cpu_event(sampler, cpu));
    }
    return nullptr;
}

void sampler_open_new_cpus(struct sampler *sampler)
{
    for (uint32_t cpu = 0; cpu < sampler->cpu_monitor.clock_fds.count; cpu++) {
        if (!lg_has_cpu_come_online(&sampler->cpu_monitor, cpu))
            continue;
        struct lg_error *error = open_cpu_event(sampler, cpu);
        lg_record_loss(sampler->context->registry,
                       error ? LG_LOSS_FAILED_SAMPLING : LG_LOSS_LATE_SAMPLED_CPUS, 1);
        lg_log("CPU %u came online: %s", cpu, error ? error->message : "sampling it");
        lg_error_destroy(error);
    }
}

/* All threads are listed before any event is opened, so none gets two events from one scan. */
static struct lg_error *open_new_threads(struct sampler *sampler, struct lg_map *scans_by_tid,
                                         uint32_t scan_index)
{
    lg_pids tids = {};
    lg_registry_update_processes(sampler->context->registry);
    LG_FOR_EACH_PROCESS (process, sampler->context->registry)
        lg_process_list_threads(process->pid, &tids);
    struct lg_error *error = nullptr;
    LG_FOR_EACH (tid, &tids) {
        uint32_t *last_scan = lg_map_get_or_insert(scans_by_tid, (uint64_t)*tid);
        if (!error && *last_scan == LG_NONE)
            error = open_event(sampler, (struct event_target){*tid, -1, 0, scan_index});
        *last_scan = scan_index;
    }
    free(tids.items);
    return error;
}

/* At a context switch between a thread and a child that inherited all of its events, the kernel
 * swaps their event contexts. A child that soon exits then takes the parent's progress towards its
 * next sample with it. An event that is not inherited prevents the swap. */
static void prevent_context_swap(struct sampler *sampler, pid_t pid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(attributes), .config = PERF_COUNT_SW_DUMMY};
    int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0)
        LG_PUSH(&sampler->event_fds, fd);
}

struct lg_error *sampler_open_events(struct sampler *sampler)
{
    if (!sampler->context->scope->has_processes)
        return open_all_cpus(sampler);
    LG_CLEANUP(lg_map_clear) struct lg_map scans_by_tid = {};
    for (uint32_t scan_index = 0; scan_index < THREAD_SCAN_COUNT; scan_index++)
        LG_TRY(open_new_threads(sampler, &scans_by_tid, scan_index));
    LG_FOR_EACH_PROCESS (process, sampler->context->registry)
        prevent_context_swap(sampler, process->pid);
    return nullptr;
}
