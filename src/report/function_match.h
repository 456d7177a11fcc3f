/* SPDX-License-Identifier: BSD-2-Clause */
/* Matching functions against the patterns of --function and --label. */
#pragma once

#include "profile.h"

/* Returns whether `pattern` is the function's name, with or without its parameter list, or is a
 * glob that matches its name or symbol. */
bool lg_function_matches(const struct lg_function *function, const char *pattern);
/* Returns the usage error for a pattern that matches no function. */
LG_NEW_ERROR struct lg_error *lg_create_unmatched_pattern_error(const char *pattern);
