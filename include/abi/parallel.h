/* SPDX-License-Identifier: BSD-2-Clause */
/* The records that the argument reader shares with user space. It is a second BPF program, which
 * runs after the runtime under --mpi, --omp and --region, and reads the arguments of calls. */
#pragma once

#include "abi/types.h"

/* What a call does with its arguments. */
enum lg_mpi_operation_kind {
    LG_OPERATION_NONE,
    LG_OPERATION_NO_DATA, /* an MPI call that transfers no application data */
    LG_OPERATION_INIT,
    LG_OPERATION_MESSAGE, /* it sends if it has a destination, and receives if it has a source */
    LG_OPERATION_MATCHED_RECEIVE, /* it receives a message that MPI_Mprobe has matched */
    LG_OPERATION_ONE_SIDED,
    LG_OPERATION_START,
    LG_OPERATION_CANCEL,
    LG_OPERATION_COMPLETE,
    LG_OPERATION_OMP_FORK, /* it opens an OpenMP region; LG_ARG_BUFFER is the body */
    /* The collectives. */
    LG_OPERATION_BARRIER,
    LG_OPERATION_BROADCAST,
    LG_OPERATION_REDUCE, /* without a root: to all ranks */
    LG_OPERATION_SCAN,
    LG_OPERATION_EXSCAN,
    LG_OPERATION_GATHER, /* without a root: to all ranks */
    LG_OPERATION_SCATTER,
    LG_OPERATION_REDUCE_SCATTER,
    LG_OPERATION_ALL_TO_ALL,
    LG_OPERATION_NEIGHBOURS,
};

enum lg_mpi_argument {
    /* These five describe the send side. The next five, in the same order, describe the receive
     * side. */
    LG_ARG_BUFFER,
    LG_ARG_COUNT,
    LG_ARG_COUNTS,
    LG_ARG_TYPE,
    LG_ARG_TYPES,
    LG_ARG_RECEIVE,
    LG_ARG_DESTINATION = 2 * LG_ARG_RECEIVE,
    LG_ARG_SEND_TAG,
    LG_ARG_SOURCE,
    LG_ARG_RECEIVE_TAG,
    LG_ARG_ROOT,
    LG_ARG_COMMUNICATOR,
    LG_ARG_NEW_REQUEST,
    LG_ARG_REQUEST_COUNT,
    LG_ARG_REQUESTS,
    LG_ARG_FLAG,
    LG_ARG_DONE_COUNT,
    LG_ARG_INDICES,
    LG_ARG_STATUSES,
    LG_ARG_KIND_COUNT,
};

#define LG_MAX_ARGUMENTS 13

enum lg_mpi_signature_flag {
    LG_SIGNATURE_LARGE_COUNTS = 1 << 0, /* its counts have 64 bits */
    LG_SIGNATURE_PERSISTENT = 1 << 1,
    LG_SIGNATURE_POLLS = 1 << 2,
    LG_SIGNATURE_STACK_ARGUMENTS = 1 << 3, /* an argument that is read is passed on the stack */
};

#define LG_MAX_REGIONS 8

/* One for each traced function. */
struct lg_mpi_signature {
    uint8_t kind;
    uint8_t flags;
    uint8_t starts_regions, stops_regions;         /* a bit for each of the user's regions */
    uint8_t argument_positions[LG_ARG_KIND_COUNT]; /* 1 for the first argument; 0 if absent */
    uint8_t polls_too_often;                       /* set by the argument reader */
    uint8_t padding[4];
};
static_assert(sizeof(struct lg_mpi_signature) == 32, "no hidden padding");

enum lg_mpi_family {
    LG_MPI_UNKNOWN,
    LG_MPI_OPEN,
    LG_MPI_MPICH,
};

/* The structure offsets of one build of an MPI library, as found in its accessor functions. 0 means
 * unknown. */
struct lg_mpi_layout {
    uint32_t family;
    uint32_t type_size_offset;
    uint32_t rank_offset;                  /* in a communicator */
    uint32_t context_offset;               /* of four bytes that are equal in all its members */
    uint64_t type_pool, communicator_pool; /* MPICH's tables of handles */
    uint32_t pool_size_offset;             /* in each table, of its object size */
    uint8_t is_standard_abi; /* MPICH behind the handles and constants of the MPI 5.0 ABI */
    uint8_t has_groups;      /* MPICH 5: a communicator's group translates its ranks */
    uint8_t padding[2];
    uint64_t builtin_types; /* MPICH 5's table of predefined datatypes */
};

