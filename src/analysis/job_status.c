/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the ranks that are missing from a profile or did not call MPI_Finalize. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis.h"
#include "profile_runtimes.h"

static int compare_ranks(const void *a, const void *b)
{
    return LG_COMPARE(((const struct lg_rank *)a)->rank, ((const struct lg_rank *)b)->rank);
}

/* Accumulates ranges in ascending order, for formatting as "1,3-5". */
struct rank_list {
    LG_VECTOR(uint32_t) bounds; /* the first and last rank of each range */
    uint32_t count;
};

static void add_range(struct rank_list *list, uint32_t first, uint32_t end)
{
    if (first >= end)
        return;
    list->count += end - first;
    if (list->bounds.count && list->bounds.items[list->bounds.count - 1] + 1 == first)
        list->bounds.count--;
    else
        LG_PUSH(&list->bounds, first);
    LG_PUSH(&list->bounds, end - 1);
}

static struct lg_rank_set finish_list(struct rank_list *list)
{
    char *string = LG_NEW(char, list->bounds.count * sizeof(",4294967295") + 1), *end = string;
    for (uint32_t i = 0; i < list->bounds.count; i++)
        if (i % 2 == 0 || list->bounds.items[i] != list->bounds.items[i - 1])
            end += sprintf(end, "%s%" PRIu32, i % 2 ? "-" : i ? "," : "", list->bounds.items[i]);
    free(list->bounds.items);
    return (struct lg_rank_set){list->count, string};
}

/* Adds to `ranks` each rank that called an MPI function whose name starts with `name`. */
static void find_callers(const struct lg_profile *profile, const char *name, struct lg_map *ranks)
{
    LG_AUTO_FREE bool *is_match = LG_NEW(bool, profile->functions.count);
    for (uint32_t id = 0; id < profile->functions.count; id++)
        is_match[id] = strncmp(lg_classify_runtime_call(profile->functions.items[id].symbol).name,
                               name, strlen(name)) == 0;
    LG_FOR_EACH (node, &profile->nodes)
        if (node->function != LG_NONE && is_match[node->function] && node->costs[LG_CALLS])
            *lg_map_get_or_insert(ranks, profile->threads.items[node->thread].rank) = 1;
}

struct lg_job_status lg_compute_job_status(const struct lg_profile *profile)
{
    struct lg_job_status status = {.first_dead_rank = LG_NONE};
    uint32_t count = profile->job.ranks.count, next = 0;
    if (!count)
        return status;
    LG_CLEANUP(lg_map_clear) struct lg_map initialized = {}, finalized = {};
    find_callers(profile, "MPI_Init", &initialized);
    find_callers(profile, "MPI_Finalize", &finalized);
    LG_AUTO_FREE struct lg_rank *ranks = lg_reallocate(nullptr, count, sizeof(*ranks));
    memcpy(ranks, profile->job.ranks.items, count * sizeof(*ranks));
    lg_sort(ranks, count, sizeof(*ranks), compare_ranks);
    struct rank_list missing = {}, dead = {}, running = {};
    uint64_t first_end_ns = UINT64_MAX;
    for (const struct lg_rank *rank = ranks; rank < ranks + count; rank++) {
        status.world_size = LG_MAX(status.world_size, rank->world_size);
        add_range(&missing, next, rank->rank);
        next = rank->rank + 1;
        if (lg_map_get(&finalized, rank->rank) != LG_NONE)
            continue;
        add_range(rank->end_unix_ns ? &dead : &running, rank->rank, next);
        if (rank->end_unix_ns && rank->end_unix_ns < first_end_ns) {
            first_end_ns = rank->end_unix_ns;
            status.first_dead_rank = rank->rank;
        }
    }
    status.world_size = LG_MAX(status.world_size, next);
    add_range(&missing, next, status.world_size);
    status.is_complete =
        initialized.entries.count == status.world_size && !dead.count && !running.count;
    status.missing = finish_list(&missing);
    status.dead = finish_list(&dead);
    status.running = finish_list(&running);
    return status;
}

void lg_job_status_clear(struct lg_job_status *status)
{
    free(status->missing.ranges);
    free(status->dead.ranges);
    free(status->running.ranges);
}

char *lg_format_job_warning(const struct lg_job_status *status)
{
    struct lg_string_stream string;
    FILE *stream = lg_string_stream_open(&string);
    if (status->missing.count)
        fprintf(stream, " Missing ranks, of %" PRIu32 ": %s.", status->world_size,
                status->missing.ranges);
    if (status->dead.count)
        fprintf(stream, " Ranks that ended without MPI_Finalize: %s.", status->dead.ranges);
    if (status->dead.count > 1)
        fprintf(stream, " Rank %" PRIu32 " ended first.", status->first_dead_rank);
    if (status->running.count)
        fprintf(stream, " Ranks that were still running at their last reading: %s.",
                status->running.ranges);
    LG_AUTO_FREE char *sentences = lg_string_stream_close(&string);
    return lg_copy_string(sentences + (*sentences == ' '));
}
