/* SPDX-License-Identifier: BSD-2-Clause */
/* Analyses of a profile: totals, call graph edges, call trees, unique names and accuracy flags.
 * Views, exporters and the TUI share them.
 *
 * Each result is a copy, computed in time linear in the size of the profile. It refers to functions
 * and call sites by their index in the profile, and is not updated when the profile grows. */
#pragma once

#include "profile.h"

/* Scopes: the costs that an analysis includes ------------------------------------------------- */

/* The costs of every node at one point in time. */
struct lg_snapshot {
    uint64_t *costs; /* indexed by node * metric_count + metric */
    uint32_t node_count, metric_count;
};

/* Copies the current costs of `profile`. The caller owns the result. */
struct lg_snapshot *lg_snapshot_create(const struct lg_profile *profile);
void lg_snapshot_destroy(struct lg_snapshot *snapshot);
LG_DEFINE_GUARD(lg_snapshot)

/* A time interval and a thread filter. `{.profile = profile}` selects the whole run. */
struct lg_scope {
    const struct lg_profile *profile;
    const struct lg_snapshot *since; /* NULL for the start of the run */
    const struct lg_snapshot *until; /* NULL for the current costs */
    uint32_t pid, tid;               /* 0 for all processes or threads */
    bool filter_by_rank;
    uint32_t rank;
};

/* Returns whether the thread with index `thread` passes the filters of `scope`. */
bool lg_scope_has_thread(const struct lg_scope *scope, uint32_t thread);
/**
 * Reads the costs that a node accumulated within a scope.
 * @param node index into the profile's nodes
 * @param costs receives one value for each metric of the profile
 * @return false, with `costs` unchanged, if the node is outside the scope
 */
bool lg_scope_read_costs(const struct lg_scope *scope, uint32_t node,
                         uint64_t costs[LG_MAX_METRICS]);

/* Cost arrays --------------------------------------------------------------------------------- */

/* A cost array has one element for each metric of the profile. Further elements are undefined. */
static inline void lg_add_costs(uint64_t *sum, const uint64_t *costs, size_t metric_count)
{
    for (size_t metric = 0; metric < metric_count; metric++)
        sum[metric] += costs[metric];
}

/* Returns whether any of the first `metric_count` costs is nonzero. */
static inline bool lg_has_costs(const uint64_t *costs, size_t metric_count)
{
    uint64_t any = 0;
    for (size_t metric = 0; metric < metric_count; metric++)
        any |= costs[metric];
    return any;
}

/* Returns the description of the metric that exporters and the TUI display. */
static inline const struct lg_metric_info *lg_get_shown_metric(const struct lg_profile *profile)
{
    return &profile->metrics.items[profile->selected_metric];
}

/* Returns `part` as a percentage of `total`, or 0 if `total` is 0. */
static inline double lg_compute_percent(uint64_t part, uint64_t total)
{
    return total ? 100 * (double)part / (double)total : 0;
}

/* An arena for cost arrays of `metric_count` rather than LG_MAX_METRICS elements. A
 * zero-initialized pool is empty. */
struct lg_cost_pool {
    LG_VECTOR(uint64_t *) blocks;
    size_t free_count; /* unused elements in the last block */
};

/**
 * Allocates a cost array.
 * @param costs the initial values, or NULL for zeros
 * @return an array that `pool` owns; its address is stable until lg_cost_pool_clear
 */
uint64_t *lg_cost_pool_add(struct lg_cost_pool *pool, const uint64_t *costs, size_t metric_count);
void lg_cost_pool_clear(struct lg_cost_pool *pool);

/* Totals -------------------------------------------------------------------------------------- */

struct lg_costs {
    uint64_t costs[LG_MAX_METRICS];
};

/* Sums calls and self costs over all nodes, and inclusive costs over the outermost calls. */
struct lg_costs lg_compute_root_totals(const struct lg_scope *scope);
/* Returns the same sums indexed by thread. The caller frees the array. */
LG_RETURNS_OWNED struct lg_costs *lg_compute_thread_totals(const struct lg_scope *scope);
/* Returns the sums of all node costs, indexed by function. The caller frees the array. */
LG_RETURNS_OWNED struct lg_costs *lg_compute_function_totals(const struct lg_scope *scope);
/* Returns, indexed by thread, lg_accumulate_flags over the functions that the thread ran. The
 * caller frees the array. */
LG_RETURNS_OWNED uint32_t *lg_compute_thread_flags(const struct lg_profile *profile);

/* Samples ------------------------------------------------------------------------------------- */

