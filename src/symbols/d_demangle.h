/* SPDX-License-Identifier: BSD-2-Clause */
/* Demangling of D symbols. */
#pragma once

#include "base.h"

static inline bool lg_symbol_is_d(const char *symbol)
{
    return symbol[0] == '_' && symbol[1] == 'D';
}

/* libiberty's D demangler, with the interface of its callback demanglers. It holds no lock and no
 * heap memory, so `append` or a signal handler may leave it with siglongjmp. */
int lg_demangle_d(const char *symbol, int options, void (*append)(const char *, size_t, void *),
                  void *output);
/* Returns the end of the argument list that starts at the parenthesis `opening` in a demangled D
 * name. */
const char *lg_skip_d_arguments(const char *opening);
