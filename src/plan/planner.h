/* SPDX-License-Identifier: BSD-2-Clause */
/* The planner's working state, and its stages in the order in which they run. */
#pragma once

#include "plan.h"

/* An action, and the address of the instruction to probe for it. */
struct placed_action {
    uint64_t vaddr;
    struct lg_action action;
    float frequency; /* estimated hits per call */
    uint32_t callee; /* the ELF function whose exit probes a LAST_CALL depends on, or LG_NONE */
};

typedef LG_VECTOR(struct placed_action) placed_actions;

/* An instruction that every call executes once. `probe_kind` is REFUSED if there is none. */
struct entry_site {
    uint64_t vaddr;
    struct lg_operand frame;
    uint32_t condition;
    enum lg_probe_kind probe_kind;
};

/* A jump that may be a tail call. */
struct tail_call {
    struct lg_insn instruction;
    struct lg_destination destination;
    enum lg_probe_kind probe_kind;
    float frequency;
    bool in_loop;
};

/* A direct call or jump to a function, from anywhere in its object. */
struct call_site {
    uint64_t vaddr;
    bool is_call;
};

/* An instruction at which a probe can detect that the call at `call_vaddr` has returned. */
struct return_site {
    uint64_t call_vaddr, vaddr;
    int32_t frame_offset; /* the callee's frame address minus the stack pointer at `vaddr` */
    enum lg_probe_kind probe_kind;
};

/* What an exit probe must be able to read. */
enum result_location {
    RESULT_IGNORED,
    RESULT_IN_REGISTER,
    RESULT_IN_MEMORY, /* the result register, and everything that the function stores */
};

/* What the planner keeps of an ELF function after it frees the control-flow graph. */
struct function_summary {
    bool is_decoded;
    bool is_leaf; /* no call, loop or blocking instruction: shorter than a probe's timing noise */
    bool loops_to_entry;
    bool is_incomplete;
    bool has_undecoded_code;
    bool is_hooked_allocator; /* its exit hooks must fire while its caller is still open */
    struct entry_site first_entry, emulated_entry; /* the first probeable, and the first emulated */
    placed_actions exits;                          /* for its returns */
    LG_VECTOR(struct tail_call) tail_calls;
    LG_VECTOR(struct return_site) return_sites; /* of its calls to selected functions */
    bool has_unprobed_exit;                     /* it can end in code that has no probes */

    bool needs_callers, all_callers_known;
    LG_VECTOR(struct call_site) callers;

    uint32_t last_traversal; /* the number of the last traversal of tail calls that visited it */
};

struct planner {
    struct lg_code code;
    struct lg_plan_options options;
    struct lg_plan *plan;
    uint32_t *plan_indices;              /* by ELF function: its index in the plan, or LG_NONE */
    struct function_summary **summaries; /* by ELF function: null until it is needed */
    bool knows_unprobed_exits;           /* propagate_unprobed_exits has run */
    uint32_t traversal_count;
    enum result_location result;
};

/* planner.c: returns a planner that has no plan and no selected function. */
struct planner planner_create(const struct lg_elf *elf, const struct lg_plan_options *options);
void planner_clear(struct planner *planner);

static inline enum lg_probe_kind get_probe_kind(const struct planner *planner,
                                                const struct lg_cfg_node *node)
{
    if (node->is_unprobeable ||
        (node->instruction.control == LG_CONTROL_CALL && planner->options.avoid_calls))
        return LG_PROBE_REFUSED;
    return planner->options.placement->get_probe_kind(&node->instruction);
}

static inline uint32_t get_hit_cost_ns(const struct planner *planner, enum lg_probe_kind kind)
{
    return kind == LG_PROBE_EMULATED ? planner->options.emulated_ns : planner->options.stepped_ns;
}

/* Sets `*operand` to the frame address at `node`. Returns false if that is unknown. */
static inline bool get_frame_operand(const struct lg_cfg_node *node, struct lg_operand *operand)
{
    if (node->sp == LG_UNKNOWN_DEPTH && node->fp == LG_UNKNOWN_DEPTH)
        return false;
    *operand = node->sp == LG_UNKNOWN_DEPTH ? lg_make_operand(LG_FP, -node->fp)
                                            : lg_make_operand(LG_SP, -node->sp);
    return true;
}

