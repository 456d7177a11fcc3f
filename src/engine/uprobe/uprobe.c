/* SPDX-License-Identifier: BSD-2-Clause */
/* The uprobe engine: the kernel traps at each probe, and runs the BPF programs in bpf/. */
#include "state.h"
#include "uprobe_placement.h"

extern const struct lg_engine_ops lg_uprobe_engine;

const struct lg_engine_ops lg_uprobe_engine = {
    .placement = &lg_uprobe_placement,
    .open = open_programs,
    .load = load_programs,
    .close = close_programs,
    .calibrate = calibrate_probes,
    .add_process = add_process_record,
    .remove_process = end_process_record,
    .remove_stack_key = remove_stack_key,
    .attach = attach_links,
    .detach = detach_links,
    .wait_for_detach = wait_for_links,
    .apply_probe_states = apply_probe_states,
    .set_entries_only = set_entries_only,
    .measure_costs = measure_probe_costs,
    .handle_events = consume_wakeups,
};
