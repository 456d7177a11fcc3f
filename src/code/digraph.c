/* SPDX-License-Identifier: BSD-2-Clause */
/* Strongly connected components, by an iterative version of Tarjan's algorithm. */
#include "code.h"

#include <stdlib.h>

struct vertex_state {
    uint32_t number; /* in order of discovery, from 1 */
    uint32_t low_link;
    uint32_t next_edge;
    uint32_t parent;
    uint32_t next_on_stack;
};

struct search {
    struct lg_digraph *graph;
    struct vertex_state *states;
    uint32_t discovered_count, finished_count, component_count;
    uint32_t stack_top;
};

static void visit_vertex(struct search *search, uint32_t vertex, uint32_t parent)
{
    uint32_t number = ++search->discovered_count;
    search->states[vertex] = (struct vertex_state){number, number, search->graph->first[vertex],
                                                   parent, search->stack_top};
    search->graph->component[vertex] = LG_NONE;
    search->stack_top = vertex;
}

static void pop_component(struct search *search, uint32_t root)
{
    bool has_multiple_members = search->stack_top != root;
    for (uint32_t member = LG_NONE; member != root;) {
        member = search->stack_top;
        search->stack_top = search->states[member].next_on_stack;
        search->graph->component[member] = search->component_count;
        search->graph->order[search->finished_count++] = member;
        search->graph->in_cycle[member] |= has_multiple_members;
    }
    search->component_count++;
}

static void search_from(struct search *search, uint32_t vertex)
{
    struct lg_digraph *graph = search->graph;
    visit_vertex(search, vertex, LG_NONE);
    while (vertex != LG_NONE) {
        struct vertex_state *state = &search->states[vertex];
        if (state->next_edge < graph->first[vertex + 1]) {
            uint32_t next = graph->successors[state->next_edge++];
            graph->in_cycle[vertex] |= next == vertex;
            if (!search->states[next].number) {
                visit_vertex(search, next, vertex);
                vertex = next;
            } else if (graph->component[next] == LG_NONE) {
                state->low_link = LG_MIN(state->low_link, search->states[next].number);
            }
            continue;
        }
        if (state->low_link == state->number)
            pop_component(search, vertex);
        vertex = state->parent;
        if (vertex != LG_NONE)
            search->states[vertex].low_link =
                LG_MIN(search->states[vertex].low_link, state->low_link);
    }
}

void lg_digraph_init(struct lg_digraph *graph, uint32_t count, const lg_digraph_edges *edges)
{
    *graph = (struct lg_digraph){
        .count = count,
        .first = LG_NEW(uint32_t, (size_t)count + 2),
        .successors = LG_NEW(uint32_t, edges->count),
        .component = LG_NEW(uint32_t, count),
        .order = LG_NEW(uint32_t, count),
        .in_cycle = LG_NEW(bool, count),
    };
    LG_FOR_EACH (edge, edges)
        graph->first[edge->from + 2]++;
    for (uint32_t vertex = 0; vertex < count; vertex++)
        graph->first[vertex + 2] += graph->first[vertex + 1];
    LG_FOR_EACH (edge, edges)
        graph->successors[graph->first[edge->from + 1]++] = edge->to;

    LG_AUTO_FREE struct vertex_state *states = LG_NEW(struct vertex_state, count);
    struct search search = {.graph = graph, .states = states, .stack_top = LG_NONE};
    for (uint32_t vertex = 0; vertex < count; vertex++)
        if (!states[vertex].number)
            search_from(&search, vertex);
}

void lg_digraph_clear(struct lg_digraph *graph)
{
    free(graph->first);
    free(graph->successors);
    free(graph->component);
    free(graph->order);
    free(graph->in_cycle);
    *graph = (struct lg_digraph){};
}
