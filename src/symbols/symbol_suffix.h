/* SPDX-License-Identifier: BSD-2-Clause */
/* The suffixes that compilers append to the symbols of clones and fragments. */
#pragma once

#include "base.h"

/* Returns the length of `symbol` without suffixes such as .isra.0 and .cold. */
size_t lg_symbol_get_stem_length(const char *symbol);
bool lg_symbol_is_cold(const char *symbol);
