/* SPDX-License-Identifier: BSD-2-Clause */
/* The sampler's maps, which exist only in a run that samples. */
#pragma once

#include "engine.h"

#include "abi/samples.h"

SHARED_ARRAY(sampler_controls, struct lg_sampler_control, get_sampler_control)
SHARED_ARRAY(unwind_tables, struct lg_unwind_tables, get_unwind_tables)
SHARED_ARRAY(sample_nodes, struct lg_sample_node, get_sample_node)
HASH(rows_of_page, struct lg_page_key, struct lg_page_rows, BPF_F_NO_PREALLOC)

#define WINDOW_WORDS 128
#define CODE_CACHE_BITS 9

/* The cached result of an unwind table lookup. */
struct cached_code {
    uint64_t address, mapping_id;
    uint32_t process, table_generation;
    uint32_t code_page, rule;
};

/* One for each CPU, as a sample is taken with interrupts off. Helper calls are most of a walk's
 * cost, and `window` and `code_cache` avoid them. */
struct walker {
    struct lg_walk walk;
    uint64_t window_start; /* of the part of the stack that was read last */
    uint64_t window[WINDOW_WORDS];
    uint32_t cursor, span;      /* here, so that the verifier does not track each of their values */
    struct lg_vma previous_vma; /* the one before walk.vma, as stacks alternate between files */
    uint64_t throttle_start_ns; /* 0 unless this CPU's last sample throttled its event */
    struct cached_code code_cache[1 << CODE_CACHE_BITS];
};

SHARED_ARRAY(walkers, struct walker, get_walker)

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} deferred_samples __weak SEC(".maps");

/* deferred_samples.bpf.c */

/* Starts a walk from the registers that the calling thread has in user mode. */
__hidden int begin_walk(struct lg_walk *walk, const struct lg_thread_record *thread);
/* Sends the walk to user space, with the rest of its stack. Returns false if the buffer is full. */
int defer_walk(const struct lg_walk *walk);

/* vma_lookup.bpf.c: finds the mapping at `address` in the mm_struct at `mm_address`. */
int find_vma(uint64_t mm_address, uint64_t address, struct lg_vma *result);

/* sample_tree.bpf.c: returns false if the tree is full. */
int count_sample(struct walker *walker, struct lg_thread_record *thread);
