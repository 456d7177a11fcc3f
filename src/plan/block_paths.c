/* SPDX-License-Identifier: BSD-2-Clause */
/* Ball-Larus numbering of acyclic paths. A path runs from a root or a loop header to an exit or a
 * back edge. Its number is the sum of the increments of its edges. */
#include <stdlib.h>

#include "block_cfg.h"

/* Path numbers must fit in a signed column. */
#define MAX_PATH_COUNT ((uint64_t)INT64_MAX)

struct vertex_state {
    uint32_t next_edge;
    bool is_open, is_done;
    uint64_t path_count; /* of paths that start at this vertex */
};

static uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return LG_MIN(a + b, MAX_PATH_COUNT);
}

static void finish_vertex(struct lg_block_cfg *graph, struct vertex_state *states, uint32_t vertex)
{
    struct vertex_state *state = &states[vertex];
    *state = (struct vertex_state){.is_done = true, .path_count = vertex == LG_SINK_VERTEX};
    EACH_OUT (index, graph, vertex) {
        struct lg_graph_edge *edge = &graph->edges.items[index];
        edge->path_increment = state->path_count;
        state->path_count =
            add_saturating(state->path_count, edge->is_back_edge ? 1 : states[edge->to].path_count);
    }
}

static void search_from(struct lg_block_cfg *graph, struct vertex_state *states, uint32_t start)
{
    lg_u32_vector stack = {};
    if (!states[start].is_done)
        LG_PUSH(&stack, start);
    while (stack.count) {
        uint32_t vertex = stack.items[stack.count - 1];
        struct vertex_state *state = &states[vertex];
        if (!state->is_open)
            *state = (struct vertex_state){.next_edge = graph->vertices[vertex].first_out,
                                           .is_open = true};
        if (state->next_edge == LG_NONE) {
            finish_vertex(graph, states, stack.items[--stack.count]);
            continue;
        }
        struct lg_graph_edge *edge = &graph->edges.items[state->next_edge];
        state->next_edge = edge->next_out;
        edge->is_back_edge |= states[edge->to].is_open;
        if (!edge->is_back_edge && !states[edge->to].is_done)
            LG_PUSH(&stack, edge->to);
    }
    free(stack.items);
}

static void find_back_edges_and_number(struct lg_block_cfg *graph)
{
    uint32_t count = get_vertex_count(graph);
    LG_AUTO_FREE struct vertex_state *states = LG_NEW(struct vertex_state, count);
    /* A cold fragment may precede the entry, and jump back into the function's loops. */
    for (int cold = 0; cold < 2; cold++)
        for (uint32_t vertex = 0; vertex < count; vertex++)
            if (is_root_vertex(graph, vertex) &&
                graph->blocks.items[lg_get_vertex_block(vertex)].is_cold == cold)
                search_from(graph, states, vertex);
    for (uint32_t vertex = 0; vertex < count; vertex++)
        search_from(graph, states, vertex);
    uint64_t total = 0;
    for (uint32_t vertex = 0; vertex < count; vertex++) {
        bool begins_paths = is_root_vertex(graph, vertex);
        EACH_IN (edge, graph, vertex)
            begins_paths |= graph->edges.items[edge].is_back_edge;
        graph->vertices[vertex].first_path_number = total;
        total = add_saturating(total, begins_paths ? states[vertex].path_count : 0);
    }
    graph->has_path_numbers = total < MAX_PATH_COUNT;
}

void block_cfg_number_paths(struct lg_block_cfg *graph)
{
    for (uint32_t vertex = 0; vertex < get_vertex_count(graph); vertex++)
        EACH_IN (edge, graph, vertex)
            graph->edges.items[edge].is_back_edge = is_root_vertex(graph, vertex);
    find_back_edges_and_number(graph);
    /* No probe implies the case that a table selects, so such a loop is cut before the table. */
    bool has_back_edge_to_case = false;
    EACH_OUT (edge, graph, LG_JUMP_TABLE_VERTEX) {
        has_back_edge_to_case |= graph->edges.items[edge].is_back_edge;
        graph->edges.items[edge].is_back_edge = false;
    }
    if (!has_back_edge_to_case)
        return;
    EACH_IN (edge, graph, LG_JUMP_TABLE_VERTEX)
        graph->edges.items[edge].is_back_edge = true;
    find_back_edges_and_number(graph);
}

struct path {
    bool is_complete; /* its start was recorded */
    uint64_t number;
    lg_u32_vector blocks;
};

static void begin_path(const struct lg_block_cfg *graph, struct path *path, uint32_t vertex,
                       bool is_complete)
{
    path->is_complete = is_complete;
    path->number = graph->vertices[vertex].first_path_number;
    path->blocks.count = 0;
}

static void extend_path(const struct lg_block_cfg *graph, struct path *path,
                        const lg_u32_vector *edges, lg_path_visitor *visit, void *context)
{
    LG_FOR_EACH (index, edges) {
        const struct lg_graph_edge *edge = &graph->edges.items[*index];
        path->number += edge->path_increment;
        if (edge->kind == LG_GRAPH_EDGE_BODY)
            LG_PUSH(&path->blocks, *index);
        if (!edge->is_back_edge && edge->to != LG_SINK_VERTEX)
            continue;
        if (path->is_complete && visit)
            visit(context, &path->blocks, path->number);
        begin_path(graph, path, edge->to, edge->is_back_edge);
    }
}

void lg_block_cfg_visit_paths(struct lg_block_cfg *graph,
                              const struct lg_transition_count *transitions,
                              uint32_t transition_count, lg_path_visitor *visit, void *context)
{
    struct path path = {};
    lg_u32_vector edges = {};
    /* The probe that ended the previous path determines how this one starts. */
    if (transition_count && transitions[0].from != LG_NONE) {
        LG_PUSH(&edges, transitions[0].from);
        append_implied_edges(graph, transitions[0].from, &edges);
        extend_path(graph, &path, &edges, nullptr, nullptr);
    }
    for (uint32_t i = 0; i < transition_count; i++) {
        const struct lg_transition_count *transition = &transitions[i];
        bool starts_call = is_first_probed_edge(graph, transition->to);
        edges.count = 0;
        if (!lg_block_cfg_expand_transition(graph, starts_call ? LG_NONE : transition->from,
                                            transition->to, &edges))
            begin_path(graph, &path, graph->edges.items[edges.items[0]].from, starts_call);
        extend_path(graph, &path, &edges, visit, context);
    }
    free(path.blocks.items);
    free(edges.items);
}
