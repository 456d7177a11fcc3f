/* SPDX-License-Identifier: BSD-2-Clause */
/* Merges placed actions into one probe per instruction. */
#include <stdlib.h>
#include <string.h>

#include "planner.h"

static bool has_function_index(const struct lg_action *action)
{
    return action->kind == LG_ACTION_ENTER || action->kind == LG_ACTION_ENTER_CALLEE ||
           lg_is_profiling_action(action);
}

static int compare_placed_actions(const void *left, const void *right)
{
    const struct placed_action *a = left, *b = right;
    if (a->vaddr != b->vaddr)
        return LG_COMPARE(a->vaddr, b->vaddr);
    /* `kind` is the first field of an action, so this sorts by execution order. */
    return memcmp(&a->action, &b->action, sizeof(a->action));
}

static void add_action(struct lg_plan *plan, const struct lg_image *image,
                       struct placed_action placed, struct lg_map *probe_indices)
{
    uint32_t *index = lg_map_get_or_insert(probe_indices, placed.vaddr);
    if (*index == LG_NONE) {
        const struct lg_span *span = lg_image_find_span(image, placed.vaddr);
        struct lg_probe probe = {.file_offset = placed.vaddr - span->vaddr + span->file_offset,
                                 .first_action = plan->actions.count};
        *index = LG_PUSH(&plan->probes, probe);
    }
    struct lg_probe *probe = &plan->probes.items[*index];
    uint32_t elf_function = image->is_go ? lg_image_find_function(image, placed.vaddr) : LG_NONE;
    if (elf_function != LG_NONE && image->functions[elf_function].flags & LG_ELF_FUNCTION_GO)
        placed.action.flags |= LG_GOROUTINE;
    bool is_duplicate =
        probe->action_count && !memcmp(&plan->actions.items[plan->actions.count - 1],
                                       &placed.action, sizeof(placed.action));
    if (is_duplicate || probe->action_count == LG_MAX_ACTIONS)
        return;
    LG_PUSH(&plan->actions, placed.action);
    probe->action_count++;
}

void assemble_probes(struct lg_plan *plan, const struct lg_image *image,
                     const placed_actions *actions)
{
    placed_actions sorted = {};
    LG_FOR_EACH (placed, actions) {
        uint32_t index = LG_PUSH(&sorted, *placed);
        if (!has_function_index(&placed->action))
            sorted.items[index].action.function = LG_NONE;
    }
    LG_SORT(&sorted, compare_placed_actions);
    struct lg_map probe_indices = {};
    LG_FOR_EACH (placed, &sorted)
        add_action(plan, image, *placed, &probe_indices);
    LG_FOR_EACH (placed, actions)
        LG_PUSH(&plan->probe_indices, lg_map_get(&probe_indices, placed->vaddr));
    lg_map_clear(&probe_indices);
    free(sorted.items);
}