/* The self samples of one source line in the machine code of one function. */
struct lg_sampled_line {
    uint32_t function; /* the function that contains the machine code */
    uint32_t site;     /* its function is that function, or one that was inlined into it */
    uint64_t samples;
};

typedef LG_VECTOR(struct lg_sampled_line) lg_sampled_lines;

/* Returns the lines that have samples, sorted by containing function. The caller frees `items`. */
lg_sampled_lines lg_collect_sampled_lines(const struct lg_scope *scope);

/* Returns a string such as "398 samples at 199 Hz, which stand for about 2.00 s on a CPU". The
 * caller frees it. */
LG_RETURNS_OWNED char *lg_format_sample_summary(uint64_t samples, const struct lg_run *run);

/* Call durations ------------------------------------------------------------------------------ */

/* Returns the duration that `fraction` (0 to 1) of the calls did not exceed. The error is at most
 * the width of one histogram bucket. */
uint64_t lg_stats_estimate_percentile_ns(const struct lg_stats *stats, double fraction);
/* Returns the population standard deviation, or 0 for fewer than two calls. */
uint64_t lg_stats_compute_stddev_ns(const struct lg_stats *stats);

/* MPI jobs ------------------------------------------------------------------------------------ */

struct lg_rank_set {
    uint32_t count;
    char *ranges; /* such as "1,3-5" */
};

/* If the profile has no ranks, `world_size` is 0 and the sets are empty, with NULL `ranges`. */
struct lg_job_status {
    uint32_t world_size;
    bool is_complete;           /* every rank was recorded from MPI_Init to MPI_Finalize */
    struct lg_rank_set missing; /* not in the profile */
    struct lg_rank_set dead;    /* exited without MPI_Finalize */
    struct lg_rank_set running; /* had not called MPI_Finalize when the recording ended */
    uint32_t first_dead_rank;   /* the dead rank that exited first, or LG_NONE */
};

/* The caller releases the result with lg_job_status_clear. */
struct lg_job_status lg_compute_job_status(const struct lg_profile *profile);
void lg_job_status_clear(struct lg_job_status *status);
/* Returns sentences that list the missing, dead and running ranks, or "" if there are none. The
 * caller frees the string. */
LG_RETURNS_OWNED char *lg_format_job_warning(const struct lg_job_status *status);

/* Call graph edges ---------------------------------------------------------------------------- */

struct lg_edge {
    /* The innermost traced function on the stack. If there is none: the function that contains the
     * call site, probed or not, or LG_NONE if the site is unknown. */
    uint32_t caller;
    uint32_t callee;
    uint32_t site;   /* or LG_NONE */
    bool outermost;  /* no traced function was on the stack, so the caller's costs exclude these */
    uint64_t *costs; /* of the callee, in these calls */
};

/* In order of first appearance. Edges whose costs are all zero are omitted. */
struct lg_edges {
    struct lg_edge *items;
    uint32_t count, capacity;
    struct lg_cost_pool pool;
};

/**
 * Sums the nodes of a scope into call graph edges.
 * @param by_site if false, there is one edge for each caller and callee, with `site` set to LG_NONE
 *                and `outermost` to false
 * @return the edges, which the caller owns
 */
struct lg_edges *lg_edges_create(const struct lg_scope *scope, bool by_site);
void lg_edges_destroy(struct lg_edges *edges);
LG_DEFINE_GUARD(lg_edges)

/* Call trees ---------------------------------------------------------------------------------- */

constexpr uint32_t LG_TREE_ROOT = 0;

/* A calling context: one node of an lg_tree. A parent has a lower index than its children. */
struct lg_context {
    uint32_t parent, first_child, next_sibling; /* context indices, or LG_NONE */
    uint32_t function;                          /* LG_NONE at the root */
    uint32_t depth;                             /* 0 at the root */
    uint32_t node; /* top-down: the first profile node that was merged into this context */
    enum lg_node_kind kind;
    uint64_t *costs; /* at the root, the result of lg_compute_root_totals */
    uint64_t
        descendant_ns; /* top-down, sampled frames: the time of the traced calls under the frame */
};

/* Returns the sort key of `context` for `metric`. A sampled frame has no measured time, so for
 * LG_TOTAL_NS the key includes the time of its traced descendants. */
static inline uint64_t lg_context_get_weight(const struct lg_context *context,
                                             enum lg_metric metric)
{
    return context->costs[metric] + (metric == LG_TOTAL_NS ? context->descendant_ns : 0);
}

