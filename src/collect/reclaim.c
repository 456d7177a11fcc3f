/* SPDX-License-Identifier: BSD-2-Clause */
/* Frees the records of threads and processes that have ended, after their last drain. */
#include "state.h"

void find_finished(struct lg_collector *collector)
{
    uint32_t max_process = lg_arena_get_max_index(collector->config.arena, LG_POOL_PROCESSES);
    LG_GROW_TO_INDEX(&collector->finished_processes, max_process);
    for (uint32_t index = 1; index <= max_process; index++) {
        const struct lg_process *process =
            lg_registry_get_process(collector->config.registry, index);
        collector->finished_processes.items[index] = process && process->has_ended;
    }
    /* A child that was forked before those ended has a record by now, and inherits its parent's
     * mappings. */
    lg_registry_update_processes(collector->config.registry);

    uint32_t max_thread = lg_arena_get_max_index(collector->config.arena, LG_POOL_THREADS);
    LG_GROW_TO_INDEX(&collector->threads, max_thread);
    for (uint32_t index = 1; index <= max_thread; index++) {
        const struct lg_thread_record *thread = get_record(collector, LG_ARRAY_THREADS, index);
        uint32_t process = LG_SHARED(thread->process);
        collector->threads.items[index].is_finished = process && LG_SHARED(thread->ended_ns);
        if (process && process <= max_process && !collector->threads.items[index].is_finished)
            collector->finished_processes.items[process] = false;
    }
    /* A fiber can carry a thread's nodes elsewhere. All of a stack's frames are in one thread's
     * tree. */
    for (uint32_t index = lg_arena_get_max_index(collector->config.arena, LG_POOL_STACKS); index;
         index--) {
        const struct lg_stack *stack = get_record(collector, LG_ARRAY_STACKS, index);
        const struct lg_frame *bottom =
            get_record(collector, LG_ARRAY_FRAMES, LG_SHARED(stack->bottom));
        if (!LG_SHARED(stack->top) || is_stack_finished(collector, stack))
            continue;
        uint32_t thread =
            get_node_thread(collector, get_record(collector, LG_ARRAY_NODES, bottom->node));
        if (thread <= max_thread)
            collector->threads.items[thread].is_finished = false;
    }
}

bool lg_collector_is_thread_finished(const struct lg_collector *collector, uint32_t index)
{
    return index < collector->threads.count && collector->threads.items[index].is_finished;
}

bool lg_collector_is_process_finished(const struct lg_collector *collector, uint32_t index)
{
    return index < collector->finished_processes.count &&
           collector->finished_processes.items[index];
}

bool is_stack_finished(const struct lg_collector *collector, const struct lg_stack *stack)
{
    uint32_t process = LG_SHARED(stack->process);
    return process && (lg_collector_is_thread_finished(collector, LG_SHARED(stack->thread)) ||
                       lg_collector_is_process_finished(collector, process));
}

static void free_stacks(struct lg_collector *collector)
{
    for (uint32_t index = lg_arena_get_max_index(collector->config.arena, LG_POOL_STACKS); index;
         index--) {
        const struct lg_stack *stack = get_record(collector, LG_ARRAY_STACKS, index);
        if (!is_stack_finished(collector, stack))
            continue;
        for (uint32_t frame = stack->bottom, above; frame && consume_frame_visit(collector);
             frame = above) {
            above = ((const struct lg_frame *)get_record(collector, LG_ARRAY_FRAMES, frame))
                        ->callee_frame;
            lg_arena_free(collector->config.arena, LG_POOL_FRAMES, frame);
        }
        struct lg_stack_key key = {stack->process, stack->key};
        if (key.key && collector->config.remove_stack_key)
            collector->config.remove_stack_key(collector->config.context, key);
        lg_arena_free(collector->config.arena, LG_POOL_STACKS, index);
    }
}

/* Roots go last, as they identify the other nodes' threads. */
static void free_nodes(struct lg_collector *collector, bool frees_roots)
{
    for (uint32_t index = collector->nodes.count; index-- > 1;) {
        const struct lg_node_record *node = get_record(collector, LG_ARRAY_NODES, index);
        uint32_t flags = LG_SHARED(node->flags);
        if (!flags || (bool)(flags & LG_NODE_IS_ROOT) != frees_roots)
            continue;
        if (!lg_collector_is_thread_finished(collector, get_node_thread(collector, node)))
            continue;
        collector->nodes.items[index] = (struct node_state){};
        reset_node_counters(collector, index);
        lg_arena_free(collector->config.arena, LG_POOL_NODES, index);
    }
}

void free_finished(struct lg_collector *collector)
{
    bool has_finished_thread = false;
    LG_FOR_EACH (thread, &collector->threads)
        has_finished_thread |= thread->is_finished;
    /* A goroutine's stack goes with its process, which can finish one drain after its threads. */
    free_stacks(collector);
    if (has_finished_thread) {
        free_nodes(collector, false);
        free_nodes(collector, true);
    }
    for (uint32_t index = 1; index < collector->threads.count; index++) {
        if (!collector->threads.items[index].is_finished)
            continue;
        collector->threads.items[index] = (struct thread_state){};
        lg_arena_free(collector->config.arena, LG_POOL_THREADS, index);
    }
    for (uint32_t index = 1; index < collector->finished_processes.count; index++) {
        if (collector->finished_processes.items[index])
            lg_registry_free_process(collector->config.registry, index);
        collector->finished_processes.items[index] = false;
    }
}
