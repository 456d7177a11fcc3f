/* SPDX-License-Identifier: BSD-2-Clause */
/* A probe engine puts loaded plans into processes, and supplies the arena that their probes write.
 *
 * To add one, define a `struct lg_engine_ops` in src/engine/NAME/, and return it from
 * lg_engine_choose. The capture calls it in this order:
 *
 *   1. open, load and calibrate, once each;
 *   2. add_process, attach, apply_probe_states, handle_events and detach, any number of times;
 *   3. close.
 */
#pragma once

#include "registry.h"

/* A loaded plan whose probes are in one process, or in all. */
struct lg_attachment {
    struct lg_loaded_plan *loaded;
    pid_t pid;   /* 0 for every process that maps the object */
    void *state; /* the engine's */
};

/* The part of an engine that is the same for all. An engine's own struct begins with it. */
struct lg_engine {
    const struct lg_engine_ops *ops;
    /* The BPF skeleton, which features configure between open and load. */
    struct programs *programs;
    uint32_t probe_attach_type; /* the enum bpf_attach_type of the programs that probes run */
    const char *description;    /* of how probes are attached, for `doctor` */
    const char *upgrade_hint;   /* or nullptr if no better way exists */
    bool needs_leader;          /* a process's probes stop at once when its first thread exits */
    /* Valid after load. */
    struct lg_arena arena;
    struct lg_registry *registry; /* the capture sets it before the first attach */
    int event_fd;                 /* readable when handle_events is due */
    LG_VECTOR(struct lg_attachment) attachments;
    uint32_t generation; /* grows whenever probes are placed */
};

/* How to apply the registry's probe states. */
struct lg_probe_update {
    /* By function id, or nullptr: the recent cost of each function's probes. */
    const lg_budget_functions *costs;
    /* Probes that only muted functions need may stay, disabled, until they have cost this much. */
    double max_wasted_ns;
};

struct lg_engine_ops {
    /* Where probes can go, for the planner. */
    const struct lg_placement_model *placement;

    /* Checks the privileges and the kernel, and sizes the arena. `options` outlives the engine. */
    struct lg_error *(*open)(const struct lg_capture_options *options, struct lg_engine **engine);
    struct lg_error *(*load)(struct lg_engine *engine);
    /* Waits until every probe is gone, and frees the engine. */
    void (*close)(struct lg_engine *engine);
    /* Measures the cost of a hit on this machine. Leaves the arena as it was. */
    struct lg_error *(*calibrate)(struct lg_engine *engine, struct lg_probe_costs *costs);

    /* Gives `pid` a process record, unless it has one. `can_ptrace_stop` says that it is under
     * ptrace.
     */
    struct lg_error *(*add_process)(struct lg_engine *engine, pid_t pid, bool can_ptrace_stop);
    /* Ends process record `index`, for a process whose exit no probe will report. */
    void (*remove_process)(struct lg_engine *engine, uint32_t index);
    /* Forgets the key under which a parked stack or a goroutine's stack is found. */
    void (*remove_stack_key)(struct lg_engine *engine, struct lg_stack_key key);

    /* Call these two through lg_engine_attach and lg_engine_detach. A detach may be asynchronous.
     */
    struct lg_error *(*attach)(struct lg_engine *engine, struct lg_attachment *attachment);
    void (*detach)(struct lg_engine *engine, struct lg_attachment *attachment);
    /* Waits, for a bounded time, until detached probes are out of their processes. */
    void (*wait_for_detach)(struct lg_engine *engine);

    /* Makes the probes match the registry's states. Returns true if any were placed or removed. */
    bool (*apply_probe_states)(struct lg_engine *engine, struct lg_probe_update update);
    /* While set, functions get only their entry probes. Takes effect with apply_probe_states. */
    void (*set_entries_only)(struct lg_engine *engine, bool entries_only);
    /* Adds the hits since the last call, and their cost, to `functions`, which is indexed by id.
     * Returns the cost of all probes in nanoseconds. */
    double (*measure_costs)(struct lg_engine *engine, lg_budget_functions *functions);

    void (*handle_events)(struct lg_engine *engine);
};

const struct lg_engine_ops *lg_engine_choose(const struct lg_capture_options *options);
/* Detaches everything and closes the engine. Accepts nullptr. */
void lg_engine_destroy(struct lg_engine *engine);
LG_DEFINE_GUARD(lg_engine)

/* Puts the probes of `loaded` into process `pid`, or into all processes if it is 0. */
[[nodiscard]] struct lg_error *lg_engine_attach(struct lg_engine *engine,
                                                struct lg_loaded_plan *loaded, pid_t pid);

constexpr pid_t LG_ANY_PID = -1;

/* Detaches the plans of `object` (of any, if it is nullptr) that were attached with `pid`. */
void lg_engine_detach(struct lg_engine *engine, const struct lg_code_object *object, pid_t pid);
/* Returns the first attachment of that object and kind that covers process `pid`, or nullptr. The
 * pointer is valid until the next attach or detach. */
const struct lg_attachment *lg_engine_find_attachment(const struct lg_engine *engine,
                                                      const struct lg_code_object *object,
                                                      pid_t pid, enum lg_plan_kind kind);
