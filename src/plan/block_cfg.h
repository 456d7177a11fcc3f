/* SPDX-License-Identifier: BSD-2-Clause */
/* Construction of block CFGs, and placement of their probes. */
#pragma once

#include "planner.h"

#define EACH_OUT(edge, graph, vertex)                                                              \
    for (uint32_t edge = (graph)->vertices[vertex].first_out; edge != LG_NONE;                     \
         edge = (graph)->edges.items[edge].next_out)
#define EACH_IN(edge, graph, vertex)                                                               \
    for (uint32_t edge = (graph)->vertices[vertex].first_in; edge != LG_NONE;                      \
         edge = (graph)->edges.items[edge].next_in)

static inline uint32_t get_vertex_count(const struct lg_block_cfg *graph)
{
    return lg_get_entry_vertex(graph->blocks.count);
}

static inline bool is_root_vertex(const struct lg_block_cfg *graph, uint32_t vertex)
{
    uint32_t block = lg_get_vertex_block(vertex);
    return block != LG_NONE && vertex == lg_get_entry_vertex(block) &&
           graph->blocks.items[block].is_root;
}

/* Returns whether `vertex` is the exit of a block whose call may not return. */
static inline bool may_stop_at_vertex(const struct lg_block_cfg *graph, uint32_t vertex)
{
    uint32_t block = lg_get_vertex_block(vertex);
    return block != LG_NONE && vertex == lg_get_exit_vertex(block) &&
           graph->blocks.items[block].may_not_resume;
}

/* Returns the edge that always executes immediately after `vertex`, or LG_NONE. */
static inline uint32_t get_implied_edge(const struct lg_block_cfg *graph, uint32_t vertex)
{
    uint32_t edge = graph->vertices[vertex].first_out;
    bool is_only_edge = edge != LG_NONE && graph->edges.items[edge].next_out == LG_NONE;
    return is_only_edge && !may_stop_at_vertex(graph, vertex) ? edge : LG_NONE;
}

/* block_cfg.c */

/* Must be called after all blocks are added, and before any other edge is. */
void block_cfg_add_body_edges(struct lg_block_cfg *graph);
void block_cfg_add_edge(struct lg_block_cfg *graph, uint32_t from, uint32_t to,
                        enum lg_graph_edge_kind kind);
void block_cfg_clear(struct lg_block_cfg *graph);

/* block_builder.c */

/* The nodes on which a block's body probe and branch probe would be placed. */
struct block_nodes {
    uint32_t body, last;
};

/**
 * Adds the basic blocks and edges of `cfg` to `graph`, and fills in unknown stack depths in `cfg`.
 * @param probed has as keys the addresses that already have a probe
 * @return an array by block, which the caller frees
 */
struct block_nodes *block_cfg_build(struct lg_block_cfg *graph, struct planner *planner,
                                    struct lg_cfg *cfg, const struct lg_map *probed);

/* block_paths.c: sets `is_back_edge`, and numbers the acyclic paths. */
void block_cfg_number_paths(struct lg_block_cfg *graph);

/* block_probes.c: sets `is_probed`. With `pins_calls`, the last probe hit always identifies the
 * last call made. Returns the expected cost of one call of the function, in nanoseconds. */
uint32_t block_cfg_place_probes(struct lg_block_cfg *graph, bool pins_calls);

/* block_routes.c */

enum route {
    ROUTE_NONE,
    ROUTE_UNIQUE,
    ROUTE_AMBIGUOUS, /* because some block could not be probed */
};

/* Appends the unprobed edges between the probed edges `from` and `to`, if the route is unique. */
enum route append_route(struct lg_block_cfg *graph, uint32_t from, uint32_t to,
                        lg_u32_vector *edges);
/* Appends the unprobed edges that always follow `edge`, and returns the vertex where they end. */
uint32_t append_implied_edges(const struct lg_block_cfg *graph, uint32_t edge,
                              lg_u32_vector *edges);
/* Returns whether the probed `edge` is the first that a call executes after it enters a root. */
bool is_first_probed_edge(const struct lg_block_cfg *graph, uint32_t edge);
void route_cache_destroy(struct lg_route_cache *cache);