static inline struct placed_action place_action(uint64_t vaddr, enum lg_probe_kind probe_kind,
                                                enum lg_action_kind kind, struct lg_operand operand)
{
    struct lg_action action = {.kind = (uint8_t)kind,
                               .flags = probe_kind == LG_PROBE_STEPPED ? LG_SINGLE_STEPPED : 0,
                               .condition = LG_ALWAYS,
                               .operand = operand};
    return (struct placed_action){vaddr, action, 1, LG_NONE};
}

static inline const struct entry_site *get_cheapest_entry(const struct function_summary *summary)
{
    return summary->emulated_entry.probe_kind == LG_PROBE_REFUSED ? &summary->first_entry
                                                                  : &summary->emulated_entry;
}

static inline bool is_entered_at_callers(const struct function_summary *summary)
{
    /* A function with no known caller is reached in a way that the scan does not detect. */
    return summary->all_callers_known && summary->callers.count &&
           (summary->emulated_entry.probe_kind == LG_PROBE_REFUSED || summary->loops_to_entry);
}

/* Returns whether `elf_function` is selected and has entry probes. Accepts LG_NONE. */
static inline bool is_probed(const struct planner *planner, uint32_t elf_function)
{
    uint32_t index = elf_function == LG_NONE ? LG_NONE : planner->plan_indices[elf_function];
    return index != LG_NONE && planner->plan->functions.items[index].entry != LG_ENTRY_SKIPPED;
}

/* summary.c */

/* Returns the summary of `elf_function`, which `planner` owns and computes on first use. */
struct function_summary *get_summary(struct planner *planner, uint32_t elf_function);
void summarize_selected_functions(struct planner *planner);
/* Recomputes the exits of `elf_function` if one depends on a callee with an unprobed exit. */
void revise_exits(struct planner *planner, uint32_t elf_function);
void function_summary_destroy(struct function_summary *summary);

/* exits.c */

/* Appends to `exits` the cheapest actions that detect every return in `cfg`. A probe at
 * `entry_vaddr` adds no cost. Returns false if some return cannot be probed. */
bool find_exits(const struct planner *planner, const struct lg_cfg *cfg, uint64_t entry_vaddr,
                placed_actions *exits);
/* Returns whether every exit of `elf_function` is probed, so that a caller can end with it. */
bool are_exits_probed(const struct planner *planner, uint32_t elf_function);

/* references.c: rejects the entry sites that other code jumps past, and finds the callers of the
 * functions that have no cheap entry or exit. */
void analyze_references(struct planner *planner);

/* tail_calls.c: propagates `has_unprobed_exit` from the targets of tail calls to their callers. */
void propagate_unprobed_exits(struct planner *planner);

/* entry_exit.c: chooses the entry and exit methods of the plan's function `index`, and appends
 * their actions. */
void plan_entry_and_exits(struct planner *planner, uint32_t index, placed_actions *actions);

/* profiling.c: appends the actions that profile the blocks, paths and values of the plan's
 * function `index`. */
void plan_profiling(struct planner *planner, uint32_t index, placed_actions *actions);
void profiling_plan_clear(struct lg_profiling_plan *plan);

/* value_sites.c: appends the actions that read the value in `request` for the plan's function
 * `function`. Returns false if it cannot be read. */
bool plan_value_sites(struct planner *planner, const struct lg_cfg *cfg, uint32_t function,
                      struct lg_profiling_request request, placed_actions *actions);

/* dynamic_linker.c */

/* Probes the function that notifies debuggers of changes to the list of loaded objects. Returns
 * false if `elf` has none that can be probed. */
bool add_load_hook(const struct lg_elf *elf, const struct lg_placement_model *placement,
                   placed_actions *actions);
/* Probes each close system call, which follows the mapping of a library. The notification for
 * debuggers is too late for the IFUNC resolvers that run during relocation. */
void add_map_hooks(const struct lg_elf *elf, const struct lg_placement_model *placement,
                   placed_actions *actions);

/* allocators.c */
enum lg_allocator_coverage add_allocator_hooks(const struct lg_elf *elf,
                                               const struct lg_placement_model *placement,
                                               placed_actions *actions);
void mark_allocators(struct planner *planner);

/* probes.c: merges the actions on each instruction into one probe, and appends each action's probe
 * to the plan's `probe_indices`. */
void assemble_probes(struct lg_plan *plan, const struct lg_image *image,
                     const placed_actions *actions);
