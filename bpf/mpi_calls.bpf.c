/* SPDX-License-Identifier: BSD-2-Clause */
/* Handles the start and end of an MPI call: its requests, its wait for other ranks, and polling. */
#include "parallel.h"

/* Probes on polling calls may cost this much, plus the time since the first MPI call divided by the
 * divisor. */
#define POLLING_ALLOWANCE_NS 5000000
#define POLLING_TIME_DIVISOR 400

#define OPEN_MPI_STATUS_SIZE 24
#define MPICH_STATUS_SIZE 20
#define STANDARD_ABI_STATUS_SIZE 32

struct request_key {
    uint64_t owner, handle;
};

/* A request handle that was passed to the current call, which clears it before it returns. */
struct saved_handle {
    uint64_t handle, call_start_ns;
};

/* When the ranks entered the collectives of one kind on one communicator. */
struct arrival_times {
    uint64_t arrival_ns;          /* the latest */
    uint64_t complete_arrival_ns; /* the same, as read by the first rank to leave */
    uint64_t created_ns;          /* differs in a record that replaces an evicted one */
};

/* Libraries reuse handles, which bounds the requests of a process. User space deletes them when it
 * has ended. */
HASH(requests, struct request_key, struct lg_mpi_operation, BPF_F_NO_PREALLOC)
HASH(saved_handles, struct request_key, struct saved_handle,
     BPF_F_NO_PREALLOC) /* by thread and array index */
LRU_HASH(collective_arrivals, struct lg_mpi_channel, struct arrival_times)

static __always_inline struct lg_mpi_operation *find_request(const struct lg_caller_record *caller,
                                                             uint64_t handle)
{
    return bpf_map_lookup_elem(&requests, &(struct request_key){caller->process, handle});
}

static __always_inline void add_pending_receives(const struct lg_caller_record *caller,
                                                 int64_t change)
{
    struct lg_rank_record *rank = get_rank(caller->process);
    if (rank && change)
        LG_ATOMIC_ADD(rank->pending_receives, (uint64_t)change);
}

/* Stores caller->operation as the request with `handle`. Libraries reuse handles. */
__noinline int store_request(struct lg_caller_record *caller, uint64_t handle)
{
    if (!caller)
        return 0;
    struct request_key key = {caller->process, handle};
    struct lg_mpi_operation *known = bpf_map_lookup_elem(&requests, &key);
    add_pending_receives(caller,
                         caller->operation.needs_status - (known ? known->needs_status : 0));
    /* Linux 6.1 rejects a map value in memory that a global function received as a parameter. */
    struct lg_mpi_operation copy = caller->operation;
    if (known)
        *known = copy;
    else if ((copy.is_posted || copy.is_persistent) &&
             bpf_map_update_elem(&requests, &key, &copy, BPF_ANY))
        lg_count_drop(LG_DROP_MPI_MESSAGE);
    return 0;
}

/* Copies the request with `handle` to caller->operation. Returns false if it is unknown. */
__noinline int load_request(struct lg_caller_record *caller, uint64_t handle)
{
    const struct lg_mpi_operation *known = caller ? find_request(caller, handle) : nullptr;
    if (known)
        caller->operation = *known;
    return known != nullptr;
}

static long start_request(uint32_t index, struct lg_caller_record **context)
{
    struct lg_caller_record *caller = *context;
    uint64_t handle = read_handle(caller, caller->arguments[LG_ARG_REQUESTS], index);
    if (!load_request(caller, handle) || !caller->operation.is_persistent) {
        add_mpi_counter(caller->node, LG_MPI_COUNTER_UNSIZED, 1);
        return LG_LOOP_CONTINUE;
    }
    read_communicator(caller, caller->operation.communicator);
    count_operation(caller);
    store_request(caller, handle);
    return LG_LOOP_CONTINUE;
}

static long save_request_handle(uint32_t index, struct lg_caller_record **context)
{
    struct lg_caller_record *caller = *context;
    struct saved_handle saved_handle = {
        read_handle(caller, caller->arguments[LG_ARG_REQUESTS], index), caller->call.raw_start_ns};
    const struct lg_mpi_operation *known = find_request(caller, saved_handle.handle);
    if (!known || !known->needs_status)
        return LG_LOOP_CONTINUE;
    struct request_key key = {caller->thread, index};
    struct saved_handle *previous = bpf_map_lookup_elem(&saved_handles, &key);
    if (previous)
        *previous = saved_handle;
    else if (bpf_map_update_elem(&saved_handles, &key, &saved_handle, BPF_ANY))
        lg_count_drop(LG_DROP_MPI_MESSAGE);
    caller->has_saved_handles = true;
    return LG_LOOP_CONTINUE;
}

