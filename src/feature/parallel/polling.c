/* SPDX-License-Identifier: BSD-2-Clause */
/* A polling function such as MPI_Test takes a fiftieth of a probe's time, and a program may call it
 * millions of times. It is counted until the argument reader reports that its probes cost too much,
 * and is then muted for the rest of the run. */
#include <string.h>

#include "parallel.h"

/* Mutes the MPI function `name` and its Fortran bindings. */
static void mute_poll(struct parallel *parallel, const char *name)
{
    struct lg_registry *registry = parallel->context->registry;
    LG_FOR_EACH (id, &parallel->poll_function_ids) {
        const struct lg_traced_function *function = lg_registry_get_function(registry, *id);
        if (function->state != LG_STATE_PROBED ||
            strcmp(classify_function(function->object, function->elf_function).name, name) != 0)
            continue;
        lg_registry_set_probe_state(registry, *id, LG_STATE_MUTED_PERMANENTLY);
        lg_mark_missed_calls(registry, *id, "polled too often, and muted");
    }
    lg_record_loss(registry, LG_LOSS_MUTED_POLLS, 1);
}

bool parallel_handle_events(void *state)
{
    struct parallel *parallel = state;
    bool has_muted = false;
    LG_FOR_EACH (id, &parallel->poll_function_ids) {
        const struct lg_traced_function *function =
            lg_registry_get_function(parallel->context->registry, *id);
        const struct lg_mpi_signature *signature =
            lg_shared_array_get(&parallel->reader.signatures, *id);
        if (!LG_SHARED(signature->polls_too_often) || function->state != LG_STATE_PROBED)
            continue;
        mute_poll(parallel, classify_function(function->object, function->elf_function).name);
        has_muted = true;
    }
    struct lg_engine *engine = parallel->context->engine;
    if (has_muted)
        engine->ops->apply_probe_states(engine, (struct lg_probe_update){});
    return false;
}
