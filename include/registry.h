/* SPDX-License-Identifier: BSD-2-Clause */
/* The registry of what is traced: the mapped files, the processes, the planned functions and their
 * probe states. It gives them their entries in the profile, and records losses.
 *
 * The registry owns every struct that is declared here. Other modules read their fields, and change
 * them only through these functions. */
#pragma once

#include <sys/stat.h>

#include "arena.h"
#include "budget.h"
#include "options.h"
#include "profile.h"
#include "registry_losses.h"
#include "target.h"

/* Which processes and files are traced, and since when. The capture owns it. */
struct lg_trace_scope {
    bool has_processes;           /* processes were given; otherwise, any process can be traced */
    bool only_explicit_binaries;  /* only the files of -b are probed */
    bool attaches_during_startup; /* an added process may not have loaded its libraries yet */
    int cgroup_fd;                /* or -1 */
    uint64_t start_ns, stop_ns;   /* on the monotonic clock; 0 until counting starts, or stops */
};

static inline bool lg_is_system_wide(const struct lg_trace_scope *scope)
{
    return scope->only_explicit_binaries && !scope->has_processes;
}

/* A file that a traced process maps as code, or that -b names. */
struct lg_code_object {
    uint32_t index; /* in lg_registry_get_objects */
    struct lg_file_id id;
    int fd;
    struct stat status;
    char *path;
    struct lg_elf *elf; /* nullptr if it is not a traceable ELF file */
    struct lg_object_properties properties;
    enum lg_dynamic_linker dynamic_linker;
    bool is_explicit_binary; /* by -b */
    bool is_stale;           /* the file has been rewritten */
    /* Indexed by whether the object is the main executable. */
    bool has_selection[2];
    lg_u32_vector selection[2];
    lg_u32_vector pinned_functions; /* selected without a wildcard, and so never muted */
    struct lg_loaded_plan *hooks;   /* nullptr until lg_registry_load_hooks */
    struct lg_map function_ids;     /* by function */
    struct lg_map site_indices;     /* the profile's, by vaddr */
};

/* An executable mapping of a code object. */
struct lg_code_mapping {
    uint64_t start, end, file_offset;
    struct lg_code_object *object;
    bool is_executable; /* the object is the process's main executable */
    bool is_copy;       /* anonymous memory in place of the file's code */
};

/* A traced process, from one exec to the next. */
struct lg_process {
    uint32_t index; /* of its lg_process_record */
    pid_t pid;
    enum lg_process_origin origin;
    /* Those before `first_current_mapping` were unmapped, and are kept to symbolize call sites. */
    LG_VECTOR(struct lg_code_mapping) mappings;
    uint32_t first_current_mapping;
    uint32_t mapping_change_count; /* the mappings seen to appear or disappear */
    bool awaits_exec;              /* a launched child that is still a copy of livegrind */
    bool has_unprobeable_mapping;
    bool has_ended;
};

#define LG_FOR_EACH_MAPPING(item, process)                                                         \
    for (const struct lg_code_mapping *item =                                                      \
             (process)->mappings.items + (process)->first_current_mapping;                         \
         item && item < (process)->mappings.items + (process)->mappings.count; item++)

/* Function id 0 is reserved for the calibration. */
constexpr uint32_t LG_FIRST_FUNCTION_ID = 1;

/* A planned function. Its id is its index in lg_registry_get_functions and in LG_ARRAY_FUNCTIONS.
 */
struct lg_traced_function {
    struct lg_code_object *object;
    uint32_t elf_function;
    uint32_t profile_index;
    uint32_t batch; /* see lg_get_batch */
    enum lg_probe_state state;
    bool is_untimed, has_location;
};

enum lg_plan_kind : uint8_t {
    LG_PLAN_SELECTION,
    LG_PLAN_ADDITION, /* functions that the user added during the run */
    LG_PLAN_HOOKS,    /* the object's probes that belong to no function */
};

/* A plan whose actions are in the arena. */
struct lg_loaded_plan {
    uint32_t index; /* unique, and less than the number of plans loaded so far */
    enum lg_plan_kind kind;
    struct lg_code_object *object;
    bool as_main_executable;
    struct lg_plan *plan;
    struct lg_plan_options options;
    uint32_t first_action; /* in LG_ARRAY_ACTIONS */
    uint32_t batch_count, batch_size;
    lg_u32_vector function_ids; /* parallel to plan->functions */
};

