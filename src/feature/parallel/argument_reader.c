/* SPDX-License-Identifier: BSD-2-Clause */
/* Sizes the argument reader's BPF maps, and maps its arrays. */
#include "argument_reader.h"

#include <errno.h>

#include "abi/call_paths.h"
#include "programs.skel.h"

static constexpr uint32_t MAX_RANK_PAIRS = 262144;
static constexpr uint32_t MAX_CHANNELS = 65536;
static constexpr uint32_t MAX_UNMATCHED_MESSAGES = 32768;
static constexpr uint32_t MAX_REQUESTS = 131072;
static constexpr uint32_t MAX_COLLECTIVES = 4096;
static constexpr uint32_t MAX_TEAMS = 262144;

void argument_reader_configure(const struct lg_feature_context *context, bool is_enabled)
{
    struct programs *programs = context->engine->programs;
    const struct lg_capture_limits *limits = &context->options->limits;
    bool mpi = context->options->parallel.mpi, omp = context->options->parallel.omp;
    const struct {
        struct bpf_map *map;
        uint32_t max_entries;
    } maps[] = {
        {programs->maps.mpi_signatures, limits->probes},
        {programs->maps.ranks, limits->threads + 1},
        {programs->maps.callers, limits->threads + 1},
        {programs->maps.mpi_counters,
         mpi ? limits->nodes + limits->edges + LG_MAX_CALL_PATHS + 1 : 1},
        {programs->maps.call_paths, mpi ? LG_MAX_CALL_PATHS + 1 : 1},
        {programs->maps.call_path_indices, mpi ? LG_MAX_CALL_PATHS : 1},
        {programs->maps.rank_pairs, mpi ? MAX_RANK_PAIRS : 1},
        {programs->maps.channels, mpi ? MAX_CHANNELS : 1},
        {programs->maps.unmatched_messages,
         mpi ? lg_bpf_compute_lru_size(MAX_UNMATCHED_MESSAGES) : 1},
        {programs->maps.requests, mpi ? MAX_REQUESTS : 1},
        {programs->maps.saved_handles, mpi ? MAX_REQUESTS : 1},
        {programs->maps.collective_arrivals, mpi ? lg_bpf_compute_lru_size(MAX_COLLECTIVES) : 1},
        {programs->maps.watched_programs, MAX_WATCHED_PROGRAMS},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(maps); i++) {
        bpf_map__set_autocreate(maps[i].map, is_enabled);
        bpf_map__set_max_entries(maps[i].map, maps[i].max_entries);
    }
    bpf_map__set_max_entries(programs->maps.teams, omp ? MAX_TEAMS : 1);
    programs->rodata->follows_teams = omp;
    bpf_program__set_autoload(programs->progs.run_argument_reader, is_enabled);
    bpf_program__set_autoload(programs->progs.on_watched_exec, is_enabled);
    bpf_program__set_expected_attach_type(programs->progs.run_argument_reader,
                                          context->engine->probe_attach_type);
}

struct lg_error *argument_reader_init(struct argument_reader *reader,
                                      const struct programs *programs)
{
    LG_TRY(lg_bpf_map_array(&reader->signatures, programs->maps.mpi_signatures));
    LG_TRY(lg_bpf_map_array(&reader->ranks, programs->maps.ranks));
    LG_TRY(lg_bpf_map_array(&reader->callers, programs->maps.callers));
    LG_TRY(lg_bpf_map_array(&reader->mpi_counters, programs->maps.mpi_counters));
    LG_TRY(lg_bpf_map_array(&reader->call_paths, programs->maps.call_paths));
    reader->rank_pairs = programs->maps.rank_pairs;
    reader->requests = programs->maps.requests;
    reader->teams = programs->maps.teams;
    reader->watched_programs_fd = bpf_map__fd(programs->maps.watched_programs);

    uint32_t slot = 0;
    int program_fd = bpf_program__fd(programs->progs.run_argument_reader);
    if (bpf_map__update_elem(programs->maps.argument_reader_programs, &slot, sizeof(slot),
                             &program_fd, sizeof(program_fd), BPF_ANY) != 0)
        return lg_error_create_errno(errno, "cannot install the BPF program that reads arguments");
    return nullptr;
}

void argument_reader_clear(struct argument_reader *reader)
{
    lg_shared_array_clear(&reader->signatures);
    lg_shared_array_clear(&reader->ranks);
    lg_shared_array_clear(&reader->callers);
    lg_shared_array_clear(&reader->mpi_counters);
    lg_shared_array_clear(&reader->call_paths);
}
