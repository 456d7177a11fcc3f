/* SPDX-License-Identifier: BSD-2-Clause */
/* The records that the sampler shares with user space.
 *
 * Unwind tables are built for one page of code at a time, when a sample first needs them. Until
 * then, BPF sends the partly unwound sample with a copy of its stack, and user space finishes
 * it. */
#pragma once

#include "abi/unwind_rule.h"

#define LG_PAGE_SIZE 4096
#define LG_MAX_USER_FRAMES 1024
#define LG_MAX_KERNEL_FRAMES 64
#define LG_MAX_PENDING_RETURNS 64
#define LG_UNWIND_ROWS (1 << 19)
#define LG_UNWIND_RULES (1 << 13)
/* So that a user-space location fits in 32 bits. */
#define LG_MAX_CODE_PAGES (1 << 20)

/* A location is a kernel address, or a code page's number times LG_PAGE_SIZE plus an offset. User
 * space numbers the pages of all objects from 1. These values take the range of page 0. */
enum lg_pseudo_location {
    LG_LOCATION_UNKNOWN = 1, /* code in no file */
    LG_LOCATION_TRUNCATED,   /* the callers that could not be found */
    LG_LOCATION_PROBE,       /* livegrind's probe handling */
};

/* A row applies from its offset in the page up to the next row's. */
struct lg_unwind_row {
    uint16_t offset, rule;
};

struct lg_unwind_tables {
    struct lg_unwind_row rows[LG_UNWIND_ROWS];
    struct lg_unwind_rule rules[LG_UNWIND_RULES];
};

struct lg_page_key {
    uint64_t process;
    uint64_t address;
};

struct lg_page_rows {
    uint64_t mapping_id; /* the rows are valid only while lg_get_mapping_id returns this */
    uint32_t code_page;
    uint32_t first, count; /* the first row's offset is 0 */
    uint32_t padding;
};

/* A mapping, as read from the kernel's own tree. All zero if the lookup failed. */
struct lg_vma {
    uint64_t start, end, file_offset;
    uint64_t file_id; /* a hash of the inode's address and mtime; 0 for anonymous memory */
};

constexpr uint64_t LG_GOLDEN_RATIO = UINT64_C(0x9e3779b97f4a7c15);

static inline bool lg_vma_contains(const struct lg_vma *vma, uint64_t address)
{
    return address - vma->start < vma->end - vma->start;
}

/* Identifies a file and its load address. Splitting a VMA does not change it. */
static inline uint64_t lg_get_mapping_id(const struct lg_vma *vma)
{
    return vma->file_id ? vma->file_id + (vma->start - vma->file_offset) * LG_GOLDEN_RATIO : 0;
}

enum lg_walk_status {
    LG_WALK_IN_PROGRESS,
    LG_WALK_COMPLETE,
    LG_WALK_TRUNCATED,
    LG_WALK_IN_PROBE,
};

struct lg_pending_return {
    uint64_t slot, address;
};

/* The state of a stack walk. Frames are stored from the innermost outward. */
struct lg_walk {
    uint64_t
        registers[LG_REGISTER_COUNT]; /* past the first frame, only the unwound ones are valid */
    uint64_t trampoline;           /* the address that a uretprobe writes over a return address */
    uint32_t ip_is_return_address; /* LG_IP is a return address */
    uint32_t status;
    uint32_t process, thread;
    uint32_t depth, kernel_depth, return_count;
    uint32_t table_generation; /* the value in lg_sampler_control when the sample was taken */
    uint64_t mm;               /* the kernel address of the mm_struct */
    struct lg_vma vma;         /* of the last frame that BPF examined */
    struct lg_pending_return returns[LG_MAX_PENDING_RETURNS];
    uint64_t kernel_frames[LG_MAX_KERNEL_FRAMES];
    uint32_t user_frames[LG_MAX_USER_FRAMES];
};

/* Returns an address in the next frame's instruction. A return address can be past the end of its
 * function. */
static inline uint64_t lg_walk_get_address(const struct lg_walk *walk)
{
    return walk->registers[LG_IP] - walk->ip_is_return_address;
}

static inline bool lg_walk_has_pseudo_frame(const struct lg_walk *walk)
{
    return walk->status != LG_WALK_COMPLETE;
}

static inline uint32_t lg_walk_get_length(const struct lg_walk *walk)
{
    return lg_walk_has_pseudo_frame(walk) + walk->depth + walk->kernel_depth;
}

/* Returns location `index` of a finished walk, counted from the outermost frame. */
static inline uint64_t lg_walk_get_location(const struct lg_walk *walk, uint32_t index)
{
    if (lg_walk_has_pseudo_frame(walk) && !index--)
        return walk->status == LG_WALK_IN_PROBE ? LG_LOCATION_PROBE : LG_LOCATION_TRUNCATED;
    if (index < walk->depth)
        return walk->user_frames[(walk->depth - 1 - index) % LG_MAX_USER_FRAMES];
    uint32_t level = walk->depth + walk->kernel_depth - 1 - index;
    return walk->kernel_frames[level % LG_MAX_KERNEL_FRAMES] - (level > 0);
}

#define LG_MIN_STACK_COPY_SIZE (4UL * LG_PAGE_SIZE)

struct lg_deferred_sample {
    struct lg_walk walk;
    uint64_t code_size; /* of the process, in pages; a change invalidates its mappings */
    uint64_t vdso;
    uint64_t stack_start;
    uint32_t stack_size;
    uint32_t samples; /* 0 for a stack that was taken only to find a call's callers */
    uint8_t stack[];
};

/* A node of the tree of samples. Its children form a digital search tree, as in lg_node_record. */
struct lg_sample_node {
    uint64_t location; /* of a root: its thread */
    uint32_t parent;   /* 0 for a root */
    uint32_t children;
    uint32_t siblings[2];
    uint64_t samples; /* whose innermost frame is this node */
};
static_assert(sizeof(struct lg_sample_node) == 32, "no hidden padding");

/* The node array is double-buffered: samples go to the buffer of the epoch's parity. User space
 * begins a new epoch and empties the other buffer, so the tree holds at most one interval's
 * stacks. */
struct lg_sample_buffer {
    uint64_t writers;
    uint64_t used; /* it can exceed the capacity */
};

struct lg_sampler_control {
    uint32_t epoch;
    uint32_t buffer_capacity;
    uint32_t traces_all_processes; /* any process that is sampled becomes traced */
    uint32_t table_generation;     /* incremented when a page is deleted from rows_of_page */
    uint64_t dropped;
    uint64_t tick_ns;      /* the scheduler tick, which bounds one throttled interval */
    uint64_t throttled_ns; /* CPU time in which the kernel had stopped a sampling event */
    struct lg_sample_buffer buffers[2];
    /* The argument and result of resolve_kernel_symbol. */
    uint64_t kernel_address;
    char kernel_name[256];
    /* The arguments and result of query_vma. */
    uint64_t query_mm, query_address;
    struct lg_vma query_result;
};
