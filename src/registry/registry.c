/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates and destroys the registry, and gives read access to its lists. */
#include <stdlib.h>
#include <unistd.h>

#include "state.h"

struct lg_registry *lg_registry_create(const struct lg_registry_config *config)
{
    struct lg_registry *registry = LG_NEW(struct lg_registry, 1);
    registry->config = *config;
    LG_PUSH(&registry->functions,
            (struct lg_traced_function){.profile_index = LG_NONE, .state = LG_STATE_PINNED});
    return registry;
}

static void destroy_object(struct lg_code_object *object)
{
    free(object->hooks);
    lg_plan_destroy(object->properties.hooks);
    lg_map_clear(&object->function_ids);
    lg_map_clear(&object->site_indices);
    lg_elf_destroy(object->elf);
    free(object->selection[0].items);
    free(object->selection[1].items);
    free(object->pinned_functions.items);
    free(object->path);
    close(object->fd);
    free(object);
}

void lg_registry_destroy(struct lg_registry *registry)
{
    if (!registry)
        return;
    LG_FOR_EACH (process, &registry->processes) {
        if (*process)
            free((*process)->mappings.items);
        free(*process);
    }
    LG_FOR_EACH (loaded, &registry->plans) {
        lg_plan_destroy((*loaded)->plan);
        free((*loaded)->function_ids.items);
        free(*loaded);
    }
    LG_FOR_EACH (object, &registry->objects)
        destroy_object(*object);
    free(registry->processes.items);
    free(registry->plans.items);
    free(registry->objects.items);
    free(registry->functions.items);
    free(registry);
}

const lg_code_objects *lg_registry_get_objects(const struct lg_registry *registry)
{
    return &registry->objects;
}

const lg_loaded_plans *lg_registry_get_plans(const struct lg_registry *registry)
{
    return &registry->plans;
}

const lg_traced_functions *lg_registry_get_functions(const struct lg_registry *registry)
{
    return &registry->functions;
}

const struct lg_traced_function *lg_registry_get_function(const struct lg_registry *registry,
                                                          uint32_t id)
{
    return id >= LG_FIRST_FUNCTION_ID && id < registry->functions.count
               ? &registry->functions.items[id]
               : nullptr;
}

void lg_registry_set_probe_state(struct lg_registry *registry, uint32_t id,
                                 enum lg_probe_state state)
{
    registry->functions.items[id].state = state;
}
