/* SPDX-License-Identifier: BSD-2-Clause */
/* Matches objects and functions across runs, by ELF addresses, which ASLR does not affect. */
#include "merge.h"

#include <inttypes.h>
#include <string.h>

/* A linked list of functions per object: `first` is indexed by object, `next` by function. */
struct function_lists {
    uint32_t *first, *next;
};

static bool has_matching_symbols(const struct lg_merge *merge, uint32_t merged,
                                 const struct lg_profile *profile,
                                 const struct function_lists *lists, uint32_t object)
{
    for (uint32_t id = lists->first[object]; id != LG_NONE; id = lists->next[id]) {
        const struct lg_function *function = &profile->functions.items[id];
        uint32_t existing = lg_map_get(&merge->objects.items[merged].functions, function->address);
        if (existing != LG_NONE &&
            strcmp(merge->sum->functions.items[existing].symbol, function->symbol) != 0)
            return false;
    }
    return true;
}

/* If another build has the same path, appends "#id" to make the path unique. */
static uint32_t add_object(struct lg_merge *merge, struct lg_object object)
{
    uint32_t id = LG_PUSH(&merge->objects, (struct merged_object){});
    LG_AUTO_FREE char *path = lg_copy_string(object.path);
    while (lg_profile_add_object(merge->sum, (struct lg_object){path, object.build_id}) != id) {
        LG_AUTO_FREE char *used_path = path;
        path = lg_format_string("%s#%" PRIu32, used_path, id);
    }
    return id;
}

/* Returns the index in the sum. Objects without a build ID match if they have the same file name
 * and no conflicting symbol. */
static uint32_t match_object(struct lg_merge *merge, const struct lg_profile *profile,
                             const struct function_lists *lists, uint32_t object)
{
    const struct lg_object *source = &profile->objects.items[object];
    const char *slash = strrchr(source->path, '/');
    for (uint32_t build = 0;; build++) {
        LG_AUTO_FREE char *key =
            *source->build_id
                ? lg_copy_string(source->build_id)
                : lg_format_string("%s\n%" PRIu32, slash ? slash : source->path, build);
        uint32_t merged = lg_string_pool_intern_id(&merge->object_keys, key);
        if (merged == merge->objects.count)
            return add_object(merge, *source);
        if (*source->build_id || has_matching_symbols(merge, merged, profile, lists, object))
            return merged;
    }
}

static uint32_t add_function(struct lg_merge *merge, struct lg_function function)
{
    uint32_t id = lg_profile_add_function(merge->sum, function);
    *lg_map_get_or_insert(&merge->objects.items[function.object].functions, function.address) = id;
    if (id == merge->coverage.count)
        LG_PUSH(&merge->coverage, (struct coverage){});
    bool probed = function.flags & LG_FUNCTION_PROBED && !(function.flags & LG_FUNCTION_SKIPPED);
    merge->coverage.items[id].probed += probed;
    merge->coverage.items[id].timed += probed && !(function.flags & LG_FUNCTION_UNTIMED);
    struct lg_function *merged = &merge->sum->functions.items[id];
    if (!*merged->remark)
        merged->remark = lg_profile_intern_string(merge->sum, function.remark);
    return id;
}

void lg_merge_add_functions(struct lg_merge *merge, const struct lg_profile *profile)
{
    LG_AUTO_FREE uint32_t *first = LG_NEW(uint32_t, profile->objects.count);
    LG_AUTO_FREE uint32_t *next = LG_NEW(uint32_t, profile->functions.count);
    memset(first, 0xff, profile->objects.count * sizeof(*first));
    merge->functions.count = 0;
    for (uint32_t id = profile->functions.count; id--;) {
        LG_PUSH(&merge->functions, LG_NONE);
        next[id] = first[profile->functions.items[id].object];
        first[profile->functions.items[id].object] = id;
    }
    for (uint32_t object = 0; object < profile->objects.count; object++) {
        uint32_t target =
            match_object(merge, profile, &(struct function_lists){first, next}, object);
        merge->objects.items[target].run_count++;
        for (uint32_t id = first[object]; id != LG_NONE; id = next[id]) {
            struct lg_function function = profile->functions.items[id];
            function.object = target;
            merge->functions.items[id] = add_function(merge, function);
        }
    }
}

void lg_merge_finish_flags(struct lg_merge *merge)
{
    for (uint32_t id = 0; id < merge->coverage.count; id++) {
        struct lg_function *function = &merge->sum->functions.items[id];
        struct coverage coverage = merge->coverage.items[id];
        if (!coverage.probed)
            continue;
        function->flags &= ~(uint32_t)LG_FUNCTION_SKIPPED;
        if (coverage.timed)
            function->flags &= ~(uint32_t)LG_FUNCTION_UNTIMED;
        if (coverage.timed && coverage.timed < coverage.probed)
            function->flags |= LG_FUNCTION_TIME_INEXACT;
        if (coverage.probed >= merge->objects.items[function->object].run_count)
            continue;
        function->flags |= LG_FUNCTION_CALLS_INEXACT;
        if (!*function->remark)
            function->remark = lg_profile_intern_string(merge->sum, "not probed in every run");
    }
}
