/* SPDX-License-Identifier: BSD-2-Clause */
/* Functions that the files of the profile module share. */
#pragma once

#include "profile.h"

/* Adds the base metrics to a new profile. */
void lg_metrics_init(struct lg_profile *profile);
void lg_metrics_clear(struct lg_profile *profile);
void lg_block_profile_clear(struct lg_block_profile *block_profile);
void lg_job_clear(struct lg_job *job);

/**
 * Adds the job data of `source` to `destination`.
 * @param nodes For each node of `source`, its index in `destination`, or LG_NONE to omit it.
 * @param threads The same for each thread.
 * @param only_rank The rank whose record and sent traffic to copy, or LG_NONE for all ranks.
 */
void lg_job_copy(struct lg_profile *destination, const struct lg_profile *source,
                 const uint32_t *nodes, const uint32_t *threads, uint32_t only_rank);

LG_NEW_ERROR struct lg_error *lg_create_build_mismatch_error(const struct lg_profile *profile,
                                                             uint32_t function);
