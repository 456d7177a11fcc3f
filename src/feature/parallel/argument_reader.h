/* SPDX-License-Identifier: BSD-2-Clause */
/* The user-space side of the argument reader, the BPF program of --mpi, --omp and --region. See
 * abi/parallel.h for its records. */
#pragma once

#include "abi/parallel.h"
#include "engine_bpf.h"
#include "feature.h"

constexpr uint32_t MAX_WATCHED_PROGRAMS = 256;

struct argument_reader {
    struct lg_shared_array signatures; /* by function id */
    struct lg_shared_array ranks;      /* by process record */
    struct lg_shared_array callers;    /* by thread record */
    struct lg_shared_array mpi_counters, call_paths;
    const struct bpf_map *rank_pairs, *requests, *teams;
    int watched_programs_fd; /* maps an inode to whether a process has executed that file */
};

/* Sizes the maps and enables the programs; unless `is_enabled`, keeps them from being loaded. */
void argument_reader_configure(const struct lg_feature_context *context, bool is_enabled);
/* Maps the arrays of the loaded `programs`, and installs the reader as the probes' tail call. */
[[nodiscard]] struct lg_error *argument_reader_init(struct argument_reader *reader,
                                                    const struct programs *programs);
/* Accepts a zeroed `reader`. */
void argument_reader_clear(struct argument_reader *reader);
