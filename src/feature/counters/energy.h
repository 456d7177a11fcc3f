/* SPDX-License-Identifier: BSD-2-Clause */
/* Energy from powercap. The machine's total is measured; each node's part of it is an estimate. */
#pragma once

#include "profile.h"

struct energy;

/* `profile` must have the energy and CPU time measures. `powercap_path` is as for powercap_open. */
[[nodiscard]] struct lg_error *energy_create(const char *powercap_path, struct lg_profile *profile,
                                             struct energy **result);
void energy_destroy(struct energy *energy);
/* The descriptor is readable when energy_handle_timer is due. */
int energy_get_timer_fd(const struct energy *energy);
void energy_start(struct energy *energy);
void energy_handle_timer(struct energy *energy);
/* Attributes the energy since the last call to nodes, in proportion to their new CPU time. */
void energy_attribute(struct energy *energy, bool is_final);
