/* SPDX-License-Identifier: BSD-2-Clause */
/* Converts calls of malloc and related functions to counter values. Only the outermost call counts,
 * as allocators call each other. free has no size argument, so a map holds the size of each live
 * block. */
#include "engine.h"

HASH(size_of_block, struct lg_heap_block_key, uint64_t, BPF_F_NO_PREALLOC)

/* The size of a block that was allocated before the probes were attached. */
#define UNKNOWN_SIZE UINT64_MAX

/* Accounts for the costs immediately, as a function that jumped to the allocator may end unseen. */
static __always_inline void add_allocation_costs(struct lg_thread_record *thread,
                                                 struct lg_thread_counters *counters,
                                                 uint64_t allocations, uint64_t allocated,
                                                 uint64_t freed)
{
    uint32_t first = counter_layout.allocations_index;
    if (first > LG_MAX_COUNTERS - 3)
        return;
    counters->values.current[first] += allocations;
    counters->values.current[first + 1] += allocated;
    counters->values.current[first + 2] += freed;
    lg_pop_stale_frames(thread, thread->event.frame_key);
    lg_advance_clock(thread);
}

static uint64_t remove_block(uint32_t process, uint64_t address)
{
    struct lg_heap_block_key key = {process, address};
    const uint64_t *known = bpf_map_lookup_elem(&size_of_block, &key);
    if (!known)
        return UNKNOWN_SIZE;
    uint64_t size = *known;
    bpf_map_delete_elem(&size_of_block, &key);
    return size;
}

static void insert_block(uint32_t process, uint64_t address, uint64_t size)
{
    struct lg_heap_block_key key = {process, address};
    bpf_map_update_elem(&size_of_block, &key, &size, BPF_ANY);
}

/* An unknown size is a loss only inside a traced call. At thread exit, glibc frees a block that
 * malloc never returned. */
static __always_inline uint64_t get_freed_size(const struct lg_thread_record *thread, uint64_t size)
{
    if (size != UNKNOWN_SIZE)
        return size;
    if (lg_get_top_frame(lg_get_stack(thread->stack)))
        lg_count_drop(LG_DROP_BLOCK_SIZE);
    return 0;
}

/* An exception can end a call unseen. Its frame is then below the stack pointer, or overwritten. */
static __always_inline bool is_call_open(const struct lg_thread_record *thread,
                                         const struct lg_allocator_call *call)
{
    if (thread->event.frame_key > call->frame_key ||
        (thread->event.frame_key == call->frame_key &&
         thread->registers[LG_IP] == call->entry_address))
        return false;
    uint64_t slot_value = lg_read_saved_return_address(thread, call->address,
                                                       thread->event.frame_key == call->frame_key
                                                           ? lg_read_entry_return_address(thread)
                                                           : call->return_address);
    enum lg_slot_state slot = lg_get_slot_state(thread, call->return_address, slot_value);
    if (slot == LG_SLOT_UNREADABLE)
        lg_count_drop(LG_DROP_READ);
    return slot != LG_SLOT_REUSED;
}

static __always_inline void count_free(struct lg_thread_record *thread,
                                       struct lg_thread_counters *counters, uint64_t block)
{
    uint64_t size = block ? remove_block(thread->process, block) : UNKNOWN_SIZE;
    /* operator delete may pass the block on to free. */
    if (!block || (size == UNKNOWN_SIZE && block == counters->last_freed))
        return;
    counters->last_freed = block;
    add_allocation_costs(thread, counters, 0, 0, get_freed_size(thread, size));
}

static __always_inline uint64_t get_requested_size(const struct lg_thread_record *thread,
                                                   uint32_t signature)
{
    const uint64_t *registers = thread->registers;
    uint64_t first = registers[LG_ARGUMENT_0], second = registers[LG_ARGUMENT_1],
             third = registers[LG_ARGUMENT_2];
    /* Otherwise clang generates a variable offset, which the verifier rejects. */
    __asm__ volatile("" : "+r"(first), "+r"(second), "+r"(third));
    return (signature & LG_SIZE_IN_ARGUMENT_0 ? first : 1) *
           (signature & LG_SIZE_IN_ARGUMENT_1 ? second : 1) *
           (signature & LG_SIZE_IN_ARGUMENT_2 ? third : 1);
}

__noinline int enter_allocator(struct lg_thread_record *thread, uint32_t signature)
{
    struct lg_thread_counters *counters = thread ? get_thread_counters(thread->index) : nullptr;
    if (!counters || !counter_layout.tracks_allocations)
        return 0;
    struct lg_allocator_call *call = &counters->allocator_call;
    if (call->address && is_call_open(thread, call))
        return 0;
    if (call->address)
        lg_count_drop(LG_DROP_ALLOCATION);
    uint64_t first = thread->registers[LG_ARGUMENT_0];
    call->address = 0;
    if (!(signature & LG_SIZE_IN_ANY_ARGUMENT)) {
        count_free(thread, counters, first);
        return 0;
    }
    counters->last_freed = 0;
    call->address = thread->event.frame_address;
    call->frame_key = thread->event.frame_key;
    call->return_address = lg_read_entry_return_address(thread);
    call->entry_address = thread->registers[LG_IP];
    call->size = get_requested_size(thread, signature);
    call->result_slot = signature & LG_RESULT_VIA_ARGUMENT_0 ? first : 0;
    /* Another thread may allocate the old block before realloc returns. */
    call->old_block = signature & LG_FREES_ARGUMENT_0 ? first : 0;
    call->old_size = call->old_block ? remove_block(thread->process, first) : 0;
    return 0;
}

__noinline int leave_allocator(struct lg_thread_record *thread, uint64_t result)
{
    struct lg_thread_counters *counters = thread ? get_thread_counters(thread->index) : nullptr;
    if (!counters || !counter_layout.tracks_allocations ||
        counters->allocator_call.address != thread->event.frame_address)
        return 0;
    struct lg_allocator_call *call = &counters->allocator_call;
    call->address = 0;
    uint64_t block = result;
    if (call->result_slot)
        block = (uint32_t)result ? 0 : lg_read_word(call->result_slot);
    if (block)
        insert_block(thread->process, block, call->size);
    /* realloc with size 0 frees the block, and returns NULL. */
    if (block || !call->size)
        add_allocation_costs(thread, counters, block != 0, call->size,
                             get_freed_size(thread, call->old_size));
    else if (call->old_block && call->old_size != UNKNOWN_SIZE)
        insert_block(thread->process, call->old_block, call->old_size);
    return 0;
}
