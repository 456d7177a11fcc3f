/* SPDX-License-Identifier: BSD-2-Clause */
/* The powercap (RAPL) zones that add up to the machine's energy, with none counted twice. */
#pragma once

#include "base.h"

struct powercap;

/* A `path` of nullptr selects /sys/class/powercap. */
[[nodiscard]] struct lg_error *powercap_open(const char *path, struct powercap **result);
void powercap_destroy(struct powercap *powercap);
LG_DEFINE_GUARD(powercap)
/* Returns the energy since the last call, which must be within one wraparound of each counter. */
uint64_t powercap_read_delta_uj(struct powercap *powercap);
