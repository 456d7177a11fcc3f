/* SPDX-License-Identifier: BSD-2-Clause */
/* Starts a stack walk, and sends stacks to user space to be unwound there.
 *
 * The functions that a probe can reach are hidden, and so verified only if called. Linux 6.1 would
 * verify a global function even in a run without the sampler's maps. */
#include "sampler.h"

#define MAX_STACK_PAGES 32

static long copy_pending_return(uint32_t index, struct lg_walk **walk)
{
    /* kernel_frames[0] temporarily holds the address of the next return_instance. */
    uint64_t slot = index;
    if (slot >= LG_MAX_PENDING_RETURNS)
        return LG_LOOP_BREAK;
    const struct return_instance *pending = (const void *)(*walk)->kernel_frames[0];
    if (!pending)
        return LG_LOOP_BREAK;
    (*walk)->returns[slot] = (struct lg_pending_return){BPF_CORE_READ(pending, stack),
                                                        BPF_CORE_READ(pending, orig_ret_vaddr)};
    (*walk)->return_count++;
    (*walk)->kernel_frames[0] = (uint64_t)BPF_CORE_READ(pending, next);
    return LG_LOOP_CONTINUE;
}

__hidden __noinline int begin_walk(struct lg_walk *walk, const struct lg_thread_record *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bpf_probe_read_kernel(walk->registers, sizeof(walk->registers),
                          (const void *)bpf_task_pt_regs(task));
    walk->trampoline = task->mm->uprobes_state.xol_area->vaddr;
    const struct lg_sampler_control *control = get_sampler_control(0);
    walk->table_generation = control ? LG_SHARED(control->table_generation) : 0;
    walk->mm = (uint64_t)BPF_CORE_READ(task, mm);
    walk->vma = (struct lg_vma){};
    walk->process = thread->process;
    walk->thread = thread->index;
    walk->ip_is_return_address = walk->depth = walk->kernel_depth = walk->return_count = 0;
    walk->status = LG_WALK_IN_PROGRESS;
    walk->kernel_frames[0] = (uint64_t)task->utask->return_instances;
    bpf_loop(LG_MAX_PENDING_RETURNS, copy_pending_return, &walk, 0);
    return 0;
}

/* Returns the number of readable bytes from `start`, up to a guard page or the end of the
 * mapping. */
static __noinline uint32_t measure_stack(uint64_t start)
{
    uint64_t end = start - start % LG_PAGE_SIZE;
    char byte;
    for (int page = 0; page < MAX_STACK_PAGES; page++, end += LG_PAGE_SIZE)
        if (bpf_probe_read_user(&byte, 1, (const void *)end))
            break;
    return end > start ? (uint32_t)(end - start) : 0;
}

struct stack_copy {
    uint64_t start, size;
};

static __always_inline struct stack_copy find_stack_range(uint64_t sp)
{
    struct stack_copy copy = {sp - LG_RED_ZONE, measure_stack(sp - LG_RED_ZONE)};
    return copy.size ? copy : (struct stack_copy){sp, measure_stack(sp)};
}

/* If `walk` is NULL, starts one for `thread`. `capacity` must be a constant. */
static __always_inline bool send_sample(const struct lg_walk *walk,
                                        const struct lg_thread_record *thread,
                                        struct stack_copy copy, uint64_t capacity)
{
    struct lg_deferred_sample *sample =
        bpf_ringbuf_reserve(&deferred_samples, sizeof(*sample) + capacity, 0);
    if (!sample)
        return false;
    if (walk)
        bpf_probe_read_kernel(&sample->walk, sizeof(*walk), walk);
    else
        begin_walk(&sample->walk, thread);
    const struct task_struct *task = bpf_get_current_task_btf();
    sample->code_size = task->mm->exec_vm;
    sample->vdso = (uint64_t)BPF_CORE_READ(task, mm, context.vdso);
    sample->samples = walk != nullptr;
    sample->stack_start = copy.start;
    /* The verifier must see the bound on the same register that is passed. */
    uint64_t size = copy.size;
    barrier_var(size);
    size = size < capacity ? size : capacity;
    sample->stack_size =
        bpf_probe_read_user(sample->stack, size, (const void *)copy.start) ? 0 : size;
    bpf_ringbuf_submit(sample, 0);
    return true;
}

static __always_inline bool send_stack_copy(const struct lg_walk *walk,
                                            const struct lg_thread_record *thread, uint64_t sp)
{
    struct stack_copy copy = find_stack_range(sp);
    if (copy.size <= LG_MIN_STACK_COPY_SIZE)
        return send_sample(walk, thread, copy, LG_MIN_STACK_COPY_SIZE);
    if (copy.size <= 10 * LG_PAGE_SIZE)
        return send_sample(walk, thread, copy, 10 * LG_PAGE_SIZE);
    return send_sample(walk, thread, copy, MAX_STACK_PAGES * LG_PAGE_SIZE);
}

__noinline int defer_walk(const struct lg_walk *walk)
{
    return walk && send_stack_copy(walk, nullptr, walk->registers[LG_SP]);
}

__hidden __noinline int send_callers(const struct lg_thread_record *thread)
{
    /* Half of the buffer is reserved for samples. */
    if (bpf_ringbuf_query(&deferred_samples, BPF_RB_AVAIL_DATA) >
        bpf_ringbuf_query(&deferred_samples, BPF_RB_RING_SIZE) / 2)
        return 0;
    return send_stack_copy(nullptr, thread, thread->registers[LG_SP]);
}
