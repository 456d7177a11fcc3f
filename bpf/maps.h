/* SPDX-License-Identifier: BSD-2-Clause */
/* The maps that every run uses. User space sets their sizes. */
#pragma once

#include "abi/records.h"

#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* Every file defines the maps weakly, and the linker keeps one of each. */
#define SHARED_ARRAY(name, element, accessor)                                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, BPF_F_MMAPABLE);                                                         \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, sizeof(uint32_t));                                                        \
        __uint(value_size, sizeof(element));                                                       \
    } name __weak SEC(".maps");                                                                    \
    static __always_inline element *accessor(uint32_t index)                                       \
    {                                                                                              \
        return bpf_map_lookup_elem(&name, &index);                                                 \
    }

#define HASH_OF_TYPE(map_type, name, key_type, value_type, flags)                                  \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(map_flags, flags);                                                                  \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name __weak SEC(".maps");

#define HASH(name, key_type, value_type, flags)                                                    \
    HASH_OF_TYPE(BPF_MAP_TYPE_HASH, name, key_type, value_type, flags)

SHARED_ARRAY(controls, struct lg_control, get_control_record)
SHARED_ARRAY(free_lists, uint64_t, lg_get_free_list_next)
SHARED_ARRAY(actions, struct lg_action, lg_get_action)
SHARED_ARRAY(hits, uint64_t, get_hit_count) /* under a budget: by the probe's first action */
SHARED_ARRAY(functions, struct lg_function_record, lg_get_function)
SHARED_ARRAY(nodes, struct lg_node_record, lg_get_node)
SHARED_ARRAY(frames, struct lg_frame, lg_get_frame)
SHARED_ARRAY(stacks, struct lg_stack, lg_get_stack)
SHARED_ARRAY(threads, struct lg_thread_record, get_thread)
SHARED_ARRAY(processes, struct lg_process_record, get_process)
SHARED_ARRAY(stats, struct lg_stats_record, lg_get_stats)
SHARED_ARRAY(trace, struct lg_trace_record, lg_get_trace_record)
/* User space sizes the elements of the first three for the counters in use. */
SHARED_ARRAY(node_counters, struct lg_node_counter, lg_get_node_counters)
SHARED_ARRAY(frame_counters, uint64_t, lg_get_frame_counters)
SHARED_ARRAY(stack_counters, uint64_t, lg_get_stack_counters)
SHARED_ARRAY(thread_counters, struct lg_thread_counters, get_thread_counters)
SHARED_ARRAY(process_peaks, uint64_t, get_process_peak)

/* Keyed by the task's address, which exec does not change. Task storage can fail on Linux 6.1. */
HASH(thread_of_task, uint64_t, uint32_t, 0)
HASH(process_of_pid, uint32_t, uint32_t, 0)
HASH(stack_of_key, struct lg_stack_key, uint32_t, BPF_F_NO_PREALLOC)
HASH(cookie_of_probe, struct lg_probe_key, uint64_t, BPF_F_NO_PREALLOC)

/* Wakes user space. The records hold all state, so a full buffer loses nothing. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} wakeup_ringbuf __weak SEC(".maps");

static __always_inline void wake_user_space(void)
{
    uint32_t payload = 0;
    bpf_ringbuf_output(&wakeup_ringbuf, &payload, sizeof(payload), 0);
}
