/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds edges to a block CFG, and releases it. */
#include "block_cfg.h"

#include <stdlib.h>

void block_cfg_add_edge(struct lg_block_cfg *graph, uint32_t from, uint32_t to,
                        enum lg_graph_edge_kind kind)
{
    struct lg_graph_edge edge = {.from = from,
                                 .to = to,
                                 .kind = kind,
                                 .next_out = graph->vertices[from].first_out,
                                 .next_in = graph->vertices[to].first_in};
    graph->vertices[from].first_out = graph->vertices[to].first_in = LG_PUSH(&graph->edges, edge);
}

void block_cfg_add_body_edges(struct lg_block_cfg *graph)
{
    graph->vertices = LG_NEW(struct lg_graph_vertex, get_vertex_count(graph));
    for (uint32_t vertex = 0; vertex < get_vertex_count(graph); vertex++)
        graph->vertices[vertex] = (struct lg_graph_vertex){LG_NONE, LG_NONE, 0};
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        block_cfg_add_edge(graph, lg_get_entry_vertex(block), lg_get_exit_vertex(block),
                           LG_GRAPH_EDGE_BODY);
}

void block_cfg_clear(struct lg_block_cfg *graph)
{
    route_cache_destroy(graph->routes);
    free(graph->blocks.items);
    free(graph->edges.items);
    free(graph->vertices);
}
