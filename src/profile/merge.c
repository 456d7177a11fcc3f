/* SPDX-License-Identifier: BSD-2-Clause */
#include "merge.h"

#include <stdlib.h>
#include <string.h>

struct lg_merge *lg_merge_create(bool keep_threads)
{
    struct lg_merge *merge = LG_NEW(struct lg_merge, 1);
    merge->sum = lg_profile_create();
    merge->keep_threads = keep_threads;
    return merge;
}

void lg_merge_destroy(struct lg_merge *merge)
{
    if (!merge)
        return;
    lg_profile_destroy(merge->sum);
    lg_string_pool_clear(&merge->object_keys);
    lg_string_pool_clear(&merge->thread_keys);
    lg_string_pool_clear(&merge->recording_keys);
    free(merge->recordings.items);
    LG_FOR_EACH (object, &merge->objects)
        lg_map_clear(&object->functions);
    free(merge->objects.items);
    free(merge->coverage.items);
    free(merge->functions.items);
    free(merge->sites.items);
    free(merge->threads.items);
    lg_map_clear(&merge->last_thread_by_rank);
    free(merge->nodes.items);
    free(merge->metrics.items);
    free(merge);
}

/* Makes start times relative to the earlier `start_unix_ns`, preserving their wall-clock time. */
static void rebase_start_time(struct lg_profile *sum, uint64_t start_unix_ns)
{
    LG_FOR_EACH (stats, &sum->stats)
        for (size_t i = 0; i < LG_MAX_SLOW_CALLS; i++)
            stats->slowest[i].start_ns += sum->run.start_unix_ns - start_unix_ns;
    sum->run.start_unix_ns = start_unix_ns;
}

static void add_run(struct lg_merge *merge, const struct lg_run *run)
{
    struct lg_profile *sum = merge->sum;
    if (!merge->run_count++) {
        sum->run = *run;
        sum->run.command = lg_profile_intern_string(sum, run->command);
        sum->run.host = lg_profile_intern_string(sum, run->host);
        return;
    }
    if (strcmp(sum->run.host, run->host) != 0)
        sum->run.host = lg_profile_intern_string(sum, "several hosts");
    if (sum->run.sample_hz != run->sample_hz)
        sum->run.sample_hz = 0;
    if (sum->run.pid != run->pid)
        sum->run.pid = 0;
    if (run->start_unix_ns < sum->run.start_unix_ns)
        rebase_start_time(sum, run->start_unix_ns);
    sum->run.runs += LG_MIN(run->runs, UINT32_MAX - sum->run.runs);
    sum->run.duration_ns += run->duration_ns;
    sum->run.overhead_ns += run->overhead_ns;
    sum->run.probe_hits += run->probe_hits;
    sum->run.probe_samples += run->probe_samples;
    sum->run.stepped_hits += run->stepped_hits;
    sum->run.complete &= run->complete;
}

static void add_metrics(struct lg_merge *merge, const struct lg_profile *profile)
{
    merge->metrics.count = 0;
    for (uint32_t metric = 0; metric < LG_BASE_METRIC_COUNT; metric++)
        LG_PUSH(&merge->metrics, metric);
    LG_FOR_EACH (measure, &profile->measures) {
        enum lg_metric total = lg_profile_add_measure(merge->sum, *measure);
        LG_PUSH(&merge->metrics, total);
        LG_PUSH(&merge->metrics, total == LG_NONE ? LG_NONE : total + 1);
        if (total != LG_NONE)
            merge->run_count_by_metric[total]++;
        lg_profile_add_loss(merge->sum,
                            (struct lg_loss){"unmerged_measures",
                                             "a profile holds at most 20 measures, and these were "
                                             "left out; merge runs that recorded the same measures",
                                             total == LG_NONE});
    }
}

void lg_merge_begin_run(struct lg_merge *merge, const struct lg_profile *profile)
{
    add_run(merge, &profile->run);
    add_metrics(merge, profile);
    lg_merge_add_functions(merge, profile);
    merge->sites.count = merge->nodes.count = 0;
    LG_FOR_EACH (source, &profile->sites) {
        struct lg_site site = *source;
        site.function = merge->functions.items[site.function];
        LG_PUSH(&merge->sites, lg_profile_add_site(merge->sum, site));
    }
}

void lg_merge_add_root(struct lg_merge *merge, const struct lg_thread *thread)
{
    LG_AUTO_FREE char *key = lg_merge_create_thread_key(merge, thread);
    uint32_t id = merge->keep_threads ? merge->sum->threads.count
                                      : lg_string_pool_intern_id(&merge->thread_keys, key);
    if (id == merge->sum->threads.count)
        lg_profile_add_thread(merge->sum, *thread);
    struct lg_thread *merged = &merge->sum->threads.items[id];
    if (merged->pid != thread->pid)
        merged->pid = merged->tid = 0;
    if (merged->tid != thread->tid)
        merged->tid = 0;
    LG_PUSH(&merge->threads, id);
    LG_PUSH(&merge->nodes, merged->root);
}

