/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of a merge. */
#pragma once

#include "profile.h"

struct merged_object {
    uint32_t run_count;      /* runs that contain the object */
    struct lg_map functions; /* by address */
};

/* How many runs measured a function. */
struct coverage {
    uint32_t probed, timed;
    uint32_t last_called_run; /* the last run that called it, counted from 1 */
    bool lacks_blocks;        /* a run called it without counting its blocks */
};

/* One livegrind recording, which may have been written as one file per rank. */
struct recording {
    uint32_t rank_count, world_size;
};

struct lg_merge {
    struct lg_profile *sum;
    bool keep_threads;
    uint32_t run_count;
    struct lg_map last_thread_by_rank; /* ordinal of the last thread added in the current run */
    bool has_mixed_ranks;              /* not all runs have the same ranks */
    /* The id of a key is the index in `sum` of the object or thread that it identifies. */
    struct lg_string_pool object_keys, thread_keys;
    struct lg_string_pool recording_keys; /* a key's id is an index into `recordings` */
    LG_VECTOR(struct recording) recordings;
    LG_VECTOR(struct merged_object) objects;
    LG_VECTOR(struct coverage) coverage;
    /* For each item of the current run, its index in `sum`. */
    lg_u32_vector threads;
    lg_u32_vector functions, sites, nodes, metrics;
    uint32_t run_count_by_metric[LG_MAX_METRICS]; /* runs that recorded each metric of `sum` */
};

/* merge_functions.c */

/* Adds a run's objects and functions. */
void lg_merge_add_functions(struct lg_merge *merge, const struct lg_profile *profile);
/* Flags the functions that only some of the runs measured. */
void lg_merge_finish_flags(struct lg_merge *merge);

/* merge_job.c */

/* Returns a string that is equal for the threads to combine. The caller frees it. */
LG_RETURNS_OWNED char *lg_merge_create_thread_key(struct lg_merge *merge,
                                                  const struct lg_thread *thread);
/* Call at the end of each run. */
void lg_merge_add_job(struct lg_merge *merge, const struct lg_profile *profile);
/* Call once all runs have been added. */
void lg_merge_count_partial_recordings(struct lg_merge *merge);
void lg_merge_average_job(struct lg_merge *merge);

/* merge_blocks.c */

/* Flags the blocks that only some of the runs counted, and divides all counts by `divisor`. */
void lg_merge_finish_block_profile(struct lg_merge *merge, uint32_t divisor);
