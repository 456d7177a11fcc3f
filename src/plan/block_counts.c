/* SPDX-License-Identifier: BSD-2-Clause */
/* Computes the counts of all edges from the counts of transitions between probes.
 *
 * Each transition is one unit of flow through the forest, so flow is conserved for each one
 * separately. A call that was already in progress, or that never reached its next probe, reduces no
 * count. It only marks as inexact the edges that it may have executed unrecorded. */
#include <stdlib.h>

#include "block_cfg.h"

enum direction {
    FORWARD,
    BACKWARD,
};

struct flow_balance {
    uint64_t inflow, outflow;
};

struct count_solver {
    struct lg_block_cfg *graph;
    struct lg_solved_counts result;
    struct flow_balance *balances; /* by probed arc */
    uint32_t *last_searches;       /* by vertex: the last search that visited it */
    uint32_t search_count;
    lg_u32_vector edges;
    bool has_partial_call;
};

/* Sets solver->edges to the unprobed edges that are reachable from `vertex` in `direction`. */
static void list_unprobed_edges(struct count_solver *solver, uint32_t vertex,
                                enum direction direction)
{
    const struct lg_block_cfg *graph = solver->graph;
    const struct lg_graph_edge *edges = graph->edges.items;
    solver->edges.count = 0;
    solver->search_count++;
    for (uint32_t next = 0;; next++) {
        const struct lg_graph_vertex *lists = &graph->vertices[vertex];
        uint32_t edge = direction == FORWARD ? lists->first_out : lists->first_in;
        for (; edge != LG_NONE && solver->last_searches[vertex] != solver->search_count;
             edge = direction == FORWARD ? edges[edge].next_out : edges[edge].next_in)
            if (!edges[edge].is_probed)
                LG_PUSH(&solver->edges, edge);
        solver->last_searches[vertex] = solver->search_count;
        if (next == solver->edges.count)
            return;
        edge = solver->edges.items[next];
        vertex = direction == FORWARD ? edges[edge].to : edges[edge].from;
    }
}

static void mark_listed_inexact(struct count_solver *solver)
{
    LG_FOR_EACH (edge, &solver->edges)
        solver->result.edges[*edge].is_inexact = true;
}

static void add_to_listed_counts(struct count_solver *solver, uint64_t count)
{
    const struct lg_graph_edge *edges = solver->graph->edges.items;
    for (uint32_t i = 0; i < solver->edges.count; i++) {
        uint32_t edge = solver->edges.items[i];
        solver->result.edges[edge].count += count;
        if (i && edges[edge].from == LG_JUMP_TABLE_VERTEX)
            LG_PUSH(&solver->result.table_jumps,
                    (struct lg_transition_count){
                        lg_get_vertex_block(edges[solver->edges.items[i - 1]].from),
                        lg_get_vertex_block(edges[edge].to), count});
    }
}

static void add_transition(struct count_solver *solver,
                           const struct lg_transition_count *transition)
{
    struct lg_block_cfg *graph = solver->graph;
    solver->result.edges[transition->to].count += transition->count;
    solver->balances[transition->to].inflow += transition->count;
    solver->edges.count = 0;
    enum route route = append_route(graph, transition->from, transition->to, &solver->edges);
    if (route == ROUTE_UNIQUE) {
        add_to_listed_counts(solver, transition->count);
        solver->balances[transition->from].outflow += transition->count;
        return;
    }
    uint32_t vertex = graph->edges.items[transition->to].from, block = lg_get_vertex_block(vertex);
    if (route == ROUTE_NONE && !graph->edges.items[block].is_probed) {
        solver->result.edges[block].count += transition->count;
        vertex = lg_get_entry_vertex(block);
    }
    if (route == ROUTE_NONE && is_first_probed_edge(graph, transition->to))
        return;
    solver->has_partial_call = true;
    list_unprobed_edges(solver, vertex, BACKWARD);
    mark_listed_inexact(solver);
}

static bool can_end_on_listed_edge(const struct count_solver *solver)
{
    LG_FOR_EACH (edge, &solver->edges) {
        uint32_t to = solver->graph->edges.items[*edge].to;
        if (to == LG_SINK_VERTEX || may_stop_at_vertex(solver->graph, to))
            return true;
    }
    return false;
}

/* A block may have started without reaching its probe. */
static void mark_block_inexact(struct count_solver *solver, uint32_t vertex)
{
    uint32_t block = lg_get_vertex_block(vertex);
    if (block != LG_NONE && vertex == lg_get_entry_vertex(block))
        solver->result.edges[block].is_inexact = true;
}

/* After an interruption, no further block is implied. Only an edge that leaves the function is
 * counted. */
static void add_interrupted_calls(struct count_solver *solver, uint32_t edge, uint64_t count)
{
    const struct lg_graph_edge *edges = solver->graph->edges.items;
    uint32_t next = get_implied_edge(solver->graph, edges[edge].to);
    list_unprobed_edges(solver, edges[edge].to, FORWARD);
    if (next != LG_NONE && edges[next].to == LG_SINK_VERTEX) {
        add_to_listed_counts(solver, count);
        return;
    }
    mark_listed_inexact(solver);
    mark_block_inexact(solver, edges[edge].to);
    LG_FOR_EACH (listed, &solver->edges)
        mark_block_inexact(solver, edges[*listed].to);
}

/* Accounts for the calls whose last probe was on `edge`. */
static void add_ended_calls(struct count_solver *solver, uint32_t edge, bool all_ended)
{
    struct flow_balance balance = solver->balances[edge];
    /* Counters that are read while they are being updated can be slightly inconsistent. */
    solver->result.edges[edge].is_inexact |= balance.outflow > balance.inflow;
    if (balance.inflow <= balance.outflow)
        return;
    if (solver->graph->is_interruptible) {
        add_interrupted_calls(solver, edge, balance.inflow - balance.outflow);
        return;
    }
    solver->edges.count = 0;
    uint32_t vertex = append_implied_edges(solver->graph, edge, &solver->edges);
    add_to_listed_counts(solver, balance.inflow - balance.outflow);
    list_unprobed_edges(solver, vertex, FORWARD);
    bool ended_by_unwinding = all_ended && !solver->has_partial_call &&
                              may_stop_at_vertex(solver->graph, vertex) &&
                              !can_end_on_listed_edge(solver);
    if (!ended_by_unwinding)
        mark_listed_inexact(solver);
}

struct lg_solved_counts lg_block_cfg_solve_counts(struct lg_block_cfg *graph,
                                                  const struct lg_transition_count *transitions,
                                                  uint32_t transition_count, bool all_ended)
{
    LG_AUTO_FREE struct flow_balance *balances = LG_NEW(struct flow_balance, graph->edges.count);
    LG_AUTO_FREE uint32_t *last_searches = LG_NEW(uint32_t, get_vertex_count(graph));
    struct count_solver solver = {.graph = graph,
                                  .result.edges =
                                      LG_NEW(struct lg_solved_count, graph->edges.count),
                                  .balances = balances,
                                  .last_searches = last_searches};
    for (uint32_t i = 0; i < transition_count; i++)
        if (transitions[i].count)
            add_transition(&solver, &transitions[i]);
    for (uint32_t edge = 0; edge < graph->edges.count; edge++) {
        add_ended_calls(&solver, edge, all_ended);
        solver.result.edges[edge].is_inexact |= graph->is_incomplete;
    }
    free(solver.edges.items);
    return solver.result;
}

void lg_solved_counts_clear(struct lg_solved_counts *counts)
{
    free(counts->edges);
    free(counts->table_jumps.items);
}
