/* SPDX-License-Identifier: BSD-2-Clause */
/* The MPI and --region data of a profile. */
#include <stdlib.h>

#include "internal.h"

#define FIND_OR_ADD(vector, map, key, ...)                                                         \
    ({                                                                                             \
        uint32_t *index = lg_map_get_or_insert(map, key);                                          \
        if (*index == LG_NONE)                                                                     \
            *index = LG_PUSH(vector, __VA_ARGS__);                                                 \
        &(vector)->items[*index];                                                                  \
    })

void lg_job_clear(struct lg_job *job)
{
    free(job->ranks.items);
    free(job->transfers.items);
    free(job->traffic.items);
    free(job->regions.items);
    lg_map_clear(&job->rank_indices);
    lg_map_clear(&job->transfer_indices);
    lg_map_clear(&job->traffic_indices);
    lg_map_clear(&job->region_indices);
    *job = (struct lg_job){};
}

void lg_profile_add_rank(struct lg_profile *profile, struct lg_rank rank)
{
    struct lg_job *job = &profile->job;
    struct lg_rank *sum =
        FIND_OR_ADD(&job->ranks, &job->rank_indices, rank.rank, (struct lg_rank){});
    rank.host = lg_profile_intern_string(profile, rank.host);
    rank.world_size = LG_MAX(rank.world_size, sum->world_size);
    rank.duration_ns += sum->duration_ns;
    *sum = rank;
}

void lg_profile_add_transfer(struct lg_profile *profile, struct lg_transfer transfer)
{
    struct lg_job *job = &profile->job;
    struct lg_transfer *sum = FIND_OR_ADD(&job->transfers, &job->transfer_indices, transfer.node,
                                          (struct lg_transfer){.node = transfer.node});
    lg_transfer_add(sum, &transfer);
}

void lg_profile_add_traffic(struct lg_profile *profile, struct lg_traffic traffic)
{
    struct lg_job *job = &profile->job;
    struct lg_traffic *sum = FIND_OR_ADD(
        &job->traffic, &job->traffic_indices, (uint64_t)traffic.sender << 32 | traffic.receiver,
        (struct lg_traffic){.sender = traffic.sender, .receiver = traffic.receiver});
    sum->messages += traffic.messages;
    sum->bytes += traffic.bytes;
    sum->unsized += traffic.unsized;
}

void lg_profile_add_region(struct lg_profile *profile, struct lg_region region)
{
    struct lg_job *job = &profile->job;
    region.name = lg_profile_intern_string(profile, region.name);
    uint64_t key =
        (uint64_t)lg_string_pool_intern_id(&profile->strings, region.name) << 32 | region.thread;
    struct lg_region *sum = FIND_OR_ADD(&job->regions, &job->region_indices, key,
                                        (struct lg_region){region.name, region.thread, 0, 0, 0});
    sum->flags |= region.flags;
    sum->calls += region.calls;
    sum->total_ns += region.total_ns;
}

const struct lg_rank *lg_profile_find_rank(const struct lg_profile *profile, uint32_t rank)
{
    uint32_t id = lg_map_get(&profile->job.rank_indices, rank);
    return id == LG_NONE ? nullptr : &profile->job.ranks.items[id];
}

void lg_transfer_add(struct lg_transfer *sum, const struct lg_transfer *transfer)
{
    sum->sends += transfer->sends;
    sum->receives += transfer->receives;
    sum->unsized += transfer->unsized;
    sum->posted += transfer->posted;
    sum->resolved += transfer->resolved;
    sum->late_ns += transfer->late_ns;
}

void lg_job_copy(struct lg_profile *destination, const struct lg_profile *source,
                 const uint32_t *nodes, const uint32_t *threads, uint32_t only_rank)
{
    const struct lg_job *job = &source->job;
    LG_FOR_EACH (rank, &job->ranks)
        if (only_rank == LG_NONE || rank->rank == only_rank)
            lg_profile_add_rank(destination, *rank);
    LG_FOR_EACH (traffic, &job->traffic)
        if (only_rank == LG_NONE || traffic->sender == only_rank)
            lg_profile_add_traffic(destination, *traffic);
    LG_FOR_EACH (original, &job->transfers) {
        struct lg_transfer transfer = *original;
        transfer.node = nodes[transfer.node];
        if (transfer.node != LG_NONE)
            lg_profile_add_transfer(destination, transfer);
    }
    LG_FOR_EACH (original, &job->regions) {
        struct lg_region region = *original;
        region.thread = threads[region.thread];
        if (region.thread != LG_NONE)
            lg_profile_add_region(destination, region);
    }
}
