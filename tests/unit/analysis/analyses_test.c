/* SPDX-License-Identifier: BSD-2-Clause */
#include <string.h>

#include "analysis.h"
#include "profile/simulation.h"
#include "unit.h"

#define SEEDS 40

TEST(totals_and_edges_equal_the_reference_sums_of_an_interval)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        LG_AUTO(simulation) run = simulation_create(seed, seed % 2);
        simulation_run(run, 5);
        struct simulation before = *run;
        LG_AUTO(lg_snapshot) since = lg_snapshot_create(run->profile);
        simulation_run(run, 10);
        struct simulation after = *run;
        LG_AUTO(lg_snapshot) until = lg_snapshot_create(run->profile);
        simulation_run(run, 5);

        struct lg_scope scope = {.profile = run->profile, .since = since, .until = until};
        LG_AUTO_FREE struct lg_costs *totals = lg_compute_function_totals(&scope);
        for (uint32_t id = 0; id < SIMULATED_FUNCTIONS; id++) {
            ASSERT_NUMBER(totals[id].costs[LG_CALLS], after.calls[id] - before.calls[id]);
            ASSERT_NUMBER(totals[id].costs[LG_TOTAL_NS], after.total_ns[id] - before.total_ns[id]);
            ASSERT_NUMBER(totals[id].costs[LG_SELF_NS], after.self_ns[id] - before.self_ns[id]);
        }
        ASSERT_NUMBER(lg_compute_root_totals(&scope).costs[LG_TOTAL_NS],
                      after.now_ns - before.now_ns);
        ASSERT_NUMBER(lg_compute_root_totals(&scope).costs[LG_SELF_NS],
                      after.now_ns - before.now_ns);
        LG_AUTO(lg_edges) edges = lg_edges_create(&scope, seed % 4 < 2);
        LG_FOR_EACH (edge, edges)
            before.edge_calls[LG_MIN(edge->caller, SIMULATED_FUNCTIONS)][edge->callee] +=
                edge->costs[LG_CALLS];
        CU_ASSERT(memcmp(before.edge_calls, after.edge_calls, sizeof(after.edge_calls)) == 0);
    }
}

/* Reference implementation: sums the calls of every node whose callers match the path of a
 * bottom-up context. */
static uint64_t count_calls_with_path_suffix(const struct lg_profile *profile,
                                             const struct lg_tree *tree, uint32_t context)
{
    const struct lg_context *contexts = tree->contexts.items;
    uint32_t path[SIMULATED_FUNCTIONS + 1] = {}, length = contexts[context].depth;
    for (; context != LG_TREE_ROOT; context = contexts[context].parent)
        path[contexts[context].depth - 1] = contexts[context].function;
    uint64_t calls = 0;
    LG_FOR_EACH (node, &profile->nodes) {
        uint32_t matched = 0;
        for (const struct lg_node *ancestor = node;
             matched < length && ancestor->function == path[matched];
             ancestor = &profile->nodes.items[ancestor->parent])
            matched++;
        calls += matched == length ? node->costs[LG_CALLS] : 0;
    }
    return calls;
}

TEST(bottom_up_contexts_hold_the_calls_that_end_with_their_path)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        LG_AUTO(simulation) run = simulation_create(seed, seed % 2);
        simulation_run(run, 8);
        LG_AUTO(lg_tree)
        top_down = lg_tree_create_top_down(&(struct lg_scope){.profile = run->profile});
        LG_AUTO(lg_tree) tree = lg_tree_create_bottom_up(top_down);
        uint32_t max_depths[2] = {};
        for (uint32_t id = 0; (id = lg_tree_get_next(tree, id, true)) != LG_NONE;) {
            bool has_children = lg_tree_has_children(tree, id);
            ASSERT_NUMBER(lg_tree_expand(tree, id) != LG_NONE, has_children);
            ASSERT_NUMBER(tree->contexts.items[id].costs[LG_CALLS],
                          count_calls_with_path_suffix(run->profile, tree, id));
            max_depths[0] = LG_MAX(max_depths[0], tree->contexts.items[id].depth);
        }
        LG_FOR_EACH (context, &top_down->contexts)
            max_depths[1] = LG_MAX(max_depths[1], context->depth);
        ASSERT_NUMBER(max_depths[0], max_depths[1]);
    }
}

