/* SPDX-License-Identifier: BSD-2-Clause */
/* What all engines share: the choice of one, and the list of attachments. */
#include "engine.h"

#include <stdlib.h>

extern const struct lg_engine_ops lg_uprobe_engine;

const struct lg_engine_ops *lg_engine_choose(const struct lg_capture_options *)
{
    return &lg_uprobe_engine;
}

void lg_engine_destroy(struct lg_engine *engine)
{
    if (!engine)
        return;
    lg_engine_detach(engine, nullptr, LG_ANY_PID);
    free(engine->attachments.items);
    engine->ops->close(engine);
}

struct lg_error *lg_engine_attach(struct lg_engine *engine, struct lg_loaded_plan *loaded,
                                  pid_t pid)
{
    struct lg_attachment attachment = {.loaded = loaded, .pid = pid};
    LG_TRY(engine->ops->attach(engine, &attachment));
    LG_PUSH(&engine->attachments, attachment);
    lg_log("%s %s in process %d", loaded->kind == LG_PLAN_HOOKS ? "hooked" : "probed",
           loaded->object->path, pid);
    return nullptr;
}

void lg_engine_detach(struct lg_engine *engine, const struct lg_code_object *object, pid_t pid)
{
    uint32_t kept_count = 0;
    LG_FOR_EACH (attachment, &engine->attachments) {
        if ((!object || attachment->loaded->object == object) &&
            (pid == LG_ANY_PID || attachment->pid == pid))
            engine->ops->detach(engine, attachment);
        else
            engine->attachments.items[kept_count++] = *attachment;
    }
    engine->attachments.count = kept_count;
}

const struct lg_attachment *lg_engine_find_attachment(const struct lg_engine *engine,
                                                      const struct lg_code_object *object,
                                                      pid_t pid, enum lg_plan_kind kind)
{
    LG_FOR_EACH (attachment, &engine->attachments)
        if (attachment->loaded->object == object && attachment->loaded->kind == kind &&
            (attachment->pid == pid || !attachment->pid))
            return attachment;
    return nullptr;
}
