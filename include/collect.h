/* SPDX-License-Identifier: BSD-2-Clause */
/* The collector carries the arena's records into the profile. Counters only grow, so each drain
 * adds the difference from the last one.
 *
 * It trusts nothing in the arena: every index is checked and every walk is bounded, so arbitrary
 * bytes can give wrong figures, but no crash, hang or out-of-range index in the profile. */
#pragma once

#include "registry.h"

/* The per-call counters that probes record beside the time. */
struct lg_counter_config {
    struct lg_counter_layout layout;
    enum lg_metric
        metrics[LG_MAX_COUNTERS]; /* the inclusive metric of each; its self metric follows */
};

/* All that the pointers refer to must outlive the collector. */
struct lg_collector_config {
    const struct lg_capture_options *options;
    const struct lg_trace_scope *scope;
    const struct lg_counter_config *counters;
    struct lg_profile *profile;
    struct lg_arena *arena;
    struct lg_registry *registry;
    /* Passed to the two callbacks, which may be nullptr. */
    void *context;
    /* May complete a new thread of process record `process_index`. Returns false to leave it out.
     */
    bool (*label_thread)(void *context, uint32_t process_index, struct lg_thread *thread);
    /* Called before the record of a parked stack is freed. */
    void (*remove_stack_key)(void *context, struct lg_stack_key key);
};

struct lg_collector;

struct lg_collector *lg_collector_create(const struct lg_collector_config *config);
void lg_collector_destroy(struct lg_collector *collector);
LG_DEFINE_GUARD(lg_collector)

/* Adds the calling-context trees to the profile, with the time so far of the open calls. The drain
 * is the final one if the scope has a `stop_ns`. Features drain between this and the next. */
void lg_collector_begin_drain(struct lg_collector *collector);
/* Adds statistics, the trace and losses. Unless the drain is final, then frees the records of the
 * finished threads and processes. */
void lg_collector_end_drain(struct lg_collector *collector);

/* Return the profile's index for a node or thread record, and add the entry if it is new. They
 * return LG_NONE for a record that is incomplete, invalid or left out. Valid at any time. */
uint32_t lg_collector_intern_node(struct lg_collector *collector, uint32_t index);
uint32_t lg_collector_intern_thread(struct lg_collector *collector, uint32_t index);
/* The same, but they add nothing. */
uint32_t lg_collector_find_node(const struct lg_collector *collector, uint32_t index);
uint32_t lg_collector_find_thread(const struct lg_collector *collector, uint32_t index);

/* The state of the current drain, or else of the last. */
struct lg_drain {
    uint64_t now_ns;
    bool is_final;
    /* The records below these indices have been read. */
    uint32_t node_count, thread_count, process_count;
};

struct lg_drain lg_collector_get_drain(const struct lg_collector *collector);
/* Whether nothing will write to that record again. Its index is reused after the drain. */
bool lg_collector_is_thread_finished(const struct lg_collector *collector, uint32_t index);
bool lg_collector_is_process_finished(const struct lg_collector *collector, uint32_t index);
/* Whether this drain found a call of function `id` open, or an earlier one found one that never
 * ends. */
bool lg_collector_has_open_call(const struct lg_collector *collector, uint32_t id);
