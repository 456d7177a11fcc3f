/* SPDX-License-Identifier: BSD-2-Clause */
/* The feature behind --blocks, --paths and --values. Its probes count in one BPF hash map, keyed by
 * action, and a drain derives the profile's blocks, jumps, paths and values from those counters.
 *
 * A transition is a hit on one probed edge of a control-flow graph (CFG), together with the probed
 * edge that preceded it in the same call. */
#pragma once

#include "engine_bpf.h"
#include "feature.h"

extern const struct lg_feature_ops lg_blocks_feature;

/* The counts of one function's CFG, in one loaded plan. */
struct cfg_state {
    struct lg_block_cfg *cfg; /* owned by the plan */
    struct lg_code_object *object;
    uint32_t function_id;
    uint32_t first_block; /* in the profile; LG_NONE until the function has run */
    bool has_new_counts;
    LG_VECTOR(struct lg_transition_count) transitions;
    /* What the profile has been given so far. */
    struct lg_solved_count *drained_edges; /* nullptr while `first_block` is LG_NONE */
    lg_u64_vector drained_table_jumps;
    struct lg_map table_jump_indices; /* into that vector, by pair of blocks */
};

/* What an action counts: an edge of a CFG, or else the values at `site`. */
struct action_info {
    struct cfg_state *cfg_state;
    uint32_t edge;
    bool ends_path;
    const struct lg_value_site *site;
    uint32_t function_id;
};

/* An entry of the BPF map, whose `key.action` is known to have an action_info. */
struct counter_state {
    struct lg_block_counter_key key;
    uint64_t count;              /* as of the last drain */
    uint64_t drained_path_count; /* the part of `count` that is in the profile's paths */
    uint32_t transition;         /* its index in its CFG's transitions */
    uint32_t predecessor;        /* the previous counter on its path; LG_NONE until found */
};

struct blocks {
    const struct lg_feature_context *context;
    LG_VECTOR(struct lg_function_request) requests; /* for the plan that is being made */
    LG_VECTOR(struct cfg_state *) cfg_states;
    LG_VECTOR(struct action_info) action_infos;
    struct lg_map action_info_indices; /* by index in LG_ARRAY_ACTIONS */
    LG_VECTOR(struct counter_state) counters;
    struct lg_hash_index counter_index;
    struct lg_map counter_by_history;
    struct block_trace *trace; /* nullptr without --trace */
};

/* Returns nullptr unless `action`, which may be any value, belongs to this feature. */
static inline const struct action_info *find_action_info(const struct blocks *blocks,
                                                         uint32_t action)
{
    uint32_t index = lg_map_get(&blocks->action_info_indices, action);
    return index == LG_NONE ? nullptr : &blocks->action_infos.items[index];
}

/* Converts two consecutive actions to edges. The transition is the first of its call unless both
 * are in the same CFG. */
static inline struct lg_transition_count get_transition(const struct blocks *blocks,
                                                        uint32_t previous_action,
                                                        const struct action_info *current)
{
    const struct action_info *previous = find_action_info(blocks, previous_action);
    bool is_same_cfg = previous && previous->cfg_state == current->cfg_state;
    return (struct lg_transition_count){is_same_cfg ? previous->edge : LG_NONE, current->edge, 0};
}

/* counters.c: reads the BPF map. Updates the CFGs' transitions, and adds values to the profile. */
void blocks_read_counters(struct blocks *blocks);

/* block_counts.c */

/* Adds the function's blocks and instructions to the profile, unless they are there, and sets
 * `state->first_block`. That stays LG_NONE if the profile has other code for the function. */
void blocks_intern_cfg(const struct lg_feature_context *context, struct cfg_state *state);
void blocks_add_block_counts(struct blocks *blocks);

/* path_counts.c */
void blocks_add_path_counts(struct blocks *blocks);

/* value_counts.c: adds `count` occurrences of the value in `key` to the profile. */
void blocks_add_value_count(const struct lg_feature_context *context,
                            const struct action_info *info, const struct lg_block_counter_key *key,
                            const struct lg_block_counter *counter, uint64_t count);

/* block_trace.c */

/* Sets `blocks->trace`, even on failure. */
[[nodiscard]] struct lg_error *block_trace_create(struct blocks *blocks);
/* These three accept nullptr. */
void block_trace_destroy(struct block_trace *trace);
/* Consumes the ring buffer: all of it once counting has stopped, and otherwise a bounded part. */
void block_trace_read(struct block_trace *trace);
/* Completes the profile's block visits, after the last read. */
void block_trace_finish(const struct block_trace *trace);
