/* SPDX-License-Identifier: BSD-2-Clause */
#include "simulation.h"

#include <stdlib.h>

#include "unit.h"

#define MAX_DEPTH 6
#define MAX_THREADS 3

struct simulation *simulation_create(uint64_t seed, bool recursive)
{
    struct simulation *simulation = LG_NEW(struct simulation, 1);
    struct lg_profile *profile = lg_profile_create();
    *simulation = (struct simulation){.profile = profile, .seed = seed, .recursive = recursive};
    for (uint32_t id = 0; id < SIMULATED_FUNCTIONS; id++) {
        LG_AUTO_FREE char *name = lg_format_string("f%u", id);
        struct lg_object object = {id % 2 ? "/lib/odd.so" : "/bin/even", id % 2 ? "0dd0" : ""};
        lg_profile_add_function(profile, (struct lg_function){
                                             .object = lg_profile_add_object(profile, object),
                                             .flags = LG_FUNCTION_PROBED,
                                             .address = UINT64_MAX - id,
                                             .name = name,
                                             .symbol = name,
                                         });
        simulation->open_nodes[id] = LG_NONE;
    }
    return simulation;
}

void simulation_destroy(struct simulation *simulation)
{
    lg_profile_destroy(simulation->profile);
    free(simulation);
}

static uint32_t draw_random(struct simulation *simulation, uint32_t limit)
{
    return unit_draw_random(&simulation->seed, limit);
}

static void add_self_time(struct simulation *simulation, uint32_t function)
{
    uint64_t ns = 1 + draw_random(simulation, 1000);
    uint64_t *costs = simulation->profile->nodes.items[simulation->open_nodes[function]].costs;
    costs[LG_RAW_SELF_NS] = costs[LG_SELF_NS] += ns;
    simulation->self_ns[function] += ns;
    simulation->now_ns += ns;
    bool is_open[2] = {false, false};
    for (uint32_t id = 0; id < SIMULATED_FUNCTIONS; id++)
        is_open[id % 2] |= simulation->open_nodes[id] != LG_NONE;
    for (size_t object = 0; object < 2; object++)
        simulation->object_ns[object] += is_open[object] ? ns : 0;
}

static void finish_call(struct simulation *simulation, uint32_t function, struct lg_slow_call call)
{
    uint64_t *costs = simulation->profile->nodes.items[call.node].costs, ns = call.duration_ns;
    costs[LG_RAW_TOTAL_NS] = costs[LG_TOTAL_NS] += ns;
    simulation->total_ns[function] += ns;
    simulation->open_nodes[function] = LG_NONE;
    struct lg_stats *stats = lg_profile_add_stats(simulation->profile, function);
    if (ns > stats->max_ns)
        stats->slowest[stats->calls % LG_MAX_SLOW_CALLS] = call;
    stats->min_ns = stats->calls++ ? LG_MIN(stats->min_ns, ns) : ns;
    stats->max_ns = LG_MAX(stats->max_ns, ns);
    stats->sum_ns += ns;
    stats->sum_of_squares += (double)(ns * ns);
    stats->buckets[lg_get_bucket_index(ns)]++;
}

static void simulate_call(struct simulation *simulation, uint32_t parent, uint32_t depth)
{
    struct lg_profile *profile = simulation->profile;
    uint32_t caller = profile->nodes.items[parent].function;
    uint32_t function = draw_random(simulation, SIMULATED_FUNCTIONS);
    bool is_recursive = simulation->open_nodes[function] != LG_NONE;
    if (is_recursive && !simulation->recursive)
        return;
    uint32_t line = draw_random(simulation, 2);
    uint32_t site =
        depth ? lg_profile_add_site(profile, (struct lg_site){caller, line, line, "a.c"}) : LG_NONE;
    uint32_t node = lg_profile_add_node(profile, parent, function, site,
                                        is_recursive ? LG_NODE_RECURSION : LG_NODE_CALL);
    profile->nodes.items[node].costs[LG_CALLS]++;
    simulation->calls[function]++;
    simulation->edge_calls[depth ? caller : SIMULATED_FUNCTIONS][function]++;
    if (!is_recursive)
        simulation->open_nodes[function] = node;
    uint64_t start_ns = simulation->now_ns;
    add_self_time(simulation, function);
    for (uint32_t remaining = depth < MAX_DEPTH ? draw_random(simulation, 4) : 0; remaining;
         remaining--)
        simulate_call(simulation, simulation->open_nodes[function], depth + 1);
    if (!is_recursive)
        finish_call(simulation, function,
                    (struct lg_slow_call){simulation->now_ns - start_ns, start_ns, node});
}

void simulation_run(struct simulation *simulation, uint32_t call_count)
{
    struct lg_profile *profile = simulation->profile;
    while (call_count--) {
        uint32_t thread = draw_random(simulation, MAX_THREADS);
        if (thread >= profile->threads.count)
            thread = lg_profile_add_thread(profile,
                                           (struct lg_thread){.pid = 10,
                                                              .tid = 10 + profile->threads.count,
                                                              .process_name = "even",
                                                              .name = "worker"});
        simulate_call(simulation, profile->threads.items[thread].root, 0);
    }
    profile->run.duration_ns = simulation->now_ns;
}
