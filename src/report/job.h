/* SPDX-License-Identifier: BSD-2-Clause */
/* Support for the views of MPI and OpenMP jobs. */
#pragma once

#include "builder.h"
#include "profile_runtimes.h"

/* Returns lg_classify_runtime_call for each function. The caller frees the array. */
LG_RETURNS_OWNED struct lg_runtime_call *
lg_classify_runtime_calls(const struct lg_profile *profile);
/* Returns, by node, the outermost MPI call among the node and its ancestors, or LG_NONE. `calls` is
 * the result of lg_classify_runtime_calls. The caller frees the array. */
LG_RETURNS_OWNED uint32_t *lg_find_outermost_mpi_calls(const struct lg_profile *profile,
                                                       const struct lg_runtime_call *calls);
/* Returns the caller of `call`, as lg_edge defines it. */
uint32_t lg_get_node_caller(const struct lg_profile *profile, const struct lg_node *call);

/* A unit whose costs are compared with others: a rank, a process or a thread. */
struct lg_member {
    uint32_t id; /* a rank, PID or TID */
    uint64_t run_ns;
};

struct lg_members {
    const char *kind;
    LG_VECTOR(struct lg_member) all;
    uint32_t *thread_members; /* by thread: an index into `all`, or LG_NONE if excluded */
};

/* Lists the members in `scope`. `kind` is "rank", "process" or "thread"; any other is a usage
 * error. NULL selects "rank" if the profile has ranks, otherwise `default_kind`. */
[[nodiscard]] struct lg_error *lg_members_init(struct lg_members *members,
                                               const struct lg_scope *scope, const char *kind,
                                               const char *default_kind);
void lg_members_clear(struct lg_members *members);

/* The distribution of one value over the members. A member that was never added counts as 0. */
struct lg_distribution {
    uint64_t sum, min, max;
    uint32_t count, max_member;
};

void lg_distribution_add(struct lg_distribution *distribution, uint32_t member, uint64_t value);
/* Writes the mean, minimum and maximum to `cells`. Returns the cell after them. */
union lg_cell *lg_distribution_write_cells(const struct lg_distribution *distribution,
                                           uint32_t member_count, union lg_cell *cells);
/* Returns the maximum minus the mean. */
uint64_t lg_distribution_get_imbalance(const struct lg_distribution *distribution,
                                       uint32_t member_count);

/* Adds an explanatory note if the profile has no ranks. */
void lg_note_if_no_ranks(const struct lg_view_builder *builder);

/* Returns whether one recording observed the arrivals of all ranks, which is the value of the
 * `late_exact` column. If not, changes the type of the `late_ns` column to a lower bound, so call
 * it after adding the columns. */
bool lg_set_late_column_accuracy(const struct lg_view_builder *builder);
