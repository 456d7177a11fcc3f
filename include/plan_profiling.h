/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of a plan that profiles basic blocks, paths and values (docs/blocks.md).
 *
 * The unprobed edges of a block CFG (control-flow graph) form a forest, so exactly one route leads
 * from each probed edge to the next. The counts of these transitions therefore determine the count
 * of every edge. */
#pragma once

#include "abi/profiling.h"
#include "symbols.h"

enum lg_profiling_kind {
    LG_REQUEST_BLOCKS,
    LG_REQUEST_PATHS,
    LG_REQUEST_ARGUMENT,
    LG_REQUEST_RESULT,
    LG_REQUEST_TARGETS, /* of indirect calls */
};

#define LG_MAX_ARGUMENT 8

struct lg_profiling_request {
    enum lg_profiling_kind kind;
    uint32_t argument;    /* its number among the integer arguments, from 1 */
    uint32_t width_shift; /* the value has 64 >> width_shift bits */
    bool is_signed;
};

struct lg_function_request {
    uint32_t elf_function;
    struct lg_profiling_request request;
};

struct lg_profiling_options {
    /* Sorted by `elf_function`. Borrowed until lg_plan_create returns. */
    const struct lg_function_request *requests;
    uint32_t request_count;
    bool calls_may_not_return; /* the process uses exceptions or longjmp */
    bool keeps_order;          /* the order of blocks across calls must be recoverable */
    bool is_interruptible;     /* a signal handler may longjmp out of any instruction */
};

/* The vertices of a block CFG. Each block has an entry vertex and an exit vertex, joined by a
 * body edge that has the same index as the block. */
enum {
    LG_SINK_VERTEX,       /* the target of all edges that leave the function */
    LG_JUMP_TABLE_VERTEX, /* the target of all jumps through tables, with an edge to every case */
    LG_FIRST_BLOCK_VERTEX,
};

static inline uint32_t lg_get_entry_vertex(uint32_t block)
{
    return LG_FIRST_BLOCK_VERTEX + block * 2;
}

static inline uint32_t lg_get_exit_vertex(uint32_t block)
{
    return lg_get_entry_vertex(block) + 1;
}

/* Returns the index of the block that `vertex` belongs to, or LG_NONE. */
static inline uint32_t lg_get_vertex_block(uint32_t vertex)
{
    return vertex < LG_FIRST_BLOCK_VERTEX ? LG_NONE : (vertex - LG_FIRST_BLOCK_VERTEX) / 2;
}

enum lg_graph_edge_kind {
    LG_GRAPH_EDGE_BODY,
    LG_GRAPH_EDGE_FALLTHROUGH,
    LG_GRAPH_EDGE_JUMP,
    LG_GRAPH_EDGE_TAKEN,
    LG_GRAPH_EDGE_NOT_TAKEN,
    LG_GRAPH_EDGE_TABLE,
};

struct lg_graph_edge {
    uint32_t from, to; /* vertices */
    enum lg_graph_edge_kind kind;
    uint32_t next_out, next_in; /* the next edge out of `from` and into `to`, or LG_NONE */
    bool is_probed;
    bool is_back_edge;       /* it closes a loop, so one path ends here and the next begins */
    uint64_t path_increment; /* its contribution to the number of a path */
};

struct lg_graph_vertex {
    uint32_t first_out, first_in; /* edges, or LG_NONE */
    uint64_t first_path_number;   /* of the paths that begin here */
};

struct lg_graph_block {
    uint64_t vaddr;
    uint32_t size;
    /* The cost per execution of a probe on its body, or on its branch; LG_NONE if unprobeable. */
    uint32_t body_ns, branch_ns;
    bool is_root; /* entered without an edge: the entry, a landing pad, the block after setjmp */
    bool may_not_resume; /* it ends with a call that may take unbounded time or never return */
    bool is_cold;
};

/* The control-flow graph of a function's basic blocks. */
struct lg_block_cfg {
    uint32_t function;                       /* an index into the plan's `functions` */
    LG_VECTOR(struct lg_graph_block) blocks; /* sorted by address */
    LG_VECTOR(struct lg_graph_edge) edges;
    struct lg_graph_vertex *vertices;
    bool is_incomplete;    /* some code was not found, or a root block cannot be probed */
    bool is_interruptible; /* a call may end at any instruction, so no edge implies another */
    bool has_paths;        /* the probes are placed for path profiling */
    bool has_path_numbers; /* the number of paths fits in an int64_t */
    struct lg_route_cache *routes; /* private */
};

/* An instruction at which a request reads a value. */
struct lg_value_site {
    uint32_t function; /* an index into the plan's `functions` */
    uint64_t vaddr;
    struct lg_profiling_request request;
    bool is_tail_call; /* the site is a tail call, so the result cannot be read */
};

struct lg_profiling_plan {
    LG_VECTOR(struct lg_block_cfg) graphs;
    LG_VECTOR(struct lg_value_site) sites;
    uint32_t unplaced_count; /* of requests for which no probe could be placed */
};

/* How often the probed edge `to` was the next one after `from` in the same call. `from` is LG_NONE
 * if `to` was the first. */
struct lg_transition_count {
    uint32_t from, to;
    uint64_t count;
};

struct lg_solved_count {
    uint64_t count;
    bool is_inexact; /* `count` is a lower bound */
};

struct lg_solved_counts {
    struct lg_solved_count *edges; /* by edge */
    /* Here `from` and `to` are block indices. A pair may occur more than once. */
    LG_VECTOR(struct lg_transition_count) table_jumps;
};

/**
 * Computes the count of every edge of `graph` from the counts of transitions between its probes.
 * @param all_ended whether every call whose start was recorded has ended, by a return or otherwise
 * @return counts that the caller releases with lg_solved_counts_clear
 */
struct lg_solved_counts lg_block_cfg_solve_counts(struct lg_block_cfg *graph,
                                                  const struct lg_transition_count *transitions,
                                                  uint32_t transition_count, bool all_ended);
void lg_solved_counts_clear(struct lg_solved_counts *counts);

/**
 * Appends to `edges` the edges that the transition from the probed edge `from` to the probed edge
 * `to` proves were executed, except those that the previous transition proved.
 * @return false if no unique route leads from `from` to `to`: `to` then starts a call, or is the
 * first recorded probe of a call in progress
 */
bool lg_block_cfg_expand_transition(struct lg_block_cfg *graph, uint32_t from, uint32_t to,
                                    lg_u32_vector *edges);

/* Receives a path's block indices, which are valid only during the call, and its number. */
typedef void lg_path_visitor(void *context, const lg_u32_vector *blocks, uint64_t number);

/* Calls `visit` for each acyclic path that the consecutive `transitions` complete. The `from` of
 * the first transition may be LG_NONE. */
void lg_block_cfg_visit_paths(struct lg_block_cfg *graph,
                              const struct lg_transition_count *transitions,
                              uint32_t transition_count, lg_path_visitor *visit, void *context);
