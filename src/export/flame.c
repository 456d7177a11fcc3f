/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "formats.h"

struct lg_flame lg_flame_build(const struct lg_profile *profile, enum lg_metric metric)
{
    struct lg_flame flame = {.metric = &profile->metrics.items[metric],
                             .names = lg_names_create(profile),
                             .tree =
                                 lg_tree_create_top_down(&(struct lg_scope){.profile = profile})};
    lg_tree_sort(flame.tree, metric);
    flame.remarks = lg_remarks_collect(profile, flame.names);
    flame.contexts = flame.tree->contexts.items;
    flame.widths = lg_tree_sum_subtrees(flame.tree, flame.metric->self);
    flame.starts = LG_NEW(uint64_t, flame.tree->contexts.count);
    flame.flags = LG_NEW(uint32_t, flame.tree->contexts.count);
    for (uint32_t parent = 0; parent < flame.tree->contexts.count; parent++) {
        uint64_t start = flame.starts[parent];
        for (uint32_t child = flame.contexts[parent].first_child; child != LG_NONE;
             child = flame.contexts[child].next_sibling) {
            uint32_t flags = profile->functions.items[flame.contexts[child].function].flags;
            flags |= lg_is_sampled_kind(flame.contexts[child].kind) ? LG_FUNCTION_SAMPLED : 0;
            flame.flags[child] = lg_propagate_path_flags(flags, flame.flags[parent]);
            flame.starts[child] = start;
            start += flame.widths[child];
        }
    }
    return flame;
}

void lg_flame_clear(struct lg_flame *flame)
{
    lg_names_destroy(flame->names);
    lg_remarks_clear(&flame->remarks);
    lg_tree_destroy(flame->tree);
    free(flame->widths);
    free(flame->starts);
    free(flame->flags);
}

uint32_t lg_flame_get_next(const struct lg_flame *flame, uint32_t context, uint64_t min_width)
{
    context = lg_tree_get_next(flame->tree, context, true);
    while (context != LG_NONE && flame->widths[context] < min_width)
        context = lg_tree_get_next(flame->tree, context, false);
    return context;
}
