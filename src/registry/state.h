/* SPDX-License-Identifier: BSD-2-Clause */
/* The registry's private state. */
#pragma once

#include "registry.h"

struct lg_registry {
    struct lg_registry_config config;
    lg_code_objects objects;
    lg_loaded_plans plans;
    uint32_t loaded_plan_count; /* hooks included */
    lg_traced_functions functions;
    LG_VECTOR(struct lg_process *) processes; /* by record; nullptr if it has none */
};

/* objects.c */

/* Returns in `object` the file behind a mapping of process `pid`. */
[[nodiscard]] struct lg_error *find_mapped_file(struct lg_registry *registry, pid_t pid,
                                                const struct lg_mapping *mapping,
                                                struct lg_code_object **object);

/* profile_entries.c */

/* Returns the profile's index for a function that has just been planned. */
uint32_t intern_planned_function(struct lg_registry *registry, const struct lg_code_object *object,
                                 const struct lg_planned_function *planned);
