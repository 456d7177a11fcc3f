/* SPDX-License-Identifier: BSD-2-Clause */
/* The displayed time range and threads, and the analyses of that scope. Each analysis is computed
 * on first use, and cached until the scope or the data changes. The cache owns the results unless a
 * function says otherwise. */
#pragma once

#include "report.h"

/* The state of the run at one update. */
struct lg_interval_boundary {
    struct lg_snapshot *snapshot; /* NULL at the run's start, and for a saved profile */
    uint64_t duration_ns, overhead_ns;
};

struct lg_analyses {
    struct lg_costs *totals, *threads, *functions;
    uint32_t *thread_flags;
    uint32_t thread_count, function_count;
    struct lg_tree *top_down, *bottom_up;
    struct lg_edges *edges;
};

struct lg_analysis_cache {
    const struct lg_profile *profile;
    bool is_live;
    bool shows_last_interval; /* if false, the range starts at `baseline` */
    uint32_t pid, tid;        /* 0 for all */
    struct lg_interval_boundary baseline, previous, latest;

    /* Private. For a saved profile, `all_threads` stays cached while a thread is selected. */
    struct lg_analyses all_threads, selected_threads;
    struct lg_names *names;
    uint32_t name_count, metric_count;
};

void lg_cache_clear(struct lg_analysis_cache *cache);

/* Takes a snapshot of the profile as `latest`, and invalidates the analyses. */
void lg_cache_end_interval(struct lg_analysis_cache *cache);
void lg_cache_reset_baseline(struct lg_analysis_cache *cache);
void lg_cache_toggle_interval(struct lg_analysis_cache *cache);
void lg_cache_select_threads(struct lg_analysis_cache *cache, uint32_t pid, uint32_t tid);

uint64_t lg_cache_get_duration_ns(const struct lg_analysis_cache *cache);
/* Returns the estimated probe overhead, as a fraction of one core. */
double lg_cache_get_overhead(const struct lg_analysis_cache *cache);

const uint64_t *lg_cache_get_totals(struct lg_analysis_cache *cache);
/* These two store the array's length in `*count`. The thread costs ignore the thread selection. */
const struct lg_costs *lg_cache_get_function_costs(struct lg_analysis_cache *cache,
                                                   uint32_t *count);
const struct lg_costs *lg_cache_get_thread_costs(struct lg_analysis_cache *cache, uint32_t *count);
/* Indexed as the thread costs. Call after lg_cache_get_thread_costs. */
const uint32_t *lg_cache_get_thread_flags(struct lg_analysis_cache *cache);
struct lg_tree *lg_cache_get_top_down(struct lg_analysis_cache *cache);
struct lg_tree *lg_cache_get_bottom_up(struct lg_analysis_cache *cache);
/* Returns one edge for each call site. */
const struct lg_edges *lg_cache_get_edges(struct lg_analysis_cache *cache);
/* Not cached: the caller frees `items`. */
lg_sampled_lines lg_cache_compute_sampled_lines(const struct lg_analysis_cache *cache);
/* The result is valid until a function is added to the profile. */
const char *lg_cache_get_function_name(struct lg_analysis_cache *cache, uint32_t function);
