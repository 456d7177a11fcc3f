/* SPDX-License-Identifier: BSD-2-Clause */
/* The graph algorithms, against exhaustive search on small random graphs. */
#include <stdlib.h>

#include "plan/min_cut.h"
#include "unit.h"

static constexpr int VERTEX_COUNT = 9;

static lg_digraph_edges generate_edges(uint64_t *seed)
{
    lg_digraph_edges edges = {};
    for (uint32_t count = unit_draw_random(seed, 20); count; count--)
        LG_PUSH(&edges, (struct lg_digraph_edge){unit_draw_random(seed, VERTEX_COUNT),
                                                 unit_draw_random(seed, VERTEX_COUNT)});
    return edges;
}

/* Returns the bit set of the vertices that are reachable from `from` by at least one edge. */
static uint32_t get_reachable(const lg_digraph_edges *edges, uint32_t from, uint32_t removed)
{
    uint32_t reached = 0;
    for (int round = 0; round < VERTEX_COUNT; round++)
        LG_FOR_EACH (edge, edges)
            if ((edge->from == from || reached >> edge->from & 1) && !(removed >> edge->to & 1))
                reached |= 1U << edge->to;
    return reached;
}

TEST(components_are_strongly_connected)
{
    for (uint64_t seed = 0; seed < 20000;) {
        lg_digraph_edges edges = generate_edges(&seed);
        LG_CLEANUP(lg_digraph_clear) struct lg_digraph graph;
        lg_digraph_init(&graph, VERTEX_COUNT, &edges);
        for (uint32_t a = 0; a < VERTEX_COUNT; a++) {
            ASSERT_NUMBER(graph.in_cycle[a], get_reachable(&edges, a, 0) >> a & 1);
            for (uint32_t b = 0; b < a; b++)
                ASSERT_NUMBER(graph.component[a] == graph.component[b],
                              get_reachable(&edges, a, 0) >> b & get_reachable(&edges, b, 0) >> a &
                                  1);
        }
        LG_FOR_EACH (edge, &edges)
            CU_ASSERT(graph.component[edge->to] <= graph.component[edge->from]);
        free(edges.items);
    }
}

static uint64_t get_cut_weight(const lg_digraph_edges *edges, const uint64_t *weights,
                               uint32_t removed)
{
    uint64_t sum = 0;
    for (uint32_t vertex = 0; vertex < VERTEX_COUNT; vertex++)
        sum += removed >> vertex & 1 ? weights[vertex] : 0;
    return get_reachable(edges, 0, removed) & 2 ? INFINITE_WEIGHT : sum;
}

TEST(cut_has_minimum_weight)
{
    for (uint64_t seed = 0; seed < 20000;) {
        lg_digraph_edges edges = generate_edges(&seed);
        uint64_t weights[VERTEX_COUNT], min_weight = INFINITE_WEIGHT;
        for (uint32_t vertex = 0; vertex < VERTEX_COUNT; vertex++)
            weights[vertex] = vertex > 1 && unit_draw_random(&seed, 8)
                                  ? 1 + unit_draw_random(&seed, 20)
                                  : INFINITE_WEIGHT;
        for (uint32_t removed = 0; removed < 1U << VERTEX_COUNT; removed += 4) {
            uint64_t weight = get_cut_weight(&edges, weights, removed);
            min_weight = LG_MIN(min_weight, weight);
        }
        lg_u32_vector cut = {};
        ASSERT_NUMBER(find_min_cut(VERTEX_COUNT, &edges, weights, 0, 1, &cut),
                      min_weight < INFINITE_WEIGHT);
        uint32_t removed = 0;
        LG_FOR_EACH (vertex, &cut)
            removed |= 1U << *vertex;
        ASSERT_NUMBER(get_cut_weight(&edges, weights, removed), min_weight);
        free(cut.items);
        free(edges.items);
    }
}
