/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the mapping at an address by reading the process's maple tree.
 *
 * bpf_find_vma is unsuitable: it takes the target's mmap_lock, and with interrupts off it succeeds
 * only once for each sample. This lookup takes no lock, so it validates the VMA that it finds. */
#include "sampler.h"

#define MAX_TREE_HEIGHT 8
/* A node pointer has its type in bits 3 to 6. A node is its parent, N pivots and N + 1 slots. */
#define NODE_TAG_MASK UINT64_C(255)
#define NODE_TYPE(pointer) ((pointer) >> 3 & 15)
#define MAPLE_LEAF_64 1
#define MAPLE_ARANGE_64 3
#define RANGE_PIVOTS 15
#define ARANGE_PIVOTS 9

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct maple_tree___vma {
    void *ma_root;
};

struct mm_struct___vma {
    struct maple_tree___vma mm_mt;
};

struct vm_area_struct___vma {
    unsigned long vm_start, vm_end, vm_pgoff;
    struct mm_struct *vm_mm;
    struct file *vm_file;
};

struct timespec64___vma {
    long tv_nsec;
};

/* Linux 6.7 renamed the field, and 6.11 split it. */
struct inode___vma {
    struct timespec64___vma i_mtime, __i_mtime; /* NOLINT: the kernel's name */
    uint32_t i_mtime_nsec;
};

#pragma clang attribute pop

struct tree_search {
    uint64_t address;
    uint64_t entry; /* a tagged node pointer, and after the leaf a VMA */
};

static long descend_tree([[maybe_unused]] uint32_t iteration, struct tree_search *search)
{
    const uint64_t *pivots = (const uint64_t *)(search->entry & ~NODE_TAG_MASK) + 1;
    uint64_t type = NODE_TYPE(search->entry), copy[RANGE_PIVOTS];
    uint32_t pivot_count = type == MAPLE_ARANGE_64 ? ARANGE_PIVOTS : RANGE_PIVOTS, index = 0;
    bpf_probe_read_kernel(copy, sizeof(copy), pivots);
    /* A pivot is the last address of its slot. Unused ones are 0. */
    for (; index < RANGE_PIVOTS; index++)
        if (index == pivot_count || search->address <= copy[index] || (index && !copy[index]))
            break;
    bpf_probe_read_kernel(&search->entry, sizeof(search->entry), pivots + pivot_count + index);
    return type == MAPLE_LEAF_64 || !search->entry ? LG_LOOP_BREAK : LG_LOOP_CONTINUE;
}

/* The mtime distinguishes the versions of a library that is overwritten between two loads. */
static __always_inline uint64_t get_file_id(const struct inode___vma *inode)
{
    uint64_t mtime_ns = 0;
    if (bpf_core_field_exists(inode->i_mtime_nsec))
        mtime_ns = BPF_CORE_READ(inode, i_mtime_nsec);
    else if (bpf_core_field_exists(inode->__i_mtime))
        mtime_ns = BPF_CORE_READ(inode, __i_mtime.tv_nsec);
    else if (bpf_core_field_exists(inode->i_mtime))
        mtime_ns = BPF_CORE_READ(inode, i_mtime.tv_nsec);
    return (uint64_t)inode ^ mtime_ns << 32;
}

__noinline int find_vma(uint64_t mm_address, uint64_t address, struct lg_vma *result)
{
    const struct mm_struct___vma *mm = (const void *)mm_address;
    if (!result)
        return 0;
    *result = (struct lg_vma){};
    struct tree_search search = {address, (uint64_t)BPF_CORE_READ(mm, mm_mt.ma_root)};
    bpf_loop(MAX_TREE_HEIGHT, descend_tree, &search, 0);
    const struct vm_area_struct___vma *vma = (const void *)search.entry;
    uint64_t start = BPF_CORE_READ(vma, vm_start), end = BPF_CORE_READ(vma, vm_end);
    if ((uint64_t)BPF_CORE_READ(vma, vm_mm) != mm_address || address < start || address >= end)
        return 0;
    const struct file *file = BPF_CORE_READ(vma, vm_file);
    *result = (struct lg_vma){start, end, BPF_CORE_READ(vma, vm_pgoff) * LG_PAGE_SIZE,
                              file ? get_file_id((const void *)BPF_CORE_READ(file, f_inode)) : 0};
    return 0;
}

/* Run by user space. A `query_mm` of 0 stands for the caller's own address space. */
SEC("raw_tp")
int query_vma([[maybe_unused]] void *context)
{
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    struct lg_sampler_control *control = get_sampler_control(0);
    if (control)
        find_vma(control->query_mm ? control->query_mm : (uint64_t)BPF_CORE_READ(task, mm),
                 control->query_address, &control->query_result);
    return 0;
}
