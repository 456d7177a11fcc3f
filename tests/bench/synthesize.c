/* SPDX-License-Identifier: BSD-2-Clause */
/* synthesize NODES FILE [SEED]: writes a profile with NODES nodes, shaped like a large
 * program's. Its costs satisfy the invariants of the model, and every node is a distinct
 * context. */
#include <stdlib.h>

#include "store.h"

#define FUNCTION_COUNT 5000
#define OBJECT_COUNT 4
#define THREAD_COUNT 4
#define MAX_CALLEES 16
#define MAX_DEPTH 40
#define PROBE_NS 500

struct generator {
    struct lg_profile *profile;
    uint64_t seed;
    uint32_t *depths, *child_counts; /* by node */
};

static uint32_t draw_random(struct generator *generator, uint32_t limit)
{
    return lg_hash_pair(generator->seed++, 1) % limit;
}

static void add_functions(struct lg_profile *profile)
{
    for (uint32_t id = 0; id < FUNCTION_COUNT; id++) {
        LG_AUTO_FREE char *path = lg_format_string("/opt/app/libpart%u.so", id % OBJECT_COUNT);
        LG_AUTO_FREE char *name = lg_format_string("module%u_step%u", id / 50, id % 50);
        LG_AUTO_FREE char *file = lg_format_string("/src/app/module%u.c", id / 50);
        struct lg_function function = {
            .object = lg_profile_add_object(profile, (struct lg_object){.path = path}),
            .flags = LG_FUNCTION_PROBED,
            .address = 0x1000 + 0x100 * id,
            .name = name,
            .symbol = name,
            .file = file,
            .line = 1 + id % 50 * 20,
        };
        lg_profile_add_function(profile, function);
    }
}

/* A function calls only later ones, so there is no recursion. */
static void try_add_call(struct generator *generator, uint32_t parent)
{
    struct lg_profile *profile = generator->profile;
    uint32_t caller = profile->nodes.items[parent].function;
    uint32_t slot = generator->child_counts[parent];
    uint32_t callee = caller + 1 + slot * 7 + caller % 7;
    if (slot == MAX_CALLEES || callee >= FUNCTION_COUNT || generator->depths[parent] == MAX_DEPTH)
        return;
    const struct lg_function *caller_function = &profile->functions.items[caller];
    struct lg_site site = {caller, caller_function->line + 1 + slot,
                           caller_function->address + 8 * (slot + 1), caller_function->file};
    uint32_t node = lg_profile_add_node(profile, parent, callee, lg_profile_add_site(profile, site),
                                        LG_NODE_CALL);
    generator->child_counts[parent]++;
    generator->depths[node] = generator->depths[parent] + 1;
}

static void add_nodes(struct generator *generator, uint32_t count)
{
    struct lg_profile *profile = generator->profile;
    for (uint32_t i = 0; i < THREAD_COUNT; i++) {
        uint32_t thread = lg_profile_add_thread(
            profile, (struct lg_thread){
                         .pid = 1000, .tid = 1000 + i, .process_name = "app", .name = "worker"});
        lg_profile_add_node(profile, profile->threads.items[thread].root,
                            i * FUNCTION_COUNT / THREAD_COUNT, LG_NONE, LG_NODE_CALL);
    }
    while (profile->nodes.count < count) {
        uint32_t parent = draw_random(generator, profile->nodes.count);
        if (profile->nodes.items[parent].kind != LG_NODE_ROOT)
            try_add_call(generator, parent);
    }
}

static void add_stats(struct lg_profile *profile, uint32_t id)
{
    const struct lg_node *node = &profile->nodes.items[id];
    struct lg_stats *stats = lg_profile_add_stats(profile, node->function);
    uint64_t calls = node->costs[LG_CALLS], mean_ns = node->costs[LG_TOTAL_NS] / calls;
    stats->min_ns = stats->calls ? LG_MIN(stats->min_ns, mean_ns) : mean_ns;
    if (mean_ns > stats->max_ns)
        stats->slowest[id % LG_MAX_SLOW_CALLS] = (struct lg_slow_call){mean_ns, id, id};
    stats->max_ns = LG_MAX(stats->max_ns, mean_ns);
    stats->calls += calls;
    stats->sum_ns += calls * mean_ns;
    stats->sum_of_squares += (double)calls * (double)mean_ns * (double)mean_ns;
    stats->buckets[lg_get_bucket_index(mean_ns)] += calls;
}

static void add_costs(struct generator *generator)
{
    struct lg_profile *profile = generator->profile;
    for (uint32_t id = profile->nodes.count; id--;) {
        struct lg_node *node = &profile->nodes.items[id];
        if (node->kind == LG_NODE_ROOT)
            continue;
        uint64_t *costs = node->costs;
        costs[LG_CALLS] = 1 + draw_random(generator, 100);
        costs[LG_SELF_NS] = costs[LG_CALLS] * (20 + draw_random(generator, 2000));
        costs[LG_RAW_SELF_NS] = costs[LG_SELF_NS] + costs[LG_CALLS] * PROBE_NS;
        costs[LG_TOTAL_NS] += costs[LG_SELF_NS];
        costs[LG_RAW_TOTAL_NS] += costs[LG_RAW_SELF_NS];
        add_stats(profile, id);
        profile->run.overhead_ns += costs[LG_CALLS] * PROBE_NS;
        profile->run.duration_ns = LG_MAX(profile->run.duration_ns, costs[LG_RAW_TOTAL_NS]);
        struct lg_node *parent = &profile->nodes.items[node->parent];
        if (parent->kind == LG_NODE_ROOT)
            continue;
        parent->costs[LG_TOTAL_NS] += costs[LG_TOTAL_NS];
        parent->costs[LG_RAW_TOTAL_NS] += costs[LG_RAW_TOTAL_NS];
    }
}

static struct lg_error *write_profile(uint32_t nodes, const char *path, uint64_t seed)
{
    LG_AUTO(lg_store) store = nullptr;
    LG_TRY(lg_store_create(path, &store));
    LG_AUTO(lg_profile) profile = lg_profile_create();
    profile->run = (struct lg_run){
        .command = "./app",
        .host = "synthetic",
        .pid = 1000,
        .runs = 1,
        .start_unix_ns = lg_get_unix_ns(),
        .complete = true,
    };
    LG_AUTO_FREE uint32_t *depths = LG_NEW(uint32_t, (size_t)nodes + 2 * THREAD_COUNT);
    LG_AUTO_FREE uint32_t *child_counts = LG_NEW(uint32_t, (size_t)nodes + 2 * THREAD_COUNT);
    struct generator generator = {profile, 0, depths, child_counts};
    add_functions(profile);
    add_nodes(&generator, nodes);
    generator.seed = seed << 32;
    add_costs(&generator);
    return lg_store_checkpoint(store, profile);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: synthesize NODES FILE [SEED]\nThe seed changes only the costs.\n", stderr);
        return 2;
    }
    struct lg_error *error = write_profile((uint32_t)strtoul(argv[1], nullptr, 10), argv[2],
                                           argc > 3 ? strtoull(argv[3], nullptr, 10) : 0);
    if (!error)
        return 0;
    fprintf(stderr, "synthesize: %s\n", error->message);
    lg_error_destroy(error);
    return 1;
}
