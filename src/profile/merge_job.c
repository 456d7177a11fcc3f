/* SPDX-License-Identifier: BSD-2-Clause */
/* Merges the ranks, transfers, traffic and regions of MPI jobs. */
#include <inttypes.h>

#include "internal.h"
#include "merge.h"

/* The threads of a rank are not combined, as that would hide the imbalance of an OpenMP team. */
char *lg_merge_create_thread_key(struct lg_merge *merge, const struct lg_thread *thread)
{
    if (!thread->is_rank)
        return lg_format_string("%s\n%s", thread->process_name, thread->name);
    uint32_t *thread_number = lg_map_get_or_insert(&merge->last_thread_by_rank, thread->rank);
    return lg_format_string("%s\n\n%" PRIu32 " %" PRIu32, thread->process_name, thread->rank,
                            ++*thread_number);
}

static void add_recording(struct lg_merge *merge, const struct lg_profile *profile)
{
    LG_AUTO_FREE char *key =
        lg_format_string("%s %" PRIu64, profile->run.host, profile->run.start_unix_ns);
    uint32_t id = lg_string_pool_intern_id(&merge->recording_keys, key);
    if (id == merge->recordings.count)
        LG_PUSH(&merge->recordings, (struct recording){});
    struct recording *recording = &merge->recordings.items[id];
    LG_FOR_EACH (rank, &profile->job.ranks) {
        recording->rank_count++;
        recording->world_size =
            LG_MAX(recording->world_size, LG_MAX(rank->world_size, rank->rank + 1));
    }
}

void lg_merge_count_partial_recordings(struct lg_merge *merge)
{
    LG_FOR_EACH (recording, &merge->recordings)
        if (recording->rank_count < recording->world_size)
            lg_profile_add_loss(
                merge->sum,
                (struct lg_loss){
                    LG_LOSS_RANKS_RECORDED_APART,
                    "these ranks' recordings lack other ranks of the job, so late_ns is a "
                    "lower bound; record all ranks with one livegrind",
                    recording->rank_count});
}

void lg_merge_add_job(struct lg_merge *merge, const struct lg_profile *profile)
{
    uint32_t previous_rank_count = merge->sum->job.ranks.count;
    add_recording(merge, profile);
    lg_job_copy(merge->sum, profile, merge->nodes.items, merge->threads.items, LG_NONE);
    merge->has_mixed_ranks |=
        merge->sum->job.ranks.count != profile->job.ranks.count ||
        (merge->run_count > 1 && previous_rank_count != profile->job.ranks.count);
    merge->threads.count = 0;
    lg_map_clear(&merge->last_thread_by_rank);
}

static void divide_rounded(uint64_t *value, uint32_t runs)
{
    *value = (*value + runs / 2) / runs;
}

/* An average over different ranks describes none of them. */
static void remove_ranks(struct lg_profile *sum)
{
    sum->job.ranks.count = sum->job.traffic.count = 0;
    lg_map_clear(&sum->job.rank_indices);
    lg_map_clear(&sum->job.traffic_indices);
    LG_FOR_EACH (thread, &sum->threads)
        thread->is_rank = false;
}

void lg_merge_average_job(struct lg_merge *merge)
{
    struct lg_job *job = &merge->sum->job;
    uint32_t runs = merge->run_count;
    if (merge->has_mixed_ranks)
        remove_ranks(merge->sum);
    LG_FOR_EACH (rank, &job->ranks)
        divide_rounded(&rank->duration_ns, runs);
    LG_FOR_EACH (transfer, &job->transfers) {
        uint64_t *values[] = {&transfer->sends,  &transfer->receives, &transfer->unsized,
                              &transfer->posted, &transfer->resolved, &transfer->late_ns};
        for (size_t i = 0; i < LG_ARRAY_SIZE(values); i++)
            divide_rounded(values[i], runs);
    }
    LG_FOR_EACH (traffic, &job->traffic) {
        divide_rounded(&traffic->messages, runs);
        divide_rounded(&traffic->bytes, runs);
        divide_rounded(&traffic->unsized, runs);
    }
    LG_FOR_EACH (region, &job->regions) {
        divide_rounded(&region->calls, runs);
        divide_rounded(&region->total_ns, runs);
    }
}
