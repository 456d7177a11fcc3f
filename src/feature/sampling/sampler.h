/* SPDX-License-Identifier: BSD-2-Clause */
/* The sampling feature's state and internal interfaces. abi/samples.h describes the BPF side.
 *
 * Each file calls only those whose functions are declared before its own. A code location is a
 * kernel address, an offset in a code page, or a placeholder. */
#pragma once

#include "abi/samples.h"
#include "feature.h"
#include "feature_cpu_monitor.h"

extern const struct lg_feature_ops lg_sampling_feature;

/* A page of an object's code. Processes that map the same file share its unwind rows. */
struct code_page {
    struct lg_code_object *object; /* nullptr for page 0, which represents all code in no file */
    uint64_t vaddr;
    uint32_t first_row, row_count; /* the count is 0 if the rows are not built, or did not fit */
};

/* The code pages of one process that have been published to BPF. */
struct address_space {
    struct lg_map pages;         /* code page indices by address; LG_NONE if invalidated */
    struct lg_map invalidations; /* by address: the invalidation count at the page's last change */
    uint64_t vdso_address;
    bool was_sampled; /* since the last drain */
};

/* A stack that the next drain adds to the profile. Its outermost location is first. */
struct pending_stack {
    uint32_t thread; /* the profile's index */
    uint32_t first_location, location_count;
    uint64_t sample_count;
};

struct symbolized_frame {
    uint32_t function;
    uint32_t site; /* where it was inlined; LG_NONE for the function that contains the code */
};

/* The profile's entries for a code location. */
struct symbolized_location {
    uint32_t first_frame, frame_count;
    uint32_t call_site; /* for the frame that it calls */
    uint32_t line_site; /* for a sample that ends here; LG_NONE if the line is unknown */
    bool is_probe_handler, is_bpf_program;
};

struct sampler {
    const struct lg_feature_context *context;
    struct lg_shared_array control_array, table_array, node_array;
    struct lg_sampler_control *control;
    enum lg_metric total_metric;
    bool has_kernel_symbols;

    /* file_ids.c */
    struct lg_map objects_by_file_id; /* the values index the registry's objects */
    uint32_t identified_object_count;

    /* code_pages.c */
    LG_VECTOR(struct code_page) code_pages;
    struct lg_hash_index code_page_index, rule_index;
    uint32_t row_count, rule_count;

    /* address_spaces.c */
    LG_VECTOR(struct address_space) spaces; /* by process record */
    struct lg_code_object *vdso;

    /* symbolize.c */
    struct lg_map symbolized_indices, inlined_functions;
    LG_VECTOR(struct symbolized_location) symbolized;
    LG_VECTOR(struct symbolized_frame) frames;

    /* perf_events.c */
    LG_VECTOR(int) event_fds; /* by CPU if `cpu_monitor` has any; otherwise one for each thread */
    struct lg_cpu_monitor cpu_monitor;

    /* stacks.c */
    struct ring_buffer *deferred_samples;
    uint32_t remaining_batch_size;
    LG_VECTOR(struct pending_stack) stacks;
    lg_u64_vector locations;

    /* drain.c */
    lg_u64_vector last_stack_ids; /* by function, to count a recursive function once per sample */
    uint64_t stack_id, dropped_count, throttled_count;
    uint32_t profile_node_count;
};

/* file_ids.c */

/* Returns the current mapping at `address`. An `mm` of 0 selects livegrind's own address space. */
struct lg_vma sampler_query_vma(struct sampler *sampler, uint64_t mm, uint64_t address);
/* Reads the file ID of `object`, again if it is known. */
void sampler_identify_object(struct sampler *sampler, const struct lg_code_object *object);
/* Returns the registry's object with the `file_id` of an lg_vma, or nullptr. */
struct lg_code_object *sampler_find_object(struct sampler *sampler, uint64_t file_id);

/* code_pages.c */

/* Returns the index of the code page at `file_offset` of `object`, which may be nullptr. Returns 0
 * if that page has no code, or if the table is full. */
uint32_t sampler_intern_code_page(struct sampler *sampler, struct lg_code_object *object,
                                  uint64_t file_offset);
/* Adds the unwind rows of `page` to BPF's tables, unless they are there or do not fit. Without
 * rows, each sample in the page is deferred. */
void sampler_build_unwind_rows(struct sampler *sampler, struct code_page *page);
/* Only the offset of `address` within its page is used. */
struct lg_unwind_rule sampler_find_unwind_rule(const struct sampler *sampler, uint32_t page_index,
                                               uint64_t address);

/* address_spaces.c */

struct address_space *sampler_get_address_space(struct sampler *sampler, uint32_t process_index);
/* Reads the mappings of `process`, and invalidates the pages that have changed. */
void sampler_refresh_pages(struct sampler *sampler, struct lg_process *process);
/* Returns the index of the code page at `address`, and publishes its rows to BPF. `vma` is the
 * mapping at `address`; if it is empty, the registry's mappings are used. */
uint32_t sampler_resolve_page(struct sampler *sampler, struct lg_process *process, uint64_t address,
                              const struct lg_vma *vma);
/* Whether the code at the next frame of `walk` has been replaced since the sample was taken. */
bool sampler_was_page_replaced(struct sampler *sampler, const struct lg_walk *walk);
/* Invalidates every page of a process whose record is about to be reused. */
void sampler_reset_address_space(struct sampler *sampler, uint32_t process_index);

/* symbolize.c */

bool can_read_kernel_symbols(void);
/* Adds the functions and sites of `location` to the profile. The result is cached. */
struct symbolized_location sampler_symbolize(struct sampler *sampler, uint64_t location);

/* perf_events.c */

[[nodiscard]] struct lg_error *sampler_open_events(struct sampler *sampler);
/* Opens events on the CPUs that have come online, and records the loss. */
void sampler_open_new_cpus(struct sampler *sampler);

/* stacks.c: these append to `stacks`. */

constexpr size_t MIN_DEFERRED_SAMPLE_SIZE =
    sizeof(struct lg_deferred_sample) + LG_MIN_STACK_COPY_SIZE;

/* The ring buffer's callback. `state` is the sampler. */
int sampler_handle_deferred_sample(void *state, void *data, size_t size);
void sampler_read_deferred_samples(struct sampler *sampler);
/* Switches BPF to the other half of the sample tree, and empties the half that it was using. */
void sampler_read_sample_tree(struct sampler *sampler);

/* drain.c */

/* Adds the samples and their losses since the last call to the profile. */
void sampler_drain_samples(struct sampler *sampler);
