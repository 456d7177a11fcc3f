/* SPDX-License-Identifier: BSD-2-Clause */
/* Simulates a random program into a profile. It also keeps flat totals, as an oracle for the
 * analyses. */
#pragma once

#include "profile.h"

#define SIMULATED_FUNCTIONS 8

struct simulation {
    struct lg_profile *profile;
    uint64_t seed, now_ns;
    bool recursive;
    uint64_t calls[SIMULATED_FUNCTIONS], total_ns[SIMULATED_FUNCTIONS],
        self_ns[SIMULATED_FUNCTIONS];
    uint64_t edge_calls[SIMULATED_FUNCTIONS + 1]
                       [SIMULATED_FUNCTIONS]; /* the last row is the root's */
    uint64_t object_ns[2];                    /* while any of the object's functions was open */
    uint32_t open_nodes[SIMULATED_FUNCTIONS];
};

/* Function N has index N, the name "fN" and the object N % 2. */
struct simulation *simulation_create(uint64_t seed, bool recursive);
void simulation_destroy(struct simulation *simulation);
LG_DEFINE_GUARD(simulation)

/* Simulates `call_count` outermost calls, on existing and new threads. */
void simulation_run(struct simulation *simulation, uint32_t call_count);