/* A batch is a range of a plan's functions whose probes are replaced together. Neighbors in a file
 * tend to become hot together. */
static inline uint32_t lg_get_batch(const struct lg_loaded_plan *loaded, uint32_t function_index)
{
    return function_index / loaded->batch_size;
}

typedef LG_VECTOR(struct lg_code_object *) lg_code_objects;
typedef LG_VECTOR(struct lg_traced_function) lg_traced_functions;
typedef LG_VECTOR(struct lg_loaded_plan *) lg_loaded_plans;

/* How the registry calls its owner. Each function gets `context`, and may be nullptr. */
struct lg_registry_listener {
    void *context;
    /* Called before a known object is reused. May call lg_registry_mark_stale. */
    void (*check_object)(void *context, struct lg_code_object *object);
    /* May add to `elf_functions`, which stay in ascending order, and to `pinned_functions`. */
    void (*extend_selection)(void *context, const struct lg_code_object *object,
                             bool as_main_executable, lg_u32_vector *elf_functions,
                             lg_u32_vector *pinned_functions);
    /* `parent` is nullptr unless the process came from a fork. */
    void (*on_process_added)(void *context, const struct lg_process *process,
                             const struct lg_process *parent);
    void (*on_process_ended)(void *context, const struct lg_process *process);
};

/* All that the pointers refer to must outlive the registry. */
struct lg_registry_config {
    const struct lg_capture_options *options;
    const struct lg_trace_scope *scope;
    struct lg_profile *profile;
    struct lg_arena *arena;
    struct lg_hook_options hooks; /* the registry sets `on_each_library` */
    struct lg_registry_listener listener;
};

struct lg_registry;

struct lg_registry *lg_registry_create(const struct lg_registry_config *config);
void lg_registry_destroy(struct lg_registry *registry);
LG_DEFINE_GUARD(lg_registry)

/* Objects ------------------------------------------------------------------------------------- */

const lg_code_objects *lg_registry_get_objects(const struct lg_registry *registry);
/**
 * Returns the object for an open file, and reads the file if it is new. Never returns nullptr.
 * @param fd the registry takes ownership
 * @param path the file's name under `root_fd`, in which debug files are searched for
 * @param error set, for the caller to destroy, if a new file is not a traceable ELF file
 */
struct lg_code_object *lg_registry_add_file(struct lg_registry *registry, int fd, const char *path,
                                            int root_fd, struct lg_error **error);
/* Records that -b names `object`. */
void lg_registry_mark_named(struct lg_code_object *object);
/* Records that the file was rewritten: a later mapping of it gets a new object. */
void lg_registry_mark_stale(struct lg_code_object *object);
/* Accepts a new modification time, for a file whose probed code is unchanged. */
void lg_registry_update_status(struct lg_code_object *object, const struct stat *status);
/* Returns the selected functions of `object`, in ascending order. The first call selects them. */
const lg_u32_vector *lg_registry_select(struct lg_registry *registry, struct lg_code_object *object,
                                        bool as_main_executable);
/* Whether the patterns or -b can select functions outside the main executable. */
bool lg_registry_may_select_libraries(const struct lg_registry *registry);

/* Processes ----------------------------------------------------------------------------------- */

/* Adds and ends processes, to match the arena's process records. */
void lg_registry_update_processes(struct lg_registry *registry);
/* Returns the process of record `index`, which may have ended; nullptr if it has none. */
struct lg_process *lg_registry_get_process(const struct lg_registry *registry, uint32_t index);
/* Returns the running process with this PID, or nullptr. */
struct lg_process *lg_registry_find_process(const struct lg_registry *registry, pid_t pid);
/* Returns the first process after record `index` that is not known to have ended, or nullptr. */
struct lg_process *lg_registry_get_next_process(const struct lg_registry *registry, uint32_t index);
/* Destroys the ended process of record `index`, and frees that record. */
void lg_registry_free_process(struct lg_registry *registry, uint32_t index);

#define LG_FOR_EACH_PROCESS(item, registry)                                                        \
    for (struct lg_process *item = lg_registry_get_next_process(registry, 0); item;                \
         item = lg_registry_get_next_process(registry, item->index))

static inline struct lg_process_record *lg_get_process_record(struct lg_arena *arena,
                                                              const struct lg_process *process)
{
    return lg_arena_get(arena, LG_ARRAY_PROCESSES, process->index);
}

/* Reads the current mappings of `process`, and the objects that are new. */
[[nodiscard]] struct lg_error *lg_registry_read_mappings(struct lg_registry *registry,
                                                         struct lg_process *process);
