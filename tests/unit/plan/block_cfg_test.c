/* SPDX-License-Identifier: BSD-2-Clause */
/* Random block CFGs, and random walks through them with known edge counts. */
#include <stdlib.h>
#include <string.h>

#include "plan/block_cfg.h"
#include "unit.h"

static constexpr int GRAPH_COUNT = 600;
static constexpr int CALL_COUNT = 40;
static constexpr int MAX_BLOCKS = 24;
static constexpr int MAX_EDGES = MAX_BLOCKS * 4;
static constexpr int MAX_PATH_LENGTH = 400;

enum fault_kind {
    FAULT_NONE,
    FAULT_EXCEPTIONS,    /* a call may not return */
    FAULT_PARTIAL_CALLS, /* a walk starts and ends at any block */
    FAULT_SIGNALS,       /* a walk ends before any block, or in it before its probe */
    FAULT_UNPROBEABLE,   /* some blocks cannot be probed */
};

struct trial {
    struct lg_block_cfg graph;
    uint64_t seed;
    enum fault_kind fault;
    uint64_t expected_counts[MAX_EDGES];
    LG_VECTOR(struct lg_transition_count) transitions;
    uint32_t last_probe;
};

static uint32_t get_random(struct trial *trial, uint32_t limit)
{
    return unit_draw_random(&trial->seed, limit);
}

/* Every block can fall through or exit, so that each walk terminates. */
static void add_out_edges(struct trial *trial, uint32_t index)
{
    struct lg_block_cfg *graph = &trial->graph;
    struct lg_graph_block *block = &graph->blocks.items[index];
    uint32_t from = lg_get_exit_vertex(index), terminator = get_random(trial, 10);
    uint32_t next =
        index + 1 < graph->blocks.count ? lg_get_entry_vertex(index + 1) : LG_SINK_VERTEX;
    uint32_t random_target =
        get_random(trial, 8) ? lg_get_entry_vertex(get_random(trial, graph->blocks.count)) : 0;
    if (terminator < 5) {
        block_cfg_add_edge(graph, from, next, LG_GRAPH_EDGE_NOT_TAKEN);
        block_cfg_add_edge(graph, from, random_target, LG_GRAPH_EDGE_TAKEN);
        block->branch_ns = trial->fault == FAULT_UNPROBEABLE && !get_random(trial, 4) ? LG_NONE : 1;
    } else if (terminator == 5 && next != LG_SINK_VERTEX) {
        block_cfg_add_edge(graph, from, LG_JUMP_TABLE_VERTEX, LG_GRAPH_EDGE_TABLE);
    } else {
        block_cfg_add_edge(graph, from, terminator == 6 ? LG_SINK_VERTEX : next,
                           LG_GRAPH_EDGE_FALLTHROUGH);
        block->may_not_resume = terminator == 7 && next != LG_SINK_VERTEX;
    }
}

static void generate_graph(struct trial *trial)
{
    static const uint32_t costs[] = {0, 1, 1, 18, 18, LG_NONE};
    struct lg_block_cfg *graph = &trial->graph;
    for (uint32_t index = 0, count = 1 + get_random(trial, MAX_BLOCKS); index < count; index++)
        LG_PUSH(&graph->blocks,
                (struct lg_graph_block){
                    .body_ns = costs[get_random(trial, 5 + (trial->fault == FAULT_UNPROBEABLE))],
                    .branch_ns = LG_NONE,
                    .is_root = !index});
    block_cfg_add_body_edges(graph);
    for (uint32_t index = 1; index < graph->blocks.count; index++)
        if (!get_random(trial, 4) || index + 1 == graph->blocks.count)
            block_cfg_add_edge(graph, LG_JUMP_TABLE_VERTEX, lg_get_entry_vertex(index),
                               LG_GRAPH_EDGE_TABLE);
    for (uint32_t index = 0; index < graph->blocks.count; index++)
        add_out_edges(trial, index);
    block_cfg_number_paths(graph);
    block_cfg_place_probes(graph, trial->fault == FAULT_EXCEPTIONS);
}

