/* SPDX-License-Identifier: BSD-2-Clause */
#include "feature_cpu_monitor.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t read_clock(int fd)
{
    uint64_t time_ns;
    return read(fd, &time_ns, sizeof(time_ns)) == sizeof(time_ns) ? time_ns : 0;
}

bool lg_has_cpu_come_online(struct lg_cpu_monitor *monitor, uint32_t cpu)
{
    bool is_first_call = cpu >= monitor->clock_fds.count;
    while (cpu >= monitor->clock_fds.count)
        LG_PUSH(&monitor->clock_fds, -1);
    int *fd = &monitor->clock_fds.items[cpu];
    if (*fd >= 0) {
        uint64_t before_ns = read_clock(*fd);
        if (read_clock(*fd) != before_ns)
            return false;
        close(*fd);
    }
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(attributes), .config = PERF_COUNT_SW_CPU_CLOCK};
    *fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    /* After any error but ENODEV, the caller's own first open fails too, and reports the cause. */
    return *fd >= 0 || (is_first_call && errno != ENODEV);
}

void lg_cpu_monitor_clear(struct lg_cpu_monitor *monitor)
{
    LG_FOR_EACH (fd, &monitor->clock_fds)
        lg_close_guard(fd);
    free(monitor->clock_fds.items);
}
