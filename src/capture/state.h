/* SPDX-License-Identifier: BSD-2-Clause */
/* The capture's private state, and what its files offer each other. They are listed from the bottom
 * up: each calls only those before it. */
#pragma once

#include "capture.h"
#include "feature.h"

/* How far a process has been instrumented. */
struct instrumentation {
    bool is_ready;      /* its program's libraries have been loaded */
    bool needs_ptrace;  /* for itself, so it must not be held */
    bool leader_exited; /* so no link for it alone takes effect */
    /* The counters of its record, and its `mapping_change_count`, as last handled. */
    uint32_t seen_mapping_generation; /* LG_NONE until it is first examined */
    uint32_t seen_stops, seen_missed_stops, seen_mapping_changes;
};

struct active_feature {
    const struct lg_feature_ops *ops;
    void *state;
};

struct lg_capture {
    struct lg_capture_options options;
    struct lg_trace_scope scope;
    struct lg_feature_context context; /* holds the capture's parts, which it owns */
    LG_VECTOR(struct active_feature) features;
    struct file_watch *file_watch;
    struct budget_timer *budget; /* or nullptr */
    struct lg_probe_costs costs;
    LG_VECTOR(struct instrumentation) processes; /* by record */
    pid_t command_pid;                           /* until its first program is ready */
    struct lg_error *command_error;              /* why that program cannot be traced */
    uint32_t checked_generation; /* the engine's, at the last recheck_unreachable_code */
};

static inline struct instrumentation *get_instrumentation(const struct lg_capture *capture,
                                                          const struct lg_process *process)
{
    return &capture->processes.items[process->index];
}

/* Iterates over the enabled features that implement `operation`. */
#define EACH_FEATURE_WITH(feature, capture, operation)                                             \
    LG_FOR_EACH (feature, &(capture)->features)                                                    \
        if (feature->ops->operation)

/* features.c */

/* Returns a capture with no features and no parts, which lg_capture_destroy accepts. */
struct lg_capture *allocate_capture(const struct lg_capture_options *options,
                                    struct lg_profile *profile);
[[nodiscard]] struct lg_error *create_features(struct lg_capture *capture);
/* Opens the engine that the options ask for, lets every feature configure it, and loads it. */
[[nodiscard]] struct lg_error *load_engine(struct lg_capture *capture);
bool features_await_processes(const struct lg_capture *capture);

/* file_watch.c: detaches the probes of a file that is overwritten in place. */

struct file_watch *file_watch_create(const struct lg_feature_context *context);
void file_watch_destroy(struct file_watch *watch);
/* Readable when file_watch_handle_events is due; -1 if inotify is unavailable. */
int file_watch_get_fd(const struct file_watch *watch);
/* Like lg_engine_attach, and watches the plan's file from then on. */
[[nodiscard]] struct lg_error *attach_and_watch(struct file_watch *watch,
                                                struct lg_loaded_plan *loaded, pid_t pid);
/* Returns whether `object` is stale, and then it has no probes. */
bool detach_if_rewritten(struct file_watch *watch, struct lg_code_object *object);
void file_watch_handle_events(struct file_watch *watch);

/* budget_timer.c: runs the budget on the engine's measurements. Those that return no error accept
 * nullptr. */

[[nodiscard]] struct lg_error *budget_timer_create(const struct lg_feature_context *context,
                                                   struct budget_timer **result);
void budget_timer_destroy(struct budget_timer *timer);
/* Call before the first attach to running processes, whose functions then get their probes in
 * stages. */
void begin_warmup(struct budget_timer *timer);
bool is_warming_up(const struct budget_timer *timer);
void budget_timer_handle_events(struct budget_timer *timer);
/* Sets the state of function `id`, and marks its count if that mutes it. */
void change_probe_state(struct lg_registry *registry, uint32_t id, enum lg_probe_state state);

/* plans.c */

/* Returns in `loaded` the plan for the selection in `object`, which it loads on first use. */
[[nodiscard]] struct lg_error *get_selection_plan(struct lg_capture *capture,
                                                  struct lg_code_object *object,
                                                  bool as_main_executable, bool avoid_calls,
                                                  struct lg_loaded_plan **loaded);
/* Loads a plan for `elf_functions`, which are not selected, with the options of `sibling`. */
[[nodiscard]] struct lg_error *load_addition_plan(struct lg_capture *capture,
                                                  const struct lg_loaded_plan *sibling,
                                                  const lg_u32_vector *elf_functions,
                                                  struct lg_loaded_plan **loaded);

/* unreachable_code.c */

/* Marks the planned functions whose code process `pid` runs from memory without probes.
 * `has_new_probes` says that probes were placed since the last call for it. */
void mark_unreachable_code(struct lg_capture *capture, pid_t pid, bool has_new_probes);
/* The same for every traced process, as each can remap its code at any time. */
void recheck_unreachable_code(struct lg_capture *capture);

/* shared_links.c */

/* Whether `mapping` is of a main executable that only traced processes run. */
bool may_share_links(const struct lg_capture *capture, const struct lg_code_mapping *mapping);
/* The links for one process depend on its first thread. For a process that has lost it, replaces
 * them with system-wide links if it may, and else marks the counts. */
void handle_leader_exit(struct lg_capture *capture, const struct lg_process *process,
                        const struct lg_code_mapping *mapping);
/* Replaces the system-wide links with links for each traced process. */
void narrow_shared_links(struct lg_capture *capture);

/* process_events.c */

struct lg_registry_listener get_registry_listener(struct lg_capture *capture);
/* Records the libraries that were loaded and unloaded before the mappings were read. */
void record_unseen_loads(struct lg_capture *capture, const struct lg_process *process);

/* instrument.c */

/* Puts probes into the code that `process` maps now. */
[[nodiscard]] struct lg_error *instrument_process(struct lg_capture *capture,
                                                  struct lg_process *process);

/* cgroup.c */

[[nodiscard]] struct lg_error *add_cgroup_members(struct lg_capture *capture);