static uint32_t take_random_edge(struct trial *trial, uint32_t vertex)
{
    uint32_t chosen = LG_NONE, edge_count = 0;
    EACH_OUT (edge, &trial->graph, vertex)
        chosen = get_random(trial, ++edge_count) ? chosen : edge;
    trial->expected_counts[chosen]++;
    if (trial->graph.edges.items[chosen].is_probed) {
        LG_PUSH(&trial->transitions, (struct lg_transition_count){trial->last_probe, chosen, 1});
        trial->last_probe = chosen;
    }
    return chosen;
}

/* An interruption on a back edge to the entry, followed by a call, looks like a loop iteration. */
static bool is_looping_to_entry(const struct trial *trial)
{
    if (trial->last_probe == LG_NONE)
        return false;
    lg_u32_vector edges = {};
    LG_PUSH(&edges, trial->last_probe);
    append_implied_edges(&trial->graph, trial->last_probe, &edges);
    bool loops = false;
    LG_FOR_EACH (edge, &edges)
        loops |= trial->graph.edges.items[*edge].to == lg_get_entry_vertex(0);
    free(edges.items);
    return loops;
}

/* As at run time, a call inherits the last probe of the previous call at the same frame address. */
static void simulate_call(struct trial *trial, uint32_t vertex, lg_u32_vector *edges)
{
    uint32_t old_count = trial->transitions.count;
    while (vertex != LG_SINK_VERTEX) {
        /* A block counts as executed only once its branch has executed. */
        const struct lg_graph_edge *next =
            &trial->graph.edges.items[trial->graph.vertices[vertex].first_out];
        bool can_stop = trial->transitions.count > old_count && !next->is_probed &&
                        get_implied_edge(&trial->graph, vertex) == LG_NONE;
        if (trial->fault == FAULT_SIGNALS && next->kind == LG_GRAPH_EDGE_BODY &&
            !get_random(trial, 30) && !is_looping_to_entry(trial)) {
            trial->expected_counts[lg_get_vertex_block(vertex)] +=
                trial->transitions.count > old_count && get_random(trial, 2);
            return;
        }
        if ((trial->fault == FAULT_EXCEPTIONS && may_stop_at_vertex(&trial->graph, vertex) &&
             !get_random(trial, 3)) ||
            (trial->fault == FAULT_PARTIAL_CALLS && can_stop && !get_random(trial, 20)))
            return;
        uint32_t edge = take_random_edge(trial, vertex);
        LG_PUSH(edges, edge);
        vertex = trial->graph.edges.items[edge].to;
    }
}

static void trial_clear(struct trial *trial)
{
    block_cfg_clear(&trial->graph);
    free(trial->transitions.items);
}

/* Returns the number of edges that are marked as inexact. */
static uint32_t check_graph(uint64_t seed, enum fault_kind fault, bool is_interruptible)
{
    LG_CLEANUP(trial_clear)
    struct trial trial = {.graph.is_interruptible = is_interruptible,
                          .seed = seed,
                          .fault = fault,
                          .last_probe = LG_NONE};
    generate_graph(&trial);
    lg_u32_vector edges = {};
    for (int call = 0; call < (fault == FAULT_PARTIAL_CALLS ? 3 : CALL_COUNT); call++) {
        uint32_t block = fault == FAULT_PARTIAL_CALLS && !call
                             ? get_random(&trial, trial.graph.blocks.count)
                             : 0;
        simulate_call(&trial, lg_get_entry_vertex(block), &edges);
        /* A call that ends before it hits any probe counts as one that preceded the trace. */
        if (block && !trial.transitions.count)
            memset(trial.expected_counts, 0, sizeof(trial.expected_counts));
    }
    free(edges.items);
    LG_CLEANUP(lg_solved_counts_clear)
    struct lg_solved_counts counts = lg_block_cfg_solve_counts(
        &trial.graph, trial.transitions.items, trial.transitions.count,
        fault == FAULT_NONE || fault == FAULT_EXCEPTIONS || fault == FAULT_SIGNALS);
    uint32_t inexact_count = 0;
    for (uint32_t edge = 0; edge < trial.graph.edges.count; edge++) {
        inexact_count += counts.edges[edge].is_inexact;
        uint64_t count = counts.edges[edge].count, expected = trial.expected_counts[edge];
        if (!ASSERT_NUMBER(count,
                           counts.edges[edge].is_inexact ? LG_MIN(count, expected) : expected))
            fprintf(stderr, "fault %d, seed %lu, edge %u\n", fault, seed, edge);
    }
    return inexact_count;
}

