/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides which links one process gets. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

/* A program and its dynamic linker. */
static constexpr uint32_t OBJECTS_AT_EXEC = 2;

/* The properties of a process that its plans and links depend on. */
struct process_properties {
    struct lg_object_properties all;
    bool has_shadow_stack; /* or it is about to */
    bool is_late;          /* it may have run the code that is about to be probed */
};

static struct lg_object_properties combine_properties(const struct lg_process *process)
{
    struct lg_object_properties all = {};
    LG_FOR_EACH_MAPPING (mapping, process) {
        const struct lg_object_properties *properties = &mapping->object->properties;
        all.uses_nonlocal_jumps |= properties->uses_nonlocal_jumps;
        all.uses_fork |= properties->uses_fork;
        all.uses_dlopen |= properties->uses_dlopen;
        all.uses_exec |= properties->uses_exec;
        all.uses_ptrace |= properties->uses_ptrace;
    }
    return all;
}

static struct lg_error *attach_hooks(struct lg_capture *capture, const struct lg_process *process,
                                     struct lg_code_object *object, bool *has_attached)
{
    if (get_instrumentation(capture, process)->leader_exited ||
        !object->properties.hooks->probes.count ||
        lg_engine_find_attachment(capture->context.engine, object, process->pid, LG_PLAN_HOOKS))
        return nullptr;
    LG_TRY(lg_registry_load_hooks(capture->context.registry, object));
    *has_attached = true;
    return attach_and_watch(capture->file_watch, object->hooks, process->pid);
}

/* The dynamic linker is hooked before the final read of the mappings, so that no load is missed. */
static struct lg_error *hook_dynamic_linker(struct lg_capture *capture, struct lg_process *process)
{
    bool has_attached = true;
    while (has_attached) {
        has_attached = false;
        get_instrumentation(capture, process)->seen_mapping_generation =
            LG_SHARED(lg_get_process_record(capture->context.arena, process)->mapping_generation);
        LG_TRY(lg_registry_read_mappings(capture->context.registry, process));
        struct lg_object_properties all = combine_properties(process);
        /* The C library loads code too, and dlsym can find dlopen. */
        bool may_load = all.uses_dlopen || all.uses_nonlocal_jumps ||
                        lg_registry_may_select_libraries(capture->context.registry);
        bool needs_hook = !get_instrumentation(capture, process)->is_ready ||
                          (!capture->options.plan_only && may_load);
        LG_FOR_EACH_MAPPING (mapping, process)
            if (needs_hook && mapping->object->properties.has_load_hook)
                LG_TRY(attach_hooks(capture, process, mapping->object, &has_attached));
    }
    return nullptr;
}

static bool has_loaded_libraries(const struct lg_capture *capture, const struct lg_process *process)
{
    const struct lg_code_object *linker = nullptr;
    uint32_t object_count = 0;
    const struct lg_code_object *previous = nullptr;
    LG_FOR_EACH_MAPPING (mapping, process) {
        if (mapping->object->properties.has_load_hook && !mapping->is_executable)
            linker = mapping->object;
        object_count += mapping->object != previous;
        previous = mapping->object;
    }
    const struct lg_process_record *record = lg_get_process_record(capture->context.arena, process);
    if (!linker || LG_SHARED(record->linker_notifications) >=
                       (linker->dynamic_linker == LG_GLIBC_DYNAMIC_LINKER ? 2 : 1))
        return true;
    /* A process that is not held may have made its reports before the hook was attached. */
    return !record->can_ptrace_stop &&
           (object_count > OBJECTS_AT_EXEC || linker->dynamic_linker == LG_MUSL_DYNAMIC_LINKER);
}

/* A link for one process misses its children's first calls, and all calls once its first thread has
 * exited. A system-wide link misses neither, and affects no others while only traced processes run
 * the program. */
static bool should_share_links(const struct lg_capture *capture, const struct lg_process *process,
                               const struct lg_code_mapping *mapping,
                               const struct process_properties *properties)
{
    bool misses_children =
        (properties->all.uses_fork || properties->all.uses_ptrace) &&
        capture->options.follow_children &&
        (!lg_get_process_record(capture->context.arena, process)->can_ptrace_stop ||
         properties->all.uses_ptrace);
    if (!(misses_children || get_instrumentation(capture, process)->leader_exited))
        return false;
    LG_FOR_EACH (attachment, &capture->context.engine->attachments)
        if (attachment->loaded->object == mapping->object &&
            attachment->loaded->kind == LG_PLAN_SELECTION)
            return false;
    return may_share_links(capture, mapping);
}

/* Whether a probe on a call instruction could meet a shadow stack, to which the kernel does not
 * push. `is_shared` says that the link is for every process. */
static bool may_use_shadow_stack(const struct lg_capture *capture, const struct lg_process *process,
                                 const struct process_properties *properties, bool is_shared)
{
    /* A link outlives exec, and reaches the next program before its environment can be read. */
    bool reaches_others =
        is_shared || (properties->all.uses_exec &&
                      !lg_get_process_record(capture->context.arena, process)->can_ptrace_stop);
    return properties->has_shadow_stack || (reaches_others && lg_system_has_shadow_stacks());
}

/* glibc turns a shadow stack on only once the libraries are loaded, and only if it is asked to. */
static bool requests_shadow_stack(pid_t pid)
{
    LG_AUTO_FREE char *tunables = lg_process_get_variable(pid, "GLIBC_TUNABLES");
    return tunables && strcasestr(tunables, "shstk");
}

