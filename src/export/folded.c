/* SPDX-License-Identifier: BSD-2-Clause */
/* Folded stacks: one line for each context, with its self cost. The format has no escapes or
 * comments. */
#include <stdlib.h>
#include <string.h>

#include "formats.h"

struct lg_error *lg_write_folded(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(lg_flame_clear)
    struct lg_flame flame = lg_flame_build(profile, profile->selected_metric);
    /* By depth: the length of the path so far, with a semicolon after each name. */
    LG_AUTO_FREE size_t *lengths = LG_NEW(size_t, flame.tree->contexts.count);
    LG_AUTO_FREE char *path = nullptr;
    uint32_t capacity = 0;
    for (uint32_t id = LG_TREE_ROOT; (id = lg_flame_get_next(&flame, id, 1)) != LG_NONE;) {
        const struct lg_context *context = &flame.contexts[id];
        const char *name = lg_names_get(flame.names, context->function);
        size_t length = lengths[context->depth - 1];
        path = lg_vector_reserve(path, &capacity, length + strlen(name) + 1, 1);
        for (; *name; name++)
            path[length++] = *name == ';' ? ':' : *name;
        path[length] = ';';
        lengths[context->depth] = length + 1;
        if (!context->costs[flame.metric->self])
            continue;
        fwrite_unlocked(path, 1, length, stream);
        lg_write_number(stream, " ", context->costs[flame.metric->self]);
        putc_unlocked('\n', stream);
    }
    return nullptr;
}
