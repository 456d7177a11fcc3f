/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the time so far of the calls that are still open. Probes change a stack while it is read, so
 * an inconsistent read always results in less time, which the next drain corrects. */
#include "state.h"

static constexpr int MAX_READ_ATTEMPTS = 64;

/* A stack's clocks, at its last event and now. */
struct clocks {
    uint64_t last_ns, last_raw_ns;
    uint64_t idle_ns, idle_raw_ns;
    uint32_t top;
    bool has_counters;
};

static uint64_t get_end_ns(struct lg_collector *collector, const struct lg_stack *stack)
{
    const struct lg_thread_record *thread = get_record(collector, LG_ARRAY_THREADS, stack->thread);
    const struct lg_process_record *process =
        get_record(collector, LG_ARRAY_PROCESSES, stack->process);
    uint64_t ended_ns = stack->thread ? thread->ended_ns : process->ended_ns;
    return ended_ns ? LG_MIN(ended_ns, collector->now_ns) : collector->now_ns;
}

static struct clocks read_clocks(struct lg_collector *collector, uint32_t index,
                                 struct stack_counters *counters)
{
    const struct lg_stack *stack = get_record(collector, LG_ARRAY_STACKS, index);
    uint64_t end_ns = get_end_ns(collector, stack);
    struct clocks clocks = {};
    for (int attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
        uint64_t sequence = LG_SHARED(stack->sequence);
        clocks = (struct clocks){LG_SHARED(stack->clock_ns),
                                 LG_SHARED(stack->last_ns),
                                 0,
                                 0,
                                 LG_SHARED(stack->top),
                                 false};
        int64_t debt_ns = LG_SHARED(stack->pending_overhead_ns);
        if (collector->counter_count)
            read_stack_counters(collector, index, end_ns, counters);
        LG_BARRIER();
        if (sequence % 2 || sequence != LG_SHARED(stack->sequence))
            continue;
        clocks.idle_raw_ns = end_ns > clocks.last_raw_ns ? end_ns - clocks.last_raw_ns : 0;
        clocks.idle_ns = lg_subtract_overhead(clocks.idle_raw_ns, debt_ns);
        clocks.has_counters = collector->counter_count;
        break;
    }
    return clocks;
}

static bool read_frame(const struct lg_frame *shared, struct lg_frame *frame)
{
    uint64_t raw_start_ns = LG_SHARED(shared->raw_start_ns);
    LG_BARRIER();
    *frame = *shared;
    LG_BARRIER();
    return raw_start_ns && raw_start_ns == LG_SHARED(shared->raw_start_ns);
}

static void add_time(struct lg_collector *collector, uint32_t node, enum lg_metric metric,
                     uint64_t ns, uint64_t raw_ns)
{
    if (!node || node >= collector->nodes.count)
        return;
    collector->nodes.items[node].current[metric] += ns;
    collector->nodes.items[node]
        .current[metric == LG_TOTAL_NS ? LG_RAW_TOTAL_NS : LG_RAW_SELF_NS] += raw_ns;
}

/* The innermost frames may have ended unseen. They get no time past the last event. */
static uint64_t find_first_open_position(struct lg_collector *collector, uint32_t top,
                                         bool has_new_mutings)
{
    uint64_t position = 0;
    struct lg_frame frame;
    for (; top && consume_frame_visit(collector) &&
           read_frame(get_record(collector, LG_ARRAY_FRAMES, top), &frame);
         top = frame.caller_frame) {
        const struct lg_function_record *function =
            get_record(collector, LG_ARRAY_FUNCTIONS, frame.function);
        uint32_t flags =
            has_new_mutings ? lg_get_effective_frame_flags(frame.flags, function) : frame.flags;
        if (flags & (LG_FRAME_EXIT_UNPROBED | LG_FRAME_TAIL_JUMPED))
            position = frame.frame_key + 1;
        else if (frame.frame_key >= position && !(position && frame.flags & LG_FRAME_LAST_CALL))
            break;
        else
            position = LG_MAX(position, frame.frame_key + 1);
    }
    return position;
}

static void add_stack(struct lg_collector *collector, const struct lg_stack *stack,
                      uint32_t stack_index)
{
    struct stack_counters counters;
    struct clocks clocks = read_clocks(collector, stack_index, &counters);
    uint64_t open_position = find_first_open_position(
        collector, clocks.top,
        stack->seen_mute_generation != collector->config.arena->control->mute_generation);
    bool is_final = collector->is_final || is_stack_finished(collector, stack);
    uint32_t innermost = 0;
    struct lg_frame frame;
    for (uint32_t index = clocks.top ? LG_SHARED(stack->bottom) : 0;
         index && consume_frame_visit(collector) &&
         read_frame(get_record(collector, LG_ARRAY_FRAMES, index), &frame) &&
         frame.raw_start_ns <= clocks.last_raw_ns && frame.start_ns <= clocks.last_ns;
         index = frame.callee_frame) {
        bool is_surely_open = frame.frame_key >= open_position;
        if (!lg_registry_get_function(collector->config.registry, frame.function))
            break;
        LG_GROW_TO_INDEX(&collector->open_until_ns, frame.function);
        uint64_t *open_until_ns = &collector->open_until_ns.items[frame.function];
        *open_until_ns = is_final ? UINT64_MAX : LG_MAX(*open_until_ns, collector->now_ns);
        if (!(frame.flags & LG_FRAME_RECURSIVE))
            add_time(collector, frame.node, LG_TOTAL_NS,
                     clocks.last_ns + (is_surely_open ? clocks.idle_ns : 0) - frame.start_ns,
                     clocks.last_raw_ns + (is_surely_open ? clocks.idle_raw_ns : 0) -
                         frame.raw_start_ns);
        if (clocks.has_counters && !(frame.flags & LG_FRAME_RECURSIVE))
            add_open_counters(collector, &counters, index, &frame, is_surely_open);
        if (is_surely_open && (is_final || index == clocks.top))
            innermost = frame.node;
        if (!is_surely_open && is_final) {
            struct lg_function_record *function =
                get_record(collector, LG_ARRAY_FUNCTIONS, frame.function);
            lg_mark_unseen_exit(frame.flags, function,
                                get_record(collector, LG_ARRAY_NODES, frame.node));
            lg_record_loss(collector->config.registry, (enum lg_loss_kind)LG_DROP_EXIT, 1);
        }
        if (index == clocks.top)
            break;
    }
    add_time(collector, innermost, LG_SELF_NS, clocks.idle_ns, clocks.idle_raw_ns);
    if (clocks.has_counters)
        add_pending_counters(collector, &counters, innermost);
}

void add_open_calls(struct lg_collector *collector)
{
    for (uint32_t index = lg_arena_get_max_index(collector->config.arena, LG_POOL_STACKS); index;
         index--) {
        const struct lg_stack *stack = get_record(collector, LG_ARRAY_STACKS, index);
        if (LG_SHARED(stack->process))
            add_stack(collector, stack, index);
    }
}

bool lg_collector_has_open_call(const struct lg_collector *collector, uint32_t id)
{
    return id < collector->open_until_ns.count &&
           collector->open_until_ns.items[id] >= collector->now_ns;
}
