/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtime's out-of-line functions, compiled for BPF. */
#include "engine.h"

#include "runtime/calls.h"
#include "runtime/stacks.h"

#define ENOENT 2

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Linux 6.12 and earlier reject the BTF of a function with an unnamed parameter. */
static long ignore_vma([[maybe_unused]] struct task_struct *task, [[maybe_unused]] void *vma,
                       [[maybe_unused]] void *context)
{
    return 0;
}

__noinline int may_have_vma(uint64_t address)
{
    return bpf_find_vma(bpf_get_current_task_btf(), address, ignore_vma, nullptr, 0) != -ENOENT;
}

static __always_inline bool lg_may_be_mapped(uint64_t address)
{
    return may_have_vma(address);
}

static __always_inline uint32_t lg_stack_map_lookup(const struct lg_stack_key *key)
{
    const uint32_t *index = bpf_map_lookup_elem(&stack_of_key, key);
    return index ? *index : 0;
}

static __always_inline bool lg_stack_map_insert(const struct lg_stack_key *key,
                                                uint32_t stack_index)
{
    return !bpf_map_update_elem(&stack_of_key, key, &stack_index, BPF_ANY);
}

static __always_inline void lg_stack_map_delete(const struct lg_stack_key *key)
{
    bpf_map_delete_elem(&stack_of_key, key);
}
