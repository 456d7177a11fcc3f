/* SPDX-License-Identifier: BSD-2-Clause */
/* Pins, mutes and adds functions at the user's request. */
#include <stdlib.h>

#include "state.h"

/* The profile also knows functions that were never selected, from call sites and samples. */
static struct lg_code_object *find_elf_function(const struct lg_capture *capture,
                                                uint32_t profile_index, uint32_t *elf_function)
{
    const struct lg_function *function = &capture->context.profile->functions.items[profile_index];
    const char *path = capture->context.profile->objects.items[function->object].path;
    LG_FOR_EACH (object, lg_registry_get_objects(capture->context.registry)) {
        if (!(*object)->elf || (*object)->is_stale ||
            lg_profile_intern_string(capture->context.profile, (*object)->path) != path)
            continue;
        *elf_function = lg_image_find_function(lg_elf_get_image((*object)->elf), function->address);
        if (*elf_function != LG_NONE)
            return *object;
    }
    return nullptr;
}

static int compare_elf_functions(const void *a, const void *b)
{
    return LG_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct lg_error *add_probes(struct lg_capture *capture, struct lg_code_object *object,
                                   const lg_u32_vector *elf_functions)
{
    const struct lg_loaded_plan *sibling = nullptr;
    LG_FOR_EACH (loaded, lg_registry_get_plans(capture->context.registry))
        sibling = (*loaded)->object == object ? *loaded : sibling;
    if (!sibling)
        return lg_error_set_hint(lg_error_create("nothing in %s is probed", object->path),
                                 "start again, and select a function in it with -f");
    struct lg_loaded_plan *addition;
    LG_TRY(load_addition_plan(capture, sibling, elf_functions, &addition));
    lg_record_missed_calls(capture->context.registry, addition, LG_LOSS_ADDED_FUNCTIONS,
                           elf_functions->count);
    for (uint32_t i = 0, count = capture->context.engine->attachments.count; i < count; i++) {
        struct lg_attachment other = capture->context.engine->attachments.items[i];
        if (other.loaded->object == object && other.loaded->kind == LG_PLAN_SELECTION)
            lg_record_failure(capture->context.registry, addition,
                              attach_and_watch(capture->file_watch, addition, other.pid));
    }
    return nullptr;
}

struct lg_error *lg_capture_change_probes(struct lg_capture *capture, uint32_t function,
                                          enum lg_probe_change change, uint32_t *count)
{
    /* Without a budget, one function's exits are planned on another's probes. */
    if (change == LG_CHANGE_MUTE && !capture->budget)
        return lg_error_set_hint(lg_error_create("functions cannot be muted with --budget off"),
                                 "start again with a budget, or with -x");
    uint32_t elf_function;
    struct lg_code_object *object = find_elf_function(capture, function, &elf_function);
    lg_u32_vector elf_functions = {}, unselected = {};
    if (object && change == LG_CHANGE_PIN_CALLEES)
        lg_find_direct_callees(object->elf, elf_function, &elf_functions);
    else if (object)
        LG_PUSH(&elf_functions, elf_function);
    LG_SORT(&elf_functions, compare_elf_functions);
    LG_FOR_EACH (each, &elf_functions) {
        uint32_t id = lg_map_get(&object->function_ids, *each);
        if ((each > elf_functions.items && each[-1] == *each) ||
            (id == LG_NONE && change == LG_CHANGE_MUTE))
            continue;
        ++*count;
        if (id == LG_NONE)
            LG_PUSH(&unselected, *each);
        else
            change_probe_state(capture->context.registry, id,
                               change == LG_CHANGE_MUTE ? LG_STATE_MUTED_PERMANENTLY
                                                        : LG_STATE_PINNED);
    }
    capture->context.engine->ops->apply_probe_states(capture->context.engine,
                                                     (struct lg_probe_update){});
    struct lg_error *error = unselected.count ? add_probes(capture, object, &unselected) : nullptr;
    free(elf_functions.items);
    free(unselected.items);
    return error;
}
