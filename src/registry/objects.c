/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that traced processes map. Each is read once. */
#include <unistd.h>

#include "state.h"

bool lg_registry_may_select_libraries(const struct lg_registry *registry)
{
    return registry->config.scope->only_explicit_binaries ||
           lg_selection_can_match_libraries(registry->config.options->selection);
}

/* An object keeps its file open, so no other file can reuse its inode number. */
static struct lg_code_object *find_object(struct lg_registry *registry, struct lg_file_id id)
{
    const struct lg_registry_listener *listener = &registry->config.listener;
    LG_FOR_EACH (known, &registry->objects) {
        struct lg_code_object *object = *known;
        bool is_same_file =
            (object->id.device == id.device && object->id.inode == id.inode) ||
            (object->status.st_dev == id.device && object->status.st_ino == id.inode);
        if (!is_same_file || object->is_stale)
            continue;
        if (listener->check_object)
            listener->check_object(listener->context, object);
        if (!object->is_stale)
            return object;
    }
    return nullptr;
}

struct lg_code_object *lg_registry_add_file(struct lg_registry *registry, int fd, const char *path,
                                            int root_fd, struct lg_error **error)
{
    const struct lg_capture_options *options = registry->config.options;
    struct stat status = {};
    fstat(fd, &status);
    struct lg_code_object *object =
        find_object(registry, (struct lg_file_id){status.st_dev, status.st_ino});
    if (object) {
        close(fd);
        return object;
    }
    object = LG_NEW(struct lg_code_object, 1);
    *object = (struct lg_code_object){
        .index = registry->objects.count, .fd = fd, .status = status, .path = lg_copy_string(path)};
    LG_PUSH(&registry->objects, object);
    *error = lg_elf_open(fd, path, root_fd, &object->elf);
    struct lg_hook_options hooks = registry->config.hooks;
    hooks.on_each_library = !options->plan_only && lg_registry_may_select_libraries(registry);
    if (object->elf)
        object->dynamic_linker = lg_identify_dynamic_linker(object->elf);
    if (object->elf && !options->no_probes)
        object->properties = lg_get_object_properties(object->elf, hooks);
    lg_record_loss(registry, LG_LOSS_UNPROBED_STACK_SWITCHES,
                   object->properties.unprobed_switch_count);
    lg_log("read %s: %s", path, *error ? (*error)->message : "an ELF file");
    return object;
}

struct lg_error *find_mapped_file(struct lg_registry *registry, pid_t pid,
                                  const struct lg_mapping *mapping, struct lg_code_object **object)
{
    *object = find_object(registry, mapping->file);
    if (*object)
        return nullptr;
    LG_AUTO_CLOSE int root_fd = -1;
    int fd;
    LG_TRY(lg_process_open_root(pid, &root_fd));
    LG_TRY(lg_process_open_mapping(pid, mapping, &fd));
    struct lg_error *elf_error = nullptr;
    *object = lg_registry_add_file(registry, fd, mapping->path, root_fd, &elf_error);
    /* Under overlayfs and btrfs, a mapping and stat report different ids for one file. */
    (*object)->id = mapping->file;
    if (mapping->is_main_executable && !registry->config.scope->start_ns)
        return elf_error;
    lg_error_destroy(elf_error);
    return nullptr;
}

void lg_registry_mark_named(struct lg_code_object *object)
{
    object->is_explicit_binary = true;
}

void lg_registry_mark_stale(struct lg_code_object *object)
{
    object->is_stale = true;
}

void lg_registry_update_status(struct lg_code_object *object, const struct stat *status)
{
    object->status = *status;
}

const lg_u32_vector *lg_registry_select(struct lg_registry *registry, struct lg_code_object *object,
                                        bool as_main_executable)
{
    const struct lg_registry_config *config = &registry->config;
    lg_u32_vector *elf_functions = &object->selection[as_main_executable];
    if (object->has_selection[as_main_executable])
        return elf_functions;
    object->has_selection[as_main_executable] = true;
    if (object->elf && !config->options->no_probes &&
        (object->is_explicit_binary || !config->scope->only_explicit_binaries))
        lg_selection_apply(config->options->selection, object->elf,
                           as_main_executable || object->is_explicit_binary, elf_functions,
                           &object->pinned_functions);
    if (config->listener.extend_selection)
        config->listener.extend_selection(config->listener.context, object, as_main_executable,
                                          elf_functions, &object->pinned_functions);
    return elf_functions;
}
