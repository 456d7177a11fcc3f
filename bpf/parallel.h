/* SPDX-License-Identifier: BSD-2-Clause */
/* The maps and functions that the files of the argument reader share. */
#pragma once

#include "engine.h"

#include "abi/parallel.h"

/* For records that may never be deleted. An insertion evicts the least recently used one, so
 * callers must detect the eviction of a live record. User space allows for the per-CPU free lists
 * when it sizes these. */
#define LRU_HASH(name, key_type, value_type)                                                       \
    HASH_OF_TYPE(BPF_MAP_TYPE_LRU_HASH, name, key_type, value_type, 0)

SHARED_ARRAY(mpi_signatures, struct lg_mpi_signature, get_signature)
SHARED_ARRAY(ranks, struct lg_rank_record, get_rank)
SHARED_ARRAY(callers, struct lg_caller_record, get_caller)
SHARED_ARRAY(mpi_counters, struct lg_mpi_counter_record, get_mpi_counters)
HASH(rank_pairs, struct lg_rank_pair, struct lg_rank_pair_record, BPF_F_NO_PREALLOC)
/* User space deletes the entries of a process that has ended. */
HASH(teams, struct lg_team_key, struct lg_frame_reference, BPF_F_NO_PREALLOC)

#define UNKNOWN UINT64_MAX
/* Bounds the loops over a communicator's members, and over arrays of requests. */
#define MAX_ITEMS (1 << 22)
/* The libraries' own values are translated to these. */
#define ANY (-1)
#define PROC_NULL (-2)

/* mpi_handles.bpf.c: these return UNKNOWN or LG_UNKNOWN_RANK if a read fails. */

uint64_t get_type_size(uint32_t process, uint64_t handle);
/* Fills caller->communicator. */
int read_communicator(struct lg_caller_record *caller, uint64_t handle);
uint32_t get_world_rank(const struct lg_caller_record *caller, uint32_t member);

/* mpi_call_paths.bpf.c: returns the index into `mpi_counters` for the MPI call with this frame. */
uint32_t find_counter_index(uint32_t frame_index);

/* mpi_sizes.bpf.c: fills caller->operation from the arguments. */
int describe_operation(struct lg_caller_record *caller);

/* mpi_messages.bpf.c */

/* Lets this rank's receives take their sizes from the matching sends. */
int begin_matching(uint32_t process);
/* Counts caller->operation. */
int count_operation(struct lg_caller_record *caller);
/* Reads the status of caller->operation, which has completed. */
int complete_receive(struct lg_caller_record *caller, uint64_t address);
int cancel_receive(struct lg_caller_record *caller);

/* mpi_calls.bpf.c */

int begin_mpi_call(struct lg_caller_record *caller);
int end_mpi_call(struct lg_caller_record *caller, uint64_t now_ns);

/* `size` is 4 or 8. Returns UNKNOWN on failure. */
static __always_inline uint64_t read_user(uint64_t address, uint32_t size)
{
    uint64_t value = 0;
    long error = size == sizeof(uint64_t)
                     ? bpf_probe_read_user(&value, sizeof(uint64_t), (const void *)address)
                     : bpf_probe_read_user(&value, sizeof(uint32_t), (const void *)address);
    return error ? UNKNOWN : value;
}

static __always_inline void add_mpi_counter(uint32_t node, enum lg_mpi_counter counter,
                                            uint64_t amount)
{
    struct lg_mpi_counter_record *record = node ? get_mpi_counters(node) : nullptr;
    if (record)
        LG_ATOMIC_ADD(record->counts[counter], amount);
}

static __always_inline bool has_argument(const struct lg_caller_record *caller,
                                         enum lg_mpi_argument argument)
{
    return caller->signature.argument_positions[argument];
}

/* Returns true if handles, constants and statuses are those of MPICH's own mpi.h. */
static __always_inline bool is_mpich(const struct lg_caller_record *caller)
{
    const struct lg_rank_record *rank = get_rank(caller->process);
    return rank && rank->layout.family == LG_MPI_MPICH && !rank->layout.is_standard_abi;
}

static __always_inline bool is_standard_abi(const struct lg_caller_record *caller)
{
    const struct lg_rank_record *rank = get_rank(caller->process);
    return rank && rank->layout.is_standard_abi;
}

/* MPICH's handles are integers. Those of Open MPI and of the standard ABI are pointers. */
static __always_inline uint64_t read_handle(const struct lg_caller_record *caller, uint64_t array,
                                            uint64_t index)
{
    uint32_t size = is_mpich(caller) ? sizeof(uint32_t) : sizeof(uint64_t);
    return read_user(array + index * size, size);
}

static __always_inline bool is_frame_open(const struct lg_frame_reference *reference)
{
    const struct lg_frame *frame = lg_get_frame(reference->frame);
    return frame && frame->raw_start_ns == reference->raw_start_ns;
}
