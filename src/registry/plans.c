/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads plans: gives their functions ids, and writes their actions to the arena. */
#include <stdlib.h>

#include "state.h"

static constexpr uint32_t FUNCTIONS_PER_BATCH = 128;

static struct lg_error *add_function(struct lg_registry *registry,
                                     const struct lg_loaded_plan *loaded, uint32_t function_index,
                                     enum lg_probe_state state, uint32_t *id)
{
    struct lg_arena *arena = registry->config.arena;
    const struct lg_planned_function *planned = &loaded->plan->functions.items[function_index];
    uint32_t capacity = arena->arrays[LG_ARRAY_FUNCTIONS].capacity;
    if (registry->functions.count == capacity)
        return lg_error_set_hint(lg_error_create("more than %u functions are selected", capacity),
                                 "select fewer, or raise --max-probes");
    struct lg_traced_function function = {
        .object = loaded->object,
        .elf_function = planned->elf_function,
        .profile_index = intern_planned_function(registry, loaded->object, planned),
        .batch = lg_get_batch(loaded, function_index),
        .state = state,
        .is_untimed = planned->entry != LG_ENTRY_SKIPPED && planned->exit == LG_EXIT_NONE,
    };
    *id = LG_PUSH(&registry->functions, function);
    struct lg_function_record *record = lg_arena_get(arena, LG_ARRAY_FUNCTIONS, *id);
    record->size = lg_elf_get_image(loaded->object->elf)->functions[planned->elf_function].size;
    lg_record_loss(registry, LG_LOSS_SKIPPED_FUNCTIONS, planned->entry == LG_ENTRY_SKIPPED);
    return nullptr;
}

/* A function keeps its id in every plan of its object. */
static struct lg_error *assign_function_ids(struct lg_registry *registry,
                                            struct lg_loaded_plan *loaded,
                                            enum lg_probe_state initial_state)
{
    LG_CLEANUP(lg_map_clear) struct lg_map pinned = {};
    LG_FOR_EACH (elf_function, &loaded->object->pinned_functions)
        *lg_map_get_or_insert(&pinned, *elf_function) = true;
    for (uint32_t index = 0; index < loaded->plan->functions.count; index++) {
        const struct lg_planned_function *planned = &loaded->plan->functions.items[index];
        uint32_t *id = lg_map_get_or_insert(&loaded->object->function_ids, planned->elf_function);
        bool is_pinned = lg_map_get(&pinned, planned->name_source) != LG_NONE;
        if (*id == LG_NONE)
            LG_TRY(add_function(registry, loaded, index,
                                is_pinned ? LG_STATE_PINNED : initial_state, id));
        LG_PUSH(&loaded->function_ids, *id);
    }
    return nullptr;
}

/* On success, `*result` is a copy of `loaded` that has taken its function ids. */
static struct lg_error *install_plan(struct lg_registry *registry, struct lg_loaded_plan *loaded,
                                     enum lg_probe_state initial_state,
                                     struct lg_loaded_plan **result)
{
    struct lg_arena *arena = registry->config.arena;
    const struct lg_plan *plan = loaded->plan;
    bool has_budget = registry->config.options->budget_percent > 0;
    loaded->batch_count =
        has_budget ? LG_MIN(plan->functions.count / FUNCTIONS_PER_BATCH + 1, LG_MAX_BATCHES) : 1;
    loaded->batch_size = plan->functions.count / loaded->batch_count + 1;
    LG_TRY(assign_function_ids(registry, loaded, initial_state));
    LG_TRY(lg_arena_add_actions(arena, plan->actions.items, plan->actions.count,
                                &loaded->first_action));
    for (uint32_t i = 0; i < plan->actions.count; i++) {
        if (plan->actions.items[i].function == LG_NONE)
            continue;
        uint32_t id = loaded->function_ids.items[plan->actions.items[i].function];
        struct lg_action *action = lg_arena_get(arena, LG_ARRAY_ACTIONS, loaded->first_action + i);
        action->function = id;
        if (!lg_has_probes(registry->functions.items[id].state))
            action->condition = 0;
    }
    loaded->index = registry->loaded_plan_count++;
    *result = LG_NEW(struct lg_loaded_plan, 1);
    **result = *loaded;
    return nullptr;
}

struct lg_error *lg_registry_load_plan(struct lg_registry *registry,
                                       const struct lg_plan_request *request,
                                       struct lg_loaded_plan **result)
{
    struct lg_code_object *object = request->object;
    struct lg_loaded_plan loaded = {
        .kind = request->kind,
        .object = object,
        .as_main_executable = request->as_main_executable,
        .plan = lg_plan_create(object->elf, request->elf_functions, &request->options),
        .options = request->options,
    };
    lg_log("planned %u functions of %s", loaded.plan->functions.count, object->path);
    struct lg_error *error = lg_elf_check_not_truncated(object->elf);
    error = error ? error : install_plan(registry, &loaded, request->initial_state, result);
    if (error) {
        lg_plan_destroy(loaded.plan);
        free(loaded.function_ids.items);
        return error;
    }
    LG_PUSH(&registry->plans, *result);
    return nullptr;
}

struct lg_error *lg_registry_load_hooks(struct lg_registry *registry, struct lg_code_object *object)
{
    struct lg_loaded_plan loaded = {
        .kind = LG_PLAN_HOOKS, .object = object, .plan = object->properties.hooks};
    return object->hooks ? nullptr
                         : install_plan(registry, &loaded, LG_STATE_PINNED, &object->hooks);
}
