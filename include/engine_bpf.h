/* SPDX-License-Identifier: BSD-2-Clause */
/* What the engines and features share for using BPF. */
#pragma once

#include "arena.h"

struct bpf_map;

#define LG_BTF_PATH "/sys/kernel/btf/vmlinux"

/* Each returns nullptr if the requirement for loading BPF programs is met. */
[[nodiscard]] struct lg_error *lg_bpf_check_privileges(void);
[[nodiscard]] struct lg_error *lg_bpf_check_btf(void);
[[nodiscard]] struct lg_error *lg_bpf_check_lockdown(void);
/* Whether a CAP_* capability is in the effective set. */
bool lg_has_capability(unsigned capability);

/* Initialises `array` for a loaded BPF_F_MMAPABLE array, which must outlive it. */
[[nodiscard]] struct lg_error *lg_bpf_map_array(struct lg_shared_array *array,
                                                const struct bpf_map *map);

typedef void lg_bpf_entry_visitor(void *context, const void *key, const void *value);

/* Calls `visit` with a copy of each entry of a hash map, which probes may change meanwhile. */
[[nodiscard]] struct lg_error *lg_bpf_visit_entries(const struct bpf_map *map,
                                                    lg_bpf_entry_visitor *visit, void *context);
/* Returns the max_entries with which an LRU map evicts nothing until it holds `capacity` entries.
 */
uint32_t lg_bpf_compute_lru_size(uint32_t capacity);