TEST(a_sorted_tree_keeps_every_context_and_its_totals_nest)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        LG_AUTO(simulation) run = simulation_create(seed, false);
        simulation_run(run, 20);
        LG_AUTO(lg_tree)
        tree = lg_tree_create_top_down(&(struct lg_scope){.profile = run->profile});
        lg_tree_sort(tree, LG_TOTAL_NS);
        LG_AUTO_FREE uint64_t *sums = lg_tree_sum_subtrees(tree, LG_SELF_NS);
        const struct lg_context *contexts = tree->contexts.items;
        uint32_t visited = 0;
        for (uint32_t id = 0; id != LG_NONE; id = lg_tree_get_next(tree, id, true), visited++) {
            uint32_t next = contexts[id].next_sibling;
            ASSERT_NUMBER(sums[id], contexts[id].costs[LG_TOTAL_NS]);
            CU_ASSERT(next == LG_NONE || sums[next] <= sums[id]);
        }
        ASSERT_NUMBER(visited, tree->contexts.count);
    }
}

TEST(duplicate_names_get_the_first_distinguishing_suffix)
{
    static const struct {
        const char *object, *name, *file, *expected;
    } cases[] = {
        {"/a/app", "main", "m.c", "main"},
        {"/a/libz.so", "init", "z.c", "init [libz.so]"},
        {"/a/app", "init", "src/parse.c", "init [parse.c]"},
        {"/a/app", "init", "x.c", "init [app+0x3]"},
        {"/a/app", "init", "x.c", "init [app+0x4]"},
        {"/a/app", "[root]", "", "[root] [app]"},
    };
    LG_AUTO(lg_profile) profile = lg_profile_create();
    for (uint32_t id = 0; id < LG_ARRAY_SIZE(cases); id++) {
        uint32_t object = lg_profile_add_object(profile, (struct lg_object){cases[id].object, ""});
        lg_profile_add_function(profile, (struct lg_function){.object = object,
                                                              .address = id,
                                                              .name = cases[id].name,
                                                              .file = cases[id].file});
    }
    LG_AUTO(lg_names) names = lg_names_create(profile);
    for (uint32_t id = 0; id < LG_ARRAY_SIZE(cases); id++)
        ASSERT_STRING(lg_names_get(names, id), cases[id].expected);
}

static int compare_numbers(const void *left, const void *right)
{
    return LG_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(percentiles_are_within_a_quarter_of_the_sorted_durations)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t state = seed, durations[200];
        struct lg_stats stats = {.min_ns = UINT64_MAX};
        for (size_t i = 0; i < LG_ARRAY_SIZE(durations); i++) {
            durations[i] = unit_draw_random(&state, 1U << (1 + unit_draw_random(&state, 30)));
            stats.min_ns = LG_MIN(stats.min_ns, durations[i]);
            stats.max_ns = LG_MAX(stats.max_ns, durations[i]);
            stats.buckets[lg_get_bucket_index(durations[i])]++;
        }
        lg_sort(durations, LG_ARRAY_SIZE(durations), sizeof(*durations), compare_numbers);
        for (size_t eighth = 1; eighth <= 8; eighth++) {
            uint64_t actual = durations[eighth * 25 - 1];
            uint64_t estimate = lg_stats_estimate_percentile_ns(&stats, (double)eighth / 8);
            CU_ASSERT(LG_MAX(actual, estimate) - LG_MIN(actual, estimate) <= actual / 4);
        }
    }
}
