/* SPDX-License-Identifier: BSD-2-Clause */
/* The `build` callbacks of lg_report_views. Each adds its columns and rows to `builder->table`, and
 * returns a usage error if an option has a value that the view does not support. */
#pragma once

#include "builder.h"

struct lg_error *lg_build_flat_view(struct lg_view_builder *builder);
struct lg_error *lg_build_groups_view(struct lg_view_builder *builder);
struct lg_error *lg_build_edges_view(struct lg_view_builder *builder);
struct lg_error *lg_build_tree_view(struct lg_view_builder *builder);
struct lg_error *lg_build_callers_view(struct lg_view_builder *builder);
struct lg_error *lg_build_stats_view(struct lg_view_builder *builder);
struct lg_error *lg_build_slow_view(struct lg_view_builder *builder);
struct lg_error *lg_build_trace_view(struct lg_view_builder *builder);
struct lg_error *lg_build_lines_view(struct lg_view_builder *builder);
struct lg_error *lg_build_threads_view(struct lg_view_builder *builder);
struct lg_error *lg_build_blocks_view(struct lg_view_builder *builder);
struct lg_error *lg_build_branches_view(struct lg_view_builder *builder);
struct lg_error *lg_build_loops_view(struct lg_view_builder *builder);
struct lg_error *lg_build_order_view(struct lg_view_builder *builder);
struct lg_error *lg_build_source_view(struct lg_view_builder *builder);
struct lg_error *lg_build_instructions_view(struct lg_view_builder *builder);
struct lg_error *lg_build_paths_view(struct lg_view_builder *builder);
struct lg_error *lg_build_values_view(struct lg_view_builder *builder);
struct lg_error *lg_build_spread_view(struct lg_view_builder *builder);
struct lg_error *lg_build_ranks_view(struct lg_view_builder *builder);
struct lg_error *lg_build_mpi_view(struct lg_view_builder *builder);
struct lg_error *lg_build_traffic_view(struct lg_view_builder *builder);
struct lg_error *lg_build_waits_view(struct lg_view_builder *builder);
struct lg_error *lg_build_omp_view(struct lg_view_builder *builder);
struct lg_error *lg_build_summary_view(struct lg_view_builder *builder);
