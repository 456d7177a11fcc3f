/* SPDX-License-Identifier: BSD-2-Clause */
/* Statistics of call durations. */
#include "analysis.h"

#include <math.h>

/* Clamps `ns`: a corrupt file can contain any value, and an out-of-range conversion is undefined.
 */
static uint64_t round_ns(double ns)
{
    return ns > 0 ? (uint64_t)fmin(ns + 0.5, 0x1p63) : 0;
}

uint64_t lg_stats_estimate_percentile_ns(const struct lg_stats *stats, double fraction)
{
    double calls = 0;
    for (uint32_t bucket = 0; bucket < LG_BUCKET_COUNT; bucket++)
        calls += (double)stats->buckets[bucket];
    double rank = fmax(1, ceil(fraction * calls));
    if (rank >= calls)
        return stats->max_ns;
    uint32_t bucket = 0;
    for (; bucket + 1 < LG_BUCKET_COUNT && rank > (double)stats->buckets[bucket]; bucket++)
        rank -= (double)stats->buckets[bucket];
    /* Assume a uniform distribution over the part of the bucket between min_ns and max_ns. */
    uint64_t last_ns =
        bucket + 1 < LG_BUCKET_COUNT ? lg_get_bucket_floor_ns(bucket + 1) - 1 : UINT64_MAX;
    double low =
        (double)LG_MIN(LG_MAX(lg_get_bucket_floor_ns(bucket), stats->min_ns), stats->max_ns);
    double high = (double)LG_MAX(LG_MIN(last_ns, stats->max_ns), stats->min_ns);
    return round_ns(low + (high - low) * (rank - 0.5) / (double)stats->buckets[bucket]);
}

uint64_t lg_stats_compute_stddev_ns(const struct lg_stats *stats)
{
    if (stats->calls < 2)
        return 0;
    double mean = (double)stats->sum_ns / (double)stats->calls;
    return round_ns(sqrt(fmax(0, stats->sum_of_squares / (double)stats->calls - mean * mean)));
}
