/* SPDX-License-Identifier: BSD-2-Clause */
/* Computes the bytes that a call sends and receives. A collective counts the contents of its
 * buffers, however the library transfers them, and counts the same with MPI_IN_PLACE as without. */
#include "parallel.h"

#define SEND_SIDE 0
#define RECEIVE_SIDE LG_ARG_RECEIVE
#define STANDARD_ABI_PROC_NULL (-3)

static __always_inline uint64_t get_side_argument(const struct lg_caller_record *caller,
                                                  uint32_t side, enum lg_mpi_argument argument)
{
    uint64_t sent = caller->arguments[argument],
             received = caller->arguments[RECEIVE_SIDE + argument];
    /* The verifier rejects the pointer arithmetic that clang would use to select an address. */
    __asm__ volatile("" : "+r"(sent), "+r"(received));
    return side ? received : sent;
}

/* Returns the bytes that `side` transfers for one member of the communicator. */
__noinline uint64_t get_member_bytes(const struct lg_caller_record *caller, uint32_t side,
                                     uint32_t member)
{
    if (!caller)
        return UNKNOWN;
    uint32_t width =
        caller->signature.flags & LG_SIGNATURE_LARGE_COUNTS ? sizeof(uint64_t) : sizeof(uint32_t);
    uint64_t counts = get_side_argument(caller, side, LG_ARG_COUNTS);
    uint64_t count = counts ? read_user(counts + (uint64_t)member * width, width)
                            : get_side_argument(caller, side, LG_ARG_COUNT);
    int64_t elements = width == sizeof(uint64_t) ? (int64_t)count : (int32_t)count;
    if (elements <= 0)
        return elements ? UNKNOWN : 0;
    uint64_t types = get_side_argument(caller, side, LG_ARG_TYPES);
    uint64_t type =
        types ? read_handle(caller, types, member) : get_side_argument(caller, side, LG_ARG_TYPE);
    uint64_t size = get_type_size(caller->process, type);
    return size == UNKNOWN ? UNKNOWN : size * (uint64_t)elements;
}

static long add_member_bytes(uint32_t member, struct lg_caller_record **caller)
{
    uint64_t bytes = get_member_bytes(*caller, (*caller)->side, member);
    (*caller)->sum = bytes == UNKNOWN ? UNKNOWN : (*caller)->sum + bytes;
    return bytes == UNKNOWN ? LG_LOOP_BREAK : LG_LOOP_CONTINUE;
}

__noinline uint64_t sum_member_bytes(struct lg_caller_record *caller, uint32_t side)
{
    if (!caller || caller->communicator.size > MAX_ITEMS)
        return UNKNOWN;
    if (!get_side_argument(caller, side, LG_ARG_COUNTS)) {
        uint64_t bytes = get_member_bytes(caller, side, 0);
        return bytes == UNKNOWN ? UNKNOWN : bytes * caller->communicator.size;
    }
    caller->sum = 0;
    caller->side = side;
    struct lg_caller_record *context = caller;
    bpf_loop(caller->communicator.size, add_member_bytes, &context, 0);
    return caller->sum;
}

/* Returns the side that describes the buffer of `side`: the other one if it is MPI_IN_PLACE. */
static __always_inline uint32_t resolve_in_place(const struct lg_caller_record *caller,
                                                 uint32_t side)
{
    bool in_place =
        get_side_argument(caller, side, LG_ARG_BUFFER) == (is_mpich(caller) ? UINT64_MAX : 1);
    return in_place ? RECEIVE_SIDE - side : side;
}

static __always_inline void set_sent_bytes(struct lg_caller_record *caller, uint64_t bytes)
{
    caller->operation.sends = true;
    caller->operation.sent_bytes = bytes;
}

static __always_inline void set_received_bytes(struct lg_caller_record *caller, uint64_t bytes)
{
    caller->operation.receives = true;
    caller->operation.received_bytes = bytes;
}

static __always_inline void describe_reduction(struct lg_caller_record *caller, bool gets_result)
{
    set_sent_bytes(caller, get_member_bytes(caller, SEND_SIDE, 0));
    if (gets_result)
        set_received_bytes(caller, caller->operation.sent_bytes);
}