/* Converts one mapping of process `pid`. `result->object` is nullptr unless it holds ELF code. */
[[nodiscard]] struct lg_error *lg_registry_resolve_mapping(struct lg_registry *registry, pid_t pid,
                                                           const struct lg_mapping *mapping,
                                                           struct lg_code_mapping *result);
bool lg_process_maps_object(const struct lg_process *process, const struct lg_code_object *object);
/* Returns the object that `process`, which may be nullptr, maps or once mapped at `address`, and
 * stores the address within that file in `vaddr`. Returns nullptr if there is none. */
struct lg_code_object *lg_process_find_object(const struct lg_process *process, uint64_t address,
                                              uint64_t *vaddr);

/* Plans and functions ------------------------------------------------------------------------- */

/* Hooks are not included. */
const lg_loaded_plans *lg_registry_get_plans(const struct lg_registry *registry);
const lg_traced_functions *lg_registry_get_functions(const struct lg_registry *registry);
/* Returns nullptr unless `id`, which may come from the arena, is that of a planned function. */
const struct lg_traced_function *lg_registry_get_function(const struct lg_registry *registry,
                                                          uint32_t id);

struct lg_plan_request {
    enum lg_plan_kind kind;
    struct lg_code_object *object;
    bool as_main_executable;
    const lg_u32_vector *elf_functions; /* in ascending order */
    struct lg_plan_options options;
    enum lg_probe_state initial_state; /* of each new function that is not pinned */
};

/* Plans the functions of `request`, gives them function ids, and writes the actions to the arena.
 */
[[nodiscard]] struct lg_error *lg_registry_load_plan(struct lg_registry *registry,
                                                     const struct lg_plan_request *request,
                                                     struct lg_loaded_plan **result);
/* Sets `object->hooks`, unless it is set already. */
[[nodiscard]] struct lg_error *lg_registry_load_hooks(struct lg_registry *registry,
                                                      struct lg_code_object *object);
/* The only writer of a function's state. It takes effect with the engine's apply_probe_states. */
void lg_registry_set_probe_state(struct lg_registry *registry, uint32_t id,
                                 enum lg_probe_state state);

/* Profile entries ------------------------------------------------------------------------------
 * These return an index into the profile's functions or sites, and add the entry if it is new.
 * Source lines are looked up only here, for code that has run, as reading DWARF is slow. */

/* `id` must be that of a planned function. */
uint32_t lg_registry_intern_function(struct lg_registry *registry, uint32_t id);
uint32_t lg_registry_intern_elf_function(struct lg_registry *registry,
                                         struct lg_code_object *object, uint32_t elf_function);
/* `vaddr` is the last byte of a call instruction; the site gets the return address, `vaddr` + 1.
 * Returns LG_NONE if no function contains it. */
uint32_t lg_registry_intern_site(struct lg_registry *registry, struct lg_code_object *object,
                                 uint64_t vaddr);
/* Returns `planned_remark` unless it is nullptr or empty, and else any remark on inlined copies of
 * `elf_function`, or nullptr. May read DWARF. */
const char *lg_get_plan_remark(struct lg_elf *elf, uint32_t elf_function,
                               const char *planned_remark);
/* False for a library that only calls the traced code, whose debug file is left unread. */
bool lg_registry_needs_lines(const struct lg_registry *registry,
                             const struct lg_code_object *object);

/* Losses -------------------------------------------------------------------------------------- */

/* Adds `count`, which may be 0, to a loss in the profile. */
void lg_record_loss(struct lg_registry *registry, enum lg_loss_kind kind, uint64_t count);
/* Also marks the counts of the functions of `loaded` as lower bounds; of all, if it is nullptr. */
void lg_record_missed_calls(struct lg_registry *registry, const struct lg_loaded_plan *loaded,
                            enum lg_loss_kind kind, uint64_t count);
/* Marks the count of function `id` as a lower bound, and gives it `remark`. Returns false if it had
 * that remark already. */
bool lg_mark_missed_calls(struct lg_registry *registry, uint32_t id, const char *remark);
/* Logs and destroys an error that does not end the run, and records LG_LOSS_FAILED_ATTACHES for
 * `loaded` as lg_record_missed_calls does. Does nothing if `error` is nullptr. */
void lg_record_failure(struct lg_registry *registry, const struct lg_loaded_plan *loaded,
                       struct lg_error *error);
