/* SPDX-License-Identifier: BSD-2-Clause */
#include "analysis_cache.h"

#include <stdlib.h>

static void clear_analyses(struct lg_analyses *analyses)
{
    free(analyses->totals);
    free(analyses->threads);
    free(analyses->thread_flags);
    free(analyses->functions);
    lg_tree_destroy(analyses->bottom_up);
    lg_tree_destroy(analyses->top_down);
    lg_edges_destroy(analyses->edges);
    *analyses = (struct lg_analyses){};
}

static void invalidate_all(struct lg_analysis_cache *cache)
{
    clear_analyses(&cache->all_threads);
    clear_analyses(&cache->selected_threads);
}

void lg_cache_clear(struct lg_analysis_cache *cache)
{
    invalidate_all(cache);
    lg_snapshot_destroy(cache->baseline.snapshot);
    lg_snapshot_destroy(cache->previous.snapshot);
    lg_snapshot_destroy(cache->latest.snapshot);
    lg_names_destroy(cache->names);
}

static struct lg_interval_boundary create_boundary(const struct lg_analysis_cache *cache)
{
    const struct lg_profile *profile = cache->profile;
    return (struct lg_interval_boundary){cache->is_live ? lg_snapshot_create(profile) : nullptr,
                                         profile->run.duration_ns, profile->run.overhead_ns};
}

void lg_cache_end_interval(struct lg_analysis_cache *cache)
{
    invalidate_all(cache);
    lg_snapshot_destroy(cache->previous.snapshot);
    cache->previous = cache->latest;
    cache->latest = create_boundary(cache);
}

void lg_cache_reset_baseline(struct lg_analysis_cache *cache)
{
    lg_cache_end_interval(cache);
    lg_snapshot_destroy(cache->baseline.snapshot);
    cache->baseline = create_boundary(cache);
}

void lg_cache_toggle_interval(struct lg_analysis_cache *cache)
{
    invalidate_all(cache);
    cache->shows_last_interval = !cache->shows_last_interval;
}

void lg_cache_select_threads(struct lg_analysis_cache *cache, uint32_t pid, uint32_t tid)
{
    clear_analyses(&cache->selected_threads);
    cache->pid = pid;
    cache->tid = tid;
}

static const struct lg_interval_boundary *get_range_start(const struct lg_analysis_cache *cache)
{
    bool after_reset = cache->previous.duration_ns > cache->baseline.duration_ns;
    return cache->shows_last_interval && after_reset ? &cache->previous : &cache->baseline;
}

uint64_t lg_cache_get_duration_ns(const struct lg_analysis_cache *cache)
{
    return cache->latest.duration_ns - get_range_start(cache)->duration_ns;
}

double lg_cache_get_overhead(const struct lg_analysis_cache *cache)
{
    uint64_t overhead_ns = cache->latest.overhead_ns - get_range_start(cache)->overhead_ns;
    return (double)overhead_ns / (double)LG_MAX(lg_cache_get_duration_ns(cache), 1);
}

static struct lg_scope get_scope(const struct lg_analysis_cache *cache)
{
    return (struct lg_scope){cache->profile, get_range_start(cache)->snapshot,
                             cache->latest.snapshot, .pid = cache->pid, .tid = cache->tid};
}

static struct lg_analyses *get_analyses(struct lg_analysis_cache *cache)
{
    /* A measure can be added while the screen is paused, and the cached analyses have no slots for
     * it. */
    if (cache->metric_count != cache->profile->metrics.count)
        invalidate_all(cache);
    cache->metric_count = cache->profile->metrics.count;
    return cache->pid ? &cache->selected_threads : &cache->all_threads;
}

const uint64_t *lg_cache_get_totals(struct lg_analysis_cache *cache)
{
    struct lg_analyses *analyses = get_analyses(cache);
    if (!analyses->totals) {
        struct lg_scope scope = get_scope(cache);
        uint32_t count;
        const struct lg_costs *threads = lg_cache_get_thread_costs(cache, &count);
        analyses->totals = LG_NEW(struct lg_costs, 1);
        for (uint32_t thread = 0; thread < count; thread++)
            if (lg_scope_has_thread(&scope, thread))
                lg_add_costs(analyses->totals->costs, threads[thread].costs,
                             cache->profile->metrics.count);
    }
    return analyses->totals->costs;
}

const struct lg_costs *lg_cache_get_function_costs(struct lg_analysis_cache *cache, uint32_t *count)
{
    struct lg_analyses *analyses = get_analyses(cache);
    if (!analyses->functions) {
        struct lg_scope scope = get_scope(cache);
        analyses->functions = lg_compute_function_totals(&scope);
        analyses->function_count = cache->profile->functions.count;
    }
    *count = analyses->function_count;
    return analyses->functions;
}

const struct lg_costs *lg_cache_get_thread_costs(struct lg_analysis_cache *cache, uint32_t *count)
{
    struct lg_analyses *analyses = &cache->all_threads;
    if (!analyses->threads) {
        struct lg_scope scope = get_scope(cache);
        scope.pid = scope.tid = 0;
        analyses->threads = lg_compute_thread_totals(&scope);
        analyses->thread_count = cache->profile->threads.count;
    }
    *count = analyses->thread_count;
    return analyses->threads;
}

const uint32_t *lg_cache_get_thread_flags(struct lg_analysis_cache *cache)
{
    struct lg_analyses *analyses = &cache->all_threads;
    if (!analyses->thread_flags)
        analyses->thread_flags = lg_compute_thread_flags(cache->profile);
    return analyses->thread_flags;
}

struct lg_tree *lg_cache_get_top_down(struct lg_analysis_cache *cache)
{
    struct lg_analyses *analyses = get_analyses(cache);
    struct lg_scope scope = get_scope(cache);
    if (!analyses->top_down)
        analyses->top_down = lg_tree_create_top_down(&scope);
    return analyses->top_down;
}

struct lg_tree *lg_cache_get_bottom_up(struct lg_analysis_cache *cache)
{
    struct lg_analyses *analyses = get_analyses(cache);
    if (!analyses->bottom_up)
        analyses->bottom_up = lg_tree_create_bottom_up(lg_cache_get_top_down(cache));
    return analyses->bottom_up;
}

const struct lg_edges *lg_cache_get_edges(struct lg_analysis_cache *cache)
{
    struct lg_analyses *analyses = get_analyses(cache);
    struct lg_scope scope = get_scope(cache);
    if (!analyses->edges)
        analyses->edges = lg_edges_create(&scope, true);
    return analyses->edges;
}

lg_sampled_lines lg_cache_compute_sampled_lines(const struct lg_analysis_cache *cache)
{
    struct lg_scope scope = get_scope(cache);
    return lg_collect_sampled_lines(&scope);
}

const char *lg_cache_get_function_name(struct lg_analysis_cache *cache, uint32_t function)
{
    if (!cache->names || cache->name_count != cache->profile->functions.count) {
        lg_names_destroy(cache->names);
        cache->names = lg_names_create(cache->profile);
        cache->name_count = cache->profile->functions.count;
    }
    return lg_names_get(cache->names, function);
}
