/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>
#include <string.h>

#include "analysis.h"
#include "unit.h"

/* Functions are letters, and each has one call site, whose index is the function's. */
static struct lg_profile *create_profile(void)
{
    struct lg_profile *profile = lg_profile_create();
    lg_profile_add_measure(profile, lg_measures[LG_SAMPLES]);
    lg_profile_add_object(profile, (struct lg_object){"app", ""});
    lg_profile_add_thread(
        profile, (struct lg_thread){.pid = 1, .tid = 1, .process_name = "app", .name = "app"});
    for (uint32_t id = 0; id < 26; id++) {
        char name[] = {(char)('a' + id), 0};
        lg_profile_add_function(profile, (struct lg_function){.address = id, .name = name});
        lg_profile_add_site(profile, (struct lg_site){.function = id});
    }
    return profile;
}

static void add_samples(struct lg_profile *profile, const char *stack, uint64_t samples)
{
    enum lg_metric total = lg_profile_find_samples_metric(profile);
    uint32_t node = 0, caller = LG_NONE;
    for (const char *letter = stack; *letter; caller = (uint32_t)(*letter++ - 'a')) {
        node =
            lg_profile_add_node(profile, node, (uint32_t)(*letter - 'a'), caller, LG_NODE_SAMPLED);
        *lg_profile_get_cost_pointer(profile, node, total) +=
            strchr(stack, *letter) == letter ? samples : 0;
    }
    *lg_profile_get_cost_pointer(profile, node, total + 1) += samples;
}

static uint32_t add_call(struct lg_profile *profile, uint32_t parent, char from, char function)
{
    uint32_t node = lg_profile_add_node(profile, parent, (uint32_t)(function - 'a'),
                                        (uint32_t)(from - 'a'), LG_NODE_CALL);
    *lg_profile_get_cost_pointer(profile, node, LG_CALLS) += 1;
    return node;
}

/* `expected` lists the contexts depth first, in descending order of samples: the depth, the letter
 * (upper case for a traced call) and the samples of each. */
static void check_tree(const struct lg_profile *profile, const char *expected)
{
    LG_AUTO(lg_tree) tree = lg_tree_create_top_down(&(struct lg_scope){.profile = profile});
    lg_tree_sort(tree, tree->samples_metric);
    LG_AUTO_FREE char *actual = lg_copy_string("");
    for (uint32_t id = LG_TREE_ROOT; (id = lg_tree_get_next(tree, id, true)) != LG_NONE;) {
        const struct lg_context *context = &tree->contexts.items[id];
        LG_AUTO_FREE char *previous = actual;
        actual =
            lg_format_string("%s %u%c%u", previous, context->depth,
                             (context->kind == LG_NODE_CALL ? 'A' : 'a') + (int)context->function,
                             (unsigned)context->costs[tree->samples_metric]);
    }
    ASSERT_STRING(actual, expected);
}

TEST(traced_calls_are_inserted_under_sampled_frames)
{
    LG_AUTO(lg_profile) profile = create_profile();
    add_call(profile, add_call(profile, 0, 'b', 'c'), 'd', 'e');
    add_samples(profile, "abcde", 3);
    add_samples(profile, "abx", 1);
    check_tree(profile, " 1a4 2b4 3C3 4d3 5E3 3x1");
}

TEST(a_call_is_inserted_under_the_common_prefix_of_its_samples)
{
    LG_AUTO(lg_profile) profile = create_profile();
    add_call(profile, add_call(profile, 0, 'd', 'e'), 'e', 'f');
    add_samples(profile, "abdef", 2);
    add_samples(profile, "acde", 1);
    check_tree(profile, " 1a3 2b2 3d2 4e2 5f2 2c1 3d1 4e1 2E0 3F0");
}

TEST(a_stack_without_samples_is_kept_only_above_a_traced_call)
{
    LG_AUTO(lg_profile) profile = create_profile();
    add_call(profile, 0, 'b', 'c');
    add_call(profile, 0, 'y', 'z');
    add_samples(profile, "ab", 0);
    add_samples(profile, "ax", 0);
    check_tree(profile, " 1a0 2b0 3C0 1Z0");
}

TEST(recursion_nests_top_down_and_counts_once_bottom_up)
{
    LG_AUTO(lg_profile) profile = create_profile();
    add_samples(profile, "abab", 5);
    check_tree(profile, " 1a5 2b5 3a5 4b5");
    LG_AUTO(lg_tree) top_down = lg_tree_create_top_down(&(struct lg_scope){.profile = profile});
    LG_AUTO(lg_tree) bottom_up = lg_tree_create_bottom_up(top_down);
    ASSERT_NUMBER(bottom_up->contexts.count, 3);
    LG_FOR_EACH (context, &bottom_up->contexts)
        ASSERT_NUMBER(context->costs[bottom_up->samples_metric], 5);
}