static __always_inline void describe_collective(struct lg_caller_record *caller)
{
    uint32_t own_rank = caller->communicator.rank;
    bool is_root =
        !has_argument(caller, LG_ARG_ROOT) || (uint32_t)caller->arguments[LG_ARG_ROOT] == own_rank;
    switch (caller->signature.kind) {
    case LG_OPERATION_BROADCAST:
        if (is_root)
            set_sent_bytes(caller, get_member_bytes(caller, SEND_SIDE, own_rank));
        else
            set_received_bytes(caller, get_member_bytes(caller, SEND_SIDE, own_rank));
        break;
    case LG_OPERATION_REDUCE:
    case LG_OPERATION_SCAN:
    case LG_OPERATION_EXSCAN:
        describe_reduction(caller,
                           caller->signature.kind == LG_OPERATION_EXSCAN ? own_rank : is_root);
        break;
    case LG_OPERATION_GATHER:
        set_sent_bytes(caller,
                       get_member_bytes(caller, resolve_in_place(caller, SEND_SIDE), own_rank));
        if (is_root)
            set_received_bytes(caller, sum_member_bytes(caller, RECEIVE_SIDE));
        break;
    case LG_OPERATION_SCATTER:
        if (is_root)
            set_sent_bytes(caller, sum_member_bytes(caller, SEND_SIDE));
        set_received_bytes(
            caller, get_member_bytes(caller, resolve_in_place(caller, RECEIVE_SIDE), own_rank));
        break;
    case LG_OPERATION_REDUCE_SCATTER:
        set_sent_bytes(caller, sum_member_bytes(caller, SEND_SIDE));
        set_received_bytes(caller, get_member_bytes(caller, SEND_SIDE, own_rank));
        break;
    case LG_OPERATION_ALL_TO_ALL:
        set_sent_bytes(caller, sum_member_bytes(caller, resolve_in_place(caller, SEND_SIDE)));
        set_received_bytes(caller, sum_member_bytes(caller, RECEIVE_SIDE));
        break;
    default:
        set_sent_bytes(caller, UNKNOWN);
    }
}

/* MPICH swaps Open MPI's values of MPI_ANY_SOURCE and MPI_PROC_NULL. */
static __always_inline int32_t get_peer(const struct lg_caller_record *caller,
                                        enum lg_mpi_argument argument)
{
    int32_t peer = (int32_t)caller->arguments[argument];
    if (!has_argument(caller, argument) ||
        (peer == STANDARD_ABI_PROC_NULL && is_standard_abi(caller)))
        return PROC_NULL;
    return peer < 0 && is_mpich(caller) ? ANY + PROC_NULL - peer : peer;
}

static __always_inline void describe_message(struct lg_caller_record *caller)
{
    struct lg_mpi_operation *operation = &caller->operation;
    operation->is_message = true;
    operation->destination = get_peer(caller, LG_ARG_DESTINATION);
    operation->source = get_peer(caller, LG_ARG_SOURCE);
    operation->send_tag = (int32_t)caller->arguments[LG_ARG_SEND_TAG];
    /* MPI_ANY_TAG is the only negative tag, and its value depends on the ABI. */
    int32_t receive_tag = (int32_t)caller->arguments[LG_ARG_RECEIVE_TAG];
    operation->receive_tag = receive_tag < 0 ? ANY : receive_tag;
    if (operation->destination != PROC_NULL)
        set_sent_bytes(caller, get_member_bytes(caller, SEND_SIDE, 0));
    operation->receives =
        operation->source != PROC_NULL || caller->signature.kind == LG_OPERATION_MATCHED_RECEIVE;
}

static __always_inline void describe_one_sided(struct lg_caller_record *caller)
{
    if (get_peer(caller, LG_ARG_DESTINATION) == PROC_NULL)
        return;
    if (has_argument(caller, LG_ARG_COUNT))
        set_sent_bytes(caller, get_member_bytes(caller, SEND_SIDE, 0));
    else if (has_argument(caller, RECEIVE_SIDE + LG_ARG_COUNT))
        set_received_bytes(caller, get_member_bytes(caller, RECEIVE_SIDE, 0));
    else
        set_sent_bytes(caller, UNKNOWN);
}

__noinline int describe_operation(struct lg_caller_record *caller)
{
    if (!caller)
        return 0;
    uint8_t kind = caller->signature.kind;
    const struct lg_mpi_communicator *communicator = &caller->communicator;
    caller->operation = (struct lg_mpi_operation){
        .communicator = caller->arguments[LG_ARG_COMMUNICATOR],
        .is_persistent = (caller->signature.flags & LG_SIGNATURE_PERSISTENT) != 0,
    };
    if (kind == LG_OPERATION_MESSAGE || kind == LG_OPERATION_MATCHED_RECEIVE)
        describe_message(caller);
    else if (kind == LG_OPERATION_ONE_SIDED)
        describe_one_sided(caller);
    else if (kind <= LG_OPERATION_BARRIER)
        return 0;
    else if (communicator->is_known && !communicator->is_inter)
        describe_collective(caller);
    else if (kind == LG_OPERATION_REDUCE && !has_argument(caller, LG_ARG_ROOT))
        describe_reduction(caller, true);
    else
        set_sent_bytes(caller, UNKNOWN);
    return 0;
}