static uint32_t check_counts(uint64_t seed, enum fault_kind fault)
{
    return check_graph(seed, fault, false);
}

TEST(solved_counts_are_exact)
{
    for (uint64_t seed = 1; seed <= GRAPH_COUNT; seed++)
        ASSERT_NUMBER(check_counts(seed, FAULT_NONE), 0);
}

TEST(counts_are_exact_with_exceptions)
{
    for (uint64_t seed = 1; seed <= GRAPH_COUNT; seed++)
        ASSERT_NUMBER(check_counts(seed, FAULT_EXCEPTIONS), 0);
}

TEST(lower_bounds_are_marked_inexact)
{
    uint32_t interrupted = 0, unprobeable = 0;
    for (uint64_t seed = 1; seed <= GRAPH_COUNT; seed++) {
        interrupted += check_counts(seed, FAULT_PARTIAL_CALLS);
        unprobeable += check_counts(seed, FAULT_UNPROBEABLE);
    }
    CU_ASSERT(interrupted && unprobeable);
}

TEST(interruptible_graph_is_inexact_only_after_an_interruption)
{
    uint32_t inexact_count = 0;
    for (uint64_t seed = 1; seed <= GRAPH_COUNT; seed++) {
        ASSERT_NUMBER(check_graph(seed, FAULT_NONE, true), 0);
        inexact_count += check_graph(seed, FAULT_SIGNALS, true);
        check_graph(seed, FAULT_EXCEPTIONS, true);
    }
    CU_ASSERT(inexact_count > 0);
}

struct replay {
    const struct lg_block_cfg *graph;
    const lg_u32_vector *edges;
    uint32_t next;
    struct lg_string_pool paths;
    struct lg_map path_ids;
};

static void check_path(void *context, const lg_u32_vector *blocks, uint64_t number)
{
    struct replay *replay = context;
    char name[MAX_PATH_LENGTH] = "";
    uint32_t length = 0, block_count = 0;
    while (replay->next < replay->edges->count) {
        uint32_t index = replay->edges->items[replay->next++];
        const struct lg_graph_edge *edge = &replay->graph->edges.items[index];
        name[length++] = (char)(index + 1);
        if (edge->kind == LG_GRAPH_EDGE_BODY && block_count++ < blocks->count)
            ASSERT_NUMBER(blocks->items[block_count - 1], index);
        if (edge->is_back_edge || edge->to == LG_SINK_VERTEX)
            break;
    }
    ASSERT_NUMBER(block_count, blocks->count);
    uint32_t *path = lg_map_get_or_insert(&replay->path_ids, number);
    *path = *path == LG_NONE ? lg_string_pool_intern_id(&replay->paths, name) : *path;
    ASSERT_NUMBER(lg_string_pool_intern_id(&replay->paths, name), *path);
    ASSERT_NUMBER(replay->paths.strings.count, replay->path_ids.entries.count);
}

TEST(transitions_determine_edge_order_and_unique_path_numbers)
{
    for (uint64_t seed = 1; seed <= GRAPH_COUNT; seed++) {
        LG_CLEANUP(trial_clear)
        struct trial trial = {.graph.has_paths = true, .seed = seed, .last_probe = LG_NONE};
        generate_graph(&trial);
        lg_u32_vector edges = {}, expanded = {};
        for (int call = 0; call < CALL_COUNT / 4; call++)
            simulate_call(&trial, lg_get_entry_vertex(0), &edges);
        LG_FOR_EACH (transition, &trial.transitions)
            lg_block_cfg_expand_transition(&trial.graph, transition->from, transition->to,
                                           &expanded);
        CU_ASSERT(expanded.count == edges.count &&
                  memcmp(expanded.items, edges.items, edges.count * sizeof(uint32_t)) == 0);
        struct replay replay = {.graph = &trial.graph, .edges = &edges};
        lg_block_cfg_visit_paths(&trial.graph, trial.transitions.items, trial.transitions.count,
                                 check_path, &replay);
        ASSERT_NUMBER(replay.next, edges.count);
        lg_string_pool_clear(&replay.paths);
        lg_map_clear(&replay.path_ids);
        free(edges.items);
        free(expanded.items);
    }
}
