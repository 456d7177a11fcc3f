/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts blocks, paths and values. These functions are static, so that the verifier skips and
 * removes them unless user space has set `has_profiling_actions`. */
#pragma once

#include "engine.h"

#include "abi/profiling.h"

const volatile bool has_profiling_actions;
/* The most counters that values and paths may use. The rest are reserved for block counts. */
const volatile uint32_t max_optional_counters;

/* A call is identified by its frame, so it needs no entry probe. */
struct call_key {
    uint64_t frame;
    uint32_t function, goroutine_stack;
    uint32_t process, pid; /* a record index is reused sooner than a PID */
};

struct last_hit {
    uint64_t path_hash;
    uint32_t action;
    uint32_t padding;
};

HASH(block_counters, struct lg_block_counter_key, struct lg_block_counter, 0)

/* An evicted call appears as one call that was abandoned and another that began midway. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(struct call_key));
    __uint(value_size, sizeof(struct last_hit));
} last_block_hits SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} block_hit_records SEC(".maps");

static __noinline struct lg_block_counter *
create_block_counter(const struct lg_block_counter_key *key, uint64_t address, uint64_t process)
{
    struct lg_block_counter initial = {0, address, process};
    bpf_map_update_elem(&block_counters, key, &initial, BPF_NOEXIST);
    return bpf_map_lookup_elem(&block_counters, key);
}

static __always_inline struct lg_block_counter *
intern_block_counter(const struct lg_block_counter_key *key)
{
    struct lg_block_counter *counter = bpf_map_lookup_elem(&block_counters, key);
    return counter ? counter : create_block_counter(key, 0, 0);
}

static __noinline bool reserve_key(uint32_t action, uint32_t limit)
{
    struct lg_block_counter *keys =
        intern_block_counter(&(struct lg_block_counter_key){action, LG_COUNTS_KEYS, 0});
    if (!keys || keys->count >= limit)
        return false;
    LG_ATOMIC_ADD(keys->count, 1);
    return true;
}

static __always_inline bool increment_optional_counter(const struct lg_block_counter_key *key,
                                                       uint64_t address, uint64_t process)
{
    struct lg_block_counter *counter = bpf_map_lookup_elem(&block_counters, key);
    if (!counter && reserve_key(key->action, LG_MAX_KEYS_PER_ACTION) &&
        reserve_key(LG_NO_PREVIOUS_HIT, max_optional_counters))
        counter = create_block_counter(key, address, process);
    if (counter)
        LG_ATOMIC_ADD(counter->count, 1);
    return counter;
}

static __always_inline void increment_counter(const struct lg_block_counter_key *key,
                                              uint32_t function_index)
{
    struct lg_block_counter *counter = intern_block_counter(key);
    if (counter) {
        LG_ATOMIC_ADD(counter->count, 1);
        return;
    }
    struct lg_function_record *function = lg_get_function(function_index);
    if (function)
        function->lost_calls = true;
    lg_count_drop(LG_DROP_BLOCK_COUNTER);
}

static __always_inline void trace_block_hit(const struct lg_thread_record *thread,
                                            const struct lg_block_counter_key *key)
{
    struct lg_block_hit_record record = {thread->event.now_ns, key->action, key->previous,
                                         thread->tid, 0};
    if (bpf_ringbuf_output(&block_hit_records, &record, sizeof(record), BPF_RB_NO_WAKEUP))
        lg_count_drop(LG_DROP_BLOCK_TRACE);
    else if (bpf_ringbuf_query(&block_hit_records, BPF_RB_AVAIL_DATA) > LG_BLOCK_TRACE_BYTES / 8)
        wake_user_space();
}

/* Counts the pair of this probe and the call's previous one. Only one path connects them. */
static __noinline void count_block_hit(const struct lg_thread_record *thread,
                                       const struct lg_action *action, uint32_t index)
{
    bool in_go = thread->goroutine_top;
    struct call_key call = {in_go ? thread->event.frame_key : thread->event.frame_address,
                            action->function, in_go ? thread->stack : 0, thread->process,
                            (uint32_t)(bpf_get_current_pid_tgid() >> 32)};
    struct last_hit *previous = bpf_map_lookup_elem(&last_block_hits, &call);
    struct lg_block_counter_key key = {
        index, previous ? previous->action : LG_NO_PREVIOUS_HIT,
        previous && !(action->flags & LG_STARTS_PATH) ? previous->path_hash : 0};
    bool has_path = key.value > LG_PATH_HASH_LOST;
    if (!has_path || !increment_optional_counter(&key, 0, 0)) {
        key.value = has_path ? LG_PATH_HASH_LOST : key.value;
        increment_counter(&key, action->function);
    }
    struct last_hit last_hit = {.action = index};
    if (action->flags & LG_TRACKS_PATH && !(action->flags & LG_ENDS_PATH))
        last_hit.path_hash =
            key.value == LG_PATH_HASH_LOST ? LG_PATH_HASH_LOST : lg_extend_path_hash(&key);
    if (previous)
        *previous = last_hit;
    else
        bpf_map_update_elem(&last_block_hits, &call, &last_hit, BPF_ANY);
    const struct lg_control *control = lg_get_control();
    if (control && control->trace_capacity)
        trace_block_hit(thread, &key);
}

static __noinline void count_value(const struct lg_thread_record *thread,
                                   const struct lg_action *action, uint32_t index, uint64_t value)
{
    bool is_signed = action->flags & LG_VALUE_IS_SIGNED;
    struct lg_operand_type type = {is_signed ? LG_OPERAND_SIGNED : LG_OPERAND_UNSIGNED,
                                   8 >> (action->flags >> LG_VALUE_WIDTH_SHIFT & 3)};
    struct lg_block_counter_key key = {index, LG_COUNTS_VALUE, lg_convert_operand(value, type)};
    if (action->kind == LG_ACTION_TARGET)
        key.value -= thread->registers[LG_IP];
    if (increment_optional_counter(&key, value, thread->process))
        return;
    key.previous = LG_COUNTS_BUCKET;
    key.value = action->kind == LG_ACTION_TARGET ? 0 : lg_get_value_bucket(key.value, is_signed);
    increment_counter(&key, action->function);
}

static __always_inline void execute_profiling_action(const struct lg_thread_record *thread,
                                                     const struct lg_action *action, uint32_t index,
                                                     uint64_t value)
{
    if (action->kind == LG_ACTION_BLOCK_HIT)
        count_block_hit(thread, action, index);
    else if (action->kind == LG_ACTION_VALUE || action->kind == LG_ACTION_TARGET)
        count_value(thread, action, index, value);
}
