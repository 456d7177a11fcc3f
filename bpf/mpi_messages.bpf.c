/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts messages, and determines the sizes of receives.
 *
 * A receive's size is in its status, which the program may ignore, or read in a poll that is no
 * longer probed. But MPI guarantees that the Nth receive on a channel gets the Nth message. So if
 * both ranks are traced, the first side adds an entry to `unmatched_messages`, and the other side
 * matches it. */
#include "parallel.h"

struct channel_record {
    uint32_t sent, posted;
    uint32_t open_wildcards; /* in a channel whose source or tag is ANY */
    uint32_t had_cancel;
    uint32_t sender_entries, receiver_entries; /* how many entries each has written or consumed */
};

/* From match_message: the channel table is full, or the peer's entry was evicted. */
#define UNTRACKED_SEQUENCE UINT32_MAX

struct message_key {
    struct lg_mpi_channel channel;
    uint32_t number;
};

struct unmatched_message {
    uint64_t bytes;
    uint32_t node; /* the receiver's, if it needs the size */
    uint32_t padding;
};

/* Entries are never deleted, so both sides agree on whether a channel is in the table. */
HASH(channels, struct lg_mpi_channel, struct channel_record, 0)
LRU_HASH(unmatched_messages, struct message_key, struct unmatched_message)

/* Keys are passed by value: Linux 6.1 rejects a map key in memory that a global function received
 * as a parameter. */
static __always_inline struct channel_record *find_channel(struct lg_mpi_channel key)
{
    return bpf_map_lookup_elem(&channels, &key);
}

static __always_inline struct channel_record *intern_channel(struct lg_mpi_channel key)
{
    struct channel_record *record = bpf_map_lookup_elem(&channels, &key);
    if (record)
        return record;
    bpf_map_update_elem(&channels, &key, &(struct channel_record){}, BPF_NOEXIST);
    return bpf_map_lookup_elem(&channels, &key);
}

/* A rank that matches messages announces that with a channel that no message can have. */
static __always_inline struct lg_mpi_channel make_marker_channel(const struct lg_rank_record *rank,
                                                                 uint32_t world_rank)
{
    return (struct lg_mpi_channel){
        .job = rank->job, .first_member = world_rank, .destination = PROC_NULL};
}

__noinline int begin_matching(uint32_t process)
{
    struct lg_rank_record *rank = get_rank(process);
    if (rank && rank->can_match) {
        struct lg_mpi_channel marker = make_marker_channel(rank, rank->rank);
        rank->is_matching = intern_channel(marker) != nullptr;
        if (!rank->is_matching)
            lg_count_drop(LG_DROP_MPI_MESSAGE);
    }
    return 0;
}

static __always_inline bool can_match_peer(const struct lg_caller_record *caller,
                                           const struct lg_rank_record *rank, uint32_t peer)
{
    struct lg_mpi_channel marker = make_marker_channel(rank, peer);
    return rank->is_matching && !caller->communicator.is_inter && find_channel(marker);
}

static __always_inline void count_receive(uint32_t node, uint64_t bytes)
{
    if (bytes == UNKNOWN)
        return;
    add_mpi_counter(node, LG_MPI_COUNTER_RECEIVED_BYTES, bytes);
    add_mpi_counter(node, LG_MPI_COUNTER_RECEIVES, 1);
    add_mpi_counter(node, LG_MPI_COUNTER_RESOLVED, 1);
}

/* A sender passes `bytes`, and a receiver `node`. Returns the message's sequence number, from 1, or
 * else 0 or UNTRACKED_SEQUENCE if the size cannot be matched. */
__noinline uint32_t match_message(const struct lg_mpi_channel *channel, uint32_t is_sender,
                                  uint64_t bytes, uint32_t node)
{
    if (!channel)
        return 0;
    struct message_key key = {*channel, 0};
    struct channel_record *record = intern_channel(key.channel);
    if (!record || record->had_cancel)
        return record ? 0 : UNTRACKED_SEQUENCE;
    key.number = 1 + (is_sender ? __sync_fetch_and_add(&record->sent, 1)
                                : __sync_fetch_and_add(&record->posted, 1));
    /* Read first: the peer may write its entry at any time after this. */
    uint32_t peer_entries =
        is_sender ? LG_SHARED(record->receiver_entries) : LG_SHARED(record->sender_entries);
    bool was_absent = !bpf_map_update_elem(
        &unmatched_messages, &key, &(struct unmatched_message){bytes, node, 0}, BPF_NOEXIST);
    if (is_sender)
        LG_ATOMIC_ADD(record->sender_entries, 1);
    else
        LG_ATOMIC_ADD(record->receiver_entries, 1);
    if (was_absent && (int32_t)(key.number - peer_entries) > 0)
        return key.number;
    const struct unmatched_message *other =
        was_absent ? nullptr : bpf_map_lookup_elem(&unmatched_messages, &key);
    if (!other) {
        /* The peer's entry was evicted. A receiver can still read its status. */
        if (is_sender)
            lg_count_drop(LG_DROP_MPI_MESSAGE);
        return UNTRACKED_SEQUENCE;
    }
    count_receive(is_sender ? other->node : node, is_sender ? bytes : other->bytes);
    bpf_map_delete_elem(&unmatched_messages, &key);
    return key.number;
}

