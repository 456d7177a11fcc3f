/* SPDX-License-Identifier: BSD-2-Clause */
/* The title, properties and losses that describe the run behind a table. */
#pragma once

#include "builder.h"

/* Adds the title, properties and losses of the run. `view` is the name of the view. */
void lg_add_run_metadata(const struct lg_view_builder *builder, const char *view);
/* Adds the world size and the missing, dead and running ranks, if the profile has ranks. */
void lg_add_job_metadata(const struct lg_view_builder *builder);
/* Adds a title line for one side of a diff, and its losses with `prefix` before their names. */
void lg_add_diff_metadata(struct lg_table *table, const char *prefix,
                          const struct lg_profile *profile);
