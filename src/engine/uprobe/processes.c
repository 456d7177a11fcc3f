/* SPDX-License-Identifier: BSD-2-Clause */
/* Changes the BPF maps that find a process's record and a parked stack. */
#include <bpf/bpf.h>

#include "programs.skel.h"
#include "state.h"

void end_process_record(struct lg_engine *engine, uint32_t index)
{
    int map_fd = bpf_map__fd(engine->programs->maps.process_of_pid);
    struct lg_process_record *record = lg_arena_get(&engine->arena, LG_ARRAY_PROCESSES, index);
    uint32_t current_index;
    if (bpf_map_lookup_elem(map_fd, &record->pid, &current_index) == 0 && current_index == index &&
        bpf_map_delete_elem(map_fd, &record->pid) == 0)
        record->ended_ns = lg_get_monotonic_ns();
}

struct lg_error *add_process_record(struct lg_engine *engine, pid_t pid, bool can_ptrace_stop)
{
    int map_fd = bpf_map__fd(engine->programs->maps.process_of_pid);
    uint32_t key = (uint32_t)pid, index;
    if (bpf_map_lookup_elem(map_fd, &key, &index) == 0)
        return nullptr;
    index = lg_arena_allocate(&engine->arena, LG_POOL_PROCESSES);
    if (!index)
        return lg_error_set_hint(
            lg_error_create("cannot trace more than %u processes at once",
                            engine->arena.arrays[LG_ARRAY_PROCESSES].capacity - 1),
            "raise --max-threads");
    struct lg_process_record *record = lg_arena_get(&engine->arena, LG_ARRAY_PROCESSES, index);
    record->pid = key;
    record->can_ptrace_stop = can_ptrace_stop;
    record->origin = LG_ORIGIN_USER_SPACE;
    /* The fork tracepoint may have added a record since the lookup. */
    if (bpf_map_update_elem(map_fd, &key, &index, BPF_NOEXIST) != 0)
        record->ended_ns = lg_get_monotonic_ns();
    /* No tracepoint reports an exit that began earlier, and the next user of the PID would get the
     * record. */
    else if (lg_process_is_exiting(pid))
        end_process_record(engine, index);
    return nullptr;
}

void remove_stack_key(struct lg_engine *engine, struct lg_stack_key key)
{
    bpf_map_delete_elem(bpf_map__fd(engine->programs->maps.stack_of_key), &key);
}