void lg_merge_add_node(struct lg_merge *merge, const struct lg_node *node, const uint64_t *costs)
{
    uint32_t site = node->site == LG_NONE ? LG_NONE : merge->sites.items[node->site];
    uint32_t id = lg_profile_add_node(merge->sum, merge->nodes.items[node->parent],
                                      merge->functions.items[node->function], site, node->kind);
    LG_PUSH(&merge->nodes, id);
    if (costs[LG_CALLS])
        merge->coverage.items[merge->functions.items[node->function]].last_called_run =
            merge->run_count;
    for (size_t metric = 0; metric < merge->metrics.count; metric++)
        if (costs[metric] && merge->metrics.items[metric] != LG_NONE)
            *lg_profile_get_cost_pointer(merge->sum, id, merge->metrics.items[metric]) +=
                costs[metric];
}

static void add_slow_call(struct lg_stats *sum, struct lg_slow_call call)
{
    struct lg_slow_call *shortest = sum->slowest;
    for (size_t i = 1; i < LG_MAX_SLOW_CALLS; i++)
        if (sum->slowest[i].duration_ns < shortest->duration_ns)
            shortest = &sum->slowest[i];
    if (call.duration_ns > shortest->duration_ns)
        *shortest = call;
}

static void add_stats(struct lg_merge *merge, const struct lg_profile *profile, uint32_t function)
{
    uint32_t id = profile->functions.items[function].stats;
    if (id == LG_NONE || !profile->stats.items[id].calls)
        return;
    const struct lg_stats *stats = &profile->stats.items[id];
    struct lg_stats *sum = lg_profile_add_stats(merge->sum, merge->functions.items[function]);
    sum->min_ns = sum->calls ? LG_MIN(sum->min_ns, stats->min_ns) : stats->min_ns;
    sum->max_ns = LG_MAX(sum->max_ns, stats->max_ns);
    sum->calls += stats->calls;
    sum->sum_ns += stats->sum_ns;
    sum->sum_of_squares += stats->sum_of_squares;
    for (size_t bucket = 0; bucket < LG_BUCKET_COUNT; bucket++)
        sum->buckets[bucket] += stats->buckets[bucket];
    for (size_t i = 0; i < LG_MAX_SLOW_CALLS; i++) {
        struct lg_slow_call call = stats->slowest[i];
        call.start_ns += profile->run.start_unix_ns - merge->sum->run.start_unix_ns;
        if (call.duration_ns && call.node != LG_NONE)
            call.node = merge->nodes.items[call.node];
        add_slow_call(sum, call);
    }
}

void lg_merge_end_run(struct lg_merge *merge, const struct lg_profile *profile)
{
    struct lg_profile *sum = merge->sum;
    for (uint32_t function = 0; function < profile->functions.count; function++)
        add_stats(merge, profile, function);
    lg_merge_add_job(merge, profile);
    LG_FOR_EACH (loss, &profile->losses)
        lg_profile_add_loss(sum, *loss);
    lg_profile_add_loss(sum, (struct lg_loss){"unmerged_trace_calls",
                                              "individual calls from --trace stay in the runs' own "
                                              "files; the counts and times here include them",
                                              profile->trace.count});
}

/* The remainder of each division carries over to the function's next node. Rounding each node
 * separately could drop a function whose calls are spread over many nodes. */
static void average_costs(struct lg_profile *sum, uint32_t run_count)
{
    size_t metric_count = sum->metrics.count;
    LG_AUTO_FREE uint64_t *remainders = LG_NEW(uint64_t, (sum->functions.count * metric_count));
    for (size_t i = 0; i < sum->functions.count * metric_count; i++)
        remainders[i] = run_count / 2;
    LG_FOR_EACH (node, &sum->nodes) {
        for (enum lg_metric metric = 0; node->function != LG_NONE && metric < metric_count;
             metric++) {
            uint64_t *remainder = &remainders[node->function * metric_count + metric];
            uint64_t *cost =
                lg_profile_get_cost_pointer(sum, (uint32_t)(node - sum->nodes.items), metric);
            *remainder += *cost;
            *cost = *remainder / run_count;
            *remainder %= run_count;
        }
    }
    sum->run.duration_ns /= run_count;
    sum->run.overhead_ns /= run_count;
    sum->run.probe_hits /= run_count;
    sum->run.probe_samples /= run_count;
    sum->run.stepped_hits /= run_count;
    lg_profile_add_loss(sum,
                        (struct lg_loss){"averaged_runs",
                                         "calls and times are means, rounded to whole numbers; "
                                         "stats and losses cover all the runs",
                                         run_count});
}

static void count_absent_measures(struct lg_merge *merge)
{
    for (size_t metric = LG_BASE_METRIC_COUNT; metric < merge->sum->metrics.count; metric += 2) {
        LG_AUTO_FREE char *name =
            lg_format_string("runs_without_%s", merge->sum->metrics.items[metric].name);
        lg_profile_add_loss(
            merge->sum, (struct lg_loss){name,
                                         "these runs did not record it, and count as 0; merge "
                                         "runs that were recorded with the same options",
                                         merge->run_count - merge->run_count_by_metric[metric]});
    }
}

const struct lg_profile *lg_merge_finish(struct lg_merge *merge, bool average)
{
    lg_merge_finish_flags(merge);
    lg_merge_finish_block_profile(merge, average ? merge->run_count : 1);
    count_absent_measures(merge);
    lg_merge_count_partial_recordings(merge);
    if (average && merge->run_count > 1) {
        average_costs(merge->sum, merge->run_count);
        lg_merge_average_job(merge);
    }
    return merge->sum;
}