struct lg_tree {
    LG_VECTOR(struct lg_context) contexts;
    uint32_t metric_count;
    enum lg_metric samples_metric; /* the inclusive metric of samples, or LG_NONE */
    /* Private. */
    uint64_t *outermost_samples; /* by context: inclusive samples, with recursion counted once */
    struct lg_cost_pool pool;
    struct lg_inversion *inversion;
};

/**
 * Builds the calling context tree, merged over threads and call sites: one context for each parent,
 * function and kind. Subtrees without costs are omitted. A sampled frame that is also a traced call
 * shares the context of that call, and the inclusive samples of a context are those of its subtree.
 * @return the tree, which the caller owns
 */
struct lg_tree *lg_tree_create_top_down(const struct lg_scope *scope);
/**
 * Builds the inverted tree. The children of the root are the functions. The children of any other
 * context are its callers, each with the part of the depth-1 function's costs that was reached
 * through it. The full tree has O(nodes * depth) contexts, so lg_tree_expand creates them lazily.
 * @param top_down must outlive the result
 * @return the tree, which the caller owns
 */
struct lg_tree *lg_tree_create_bottom_up(const struct lg_tree *top_down);
void lg_tree_destroy(struct lg_tree *tree);
LG_DEFINE_GUARD(lg_tree)

/* Creates the children of `context` if necessary, which may reallocate `contexts.items`. Returns
 * the first child, or LG_NONE. Accepts both kinds of tree. */
uint32_t lg_tree_expand(struct lg_tree *tree, uint32_t context);
/* Returns whether `context` has children, without expanding it. */
bool lg_tree_has_children(const struct lg_tree *tree, uint32_t context);
/* Relinks all existing siblings in descending order of `metric`. Indices do not change. */
void lg_tree_sort(struct lg_tree *tree, enum lg_metric metric);
/* Returns the context after `context` in depth-first order, or LG_NONE. If `descend` is false, the
 * descendants of `context` are skipped. */
uint32_t lg_tree_get_next(const struct lg_tree *tree, uint32_t context, bool descend);
/**
 * Sums a self metric over each subtree. Unlike inclusive costs, these sums nest even under
 * recursion, which a flame graph requires.
 * @return an array indexed by context, which the caller frees
 */
LG_RETURNS_OWNED uint64_t *lg_tree_sum_subtrees(const struct lg_tree *tree, enum lg_metric metric);

/* Unique function names ----------------------------------------------------------------------- */

#define LG_ROOT_NAME "[root]"

/* A unique name for each function. Functions with equal names get the first suffix that
 * distinguishes them: "init [libz.so.1]", "init [parse.c]" or "init [app+0x1130]". */
struct lg_names;

/* The caller owns the result. */
struct lg_names *lg_names_create(const struct lg_profile *profile);
void lg_names_destroy(struct lg_names *names);
LG_DEFINE_GUARD(lg_names)
/**
 * @param function an index that was valid when `names` was created, or LG_NONE for LG_ROOT_NAME
 * @return the unique name, which `names` owns
 */
const char *lg_names_get(const struct lg_names *names, uint32_t function);

/* Returns a pointer to the part of `path` after the last slash. */
const char *lg_get_base_name(const char *path);

/* Accuracy: every `flags` parameter is a mask of lg_function_flag ------------------------------ */

static inline bool lg_is_count_exact(uint32_t flags)
{
    return !(flags & (LG_FUNCTION_CALLS_INEXACT | LG_FUNCTION_SKIPPED | LG_FUNCTION_SAMPLED));
}

static inline bool lg_is_timed(uint32_t flags)
{
    return !(flags & (LG_FUNCTION_UNTIMED | LG_FUNCTION_SKIPPED | LG_FUNCTION_SAMPLED));
}

/* Returns whether the times include every call from entry to exit. */
static inline bool lg_is_time_exact(uint32_t flags)
{
    return lg_is_count_exact(flags) && lg_is_timed(flags) && !(flags & LG_FUNCTION_TIME_INEXACT);
}

/* Returns whether the times are exact and not rough, and so are displayed without ">=" or "~". */
static inline bool lg_is_time_accurate(uint32_t flags)
{
    return lg_is_time_exact(flags) && !(flags & LG_FUNCTION_TIME_ROUGH);
}

/**
 * Computes the flags of a function's costs on one call path or edge. If a call of another function
 * on the path was missed, the costs under that call were attributed to a different path.
 * @param flags of the function whose costs are reported
 * @param path_flags of the other functions on the path
 */
