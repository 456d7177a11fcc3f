/* SPDX-License-Identifier: BSD-2-Clause */
/* The per-process part of -e alloc: its losses, and the cleanup of the map of live heap blocks. */
#include <bpf/bpf.h>
#include <stdlib.h>

#include "counters.h"
#include "engine_bpf.h"
#include "programs.skel.h"

static bool *get_checked_flag(struct counters *counters, const struct lg_process *process)
{
    LG_GROW_TO_INDEX(&counters->is_allocator_checked, process->index);
    return &counters->is_allocator_checked.items[process->index];
}

void counters_check_allocator(void *state, const struct lg_instrumented_process *event)
{
    struct counters *counters = state;
    bool *is_checked = get_checked_flag(counters, event->process);
    if (!counters->layout->tracks_allocations || !event->has_selection || !event->is_ready ||
        *is_checked)
        return;
    *is_checked = true;
    enum lg_allocator_coverage worst = LG_NO_ALLOCATOR;
    LG_FOR_EACH_MAPPING (mapping, event->process)
        worst = LG_MAX(worst, mapping->object->properties.allocator);
    struct lg_registry *registry = counters->context->registry;
    lg_record_loss(registry, LG_LOSS_UNWATCHED_ALLOCATORS, worst != LG_ALLOCATOR_PROBED);
    lg_record_loss(registry, LG_LOSS_LATE_ALLOCATOR_PROBES, event->is_late);
}

void counters_handle_process_exit(void *state, const struct lg_process *process, bool was_examined)
{
    struct counters *counters = state;
    *get_checked_flag(counters, process) = false;
    if (counters->layout->tracks_allocations && !was_examined &&
        !lg_get_process_record(counters->context->arena, process)->can_ptrace_stop)
        lg_record_loss(counters->context->registry, LG_LOSS_LATE_ALLOCATOR_PROBES, 1);
}

struct finished_blocks {
    const struct lg_collector *collector;
    LG_VECTOR(struct lg_heap_block_key) keys;
};

static void collect_finished_block(void *context, const void *key,
                                   [[maybe_unused]] const void *size)
{
    struct finished_blocks *finished = context;
    const struct lg_heap_block_key *block = key;
    if (lg_collector_is_process_finished(finished->collector, (uint32_t)block->process))
        LG_PUSH(&finished->keys, *block);
}

void counters_delete_heap_blocks(const struct counters *counters)
{
    const struct lg_collector *collector = counters->context->collector;
    bool has_finished_process = false;
    for (uint32_t index = 1; index < lg_collector_get_drain(collector).process_count; index++)
        has_finished_process |= lg_collector_is_process_finished(collector, index);
    if (!has_finished_process)
        return;
    const struct bpf_map *map = counters->context->engine->programs->maps.size_of_block;
    struct finished_blocks finished = {.collector = collector};
    lg_error_destroy(lg_bpf_visit_entries(map, collect_finished_block, &finished));
    bpf_map_delete_batch(bpf_map__fd(map), finished.keys.items, &finished.keys.count, nullptr);
    free(finished.keys.items);
}