static __always_inline struct lg_mpi_channel make_channel(const struct lg_caller_record *caller,
                                                          const struct lg_rank_record *rank,
                                                          int32_t source, int32_t destination,
                                                          int32_t tag)
{
    const struct lg_mpi_communicator *communicator = &caller->communicator;
    return (struct lg_mpi_channel){rank->job, communicator->context, communicator->first_member,
                                   source,    destination,           tag};
}

__noinline int send_message(struct lg_caller_record *caller)
{
    const struct lg_rank_record *rank = caller ? get_rank(caller->process) : nullptr;
    if (!rank)
        return 0;
    const struct lg_mpi_operation *operation = &caller->operation;
    struct lg_rank_pair rank_pair = {rank->rank,
                                     get_world_rank(caller, (uint32_t)operation->destination)};
    struct lg_rank_pair_record *record = bpf_map_lookup_elem(&rank_pairs, &rank_pair);
    if (!record) {
        bpf_map_update_elem(&rank_pairs, &rank_pair, &(struct lg_rank_pair_record){}, BPF_NOEXIST);
        record = bpf_map_lookup_elem(&rank_pairs, &rank_pair);
    }
    /* User space creates this entry before the map can fill up. */
    if (!record)
        record =
            bpf_map_lookup_elem(&rank_pairs, &(struct lg_rank_pair){rank->rank, LG_UNKNOWN_RANK});
    if (record) {
        LG_ATOMIC_ADD(record->messages, 1);
        if (operation->sent_bytes == UNKNOWN)
            LG_ATOMIC_ADD(record->unsized, 1);
        else
            LG_ATOMIC_ADD(record->bytes, operation->sent_bytes);
    }
    struct lg_mpi_channel channel = make_channel(caller, rank, (int32_t)caller->communicator.rank,
                                                 operation->destination, operation->send_tag);
    if (can_match_peer(caller, rank, rank_pair.to))
        match_message(&channel, true, operation->sent_bytes, 0);
    return 0;
}

/* Returns true if an earlier wildcard receive may still match a message on `channel`. */
__noinline int has_open_wildcard(const struct lg_mpi_channel *channel)
{
    for (int wildcards = 1; channel && wildcards < 4; wildcards++) {
        struct lg_mpi_channel key = *channel;
        key.source = wildcards & 1 ? ANY : key.source;
        key.tag = wildcards & 2 ? ANY : key.tag;
        const struct channel_record *record = bpf_map_lookup_elem(&channels, &key);
        if (record && record->open_wildcards)
            return true;
    }
    return false;
}

static __always_inline bool is_status_ignored(uint64_t status)
{
    return status <= 1;
}

__noinline int post_receive(struct lg_caller_record *caller)
{
    struct lg_rank_record *rank = caller ? get_rank(caller->process) : nullptr;
    if (!rank)
        return 0;
    struct lg_mpi_operation *operation = &caller->operation;
    add_mpi_counter(caller->node, LG_MPI_COUNTER_POSTED, 1);
    operation->node = caller->node;
    operation->is_posted = operation->needs_status = true;
    operation->is_untracked = rank->is_channel_table_full;
    operation->has_wildcard = operation->source == ANY || operation->receive_tag == ANY;
    operation->channel = make_channel(caller, rank, operation->source,
                                      (int32_t)caller->communicator.rank, operation->receive_tag);
    operation->has_channel =
        rank->is_matching && caller->communicator.is_known && !caller->communicator.is_inter;
    /* The channel of a message that MPI_Mprobe matched is unknown. */
    if (operation->source == PROC_NULL) {
        rank->can_match = operation->has_channel = false;
    } else if (operation->has_channel && operation->has_wildcard) {
        struct channel_record *record = intern_channel(operation->channel);
        rank->has_wildcards = true;
        if (record)
            LG_ATOMIC_ADD(record->open_wildcards, 1);
        else
            rank->can_match = false;
        rank->is_channel_table_full |= !record;
    } else if (can_match_peer(caller, rank, get_world_rank(caller, (uint32_t)operation->source))) {
        bool uses_sender_size = rank->can_match &&
                                is_status_ignored(caller->arguments[LG_ARG_STATUSES]) &&
                                !(rank->has_wildcards && has_open_wildcard(&operation->channel));
        operation->sequence_number =
            match_message(&operation->channel, false, 0, uses_sender_size ? caller->node : 0);
        operation->is_untracked |= operation->sequence_number == UNTRACKED_SEQUENCE;
        operation->needs_status =
            !uses_sender_size || !operation->sequence_number || operation->is_untracked;
    }
    return 0;
}