static inline uint32_t lg_propagate_path_flags(uint32_t flags, uint32_t path_flags)
{
    bool is_uncertain = path_flags & (LG_FUNCTION_CALLS_INEXACT | LG_FUNCTION_CALLEES_UNCERTAIN);
    return flags | (is_uncertain ? LG_FUNCTION_CALLS_INEXACT : 0);
}

/* Returns the flags of a sum with `sum_flags` after a function with `flags` is added to it. */
static inline uint32_t lg_accumulate_flags(uint32_t sum_flags, uint32_t flags)
{
    return sum_flags | (flags & (LG_FUNCTION_CALLS_INEXACT | LG_FUNCTION_TIME_INEXACT));
}

/**
 * Returns `flags`, plus LG_FUNCTION_SAMPLED if `costs` has samples but no calls or times. That can
 * happen to a probed function too, if it was inlined or was entered before the probes were
 * attached.
 * @param samples_metric the inclusive metric of samples, or LG_NONE
 */
static inline uint32_t lg_add_sampled_flag(uint32_t flags, const uint64_t *costs,
                                           enum lg_metric samples_metric)
{
    bool only_samples = samples_metric != LG_NONE &&
                        (costs[samples_metric] || costs[samples_metric + 1]) &&
                        !lg_has_costs(costs, LG_BASE_METRIC_COUNT);
    return flags | (only_samples ? LG_FUNCTION_SAMPLED : 0);
}

/* The user-visible name and explanation of a function flag that limits accuracy. */
struct lg_accuracy_flag {
    const char *name, *meaning;
    enum lg_function_flag flag;
    bool is_loss; /* false if the limitation is intended */
};

/* In descending order of severity. Terminated by a row whose name is NULL and whose flag is 0. */
extern const struct lg_accuracy_flag lg_accuracy_flags[];
/* Returns the most severe row whose flag is set in `flags`, or NULL. */
const struct lg_accuracy_flag *lg_find_accuracy_flag(uint32_t flags);

/* Basic blocks -------------------------------------------------------------------------------- */

/* The control-flow edges of one block. */
struct lg_block_edges {
    uint32_t first_jump;      /* the first outgoing jump, or LG_NONE */
    uint32_t taken_jump;      /* the outgoing LG_JUMP_TAKEN jump, or LG_NONE */
    uint64_t back_edge_count; /* executions of the back edges into this block */
    bool back_edges_inexact;
};

/* Adjacency lists over the blocks and jumps of a profile. */
struct lg_block_graph {
    struct lg_block_edges *blocks; /* by block */
    uint32_t *next_jumps;          /* by jump: the next jump from the same block, or LG_NONE */
    uint64_t executed;             /* instructions executed in all blocks */
};

/* The caller releases the result with lg_block_graph_clear. */
struct lg_block_graph lg_block_graph_build(const struct lg_profile *profile);
void lg_block_graph_clear(struct lg_block_graph *graph);

/* Iterates `jump` over the outgoing jumps of `block`. */
#define LG_FOR_EACH_JUMP(jump, profile, graph, block)                                              \
    for (const struct lg_jump *jump = lg_get_jump(profile, (graph)->blocks[block].first_jump);     \
         jump; jump = lg_get_jump(                                                                 \
                   profile, (graph)->next_jumps[jump - (profile)->block_profile.jumps.items]))

/* Returns the jump with index `jump`, or NULL for LG_NONE. */
static inline const struct lg_jump *lg_get_jump(const struct lg_profile *profile, uint32_t jump)
{
    return jump == LG_NONE ? nullptr : &profile->block_profile.jumps.items[jump];
}

static inline const struct lg_instruction *
lg_get_first_instruction(const struct lg_profile *profile, uint32_t block)
{
    return &profile->block_profile.instructions
                .items[profile->block_profile.blocks.items[block].first_instruction];
}

static inline const struct lg_instruction *lg_get_last_instruction(const struct lg_profile *profile,
                                                                   uint32_t block)
{
    return lg_get_first_instruction(profile, block) +
           profile->block_profile.blocks.items[block].instruction_count - 1;
}

/* Returns the flags of a block, path or value count in `function`: LG_FUNCTION_CALLS_INEXACT if
 * `inexact` is true or the call count of the function is inexact, otherwise 0. */
static inline uint32_t lg_get_code_count_flags(const struct lg_profile *profile, uint32_t function,
                                               bool inexact)
{
    bool exact = !inexact && lg_is_count_exact(profile->functions.items[function].flags);
    return exact ? 0 : LG_FUNCTION_CALLS_INEXACT;
}
