/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes a sample: unwinds the thread's stack with the tables that user space builds. */
#include "sampler.h"

#include "runtime_unwind.h"

#define PF_EXITING 0x4
#define ROW_SEARCH_STEPS 13
#define NO_WINDOW 1

/* The window is aligned, so it never crosses a page boundary. */
static __always_inline bool lg_read_stack_word(struct lg_walk *walk, uint64_t address,
                                               uint64_t *word)
{
    struct walker *walker = (struct walker *)walk;
    uint64_t start = address & -sizeof(walker->window);
    if (start != walker->window_start) {
        walker->window_start = start;
        if (bpf_probe_read_user(walker->window, sizeof(walker->window), (const void *)start))
            walker->window_start = NO_WINDOW;
    }
    *word = walker->window[address / sizeof(*word) % WINDOW_WORDS];
    return walker->window_start == start && address % sizeof(*word) == 0;
}

/* During exec or exit, a thread has no user stack, and must not get a new record. */
static __always_inline bool is_in_transition(const struct task_struct *task)
{
    return task->flags & PF_EXITING || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

struct row_search {
    struct walker *walker;
    const struct lg_unwind_tables *tables;
};

static long bisect_rows([[maybe_unused]] uint32_t iteration, struct row_search *search)
{
    struct walker *walker = search->walker;
    uint32_t half = walker->span / 2, middle = walker->cursor + half;
    if (search->tables->rows[middle % LG_UNWIND_ROWS].offset <=
        lg_walk_get_address(&walker->walk) % LG_PAGE_SIZE)
        walker->cursor = middle;
    walker->span -= half;
    return walker->span > 1 ? LG_LOOP_CONTINUE : LG_LOOP_BREAK;
}

/* Sets walk.vma to the mapping of the next frame. */
__noinline int update_vma(struct walker *walker)
{
    if (!walker)
        return 0;
    struct lg_walk *walk = &walker->walk;
    uint64_t address = lg_walk_get_address(walk);
    if (lg_vma_contains(&walk->vma, address))
        return 0;
    struct lg_vma previous = walker->previous_vma;
    walker->previous_vma = walk->vma;
    walk->vma = previous;
    return lg_vma_contains(&walk->vma, address) ? 0 : find_vma(walk->mm, address, &walk->vma);
}

/* A failed VMA lookup is no evidence of a change: it can race with an update of the tree. */
static __always_inline bool is_mapping_replaced(const struct lg_walk *walk, uint64_t mapping_id)
{
    return walk->vma.end && mapping_id != lg_get_mapping_id(&walk->vma);
}

/* Returns false if the page has no table yet, or the table is for a file that was unmapped. */
__noinline int look_up_code(struct walker *walker, struct cached_code *code)
{
    const struct lg_unwind_tables *tables = get_unwind_tables(0);
    if (!walker || !code || !tables)
        return false;
    uint64_t address = lg_walk_get_address(&walker->walk);
    struct lg_page_key key = {walker->walk.process, address & -(uint64_t)LG_PAGE_SIZE};
    const struct lg_page_rows *page = bpf_map_lookup_elem(&rows_of_page, &key);
    if (!page || is_mapping_replaced(&walker->walk, page->mapping_id))
        return false;
    walker->cursor = page->first;
    walker->span = page->count;
    bpf_loop(ROW_SEARCH_STEPS, bisect_rows, &(struct row_search){walker, tables}, 0);
    code->address = address;
    code->mapping_id = page->mapping_id;
    code->process = walker->walk.process;
    code->code_page = page->code_page;
    code->rule = tables->rows[walker->cursor % LG_UNWIND_ROWS].rule;
    return true;
}

/* Returns true if the walk can continue. */
__noinline int walk_one_frame(struct walker *walker)
{
    const struct lg_unwind_tables *tables = get_unwind_tables(0);
    const struct lg_sampler_control *control = get_sampler_control(0);
    if (!walker || !tables || !control)
        return false;
    struct lg_walk *walk = &walker->walk;
    uint64_t address = lg_walk_get_address(walk);
    uint32_t table_generation = LG_SHARED(control->table_generation);
    struct cached_code *code =
        &walker->code_cache[address * LG_GOLDEN_RATIO >> (64 - CODE_CACHE_BITS)];
    update_vma(walker);
    if ((code->address != address || code->process != walk->process ||
         code->table_generation != table_generation ||
         is_mapping_replaced(walk, code->mapping_id)) &&
        !look_up_code(walker, code))
        return false;
    code->table_generation = table_generation;
    lg_walk_add_frame(walk, code->code_page, &tables->rules[code->rule % LG_UNWIND_RULES]);
    return walk->status == LG_WALK_IN_PROGRESS;
}

static long continue_walk([[maybe_unused]] uint32_t iteration, struct walker **walker)
{
    /* The verifier requires 0 or 1 from a callback, and does not know a global function's result.
     * Clang does, and would remove the comparison. */
    long can_continue = walk_one_frame(*walker);
    __asm__ volatile("" : "+r"(can_continue));
    return can_continue ? LG_LOOP_CONTINUE : LG_LOOP_BREAK;
}

static __always_inline void walk_user_stack(struct walker *walker, const struct task_struct *task)
{
    struct lg_walk *walk = &walker->walk;
    walker->window_start = NO_WINDOW;
    walker->previous_vma = (struct lg_vma){};
    uint64_t ip = walk->registers[LG_IP];
    if (!task->mm || !ip || is_in_transition(task))
        walk->status = LG_WALK_COMPLETE;
    else if (task->utask->active_uprobe ||
             (walk->trampoline && ip - walk->trampoline < LG_PAGE_SIZE))
        walk->status = LG_WALK_IN_PROBE;
    else
        bpf_loop(LG_MAX_USER_FRAMES + 1, continue_walk, &walker, 0);
}

struct hw_perf_event___throttle {
    uint64_t interrupts;
} __attribute__((preserve_access_index));

struct perf_event___throttle {
    struct hw_perf_event___throttle hw;
} __attribute__((preserve_access_index));

/* What the context pointer of a perf_event program really points to. */
struct bpf_perf_event_data_kern___throttle {
    struct perf_event___throttle *event;
} __attribute__((preserve_access_index));

/* Above perf_event_max_sample_rate, the kernel delivers the sample with `interrupts` at its
 * maximum, and stops the event until the next tick. The event's own count can stop with it, so the
 * interval is measured up to this CPU's next sample. */
static __always_inline void account_throttling(const void *context, uint64_t period_ns,
                                               struct walker *walker,
                                               struct lg_sampler_control *control)
{
    const struct bpf_perf_event_data_kern___throttle *data = context;
    bool is_throttled = BPF_CORE_READ(data, event, hw.interrupts) == UINT64_MAX;
    if (!is_throttled && !walker->throttle_start_ns)
        return;
    uint64_t now_ns = bpf_ktime_get_ns();
    if (walker->throttle_start_ns) {
        uint64_t delay_ns = lg_compute_delta(walker->throttle_start_ns + period_ns, now_ns);
        LG_ATOMIC_ADD(control->throttled_ns,
                      delay_ns < control->tick_ns ? delay_ns : control->tick_ns);
    }
    walker->throttle_start_ns = is_throttled ? now_ns : 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *event)
{
    const struct lg_control *control = lg_get_control();
    struct lg_sampler_control *sampler = get_sampler_control(0);
    struct walker *walker = get_walker(bpf_get_smp_processor_id());
    if (!control || !control->counting || !sampler || !walker)
        return 0;
    const struct task_struct *task = bpf_get_current_task_btf();
    struct lg_thread_record *thread = find_thread(task);
    if (!thread && !is_in_transition(task))
        thread = get_thread(register_sampled_thread(sampler->traces_all_processes));
    if (!thread || !thread->process)
        return 0;
    /* A thread can have both an inherited event and its own. Their periods differ. */
    uint64_t period = event->sample_period;
    if (thread->sample_period && thread->sample_period != period)
        return 0;
    thread->sample_period = period;
    account_throttling(event, period, walker, sampler);

    struct lg_walk *walk = &walker->walk;
    begin_walk(walk, thread);
    long size = bpf_get_stack(event, walk->kernel_frames, sizeof(walk->kernel_frames), 0);
    walk->kernel_depth = size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0;
    walk_user_stack(walker, task);
    if (walk->status == LG_WALK_IN_PROGRESS && defer_walk(walk))
        return 0;
    if (!count_sample(walker, thread))
        LG_ATOMIC_ADD(sampler->dropped, 1);
    return 0;
}

/* Run by user space. It is much faster than reading all of /proc/kallsyms. */
SEC("raw_tp")
int resolve_kernel_symbol([[maybe_unused]] void *context)
{
    static const char format[] = "%ps";
    struct lg_sampler_control *control = get_sampler_control(0);
    if (control)
        bpf_snprintf(control->kernel_name, sizeof(control->kernel_name), format,
                     (__u64 *)&control->kernel_address, sizeof(control->kernel_address));
    return 0;
}
