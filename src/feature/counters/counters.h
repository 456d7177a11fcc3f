/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters feature's state and internal interfaces. counters.c calls the other files. */
#pragma once

#include "event_names.h"
#include "feature.h"
#include "feature_cpu_monitor.h"

extern const struct lg_feature_ops lg_counters_feature;

struct counters {
    const struct lg_feature_context *context;
    const struct lg_counter_layout *layout;       /* in `context` */
    struct counter_event events[LG_MAX_COUNTERS]; /* parallel to the plan's sources */
    struct energy *energy;                        /* or nullptr */
    struct lg_cpu_monitor cpu_monitor;            /* empty unless a counter is a perf event */
    LG_VECTOR(bool) is_allocator_checked;         /* by process record */
};

/* bpf_programs.c: those that take `state` are operations of lg_feature_ops, here and below. */

void counters_configure_programs(void *state, const struct lg_feature_context *context);
[[nodiscard]] struct lg_error *counters_connect_programs(struct counters *counters);
/* Updates the counters of the threads that are on a CPU, and opens the perf events of the CPUs that
 * have come online. */
void counters_poll_cpus(void *state);

/* allocators.c */

void counters_check_allocator(void *state, const struct lg_instrumented_process *event);
void counters_handle_process_exit(void *state, const struct lg_process *process, bool was_examined);
/* Deletes the live heap blocks of the processes that the collector reports as finished. */
void counters_delete_heap_blocks(const struct counters *counters);
