/* SPDX-License-Identifier: BSD-2-Clause */
/* The uprobe engine's private state, and the operations that its files implement. */
#pragma once

#include "engine.h"
#include "links.h"

/* What the engine keeps for each loaded plan. Each batch of its functions has links of its own, so
 * that a change to a few functions replaces only a few probes. */
struct plan_state {
    uint32_t stale_batches;           /* a bit for each batch whose links are out of date */
    double wasted_ns[LG_MAX_BATCHES]; /* the cost of muted functions' probes; 0 if none are left */
    uint64_t *counted_hits;           /* by probe; nullptr until costs are first measured */
};

struct uprobe_engine {
    struct lg_engine base;
    const struct lg_capture_options *options;
    enum lg_link_kind link_kind;
    struct bpf_program *probe_program;
    struct ring_buffer *wakeup_ringbuf;
    struct link_manager *link_manager;
    bool entries_only;
    LG_VECTOR(struct plan_state) plans; /* by lg_loaded_plan.index */
    LG_VECTOR(bool) is_linked;          /* by function id, as of the last apply_probe_states */
};

static inline struct uprobe_engine *get_uprobe_engine(struct lg_engine *base)
{
    return (struct uprobe_engine *)base;
}

/* programs.c */
struct lg_error *open_programs(const struct lg_capture_options *options, struct lg_engine **result);
struct lg_error *load_programs(struct lg_engine *base);
void close_programs(struct lg_engine *base);
void consume_wakeups(struct lg_engine *base);

/* processes.c */
struct lg_error *add_process_record(struct lg_engine *engine, pid_t pid, bool can_ptrace_stop);
void end_process_record(struct lg_engine *engine, uint32_t index);
void remove_stack_key(struct lg_engine *engine, struct lg_stack_key key);

/* calibration.c */
struct lg_error *calibrate_probes(struct lg_engine *base, struct lg_probe_costs *result);

/* attachments.c */
struct lg_error *attach_links(struct lg_engine *base, struct lg_attachment *attachment);
void detach_links(struct lg_engine *base, struct lg_attachment *attachment);
void wait_for_links(struct lg_engine *base);
struct plan_state *get_plan_state(struct uprobe_engine *engine,
                                  const struct lg_loaded_plan *loaded);
/* Returns how many of the `uses` of function `index` go into links, if it has probes. */
uint32_t count_linked_uses(const struct uprobe_engine *engine, const struct lg_loaded_plan *loaded,
                           uint32_t index);
/* Replaces the links of every stale batch. The new links overlap the old, so no hit is lost. */
void replace_stale_links(struct uprobe_engine *engine);

/* probe_states.c */
bool apply_probe_states(struct lg_engine *base, struct lg_probe_update update);
void set_entries_only(struct lg_engine *base, bool entries_only);
double measure_probe_costs(struct lg_engine *base, lg_budget_functions *functions);

static inline bool has_probes(const struct uprobe_engine *engine, uint32_t id)
{
    return lg_has_probes(lg_registry_get_function(engine->base.registry, id)->state);
}
