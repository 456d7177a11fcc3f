/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the user's targets, applies the selection to them, and makes the first attach. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state.h"

struct lg_error *lg_capture_add_process(struct lg_capture *capture, pid_t pid)
{
    struct lg_process_status status;
    LG_TRY(lg_process_get_status(pid, &status));
    if (status.pid == getpid())
        return lg_error_set_hint(lg_error_create("livegrind cannot trace itself"),
                                 "give another PID");
    capture->scope.has_processes = true;
    return capture->context.engine->ops->add_process(capture->context.engine, status.pid, false);
}

struct lg_error *lg_capture_add_command(struct lg_capture *capture, pid_t pid)
{
    capture->scope.has_processes = true;
    capture->command_pid = pid;
    return capture->context.engine->ops->add_process(capture->context.engine, pid, true);
}

/* The length of a leading /proc/PID/root, or 0. The rest is a path inside that process's root. */
static int get_root_prefix_length(const char *path)
{
    int length = 0;
    sscanf(path, "/proc/%*[0-9]/root%n", &length);
    return path[length] == '/' ? length : 0;
}

struct lg_error *lg_capture_add_file(struct lg_capture *capture, const char *path)
{
    int length = get_root_prefix_length(path);
    LG_AUTO_FREE char *root = lg_format_string("%.*s/", length, path);
    LG_AUTO_FREE char *resolved = length ? lg_copy_string(path + length) : realpath(path, nullptr);
    LG_AUTO_CLOSE int root_fd = resolved ? open(root, O_PATH | O_CLOEXEC) : -1;
    int fd = root_fd < 0 ? -1 : lg_open_in_root(root_fd, resolved);
    if (fd < 0)
        return lg_error_set_hint(lg_error_create_errno(errno, "cannot open %s", path),
                                 "give -b the path of an executable or library");
    struct lg_error *error = nullptr;
    lg_registry_mark_named(
        lg_registry_add_file(capture->context.registry, fd, resolved, root_fd, &error));
    capture->scope.only_explicit_binaries = true;
    return error;
}

/* From here on BPF sees forks, so a second scan finds any child that the first one missed. */
static struct lg_error *add_descendants(struct lg_capture *capture)
{
    lg_pids pids = {};
    lg_registry_update_processes(capture->context.registry);
    LG_FOR_EACH_PROCESS (process, capture->context.registry)
        if (!process->awaits_exec)
            LG_PUSH(&pids, process->pid);
    if (pids.count)
        lg_process_add_descendants(&pids);
    struct lg_error *error = nullptr;
    LG_FOR_EACH (pid, &pids)
        error =
            error ? error
                  : capture->context.engine->ops->add_process(capture->context.engine, *pid, false);
    free(pids.items);
    return error;
}

/* A process that has just ended is no error, and neither is a kernel thread, which maps nothing. */
static struct lg_error *ignore_if_ended(struct lg_capture *capture,
                                        const struct lg_process *process, struct lg_error *error)
{
    if (!error || error->errno_value != ESRCH)
        return error;
    lg_error_destroy(error);
    capture->context.engine->ops->remove_process(capture->context.engine, process->index);
    return nullptr;
}

struct lg_error *lg_capture_select(struct lg_capture *capture)
{
    EACH_FEATURE_WITH (feature, capture, on_targets_added)
        LG_TRY(feature->ops->on_targets_added(feature->state, &capture->scope));
    LG_TRY(add_cgroup_members(capture));
    for (int scan = 0; scan < 2 && capture->options.follow_children; scan++)
        LG_TRY(add_descendants(capture));
    lg_registry_update_processes(capture->context.registry);
    LG_FOR_EACH_PROCESS (process, capture->context.registry) {
        if (process->awaits_exec)
            continue;
        LG_TRY(ignore_if_ended(capture, process,
                               lg_registry_read_mappings(capture->context.registry, process)));
        LG_FOR_EACH_MAPPING (mapping, process)
            lg_registry_select(capture->context.registry, mapping->object, mapping->is_executable);
    }
    LG_FOR_EACH (object, lg_registry_get_objects(capture->context.registry))
        if ((*object)->is_explicit_binary)
            lg_registry_select(capture->context.registry, *object, true);
    return nullptr;
}

struct lg_error *lg_capture_check_selection(const struct lg_capture *capture)
{
    LG_AUTO_FREE struct lg_elf **elf_files =
        LG_NEW(struct lg_elf *, lg_registry_get_objects(capture->context.registry)->count);
    size_t count = 0;
    LG_FOR_EACH (object, lg_registry_get_objects(capture->context.registry))
        if ((*object)->elf && !(*object)->is_stale &&
            ((*object)->is_explicit_binary || !capture->scope.only_explicit_binaries))
            elf_files[count++] = (*object)->elf;
    EACH_FEATURE_WITH (feature, capture, check_selection)
        LG_TRY(feature->ops->check_selection(feature->state));
    /* The libraries of a process that has yet to start are unknown. The last check reports the
     * pattern. */
    if (features_await_processes(capture) && !capture->scope.start_ns &&
        lg_selection_can_match_libraries(capture->options.selection))
        return nullptr;
    return lg_selection_check(capture->options.selection, elf_files, count);
}

static struct lg_error *attach_everywhere(struct lg_capture *capture, struct lg_code_object *object)
{
    struct lg_loaded_plan *loaded;
    LG_TRY(get_selection_plan(capture, object, true, lg_system_has_shadow_stacks(), &loaded));
    if (capture->options.plan_only)
        return nullptr;
    LG_TRY(lg_registry_load_hooks(capture->context.registry, object));
    LG_TRY(attach_and_watch(capture->file_watch, object->hooks, 0));
    LG_TRY(attach_and_watch(capture->file_watch, loaded, 0));
    /* A process that no probe reaches is never admitted. */
    lg_pids running = {};
    lg_process_find_by_executable(object->fd, &running);
    LG_FOR_EACH (pid, &running)
        mark_unreachable_code(capture, *pid, true);
    free(running.items);
    return nullptr;
}

struct lg_error *lg_capture_attach(struct lg_capture *capture)
{
    if (!capture->command_pid && !capture->options.plan_only)
        begin_warmup(capture->budget);
    capture->context.arena->control->traces_all_processes = lg_is_system_wide(&capture->scope);
    LG_FOR_EACH (object, lg_registry_get_objects(capture->context.registry))
        if (lg_is_system_wide(&capture->scope) && (*object)->is_explicit_binary)
            LG_TRY(attach_everywhere(capture, *object));
    LG_FOR_EACH_PROCESS (process, capture->context.registry) {
        lg_registry_update_processes(capture->context.registry);
        if (!process->awaits_exec && !process->has_ended)
            LG_TRY(ignore_if_ended(capture, process, instrument_process(capture, process)));
    }
    EACH_FEATURE_WITH (feature, capture, on_attached)
        LG_TRY(feature->ops->on_attached(feature->state));
    return nullptr;
}
