/* SPDX-License-Identifier: BSD-2-Clause */
/* System-wide links (pid 0). One is used only while every process that runs the executable is
 * traced. A hit from an untraced process replaces it with per-process links. */
#include <stdlib.h>

#include "state.h"

bool may_share_links(const struct lg_capture *capture, const struct lg_code_mapping *mapping)
{
    if (!mapping->is_executable || capture->context.arena->control->saw_untraced_process)
        return false;
    lg_pids running = {};
    lg_process_find_by_executable(mapping->object->fd, &running);
    bool are_all_traced = true;
    LG_FOR_EACH (pid, &running)
        are_all_traced &= lg_registry_find_process(capture->context.registry, *pid) != nullptr;
    free(running.items);
    return are_all_traced;
}

void handle_leader_exit(struct lg_capture *capture, const struct lg_process *process,
                        const struct lg_code_mapping *mapping)
{
    struct lg_loaded_plan *loaded =
        lg_engine_find_attachment(capture->context.engine, mapping->object, process->pid,
                                  LG_PLAN_SELECTION)
            ->loaded;
    bool is_shared = may_share_links(capture, mapping);
    LG_FOR_EACH (other, &capture->context.engine->attachments)
        is_shared &= other->loaded->object != mapping->object ||
                     other->loaded->kind == LG_PLAN_HOOKS ||
                     (other->loaded == loaded && other->pid == process->pid);
    /* A trace event's probes stop at once, and a multi link's when it is next replaced. */
    lg_record_missed_calls(capture->context.registry, loaded, LG_LOSS_FAILED_ATTACHES,
                           !is_shared || capture->context.engine->needs_leader);
    if (!is_shared)
        return;
    lg_record_failure(capture->context.registry, loaded,
                      attach_and_watch(capture->file_watch, loaded, 0));
    lg_engine_detach(capture->context.engine, mapping->object, process->pid);
}

static void attach_to_each_process(struct lg_capture *capture, struct lg_loaded_plan *loaded)
{
    LG_FOR_EACH_PROCESS (process, capture->context.registry) {
        struct lg_process_status status;
        if (!lg_process_maps_object(process, loaded->object))
            continue;
        struct lg_error *error = lg_process_get_status(process->pid, &status);
        lg_record_missed_calls(capture->context.registry, loaded, LG_LOSS_FAILED_ATTACHES,
                               !error && status.leader_exited);
        error = error ? error : attach_and_watch(capture->file_watch, loaded, process->pid);
        lg_record_failure(capture->context.registry, loaded, error);
    }
}

void narrow_shared_links(struct lg_capture *capture)
{
    LG_FOR_EACH (object, lg_registry_get_objects(capture->context.registry)) {
        if (!lg_engine_find_attachment(capture->context.engine, *object, 0, LG_PLAN_SELECTION))
            continue;
        for (uint32_t i = 0, count = capture->context.engine->attachments.count; i < count; i++) {
            struct lg_attachment shared = capture->context.engine->attachments.items[i];
            if (!shared.pid && shared.loaded->object == *object)
                attach_to_each_process(capture, shared.loaded);
        }
        lg_engine_detach(capture->context.engine, *object, 0);
    }
}
