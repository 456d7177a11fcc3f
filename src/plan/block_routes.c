/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the edges that executed between two probes, and the edges that a probe implies. */
#include <stdlib.h>

#include "block_cfg.h"

struct vertex_state {
    uint32_t search; /* the last search that visited this vertex */
    uint32_t edge;
    bool has_multiple_routes;
};

/* A route in `data` is its `enum route`, its length, and its edges in reverse order. */
struct lg_route_cache {
    struct lg_map offsets; /* into `data`, by the pair of probed edges */
    lg_u32_vector data, queue;
    struct vertex_state *states;
    uint32_t search_count, search_start;
};

void route_cache_destroy(struct lg_route_cache *cache)
{
    if (!cache)
        return;
    lg_map_clear(&cache->offsets);
    free(cache->data.items);
    free(cache->queue.items);
    free(cache->states);
    free(cache);
}

static void search_from(const struct lg_block_cfg *graph, uint32_t start)
{
    struct lg_route_cache *cache = graph->routes;
    if (cache->search_count && cache->search_start == start)
        return;
    cache->search_start = start;
    cache->states[start] = (struct vertex_state){++cache->search_count, LG_NONE, false};
    cache->queue.count = 0;
    LG_PUSH(&cache->queue, start);
    for (uint32_t i = 0; i < cache->queue.count; i++) {
        EACH_OUT (index, graph, cache->queue.items[i]) {
            const struct lg_graph_edge *edge = &graph->edges.items[index];
            struct vertex_state *state = &cache->states[edge->to];
            if (edge->is_probed)
                continue;
            if (state->search == cache->search_count) {
                state->has_multiple_routes = true;
                continue;
            }
            *state = (struct vertex_state){cache->search_count, index, false};
            LG_PUSH(&cache->queue, edge->to);
        }
    }
}

static uint32_t find_route(const struct lg_block_cfg *graph, uint32_t from, uint32_t to)
{
    struct lg_route_cache *cache = graph->routes;
    search_from(graph, graph->edges.items[from].to);
    const struct vertex_state *state = &cache->states[graph->edges.items[to].from];
    enum route route = state->search == cache->search_count ? ROUTE_UNIQUE : ROUTE_NONE;
    /* If the call could have ended unrecorded, the next call may have entered a root. */
    bool may_have_ended = cache->states[LG_SINK_VERTEX].search == cache->search_count;
    uint32_t offset = LG_PUSH(&cache->data, 0);
    LG_PUSH(&cache->data, 0);
    for (; route == ROUTE_UNIQUE; state = &cache->states[graph->edges.items[state->edge].from]) {
        bool may_begin =
            graph->is_incomplete || is_root_vertex(graph, (uint32_t)(state - cache->states));
        if (state->has_multiple_routes || (may_have_ended && may_begin))
            route = ROUTE_AMBIGUOUS;
        if (state->edge == LG_NONE)
            break;
        LG_PUSH(&cache->data, state->edge);
    }
    cache->data.items[offset] = route;
    cache->data.items[offset + 1] = route == ROUTE_UNIQUE ? cache->data.count - offset - 2 : 0;
    return offset;
}

enum route append_route(struct lg_block_cfg *graph, uint32_t from, uint32_t to,
                        lg_u32_vector *edges)
{
    if (from == LG_NONE)
        return ROUTE_NONE;
    if (!graph->routes) {
        graph->routes = LG_NEW(struct lg_route_cache, 1);
        graph->routes->states = LG_NEW(struct vertex_state, get_vertex_count(graph));
    }
    uint32_t *offset = lg_map_get_or_insert(&graph->routes->offsets, (uint64_t)from << 32 | to);
    if (*offset == LG_NONE)
        *offset = find_route(graph, from, to);
    const uint32_t *data = graph->routes->data.items + *offset;
    for (uint32_t i = data[1]; i--;)
        LG_PUSH(edges, data[2 + i]);
    return (enum route)data[0];
}

uint32_t append_implied_edges(const struct lg_block_cfg *graph, uint32_t edge, lg_u32_vector *edges)
{
    uint32_t vertex = graph->edges.items[edge].to;
    /* The limit terminates an infinite loop that cannot be probed. */
    for (uint32_t length = 0; length < graph->edges.count; length++) {
        edge = get_implied_edge(graph, vertex);
        if (edge == LG_NONE || graph->edges.items[edge].is_probed)
            break;
        LG_PUSH(edges, edge);
        vertex = graph->edges.items[edge].to;
    }
    return vertex;
}

bool is_first_probed_edge(const struct lg_block_cfg *graph, uint32_t edge)
{
    uint32_t block = lg_get_vertex_block(graph->edges.items[edge].from);
    return graph->blocks.items[block].is_root &&
           (edge == block || !graph->edges.items[block].is_probed);
}

bool lg_block_cfg_expand_transition(struct lg_block_cfg *graph, uint32_t from, uint32_t to,
                                    lg_u32_vector *edges)
{
    uint32_t first = edges->count, block = lg_get_vertex_block(graph->edges.items[to].from);
    bool has_route = append_route(graph, from, to, edges) == ROUTE_UNIQUE;
    if (has_route) {
        /* The route starts with the edges that `from` implies. */
        uint32_t end = edges->count;
        append_implied_edges(graph, from, edges);
        uint32_t implied_count = LG_MIN(edges->count - end, end - first);
        for (uint32_t i = first + implied_count; i < end; i++)
            edges->items[i - implied_count] = edges->items[i];
        edges->count = end - implied_count;
    } else if (!graph->edges.items[block].is_probed) {
        LG_PUSH(edges, block);
    }
    LG_PUSH(edges, to);
    append_implied_edges(graph, to, edges);
    return has_route;
}
