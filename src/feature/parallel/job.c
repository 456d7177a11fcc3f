/* SPDX-License-Identifier: BSD-2-Clause */
/* With --mpi or --omp, -b selects the processes that run a file, now or later. The runtimes'
 * libraries are then probed in those processes only, and not system-wide. */
#include <bpf/bpf.h>
#include <stdlib.h>

#include "parallel.h"

static struct lg_error *add_running_processes(struct parallel *parallel,
                                              const struct lg_code_object *program)
{
    struct lg_engine *engine = parallel->context->engine;
    struct lg_registry *registry = parallel->context->registry;
    lg_pids pids = {};
    lg_process_find_by_executable(program->fd, &pids);
    struct lg_error *error = nullptr;
    LG_FOR_EACH (pid, &pids) {
        if (error || lg_registry_find_process(registry, *pid))
            continue;
        error = engine->ops->add_process(engine, *pid, false);
        lg_registry_update_processes(registry);
        parallel->has_joined = true;
    }
    free(pids.items);
    return error;
}

/* Clears the flag that BPF sets when `program` is executed. Returns false if the map is full. */
static bool watch_program(const struct parallel *parallel, const struct lg_code_object *program)
{
    return bpf_map_update_elem(parallel->reader.watched_programs_fd,
                               &(uint64_t){program->status.st_ino}, &(uint32_t){false},
                               BPF_ANY) == 0;
}

static bool was_executed(const struct parallel *parallel, const struct lg_code_object *program)
{
    uint32_t flag = false;
    return bpf_map_lookup_elem(parallel->reader.watched_programs_fd,
                               &(uint64_t){program->status.st_ino}, &flag) == 0 &&
           flag;
}

struct lg_error *parallel_join_job(struct parallel *parallel, struct lg_trace_scope *scope)
{
    if (!(parallel->options->mpi || parallel->options->omp) || !lg_is_system_wide(scope))
        return nullptr;
    scope->has_processes = true;
    if (scope->cgroup_fd >= 0)
        return nullptr;
    parallel->joins_job = scope->attaches_during_startup = true;
    /* The patterns apply to every file that the job's processes map. */
    scope->only_explicit_binaries = false;
    LG_FOR_EACH (entry, lg_registry_get_objects(parallel->context->registry)) {
        const struct lg_code_object *object = *entry;
        if (!object->is_explicit_binary)
            continue;
        if (lg_elf_get_image(object->elf)->soname[0])
            return lg_error_set_hint(lg_error_create_usage("%s is a library", object->path),
                                     "with --mpi or --omp, give -b the job's executable");
        if (!watch_program(parallel, object))
            return lg_error_set_hint(
                lg_error_create_usage("with --mpi or --omp, -b takes at most %u files",
                                      MAX_WATCHED_PROGRAMS),
                "launch the job under livegrind, or select it with --cgroup");
        LG_TRY(add_running_processes(parallel, object));
    }
    return nullptr;
}

void parallel_find_processes(void *state)
{
    struct parallel *parallel = state;
    const lg_code_objects *objects = lg_registry_get_objects(parallel->context->registry);
    for (uint32_t i = 0; parallel->joins_job && i < objects->count; i++) {
        const struct lg_code_object *object = objects->items[i];
        if (!object->is_explicit_binary || !was_executed(parallel, object))
            continue;
        watch_program(parallel, object);
        lg_record_failure(parallel->context->registry, nullptr,
                          add_running_processes(parallel, object));
    }
}

bool parallel_awaits_processes(void *state)
{
    const struct parallel *parallel = state;
    return parallel->joins_job && !parallel->has_joined;
}
