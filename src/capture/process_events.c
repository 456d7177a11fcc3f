/* SPDX-License-Identifier: BSD-2-Clause */
/* Handles the registry's events: new and ended processes, and objects that are selected or reused.
 */
#include "state.h"

static bool can_ptrace_stop(const struct lg_capture *capture, const struct lg_process *process)
{
    return lg_get_process_record(capture->context.arena, process)->can_ptrace_stop;
}

static void on_process_added(void *context, const struct lg_process *process,
                             const struct lg_process *parent)
{
    struct lg_capture *capture = context;
    bool is_starting =
        process->origin == LG_ORIGIN_EXEC ||
        (process->origin == LG_ORIGIN_USER_SPACE && capture->scope.attaches_during_startup);
    LG_GROW_TO_INDEX(&capture->processes, process->index);
    *get_instrumentation(capture, process) = (struct instrumentation){
        .is_ready =
            !is_starting || lg_is_system_wide(&capture->scope) || capture->options.no_probes,
        .seen_mapping_generation = LG_NONE,
    };
    if (!parent || !capture->scope.start_ns || can_ptrace_stop(capture, process))
        return;
    /* The child runs at once, and only system-wide links cover it from its first call. */
    LG_FOR_EACH_MAPPING (mapping, process) {
        const struct lg_attachment *attachment = lg_engine_find_attachment(
            capture->context.engine, mapping->object, parent->pid, LG_PLAN_SELECTION);
        if (attachment && attachment->pid)
            lg_record_missed_calls(capture->context.registry, attachment->loaded,
                                   LG_LOSS_LATE_ATTACHES, 1);
    }
}

static bool continues_after_exec(const struct lg_capture *capture, const struct lg_process *process)
{
    struct lg_arena *arena = capture->context.arena;
    for (uint32_t index = lg_arena_get_max_index(arena, LG_POOL_PROCESSES); index; index--) {
        const struct lg_process_record *record = lg_arena_get(arena, LG_ARRAY_PROCESSES, index);
        const struct lg_process *successor =
            lg_registry_get_process(capture->context.registry, index);
        if (LG_SHARED(record->origin) == LG_ORIGIN_EXEC && record->parent == process->index &&
            (pid_t)record->pid == process->pid && !(successor && successor->has_ended))
            return true;
    }
    return false;
}

/* Links belong to a process's first thread and not to its PID, so they outlive an exec by that
 * thread. */
static void detach_dead_links(struct lg_capture *capture, const struct lg_process *process)
{
    struct lg_engine *engine = capture->context.engine;
    bool has_successor = continues_after_exec(capture, process);
    if (has_successor && !lg_get_process_record(&engine->arena, process)->leader_exited)
        return;
    lg_engine_detach(engine, nullptr, process->pid);
    if (has_successor)
        engine->ops->wait_for_detach(engine);
    /* An exec's record is created just before the old one ends, and may have relied on those links.
     */
    const struct lg_process *successor =
        lg_registry_find_process(capture->context.registry, process->pid);
    if (successor)
        get_instrumentation(capture, successor)->seen_mapping_generation = LG_NONE;
}

void record_unseen_loads(struct lg_capture *capture, const struct lg_process *process)
{
    struct instrumentation *state = get_instrumentation(capture, process);
    uint32_t missed_stops =
        LG_SHARED(lg_get_process_record(capture->context.arena, process)->missed_stops);
    /* The dynamic linker reports before and after each change. */
    uint32_t reported_count = (missed_stops - state->seen_missed_stops) / 2;
    uint32_t seen_count = process->mapping_change_count - state->seen_mapping_changes;
    if (reported_count > seen_count && capture->scope.start_ns &&
        !capture->scope.only_explicit_binaries &&
        lg_selection_can_match_libraries(capture->options.selection))
        lg_record_loss(capture->context.registry, LG_LOSS_LATE_ATTACHES,
                       reported_count - seen_count);
    state->seen_missed_stops = missed_stops;
    state->seen_mapping_changes = process->mapping_change_count;
}

static void on_process_ended(void *context, const struct lg_process *process)
{
    struct lg_capture *capture = context;
    const struct instrumentation *state = get_instrumentation(capture, process);
    detach_dead_links(capture, process);
    EACH_FEATURE_WITH (feature, capture, on_process_exit)
        feature->ops->on_process_exit(feature->state, process,
                                      state->seen_mapping_generation != LG_NONE);
    if (!state->is_ready && !process->awaits_exec && capture->scope.start_ns &&
        !can_ptrace_stop(capture, process))
        lg_record_loss(capture->context.registry, LG_LOSS_LATE_ATTACHES, 1);
    record_unseen_loads(capture, process);
}

static void check_object(void *context, struct lg_code_object *object)
{
    struct lg_capture *capture = context;
    if (detach_if_rewritten(capture->file_watch, object))
        capture->context.engine->ops->wait_for_detach(capture->context.engine);
}

static void extend_selection(void *context, const struct lg_code_object *object,
                             bool as_main_executable, lg_u32_vector *elf_functions,
                             lg_u32_vector *pinned_functions)
{
    const struct lg_capture *capture = context;
    EACH_FEATURE_WITH (feature, capture, extend_selection)
        feature->ops->extend_selection(feature->state, object, as_main_executable, elf_functions,
                                       pinned_functions);
}

struct lg_registry_listener get_registry_listener(struct lg_capture *capture)
{
    return (struct lg_registry_listener){capture, check_object, extend_selection, on_process_added,
                                         on_process_ended};
}
