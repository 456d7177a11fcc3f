/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel identifies a probe by file and offset, and would put it into whatever is written there
 * next. So a file that is overwritten in place loses its probes. */
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "state.h"

struct code_hash {
    bool is_set;
    uint32_t value;
};

struct file_watch {
    const struct lg_feature_context *context;
    int inotify_fd;
    LG_VECTOR(bool) is_watched;         /* by object */
    LG_VECTOR(struct code_hash) hashes; /* by loaded plan, as of its first attach */
};

struct file_watch *file_watch_create(const struct lg_feature_context *context)
{
    struct file_watch *watch = LG_NEW(struct file_watch, 1);
    *watch = (struct file_watch){.context = context,
                                 .inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    return watch;
}

void file_watch_destroy(struct file_watch *watch)
{
    if (!watch)
        return;
    lg_close_guard(&watch->inotify_fd);
    free(watch->is_watched.items);
    free(watch->hashes.items);
    free(watch);
}

int file_watch_get_fd(const struct file_watch *watch)
{
    return watch->inotify_fd;
}

/* The file is mapped, so this reads its current contents. */
static uint32_t hash_probed_code(const struct lg_loaded_plan *loaded)
{
    const struct lg_image *image = lg_elf_get_image(loaded->object->elf);
    uint32_t hash = 0;
    LG_FOR_EACH (probe, &loaded->plan->probes) {
        uint64_t vaddr = 0, word = 0;
        lg_image_translate_offset(image, probe->file_offset, &vaddr);
        const struct lg_span *span = lg_image_find_span(image, vaddr);
        if (span)
            memcpy(&word, span->bytes + (vaddr - span->vaddr),
                   LG_MIN(sizeof(word), span->vaddr + span->size - vaddr));
        hash = lg_hash_pair(word, hash);
    }
    return hash;
}

struct lg_error *attach_and_watch(struct file_watch *watch, struct lg_loaded_plan *loaded,
                                  pid_t pid)
{
    const struct lg_code_object *object = loaded->object;
    LG_GROW_TO_INDEX(&watch->hashes, loaded->index);
    LG_GROW_TO_INDEX(&watch->is_watched, object->index);
    if (!watch->hashes.items[loaded->index].is_set)
        watch->hashes.items[loaded->index] = (struct code_hash){true, hash_probed_code(loaded)};
    LG_TRY(lg_engine_attach(watch->context->engine, loaded, pid));
    /* Closing an inotify watch takes an RCU grace period, and the C library is never rewritten. */
    if (!object->properties.is_runtime && !watch->is_watched.items[object->index]) {
        LG_AUTO_FREE char *path = lg_format_string("/proc/self/fd/%d", object->fd);
        watch->is_watched.items[object->index] =
            inotify_add_watch(watch->inotify_fd, path, IN_MODIFY) >= 0;
    }
    return nullptr;
}

/* A new modification time does not end tracing if the probed code is unchanged. */
static bool was_rewritten(const struct file_watch *watch, struct lg_code_object *object)
{
    struct stat status;
    if (fstat(object->fd, &status) != 0 || status.st_size != object->status.st_size)
        return true;
    if (memcmp(&status.st_mtim, &object->status.st_mtim, sizeof(status.st_mtim)) == 0)
        return false;
    LG_FOR_EACH (attachment, &watch->context->engine->attachments)
        if (attachment->loaded->object == object &&
            watch->hashes.items[attachment->loaded->index].value !=
                hash_probed_code(attachment->loaded))
            return true;
    bool is_mapped = false;
    LG_FOR_EACH_PROCESS (process, watch->context->registry)
        is_mapped |= lg_process_maps_object(process, object);
    if (is_mapped)
        lg_registry_update_status(object, &status);
    return !is_mapped && !object->is_explicit_binary;
}

bool detach_if_rewritten(struct file_watch *watch, struct lg_code_object *object)
{
    const struct lg_feature_context *context = watch->context;
    if (object->is_stale || !was_rewritten(watch, object))
        return object->is_stale;
    LG_FOR_EACH (attachment, &context->engine->attachments) {
        const struct lg_process *process =
            lg_registry_find_process(context->registry, attachment->pid);
        if (attachment->loaded->object == object && attachment->loaded->kind != LG_PLAN_HOOKS &&
            (!attachment->pid || (process && lg_process_maps_object(process, object))))
            lg_record_missed_calls(context->registry, attachment->loaded, LG_LOSS_REWRITTEN_FILES,
                                   1);
    }
    lg_registry_mark_stale(object);
    lg_engine_detach(context->engine, object, LG_ANY_PID);
    return true;
}

void file_watch_handle_events(struct file_watch *watch)
{
    char events[4096];
    bool has_events = false;
    while (read(watch->inotify_fd, events, sizeof(events)) > 0)
        has_events = true;
    for (uint32_t index = 0; has_events && index < watch->is_watched.count; index++)
        if (watch->is_watched.items[index])
            detach_if_rewritten(watch,
                                lg_registry_get_objects(watch->context->registry)->items[index]);
}
