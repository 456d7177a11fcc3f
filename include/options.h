/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings of a capture, which the engine and each feature read. */
#pragma once

#include "plan.h"

/* The kernel interfaces that attach uprobes, oldest first. */
enum lg_link_kind : uint8_t {
    LG_LINK_EVENTS, /* trace events, as on Linux 6.1 */
    LG_LINK_MULTI,  /* uprobe_multi */
};

/* The capacities that the --max-* options set. */
struct lg_capture_limits {
    uint32_t nodes, edges, frames, threads, probes;
};

#define LG_DEFAULT_SAMPLE_HZ 199
#define LG_DEFAULT_LIMITS ((struct lg_capture_limits){98304, 16384, 65536, 4096, 65536})

/* One --region option. `start` and `stop` are patterns that match selected functions. */
struct lg_region_option {
    const char *name, *start, *stop;
};

struct lg_parallel_options {
    bool mpi, omp;
    LG_VECTOR(struct lg_region_option) regions;
};

/* One --blocks, --paths or --values option: what to count, and in which functions. */
struct lg_selected_profiling_request {
    struct lg_selection *selection;
    struct lg_profiling_request profiling_request;
};

/* Reports that `done` of `total` units of a slow `activity` are complete. */
typedef void lg_progress_callback(const char *activity, size_t done, size_t total);

/* All that the pointers refer to belongs to the caller, and must outlive the capture. */
struct lg_capture_options {
    struct lg_selection *selection;
    struct lg_capture_limits limits;
    enum lg_link_kind newest_link_kind; /* the newest kind that may be used */
    bool follow_children;
    bool no_probes;
    bool plan_only;        /* attach only the probes that report a command's library loads */
    double budget_percent; /* the maximum slowdown that probes may cause; 0 for no limit */
    uint32_t trace_calls;  /* the number of single calls to keep, or 0 */
    bool trace_keeps_last;
    const char *metric;             /* the profile's default metric, or nullptr */
    lg_progress_callback *progress; /* or nullptr */

    struct lg_parallel_options parallel;
    const char *events;        /* the comma-separated value of -e, or nullptr */
    const char *powercap_path; /* nullptr for /sys/class/powercap */
    const struct lg_selected_profiling_request *profiling_requests;
    uint32_t profiling_request_count;
    uint32_t sample_hz;     /* or 0 */
    bool has_sample_option; /* --sample was given, so a failure to sample is an error */
    bool reads_all_lines;   /* also of libraries without selected functions */
};
