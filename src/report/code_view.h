/* SPDX-License-Identifier: BSD-2-Clause */
/* Support for code views, which show blocks, paths and values within functions. Each row starts
 * with the columns `function`, `object` and `exact`, followed by the view's own columns. */
#pragma once

#include "builder.h"

/* Adds the common columns and then `columns`. `empty_note` is shown if the profile has no data for
 * the view, and must be NULL otherwise. */
void lg_code_view_begin(struct lg_view_builder *builder, const struct lg_column *columns,
                        size_t count, const char *empty_note);
/* Adds a row. Returns its view-specific cells, or NULL if --function excludes `function` or
 * `percent` is below --threshold. */
union lg_cell *lg_code_view_add_row(struct lg_view_builder *builder, uint32_t function,
                                    bool inexact, double percent);
/* Fills the cells of LOCATION_COLUMNS, starting at `cell`. Returns the cell after them. */
union lg_cell *lg_code_view_set_location(struct lg_view_builder *builder, union lg_cell *cell,
                                         const struct lg_instruction *instruction);
/* Frees `string`, and returns a copy that the table owns. */
const char *lg_code_view_take_string(struct lg_view_builder *builder, char *string);
/* Returns the `empty_note` for a view of blocks. */
const char *lg_get_missing_blocks_note(const struct lg_profile *profile);
/* Returns the percentage of executions of `block` that took its branch, or NAN if it has no branch
 * or never ran. */
double lg_compute_taken_percent(const struct lg_profile *profile,
                                const struct lg_block_graph *graph, uint32_t block);

/* clang-format off */
#define LOCATION_COLUMNS \
    {"file", nullptr, LG_CELL_STRING}, {"line", nullptr, LG_CELL_ID}, {nullptr, "source", LG_CELL_STRING}
#define LABEL_COLUMN {nullptr, "function", LG_CELL_STRING}
/* clang-format on */
