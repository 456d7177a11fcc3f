/* SPDX-License-Identifier: BSD-2-Clause */
/* Detects CPU hotplug. The kernel opens no perf event on an offline CPU, and permanently disables a
 * CPU's events when it goes offline, so per-CPU events must be reopened. */
#pragma once

#include "base.h"

/* A zeroed monitor is valid, and monitors no CPU. */
struct lg_cpu_monitor {
    LG_VECTOR(int) clock_fds; /* by CPU: a counter that runs until the CPU goes offline, or -1 */
};

/* Returns true if `cpu` is online, and has not been continuously since the last call for it. The
 * first call for a CPU starts to monitor it. */
bool lg_has_cpu_come_online(struct lg_cpu_monitor *monitor, uint32_t cpu);
void lg_cpu_monitor_clear(struct lg_cpu_monitor *monitor);
