/* SPDX-License-Identifier: BSD-2-Clause */
/* Marks the functions that run from memory in which the kernel places no uprobe: a writable or
 * shared mapping, or an anonymous copy of the file's code. */
#include "state.h"

#define COPIED_REMARK                                                                              \
    "a process runs a copy of its code from anonymous memory, where no probe fires"
#define WRITABLE_REMARK                                                                            \
    "a process maps its code writable or shared, where the kernel places no probe"

static bool has_probe_in(const struct lg_plan *plan, const struct lg_planned_function *function,
                         const struct lg_code_mapping *code)
{
    for (uint32_t i = 0; i < function->probe_count; i++) {
        const struct lg_probe *probe =
            &plan->probes.items[plan->probe_indices.items[function->first_probe + i]];
        if (probe->file_offset - code->file_offset < code->end - code->start)
            return true;
    }
    return false;
}

static void mark_functions_in(struct lg_registry *registry, const struct lg_code_mapping *code,
                              const char *remark)
{
    LG_FOR_EACH (each, lg_registry_get_plans(registry)) {
        const struct lg_loaded_plan *loaded = *each;
        if (loaded->object != code->object)
            continue;
        for (uint32_t index = 0; index < loaded->function_ids.count; index++)
            if (has_probe_in(loaded->plan, &loaded->plan->functions.items[index], code))
                lg_record_loss(
                    registry, LG_LOSS_UNREACHABLE_FUNCTIONS,
                    lg_mark_missed_calls(registry, loaded->function_ids.items[index], remark));
    }
}

void mark_unreachable_code(struct lg_capture *capture, pid_t pid, bool has_new_probes)
{
    LG_CLEANUP(lg_mappings_clear) lg_mappings mappings = {};
    lg_error_destroy(lg_process_get_mappings(pid, &mappings));
    LG_FOR_EACH (mapping, &mappings) {
        /* Probes that were placed before a mapping became writable go on firing. */
        if (!mapping->copied_from && !(mapping->is_writable_or_shared && has_new_probes))
            continue;
        struct lg_code_mapping code;
        lg_error_destroy(
            lg_registry_resolve_mapping(capture->context.registry, pid, mapping, &code));
        if (code.object)
            mark_functions_in(capture->context.registry, &code,
                              mapping->copied_from ? COPIED_REMARK : WRITABLE_REMARK);
    }
}

void recheck_unreachable_code(struct lg_capture *capture)
{
    LG_FOR_EACH_PROCESS (process, capture->context.registry)
        if (get_instrumentation(capture, process)->is_ready && !process->awaits_exec &&
            lg_registry_get_plans(capture->context.registry)->count)
            mark_unreachable_code(capture, process->pid,
                                  capture->context.engine->generation !=
                                      capture->checked_generation);
    capture->checked_generation = capture->context.engine->generation;
}