__noinline int count_operation(struct lg_caller_record *caller)
{
    if (!caller)
        return 0;
    const struct lg_mpi_operation *operation = &caller->operation;
    if (operation->sends && operation->sent_bytes == UNKNOWN) {
        add_mpi_counter(caller->node, LG_MPI_COUNTER_UNSIZED, 1);
    } else if (operation->sends) {
        add_mpi_counter(caller->node, LG_MPI_COUNTER_SENT_BYTES, operation->sent_bytes);
        add_mpi_counter(caller->node, LG_MPI_COUNTER_SENDS, 1);
    }
    if (operation->sends && operation->is_message)
        send_message(caller);
    if (!operation->receives)
        return 0;
    if (operation->is_message)
        return post_receive(caller);
    if (operation->received_bytes == UNKNOWN) {
        add_mpi_counter(caller->node, LG_MPI_COUNTER_UNSIZED, 1);
    } else {
        add_mpi_counter(caller->node, LG_MPI_COUNTER_RECEIVED_BYTES, operation->received_bytes);
        add_mpi_counter(caller->node, LG_MPI_COUNTER_RECEIVES, 1);
    }
    return 0;
}

struct status {
    int32_t source, tag, error, cancelled;
    uint64_t bytes;
};

static __always_inline bool read_status(const struct lg_caller_record *caller, uint64_t address,
                                        struct status *status)
{
    bool is_standard = is_standard_abi(caller);
    if (!is_standard && !is_mpich(caller))
        return !bpf_probe_read_user(status, sizeof(*status), (const void *)address);
    /* MPICH's two words of count come before source, tag and error; in the standard ABI, after. */
    uint32_t count[2];
    if (bpf_probe_read_user(status, 2 * sizeof(int),
                            (const void *)address + (is_standard ? 0 : sizeof(count))) ||
        bpf_probe_read_user(count, sizeof(count),
                            (const void *)address + (is_standard ? 3 * sizeof(int) : 0)))
        return false;
    status->cancelled = count[1] & 1;
    status->bytes = (uint64_t)(count[1] >> 1) << 32 | count[0];
    return true;
}

__noinline int complete_receive(struct lg_caller_record *caller, uint64_t address)
{
    struct status status = {};
    if (!caller || !caller->operation.needs_status)
        return 0;
    struct lg_mpi_operation *operation = &caller->operation;
    if (is_status_ignored(address) || !read_status(caller, address, &status)) {
        if (operation->is_untracked)
            lg_count_drop(LG_DROP_MPI_MESSAGE);
        return 0;
    }
    /* Any other empty status is that of a request which completed unseen. */
    if (status.cancelled || (status.source < 0 && operation->source == PROC_NULL))
        add_mpi_counter(operation->node, LG_MPI_COUNTER_RESOLVED, 1);
    else if (status.source < 0)
        return 0;
    else
        count_receive(operation->node, status.bytes);
    if (!operation->has_wildcard || !operation->has_channel)
        return 0;
    struct channel_record *wildcard = find_channel(operation->channel);
    operation->channel.source = status.source;
    operation->channel.tag = status.tag;
    if (!status.cancelled)
        match_message(&operation->channel, false, 0, 0);
    if (wildcard)
        LG_ATOMIC_ADD(wildcard->open_wildcards, UINT32_MAX);
    return 0;
}

/* A receive that has a sequence number may now get no message, which invalidates the channel's
 * later sequence numbers. */
__noinline int cancel_receive(struct lg_caller_record *caller)
{
    if (!caller || caller->operation.has_wildcard || !caller->operation.has_channel)
        return 0;
    struct lg_mpi_operation *operation = &caller->operation;
    struct channel_record *record = find_channel(operation->channel);
    if (!record)
        return 0;
    record->had_cancel = true;
    struct message_key key = {operation->channel, operation->sequence_number};
    bool was_unmatched = !bpf_map_delete_elem(&unmatched_messages, &key);
    operation->needs_status |= was_unmatched;
    return 0;
}
