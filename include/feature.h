/* SPDX-License-Identifier: BSD-2-Clause */
/* A feature records something beyond calls and times.
 *
 * To add one, define a `struct lg_feature_ops` in src/feature/NAME/, and add it to the table in
 * src/feature/features.c. The capture calls the features in the order of that table. */
#pragma once

#include "collect.h"
#include "engine.h"

/* The capture's parts. The struct outlives every feature, so a feature may keep the pointer. */
struct lg_feature_context {
    const struct lg_capture_options *options;
    const struct lg_trace_scope *scope;
    struct lg_profile *profile;
    /* `create` may add to these three. */
    bool needs_priority; /* data is lost while livegrind waits for a CPU */
    struct lg_counter_config counters;
    struct lg_hook_options hooks;
    /* Valid from `configure` on. */
    struct lg_engine *engine;
    /* Valid from `on_load` on. */
    struct lg_arena *arena;
    struct lg_registry *registry;
    struct lg_collector *collector;
    int epoll_fd; /* a descriptor that is added to it triggers `handle_events` when readable */
};

/* A process whose probes have just been brought up to date. */
struct lg_instrumented_process {
    const struct lg_process *process;
    bool is_ready;      /* it has loaded the libraries that its program links */
    bool has_selection; /* it maps a selected function */
    bool is_late;       /* it may have run that code before the probes were in place */
};

/* The operations, in the order of a capture's life. `state` is what `create` stored. Any but
 * `create`, `configure` and `destroy` may be nullptr. */
struct lg_feature_ops {
    /* Checks the options and adds the feature's measures to the profile. Leaves `*state` nullptr if
     * the options do not enable the feature; otherwise `destroy` is called, even after an error. */
    struct lg_error *(*create)(struct lg_feature_context *context, void **state);
    /* Sizes the feature's BPF maps and enables its programs. The only operation that is also called
     * for a disabled feature, with a `state` of nullptr. */
    void (*configure)(void *state, const struct lg_feature_context *context);
    /* The programs are loaded. The calibration follows, and measures any work that is enabled here.
     */
    struct lg_error *(*on_load)(void *state);
    /* The user's targets have been added, and nothing is selected yet. May change the scope. */
    struct lg_error *(*on_targets_added)(void *state, struct lg_trace_scope *scope);
    /* As in lg_registry_listener. Called once for each object and value of `as_main_executable`. */
    void (*extend_selection)(void *state, const struct lg_code_object *object,
                             bool as_main_executable, lg_u32_vector *elf_functions,
                             lg_u32_vector *pinned_functions);
    /* Fails if the targets lack what the feature is to measure. */
    struct lg_error *(*check_selection)(void *state);
    /* May change `request->options`. What they point to must stay valid until `on_plan_loaded`. An
     * LG_PLAN_ADDITION starts with the options of an earlier plan for its object. */
    void (*prepare_plan)(void *state, struct lg_plan_request *request);
    /* Not called for hooks. */
    void (*on_plan_loaded)(void *state, const struct lg_loaded_plan *loaded);
    /* Called whenever the mappings of `process` have been read. Returns false to give it no probes.
     */
    bool (*accepts_process)(void *state, const struct lg_process *process);
    void (*on_process_instrumented)(void *state, const struct lg_instrumented_process *event);
    /* The running targets have their probes. A launched command has not called exec yet. */
    struct lg_error *(*on_attached)(void *state);
    /* Counting is about to start, or to stop. */
    void (*on_start)(void *state);
    void (*on_stop)(void *state);
    /* Called on every wakeup, before and after new processes and objects get their probes. The
     * second returns true to request a drain. */
    void (*find_processes)(void *state);
    bool (*handle_events)(void *state);
    /* True while the run must go on although no traced process exists yet. */
    bool (*awaits_processes)(void *state);
    /* `was_examined` is false if the process ended before its mappings were read for probing. */
    void (*on_process_exit)(void *state, const struct lg_process *process, bool was_examined);
    /* As in lg_collector_config. */
    bool (*label_thread)(void *state, uint32_t process_index, struct lg_thread *thread);
    /* Called before the collector reads the arena. */
    void (*prepare_drain)(void *state);
    /* Called once the trees are in the profile. Adds the feature's records to it, and forgets the
     * threads and processes that the collector reports as finished. */
    void (*drain)(void *state);
    void (*destroy)(void *state);
};

/* Every feature. It ends with nullptr. */
extern const struct lg_feature_ops *const lg_features[];
