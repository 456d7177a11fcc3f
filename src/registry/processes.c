/* SPDX-License-Identifier: BSD-2-Clause */
/* The traced processes, which follow the arena's process records. */
#include <stdlib.h>

#include "state.h"

struct lg_process *lg_registry_get_process(const struct lg_registry *registry, uint32_t index)
{
    return index < registry->processes.count ? registry->processes.items[index] : nullptr;
}

struct lg_process *lg_registry_get_next_process(const struct lg_registry *registry, uint32_t index)
{
    while (++index < registry->processes.count)
        if (registry->processes.items[index] && !registry->processes.items[index]->has_ended)
            return registry->processes.items[index];
    return nullptr;
}

struct lg_process *lg_registry_find_process(const struct lg_registry *registry, pid_t pid)
{
    LG_FOR_EACH_PROCESS (process, registry)
        if (process->pid == pid &&
            !LG_SHARED(lg_get_process_record(registry->config.arena, process)->ended_ns))
            return process;
    return nullptr;
}

/* Returns the process of record `index`, and adds it if the record is new and complete. */
static struct lg_process *add_process(struct lg_registry *registry, uint32_t index)
{
    struct lg_arena *arena = registry->config.arena;
    if (!index || index >= arena->arrays[LG_ARRAY_PROCESSES].capacity)
        return nullptr;
    LG_GROW_TO_INDEX(&registry->processes, index);
    const struct lg_process_record *record = lg_arena_get(arena, LG_ARRAY_PROCESSES, index);
    enum lg_process_origin origin = LG_SHARED(record->origin);
    if (registry->processes.items[index] || origin == LG_ORIGIN_NONE)
        return registry->processes.items[index];
    struct lg_process *process = registry->processes.items[index] = LG_NEW(struct lg_process, 1);
    *process = (struct lg_process){.index = index,
                                   .pid = (pid_t)record->pid,
                                   .origin = origin,
                                   .awaits_exec =
                                       origin == LG_ORIGIN_USER_SPACE && record->can_ptrace_stop};
    const struct lg_process *parent =
        origin == LG_ORIGIN_FORK ? add_process(registry, record->parent) : nullptr;
    if (parent && parent != process)
        LG_FOR_EACH_MAPPING (mapping, parent)
            LG_PUSH(&process->mappings, *mapping);
    const struct lg_registry_listener *listener = &registry->config.listener;
    if (listener->on_process_added)
        listener->on_process_added(listener->context, process, parent);
    return process;
}

void lg_registry_update_processes(struct lg_registry *registry)
{
    const struct lg_registry_listener *listener = &registry->config.listener;
    uint32_t max_index = lg_arena_get_max_index(registry->config.arena, LG_POOL_PROCESSES);
    for (uint32_t index = 1; index <= max_index; index++)
        add_process(registry, index);
    LG_FOR_EACH_PROCESS (process, registry) {
        process->has_ended =
            LG_SHARED(lg_get_process_record(registry->config.arena, process)->ended_ns);
        if (process->has_ended && listener->on_process_ended)
            listener->on_process_ended(listener->context, process);
    }
}

void lg_registry_free_process(struct lg_registry *registry, uint32_t index)
{
    free(registry->processes.items[index]->mappings.items);
    free(LG_MOVE(registry->processes.items[index]));
    lg_arena_free(registry->config.arena, LG_POOL_PROCESSES, index);
}
