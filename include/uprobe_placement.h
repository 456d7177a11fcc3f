/* SPDX-License-Identifier: BSD-2-Clause */
/* The placement model of the uprobe engine. */
#pragma once

#include "plan.h"

/* Tells the planner which instructions the kernel's uprobes emulate, single-step or refuse. */
extern const struct lg_placement_model lg_uprobe_placement;