static long complete_request(uint32_t step, struct lg_caller_record **context)
{
    struct lg_caller_record *caller = *context;
    uint64_t indices = caller->arguments[LG_ARG_INDICES],
             statuses = caller->arguments[LG_ARG_STATUSES];
    uint64_t index = indices ? read_user(indices + step * sizeof(int), sizeof(int)) : step;
    const struct saved_handle *saved_handle =
        bpf_map_lookup_elem(&saved_handles, &(struct request_key){caller->thread, index});
    if (!saved_handle || saved_handle->call_start_ns != caller->call.raw_start_ns)
        return LG_LOOP_CONTINUE;
    uint64_t handle = saved_handle->handle;
    uint64_t size = is_mpich(caller)          ? MPICH_STATUS_SIZE
                    : is_standard_abi(caller) ? STANDARD_ABI_STATUS_SIZE
                                              : OPEN_MPI_STATUS_SIZE;
    if (!load_request(caller, handle))
        return LG_LOOP_CONTINUE;
    complete_receive(caller, statuses > 1 ? statuses + step * size : 0);
    caller->operation.needs_status = caller->operation.is_posted = false;
    store_request(caller, handle);
    return LG_LOOP_CONTINUE;
}

static __always_inline uint32_t validate_item_count(uint64_t count)
{
    return (uint32_t)count <= MAX_ITEMS ? (uint32_t)count : 0;
}

static __always_inline uint32_t get_request_count(const struct lg_caller_record *caller)
{
    return has_argument(caller, LG_ARG_REQUEST_COUNT)
               ? validate_item_count(caller->arguments[LG_ARG_REQUEST_COUNT])
               : 1;
}

static __always_inline uint32_t get_completed_count(const struct lg_caller_record *caller)
{
    uint64_t flag = has_argument(caller, LG_ARG_FLAG)
                        ? read_user(caller->arguments[LG_ARG_FLAG], sizeof(int))
                        : true;
    if (!flag || flag == UNKNOWN)
        return 0;
    if (has_argument(caller, LG_ARG_DONE_COUNT))
        return validate_item_count(read_user(caller->arguments[LG_ARG_DONE_COUNT], sizeof(int)));
    return has_argument(caller, LG_ARG_INDICES) ? 1 : get_request_count(caller);
}

static __always_inline struct arrival_times *
intern_arrival_times(const struct lg_caller_record *caller)
{
    const struct lg_rank_record *rank = get_rank(caller->process);
    const struct lg_mpi_communicator *communicator = &caller->communicator;
    if (!rank || caller->signature.kind < LG_OPERATION_BARRIER ||
        has_argument(caller, LG_ARG_NEW_REQUEST) || !communicator->is_known ||
        communicator->is_inter)
        return nullptr;
    struct lg_mpi_channel key = {rank->job,
                                 communicator->context,
                                 communicator->first_member,
                                 (int32_t)communicator->size,
                                 has_argument(caller, LG_ARG_ROOT),
                                 caller->signature.kind};
    struct arrival_times *arrival_times = bpf_map_lookup_elem(&collective_arrivals, &key);
    if (arrival_times)
        return arrival_times;
    bpf_map_update_elem(&collective_arrivals, &key,
                        &(struct arrival_times){.created_ns = bpf_ktime_get_ns()}, BPF_NOEXIST);
    arrival_times = bpf_map_lookup_elem(&collective_arrivals, &key);
    if (!arrival_times)
        lg_count_drop(LG_DROP_MPI_ARRIVAL);
    return arrival_times;
}

/* No rank leaves a barrier before all have entered, so the first to leave sees the last arrival,
 * and none for the next collective. Where ranks may leave early, the latest arrival is used. */