/* The links of an earlier program of this process, which had no shadow stack, may probe calls. */
static void detach_call_probes(struct lg_capture *capture, const struct lg_process *process)
{
    bool has_call_probes = false;
    LG_FOR_EACH (attachment, &capture->context.engine->attachments)
        has_call_probes |= attachment->pid == process->pid &&
                           attachment->loaded->kind != LG_PLAN_HOOKS &&
                           !attachment->loaded->options.avoid_calls;
    if (!has_call_probes)
        return;
    lg_engine_detach(capture->context.engine, nullptr, process->pid);
    capture->context.engine->ops->wait_for_detach(capture->context.engine);
}

static struct lg_error *probe_mapping(struct lg_capture *capture, const struct lg_process *process,
                                      const struct lg_code_mapping *mapping,
                                      const struct process_properties *properties)
{
    if (lg_is_system_wide(&capture->scope) ||
        !lg_registry_select(capture->context.registry, mapping->object, mapping->is_executable)
             ->count)
        return nullptr;
    const struct lg_attachment *attachment = lg_engine_find_attachment(
        capture->context.engine, mapping->object, process->pid, LG_PLAN_SELECTION);
    const struct instrumentation *state = get_instrumentation(capture, process);
    if (attachment) {
        if (attachment->pid && state->leader_exited)
            handle_leader_exit(capture, process, mapping);
        return nullptr;
    }
    bool is_shared = should_share_links(capture, process, mapping, properties);
    struct lg_loaded_plan *loaded;
    LG_TRY(get_selection_plan(capture, mapping->object, mapping->is_executable,
                              may_use_shadow_stack(capture, process, properties, is_shared),
                              &loaded));
    if (capture->options.plan_only)
        return nullptr;
    if (state->leader_exited && !is_shared)
        return lg_error_set_hint(
            lg_error_create("cannot probe %s in process %d, as its first thread has exited",
                            mapping->object->path, process->pid),
            "the kernel can then only probe all processes: use -b with that file");
    if (properties->is_late)
        lg_record_missed_calls(capture->context.registry, loaded, LG_LOSS_LATE_ATTACHES,
                               process->origin != LG_ORIGIN_FORK || state->seen_mapping_generation);
    LG_TRY(attach_and_watch(capture->file_watch, loaded, is_shared ? 0 : process->pid));
    LG_FOR_EACH (addition, lg_registry_get_plans(capture->context.registry))
        if ((*addition)->object == mapping->object && (*addition)->kind == LG_PLAN_ADDITION)
            LG_TRY(attach_and_watch(capture->file_watch, *addition, is_shared ? 0 : process->pid));
    return nullptr;
}

static struct lg_error *attach_probes(struct lg_capture *capture, const struct lg_process *process,
                                      const struct process_properties *properties)
{
    /* Hooks go first: on one instruction, the kernel runs the older link last. */
    bool has_attached, has_selection = lg_is_system_wide(&capture->scope);
    LG_FOR_EACH_MAPPING (mapping, process)
        has_selection |=
            lg_registry_select(capture->context.registry, mapping->object, mapping->is_executable)
                ->count > 0;
    bool is_accepted = true;
    EACH_FEATURE_WITH (feature, capture, accepts_process)
        is_accepted &= feature->ops->accepts_process(feature->state, process);
    has_selection &= is_accepted;
    LG_FOR_EACH_MAPPING (mapping, process)
        if (has_selection && !capture->options.plan_only &&
            (properties->all.uses_nonlocal_jumps ||
             mapping->object->properties.always_needs_hooks ||
             mapping->object->selection[false].count))
            LG_TRY(attach_hooks(capture, process, mapping->object, &has_attached));
    LG_FOR_EACH_MAPPING (mapping, process)
        if (is_accepted)
            LG_TRY(probe_mapping(capture, process, mapping, properties));
    struct lg_instrumented_process event = {process,
                                            get_instrumentation(capture, process)->is_ready,
                                            has_selection, properties->is_late};
    EACH_FEATURE_WITH (feature, capture, on_process_instrumented)
        feature->ops->on_process_instrumented(feature->state, &event);
    if (process->has_unprobeable_mapping)
        mark_unreachable_code(capture, process->pid, true);
    return nullptr;
}

struct lg_error *instrument_process(struct lg_capture *capture, struct lg_process *process)
{
    struct instrumentation *state = get_instrumentation(capture, process);
    struct lg_process_record *record = lg_get_process_record(capture->context.arena, process);
    if (capture->options.no_probes)
        return nullptr;
    struct lg_process_status status;
    LG_TRY(lg_process_get_status(process->pid, &status));
    status.leader_exited |= record->leader_exited;
    if (status.leader_exited && !state->leader_exited && combine_properties(process).uses_dlopen &&
        lg_selection_can_match_libraries(capture->options.selection))
        lg_record_loss(capture->context.registry, LG_LOSS_UNWATCHED_PROCESSES, 1);
    state->leader_exited = status.leader_exited;
    bool has_shadow_stack = status.has_shadow_stack || requests_shadow_stack(process->pid);
    if (has_shadow_stack)
        detach_call_probes(capture, process);
    LG_TRY(hook_dynamic_linker(capture, process));
    state->is_ready = state->is_ready || has_loaded_libraries(capture, process);
    /* A held process gets each object's probes before it is relocated. */
    if (!state->is_ready && !record->can_ptrace_stop)
        return nullptr;
    uint32_t missed_stops = LG_SHARED(record->missed_stops);
    struct process_properties properties = {
        .all = combine_properties(process),
        .has_shadow_stack = has_shadow_stack,
        .is_late = capture->scope.start_ns &&
                   (!record->can_ptrace_stop || missed_stops != state->seen_missed_stops),
    };
    record_unseen_loads(capture, process);
    state->needs_ptrace = state->is_ready && properties.all.uses_ptrace;
    if (state->needs_ptrace)
        record->can_ptrace_stop = false;
    return attach_probes(capture, process, &properties);
}