/* An element of that table, whose index is the low byte of a predefined MPICH handle. */
struct lg_mpich_builtin_type {
    uint32_t handle, internal_handle;
    uint64_t unused[2];
};

/* One for each process record. */
struct lg_rank_record {
    struct lg_mpi_layout layout;
    uint32_t rank, size;
    uint32_t job;            /* the PID of its launcher */
    uint32_t members_offset; /* in a communicator, once it has been found */
    uint8_t can_match;       /* every function that sends or receives is probed */
    uint8_t is_matching;     /* and has been since MPI_Init */
    uint8_t has_wildcards;
    uint8_t is_channel_table_full; /* which is why can_match was cleared */
    uint8_t padding[4];
    uint64_t pending_receives; /* receives whose status has yet to be read */
    uint64_t polls, first_call_ns;
};
static_assert(sizeof(struct lg_rank_record) == 96, "no hidden padding");

/* The counters of one node. User space reads and resets them atomically. */
enum lg_mpi_counter {
    LG_MPI_COUNTER_SENT_BYTES,
    LG_MPI_COUNTER_RECEIVED_BYTES,
    LG_MPI_COUNTER_SENDS, /* this and the next count messages of known size */
    LG_MPI_COUNTER_RECEIVES,
    LG_MPI_COUNTER_UNSIZED,
    LG_MPI_COUNTER_POSTED,   /* point-to-point receives */
    LG_MPI_COUNTER_RESOLVED, /* of those, the ones that were sized or cancelled */
    LG_MPI_COUNTER_LATE_NS,
    LG_MPI_COUNTER_COUNT,
};

struct lg_mpi_counter_record {
    uint64_t counts[LG_MPI_COUNTER_COUNT];
};

#define LG_UNKNOWN_RANK UINT32_MAX

struct lg_rank_pair {
    uint32_t from, to;
};

struct lg_rank_pair_record {
    uint64_t messages, bytes, unsized;
};

/* Messages on one channel arrive in the order in which they were sent. Ranks are the
 * communicator's own. */
struct lg_mpi_channel {
    uint32_t job;
    uint32_t context, first_member;
    int32_t source, destination, tag;
};

/* The transfer of one call or of one persistent request. */
struct lg_mpi_operation {
    uint64_t communicator;
    uint64_t sent_bytes, received_bytes;
    int32_t destination, send_tag, source, receive_tag;
    uint8_t sends, receives;
    uint8_t is_message;
    uint8_t is_persistent;
    /* Of a receive, once it is posted: */
    uint8_t needs_status;
    uint8_t has_wildcard, has_channel;
    uint8_t is_posted;
    struct lg_mpi_channel channel;
    uint32_t node;
    uint32_t sequence_number; /* on its channel */
    uint8_t is_untracked;     /* a table was full, so only its status has its size */
    uint8_t padding[7];
};
static_assert(sizeof(struct lg_mpi_operation) == 88, "no hidden padding");

struct lg_mpi_communicator {
    uint64_t members; /* the address of its rank translation table; 0 for the identity */
    uint32_t rank, size;
    uint32_t context, first_member;
    uint32_t is_known, is_inter;
};

/* A reference to a frame, valid while `raw_start_ns` matches the frame's. */
struct lg_frame_reference {
    uint64_t raw_start_ns;
    uint32_t frame, stack;
};

struct lg_region_record {
    uint64_t calls, total_ns;
    uint64_t start_ns, raw_start_ns; /* the second is 0 while it is closed */
    struct lg_frame_reference stop;
};

/* One for each thread record. */
struct lg_caller_record {
    struct lg_frame_reference call; /* the outermost MPI call */
    struct lg_mpi_signature signature;
    uint64_t arguments[LG_ARG_KIND_COUNT];
    uint64_t raw_arguments[LG_MAX_ARGUMENTS + 1];
    struct lg_mpi_operation operation;
    struct lg_mpi_communicator communicator;
    uint64_t sum;
    uint64_t arrivals_created_ns; /* of the record that this collective joined */
    uint32_t process, thread, function, node;
    uint32_t side, padding;
    uint32_t has_saved_handles, has_stopping_region;
    struct lg_region_record regions[LG_MAX_REGIONS];
};

/* Identifies a parallel region by its body, to find the thread that opened it. */
struct lg_team_key {
    uint64_t process, body_address;
};