__noinline int leave_collective(struct lg_caller_record *caller, uint64_t now_ns)
{
    struct arrival_times *arrival_times = caller ? intern_arrival_times(caller) : nullptr;
    if (!arrival_times)
        return 0;
    if (arrival_times->created_ns != caller->arrivals_created_ns)
        lg_count_drop(LG_DROP_MPI_ARRIVAL);
    uint8_t kind = caller->signature.kind;
    uint64_t start_ns = caller->call.raw_start_ns,
             arrival_ns = LG_SHARED(arrival_times->arrival_ns);
    if (!has_argument(caller, LG_ARG_ROOT) && kind != LG_OPERATION_SCAN &&
        kind != LG_OPERATION_EXSCAN && kind != LG_OPERATION_NEIGHBOURS) {
        if (LG_SHARED(arrival_times->complete_arrival_ns) < start_ns)
            LG_SHARED(arrival_times->complete_arrival_ns) = arrival_ns;
        arrival_ns = LG_SHARED(arrival_times->complete_arrival_ns);
    }
    if (arrival_ns > start_ns)
        add_mpi_counter(caller->node, LG_MPI_COUNTER_LATE_NS,
                        (arrival_ns < now_ns ? arrival_ns : now_ns) - start_ns);
    return 0;
}

__noinline int enter_collective(struct lg_caller_record *caller)
{
    struct arrival_times *arrival_times = caller ? intern_arrival_times(caller) : nullptr;
    if (!arrival_times)
        return 0;
    caller->arrivals_created_ns = arrival_times->created_ns;
    if (LG_SHARED(arrival_times->arrival_ns) < caller->call.raw_start_ns)
        LG_SHARED(arrival_times->arrival_ns) = caller->call.raw_start_ns;
    return 0;
}

static __always_inline void count_poll(const struct lg_caller_record *caller,
                                       struct lg_rank_record *rank)
{
    const struct lg_control *control = lg_get_control();
    uint64_t allowed_ns = POLLING_ALLOWANCE_NS +
                          (caller->call.raw_start_ns - rank->first_call_ns) / POLLING_TIME_DIVISOR;
    struct lg_mpi_signature *signature = get_signature(caller->function);
    if (!control || !signature || signature->polls_too_often ||
        ++rank->polls * 2 * (uint64_t)control->costs.emulated_ns <= allowed_ns)
        return;
    signature->polls_too_often = true;
    rank->polls = 0;
    wake_user_space();
}

__noinline int begin_mpi_call(struct lg_caller_record *caller)
{
    struct lg_rank_record *rank = caller ? get_rank(caller->process) : nullptr;
    if (!rank)
        return 0;
    struct lg_caller_record *context = caller;
    if (!rank->first_call_ns)
        rank->first_call_ns = caller->call.raw_start_ns;
    if (caller->signature.flags & LG_SIGNATURE_POLLS)
        count_poll(caller, rank);
    caller->has_saved_handles = false;
    if ((int32_t)caller->arguments[LG_ARG_REQUEST_COUNT] > MAX_ITEMS)
        lg_count_drop(LG_DROP_MPI_MESSAGE);
    switch (caller->signature.kind) {
    case LG_OPERATION_INIT:
        return begin_matching(caller->process);
    case LG_OPERATION_START:
        return (int)bpf_loop(get_request_count(caller), start_request, &context, 0);
    case LG_OPERATION_COMPLETE:
        return (int)bpf_loop(rank->pending_receives ? get_request_count(caller) : 0,
                             save_request_handle, &context, 0);
    case LG_OPERATION_CANCEL: {
        uint64_t handle = read_handle(caller, caller->arguments[LG_ARG_REQUESTS], 0);
        if (!load_request(caller, handle) || !caller->operation.is_posted)
            return 0;
        cancel_receive(caller);
        return store_request(caller, handle);
    }
    default:
        read_communicator(caller, caller->arguments[LG_ARG_COMMUNICATOR]);
        enter_collective(caller);
        describe_operation(caller);
        return caller->operation.is_persistent ? 0 : count_operation(caller);
    }
}

__noinline int end_mpi_call(struct lg_caller_record *caller, uint64_t now_ns)
{
    if (!caller)
        return 0;
    struct lg_caller_record *context = caller;
    if (caller->has_saved_handles)
        bpf_loop(get_completed_count(caller), complete_request, &context, 0);
    else if (has_argument(caller, LG_ARG_NEW_REQUEST))
        store_request(caller, read_handle(caller, caller->arguments[LG_ARG_NEW_REQUEST], 0));
    else if (caller->signature.kind == LG_OPERATION_MESSAGE ||
             caller->signature.kind == LG_OPERATION_MATCHED_RECEIVE)
        complete_receive(caller, caller->arguments[LG_ARG_STATUSES]);
    else
        leave_collective(caller, now_ns);
    return 0;
}
