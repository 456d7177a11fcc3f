/* SPDX-License-Identifier: BSD-2-Clause */
/* Probe placement. The planner analyzes each selected function and chooses the cheapest probes that
 * are safe under an engine's placement model; docs/probes.md explains the choices. It accesses no
 * process. An `elf_function` is an index into the image's function table. */
#pragma once

#include "code.h"
#include "plan_profiling.h"

/* How an engine executes an instruction that it has replaced with a probe. */
enum lg_probe_kind {
    LG_PROBE_REFUSED,  /* it cannot probe the instruction safely */
    LG_PROBE_EMULATED, /* a hit costs emulated_ns */
    LG_PROBE_STEPPED,  /* single-stepped out of line: a hit costs stepped_ns */
};

/* The operations through which an engine tells the planner where it can put probes. They are
 * called from several threads at once. */
struct lg_placement_model {
    /* Returns how the engine would execute `insn` under a probe. */
    enum lg_probe_kind (*get_probe_kind)(const struct lg_insn *insn);
};

struct lg_plan_options {
    const struct lg_placement_model *placement; /* required */
    uint32_t emulated_ns, stepped_ns; /* the measured cost of one hit of each probe kind */
    bool avoid_calls;      /* a probe on a call instruction would break the hardware shadow stack */
    bool may_mute;         /* no function's exits may depend on another function's probes */
    bool is_supplementary; /* another plan probes the callers, so this one must not */
    /* Entry probes precede any write to an argument register, and exit probes follow all stores. */
    bool preserves_arguments;
    bool has_allocator_hooks; /* the object's `hooks` have probes in its allocators */
    struct lg_profiling_options profiling;
};

enum lg_entry_method {
    LG_ENTRY_SKIPPED,
    LG_ENTRY_INSIDE,
    LG_ENTRY_AT_CALLERS,
};

enum lg_exit_method {
    LG_EXIT_NONE,
    LG_EXIT_PROBES,
    LG_EXIT_AT_CALLERS,
    LG_EXIT_PARTLY_PROBED, /* some exits are detected only at a later probe */
};

struct lg_planned_function {
    uint32_t elf_function;
    uint32_t name_source; /* `elf_function`, or the resolver of the IFUNC that it implements */
    enum lg_entry_method entry;
    enum lg_exit_method exit;
    uint32_t entry_offset; /* of the entry probe from the function's start, for LG_ENTRY_INSIDE */
    bool entry_stepped, exit_stepped;
    uint32_t cost_ns;   /* of an average call, from estimated branch probabilities */
    const char *remark; /* a static string, or null; for a skipped function, the reason */
    uint32_t first_probe, probe_count; /* its range of the plan's `probe_indices` */
    uint32_t entry_count; /* the range starts with this many entry probes; each call hits one */
};

struct lg_probe {
    uint64_t file_offset;
    uint32_t first_action; /* an index into the plan's `actions` */
    uint8_t action_count;
};

struct lg_plan {
    LG_VECTOR(struct lg_planned_function) functions;
    LG_VECTOR(struct lg_probe) probes;
    LG_VECTOR(struct lg_action) actions; /* their `function` is an index into `functions` */
    lg_u32_vector
        probe_indices; /* indices into `probes`, by function; functions can share a probe */
    struct lg_profiling_plan profiling;
};

/**
 * Plans the probes for some functions of `elf`. The plan keeps no reference to any argument.
 * @param elf_functions the selected functions, in ascending order
 * @return a plan that the caller frees with lg_plan_destroy; never null
 */
struct lg_plan *lg_plan_create(const struct lg_elf *elf, const lg_u32_vector *elf_functions,
                               const struct lg_plan_options *options);
void lg_plan_destroy(struct lg_plan *plan);
LG_DEFINE_GUARD(lg_plan)

/* How many of an object's allocation functions have probes. */
enum lg_allocator_coverage {
    LG_NO_ALLOCATOR,
    LG_ALLOCATOR_PROBED,
    LG_ALLOCATOR_PARTLY_PROBED,
};

enum lg_dynamic_linker : uint8_t {
    LG_NOT_DYNAMIC_LINKER,
    /* Notifies debuggers before and after it loads a program's libraries. */
    LG_GLIBC_DYNAMIC_LINKER,
    /* Is also the C library, and notifies debuggers only after it has loaded them. */
    LG_MUSL_DYNAMIC_LINKER,
};

/* Returns which dynamic linker `elf` is, if any. */
enum lg_dynamic_linker lg_identify_dynamic_linker(const struct lg_elf *elf);

/* The properties of an object that affect every process that maps it, even if none of its
 * functions is selected. */
struct lg_object_properties {
    bool is_runtime; /* part of the C library, so uses_* are set only in objects that import it */
    bool has_load_hook; /* `hooks` has a probe that reports changes to the list of loaded objects */
    bool uses_nonlocal_jumps; /* longjmp, exceptions or fibers */
    bool uses_longjmp;
    bool uses_fork, uses_dlopen, uses_exec;
    bool handles_signals;
    bool uses_ptrace;
    enum lg_allocator_coverage allocator;
    uint32_t unprobed_switch_count; /* of stack switches that cannot be probed */
    /* A plan without functions, possibly empty, with the probes on stack switches, the dynamic
     * linker and the allocators. */
    struct lg_plan *hooks;
    bool always_needs_hooks; /* even in a process without nonlocal jumps */
};

/* Selects the optional probes in `hooks`. */
struct lg_hook_options {
    const struct lg_placement_model *placement; /* required */
    bool on_allocators;
    bool on_each_library; /* in a dynamic linker, between mapping a library and relocating it */
};

/* Returns the properties of `elf`. The caller frees their `hooks` with lg_plan_destroy. */
struct lg_object_properties lg_get_object_properties(const struct lg_elf *elf,
                                                     struct lg_hook_options options);
