/* SPDX-License-Identifier: BSD-2-Clause */
/* The operations on output files that only a live session uses. */
#pragma once

#include "session.h"

/* For a run without block counts: fails if the format of an output requires them. */
[[nodiscard]] struct lg_error *lg_outputs_check_without_blocks(const struct lg_outputs *outputs);
/* As lg_outputs_write, for the .lgdb files only. */
[[nodiscard]] struct lg_error *lg_outputs_checkpoint(struct lg_outputs *outputs,
                                                     const struct lg_profile *profile);
/* Returns the file names as "a, b and c". The caller frees the string. */
LG_RETURNS_OWNED char *lg_outputs_format_names(const struct lg_outputs *outputs);
