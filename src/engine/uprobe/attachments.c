/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a loaded plan into links, one set for each batch of its functions. An attachment's state is
 * the vector of its links. */
#include <stdlib.h>

#include "state.h"

struct plan_state *get_plan_state(struct uprobe_engine *engine, const struct lg_loaded_plan *loaded)
{
    LG_GROW_TO_INDEX(&engine->plans, loaded->index);
    return &engine->plans.items[loaded->index];
}

uint32_t count_linked_uses(const struct uprobe_engine *engine, const struct lg_loaded_plan *loaded,
                           uint32_t index)
{
    const struct lg_planned_function *function = &loaded->plan->functions.items[index];
    return engine->entries_only ? function->entry_count : function->probe_count;
}

/* The probes of one link. */
struct probe_list {
    const struct lg_loaded_plan *loaded;
    uint32_t generation;
    bool *is_listed; /* by probe */
    lg_u64_vector offsets, cookies;
};

static void probe_list_clear(struct probe_list *list)
{
    free(list->is_listed);
    free(list->offsets.items);
    free(list->cookies.items);
}

static void add_uses(struct probe_list *list, uint32_t first_use, uint32_t use_count)
{
    const struct lg_plan *plan = list->loaded->plan;
    for (uint32_t use = first_use; use < first_use + use_count; use++) {
        uint32_t index = plan->probe_indices.items[use];
        if (list->is_listed[index])
            continue;
        list->is_listed[index] = true;
        const struct lg_probe *probe = &plan->probes.items[index];
        LG_PUSH(&list->offsets, probe->file_offset);
        LG_PUSH(&list->cookies,
                lg_make_cookie(list->generation, list->loaded->first_action + probe->first_action,
                               probe->action_count));
    }
}

static struct lg_error *attach_batch(struct uprobe_engine *engine,
                                     const struct lg_attachment *attachment, uint32_t batch)
{
    const struct lg_loaded_plan *loaded = attachment->loaded;
    const struct lg_plan *plan = loaded->plan;
    LG_CLEANUP(probe_list_clear)
    struct probe_list list = {.loaded = loaded,
                              .generation = ++engine->base.generation,
                              .is_listed = LG_NEW(bool, plan->probes.count)};
    if (loaded->kind == LG_PLAN_HOOKS)
        add_uses(&list, 0, plan->probe_indices.count);
    for (uint32_t index = batch * loaded->batch_size;
         index < plan->functions.count && lg_get_batch(loaded, index) == batch; index++)
        if (has_probes(engine, loaded->function_ids.items[index]))
            add_uses(&list, plan->functions.items[index].first_probe,
                     count_linked_uses(engine, loaded, index));

    link_vector *links = attachment->state;
    struct link_request request = {loaded->object->fd, attachment->pid, list.offsets.count,
                                   list.offsets.items, list.cookies.items};
    uint32_t refused_count = 0, index = links->count;
    struct lg_error *error =
        link_manager_attach(engine->link_manager, request, links, &refused_count);
    for (; index < links->count; index++)
        links->items[index].batch = batch;
    lg_record_missed_calls(engine->base.registry, loaded, LG_LOSS_REFUSED_PROBES, refused_count);
    return error;
}

void detach_links(struct lg_engine *base, struct lg_attachment *attachment)
{
    link_manager_detach_all(get_uprobe_engine(base)->link_manager, attachment->state);
    free(attachment->state);
}

struct lg_error *attach_links(struct lg_engine *base, struct lg_attachment *attachment)
{
    struct uprobe_engine *engine = get_uprobe_engine(base);
    const lg_traced_functions *functions = lg_registry_get_functions(base->registry);
    while (engine->is_linked.count < functions->count)
        LG_PUSH(&engine->is_linked, lg_has_probes(functions->items[engine->is_linked.count].state));
    attachment->state = LG_NEW(link_vector, 1);
    struct lg_error *error = nullptr;
    for (uint32_t batch = 0; !error && batch < attachment->loaded->batch_count; batch++)
        error = attach_batch(engine, attachment, batch);
    if (error)
        detach_links(base, attachment);
    return error;
}

void wait_for_links(struct lg_engine *base)
{
    link_manager_wait_briefly(get_uprobe_engine(base)->link_manager);
}

static void replace_batch(struct uprobe_engine *engine, const struct lg_attachment *attachment,
                          uint32_t batch)
{
    link_vector *links = attachment->state;
    uint32_t old_count = links->count, kept_count = 0;
    lg_record_failure(engine->base.registry, attachment->loaded,
                      attach_batch(engine, attachment, batch));
    for (uint32_t index = 0; index < links->count; index++) {
        struct link link = links->items[index];
        if (index < old_count && link.batch == batch)
            link_manager_detach(engine->link_manager, link);
        else
            links->items[kept_count++] = link;
    }
    links->count = kept_count;
}

void replace_stale_links(struct uprobe_engine *engine)
{
    LG_FOR_EACH (attachment, &engine->base.attachments)
        for (uint32_t batch = 0; batch < attachment->loaded->batch_count; batch++)
            if (get_plan_state(engine, attachment->loaded)->stale_batches >> batch & 1)
                replace_batch(engine, attachment, batch);
    LG_FOR_EACH (plan, &engine->plans) {
        for (uint32_t batch = 0; batch < LG_MAX_BATCHES; batch++)
            if (plan->stale_batches >> batch & 1)
                plan->wasted_ns[batch] = 0;
        plan->stale_batches = 0;
    }
}
